"""The expansions of the elementwise ops give what the tile ops give."""

import re

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ptoas.dialects.diagnostics import CompileError
from ptoas.sim.elements import numpy_dtype
from ptoas.sim.launch import Settings
from support.compiling import compile_text, parse
from support.moving import NZ, Kernel, listed
from support.simulating import run_text
from support.tile_kernels import Vec, plain_elementwise_ops, run_ops, tile_kernel

INTEGERS = "i8 ui8 i16 ui16 i32 ui32"
WORDS = "i16 ui16 i32 ui32"
FLOATS = "f16 f32"
NUMBERS = f"{INTEGERS} {FLOATS}"
ALL = f"{NUMBERS} bf16"

# The inputs are tiles a, b and c, a scalar s, a column v, a row h, a mask m and a scratch tile t.
FORMS = [
    ("tabs texp tlog tsqrt trecip trsqrt", "a", FLOATS),
    ("tneg", "a", ALL),
    ("tnot", "a", INTEGERS),
    ("trelu", "a", "i32 ui32 f16 f32"),
    ("tadd", "a b", ALL),
    ("tsub tmax tmin", "a b", NUMBERS),
    ("tmul tdiv tfmod", "a b", f"{WORDS} {FLOATS}"),
    ("trem", "a b t", f"{WORDS} {FLOATS}"),
    ("tand tor tshl tshr", "a b", INTEGERS),
    ("txor", "a b t", INTEGERS),
    ("tpow", "a b", INTEGERS),
    ("tpow tprelu", "a b t", FLOATS),
    ("tadds tsubs tmuls tmaxs tmins", "a s", ALL),
    ("tdivs", "a s", NUMBERS),
    ("tdivs", "s b", NUMBERS),
    ("tfmods", "a s", f"{WORDS} {FLOATS}"),
    ("trems", "a s t", f"{WORDS} {FLOATS}"),
    ("tands tors tshls tshrs tpows", "a s", INTEGERS),
    ("txors", "a s t", INTEGERS),
    ("tpows", "a s t", FLOATS),
    ("taxpy", "a s", "f16 bf16 f32"),
    ("tlrelu", "a s", "f32"),
    ("taddc tsubc", "a b c", ALL),
    ("taddsc tsubsc", "a s b", ALL),
    ("texpands", "s", ALL),
    ("trowexpand", "v", ALL),
    ("tcolexpand", "h", ALL),
    *(
        (" ".join(f"t{axis}expand{name}" for name in names.split()), inputs, dtypes)
        for axis, inputs in (("row", "a v"), ("row", "v b"), ("col", "a h"))
        for names, dtypes in (("add sub mul div max min", NUMBERS), ("expdif", FLOATS))
    ),
    ("tsel", "m a b t", ALL),
    ("tsels", "m a t s", NUMBERS),
]
ROUNDED_TWICE = ("trsqrt", "tpow", "tpows")
EACH_FORM = [
    pytest.param(op, inputs, dtypes.split(), id=f"{op}-{inputs.replace(' ', '')}")
    for ops, inputs, dtypes in FORMS
    for op in ops.split()
]
few = settings(max_examples=2, derandomize=True, deadline=None, database=None)
seeds = st.integers(0, 2**32 - 1)


def numbers(rng, shape, dtype, op=""):
    """None is 0, and for a shift none is too far."""
    held = numpy_dtype(dtype)
    if held.kind not in "iu":
        return rng.uniform(-9, 9, shape).astype(held)
    if op.startswith("tsh"):
        return rng.integers(1, 8 * held.itemsize, shape).astype(held)
    values = rng.integers(np.iinfo(held).min, np.iinfo(held).max, shape, held, endpoint=True)
    return np.where(small := values >> rng.integers(0, 8 * held.itemsize, shape, held), small, held.type(1))


def statement(op, inputs, outputs="d", scalar="", attributes=""):
    def typed(names):
        types = (scalar if name == "s" else f"${name}" for name in names)
        return f"{', '.join(f'%{name}' for name in names)} : {', '.join(types)}"

    return f"pto.{op} ins({typed(inputs.split())}) outs({typed(outputs.split())}) {attributes}"


def with_sizes_unknown(body, tiles):
    """The same ops on tiles whose valid sizes come from memory."""
    lines = []
    for name, tile in tiles.items():
        (rows, cols), layout = tile.data.shape, ", blayout=col_major" * tile.col_major
        spelling = f"!pto.tile_buf<vec, {rows}x{cols}x{tile.dtype}, valid=?x?{layout}>"
        for axis, size in zip(("rows", "cols"), tile.valid, strict=True):
            lines.append(f"""
              %{name}.{axis}0 = arith.constant {size} : index
              %{name}.{axis}1 = arith.addi %{name}.{axis}0, %zero : index""")
        sizes = f"valid_row = %{name}.rows1 valid_col = %{name}.cols1"
        lines.append(f"%{name}.open = pto.alloc_tile addr = %{name}.at {sizes} : {spelling}")
        body = re.sub(rf"%{name}\b", f"%{name}.open", body).replace(f"${name}", spelling)
    zero = "%block = pto.get_block_idx\n%zero = arith.index_cast %block : i64 to index"
    return "\n".join((zero, *lines, body))


def assert_levels_agree(body, tiles, *, is_dynamic=False, ulps=0):
    tiles = {name: tile for name, tile in tiles.items() if f"${name}" in body}
    body = with_sizes_unknown(body, tiles) if is_dynamic else body
    expected = run_ops(body, backend="vpto", warnings=[], **tiles)
    for name, found in run_ops(body, expanded=True, **tiles).items():
        if name == "t":
            continue
        if found.dtype.kind in "iu":
            np.testing.assert_array_equal(found, expected[name])
        else:
            with np.errstate(invalid="ignore"):
                wide, tolerance = expected[name].astype(float), ulps * float(ml_dtypes.finfo(found.dtype).eps)
                np.testing.assert_allclose(found.astype(float), wide, tolerance, tolerance * 1e-4)


def some_tiles(rng, dtype, op="", *, may_be_empty=False):
    """With one valid shape, and rows that are full, or padded alike, or padded each in its own way."""
    rows, padding = int(rng.integers(not may_be_empty, 5)), rng.choice(["none", "alike", "own"])
    cols = int(32 * rng.integers(1, 10) if padding == "none" else rng.integers(not may_be_empty, 300))
    is_alike = padding != "own" or op in ("taxpy", "tprelu")
    width = max(-(-cols // 32) * 32, 32)
    tiles = {
        name: Vec(
            numbers(rng, (4, width + (0 if is_alike else 32 * i)), dtype, op * (name == "b")), (rows, cols), dtype=dtype
        )
        for i, name in enumerate("abcdt")
    }
    return tiles | {
        "v": Vec(numbers(rng, (32, 1), dtype), (rows, 1), col_major=True, dtype=dtype),
        "h": Vec(numbers(rng, (1, width), dtype), (1, cols), dtype=dtype),
        "m": Vec(numbers(rng, (4, 64), "ui8"), (rows, 64), dtype="ui8"),
    }


def constant(rng, dtype, op=""):
    value, scalar = numbers(rng, 1, dtype, op)[0], dtype.lstrip("u")
    return f"%s = arith.constant {int(value) if 'i' in dtype else f'{float(value):.6f}'} : {scalar}\n", scalar


def test_each_elementwise_op_of_a5_has_a_form():
    assert plain_elementwise_ops() - {op for ops, _, _ in FORMS for op in ops.split()} == {"taddrelu"}


@pytest.mark.parametrize(("op", "inputs", "dtypes"), EACH_FORM)
@few
@given(seed=seeds)
def test_an_expansion_gives_what_its_op_gives(op, inputs, dtypes, seed):
    rng = np.random.default_rng([seed, *op.encode()])
    dtype, is_dynamic = str(rng.choice(dtypes)), rng.random() < 0.4
    definition, scalar = constant(rng, dtype, op)
    tiles = some_tiles(rng, dtype, op, may_be_empty=is_dynamic)
    body = definition + statement(op, inputs, scalar=scalar)
    ulps = (2 if dtype == "f16" else 64) if op in ROUNDED_TWICE else 0
    assert_levels_agree(body, tiles, is_dynamic=is_dynamic, ulps=ulps)


@pytest.mark.parametrize("dtype", ["ui8", "i8", "ui16", "i16", "ui32", "i32"])
@pytest.mark.parametrize("op", ["tcolexpanddiv", "tpow"])
def test_integers_at_the_ends_of_their_range(op, dtype):
    limits = np.iinfo(numpy_dtype(dtype))
    edges = [limits.min or 5, limits.min + 1, limits.max, limits.max - 1, limits.max // 2, limits.max // 2 + 1, 1, -1]
    row = np.tile(np.array(edges).astype(limits.dtype), 4)[None]
    lhs, rhs = np.repeat(row.T[:8], 32, axis=1), np.repeat(row, 8, axis=0)
    assert_levels_agree(statement(op, "a b"), {"a": Vec(lhs), "b": Vec(rhs), "d": Vec(np.zeros_like(lhs))})


@pytest.mark.parametrize("op", ["tcmp", "tcmps"])
@settings(few, max_examples=12)
@given(seed=seeds)
def test_comparisons(op, seed):
    rng = np.random.default_rng(seed)
    dtype, is_dynamic = str(rng.choice([*ALL.split(), "f32", "i32"])), rng.random() < 0.4
    definition, scalar = constant(rng, dtype)
    mode = f"{{cmpMode = #pto<cmp {rng.choice(['eq', 'ne', 'lt', 'le', 'gt', 'ge'])}>}}"
    body = definition + statement(op, "a b" if op == "tcmp" else "a s", "m", scalar, mode)
    assert_levels_agree(body, some_tiles(rng, dtype, may_be_empty=is_dynamic), is_dynamic=is_dynamic)


@pytest.mark.parametrize("op", ["tpartadd", "tpartmul", "tpartmax", "tpartmin", "tpartargmax", "tpartargmin"])
@settings(few, max_examples=4)
@given(seed=seeds)
def test_partial_ops(op, seed):
    rng = np.random.default_rng([seed, *op.encode()])
    dtype, whole = str(rng.choice(ALL.split())), (int(rng.integers(1, 6)), int(rng.integers(1, 289)))
    sizes = [tuple(int(rng.choice([size, rng.integers(1, size + 1)])) for size in whole) for _ in range(2)]
    if op not in ("tpartmax", "tpartmin"):
        sizes[rng.integers(2)] = whole
    tiles = {
        name: Vec(numbers(rng, (5, 288), held), valid, dtype=held)
        for names, held in (("abd", dtype), ("ijk", "i32"))
        for name, valid in zip(names, (*sizes, whole), strict=True)
    }
    body = statement(op, "a b i j", "d k") if "arg" in op else statement(op, "a b")
    assert_levels_agree(body, tiles, is_dynamic=rng.random() < 0.4)


def any_floats(rng, dtype):
    """Every pair of special values, and then any bits."""
    held = numpy_dtype(dtype)
    limits = ml_dtypes.finfo(held)
    sizes = np.array([0, 0.5, 1, 2, 3, np.inf, np.nan, limits.max, limits.smallest_subnormal, limits.tiny], held)
    pairs = np.array(np.meshgrid(*[np.concatenate((sizes, -sizes))] * 2)).reshape(2, -1)
    values = rng.integers(0, 256, (2, 2048 * held.itemsize), np.uint8).view(held)
    values[:, : pairs.shape[1]] = pairs
    values[:, 1024:] = abs(rng.normal(0, [[2], [20]], (2, 1024))) * [[1], [-1]]
    return {name: Vec(row[None]) for name, row in zip("abdt", (*values, *values), strict=True)}


@pytest.mark.parametrize(
    ("op", "inputs", "kind", "dtypes", "ulps"),
    [
        ("tdiv", "a b", "div", FLOATS, 0),
        ("trecip", "a", "recip", FLOATS, 0),
        ("tsqrt", "a", "sqrt", FLOATS, 0),
        ("trsqrt", "a t", "rsqrt", FLOATS, 1),
        ("texp", "a", "exp", FLOATS, 1),
        ("tlog", "a", "log", FLOATS, 1),
        ("tfmod", "a b", "fmod", "f32", 0),
        ("trem", "a b t", "rem", "f32", 0),
        ("tpow", "a b t", "pow", "f16 bf16 f32", 3),
    ],
)
def test_high_precision(op, inputs, kind, dtypes, ulps):
    body = statement(op, inputs, attributes=f"{{precisionType = #pto<{kind}_precision high_precision>}}")
    for dtype in dtypes.split():
        assert_levels_agree(body, any_floats(np.random.default_rng(0), dtype), ulps=ulps)


@pytest.mark.parametrize(
    ("scalar", "value", "dtype"),
    [
        ("f32", "-2.7", "i16"),
        ("f32", "0.1", "f16"),
        ("f16", "0.1", "bf16"),
        ("f16", "0.1", "f32"),
        ("i32", "-3", "f32"),
        ("i32", "300", "ui8"),
        ("i8", "-3", "i32"),
        ("index", "7", "f16"),
    ],
)
def test_a_scalar_of_another_type(scalar, value, dtype):
    body = f"%s = arith.constant {value} : {scalar}\n{statement('tadds', 'a s', scalar=scalar)}"
    assert_levels_agree(body, some_tiles(np.random.default_rng(0), dtype))


def test_taxpy_widens_its_source():
    rng = np.random.default_rng(0)
    tiles = {name: Vec(numbers(rng, (3, 160), dtype), (3, 131)) for name, dtype in (("a", "f16"), ("d", "f32"))}
    assert_levels_agree(f"%s = arith.constant 0.3 : f16\n{statement('taxpy', 'a s', scalar='f16')}", tiles)


@pytest.mark.parametrize("dtype", ["f16", "i32"])
@pytest.mark.parametrize("valid", [(160, 3), (131, 1), (5, 16)])
@pytest.mark.parametrize("col_major", ["a", "d", "ad"])
def test_column_major_tiles(col_major, valid, dtype):
    rng = np.random.default_rng(0)
    tiles = {name: Vec(numbers(rng, (160, 16), dtype), valid, name in col_major) for name in "ad"}
    assert_levels_agree(statement("tneg", "a"), tiles)


def test_windows_that_are_not_aligned():
    rng, window = np.random.default_rng(0), "!pto.tile_buf<vec, 4x72xf32>"
    body = f"""
      %c3 = arith.constant 3 : index
      %from = pto.subview %a[%c0, %c1] sizes [4, 72] : $a -> {window}
      %to = pto.subview %d[%c1, %c3] sizes [4, 72] : $d -> {window}
      pto.tneg ins(%from : {window}) outs(%to : {window})"""
    assert_levels_agree(body, {name: Vec(numbers(rng, (5, 80), "f32")) for name in "ad"})


@pytest.mark.parametrize("inputs", ["a b", "b a"])
def test_the_source_to_spread_may_be_known_only_at_run_time(inputs):
    rng = np.random.default_rng(0)
    tiles = {name: Vec(numbers(rng, (4, 72), "f32"), (3, 8 if name == "b" else 70), dtype="f32") for name in "abd"}
    assert_levels_agree(statement("trowexpandsub", inputs), tiles, is_dynamic=True)


@pytest.mark.parametrize("op", ["tsub", "tpartadd"])
def test_dst_may_be_a_source(op):
    rng = np.random.default_rng(0)
    tiles = {"a": Vec(numbers(rng, (4, 72), "f32"), (4, 70))}
    tiles["b"] = Vec(numbers(rng, (4, 72), "f32"), (4, 70) if op == "tsub" else (2, 9))
    assert_levels_agree(statement(op, "b a", "a"), tiles)


@pytest.mark.parametrize("dtype", ["i8", "f16", "f32"])
def test_texpands_fills_a_mat_tile(dtype):
    kernel, held = Kernel(), numpy_dtype(dtype)
    scalar = kernel.number(-3 if dtype == "i8" else -3.0, dtype)
    filled = kernel.op("texpands", scalar, kernel.tile("mat", (32, 32), dtype, NZ, at=8192))
    left = kernel.op("tmov", filled, kernel.tile("left", (32, 32), dtype, NZ))
    operands = listed(left, kernel.operand("right", np.eye(32, dtype=held)))
    product = kernel.op("tmatmul", operands, kernel.acc((32, 32), "i32" if dtype == "i8" else "f32"))
    found = kernel.stored(product, (32, 32), np.int32 if dtype == "i8" else np.float32)
    run_text(kernel.text, *kernel.buffers, arch="a5", backend="vpto", settings=Settings(backend="vpto"))
    assert (found == -3).all()


def loop_depths(body, **tiles):
    """How many loops of the vector scope lie around each kind of op, at most."""
    text = compile_text(tile_kernel(body, tiles), arch="a5", backend="vpto", level=None, passes=None, emit_ir=True)
    (scope,) = (op for op in parse(text, "a5").walk() if op.name == "pto.vecscope")
    loops, depths = [op for op in scope.walk() if op.name == "scf.for"], {}
    for op in scope.walk():
        depths[op.name] = max(depths.get(op.name, 0), sum(loop.is_ancestor(op) for loop in loops))
    return depths


def test_contiguous_tiles_take_one_loop_with_nothing_in_it_but_the_work():
    tile = Vec(np.zeros((16, 24), np.float32))
    depths = loop_depths(f"%s = arith.constant 1 : i32\n{statement('tsubs', 'a s', scalar='i32')}", a=tile, d=tile)
    assert {name for name, depth in depths.items() if depth} == {
        "scf.for",
        "scf.yield",
        "pto.vlds",
        "pto.vsub",
        "pto.vsts",
    }
    assert max(depths.values()) == 1
    assert "arith.sitofp" not in depths


def test_a_tail_mask_and_a_spread_row_are_made_once_for_all_rows():
    zeros = np.zeros((4, 160), np.float32)
    depths = loop_depths(statement("tcolexpand", "h"), h=Vec(zeros, (1, 150)), d=Vec(zeros, (4, 150)))
    assert (depths["pto.plt_b32"], depths["pto.vlds"], depths["pto.vsts"]) == (1, 1, 2)


@pytest.mark.parametrize(
    ("op", "inputs", "tiles", "message"),
    [
        ("tneg", "a", {"a": Vec(np.zeros((32, 32), np.int8), col_major=True)}, "mixes layouts"),
        ("tneg", "a", {"a": Vec(np.zeros((32, 32), np.int8), fields="slayout=row_major")}, "takes boxed tiles"),
        ("tcmp", "a a", {"a": Vec(np.zeros((2, 512), np.int8))}, "the mask has 32x256"),
    ],
)
def test_what_cannot_be_expanded_is_an_error(op, inputs, tiles, message):
    with pytest.raises(CompileError, match=message):
        run_ops(statement(op, inputs), expanded=True, d=np.zeros((32, 32), np.int8), **tiles)
