"""A kernel compiles the same, and its faults are placed the same, however an editor saved it."""

import pytest

from ptoas.cli import main
from ptoas.dialects.linx.releases import DEFAULT_RELEASE

KERNEL = """\
module attributes {pto.target_arch = "a5"} {
  func.func @negate() {
    %base = arith.constant 0 : i64
    %tile = pto.alloc_tile addr = %base : !pto.tile_buf<vec, 16x64xbf16>
    pto.tneg ins(%tile : !pto.tile_buf<vec, 16x64xbf16>)
        outs(%tile : !pto.tile_buf<vec, 16x64xbf16>) loc("model.py":7:1)
    return
  }
}
"""

FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr, with comments": lambda text: text.replace("\n", " // note\r"),
    "bom": lambda text: "\ufeff" + text,
    "tabs": lambda text: text.replace(" ", "\t"),
    "trailing blanks": lambda text: text.replace("\n", " \t\n"),
    "chinese comments": lambda text: text.replace("\n", ' // 取反 "pto.target_arch" = "a3"\n'),
    "no last newline": str.rstrip,
    "ends in a comment": lambda text: text + "// 结束",
    "chinese file in loc": lambda text: text.replace("model", "模型"),
}


def run(path, text, capsys):
    path.write_bytes(text.encode())
    return main([str(path), "--pto-level=level3"]), *capsys.readouterr()


@pytest.mark.parametrize("form", FORMS)
def test_the_output_is_the_same(form, tmp_path, capsys):
    status, plain, _ = run(tmp_path / "k.pto", KERNEL, capsys)
    assert status == 0
    assert "TNEG(" in plain
    assert run(tmp_path / "my 算子 (copy).pto", FORMS[form](KERNEL), capsys) == (0, plain, "")


@pytest.mark.parametrize("form", FORMS)
def test_the_caret_stands_under_the_fault(form, tmp_path, capsys):
    path = tmp_path / "my kernel.pto"
    status, _, errors = run(path, FORMS[form](KERNEL.replace("outs(%tile", "outs(%tyle")), capsys)
    headline, line, caret = errors.splitlines()
    assert status == 1
    assert headline.startswith(f"{path}:6:14: error: %tyle is not defined here; did you mean '%tile'? (from ")
    assert headline.endswith(".py:7:1)")
    assert line[caret.index("^") :].startswith("%tyle")


def test_another_encoding_is_refused_by_name(tmp_path, capsys):
    path = tmp_path / "k.pto"
    path.write_bytes(f"\n// 取反\n{KERNEL}".encode("gbk"))
    assert main([str(path)]) == 1
    assert capsys.readouterr().err.startswith(f"{path}:2:")
    path.write_bytes(KERNEL.encode("utf-16"))
    assert main([str(path)]) == 1
    assert capsys.readouterr().err == f"{path}:1:1: error: the input is not UTF-8 text\n"


AS_MLIR_PRINTS_IT = """\
#loc2 = loc("model.py":2:21)
"builtin.module"() ({
  "func.func"() <{function_type = (index) -> (), sym_name = "repeat"}> ({
  ^bb0(%n: index loc("model.py":2:21)):
    %0 = "arith.constant"() <{value = 0 : i64}> : () -> i64 loc(#loc3)
    %1 = "pto.alloc_tile"(%0) <{operandSegmentSizes = array<i32: 1, 0, 0>}> : (i64) -> TILE loc(#loc4)
    %2 = "arith.addi"(%n, %n) <{overflowFlags = #arith.overflow<none>}> : (index, index) -> index loc(#loc)
    "scf.for"(%n, %2, %n) ({
    ^bb0(%i: index loc(unknown)):
      "pto.tneg"(%1, %1) : (TILE, TILE) -> () loc(#loc5)
      "scf.yield"() : () -> () loc(#loc)
    }) : (index, index, index) -> () loc(#loc3)
    "func.return"() : () -> () loc(#loc)
  }) : () -> () loc(#loc2)
}) : () -> () loc(#loc)
#loc = loc(unknown)
#loc3 = loc("model.py":3:1)
#loc4 = loc(fused<"cse">[#loc2, #loc3])
#loc5 = loc(callsite("negate"(#loc3) at #loc4))
"""

AS_PEOPLE_WRITE_IT = """\
func.func @repeat(%n: index) {
  %0 = arith.constant 0 : i64
  %1 = pto.alloc_tile addr = %0 : TILE
  %2 = arith.addi %n, %n : index
  scf.for %i = %n to %2 step %n {
    pto.tneg ins(%1 : TILE) outs(%1 : TILE)
  }
  return
}
"""


def test_the_generic_form_with_locations(tmp_path, capsys):
    generic, custom = (
        run(tmp_path / "k.pto", text.replace("TILE", "!pto.tile_buf<vec, 8x8xf32>"), capsys)
        for text in (AS_MLIR_PRINTS_IT, AS_PEOPLE_WRITE_IT)
    )
    assert "TNEG(" in custom[1]
    assert generic == custom


@pytest.mark.parametrize(
    ("command", "text", "comment"),
    [
        (["opt"], KERNEL, "//"),
        (["check"], KERNEL, "//"),
        (["report", "--trace", "-"], KERNEL, "//"),
        (["linx", "as"], ".text\nC.BSTOP\n", "#"),
        (["linx", "dis", "--linx-isa", DEFAULT_RELEASE.name], "0x0000\n0x0000\n", "#"),
    ],
    ids=["opt", "check", "report", "as", "dis"],
)
def test_the_other_commands_read_the_same(command, text, comment, tmp_path, capsys):
    results, path = [], tmp_path / "my 算子"
    for each in (text, "\ufeff" + text.replace("\n", f"\t{comment} 取反\r\n").rstrip()):
        path.write_bytes(each.encode())
        results.append((main([*command, str(path)]), capsys.readouterr().out))
    assert results[0][0] == 0
    assert results[0][1]
    assert results[0] == results[1]
