"""Matrix products, the copies that feed them, and the fixpipe."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ptoas.dialects.pto.effects import Role
from ptoas.sim.events import Observer
from ptoas.sim.fixpipe import convert_accumulator
from support.cube_kernels import holding, small, word
from support.moving import NZ, ZN, ZZ, Kernel, counting, listed

ARCHS = pytest.mark.parametrize("arch", ["a3", "a5"])
RELU = "reluPreMode = #pto<relu_pre_mode normal_relu>"
SIGNED = 1 << 46
E8M0 = "!pto.f8E8M0"


def times(left, right):
    return left.astype(np.float64) @ right.astype(np.float64)


@ARCHS
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.int8])
def test_a_product(arch, dtype):
    kernel, a, b = Kernel(arch), small(32, 64, dtype=dtype), small(64, 96, dtype=dtype)
    result = kernel.stored(kernel.product(a, b), (32, 96), np.int32 if dtype is np.int8 else np.float32)
    assert kernel.run() == []
    assert_array_equal(result, times(a, b))


@ARCHS
@pytest.mark.parametrize(("name", "rows"), [("tmatmul", 20), ("tgemv", 1)])
def test_a_bias_and_a_sum_with_tails(arch, name, rows):
    kernel, a, b, bias = Kernel(arch), small(rows, 21), small(21, 27), small(1, 32)
    room = 32 if rows > 1 else 16
    operands = kernel.operand("left", a, shape=(room, 32)), kernel.operand("right", b, shape=(32, 32))
    widened = kernel.op("tmov", kernel.loaded(bias, "mat"), kernel.tile("bias", (1, 32)))
    acc = kernel.acc((room, 32), valid=(rows, 27))
    plain = kernel.stored(kernel.op(name, listed(*operands), acc), (rows, 27))
    kernel.op(f"{name}.bias", listed(*operands, widened), acc)
    total = kernel.stored(kernel.op(f"{name}.acc", listed(acc, *operands), acc), (rows, 27))
    assert kernel.run() == []
    assert_array_equal(plain, times(a, b))
    assert_array_equal(total, 2 * times(a, b) + bias[:, :27])


@ARCHS
def test_windows_of_mat_and_a_transposed_operand(arch):
    kernel, a, b = Kernel(arch), small(32, 64), small(48, 64)
    left = kernel.tile("left", (16, 32), "f16", NZ if arch == "a5" else ZZ)
    kernel.window("textract", kernel.loaded(a, "mat", NZ), (16, 32), left)
    turned = kernel.op("tload", kernel.view(b, (64, 48), (1, 64)), kernel.tile("mat", (64, 48), "f16", ZN))
    right = kernel.window("textract", turned, (16, 32), kernel.tile("right", (32, 16), "f16", ZN))
    result = kernel.stored(kernel.op("tmatmul", listed(left, right), kernel.acc((16, 16))), (16, 16))
    assert kernel.run() == []
    assert_array_equal(result, times(a[16:, 32:], b.T[16:48, 32:]))


def test_a5_extracts_from_the_start_of_a_box():
    kernel, a = Kernel(), small(32, 16)
    left = kernel.window("textract", kernel.loaded(a, "mat", NZ), (3, 0), kernel.tile("left", (16, 16), "f16", NZ))
    operands = listed(left, kernel.operand("right", np.eye(16, dtype=np.float16)))
    result = kernel.stored(kernel.op("tmatmul", operands, kernel.acc((16, 16))), (16, 16))
    (warning,) = kernel.run()
    assert "reads from row 0, column 0" in warning
    assert_array_equal(result, a[:16])


@pytest.mark.parametrize(("compact", "warned"), [("compact=1", []), ("", ["'pto.tmatmul'", "'pto.tstore'"])])
def test_tiles_with_whole_boxes_to_spare_must_be_compact(compact, warned):
    kernel, a, b = Kernel(), small(10, 32), small(32, 32)
    operands = listed(kernel.operand("left", a, compact, shape=(32, 32)), kernel.operand("right", b))
    acc = kernel.op("tmatmul", operands, kernel.acc((32, 32), "f32", compact, valid=(10, 32)))
    result = kernel.stored(acc, (10, 32))
    assert [warning.split()[0] for warning in kernel.run()] == warned
    assert_array_equal(result, times(a, b))


def test_fillpad_zeroes_the_rest_of_a_mat_tile():
    kernel, a = Kernel(), small(5, 7)
    whole = kernel.loaded(np.ones((32, 32), np.float16), "mat", NZ)
    part = kernel.loaded(a, "mat", NZ, "pad=1", shape=(32, 32), at=0)
    kernel.op("tfillpad", part, part)
    left = kernel.op("tmov", whole, kernel.tile("left", (32, 32), "f16", NZ))
    operands = listed(left, kernel.operand("right", np.eye(32, dtype=np.float16)))
    result = kernel.stored(kernel.op("tmatmul", operands, kernel.acc((32, 32))), (32, 32))
    assert kernel.run() == []
    assert_array_equal(result, np.pad(a, ((0, 27), (0, 25))))


def scales_for(kernel, operand, exponents, order, *, as_matrix):
    """Stores the exponents in boxes of 16 lines by 2 groups, and brings them to where the cube looks."""
    is_left, fields = order == "row_major", f"blayout={order}, slayout={order}, fractal=32"
    lines, shape = exponents if is_left else exponents.T, exponents.shape
    boxes = lines.reshape(1, len(lines) // 16, 16, -1, 2).swapaxes(2, 3).copy().view(ml_dtypes.float8_e8m0fnu)
    view = kernel.view(boxes, shape if as_matrix else None, layout="mx_a_zz" if is_left else "mx_b_nn")
    staged = kernel.op("tload", view, kernel.tile("mat", shape, E8M0, fields))
    return kernel.op("tmov", staged, kernel.op("tget_scale_addr", operand, kernel.tile("scaling", shape, E8M0, fields)))


@pytest.mark.parametrize("as_matrix", [False, True])
def test_mx_products(as_matrix):
    kernel, bias = Kernel(), small(1, 32, dtype=np.float32)
    a, b = small(32, 128, dtype=ml_dtypes.float8_e4m3fn), small(128, 32, dtype=ml_dtypes.float8_e5m2)
    a_powers, b_powers = small(32, 4, dtype=int) // 2, small(4, 32, dtype=int) // 2
    left, right = kernel.operand("left", a), kernel.operand("right", b)
    left_scales = scales_for(kernel, left, (a_powers + 127).astype(np.uint8), "row_major", as_matrix=as_matrix)
    right_scales = scales_for(kernel, right, (b_powers + 127).astype(np.uint8), "col_major", as_matrix=as_matrix)
    operands, acc = (left, left_scales, right, right_scales), kernel.acc((32, 32))
    plain = kernel.stored(kernel.op("tmatmul.mx", listed(*operands), acc), (32, 32))
    row = kernel.op("tmov", kernel.loaded(bias, "mat"), kernel.tile("bias", (1, 32)))
    kernel.op("tmatmul.mx.bias", listed(*operands, row), acc)
    total = kernel.stored(kernel.op("tmatmul.mx.acc", listed(acc, *operands), acc), (32, 32))
    assert kernel.run() == []
    expected = sum(
        times(a[:, 32 * group :][:, :32], b[32 * group :][:32]) * 2.0 ** (a_powers[:, [group]] + b_powers[group])
        for group in range(4)
    )
    assert_array_equal(plain, expected)
    assert_array_equal(total, 2 * expected + bias)


def test_mx_vector_products_of_4_bit_floats():
    kernel, f4, bias = Kernel(), "!pto.f4E2M1x2", small(1, 64, dtype=np.float32)
    a, b = (small(*shape, dtype=np.float32).astype(ml_dtypes.float4_e2m1fn) for shape in ((1, 64), (64, 64)))

    def operand(space, matrix, shape, layout):
        pairs = matrix.view(np.uint8)[:, ::2] | matrix.view(np.uint8)[:, 1::2] << 4
        staged = kernel.tile("mat", shape, f4, NZ, valid=matrix.shape)
        kernel.op("tload", kernel.view(pairs, matrix.shape, dtype=f4), staged)
        return kernel.op("tmov", staged, kernel.tile(space, shape, f4, layout, valid=matrix.shape))

    left, right = operand("left", a, (16, 64), NZ), operand("right", b, (64, 64), ZN)
    fields = f"{ZZ}, fractal=32"
    staged = kernel.loaded(np.array([[2, 0.5]], ml_dtypes.float8_e8m0fnu), "mat", fields)
    left_scales = kernel.op("tmov", staged, kernel.tile("scaling", (1, 2), E8M0, fields))
    right_scales = scales_for(kernel, right, np.full((2, 64), 128, np.uint8), "col_major", as_matrix=False)
    operands, acc = (left, left_scales, right, right_scales), kernel.acc((16, 64), valid=(1, 64))
    plain = kernel.stored(kernel.op("tgemv.mx", listed(*operands), acc), (1, 64))
    row = kernel.op("tmov", kernel.loaded(bias, "mat"), kernel.tile("bias", (1, 64)))
    kernel.op("tgemv.mx.bias", listed(*operands, row), acc)
    total = kernel.stored(kernel.op("tgemv.mx.acc", listed(acc, *operands), acc), (1, 64))
    assert kernel.run() == []
    expected = 4 * times(a[:, :32], b[:32]) + times(a[:, 32:], b[32:])
    assert_array_equal(plain, expected)
    assert_array_equal(total, 2 * expected + bias)


@ARCHS
def test_a_store_scales_and_applies_a_relu(arch):
    kernel, values, factors = Kernel(arch), small(32, 32, dtype=np.int8), counting(1, 32) / 4
    acc = holding(kernel, values)
    words = kernel.loaded(factors.view(np.uint32).astype(np.uint64), "mat")
    fp = kernel.op("tmov", words, kernel.tile("scaling", (1, 32), "ui64"))
    by_column = kernel.stored(f"{acc} fp {fp}", (32, 32), np.float16)
    by_scalar = kernel.stored(f"{acc}, {kernel.number(word(40) | SIGNED, 'i64')}", (32, 32), np.int8, RELU)
    assert kernel.run() == []
    assert_array_equal(by_column, values * factors)
    assert_array_equal(by_scalar, np.clip(values.astype(int) * 40, 0, 127))


@pytest.mark.parametrize(
    ("source", "target", "scale", "given", "expected"),
    [
        ("f32", "f16", None, [2049, 2051, 1e6], [2048, 2052, np.inf]),
        ("f32", "f16", word(2), [1.5, -1e6], [3, -65504]),
        ("f32", "f32", word(1 + 2**-10 + 2**-11), [1024], [1025]),
        ("f32", "i8", word(0.5, -3) | SIGNED, [5, 7, 1e9, -1e9], [-1, 1, 127, -128]),
        ("i32", "ui8", word(1, 100), [-101, -1, 200], [0, 99, 255]),
        ("i32", "i16", 2 << 32, [17, -17, 1 << 20], [2, -3, 32767]),
    ],
)
def test_the_fields_of_a_scale_word(source, target, scale, given, expected):
    values = np.array([given], np.float32 if source == "f32" else np.int32)
    words = None if scale is None else np.array([[scale]], np.uint64)
    assert convert_accumulator(values, source, target, words).tolist() == [expected]


def test_a_store_of_an_accumulator_in_boxes_that_adds():
    kernel, values, boxes = Kernel(), small(32, 32), np.ones((1, 2, 2, 16, 16), np.float16)
    kernel.op("tstore", holding(kernel, values), kernel.view(boxes), "atomicType = #pto<atomic_type atomic_add>")
    assert kernel.run() == []
    assert_array_equal(np.hstack(boxes.reshape(2, 32, 16)), values + 1)


@ARCHS
def test_an_accumulator_goes_back_to_mat(arch):
    kernel, values = Kernel(arch), small(32, 32)
    staged = kernel.op("tmov", holding(kernel, values), kernel.tile("mat", (32, 32), "f16", NZ), RELU)
    kernel.window("tinsert", holding(kernel, small(16, 16)), (16, 0), staged)
    right = kernel.op("tmov", staged, kernel.tile("right", (32, 32), "f16", ZN))
    operands = listed(kernel.operand("left", np.eye(32, dtype=np.float16)), right)
    result = kernel.stored(kernel.op("tmatmul", operands, kernel.acc((32, 32))), (32, 32))
    assert kernel.run() == []
    expected = np.maximum(values, 0)
    expected[16:, :16] = small(16, 16)
    assert_array_equal(result, expected)


def test_from_acc_through_vec_to_mat():
    kernel, values = Kernel(), small(32, 32)
    part = kernel.window("textract", holding(kernel, values), (16, 16), kernel.tile("vec", (16, 16), "f16"))
    boxed = kernel.op("tmov", part, kernel.tile("vec", (16, 16), "f16", NZ))
    staged = kernel.window("tinsert", boxed, (0, 16), kernel.loaded(np.zeros((16, 32), np.float16), "mat", NZ))
    right = kernel.op("tmov", staged, kernel.tile("right", (16, 32), "f16", ZN))
    operands = listed(kernel.operand("left", np.eye(16, dtype=np.float16)), right)
    result = kernel.stored(kernel.op("tmatmul", operands, kernel.acc((16, 32))), (16, 32))
    assert kernel.run() == []
    assert_array_equal(result, np.pad(values[16:, 16:], ((0, 0), (16, 0))))


class VecWrites(Observer):
    def __init__(self):
        self.seen = []

    def on_work(self, work):
        written = (region for region, role in work.touches if role is Role.WRITE and region.memory.space == "vec")
        self.seen += [(region.memory, region.within(region.memory.data, np.dtype("f4")).copy()) for region in written]


@pytest.mark.parametrize(("mode", "shape", "axis"), [("m", (16, 32), 0), ("n", (32, 16), 1)])
def test_each_vector_core_gets_half(mode, shape, axis):
    kernel, values, writes = Kernel(), small(32, 32), VecWrites()
    attribute = f"accToVecMode = #pto.acc_to_vec_mode<dual_mode_split_{mode}>"
    own = kernel.stored(kernel.op("tmov", holding(kernel, values), kernel.tile("vec", shape), attribute), shape)
    assert kernel.run(observers=[writes]) == []
    (one_memory, first), (other_memory, second) = writes.seen
    assert one_memory is not other_memory
    assert_array_equal(own, first)
    assert_array_equal(np.concatenate([first, second], axis), values)
