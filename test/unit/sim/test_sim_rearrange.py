"""Gathers, scatters, joins, sorts and generators between vec tiles."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ptoas.dialects.diagnostics import CompileError
from ptoas.sim.handles import Pointer
from ptoas.sim.memory import Buffer
from ptoas.sim.scattered import regions_at
from support.tile_kernels import Vec, run_ops, with_pattern


def counting(rows, cols, dtype=np.float32, start=0):
    return np.arange(start, start + rows * cols).reshape(rows, cols).astype(dtype)


def sevens(rows, cols, dtype=np.float32):
    return np.full((rows, cols), 7, dtype)


def random(rows, cols, high, dtype, seed=0):
    return np.random.default_rng(seed).integers(0, high, (rows, cols)).astype(dtype)


def run_with_scratch(body, **tiles):
    """The kernel stores %t like any tile, though it holds nothing."""
    out = run_ops(body, warnings=(warnings := []), **tiles)
    assert all("(%t.ptr)" in each for each in warnings)
    return out


def stops(text, body, **tiles):
    with pytest.raises(CompileError) as raised:
        run_ops(body, **tiles)
    assert text in raised.value.diagnostic.message


@given(st.lists(st.integers(0, 60), min_size=1))
@settings(derandomize=True, deadline=None)
def test_regions_hold_each_index_once_and_in_order(indices):
    base = Pointer(Buffer("b", np.arange(64, dtype=np.uint16).view(np.uint8)), 2, "ui16")
    found = [each.within(base.memory.data).ravel() for each in regions_at(base, np.array(indices))]
    assert (np.concatenate(found) - 1).tolist() == sorted(set(indices))


def test_evenly_spaced_rows_are_one_region():
    indices = np.arange(50)[:, None] * 12 + np.arange(5)
    assert len(list(regions_at(Pointer(Buffer("b", None), 0, "f32"), indices))) == 1


GATHER = "pto.tgather ins(%s, %i, %t : $s, $i, $t) outs(%d : $d)"


@pytest.mark.parametrize(("arch", "dtype", "index"), [("a3", np.float32, np.int32), ("a5", np.float16, np.int16)])
def test_gather_counts_along_the_rows_of_src(arch, dtype, index):
    i, expected = random(4, 16, 64, index), sevens(4, 16, dtype)
    expected[:3, :9] = i[:3, :9] + 100
    tiles = {"i": Vec(i, (3, 9)), "t": Vec(i, (3, 9)), "d": Vec(sevens(4, 16, dtype), (3, 9))}
    assert (run_with_scratch(GATHER, arch=arch, s=counting(2, 32, dtype, 100), **tiles)["d"] == expected).all()


@pytest.mark.parametrize(("index", "shown"), [(8, 8), (-1, 2**32 - 1)])
def test_gather_stops_outside_src(index, shown):
    i = np.full((1, 8), index, np.int32)
    stops(f"element {shown} of src, which has 8", GATHER, s=sevens(1, 8), i=i, t=i, d=sevens(1, 8))


PATTERNS = [("P0101", 0, 2), ("P1010", 1, 2), ("P0001", 0, 4), ("P0100", 2, 4), ("P1000", 3, 4), ("P1111", 0, 1)]


@pytest.mark.parametrize(("pattern", "first", "step"), PATTERNS)
@pytest.mark.parametrize("axis", ["row", "col"])
def test_patterns(pattern, first, step, axis):
    whole, where = counting(8, 32, start=1), np.s_[:, first::step] if axis == "row" else np.s_[first::step]
    part, spread = whole[where], np.zeros_like(whole)
    spread[where] = part
    gathered = run_ops(with_pattern("tgather", pattern, axis), s=whole, d=sevens(*part.shape, np.int32))["d"]
    assert (gathered == part.view(np.int32)).all()
    assert (run_ops(with_pattern("tscatter", pattern, axis), s=part, d=sevens(8, 32))["d"] == spread).all()


def test_a_pattern_gather_writes_its_rows_end_to_end():
    warnings = []
    d = run_ops(with_pattern("tgather", "P0101", "row"), warnings=warnings, s=counting(2, 8), d=sevens(2, 8))["d"]
    assert d.tolist() == [list(range(0, 16, 2)), [7] * 8]
    assert "end to end" in warnings[0]


@pytest.mark.parametrize(
    ("arch", "mode", "first", "second", "counts"),
    [
        ("a3", "gt", [105, 106], [116, 117, 118, 119, 120, 121, 122], [2, 7]),
        ("a3", "eq", [104], [], [1, 0]),
        ("a5", "gt", [105, 106], [164, 165, 166, 167, 168, 169, 170], [8, 28]),
    ],
)
def test_gather_of_positions(arch, mode, first, second, counts):
    body = f"""pto.tgather ins(%s, %k, %t : $s, $k, $t) outs(%d, %n : $d, $n)
                 {{cmpMode = #pto<cmp {mode}>, offset = 100 : i32}}"""
    k = np.array([[4, 9, 0, 0, 0, 0, 0, 0]], np.int32)
    outputs = {"d": sevens(2, 8, np.int32), "n": sevens(1, 8, np.int32)}
    t = sevens(2, 64, np.int32)
    out = run_with_scratch(body, arch=arch, s=Vec(counting(2, 16), (2, 7)), k=k, t=t, **outputs)
    assert out["d"].tolist() == [(row + [7] * 8)[:8] for row in (first, second)]
    assert out["n"].tolist() == [counts + [7] * 6]


def test_gather_of_blocks():
    body, offsets = "pto.tgatherb ins(%s, %o : $s, $o) outs(%d : $d)", np.zeros((2, 8), np.uint32)
    offsets[:, :2] = [[96, 0], [32, 32]]
    tiles = {"s": counting(1, 32), "d": Vec(sevens(2, 16), (2, 10))}
    d = run_ops(body, o=offsets, **tiles)["d"]
    assert d.tolist() == [[*range(24, 32), 0, 1] + [7] * 6, [*range(8, 16), 8, 9] + [7] * 6]
    stops("byte 159 of src", body, o=offsets + 32, **tiles)


def test_scatter_clears_dst_and_keeps_the_last_value():
    body, warnings = "pto.tscatter ins(%s, %i : $s, $i) outs(%d : $d)", []
    i = np.array([[15, 2, 2, 9, 99, 99, 99, 99]], np.int32)
    tiles = {"s": Vec(counting(1, 8, start=1), (1, 4)), "d": Vec(sevens(2, 8), (1, 8))}
    d = run_ops(body, arch="a3", i=Vec(i, (1, 4)), **tiles)["d"]
    assert d.tolist() == [[0, 0, 3, 0, 0, 0, 0, 0], [0, 4, 0, 0, 0, 0, 0, 1]]
    run_ops(body, warnings=warnings, i=Vec(i, (1, 4)), **tiles)
    assert "different values to one element" in warnings[0]
    stops("element 16 of dst", body, i=Vec(i + 1, (1, 4)), **tiles)


@pytest.mark.parametrize("arch", ["a3", "a5"])
def test_transpose(arch):
    s, expected = counting(16, 32, np.int16), sevens(32, 16, np.int16)
    expected[:20, :5] = s[:5, :20].T
    body = "pto.ttrans ins(%s, %t : $s, $t) outs(%d : $d)"
    out = run_with_scratch(body, arch=arch, s=Vec(s, (5, 20)), t=s, d=Vec(sevens(32, 16, np.int16), (20, 5)))
    assert (out["d"] == expected).all()


def test_concat():
    body = "pto.tconcat ins(%a, %b : $a, $b) outs(%d : $d)"
    a, b = Vec(counting(2, 8), (2, 3)), Vec(counting(2, 8, start=20), (2, 4))
    d = run_ops(body, a=a, b=b, d=Vec(sevens(2, 8), (2, 7)))["d"]
    assert d.tolist() == [[0, 1, 2, 20, 21, 22, 23, 7], [8, 9, 10, 28, 29, 30, 31, 7]]


def test_concat_by_counts_in_bytes_stops_at_the_end_of_dst():
    body = "pto.tconcatidx ins(%a, %b, %m, %n : $a, $b, $m, $n) outs(%d : $d)"
    m, n = (np.repeat(np.int32(counts)[:, None] * 4, 8, 1) for counts in ([2, 0, 6], [1, 3, 5]))
    d = run_ops(body, a=counting(3, 8), b=counting(3, 8, start=50), m=m, n=n, d=sevens(3, 8))["d"]
    assert d.tolist() == [[0, 1, 50] + [7] * 5, [58, 59, 60] + [7] * 5, [16, 17, 18, 19, 20, 21, 66, 67]]


def record_type(dtype):
    return np.dtype({"names": ["value", "index"], "formats": [dtype, np.uint32], "offsets": [0, 4]})


def packed(pairs, dtype=np.float32):
    records = np.zeros(len(pairs), record_type(dtype))
    records["value"], records["index"] = zip(*pairs, strict=True)
    return records.view(dtype)[None]


def unpacked(row):
    return row.ravel().view(record_type(row.dtype)).tolist()


def falling(pairs):
    return sorted(pairs, key=lambda pair: -pair[0])


@pytest.mark.parametrize(("dtype", "cols", "index_rows"), [(np.float32, 64, 2), (np.float16, 45, 1)])
def test_sort_keeps_ties_in_order(dtype, cols, index_rows):
    s, i, width = random(2, 64, 9, dtype) - 4, counting(index_rows, 64, np.uint32, 70000), 8 // dtype().itemsize
    tiles = {"s": Vec(s, (2, cols)), "i": Vec(i, (index_rows, cols)), "t": sevens(1, 64, dtype)}
    d = Vec(np.zeros((2, 64 * width), dtype), (2, cols * width))
    d = run_with_scratch("pto.tsort32 ins(%s, %i, %t : $s, $i, $t) outs(%d : $d)", d=d, **tiles)["d"]
    for row in range(2):
        pairs = list(zip(s[row].tolist(), i[row % index_rows].tolist(), strict=True))[:cols]
        assert unpacked(d[row]) == falling(pairs[:32]) + falling(pairs[32:]) + [(0, 0)] * (64 - cols)


def test_merge_of_runs_leaves_out_a_fifth():
    pairs = list(zip(random(1, 160, 50, int)[0].tolist(), range(160), strict=True))
    runs = [pair for start in range(0, 160, 32) for pair in falling(pairs[start : start + 32])]
    body = "%n = arith.constant 64 : i32\n pto.tmrgsort ins(%s, %n : $s, i32) outs(%d : $d)"
    d = run_ops(body, s=packed(runs), d=np.zeros((1, 320), np.float32))["d"]
    assert unpacked(d) == falling(pairs[:128]) + [(0, 0)] * 32


@pytest.mark.parametrize(
    ("second", "exhausted", "order"),
    [
        ([8, 7, 6, 5], "false", [0, 4, 1, 5, 6, 7, 2, 3]),
        ([8, 7, 6, 5], "true", [0, 4, 1, 5, 6, 7]),
        ([4, 99, 2, 1], "false", [0, 1, 4, 5, 2, 3, 6, 7]),  # Not sorted: the 99 waits behind the 4.
    ],
)
def test_merge_of_lists(second, exhausted, order):
    pairs, warnings = list(zip([9, 7, 3, 2, *second], range(8), strict=True)), []
    body = f"""%n = arith.constant dense<0> : vector<4xi16>
      pto.tmrgsort ins(%a, %b, %t {{exhausted = {exhausted}}} : $a, $b, $t) outs(%d, %n : $d, vector<4xi16>)
      pto.texpands ins(%zero : f16) outs(%t : $t)"""
    tiles = {"a": packed(pairs[:4], np.float16), "b": packed(pairs[4:], np.float16), "t": sevens(1, 32, np.float16)}
    d = run_ops(f"%zero = arith.constant 0.0 : f16\n{body}", warnings=warnings, d=tiles["t"], **tiles)["d"]
    assert unpacked(d)[: len(order)] == [pairs[index] for index in order]
    assert ["never written reach 16 bytes" in each for each in warnings] == [True] * (len(order) < 8)


@pytest.mark.parametrize(
    ("descending", "expected"), [("false", [32766, 32767, -32768]), ("true", [32766, 32765, 32764])]
)
def test_sequence_wraps_and_fills_one_row(descending, expected):
    body = f"%n = arith.constant 32766 : i16\n pto.tci ins(%n : i16) outs(%d : $d) {{descending = {descending}}}"
    d = run_ops(body, d=Vec(sevens(2, 16, np.int16), (2, 3)))["d"]
    assert d.ravel().tolist() == expected + [7] * 29


@pytest.mark.parametrize(("side", "triangle"), [(0, np.tril), (1, np.triu)])
@pytest.mark.parametrize("diagonal", [-2, 1])
def test_triangle(side, triangle, diagonal):
    body = (
        f"%n = arith.constant {diagonal} : i32\n pto.ttri ins(%n {{upperOrLower = {side} : i32}} : i32) outs(%d : $d)"
    )
    expected = sevens(6, 8)
    expected[:5, :6] = triangle(np.ones((5, 6)), diagonal)
    assert (run_ops(body, d=Vec(sevens(6, 8), (5, 6)))["d"] == expected).all()


def random_bits(words, shape, rounds=10):
    constants = "\n".join(f"%w{n} = arith.constant {np.uint32(w).view(np.int32)} : i32" for n, w in enumerate(words))
    op = f"pto.trandom ins(%w0, %w1, %w2, %w3, %w4, %w5 {{rounds = {rounds} : i32}} : i32, i32, i32, i32, i32, i32)"
    return run_ops(f"{constants}\n{op} outs(%d : $d)", d=sevens(*shape, np.uint32))["d"]


def test_random_gives_the_published_philox_vectors():
    ones = 0xFFFFFFFF
    assert random_bits([0] * 6, (1, 8))[0, :4].tolist() == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    assert random_bits([ones] * 6, (1, 8))[0, :4].tolist() == [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]
    assert random_bits([0] * 6, (1, 8), 7)[0, :4].tolist() == [0x5F6FB709, 0x0D893F64, 0x4F121F81, 0x4F730A48]
    # The carry runs through all four words of the counter.
    assert random_bits([0, 0, *[ones] * 4], (1, 8))[0, 4] == 0x6627E8D5


@pytest.mark.parametrize(("cols", "counters"), [(256, 64), (8, 8), (328, 72)])
def test_each_row_of_random_numbers_moves_the_counter_on(cols, counters):
    second_row = random_bits([1, 2, 3, 4, 5, 6], (2, cols))[1]
    assert (second_row == random_bits([1, 2, 3 + counters, 4, 5, 6], (1, cols))[0]).all()


@pytest.mark.parametrize(("dtype", "byte"), [(np.uint16, 1), (np.uint16, 0), (np.uint32, 3), (np.uint32, 1)])
def test_histogram(dtype, byte):
    size = dtype().itemsize
    digits = random(2, 32 * size, 3, np.uint8).reshape(2, 32, size)
    if size == 2:
        idx, filters = Vec(np.uint8([[2], [1]] * 16), (2, 1), col_major=True), [[2], [1]]
    else:
        idx, filters = np.repeat(np.uint8([[2], [1]]), 32, 1), [[2, 1]] * 2
    body = f"pto.thistogram ins(%s, %i : $s, $i) outs(%d : $d) {{byte = {byte} : i32}}"
    d = run_ops(body, s=digits.view(dtype)[..., 0], i=idx, d=sevens(2, 256, np.uint32))["d"]
    for row, wanted in enumerate(filters):
        kept = [each[byte] for each in digits[row].tolist() if each[:byte:-1] == wanted[: size - 1 - byte]]
        assert kept
        assert d[row].tolist() == [sum(digit <= value for digit in kept) for value in range(256)]
