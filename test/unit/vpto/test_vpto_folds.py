"""The expansions of the folds, gathers and generators give what the tile ops give."""

import re
from string import Template

import numpy as np
import pytest

from ptoas.dialects.diagnostics import CompileError
from ptoas.sim.elements import numpy_dtype
from ptoas.sim.launch import Settings
from support.simulating import run_text
from support.tile_kernels import Vec, tile_kernel, with_pattern

static_and_dynamic = pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def vec(rng, dtype, valid, shape=None, low=0, high=100, col_major=False):
    """By default it has a spare row, and rows of whole blocks."""
    shape = shape or (valid[0] + 1, valid[1] // 32 * 32 + 32)
    return Vec(rng.integers(low, high, shape).astype(numpy_dtype(dtype)), valid, col_major, dtype)


def kernel(body, tiles, dynamic):
    """If `dynamic`, the compiler cannot know the valid shapes."""
    if not dynamic:
        return tile_kernel(body, tiles)
    lines = ["%block = pto.get_block_idx", "%zero = arith.index_cast %block : i64 to index"]
    types = {}
    for name, tile in tiles.items():
        layout = ", blayout=col_major" * tile.col_major
        types[name] = f"!pto.tile_buf<vec, {'x'.join(map(str, tile.data.shape))}x{tile.dtype}, valid=?x?{layout}>"
        for axis, size in zip("rc", tile.valid, strict=True):
            lines.append(f"%{name}.k{axis} = arith.constant {size} : index")
            lines.append(f"%{name}.{axis} = arith.addi %zero, %{name}.k{axis} : index")
        sizes = f"valid_row = %{name}.r valid_col = %{name}.c"
        lines.append(f"%{name}.dyn = pto.alloc_tile addr = %{name}.at {sizes} : {types[name]}")
    body = re.sub(rf"%({'|'.join(tiles)})\b", r"%\1.dyn", Template(body).substitute(types))
    return tile_kernel("\n".join([*lines, body]), tiles)


def run(text, tiles, backend):
    buffers = {name: bytearray(tile.data.tobytes("F" if tile.col_major else "C")) for name, tile in tiles.items()}
    settings = Settings(backend="vpto", races=backend is not None)
    said = run_text(text, *buffers.values(), settings=settings, arch="a5", backend=backend, insert_sync=True)
    return {name: np.frombuffer(buffers[name], tile.data.dtype) for name, tile in tiles.items()}, said


def agree(body, dynamic=False, **tiles):
    """On every element of every tile but the scratch tile t, with no race and no new warning."""
    text = kernel(body, tiles, dynamic)
    (wanted, doubts), (found, said) = run(text, tiles, None), run(text, tiles, "vpto")
    assert len(said) <= len(doubts), said
    for name in tiles.keys() - {"t"}:
        np.testing.assert_array_equal(found[name].astype(float), wanted[name].astype(float), name)


def unary(op):
    return f"pto.{op} ins(%s : $s) outs(%d : $d)"


def terms(rng, op, dtype, valid):
    """Sums and products of these floats are exact in any order."""
    src = vec(rng, dtype, valid, low=0 if dtype.startswith("u") else -100)
    if "f" in dtype and op.endswith("sum"):
        src.data[:] = rng.integers(-3, 4, src.data.shape)
    elif "f" in dtype and op.endswith("prod"):
        src.data[:] = rng.choice([1, -1, 2, 0.5], src.data.shape, p=[0.48, 0.48, 0.02, 0.02])
    elif op.endswith("prod"):
        src.data[:] |= 1
    elif not dtype.startswith("u"):
        # None may lose to a lane that is not valid.
        src.data[:] = abs(src.data) * (-1 if op.endswith("max") else 1)
    return src


@static_and_dynamic
@pytest.mark.parametrize(
    ("op", "dtype", "cols", "col_major"),
    [
        ("trowsum", "f32", 200, True),
        ("trowsum", "i16", 300, False),
        ("trowprod", "f16", 11, False),
        ("trowprod", "i32", 130, True),
        ("trowmax", "f16", 256, True),
        ("trowmax", "i32", 65, False),
        ("trowmin", "ui16", 129, False),
        ("trowmin", "f32", 1, True),
        ("trowargmax", "f16", 300, False),
        ("trowargmax", "f32", 17, True),
        ("trowargmin", "i32", 200, True),
    ],
)
def test_row_folds(rng, op, dtype, cols, col_major, dynamic):
    dst = vec(rng, "ui32" if "arg" in op else dtype, (3, 1), (16, 1) if col_major else None, col_major=col_major)
    agree(unary(op), dynamic, s=terms(rng, op, dtype, (3, cols)), d=dst)


@static_and_dynamic
@pytest.mark.parametrize(
    ("op", "dtype", "valid"),
    [
        ("tcolsum", "i8", (5, 300)),
        ("tcolprod", "bf16", (7, 130)),
        ("tcolmax", "bf16", (1, 20)),
        ("tcolmin", "ui32", (4, 128)),
        ("tcolargmax", "i8", (20, 70)),
        ("tcolargmin", "bf16", (6, 130)),
        ("tcolargmin", "ui32", (1, 9)),
    ],
)
def test_column_folds(rng, op, dtype, valid, dynamic):
    dst = vec(rng, "i32" if "arg" in op else dtype, (1, valid[1]))
    agree(unary(op), dynamic, s=terms(rng, op, dtype, valid), d=dst)


@pytest.mark.parametrize(("op", "valid", "result"), [("trowsum", (2, 0), (2, 1)), ("tcolargmax", (0, 8), (1, 8))])
def test_a_fold_of_nothing_leaves_dst(rng, op, valid, result):
    source = vec(rng, "i32", valid)
    text = kernel(unary(op), tiles := {"s": vec(rng, "i32", (1, 1), (3, 32)), "d": vec(rng, "i32", result)}, True)
    text = re.sub(r"(%s\.k([rc]) = arith.constant) 1", lambda m: f"{m[1]} {source.valid[m[2] == 'c']}", text)
    assert (run(text, tiles, "vpto")[0]["d"] == tiles["d"].data.ravel()).all()


@pytest.mark.parametrize("op", ["trowargmax", "trowargmin", "tcolargmax", "tcolargmin"])
def test_the_first_nan_wins(rng, op):
    src = vec(rng, "f32", (4, 200))
    src.data[1, [70, 150]] = src.data[3, 150] = np.nan
    src.data[2] = -np.inf if op.endswith("max") else np.inf
    agree(unary(op), s=src, d=vec(rng, "i32", (4, 1) if "row" in op else (1, 200)))


PAIRWISE = "pto.tcolsum ins(%s, %t {isBinary = true} : $s, $t) outs(%d : $d)"


@static_and_dynamic
@pytest.mark.parametrize("rows", [1, 8, 11])
def test_a_pairwise_sum_keeps_its_order(rng, rows, dynamic):
    src = vec(rng, "f32", (rows, 70))
    src.data[:] = rng.normal(size=src.data.shape)
    tmp = vec(rng, "f32", (1, 70), (max(rows // 2, 1), 96))
    agree(PAIRWISE, dynamic, s=src, t=tmp, d=vec(rng, "f32", (1, 70)))


@static_and_dynamic
@pytest.mark.parametrize(
    ("dtype", "src_major", "dst_major"),
    [("i8", False, False), ("f16", False, False), ("f32", True, True), ("bf16", False, True)],
)
def test_transpose(rng, dtype, src_major, dst_major, dynamic):
    src, dst = vec(rng, dtype, (131, 5), (160, 32), col_major=src_major), vec(rng, dtype, (5, 131), (32, 160))
    agree(unary("ttrans"), dynamic, s=src, d=dst._replace(col_major=dst_major))


def test_offsets_past_16_bits(rng):
    src = vec(rng, "i8", (70, 3), (70, 1024))
    agree(unary("ttrans"), s=src, d=vec(rng, "i8", (3, 70)))
    indices = vec(rng, "i32", (1, 70), low=60000, high=src.data.size)
    agree(GATHER, s=src, i=indices, d=vec(rng, "i8", (1, 70)))


@static_and_dynamic
@pytest.mark.parametrize(("dtype", "left", "right"), [("f32", 64, 70), ("i8", 5, 300), ("f16", 130, 3)])
def test_concat(rng, dtype, left, right, dynamic):
    a, b, d = (vec(rng, dtype, (3, cols)) for cols in (left, right, left + right))
    agree("pto.tconcat ins(%a, %b : $a, $b) outs(%d : $d)", dynamic, a=a, b=b, d=d)


@pytest.mark.parametrize(("dtype", "index", "most"), [("f32", "i32", 400), ("i8", "i16", 200), ("f16", "ui8", 100)])
def test_concat_by_counts(rng, dtype, index, most):
    tiles = {name: vec(rng, dtype, (6, 100)) for name in "abd"}
    counts = {name: vec(rng, index, (6, 1), high=most) for name in "mn"}
    agree("pto.tconcatidx ins(%a, %b, %m, %n : $a, $b, $m, $n) outs(%d : $d)", **tiles, **counts)


GATHER = "pto.tgather ins(%s, %i : $s, $i) outs(%d : $d)"


@pytest.mark.parametrize("index", ["i16", "i32"])
@pytest.mark.parametrize("dtype", ["i8", "f16", "f32", "f8E5M2"])
def test_gather_by_indices(rng, dtype, index):
    src, indices = vec(rng, dtype, (4, 90)), vec(rng, index, (3, 140), high=400)
    agree(GATHER, index == "i16", s=src, i=indices, d=vec(rng, dtype, (3, 140)))


@static_and_dynamic
@pytest.mark.parametrize(
    ("dtype", "pattern", "axis", "cols"),
    [
        ("f32", "P1010", "row", 96),
        ("i8", "P0101", "row", 270),
        ("i8", "P0100", "row", 135),
        ("f16", "P1000", "row", 32),
        ("i32", "P1111", "row", 9),
        ("f16", "P0010", "col", 140),
    ],
)
def test_patterns(rng, dtype, pattern, axis, cols, dynamic):
    step = 4 // pattern.count("1")
    dense, sparse = vec(rng, dtype, (2, cols)), vec(rng, dtype, (2, cols * step) if axis == "row" else (2 * step, cols))
    agree(with_pattern("tgather", pattern, axis), dynamic, s=sparse, d=dense)
    agree(with_pattern("tscatter", pattern, axis), dynamic, s=dense, d=sparse)


def test_a_pattern_gathers_in_place(rng):
    body = with_pattern("tgather", "P1010", "row").replace("%d : $d", "%s : $s")
    agree(body, s=vec(rng, "f32", (3, 256), (3, 256)))


@pytest.mark.parametrize(
    ("dtype", "bound", "mode"),
    [
        ("f32", "i32", "eq"),
        ("f16", "i16", "gt"),
        ("f16", "i32", "eq"),
        ("i16", "ui16", "gt"),
        ("i32", "i32", "gt"),
        ("f16", None, "gt"),
        ("i16", None, "gt"),
    ],
)
def test_gather_of_positions(rng, dtype, bound, mode):
    tiles = {"s": vec(rng, dtype, (3, 150), low=-3, high=9), "t": vec(rng, "i8", (1, 8))}
    tiles |= {"d": vec(rng, "i32", (3, 150)), "n": vec(rng, "i32", (1, 3))}
    body = f"""pto.tgather ins(%s, %k, %t : $s, {"$k" if bound else dtype}, $t) outs(%d, %n : $d, $n)
      {{cmpMode = #pto<cmp {mode}>, offset = 7 : i32}}"""
    if bound:
        tiles["k"] = vec(rng, bound, (1, 3), high=8)
    else:
        body = f"%k = arith.constant {'2.5' if dtype == 'f16' else -1} : {dtype}\n{body}"
    agree(body, mode == "eq", **tiles)


@static_and_dynamic
@pytest.mark.parametrize("dtype", ["i8", "f32"])
def test_gather_of_blocks(rng, dtype, dynamic):
    offsets = vec(rng, "ui32", (2, 40), high=8)
    offsets.data[:] *= 32
    body = "pto.tgatherb ins(%s, %o : $s, $o) outs(%d : $d)"
    agree(body, dynamic, s=vec(rng, dtype, (4, 64)), o=offsets, d=vec(rng, dtype, (2, 300)))


@pytest.mark.parametrize(("dtype", "index"), [("i8", "i16"), ("bf16", "ui16"), ("f32", "i32")])
def test_scatter_by_indices(rng, dtype, index):
    indices = vec(rng, index, (2, 140))
    indices.data.flat = rng.permutation(indices.data.size)
    body = "pto.tscatter ins(%s, %i : $s, $i) outs(%d : $d)"
    agree(body, dtype == "bf16", s=vec(rng, dtype, (2, 140)), i=indices, d=vec(rng, dtype, (2, 140)))


@pytest.mark.parametrize("tmp", [False, True])
@pytest.mark.parametrize(("dtype", "start", "descending"), [("i16", 32760, "false"), ("i32", 5, "true")])
def test_sequences(rng, dtype, start, descending, tmp):
    inputs = f"%n, %t : {dtype}, $t" if tmp else f"%n : {dtype}"
    body = f"%n = arith.constant {start} : {dtype}\npto.tci ins({inputs}) outs(%d : $d) {{descending = {descending}}}"
    agree(body, dtype == "i32", d=vec(rng, dtype, (1, 140)), t=vec(rng, "i32", (1, 8)))


@pytest.mark.parametrize(
    ("dtype", "side", "diagonal"), [("f32", 0, -2), ("i8", 1, 254), ("bf16", 0, 126), ("ui32", 1, -(2**31))]
)
def test_triangles(rng, dtype, side, diagonal):
    op = f"pto.ttri ins(%n {{upperOrLower = {side} : i32}} : i32) outs(%d : $d)"
    agree(f"%n = arith.constant {diagonal} : i32\n{op}", bool(side), d=vec(rng, dtype, (5, 270)))


@static_and_dynamic
@pytest.mark.parametrize(("cols", "rounds"), [(30, 7), (256, 10), (330, 10)])
def test_random_numbers_carry_through_the_counter(rng, cols, rounds, dynamic):
    words = [f"%w{n} = arith.constant {word} : i32" for n, word in enumerate((123, -77, -40, -1, -1, 9))]
    op = f"pto.trandom ins(%w0, %w1, %w2, %w3, %w4, %w5 {{rounds = {rounds} : i32}} : {', '.join(['i32'] * 6)})"
    agree("\n".join([*words, op, "outs(%d : $d)"]), dynamic, d=vec(rng, "ui32" if dynamic else "i32", (3, cols)))


@pytest.mark.parametrize(("size", "byte"), [(2, 0), (2, 1), (4, 0), (4, 2), (4, 3)])
def test_histograms(rng, size, byte):
    src = vec(rng, f"ui{8 * size}", (2, 150))
    src.data.view(np.uint8)[:] = rng.choice([3, 200], src.data.view(np.uint8).shape)
    rows = max(3 - byte, 1)
    idx = vec(rng, "ui8", (2, 1), (32, 1), col_major=True) if size == 2 else vec(rng, "ui8", (rows, 150), (rows, 160))
    idx.data[::2], idx.data[1::2] = 200, 3
    body = f"pto.thistogram ins(%s, %i : $s, $i) outs(%d : $d) {{byte = {byte} : i32}}"
    agree(body, byte == 0, s=src, i=idx, d=vec(rng, "ui32", (2, 256)))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (PAIRWISE, "needs a tmp of 4 rows"),
        ("pto.ttrans ins(%s : $s) outs(%s : $s)", "has dst at src's address"),
        (
            "pto.mgather ins(%t.part, %s : !pto.partition_tensor_view<8x32xi8>, $s) outs(%b : $b)"
            "{coalesce = #pto<coalesce elem>}",
            "only SIMT code can reach gm",
        ),
    ],
)
def test_refusals(rng, body, message):
    tiles = {name: vec(rng, "i32", (rows, 8)) for name, rows in (("s", 8), ("t", 1), ("d", 1))}
    tiles["b"] = vec(rng, "i8", (8, 8))
    with pytest.raises(CompileError, match=message):
        run(tile_kernel(body, tiles), tiles, "vpto")
