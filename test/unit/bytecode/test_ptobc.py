"""The `ptobc` command, and bytecode as the input of the others."""

import os

import pytest

import ptoas
from ptoas import cli
from ptoas.cli.ptobc import main
from support.bytecode_files import STORED

TEXT = STORED.with_suffix(".pto")


@pytest.fixture(autouse=True)
def clean_place(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("PTOBC_")]:
        monkeypatch.delenv(name)


@pytest.mark.parametrize(
    ("arguments", "first_line"),
    [
        ("", "usage: ptobc"),
        ("encode a", "needs -o OUTPUT"),
        ("decode a -o", "needs -o OUTPUT"),
        ("decode a b -o c", "one input, not 2"),
        ("decode a -o b -o c", "more than once"),
        ("recode a -o b", "not 'recode'"),
        ("decode a -x b", "unknown option '-x'"),
    ],
)
def test_wrong_arguments_get_the_reason_and_the_usage(arguments, first_line, capfd):
    assert main(arguments.split()) == 2
    text = capfd.readouterr().err
    assert first_line in text.splitlines()[0]
    assert "usage: ptobc" in text


@pytest.mark.parametrize(
    ("name", "data", "offset"), [("k", b"PTOB", 4), ("k", b"PTOXC\0\0\xbb", 3), ("k.ptobc", b"\xff" * 20, 0)]
)
def test_a_damaged_magic_is_an_error_of_bytecode(name, data, offset, tmp_path, capfd):
    (tmp_path / name).write_bytes(data)
    assert cli.main([name]) == 1
    assert f"{name}: error: at byte {offset}:" in capfd.readouterr().err


def test_generic_records_need_their_variable(monkeypatch, capfd):
    assert main(["encode", str(TEXT), "-o", "k.ptobc"]) == 1
    assert capfd.readouterr().err.startswith(f"ERROR: {TEXT}:22:15: error: 'arith.maxsi' op is not in the v0")
    assert not os.path.exists("k.ptobc")
    monkeypatch.setenv("PTOBC_ALLOW_GENERIC", "")
    assert main(["encode", str(TEXT), "-o", "k.ptobc"]) == 0
    assert cli.main(["k.ptobc", "-o", "k.cpp"]) == 0


@pytest.mark.parametrize(
    ("variable", "without", "shown"),
    [
        ("PTOBC_PRINT_PRETTY", "0x3DCCCCCD : f32", "1.000000e-01 : f32"),
        ("PTOBC_PRINT_LOC", "pto.tmuls", ' loc("model.py":12:5)'),
        ("PTOBC_PRINT_GENERIC", "pto.texp ins", '"pto.texp"('),
    ],
)
def test_the_variables_of_decode(variable, without, shown, monkeypatch, capfd):
    assert main(["decode", str(STORED), "-o", "-"]) == 0
    plain = capfd.readouterr().out
    assert without in plain
    assert shown not in plain
    monkeypatch.setenv(variable, "1")
    assert main(["decode", "-o", "-", str(STORED)]) == 0
    assert shown in capfd.readouterr().out


def test_bytecode_compiles_as_its_text_does():
    assert ptoas.compile(STORED) == ptoas.compile(TEXT)


def test_a_corrupt_file_is_an_error_everywhere(tmp_path, capfd):
    (tmp_path / "cut.bin").write_bytes(STORED.read_bytes()[:100])
    message = "cut.bin: error: at byte 10: the payload has a length of"
    assert (main(["decode", "cut.bin", "-o", "out"]), cli.main(["cut.bin"]), cli.main(["check", "cut.bin"])) == (1,) * 3
    assert capfd.readouterr().err.count(message) == 3
    with pytest.raises(ptoas.KernelError, match=message):
        ptoas.parse("cut.bin")


def test_a_diagnostic_names_a_decoded_line_and_its_origin(capfd):
    assert main(["decode", str(STORED), "-o", "-"]) == 0
    lines = capfd.readouterr().out.splitlines()
    with pytest.raises(ptoas.KernelError) as caught:
        ptoas.compile(STORED, "--pto-level=level3")
    error = caught.value.diagnostics[-1]
    assert "%x = pto.alloc_tile" in lines[error.position.line - 1]
    assert str(error.origin) == "stored.pto:34:12"


def test_migrate_leaves_bytecode_alone(capfd):
    assert cli.main(["migrate", str(STORED), "-o", "out"]) == 1
    assert "is bytecode" in capfd.readouterr().err
