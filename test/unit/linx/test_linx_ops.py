"""Single ops give on Linx what the simulator of tile ops gives."""

import re
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import ptoas
from ptoas.dialects.pto import PTO
from ptoas.dialects.pto.dps import DpsOp
from ptoas.lowering.linx.functions import lowering_of

LINX = "--pto-arch=a5 --pto-backend=linx"
BOXED = ", blayout=col_major, slayout=row_major"


def test_each_tile_op_is_lowered_or_listed_as_refused():
    manual = (Path(__file__).parents[3] / "docs/linx.md").read_text()
    listed = re.findall(r"`(.+?)`", manual.partition("These tile ops are refused:")[2].partition("\n\n")[0])
    refused = [kind for kind in PTO.operations if issubclass(kind, DpsOp) and not lowering_of(kind)]
    assert listed == sorted(kind.name.removeprefix("pto.") for kind in refused)


def kernel(body, **tiles):
    """A pointer for each tile, which is (space, rows, columns, type, layout). The last is stored after `body`."""
    types, parameters, lines = [], [], ["%c0 = arith.constant 0 : index", "%c1 = arith.constant 1 : index"]
    for name, (space, rows, cols, dtype, layout) in tiles.items():
        shape, sizes = f"{rows}x{cols}x{dtype}", f"[%{name}_rows, %{name}_cols]"
        view, part = f"!pto.tensor_view<{shape}>", f"!pto.partition_tensor_view<{shape}>"
        types.append(f"!{name} = !pto.tile_buf<{space}, {shape}{layout}>")
        parameters.append(f"%{name}_ptr: !pto.ptr<{dtype}>")
        lines += [
            f"%{name}_rows = arith.constant {rows} : index\n%{name}_cols = arith.constant {cols} : index",
            f"%{name}_all = pto.make_tensor_view %{name}_ptr, shape = {sizes}, strides = [%{name}_cols, %c1] : {view}",
            f"%{name}_part = pto.partition_view %{name}_all, offsets = [%c0, %c0], sizes = {sizes} : {view} -> {part}",
            f"%{name} = pto.alloc_tile : !{name}",
            f"pto.tload ins(%{name}_part : {part}) outs(%{name} : !{name})" * (space != "acc"),
        ]
    lines += [body, f"pto.tstore ins(%{name} : !{name}) outs(%{name}_part : {part})", "return }"]
    return "\n".join([*types, f"func.func @k({', '.join(parameters)}) {{", *lines])


def vec(rows, cols, dtype):
    return "vec", rows, cols, dtype, ""


def assert_as_vpto(text, *arrays):
    *inputs, found = arrays
    before, expected = found.copy(), found.copy()
    ptoas.run(text, *inputs, expected, flags="--pto-arch=a5 --pto-backend=vpto --emit-pto-ir")
    ptoas.run(text, *inputs, found, flags=LINX)
    assert found.tobytes() == expected.tobytes() != before.tobytes()


def conversion(source, target, mode="RINT"):
    return kernel(f"pto.tcvt ins(%a {{rmode = #pto<round_mode {mode}>}} : !a) outs(%b : !b)", a=source, b=target)


@pytest.mark.parametrize("mode", ["RINT", "ROUND", "FLOOR", "CEIL", "TRUNC"])
def test_f32_rounds_to_whole_numbers(mode):
    sizes = np.array(
        [0, 1e-40, 0.3, 0.5, 0.7, 1.5, 2.5, 7, 2**23 - 0.5, 2**23 + 1, 2**31, 3e38, np.inf, np.nan, 9.9, 1]
    )
    values = np.array([sizes, -sizes], np.float32)
    assert_as_vpto(conversion(vec(2, 16, "f32"), vec(2, 16, "f32"), mode), values, np.zeros_like(values))


@pytest.mark.parametrize(("dtype", "name"), [("!pto.f4E2M1x2", "E2M1X2"), ("!pto.f4E1M2x2", "E1M2X2")])
def test_four_bit_floats_convert_both_ways(dtype, name):
    wide, pairs = vec(8, 64, "bf16"), vec(8, 32, dtype)
    values = np.linspace(-7, 7, 512).astype(ml_dtypes.bfloat16)
    values[:2] = np.nan, np.inf
    assert_as_vpto(conversion(wide, pairs), values, np.zeros(256, np.uint8))
    assert_as_vpto(conversion(pairs, wide), np.arange(256, dtype=np.uint8), np.zeros_like(values))
    # The dimensions count numbers, not bytes.
    assert f"TLOAD, {name}\n    C.B.DIMI 64, ->lb0" in ptoas.compile(conversion(pairs, wide), LINX)
    with pytest.raises(ptoas.KernelError, match="has 4-bit floats"):
        ptoas.compile(conversion(pairs, wide), f"{LINX} --linx-isa=0.58.1")


@pytest.mark.parametrize(("dtype", "held"), [("f32", np.float32), ("f16", np.float16)])
def test_taxpy_adds_a_multiple(dtype, held):
    body = f"%s = arith.constant 1.5 : {dtype}\npto.taxpy ins(%a, %s : !a, {dtype}) outs(%b : !b)"
    a, b = np.arange(128, dtype=held), np.full(128, 7, np.float32)
    ptoas.run(kernel(body, a=vec(2, 64, dtype), b=vec(2, 64, "f32")), a, b, flags=LINX)
    assert (b == 7 + 1.5 * np.arange(128)).all()


@pytest.mark.parametrize(("dtype", "held"), [("i16", np.int16), ("i32", np.int32)])
@pytest.mark.parametrize("cols", [32, 128])
def test_tcmps_packs_its_bits(dtype, held, cols):
    body = f"%s = arith.constant 2 : {dtype}\n"
    body += f"pto.tcmps ins(%a, %s {{cmpMode = #pto<cmp gt>}} : !a, {dtype}) outs(%b : !b)"
    values = np.random.default_rng(0).integers(-3, 8, (32, cols), held)
    assert_as_vpto(kernel(body, a=vec(32, cols, dtype), b=vec(32, 32, "ui8")), values, np.zeros(1024, np.uint8))


@pytest.mark.parametrize(
    ("op", "rows", "pes"), [("tmatmul.bias", 64, 1), ("tmatmul.bias", 64, 4), ("tgemv", 1, 1), ("tgemv.bias", 1, 1)]
)
def test_products_with_a_bias_or_one_row(op, rows, pes):
    has_bias, height, valid = op.endswith("bias"), max(rows, 16), f", valid={rows}x32"
    left, right = (
        f"!pto.tile_buf<left, {height}x32xf32{valid}{BOXED}>",
        "!pto.tile_buf<right, 32x32xf32, slayout=col_major>",
    )
    bias = "!pto.tile_buf<bias, 1x32xf32>"
    moves = "".join(
        f"%{name}2 = pto.alloc_tile : {kind}\npto.tmov ins(%{name} : !{name}) outs(%{name}2 : {kind})\n"
        for name, kind in (("a", left), ("b", right), ("c", bias))
    )
    operands = f"%a2, %b2, %c2 : {left}, {right}, {bias}" if has_bias else f"%a2, %b2 : {left}, {right}"
    text = kernel(
        f"{moves}pto.{op} ins({operands}) outs(%d : !d)",
        a=("mat", height, 32, "f32", valid + BOXED),
        b=("mat", 32, 32, "f32", BOXED),
        c=("mat", 1, 32, "f32", ""),
        d=("acc", height, 32, "f32", f"{valid}{BOXED}, fractal=1024"),
    )
    rng = np.random.default_rng(0)
    a, b, c = (rng.integers(-4, 5, (count, 32)).astype(np.float32) for count in (height, 32, 1))
    ptoas.run(text, a, b, c, d := np.zeros_like(a), flags=f"{LINX} --linx-pes={pes}")
    assert np.array_equal(d[:rows], a[:rows] @ b + c * has_bias)
    assert not d[rows:].any()
