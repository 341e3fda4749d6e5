"""The expansions of loads, stores, copies and padding in vec leave the bytes that the tile ops leave."""

import re
from math import prod

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from ptoas.dialects.pto.attributes import PadValue
from ptoas.dialects.pto.dtypes import DTYPE_BYTES
from ptoas.dialects.pto.target import Space
from ptoas.lowering.vpto.padding import pad_bits
from ptoas.sim.elements import bits_of, extreme, numpy_dtype
from ptoas.sim.events import Observer
from ptoas.sim.launch import Settings
from support.compiling import compile_text, error_of
from support.moving import NZ, ZN, ZZ, Kernel, Value, counting, listed
from support.simulating import run_text

DN = "blayout=col_major"
SECOND = 1 << 15
"""Where a test's second tile lies."""
DTYPES = st.sampled_from(["f32", "f16", "bf16", "i8", "ui16", "i32", "f8E4M3FN"])
QUICK = settings(max_examples=25)


class Moves(Kernel):
    """Vec starts as noise, and is stored whole at the end."""

    def __init__(self, size=2 * SECOND):
        super().__init__()
        self.size, self.random = size, np.random.default_rng(0)
        self.loaded(self.noise((size // 512, 512), "ui8"), at=0)

    def noise(self, shape, dtype):
        size = prod(shape) * DTYPE_BYTES[dtype]
        return self.random.integers(0, 256, size, np.uint8).view(numpy_dtype(dtype)).reshape(shape)

    def hidden(self, number, number_type="index"):
        """A number that the compiler cannot know."""
        value = Value(f"%p{len(self.buffers)}", number_type)
        self.parameters.append(f"{value.name}: {number_type}")
        self.buffers.append(number)
        return value

    def vec(self, shape, dtype, *fields, valid, at=0, hides=False, space="vec"):
        if not hides:
            return self.tile(space, shape, dtype, *fields, valid=valid, at=at)
        parts = ", ".join(filter(None, [space, f"{shape[0]}x{shape[1]}x{dtype}", "valid=?x?", *fields]))
        rows, cols = (self.hidden(size).name for size in valid)
        text = f"pto.alloc_tile addr = {self.number(at, 'i64').name} valid_row = {rows} valid_col = {cols}"
        return self.define(text, f"!pto.tile_buf<{parts}>")

    def results(self, backend):
        buffers = [each.copy() if isinstance(each, np.ndarray) else each for each in self.buffers]
        run_text(self.text, *buffers, arch="a5", backend=backend, settings=Settings(backend="vpto"))
        return [each for each in buffers if isinstance(each, np.ndarray)]

    def agree(self):
        """Gives vec's bytes."""
        self.peek((self.size // 512, 512), np.uint8)
        expanded = self.results("vpto")
        for found, expected in zip(expanded, self.results(None), strict=True):
            assert_array_equal(bits_of(found), bits_of(expected))
        return expanded[-1].ravel()

    @property
    def vpto(self):
        return compile_text(self.text, arch="a5", backend="vpto", level=None, emit_vpto=True)

    def refusal(self):
        return error_of(self.text, arch="a5", backend="vpto", level=None, emit_vpto=True).message


def shapes(draw, dtype, layout):
    """Some have rows of more than a register."""
    lines, length = draw(st.sampled_from([16, 32])), draw(st.sampled_from([32, 96, 320])) // DTYPE_BYTES[dtype]
    return (length, lines) if layout in (DN, ZN) else (lines, length)


def within(draw, shape, least=0):
    return tuple(draw(st.one_of(st.just(size), st.integers(least, size))) for size in shape)


@QUICK
@given(st.data(), DTYPES, st.sampled_from(["", DN]), st.sampled_from([0, 1, 2, 3]), st.booleans(), st.booleans())
def test_loads_and_stores_of_any_rank(data, dtype, layout, pad, hides, stores):
    kernel, draw = Moves(), data.draw
    outer = draw(st.lists(st.integers(1, 2), max_size=3))
    lines, length = draw(st.integers(1, 4)), draw(st.integers(1, 96 // DTYPE_BYTES[dtype]))
    sizes = [*outer, lines, length]
    whole = [size + draw(st.integers(0, 1)) for size in sizes]
    strides = [prod(whole[axis + 1 :]) for axis in range(len(whole))]
    shape, valid = (32, 96 // DTYPE_BYTES[dtype]), (prod(outer) * lines, length)
    array = kernel.noise(whole, dtype)
    if layout:
        shape, valid = shape[::-1], valid[::-1]
        for each in (sizes, whole, strides):
            each[-2:] = each[:-3:-1]
    at = [room - size for room, size in zip(whole, sizes, strict=True)]
    view = kernel.view(array, whole, strides, at=at, sizes=sizes, layout="dn" if layout else "nd", dtype=dtype)
    tile = kernel.vec(shape, dtype, layout, f"pad={pad}", valid=valid, hides=hides)
    kernel.op(*(("tstore", tile, view) if stores else ("tload", view, tile)))
    kernel.agree()


def hidden_view(kernel, array, shape, strides, start=0):
    kernel.view(array)
    pointer = f"%p{len(kernel.buffers) - 1}"
    sizes, steps = (", ".join(kernel.hidden(each).name for each in numbers) for numbers in (shape, strides))
    zeros, dims = ", ".join([kernel.number(0).name] * len(shape)), "?x" * len(shape)
    moved = kernel.define(f"pto.addptr {pointer}, {kernel.number(start).name}", "!pto.ptr<f32>", "!pto.ptr<f32> -> ")
    text = f"pto.make_tensor_view {moved.name}, shape = [{sizes}], strides = [{steps}]"
    whole = kernel.define(text, f"!pto.tensor_view<{dims}f32>")
    text = f"pto.partition_view {whole.name}, offsets = [{zeros}], sizes = [{sizes}]"
    return kernel.define(text, f"!pto.partition_tensor_view<{dims}f32>", f"{whole.type} -> ")


@pytest.mark.parametrize("shape", [(2, 3, 5), (2, 0, 5), (1, 4, 0)])
def test_shapes_and_strides_known_only_at_run_time(shape):
    kernel = Moves()
    tile = kernel.vec((8, 8), "f32", "pad=2", valid=(shape[0] * shape[1], shape[2]), hides=True)
    kernel.op("tload", hidden_view(kernel, counting(200), shape, (70, 9, 1), 3), tile)
    kernel.op("tstore", tile, hidden_view(kernel, counting(200), shape, (50, 6, 1)))
    kernel.agree()


def test_a_view_that_runs_backwards():
    kernel = Moves()
    view = kernel.view(counting(4, 8), (4, 8), (-8, 1), at=(-3, 0))
    kernel.op("tload", view, kernel.vec((4, 8), "f32", valid=(4, 8)))
    assert_array_equal(kernel.agree()[:128].view(np.float32).reshape(4, 8), counting(4, 8)[::-1])


@pytest.mark.parametrize("hides", [False, True])
def test_a_line_longer_than_a_burst(hides):
    kernel, line = Moves(4 * SECOND), counting(1, 20001)
    tile = kernel.vec((1, 20480), "f32", "pad=1", valid=line.shape, hides=hides)
    kernel.stored(kernel.op("tload", kernel.view(line), tile), line.shape)
    assert_array_equal(kernel.agree()[: line.nbytes].view(np.float32), line[0])


def test_contiguous_rows_are_one_burst():
    kernel = Moves()
    kernel.stored(kernel.loaded(counting(16, 64), at=0), (16, 64))
    text = kernel.vpto
    length = re.search(r"pto.mte_ub_gm %\S+, %\S+, (%\S+) ", text)[1]
    assert f"{length} = arith.constant 4096 : i64" in text


@pytest.mark.parametrize("fields", [NZ, f"{NZ}, compact=2"])
def test_nz_strips(fields):
    kernel = Moves()
    tile = kernel.vec((48, 64), "f16", fields, valid=(32, 64))
    kernel.op("tload", kernel.view(kernel.noise((2, 2, 2, 16, 16), "f16"), layout="nz"), tile)
    kernel.op("tstore", tile, kernel.view(np.zeros((1, 4, 2, 16, 16), np.float16), layout="nz"))
    kernel.agree()


def test_boxes_of_scales_are_stored_as_they_lie():
    kernel = Moves()
    tile = kernel.vec((32, 8), "ui8", ZZ, "fractal=32", valid=(32, 4))
    kernel.op("tstore", tile, kernel.view(np.zeros((1, 2, 2, 16, 2), np.uint8), layout="mx_a_zz"))
    kernel.agree()


@pytest.mark.parametrize("dtype", ["f32", "f16", "bf16", "i32", "i16", "i8"])
def test_an_atomic_store_adds_and_the_next_store_does_not(dtype):
    kernel, values = Moves(), counting(2, 32, dtype=numpy_dtype(dtype))
    tile = kernel.loaded(values, at=0)
    for attributes in ("atomicType = #pto<atomic_type atomic_add>", ""):
        kernel.op("tstore", tile, kernel.view(np.ones_like(values)), attributes)
    *_, added, stored = kernel.results("vpto")
    assert_array_equal(added, values + 1)
    assert_array_equal(stored, values)


def test_a_prefetch_stays_inside_its_tile():
    kernel = Moves()
    before = kernel.buffers[0].ravel()
    kernel.op("tprefetch", kernel.view(counting(5, 100)), kernel.vec((2, 16), "f32", valid=(2, 16)))
    kernel.peek((kernel.size // 512, 512), np.uint8)
    after = kernel.results("vpto")[-1].ravel()
    assert_array_equal(after[128:], before[128:])
    assert_array_equal(after[:16].view(np.float32), [497, 498, 499, 500])


LAYOUTS = st.sampled_from(["", "", DN, NZ, ZN, f"{NZ}, compact=2"])


@QUICK
@given(st.data(), DTYPES | st.just("i64"), LAYOUTS, LAYOUTS, st.booleans())
def test_tmov_between_any_layouts(data, dtype, source, target, hides):
    kernel, shape = Moves(), (32, data.draw(st.sampled_from([32, 96])))
    shape = (32, 32) if DTYPE_BYTES[dtype] == 8 else shape
    src, dst = (
        kernel.vec(shape, dtype, layout, valid=within(data.draw, shape), at=at, hides=hides)
        for layout, at in ((source, 0), (target, SECOND))
    )
    kernel.op("tmov", src, dst)
    kernel.agree()


@settings(max_examples=25)
@given(st.data(), DTYPES, LAYOUTS, st.sampled_from(["textract", "tinsert"]), st.booleans(), st.booleans())
def test_windows_at_any_corner(data, dtype, layout, name, hides, hides_corner):
    kernel, small = Moves(), shapes(data.draw, dtype, layout)
    large, corner = tuple(size + 32 for size in small), within(data.draw, (32, 32))
    tiles = [
        kernel.vec(large, dtype, layout, valid=large),
        kernel.vec(small, dtype, layout, valid=within(data.draw, small), at=SECOND, hides=hides),
    ]
    src, dst = tiles if name == "textract" else tiles[::-1]
    kernel.op(name, listed(src, *map(kernel.hidden if hides_corner else kernel.number, corner)), dst)
    kernel.agree()


def test_a_corner_that_is_a_multiple_of_a_block_needs_no_unaligned_load():
    kernel = Moves()
    col = kernel.define(f"arith.muli {kernel.hidden(3).name}, {kernel.number(8).name}", "index")
    src, dst = kernel.vec((4, 64), "f32", valid=(4, 64)), kernel.vec((2, 8), "f32", valid=(2, 8), at=SECOND)
    kernel.op("textract", listed(src, kernel.hidden(1), col), dst)
    kernel.agree()
    assert "pto.vlds" in kernel.vpto and "pto.vldus" not in kernel.vpto


@pytest.mark.parametrize(("rows", "cols", "axis"), [(32, 4, 1), (20, 32, 1), (24, 20, 1), (4, 32, 0), (6, 160, 0)])
def test_exponents_are_repacked(rows, cols, axis):
    kernel, flat = Moves(), (1, -(-rows // 16) * 16 * cols)
    src = kernel.vec(flat if axis else (rows, cols), "ui8", valid=(1, rows * cols) if axis else (rows, cols))
    valid = (rows, cols) if axis else (cols, rows)
    dst = kernel.vec((-(-valid[0] // 16) * 16, valid[1]), "ui8", ZZ, "fractal=32", valid=valid, at=SECOND)
    # The scratch lies outside the bytes that are compared.
    tmp = kernel.vec((1, 512), "ui8", valid=(1, 512), at=kernel.size)
    kernel.op("tmov", f"{src}, {tmp}", dst, f"grpAxis = #pto<mx_group_axis axis{axis}>")
    kernel.agree()


def to_mat(kernel, name, layout, valid, corner, hides=False):
    sizes = {"textract": ((64, 96), (32, 32)), "tinsert": ((32, 32), (64, 96)), "tmov": ((32, 32), (32, 64))}[name]
    src = kernel.vec(sizes[0], "f16", layout, valid=sizes[0] if name == "textract" else valid, hides=hides)
    dst = kernel.vec(sizes[1], "f16", layout, valid=sizes[1] if name == "tinsert" else valid, hides=hides, space="mat")
    numbers = map(kernel.hidden if hides else kernel.number, corner if name != "tmov" else ())
    kernel.op(name, listed(src, *numbers), dst)


@pytest.mark.parametrize("hides", [False, True])
@pytest.mark.parametrize("name", ["tmov", "textract", "tinsert"])
@pytest.mark.parametrize(
    ("layout", "valid", "corner"),
    [("", (5, 16), (3, 32)), (NZ, (5, 32), (3, 16)), (ZN, (32, 7), (16, 9)), (ZZ, (32, 16), (16, 32))],
)
def test_copies_to_mat(name, layout, valid, corner, hides):
    class Mat(Observer):
        def on_finish(self, core, op):
            self.bytes = self.core.memory(Space.MAT).data[:SECOND].copy()

        def on_start(self, core):
            self.core = core

    kernel, seen = Moves(), {"vpto": Mat(), None: Mat()}
    to_mat(kernel, name, layout, valid, corner, hides)
    for backend, mat in seen.items():
        run_text(kernel.text, *kernel.buffers, arch="a5", backend=backend, observers=[mat])
    assert_array_equal(seen["vpto"].bytes, seen[None].bytes)


@pytest.mark.parametrize(
    ("layout", "valid", "corner", "message"),
    [("", (4, 16), (0, 8), "starts inside one in dst"), (NZ, (4, 16), (0, 8), "starts"), ("", (4, 9), (0, 0), "ends")],
)
def test_a_copy_to_mat_cannot_split_a_block(layout, valid, corner, message):
    to_mat(kernel := Moves(), "tinsert", layout, valid, corner)
    assert message in kernel.refusal()


@QUICK
@given(st.data(), DTYPES, st.sampled_from(["", "", DN, NZ]), st.sampled_from(["normal", "in place", "expand"]))
def test_fillpad_in_its_three_kinds(data, dtype, layout, kind):
    kernel, shape, hides = Moves(), shapes(data.draw, dtype, layout), data.draw(st.booleans())
    grown = tuple(size + 32 * (kind == "expand") for size in shape)
    src = kernel.vec(shape, dtype, layout, valid=within(data.draw, shape), hides=hides)
    pad, at = f"pad={data.draw(st.integers(1, 3))}", 0 if kind == "in place" else SECOND
    kernel.op(
        "tfillpad", src, kernel.vec(grown, dtype, layout, pad, valid=within(data.draw, grown), at=at, hides=hides)
    )
    kernel.agree()


def test_fillpad_loses_nothing_when_its_tiles_turn_out_to_be_one():
    kernel, values = Moves(), counting(8, 7)
    src, dst = (
        kernel.define(
            f"pto.alloc_tile addr = {kernel.hidden(1024, 'i64').name}", f"!pto.tile_buf<vec, 16x16xf32, {more}>"
        )
        for more in ("valid=8x7", "pad=3")
    )
    kernel.op("tfillpad", kernel.op("tload", kernel.view(values), src), dst)
    expected = np.full((16, 16), np.finfo(np.float32).min)
    expected[:8, :7] = values
    assert_array_equal(kernel.agree()[1024:2048].view(np.float32).reshape(16, 16), expected)
    assert "pto.vlds" in kernel.vpto


@pytest.mark.parametrize("dtype", [dtype for dtype, size in DTYPE_BYTES.items() if size <= 4])
def test_pad_values_are_the_types_finite_extremes(dtype):
    for pad in (PadValue.Max, PadValue.Min):
        value = extreme(dtype, is_max=pad is PadValue.Max, is_infinite=False)
        assert pad_bits(dtype, pad) == bits_of(np.array([value]))[0]
