"""A kernel compiles the same, and its faults are placed the same, however an editor saved it."""

import pytest

from ptoas.cli import main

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
