"""Loads, stores, and the copies and padding within vec."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.moving import NZ, ZZ, Kernel, counting

ARCHS = pytest.mark.parametrize("arch", ["a3", "a5"])


@pytest.mark.parametrize("shape", [(8,), (3, 8), (2, 3, 8), (2, 2, 3, 8), (2, 2, 2, 3, 8)])
def test_outer_dimensions_count_rows(shape):
    kernel, whole = Kernel(), counting(*(size + 1 for size in shape))
    expected = whole[(slice(1, None),) * len(shape)].reshape(-1, 8)
    kernel.op("tload", kernel.view(whole, at=[1] * len(shape), sizes=shape), kernel.tile("vec", expected.shape))
    result = kernel.peek(expected.shape)
    assert kernel.run() == []
    assert_array_equal(result, expected)


def test_columns_lie_end_to_end_in_a_column_major_tile():
    kernel, columns, copy = Kernel(), counting(3, 10), np.zeros((3, 9), np.float32)
    tile = kernel.tile("vec", (8, 3), "f32", "blayout=col_major")
    kernel.op("tload", kernel.view(columns, (8, 3), (1, 10)), tile)
    kernel.op("tstore", tile, kernel.view(copy, (8, 3), (1, 9)))
    raw = kernel.peek((3, 8))
    assert kernel.run() == []
    assert_array_equal(raw, columns[:, :8])
    assert_array_equal(copy, np.pad(columns[:, :8], ((0, 0), (0, 1))))


def test_an_nz_view_holds_strips_of_boxes():
    kernel, matrix = Kernel(), counting(32, 16)
    strips = matrix.reshape(32, 2, 8).swapaxes(0, 1).reshape(1, 2, 2, 16, 8).copy()
    boxed, copy = kernel.tile("vec", (32, 16), "f32", NZ), np.zeros_like(strips)
    kernel.op("tload", kernel.view(strips), boxed)
    repacked = kernel.op("tmov", kernel.loaded(matrix), kernel.tile("vec", (32, 16), "f32", NZ))
    kernel.op("tstore", repacked, kernel.view(copy))
    raw = kernel.peek((64, 8))
    assert kernel.run() == []
    assert_array_equal(raw.ravel(), strips.ravel())
    assert_array_equal(copy, strips)


@pytest.mark.parametrize(
    ("dtype", "pad", "backend", "value"),
    [
        (np.float32, 1, "emitc", 0),
        (np.float32, 2, "emitc", np.inf),
        (np.float32, 3, "vpto", -3.4028234663852886e38),
        (np.int32, 3, "emitc", -(2**31)),
        (np.float32, 0, "emitc", 7),
    ],
)
def test_a_load_pads_only_to_the_end_of_a_block(dtype, pad, backend, value):
    kernel, data, expected = Kernel(), counting(2, 5, dtype=dtype), np.full((3, 16), 7, dtype)
    kernel.loaded(expected.copy())
    kernel.loaded(data, "vec", f"pad={pad}", shape=(3, 16), at=0)
    result = kernel.peek((3, 16), dtype)
    assert kernel.run(backend) == []
    expected[:2, :5], expected[:2, 5:8] = data, value
    assert_array_equal(result, expected)


@pytest.mark.parametrize(("arch", "second_row", "warnings"), [("a5", 17, 0), ("a3", 9, 1)])
def test_a_view_that_is_wider_than_the_valid_shape(arch, second_row, warnings):
    kernel = Kernel(arch)
    kernel.op("tload", kernel.view(counting(2, 16)), kernel.tile("vec", (2, 8)))
    result = kernel.peek((2, 8))
    assert ["askew" in warning for warning in kernel.run()] == [True] * warnings
    assert_array_equal(result, np.array([[1], [second_row]]) + np.arange(8))


def test_the_view_gives_the_number_of_rows():
    kernel = Kernel()
    kernel.op("tload", kernel.view(counting(4, 8)), kernel.tile("vec", (4, 8), valid=(2, 8)))
    result = kernel.peek((4, 8))
    assert kernel.run() == ["'pto.tload' op has a view of 4x8 for the valid shape 2x8, and so moves 4x8 elements"]
    assert_array_equal(result, counting(4, 8))


def test_a_store_does_not_flatten_a_tile():
    kernel = Kernel()
    result = kernel.stored(kernel.loaded(counting(2, 8)), (16,))
    assert kernel.run() == ["'pto.tstore' op has a view of 16 for the valid shape 2x8, and so moves 1x8 elements"]
    assert result.tolist() == [*range(1, 9), *[0] * 8]


def test_a_stride_along_a_line_is_not_followed():
    kernel, result = Kernel(), np.zeros((8, 2), np.float32)
    column = kernel.tile("vec", (8, 1), "f32", "blayout=col_major")
    kernel.loaded(counting(1, 8), at=0)
    kernel.op("tstore", column, kernel.view(result, sizes=(8, 1)))
    assert kernel.run() == ["'pto.tstore' op takes each column as contiguous, but the view's stride there is 2"]
    assert_array_equal(result.ravel()[:8], counting(8))


@pytest.mark.parametrize("at", [(0, 12), (1, -4)])
def test_leaving_the_view_but_not_the_buffer_warns(at):
    kernel = Kernel()
    kernel.op("tload", kernel.view(counting(4, 16), at=at, sizes=(1, 8)), kernel.tile("vec", (1, 8)))
    result = kernel.peek((1, 8))
    (warning,) = kernel.run()
    assert "leaves the view that it was partitioned from" in warning
    assert_array_equal(result[0], np.arange(13, 21))


def test_leaving_the_buffer_is_an_error():
    kernel = Kernel()
    kernel.op("tload", kernel.view(counting(4, 8), at=(3, 0), sizes=(2, 8)), kernel.tile("vec", (2, 8)))
    assert "reads out of bounds: bytes 96 to 159" in kernel.error()


def test_an_atomic_store_adds_and_wraps():
    kernel, total = Kernel(), np.full((1, 32), 100, np.int8)
    tile = kernel.loaded(counting(1, 32, dtype=np.int8))
    kernel.op("tstore", tile, kernel.view(total), "atomicType = #pto<atomic_type atomic_add>")
    assert kernel.run() == []
    assert total[0].tolist() == [*range(101, 128), *range(-128, -123)]


def test_a_prefetch_loses_what_its_tile_held():
    kernel = Kernel()
    kernel.op("tprefetch", kernel.view(counting(2, 8)), kernel.loaded(counting(2, 8)))
    kernel.peek((2, 8))
    (warning,) = kernel.run()
    assert "never written" in warning


@pytest.mark.parametrize(("arch", "cols"), [("a3", 8), ("a5", 5)])
def test_a_move_copies_what_is_valid_in_both(arch, cols):
    kernel, expected = Kernel(arch), np.zeros((4, 16), np.float32)
    kernel.loaded(expected.copy())
    kernel.op("tmov", kernel.loaded(counting(4, 16)), kernel.tile("vec", (4, 16), valid=(3, 5), at=0))
    result = kernel.peek((4, 16))
    assert kernel.run() == []
    expected[:3, :cols] = counting(4, 16)[:3, :cols]
    assert_array_equal(result, expected)


def test_windows():
    kernel, expected = Kernel(), counting(8, 32)
    whole = kernel.loaded(expected.copy())
    kernel.window("tinsert", kernel.window("textract", whole, (1, 8), kernel.tile("vec", (2, 8))), (5, 19), whole)
    result = kernel.peek((8, 32))
    assert kernel.run() == []
    expected[5:7, 19:27] = expected[1:3, 8:16]
    assert_array_equal(result, expected)


@pytest.mark.parametrize("axis", [0, 1])
def test_exponents_are_repacked_into_boxes(axis):
    kernel, exponents = Kernel(), counting(32, 4, dtype=np.uint8)
    src = kernel.loaded(exponents.reshape(1, 128) if axis else exponents.T.copy())
    dst, tmp = kernel.tile("vec", (32, 4), "ui8", ZZ, "fractal=32", at=2048), kernel.tile("vec", (1, 128), "ui8")
    kernel.op("tmov", f"{src}, {tmp}", dst, f"grpAxis = #pto<mx_group_axis axis{axis}>")
    result = kernel.peek((4, 32), np.uint8, at=2048)
    assert kernel.run() == []
    assert_array_equal(result, [exponents[row : row + 16, col : col + 2].ravel() for row in (0, 16) for col in (0, 2)])


@ARCHS
@pytest.mark.parametrize(
    ("shape", "at"), [((4, 8), 0), ((4, 8), 512), ((6, 16), 512)], ids=["in place", "copy", "grown"]
)
def test_fillpad_reaches_the_last_valid_row(arch, shape, at):
    kernel, expected = Kernel(arch), np.full(shape, 7, np.float32)
    kernel.loaded(expected.copy(), at=at)
    src = kernel.loaded(counting(2, 5), shape=(4, 8), at=0)
    kernel.op("tfillpad", src, kernel.tile("vec", shape, "f32", "pad=3", valid=(3, 6), at=at))
    result = kernel.peek(shape, at=at)
    assert kernel.run() == []
    expected[:3] = -np.inf
    expected[:2, :5] = counting(2, 5)
    assert_array_equal(result, expected)


@pytest.mark.parametrize(("arch", "rest"), [("a3", [6, 7, 8]), ("a5", [0, 0, 0])])
def test_a3_trusts_a_source_with_the_same_pad(arch, rest):
    kernel = Kernel(arch)
    kernel.loaded(counting(1, 16))
    src = kernel.tile("vec", (1, 16), "f32", "pad=1", valid=(1, 5), at=0)
    result = kernel.stored(kernel.op("tfillpad", src, kernel.tile("vec", (1, 16), "f32", "pad=1")), (1, 16))
    assert kernel.run() == []
    assert result[0].tolist() == [1, 2, 3, 4, 5, *rest, *[0] * 8]


@pytest.mark.parametrize(("cols", "shift"), [(16, 0), (8, 8), (24, 16)])
def test_an_overlapping_fillpad_overwrites_rows_that_it_has_yet_to_copy(cols, shift):
    kernel, memory = Kernel(), counting(200)
    kernel.loaded(memory.reshape(1, -1).copy())
    dst = kernel.tile("vec", (6, cols), "f32", "pad=1", at=4 * shift)
    result = kernel.stored(kernel.op("tfillpad", kernel.tile("vec", (6, 8), at=0), dst), (6, cols))
    (warning,) = kernel.run()
    assert "overwrites elements before it has copied them" in warning
    rows = memory[shift : shift + 6 * cols].reshape(6, cols)
    for row in range(6):
        rows[row, :8] = memory[8 * row : 8 * row + 8].copy()
    rows[:, 8:] = 0
    assert_array_equal(result, rows)
    assert not np.array_equal(result[:, :8], counting(6, 8))
