"""The retired ops: the error that they get, and the command that rewrites them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from ptoas.cli import main
from ptoas.text.retired import migrate
from support.compiling import compile_text, error_of

HEAD = """\
!S = !pto.tile_buf<acc, 32x32xf32, blayout=col_major, slayout=row_major, fractal=1024>
!F = !pto.tile_buf<scaling, 1x32xui64>
!D = !pto.tile_buf<mat, 32x32xi8, blayout=col_major, slayout=row_major>
!G = !pto.partition_tensor_view<32x32xi8>
!T = !pto.tile_buf<vec, 8x8xf32, pad=1>
func.func @k(%s: !S, %f: !F, %d: !D, %g: !G, %t: !T, %r: index, %c: index) {
"""
RELU = "reluPreMode = #pto<relu_pre_mode normal_relu>"
SPELT = "!pto.tile_buf<scaling, 1x32xui64>"

ONE_LINE = [
    ("pto.tfillpad_inplace ins(%t : !T) outs(%t : !T)", "pto.tfillpad ins(%t : !T) outs(%t : !T)"),
    ('pto.tfillpad_expand ins(%t : !T) outs(%t : !T) {mode = "expand"}', "pto.tfillpad ins(%t : !T) outs(%t : !T)"),
    (
        'pto.tfillpad_expand ins(%t : !T) outs(%t : !T) {a.b = "}, // ", mode = 2}',
        'pto.tfillpad ins(%t : !T) outs(%t : !T) {a.b = "}, // "}',
    ),
    (
        f"pto.textract_fp ins(%s, %f, %r, %c : !S, {SPELT}, index, index) outs(%d : !D) {{{RELU}}}",
        f"pto.textract ins(%s, %r, %c : !S, index, index fp %f : {SPELT}) outs(%d : !D) {{{RELU}}}",
    ),
    (
        "pto.tinsert_fp ins(%s,%f,%r,%c:!S,!F,index,index) outs(%d:!D)",
        "pto.tinsert ins(%s,%r,%c:!S,index,index fp %f : !F) outs(%d:!D)",
    ),
    ("pto.tmov.fp ins(%s, %f : !S, !F) outs(%d : !D)", "pto.tmov ins(%s : !S, %f : !F) outs(%d : !D)"),
    ("pto.tstore_fp ins(%s, %f : !S, !F) outs(%g : !G)", "pto.tstore ins(%s : !S fp %f : !F) outs(%g : !G)"),
    ("pto.tstore_fp ins(%s,%f:!S,!F) outs(%g:!G)", "pto.tstore ins(%s:!S fp %f : !F) outs(%g:!G)"),
    ('"pto.tfillpad_expand"(%t, %t) : (!T, !T) -> ()', '"pto.tfillpad"(%t, %t) : (!T, !T) -> ()'),
    (
        f'"pto.tinsert_fp"(%s, %f, %r, %c, %d) <{{{RELU}}}> : (!S, !F, index, index, !D) -> ()',
        f'"pto.tinsert"(%s, %r, %c, %d, %f) <{{operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 0>, {RELU}}}>'
        " : (!S, index, index, !D, !F) -> ()",
    ),
    (
        f'"pto.tmov.fp"(%s, %f, %d) {{operandSegmentSizes = array<i32: 1, 1, 1>, {RELU}}} : (!S, !F, !D) -> ()',
        f'"pto.tmov"(%s, %d, %f) <{{operandSegmentSizes = array<i32: 1, 1, 1, 0>}}> {{{RELU}}} : (!S, !D, !F) -> ()',
    ),
    (
        '"pto.tstore_fp"(%s, %f, %g) <{operandSegmentSizes = array<i32: 1, 1, 1>}> : (!S, !F, !G) -> ()',
        '"pto.tstore"(%s, %g, %f) <{operandSegmentSizes = array<i32: 1, 1, 1, 0>}> : (!S, !G, !F) -> ()',
    ),
]
SEVERAL_LINES = [
    (
        "pto.textract_fp ins(%s, %f, %r, %c :\n  !S,  // sums (f32)\n  !F,\n  index, index)\n outs(%d : !D)",
        "pto.textract ins(%s, %r, %c :\n  !S,  // sums (f32)\n  index, index fp %f : !F)\n outs(%d : !D)",
    ),
    (
        "pto.tinsert_fp ins(%s, %f,\n  %r, %c : !S, !F, // scales\n  index, index // where\n) outs(%d : !D)",
        "pto.tinsert ins(%s,\n  %r, %c : !S, // scales\n  index, index fp %f : !F // where\n) outs(%d : !D)",
    ),
    (
        "pto.tstore_fp ins(%s, // sums\n  %f\n  : !S,\n  !F) outs(%g : !G)",
        "pto.tstore ins(%s // sums\n  : !S\n  fp %f : !F) outs(%g : !G)",
    ),
]
OLD, NEW = ONE_LINE[5]


def kernel(op):
    return f"{HEAD}  {op}\n  return\n}}\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("old.pto").write_text(kernel(OLD))


@pytest.fixture
def ptoas(capsys):
    return lambda *arguments: (main(["migrate", *arguments]), *capsys.readouterr())


@pytest.mark.parametrize(("old", "new"), ONE_LINE + SEVERAL_LINES)
def test_the_rewritten_op_verifies_and_keeps_its_relu(old, new):
    assert migrate(kernel(old)) == (kernel(new), 1)
    assert migrate(kernel(new)) == (kernel(new), 0)
    assert (RELU in compile_text(kernel(new), passes="", emit_ir=True)) == (RELU in old)


@pytest.mark.parametrize(("old", "new"), ONE_LINE)
def test_the_error_shows_the_op_rewritten(old, new):
    error = error_of(kernel(f'{old} loc("model.py":3:4)'))
    assert error.message.endswith(f"op is retired; 'ptoas migrate' rewrites it as: {new}")
    assert (error.position[1:], error.origin) == ((7, 3), ("model.py", 3, 4))


@pytest.mark.parametrize("old", [old for old, _ in SEVERAL_LINES])
def test_the_op_in_an_error_can_be_pasted_as_one_line(old):
    shown = error_of(kernel(old)).message.partition("rewrites it as: ")[2]
    assert "\n" not in shown
    assert "fp %f" in compile_text(kernel(shown), passes="", emit_ir=True)


def test_the_same_letters_elsewhere_stay():
    text = f"""// {OLD}
    func.func @pto.tmov.fp(%pto.tmov.fp: i32) attributes {{pto.tmov.fp, a = "pto.tmov.fp", b = "\\" {OLD}"}} {{
      return loc("pto.tmov.fp"("model.py":1:1))
    }}"""
    assert migrate(text) == (text, 0)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_line_endings_and_a_byte_order_mark_stay(ptoas, mark, ending):
    old, new = (f"{mark}// \u6ce8\n{kernel(op)}".replace("\n", ending).encode() for op in SEVERAL_LINES[0])
    Path("old.pto").write_bytes(old)
    os.chmod("old.pto", 0o640)
    assert ptoas("old.pto") == (0, "", "old.pto: rewrote 1 op\n")
    assert Path("old.pto").read_bytes() == new
    assert (os.listdir(), os.stat("old.pto").st_mode & 0o777) == (["old.pto"], 0o640)


def test_another_output_leaves_the_input(ptoas):
    assert ptoas("old.pto", "-o", "-") == (0, kernel(NEW), "")
    assert ptoas("-o", "new.pto", "old.pto")[0] == ptoas("new.pto", "-o", "copy.pto")[0] == 0
    assert [Path(f"{name}.pto").read_text() for name in ("old", "new", "copy")] == [kernel(OLD), *[kernel(NEW)] * 2]


@pytest.mark.parametrize("op", [OLD, NEW])
def test_standard_streams(op):
    command = [sys.executable, "-m", "ptoas", "migrate", "-"]
    assert subprocess.check_output(command, input=kernel(op), text=True) == kernel(NEW)


def test_a_file_with_nothing_to_rewrite_is_not_touched(ptoas):
    Path("new.pto").write_text(kernel(NEW))
    os.utime("new.pto", (1, 1))
    assert ptoas("new.pto") == (0, "", "")
    assert os.stat("new.pto").st_mtime == 1


@pytest.mark.parametrize(
    ("op", "place", "cause"),
    [
        ("pto.tmov.fp ins(%s : !S) outs(%d : !D)", "8:19", "expected a list of 2, not of 1"),
        ("pto.tmov.fp %s", "8:15", "expected 'ins', not '%s'"),
        ("pto.tmov.fp ins(%s, %f : !S, !F, ) outs(%d : !D)", "8:36", "expected another item after the comma, not ')'"),
        ("pto.tmov.fp ins(%s, %f : !S, !F) outs(%d : !D", "10:1", "expected ')', not '}'"),
    ],
)
def test_a_bad_file_stays_whole_and_does_not_stop_the_others(ptoas, op, place, cause):
    bad = kernel(f"{OLD}\n  {op}").replace("\n", "\r\n").encode()
    Path("bad.pto").write_bytes(bad)
    status, _, errors = ptoas("bad.pto", "absent.pto", "old.pto")
    first, _, _, absent, done = errors.splitlines()
    assert (status, done) == (1, "old.pto: rewrote 1 op")
    assert first.startswith(f"bad.pto:{place}: error: 'pto.tmov.fp' op is retired")
    assert first.endswith(cause)
    assert absent.startswith("absent.pto: error: cannot read")
    assert (Path("bad.pto").read_bytes(), Path("old.pto").read_text()) == (bad, kernel(NEW))
    assert error_of(kernel(op)).message.endswith(cause)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("", "needs a file"), ("old.pto -o new.pto old.pto", "there are 2"), ("old.pto --zzz", "unknown option")],
)
def test_usage_errors(ptoas, arguments, message):
    status, _, errors = ptoas(*arguments.split())
    assert (status, Path("old.pto").read_text()) == (1, kernel(OLD))
    assert message in errors


def test_help(ptoas):
    assert ptoas("--help")[1].startswith("usage: ptoas migrate FILE")
