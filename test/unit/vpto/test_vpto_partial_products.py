"""A product of tiles that are not compact, and not all valid, is the tile op's."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from ptoas.options import Options
from ptoas.pipeline import Compilation
from ptoas.text.source import Source
from support.cube_kernels import run_on_cube, small

NZ, ZN = "blayout=col_major, slayout=row_major", "blayout=row_major, slayout=col_major"
NAMES = {np.float16: ("f16", "f32"), np.float32: ("f32", "f32"), np.int8: ("i8", "i32")}


def product(sizes=None, dtype=np.float16, staged=NZ, before="", after="", stored="%m"):
    """Of the corners of two 64x64 matrices. Without `sizes`, m, k and n are arguments."""
    element, total = NAMES[dtype]
    known = dict(zip("mkn", sizes or "???", strict=True))
    lines = [f"%c{each} = arith.constant {each} : index" for each in (0, 1, 5, 64)]
    lines += [f"%{name} = arith.constant {size} : index" for name, size in known.items() if sizes]
    types = []
    for name, space, (rows, cols), kind, layout in (
        ("A", "mat", "mk", element, staged),
        ("B", "mat", "kn", element, staged),
        ("L", "left", "mk", element, NZ),
        ("R", "right", "kn", element, ZN),
        ("C", "acc", "mn", total, f"{NZ}, fractal=1024"),
    ):
        types.append(f"!{name} = !pto.tile_buf<{space}, 64x64x{kind}, valid={known[rows]}x{known[cols]}, {layout}>")
        lines.append(f"%{name} = pto.alloc_tile {f'valid_row = %{rows} valid_col = %{cols}' * (not sizes)} : !{name}")
    for name, part, kind in (("a", "%m, %k", element), ("b", "%k, %n", element), ("c", f"{stored}, %n", total)):
        view, is_dn = f"!pto.tensor_view<?x?x{kind}>", staged == ZN and name != "c"
        strides = "[%c1, %c64] {layout = #pto.layout<dn>}" if is_dn else "[%c64, %c1]"
        types.append(f"!{name} = !pto.partition_tensor_view<?x?x{kind}>")
        lines.append(
            f"%{name}.all = pto.make_tensor_view %{name}.ptr, shape = [%c64, %c64], strides = {strides} : {view}"
        )
        lines.append(
            f"%{name} = pto.partition_view %{name}.all, offsets = [%c0, %c0], sizes = [{part}] : {view} -> !{name}"
        )
    types, lines = "\n".join(types), "\n".join(lines)
    return f"""{types}
    func.func @k(%a.ptr: !pto.ptr<{element}>, %b.ptr: !pto.ptr<{element}>, %c.ptr: !pto.ptr<{total}>
        {", %m: index, %k: index, %n: index" * (not sizes)}) attributes {{pto.kernel_kind = #pto.kernel_kind<cube>}} {{
      {lines}
      pto.tload ins(%a : !a) outs(%A : !A)
      pto.tload ins(%b : !b) outs(%B : !B)
      pto.tmov ins(%A : !A) outs(%L : !L)
      pto.tmov ins(%B : !B) outs(%R : !R)
      {before}
      pto.tmatmul ins(%L, %R : !L, !R) outs(%C : !C)
      pto.tmatmul.acc ins(%C, %L, %R : !C, !L, !R) outs(%C : !C)
      {after}
      pto.tstore ins(%C : !C) outs(%c : !c)
      return
    }}"""


def warnings_of(text):
    compilation = Compilation(Source("test.pto", text), Options(level=None, arch="a5", backend="vpto"))
    compilation.lower()
    return [each.message for each in compilation.diagnostics if each.severity == "warning"]


def check(text, sizes, arguments, dtype=np.float16, staged=NZ):
    (m, k, n), a, b = sizes, small(64, 64, dtype=dtype), small(64, 64, dtype=dtype, seed=1)
    found = np.full((64, 64), 7, np.int32 if dtype is np.int8 else np.float32)
    expected = found.copy()
    expected[:m, :n] = 2 * a[:m, :k].astype(np.float64) @ b[:k, :n].astype(np.float64)
    run_on_cube(text, *(each.T.copy() if staged == ZN else each for each in (a, b)), found, *arguments)
    assert_array_equal(found, expected)
    assert warnings_of(text) == []


@settings(max_examples=16)
@given(st.tuples(*[st.integers(1, 64)] * 3), st.booleans(), st.sampled_from(list(NAMES)), st.sampled_from([NZ, ZN]))
@example((17, 33, 47), True, np.float16, NZ)
@example((17, 33, 47), False, np.int8, ZN)
def test_any_valid_sizes(sizes, is_static, dtype, staged):
    check(product(sizes if is_static else None, dtype, staged), sizes, () if is_static else sizes, dtype, staged)


def test_a_store_of_fewer_rows_goes_by_the_product():
    check(product(after="pto.set_validshape %C, %c5, %n : !C", stored="%c5"), (5, 33, 47), (40, 33, 47))


@pytest.mark.parametrize(
    ("change", "name"), [("pto.set_validshape %L, %c5, %k : !L", "lhs"), ("pto.set_validshape %R, %k, %c5 : !R", "rhs")]
)
def test_an_operand_whose_valid_lines_change_after_its_load_is_warned_of(change, name):
    assert f"'pto.tmatmul' op may take {name} to have other" in warnings_of(product(before=change))[0]
