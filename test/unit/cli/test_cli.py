"""The command: its flags, its files and its errors."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from ptoas.cli import main, upstream_flags
from ptoas.cli.job import Job
from ptoas.cli.request import read_command
from ptoas.options import Options
from support.commands import TILE, kernel

LEVEL3 = "--pto-level=level3"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PTOAS_REPORTED_VERSION", raising=False)
    Path("k.pto").write_text(kernel())


@pytest.fixture
def ptoas(capsys):
    return lambda *arguments: (main(arguments), *capsys.readouterr())


@pytest.fixture
def refusal(ptoas):
    """The error text for an input, which must leave the old output as it is."""

    def refuse(text):
        Path("k.pto").write_bytes(text if isinstance(text, bytes) else text.encode())
        Path("k.cpp").write_text("old")
        os.utime("k.cpp", (1, 1))
        status, output, errors = ptoas("k.pto", "-o", "k.cpp", LEVEL3)
        assert (status, output) == (1, "")
        assert (Path("k.cpp").read_text(), os.stat("k.cpp").st_mtime) == ("old", 1)
        assert sorted(os.listdir()) == ["k.cpp", "k.pto"]
        return errors

    return refuse


@pytest.mark.parametrize(
    "line",
    [
        "k.pto -o k.cpp --enable-insert-sync --pto-level=level3 --pto-arch a5",
        "--pto-arch=a5 --pto-level level3 -o=k.cpp --enable-insert-sync k.pto",
        "-pto-arch=A5 -enable-insert-sync=true k.pto --o k.cpp -pto-level Level3 --emit-pto-ir=false",
        "--pto-arch a3 --enable-insert-sync=0 -pto-arch a5 --enable-insert-sync=1 --pto-level=level3 -o k.cpp -- k.pto",
        "--emit-pto-ir k.pto --emit-pto-ir=False -o k.cpp --enable-insert-sync --pto-level=level3 --pto-arch=a5",
    ],
)
def test_each_spelling_asks_for_the_same(line):
    assert read_command(line.split()) == ("k.pto", "k.cpp", Job(Options("a5", "level3", insert_sync=True)))


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--enable-graph-sync-solver", Options(insert_sync=True)),
        ("--enable-graph-sync-solver --graph-sync-solver-event-id-max=2", Options(insert_sync=True, event_ids=2)),
        ("--enable-insert-sync --graph-sync-solver-event-id-max=2", Options(insert_sync=True)),
        ("--enable-bufid_sync", Options(insert_sync=True, sync_form="bufid")),
        ("--enable-inject-barrier-all-sync", Options(insert_sync=True, sync_form="barriers")),
        ("--plan-memory-impl=modern", Options()),
        ("--plan-memory-impl=compact", Options(compact_memory=True)),
        ("--allow-fixed-addresses", Options(fixed_addresses=True)),
        ("--disable-infer-layout", Options(infer_layout=False)),
        ("--enable-op-fusion", Options(op_fusion=True)),
    ],
)
def test_each_mode_sets_its_options(flags, options):
    assert read_command(flags.split()).job.options == options


@pytest.mark.parametrize("flag", ["--enable-bufid_sync", "--enable-op-fusion"])
def test_what_only_a5_has(ptoas, flag):
    assert ptoas("k.pto", LEVEL3, flag) == (1, "", f"k.pto: error: {flag} requires --pto-arch=a5\n")


@pytest.mark.parametrize(
    "flags",
    [
        *(f"--{name}" for name in upstream_flags.IGNORED_SWITCHES),
        *(f"--{name}=false" for name in upstream_flags.REFUSED_SWITCHES),
        *(f"-{name} {(*choices, 1)[0]}" for name, choices in upstream_flags.IGNORED_VALUES.items()),
        "--cann-output-version=9.0.0",
    ],
)
def test_a_flag_that_cannot_change_the_output_is_ignored(flags):
    assert read_command([*flags.split(), "k.pto"]) == read_command(["k.pto"])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        *((f"--{name}", f"--{name} is not supported; ") for name in upstream_flags.REFUSED_SWITCHES),
        ("--pto-seam-ir-file=seam.mlir", "--pto-seam-ir-file is not supported"),
        ("--emit-vpto --emit-pto-ir", "are mutually exclusive"),
        ("--plan-memory-impl=new", "invalid choice: 'new'"),
        ("--vpto-scheduler=new", "takes one of off, analyze, on, not 'new'"),
        ("--enable-insert-sync --enable-bufid_sync", "are mutually exclusive"),
        ("--graph-sync-solver-event-id-max=0", "must be at least 1"),
        ("--enable-insert-synk", "did you mean '--enable-insert-sync'?"),
        ("--enable-bufid-sync", "did you mean '--enable-bufid_sync'?"),
        ("--zzz", "unknown option '--zzz'; see --help"),
        ("--enable-insert-sync=maybe", "takes true or false, not 'maybe'"),
        ("--pto-arch=a4", "invalid choice: 'a4'"),
        ("--pto-arch", "--pto-arch needs a value"),
        ("--mlir-print-ir-tree-dir=", "needs a value"),
        ("-o --", "-o needs a value"),
        ("other.pto", "other.pto"),
    ],
)
def test_usage_errors(ptoas, flags, message):
    status, output, errors = ptoas("k.pto", *flags.split())
    assert (status, output) == (1, "")
    assert re.fullmatch(f"ptoas: error: .*{re.escape(message)}.*\n", errors)


@pytest.mark.parametrize(("word", "advice"), [("chek", "did you mean 'ptoas check'?"), ("compile", "`ptoas KERNEL`")])
def test_a_word_that_is_no_command(ptoas, word, advice):
    status, _, errors = ptoas(word, "k.pto")
    assert status == 1
    assert f"'{word}' is neither a file nor a command; {advice}" in errors


def test_help(ptoas):
    status, output, _ = ptoas("--help")
    assert status == 0
    assert all(word in output for word in ("--enable-insert-sync", "--pto-arch", "PTOAS_REPORTED_VERSION"))
    assert "--passes" in ptoas("opt", "-h")[1]


def test_version(ptoas, monkeypatch):
    assert ptoas("--version")[1].startswith("ptoas 0.60 (")
    monkeypatch.setenv("PTOAS_REPORTED_VERSION", "0.77")
    assert re.fullmatch(r"ptoas 0\.77 \(.*implements 0\.60\)\n", ptoas("-version")[1])
    monkeypatch.setenv("PTOAS_REPORTED_VERSION", "newest")
    assert ptoas("--version") == (1, "", "ptoas: error: PTOAS_REPORTED_VERSION must look like 0.61, not 'newest'\n")


@pytest.mark.parametrize(
    "argument", ["--help", "--version", "--zzz", "--emit-vpto-llvm-ir", "absent.pto", "migrate k.pto"]
)
def test_what_needs_no_compile_does_not_import_xdsl(argument):
    command = [sys.executable, "-X", "importtime", "-m", "ptoas", *argument.split()]
    run = subprocess.run(command, capture_output=True, text=True)
    assert "ptoas.cli" in run.stderr
    assert "xdsl" not in run.stderr


@pytest.mark.parametrize(
    ("attribute", "flags", "arch"),
    [("a5", [], "a5"), ("A5", [], "a5"), ("a2a3", [], "a3"), ("a5", ["--pto-arch=a2"], "a3")],
)
def test_the_arch_is_the_flags_or_else_the_modules(ptoas, attribute, flags, arch):
    Path("k.pto").write_text(f'module attributes {{pto.target_arch = "{attribute}"}} {{}}')
    assert f'pto.target_arch = "{arch}"' in ptoas("k.pto", "--emit-pto-ir", *flags)[1]


def test_the_back_end_is_the_flags_or_else_the_modules(ptoas):
    Path("k.pto").write_text(f'module attributes {{pto.backend = "vpto"}} {{\n{kernel()}}}')
    assert "the VPTO back end requires --pto-arch=a5" in ptoas("k.pto", LEVEL3)[2]
    assert "TABS(" in ptoas("k.pto", LEVEL3, "--pto-backend=emitc")[1]


def test_dumps_go_to_a_new_folder_and_change_nothing(ptoas):
    flags = "--mlir-print-ir-after-all", "--mlir-print-ir-module-scope", "--mlir-print-ir-tree-dir=dumps/k"
    assert ptoas("k.pto", LEVEL3, "--enable-insert-sync", *flags) == ptoas("k.pto", LEVEL3, "--enable-insert-sync")
    first, *_, last = sorted(Path("dumps/k").iterdir())
    assert "pto.barrier" not in first.read_text()
    assert "IR Dump After pto-" in last.read_text()
    assert "pto.barrier" in ptoas("opt", str(last))[1]


def test_the_cpp_never_replaces_its_source(ptoas):
    source = Path("k.pto").read_text()
    status, _, errors = ptoas("k.pto", LEVEL3, "-o", "./k.pto")
    assert (status, Path("k.pto").read_text()) == (1, source)
    assert "would replace the input" in errors


def test_unknown_passes(ptoas):
    status, _, errors = ptoas("opt", "k.pto", "-p", "pto-simplfy")
    assert (status, errors) == (1, "k.pto: error: there is no pass 'pto-simplfy'; did you mean 'pto-simplify'?\n")
    status, _, errors = ptoas("k.pto", LEVEL3, "--mlir-print-ir-after=cse")
    assert status == 0
    assert errors.startswith("k.pto: warning: nothing to dump: there is no pass 'cse'; the passes are ")


BAD_INPUTS = {
    "syntax": (kernel("pto.tabs ins %t"), "4:16", "expected '(', not '%t'"),
    "op cut short": (kernel("%b = arith.addi %i, %i : // type?"), "4:27", "expected type, not 'return'"),
    "float as integer": (kernel("%b = arith.constant 1.5 : i32"), "4:32", "not valid for integer type"),
    "float without point": (kernel("%b = arith.constant 1e-6 : f32"), "4:23", "needs a decimal point"),
    "unknown op": (kernel("pto.tabz"), "4:3", "unknown or unsupported op 'pto.tabz'; did you mean 'pto.tabs'?"),
    "unknown type": (kernel("pto.alloc_tile : !pto.tale"), "4:29", "unsupported type or attribute 'pto.tale'"),
    "wrong type": (kernel("arith.addi %i, %a : i32"), "4:18", "%a has the type i64, but is used as i32"),
    "used too early": (kernel("%b = arith.addi %b, %i : i32"), "4:19", "%b is not defined here"),
    "defined twice": (kernel("%a = pto.get_block_idx"), "4:3", "%a is already defined"),
    "past the end": (kernel(address=196608), "3:8", "covers bytes 196608 to 200704 of vec"),
    "empty": ("", "1:1", "expected a module or a function"),
    "truncated": (kernel()[:-3], "5:9", "the file ends before its last '}'"),
    "control bytes": ("\x7fELF\0\0", "1:1", r"unexpected character '\x7f'"),
    "full-width comma": (kernel("arith.addi %i\uff0c%i : i32"), "4:16", "unexpected character '\uff0c'"),
    "unclosed string": (kernel('pto.get_block_idx {a.b = "' + "x" * 99), "4:28", "the string is not closed"),
    "deep regions": ("module {" * 999, "1:520", "nested more than 64 deep"),
    "long number": (kernel(f"arith.constant {'9' * 5000} : i32"), "4:18", "the number is too large"),
    "wide type": (kernel("arith.constant 1 : i99999999999"), "4:22", "the type is too wide"),
    "affine map": (kernel("pto.get_block_idx {a.b = affine_map<() -> (1 mod 0)>}"), "4:38", "are not supported"),
    "module without body": ('"builtin.module"() : () -> ()', "1:1", "expects one block"),
}


@pytest.mark.parametrize("name", BAD_INPUTS)
def test_bad_input_gets_its_place_its_cause_and_a_caret(refusal, name):
    text, place, cause = BAD_INPUTS[name]
    headline, _, caret = refusal(text).splitlines()
    assert headline.startswith(f"k.pto:{place}: error: ")
    assert cause in headline
    assert caret.strip() == "^"


def test_the_whole_form_of_an_error(refusal):
    assert refusal(kernel('"pto.tabs"() : () -> () loc("model.py":12:8)')) == (
        "k.pto:4:3: error: 'pto.tabs' op expected 2 operands, but got 0 (from model.py:12:8)\n"
        '  "pto.tabs"() : () -> () loc("model.py":12:8)\n'
        "  ^\n"
    )


def test_deeply_nested_attributes(refusal):
    assert re.match(r"k.pto:1:\d+: error: .* nested too deeply", refusal("#a = dense<" + "[" * 9999))


def test_binary_junk(refusal):
    assert refusal(b"\n\x89PNG") == "k.pto:2:1: error: the input is not UTF-8 text\n"


ORIGIN = '"model.py":12:8'


@pytest.mark.parametrize(
    "op",
    ["arith.addi %i, %a : i32", "pto.tabz", "arith.extsi %i : i32 to i8", f"pto.alloc_tile\n  : {TILE}"],
    ids=["operand", "name", "verifier", "pass"],
)
@pytest.mark.parametrize(
    ("before", "location", "after"),
    [
        ("", ORIGIN, ""),
        (f"#here = loc({ORIGIN})\n", "#here", ""),
        ("", "#here", f'#there = loc({ORIGIN})\n#here = loc("x"(#there))'),
        ("", f'fused[unknown, {ORIGIN}, "other.py":1:1]', ""),
        ("", f'fused<"cse">[{ORIGIN}]', ""),
        ("", f'callsite({ORIGIN} at "caller.py":1:1)', ""),
        ("", f'"gate"({ORIGIN})', ""),
    ],
)
def test_the_first_line_names_the_front_ends_position(refusal, op, before, location, after):
    headline = refusal(before + kernel(f"{op} loc({location})") + after).splitlines()[0]
    assert re.fullmatch(rf"k\.pto:{4 + bool(before)}:\d+: error: .* \(from model\.py:12:8\)", headline)


def test_a_later_ops_location_is_not_borrowed(refusal):
    assert "(from" not in refusal(kernel(f"pto.tabz\n  pto.get_block_idx loc({ORIGIN})"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.pto", "absent.pto: error: cannot read the input: No such file or directory"),
        (".", ".: error: cannot read the input: Is a directory; `ptoas build` compiles a folder"),
        ("k.pto -o absent/k.cpp", "absent/k.cpp: error: cannot write the output: No such file or directory"),
        ("k.pto -o .", ".: error: cannot write the output: Is a directory"),
    ],
)
def test_files_that_cannot_be_used(ptoas, arguments, message):
    assert ptoas(LEVEL3, *arguments.split()) == (1, "", message + "\n")
    assert os.listdir() == ["k.pto"]


def test_an_output_keeps_its_link_and_its_mode(ptoas):
    Path("real.cpp").touch(0o600)
    Path("k.cpp").symlink_to("real.cpp")
    assert ptoas("k.pto", "-o", "k.cpp", LEVEL3) == (0, "", "")
    assert "TABS(" in Path("real.cpp").read_text()
    assert os.stat("real.cpp").st_mode & 0o777 == 0o600
