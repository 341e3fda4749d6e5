"""`PTOAS_CACHE_DIR`: a hit gives what the compile would, and nothing else is a hit."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ptoas as package
from ptoas.cli import identity, main
from ptoas.cli.job import Job
from support.commands import COMMAND, WITH_WARNING, command, kernel

LEVEL3 = "--pto-level=level3"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PTOAS_CACHE_DIR", "cache")
    Path("k.pto").write_text(WITH_WARNING)


@pytest.fixture
def compiles(monkeypatch):
    """The names of the inputs that were really compiled."""
    names, real = [], Job.compile
    monkeypatch.setattr(Job, "compile", lambda job, name, data: names.append(name) or real(job, name, data))
    return names


@pytest.fixture
def ptoas(capsysbinary):
    return lambda *arguments: (main(arguments), *capsysbinary.readouterr())


def entries():
    return [path for path in Path("cache").rglob("*") if path.is_file()]


def test_a_hit_has_the_output_and_the_warnings(ptoas, compiles, monkeypatch):
    miss, hit = ptoas("k.pto", LEVEL3), ptoas("k.pto", LEVEL3)
    assert compiles == ["k.pto"]
    monkeypatch.delenv("PTOAS_CACHE_DIR")
    assert miss == hit == ptoas("k.pto", LEVEL3)
    assert b"TABS(" in hit[1]
    assert hit[2].startswith(b"k.pto:4:3: warning: ")


def test_a_hit_imports_nothing_slow():
    assert command("k.pto", "-o", "k.cpp", LEVEL3).returncode == 0
    os.rename("k.pto", "moved.pto")
    script = "import sys; old = {*sys.modules}; from ptoas.cli import main; main(sys.argv[1:])"
    script += "; print(*{*sys.modules} - old)"
    run = subprocess.run([sys.executable, "-c", script, "moved.pto", "-o", "new.cpp", LEVEL3], capture_output=True)
    assert Path("new.cpp").read_text() == Path("k.cpp").read_text()
    assert b"ptoas.cli.cache" in run.stdout.split()
    slow = {b"xdsl", b"argparse", b"typing", b"hashlib", b"dataclasses", b"numpy", b"signal"}
    assert slow.isdisjoint(run.stdout.split())


def test_paths_and_the_spelling_of_flags_do_not_matter(ptoas, compiles):
    _, output, warning = ptoas("k.pto", LEVEL3, "--pto-arch", "a5")
    shutil.copy("k.pto", "a b.pto")
    for line in (["-pto-arch=A5", "a b.pto", "-o", "b.cpp", LEVEL3], ["a b.pto", "--pto-arch=a5", "-o=c.cpp", LEVEL3]):
        assert ptoas(*line) == ptoas(*line) == (0, b"", warning.replace(b"k.pto", b"a b.pto"))
    assert Path("b.cpp").read_bytes() == Path("c.cpp").read_bytes() == output
    assert compiles == ["k.pto"]


def test_standard_input_is_read_once():
    runs = [command(LEVEL3, input=text) for text in (kernel(), kernel(), kernel(address=64))]
    assert "TABS(" in runs[0].stdout
    assert runs[0].stdout == runs[1].stdout != runs[2].stdout
    assert [run.returncode for run in runs] == [0, 0, 0]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("k.pto -o out", "k.pto -o out --enable-insert-sync"),
        ("k.pto -o out --enable-insert-sync", "k.pto -o out --enable-insert-sync --remarks"),
        ("k.pto -o out --pto-arch a3", "k.pto -o out --pto-arch a5"),
        ("k.pto -o out", "k.pto -o out --emit-pto-ir"),
        ("k.pto -o out", "k.pto -o out.o"),
        ("k.pto -o out", "other.pto -o out"),
        ("k.pto -o out", "k.ptobc -o out"),
    ],
)
def test_what_may_change_the_outcome_is_a_miss(ptoas, compiles, first, second):
    Path("other.pto").write_text(kernel(address=64))
    shutil.copy("k.pto", "k.ptobc")
    assert ptoas(LEVEL3, *first.split())[0] == 0
    ptoas(LEVEL3, *second.split())
    assert len(compiles) == 2


@pytest.mark.parametrize("last", [["-o", "a.cpp"], ["-o=a.cpp"]])
def test_a_path_is_taken_from_where_the_parser_takes_it(ptoas, last):
    ptoas("k.pto", LEVEL3, "-o", "a.cpp", *last)
    os.remove("a.cpp")
    ptoas("k.pto", LEVEL3, "-o", "b.cpp", *last)
    assert list(Path().glob("*.cpp")) == [Path("a.cpp")]


def test_a_hit_does_not_replace_its_input(ptoas):
    ptoas("k.pto", "-o", "k.cpp", LEVEL3)
    assert ptoas("k.pto", "-o", "./k.pto", LEVEL3) == (1, b"", b"./k.pto: error: the output would replace the input\n")
    assert Path("k.pto").read_text() == WITH_WARNING


@pytest.mark.parametrize(
    "flags", [[LEVEL3, "--mlir-print-ir-after-all"], ["--pto-level=level2"]], ids=["dumps", "error"]
)
def test_what_is_not_kept(ptoas, compiles, flags):
    assert ptoas("k.pto", *flags) == ptoas("k.pto", *flags)
    assert len(compiles) == 2


def flip_last_byte(path, others):
    data = path.read_bytes()
    path.write_bytes(data[:-1] + bytes([data[-1] ^ 1]))


DAMAGE = {
    "empty": lambda path, others: path.write_bytes(b""),
    "cut": lambda path, others: path.write_bytes(path.read_bytes()[:-5]),
    "flipped": flip_last_byte,
    "swapped": lambda path, others: path.write_bytes(next(data for data in others if data != path.read_bytes())),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_damage_is_a_miss_and_is_mended(ptoas, compiles, kind):
    clean = ptoas("k.pto", LEVEL3)
    contents = [path.read_bytes() for path in entries()]
    for path in entries():
        DAMAGE[kind](path, contents)
    assert ptoas("k.pto", LEVEL3) == ptoas("k.pto", LEVEL3) == clean
    assert len(compiles) == 2


def test_a_cache_that_cannot_be_written_costs_one_warning(ptoas):
    Path("cache").write_text("a file")
    Path("k.pto").write_text(kernel())
    status, output, errors = ptoas("k.pto", LEVEL3)
    assert (status, errors) == (0, b"cache: warning: cannot write to the cache: Not a directory\n")
    assert b"TABS(" in output


def test_the_compiler_is_known_by_its_contents(ptoas, compiles, monkeypatch):
    ptoas("k.pto", LEVEL3)
    shutil.copytree(Path(package.__file__).parent, "copy", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(identity, "_PACKAGE", os.path.abspath("copy"))
    ptoas("k.pto", LEVEL3)
    assert len(compiles) == 1
    with open("copy/lowering/sync/insert.py", "a") as file:
        file.write("\n")
    ptoas("k.pto", LEVEL3)
    assert len(compiles) == 2


def test_what_is_compiled_during_an_upgrade_is_not_kept(ptoas, compiles, monkeypatch):
    monkeypatch.setattr("ptoas.cli.cache.compiler_stamp", lambda: f"after {len(compiles)} compiles")
    assert ptoas("k.pto", LEVEL3) == ptoas("k.pto", LEVEL3)
    assert len(compiles) == 2


def test_processes_share_the_cache(ptoas, compiles):
    running = [subprocess.Popen([*COMMAND, "k.pto", "-o", f"{each}.cpp", LEVEL3]) for each in range(4)]
    assert [process.wait() for process in running] == [0] * 4
    assert {Path(f"{each}.cpp").read_bytes() for each in range(4)} == {ptoas("k.pto", LEVEL3)[1]}
    assert (compiles, len(entries())) == ([], 4)
