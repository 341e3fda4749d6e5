"""The expansions of tcvt, tquant and tdequant give what the tile ops give."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ptoas.dialects.diagnostics import CompileError
from ptoas.dialects.pto.dtypes import is_integer
from ptoas.sim.elements import numpy_dtype
from support.tile_kernels import Vec, column, run_ops

FP4 = "!pto.f4E2M1x2"
TARGETS = {
    "f32": "f32 f16 bf16 i8 ui8 i16 ui16 i32 i64 f8E4M3FN f8E5M2 !pto.hif8",
    "f16": "f32 bf16 i8 ui8 i16 ui16 i32 !pto.hif8",
    "bf16": "f32 f16 i32",
    "f8E4M3FN": "f32",
    "f8E5M2": "f32",
    "!pto.hif8": "f32",
    "i8": "f16 f32 ui8 i16 ui16 i32 ui32",
    "ui8": "f16 i8 i16 ui16 i32 ui32",
    "i16": "f16 bf16 f32 i8 ui8 i32 ui32",
    "ui16": "f16 f32 i8 ui8 i32 ui32",
    "i32": "f16 f32 i8 ui8 i16 ui16 ui32 i64 ui64",
    "ui32": "i8 ui8 i16 ui16 i32 i64",
    "i64": "f32 i32",
}
PAIRS = [(source, target) for source, targets in TARGETS.items() for target in targets.split()]
MODES = list(product(("NONE", "RINT", "ROUND", "FLOOR", "CEIL", "TRUNC", "ODD"), ("ON", "OFF")))


def hard_values(dtype, shape):
    """Any bits at all, mixed with ties, limits and what is not finite."""
    rng, held = np.random.default_rng(0), numpy_dtype(dtype)
    values = rng.integers(0, 256, (shape[0], shape[1] * held.itemsize), np.uint8).view(held)
    if is_integer(dtype):
        values[:, ::2] = rng.integers(-300, 300, values[:, ::2].shape)
    elif held.itemsize > 1:
        values[:, ::2] = rng.integers(-1200, 1200, values[:, ::2].shape) / 4
        values[0, :4] = np.inf, -np.inf, np.nan, 40000
    return values


def assert_as_tile_level(body, **tiles):
    wanted = run_ops(body, backend="vpto", warnings=[], **tiles)
    for name, found in run_ops(body, expanded=True, warnings=[], **tiles).items():
        assert found.tobytes() == wanted[name].tobytes(), name


@pytest.mark.parametrize("source", TARGETS)
def test_every_pair(source):
    """Each source goes to all its targets in one kernel, and the modes take turns."""
    tiles, lines = {"a": Vec(hard_values(source, (2, 160)), (2, 131), dtype=source)}, []
    for index, (target, satmode) in enumerate(product(TARGETS[source].split(), ("ON", "OFF"))):
        tiles[name := f"d{index}"] = Vec(np.ones((2, 192), numpy_dtype(target)), (2, 131), dtype=target)
        modes = (
            f"rmode = #pto<round_mode {MODES[index * 3 % len(MODES)][0]}>, satmode = #pto<saturation_mode {satmode}>"
        )
        lines.append(f"pto.tcvt ins(%a {{{modes}}} : $a) outs(%{name} : ${name})")
    assert_as_tile_level("\n".join(lines), **tiles)


@pytest.mark.parametrize("target", ["f32", "f16", "i16"])
def test_every_rounding(target):
    modes = {f"d{index}": mode for index, (mode, _) in enumerate(MODES[::2])}
    body = "\n".join(
        f"pto.tcvt ins(%a {{rmode = #pto<round_mode {mode}>}} : $a) outs(%{name} : ${name})"
        for name, mode in modes.items()
    )
    assert_as_tile_level(
        body, a=hard_values("f32", (2, 64)), **dict.fromkeys(modes, np.ones((2, 64), numpy_dtype(target)))
    )


def aliased(source, target, valid, pitches, *, col_major=False, lead=0):
    """A tcvt with a dynamic valid shape, between two tiles that lie in the tile `a`."""
    lines = [f"%{name} = pto.load_scalar %sizes.ptr[%c{index}] : !pto.ptr<i8> -> i8" for index, name in enumerate("rc")]
    lines += [f"%{name}.wide = arith.extui %{name} : i8 to i32" for name in "rc"]
    lines += [f"%{name}.valid = arith.index_cast %{name}.wide : i32 to index" for name in "rc"]
    types = []
    for name, dtype, pitch, address in zip(("src", "dst"), (source, target), pitches, (0, lead), strict=True):
        shape = f"{pitch}x3x{dtype}, valid=?x?, blayout=col_major" if col_major else f"3x{pitch}x{dtype}, valid=?x?"
        types.append(f"!pto.tile_buf<vec, {shape}>")
        lines.append(f"%{name}.at = arith.constant {address} : i64")
        lines.append(
            f"%{name} = pto.alloc_tile addr = %{name}.at valid_row = %r.valid valid_col = %c.valid : {types[-1]}"
        )
    lines.append(f"pto.tcvt ins(%src : {types[0]}) outs(%dst : {types[1]})")
    sizes = np.resize(np.uint8(valid[::-1] if col_major else valid), (1, 32))
    return "\n".join(lines), {"a": Vec(hard_values(source, (16, 256)), dtype=source), "sizes": sizes}


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.sampled_from(PAIRS), st.integers(0, 3), st.integers(0, 160), st.booleans())
def test_dst_may_start_on_src(pair, lines, length, col_major):
    body, tiles = aliased(*pair, (lines, length), (160, 160), col_major=col_major)
    assert_as_tile_level(body, **tiles)


@pytest.mark.parametrize(("source", "target", "lead"), [("f32", "f16", 0), ("f16", "f32", 0), ("i32", "f32", 64)])
def test_whole_tiles_may_overlap(source, target, lead):
    body, tiles = aliased(source, target, (3, 160), (160, 160), lead=lead)
    assert_as_tile_level(
        body.replace(" valid_row = %r.valid valid_col = %c.valid", "").replace(", valid=?x?", ""), **tiles
    )


def test_an_overlap_that_no_order_survives_is_refused():
    body, tiles = aliased("f32", "f16", (3, 160), (160, 160), lead=64)
    with pytest.raises(CompileError, match="would overwrite unread elements"):
        run_ops(body, expanded=True, **tiles)


@pytest.mark.parametrize(("source", "target"), [("i32", "bf16"), ("ui32", "f32"), ("f16", "i64"), ("f32", "ui32")])
def test_a_pair_with_no_exact_way_is_refused(source, target):
    tiles = {name: np.ones((1, 32), numpy_dtype(dtype)) for name, dtype in (("a", source), ("d", target))}
    with pytest.raises(CompileError, match=f"no expansion into VPTO from {source} to {target}"):
        run_ops("pto.tcvt ins(%a : $a) outs(%d : $d)", expanded=True, **tiles)


@pytest.mark.parametrize(
    ("dtype", "pairs", "col_major"), [(FP4, 96, False), (FP4, 67, True), ("!pto.f4E1M2x2", 5, False)]
)
def test_4_bit_floats(dtype, pairs, col_major):
    def tile(data, cols, **more):
        return Vec(data.T, (cols, 2), col_major=True, **more) if col_major else Vec(data, (2, cols), **more)

    values = np.random.default_rng(0).uniform(-7, 7, (2, 192)).astype(numpy_dtype("bf16"))
    assert_as_tile_level(
        "pto.tcvt ins(%a {rmode = #pto<round_mode CEIL>} : $a) outs(%b : $b)\npto.tcvt ins(%b : $b) outs(%c : $c)",
        a=tile(values, 2 * pairs),
        b=tile(np.ones((2, 96), np.uint8), pairs, dtype=dtype),
        c=tile(np.ones_like(values), 2 * pairs),
    )


@pytest.mark.parametrize(
    ("kind", "inputs", "held"),
    [("SYM", "%a, %scale : $a, $scale", np.int8), ("ASYM", "%a, %scale, %offset : $a, $scale, $offset", np.uint8)],
)
def test_quantising(kind, inputs, held):
    assert_as_tile_level(
        f"pto.tquant ins({inputs}) outs(%d : $d) {{quant_type = #pto<quant_type INT8_{kind}>}}",
        a=Vec(hard_values("f32", (3, 96)), (3, 70)),
        scale=column(1, 0.3, -2),
        offset=column(128, 0.5, 7),
        d=Vec(np.ones((3, 96), held), (3, 70)),
    )


@pytest.mark.parametrize("source", ["i8", "ui8", "i16", "ui16"])
def test_dequantising(source):
    assert_as_tile_level(
        "pto.tdequant ins(%a, %scale, %offset : $a, $scale, $offset) outs(%d : $d)",
        a=Vec(hard_values(source, (3, 96)), (3, 70)),
        scale=column(1, 0.3, -2),
        offset=column(128, 0.5, 7),
        d=Vec(np.ones((3, 72), np.float32), (3, 70)),
    )
