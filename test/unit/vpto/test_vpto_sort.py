"""The expansions of tsort32 and tmrgsort give what the tile ops give."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from support.tile_kernels import Vec, run_ops

FLOATS = [np.float32, np.float16]


def assert_as_tile_level(body, **tiles):
    found, wanted = (
        run_ops(body, expanded=True, warnings=[], **tiles),
        run_ops(body, backend="vpto", warnings=[], **tiles),
    )
    assert found["dst"].tobytes() == wanted["dst"].tobytes() != np.asarray(tiles["dst"][0]).tobytes()


def scores(dtype, shape):
    """With many ties, and zeros of both signs."""
    return np.random.default_rng(0).choice([-np.inf, -2.5, -1, -0.0, 0, 1, 3, 7, np.inf], shape).astype(dtype)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.sampled_from(FLOATS), st.integers(1, 96), st.booleans(), st.integers(0, 40))
@example(np.float32, 96, False, 0)
def test_sorting_runs(dtype, cols, shares_indices, spare):
    width, indices = 8 // np.dtype(dtype).itemsize, np.arange(3 * 96, dtype=np.uint32).reshape(3, 96)
    assert_as_tile_level(
        "pto.tsort32 ins(%src, %idx, %tmp : $src, $idx, $tmp) outs(%dst : $dst)",
        src=Vec(scores(dtype, (3, 96)), (3, cols)),
        idx=Vec(indices, (1 if shares_indices else 3, cols)),
        tmp=np.ones((1, 96), dtype),
        dst=Vec(np.ones((3, 96 * width), dtype), (3, min(cols + spare, 96) * width)),
    )


def test_more_runs_than_one_instruction_takes():
    cols = 300 * 32
    assert_as_tile_level(
        "pto.tsort32 ins(%src, %idx : $src, $idx) outs(%dst : $dst)",
        src=scores(np.float16, (1, cols)),
        idx=np.arange(cols, dtype=np.uint32)[None],
        dst=Vec(np.ones((1, 4 * cols), np.float16)),
    )


def records(dtype, runs, length, first=0):
    fields = np.zeros(runs * length, {"names": ["score", "index"], "formats": [dtype, "u4"], "offsets": [0, 4]})
    fields["score"] = -np.sort(scores(dtype, (runs, length))).ravel()
    fields["index"] = first + np.arange(fields.size)
    return fields.view(dtype)[None]


@pytest.mark.parametrize(("dtype", "runs"), [(np.float32, 9), (np.float16, 12)])
def test_merging_runs(dtype, runs):
    src = records(dtype, runs, 8 * np.dtype(dtype).itemsize)
    body = "%length = arith.constant 64 : i32\npto.tmrgsort ins(%src, %length : $src, i32) outs(%dst : $dst)"
    assert_as_tile_level(body, src=src, dst=Vec(np.ones_like(src)))


def merge(lists, wanted, exhausted):
    """The body and the tiles, of which dst has `wanted` valid records."""
    dtype = lists[0].dtype
    width = 8 // dtype.itemsize
    inputs = {f"list{index}": each for index, each in enumerate(lists)} | {"tmp": np.ones((1, 48 * width), dtype)}
    body = f"""%counts = arith.constant dense<0> : vector<4xi16>
        pto.tmrgsort ins(%{", %".join(inputs)} {{exhausted = {exhausted}}} : ${", $".join(inputs)})
          outs(%dst, %counts : $dst, vector<4xi16>)"""
    return body, inputs | {"dst": Vec(inputs["tmp"], (1, wanted * width))}


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("lengths", "wanted"), [((16, 8), 24), ((8, 16, 4), 11), ((8, 16, 4, 12), 40)])
def test_merging_lists(dtype, lengths, wanted):
    lists = [records(dtype, 1, length, 100 * index) for index, length in enumerate(lengths)]
    body, tiles = merge(lists, wanted, "false")
    assert_as_tile_level(body, **tiles)


def test_an_exhausted_list_ends_the_merge():
    body, tiles = merge([np.float32([each]).repeat(2, axis=1) for each in ([9, 8, 6, 5], [7, 4, 3, 2])], 8, "true")
    assert run_ops(body, expanded=True, **tiles)["dst"][0, :16:2].tolist() == [9, 8, 7, 6, 5, 1, 1, 1]
