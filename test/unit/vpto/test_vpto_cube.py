"""The expansions on the cube core give what the tile ops give."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from support.compiling import compile_text, error_of
from support.cube_kernels import holding, run_on_cube, small, word
from support.moving import NZ, ZN, Kernel, counting, listed

RELU = "reluPreMode = #pto<relu_pre_mode normal_relu>"
SIGNED = 1 << 46
E8M0, F4 = "!pto.f8E8M0", "!pto.f4E2M1x2"
NAMES = {np.float16: "f16", ml_dtypes.bfloat16: "bf16", np.float32: "f32", np.int8: "i8", np.int16: "i16"}


def agree(kernel):
    """Leaves the results in the kernel's arrays."""
    wanted = [array.copy() for array in kernel.buffers]
    run_on_cube(kernel.text, *wanted, expanded=False)
    assert any(before.tobytes() != after.tobytes() for before, after in zip(kernel.buffers, wanted, strict=True))
    assert run_on_cube(kernel.text, *kernel.buffers) == []
    for found, expected in zip(kernel.buffers, wanted, strict=True):
        assert_array_equal(found, expected)


def lowered(kernel):
    return compile_text(kernel.text, arch="a5", backend="vpto", emit_vpto=True, level=None)


def open_tile(kernel, space, shape, dtype, *fields, valid):
    """Its valid shape is known only at run time."""
    sizes = []
    for size in valid:
        kernel.view(np.array([size], np.int64))
        loaded = kernel.define(
            f"pto.load_scalar %p{len(kernel.buffers) - 1}[{kernel.number(0).name}]", "i64", "!pto.ptr<i64> -> "
        )
        sizes.append(kernel.define(f"arith.index_cast {loaded.name}", "index", "i64 to ").name)
    tile_type = f"!pto.tile_buf<{space}, {shape[0]}x{shape[1]}x{dtype}, valid=?x?, {', '.join(fields)}>"
    return kernel.define(
        f"pto.alloc_tile addr = {kernel.number(0, 'i64').name} valid_row = {sizes[0]} valid_col = {sizes[1]}", tile_type
    )


def staged(kernel, matrix, layout=NZ, *, by_columns=False, shape=None):
    held = np.ascontiguousarray(matrix.T) if by_columns else matrix
    view = kernel.view(held, matrix.shape, (1, len(matrix)), layout="dn") if by_columns else kernel.view(held)
    tile = kernel.tile("mat", shape or matrix.shape, NAMES[matrix.dtype.type], layout, valid=matrix.shape)
    return kernel.op("tload", view, tile)


@settings(max_examples=16)
@given(
    st.sampled_from([np.float16, ml_dtypes.bfloat16, np.float32, np.int8]),
    st.tuples(*[st.integers(1, 64)] * 3),
    st.tuples(*[st.sampled_from([NZ, ZN])] * 2),
    st.tuples(*[st.booleans()] * 3),
)
def test_products_of_compact_tiles(dtype, sizes, layouts, choices):
    kernel, (m, k, n), (*by_columns, is_open) = Kernel(), sizes, choices
    a, b, name = small(m, k, dtype=dtype), small(k, n, dtype=dtype), NAMES[dtype]

    def tile(space, element, *fields, valid):
        make = open_tile if is_open else Kernel.tile
        return make(kernel, space, (64, 64), element, *fields, "compact=1", valid=valid)

    sides = zip((a, b), layouts, by_columns, ("left", "right"), (NZ, ZN), strict=True)
    operands = [
        kernel.op(
            "tmov", staged(kernel, x, layout, by_columns=dn, shape=(64, 64)), tile(side, name, own, valid=x.shape)
        )
        for x, layout, dn, side, own in sides
    ]
    acc = tile("acc", "i32" if dtype is np.int8 else "f32", NZ, "fractal=1024", valid=(m, n))
    kernel.op("tmatmul", listed(*operands), acc)
    total = kernel.stored(kernel.op("tmatmul.acc", listed(acc, *operands), acc), (m, n), "i4" if name == "i8" else "f4")
    agree(kernel)
    assert_array_equal(total, 2 * a.astype(np.float64) @ b.astype(np.float64))


def test_tiles_that_are_empty_at_run_time():
    kernel, a = Kernel(), small(16, 16)
    left = open_tile(kernel, "left", (16, 16), "f16", NZ, "compact=1", valid=(0, 16))
    acc, right = holding(kernel, a), kernel.operand("right", a)
    kernel.op("tmatmul", listed(kernel.op("tmov", staged(kernel, a), left), right), acc)
    result = kernel.stored(acc, (16, 16))
    agree(kernel)
    assert_array_equal(result, a)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int8])
@pytest.mark.parametrize("layout", [NZ, ZN])
def test_windows_of_mat(dtype, layout):
    kernel, a, name = Kernel(), small(96, 128, dtype=dtype), NAMES[dtype]
    whole = staged(kernel, a, layout)
    left = kernel.window("textract", whole, (32, 64), kernel.tile("left", (32, 64), name, NZ))
    right = kernel.window("textract", whole, (32, 96), kernel.tile("right", (64, 32), name, ZN))
    acc = kernel.op("tmatmul", listed(left, right), kernel.acc((32, 32), "i32" if name == "i8" else "f32"))
    kernel.stored(acc, (32, 32), "i4" if name == "i8" else "f4")
    agree(kernel)


@pytest.mark.parametrize("left_rows", [1, 16])
@pytest.mark.parametrize("bias_type", [np.float16, np.float32])
def test_a_vector_product_with_a_bias(left_rows, bias_type):
    kernel = Kernel()
    operands = kernel.operand("left", small(1, 256), shape=(left_rows, 256)), kernel.operand("right", small(256, 32))
    bias = kernel.loaded(small(1, 27, dtype=bias_type), "mat", shape=(1, 32))
    bias = kernel.op("tmov", bias, kernel.tile("bias", (1, 32)))
    acc = kernel.op("tgemv.bias", listed(*operands, bias), kernel.acc((16, 32), valid=(1, 32)))
    kernel.stored(kernel.op("tgemv.acc", listed(acc, *operands), acc), (1, 32))
    agree(kernel)


def test_loads_of_boxes_and_of_several_matrices():
    kernel, a = Kernel(), small(32, 32)
    boxes = np.ascontiguousarray(a.reshape(2, 16, 2, 16).transpose(2, 0, 1, 3))[None]
    sources = kernel.view(boxes, layout="nz"), kernel.view(small(2, 24, 32), sizes=(2, 16, 32))
    left, right = (
        kernel.op(
            "tmov",
            kernel.op("tload", view, kernel.tile("mat", (32, 32), "f16", NZ)),
            kernel.tile(side, (32, 32), "f16", own),
        )
        for view, side, own in zip(sources, ("left", "right"), (NZ, ZN), strict=True)
    )
    kernel.stored(kernel.op("tmatmul", listed(left, right), kernel.acc((32, 32))), (32, 32))
    agree(kernel)


def test_padding_in_mat():
    kernel, a = Kernel(), small(20, 21)
    whole = kernel.op("texpands", kernel.number(3.0, "f16"), kernel.tile("mat", (32, 48), "f16", NZ, at=1 << 16))
    part = kernel.loaded(a, "mat", NZ, "pad=1", shape=(32, 48), at=1 << 16)
    kernel.op("tfillpad", part, part)
    left, right = kernel.operand("left", np.eye(32, dtype=a.dtype)), kernel.tile("right", (32, 48), "f16", ZN)
    acc = kernel.op("tmatmul", listed(left, kernel.op("tmov", whole, right)), kernel.acc((32, 48)))
    result = kernel.stored(acc, (32, 48))
    agree(kernel)
    assert_array_equal(result, np.pad(a, [(0, 12), (0, 27)]))


def mx_product(form, dtype, scales_at):
    """`scales_at` gives the scaling tile for a matrix, its address and the scales' shape and fields."""
    kernel, operands = Kernel(), []
    for side, layout, order in (("left", NZ, "row_major"), ("right", ZN, "col_major")):
        is_left = side == "left"
        shape = (64, 128) if is_left else (128, 64)
        values = small(*shape, dtype=np.float32).astype(
            ml_dtypes.float4_e2m1fn if dtype == F4 else ml_dtypes.float8_e5m2
        )
        held = values.view(np.uint8)[:, ::2] | values.view(np.uint8)[:, 1::2] << 4 if dtype == F4 else values
        tile = kernel.op("tload", kernel.view(held, shape, dtype=dtype), kernel.tile("mat", shape, dtype, NZ))
        matrix = kernel.op("tmov", tile, kernel.tile(side, shape, dtype, layout, at=1024))
        codes, shape = 127 + small(64, 4, dtype=np.uint8, seed=is_left) % 3, (64, 4) if is_left else (4, 64)
        fields = f"blayout={order}, slayout={order}, fractal=32"
        if form == "plain":
            view = kernel.view(codes, shape, None if is_left else (1, 4), dtype=E8M0, layout="nd" if is_left else "dn")
        else:
            sizes = (1, 4, 2, 16, 2) if form == "boxes" else shape
            view = kernel.view(codes, sizes, dtype=E8M0, layout="mx_a_zz" if is_left else "mx_b_nn")
        tile = kernel.op("tload", view, kernel.tile("mat", shape, E8M0, fields))
        operands += [matrix, kernel.op("tmov", tile, scales_at(kernel, matrix, shape, fields))]
    acc = kernel.op("tmatmul.mx", listed(*operands), kernel.acc((64, 64)))
    kernel.stored(kernel.op("tmatmul.mx.acc", listed(acc, *operands), acc), (64, 64))
    return kernel


@pytest.mark.parametrize(("form", "dtype"), [("boxes", "f8E5M2"), ("matrix", F4), ("plain", "f8E5M2")])
def test_mx_products(form, dtype):
    agree(mx_product(form, dtype, lambda kernel, _, shape, fields: kernel.tile("scaling", shape, E8M0, fields, at=64)))


def test_scales_find_their_address():
    def bound(kernel, matrix, shape, fields):
        return kernel.op("tget_scale_addr", matrix, kernel.tile("scaling", shape, E8M0, fields, at=2048))

    agree(mx_product("boxes", "f8E5M2", bound))


def scale_row(kernel, factors):
    words = np.array([[word(factor, 3) | SIGNED for factor in factors]], np.uint64)
    return kernel.op("tmov", kernel.loaded(words, "mat"), kernel.tile("scaling", words.shape, "ui64"))


@pytest.mark.parametrize(
    ("source", "target"), [(np.float16, np.int8), (np.float16, np.float16), (np.int8, np.int8), (np.int8, np.float16)]
)
@pytest.mark.parametrize("scale", ["fp", word(-2.5) | SIGNED, word(40, -7) | SIGNED])
def test_a_store_scales_applies_a_relu_and_adds(source, target, scale):
    kernel = Kernel()
    acc = holding(kernel, small(32, 32, dtype=source))
    inputs = (
        f"{acc} fp {scale_row(kernel, counting(32) / 4)}" if scale == "fp" else f"{acc}, {kernel.number(scale, 'i64')}"
    )
    kernel.stored(inputs, (32, 32), target, f"{RELU}, atomicType = #pto<atomic_type atomic_add>")[...] = 1
    agree(kernel)


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
@pytest.mark.parametrize("form", ["dn", "nz", "batches"])
def test_layouts_of_a_store(dtype, form):
    kernel = Kernel()
    acc, width = holding(kernel, small(32, 48)), 32 // np.dtype(dtype).itemsize
    views = {
        "dn": lambda: kernel.view(np.zeros((48, 40), dtype), (32, 48), (1, 40), layout="dn"),
        "nz": lambda: kernel.view(np.zeros((1, 48 // width, 2, 16, width), dtype), layout="nz"),
        "batches": lambda: kernel.view(np.zeros((4, 10, 48), dtype), sizes=(4, 8, 48)),
    }
    kernel.op("tstore", acc, views[form]())
    agree(kernel)


@pytest.mark.parametrize("name", ["tmov", "textract", "tinsert"])
@pytest.mark.parametrize("space", ["mat", "vec"])
def test_the_fp_forms_carry_their_relu(name, space):
    kernel, size = Kernel(), {"tmov": 32, "textract": 16, "tinsert": 48}[name]
    acc, fp = holding(kernel, small(32, 32)), scale_row(kernel, counting(32) / 2)
    dst = kernel.loaded(np.ones((size, size), np.float16), space, NZ * (space == "mat"))
    inputs = f"{acc}, {fp}" if name == "tmov" else f"{listed(acc, kernel.number(16), kernel.number(16))} fp {fp}"
    kernel.op(name, inputs, dst, RELU)
    if space == "mat":
        operands = (
            kernel.op("tmov", dst, kernel.tile("left", (size, size), "f16", NZ)),
            kernel.operand("right", np.eye(size, dtype="f2")),
        )
        dst = kernel.op("tmatmul", listed(*operands), kernel.acc((size, size)))
    kernel.stored(dst, (size, size), np.float16)
    agree(kernel)
    if space == "mat":  # The other kernel has work for two kinds of core, and no sections.
        assert "mode = qf322f16_pre_vec), pre_relu(mode = normal_relu)" in lowered(kernel)


@pytest.mark.parametrize("fields", ["", "blayout=col_major", NZ, f"{NZ}, fractal=1024"])
@pytest.mark.parametrize("mode", ["single_mode_vec0", "dual_mode_split_m", "dual_mode_split_n"])
def test_layouts_and_halves_in_vec(fields, mode):
    kernel = Kernel()
    acc = holding(kernel, small(32, 32))
    kernel.loaded(np.ones((32, 32), np.float32))
    kernel.op(
        "tmov", acc, kernel.tile("vec", (32, 32), "f32", fields, at=0), f"accToVecMode = #pto.acc_to_vec_mode<{mode}>"
    )
    kernel.peek((32, 32))
    agree(kernel)


def test_a_window_inside_a_strip_of_acc_is_refused():
    kernel = Kernel()
    kernel.window("textract", holding(kernel, small(32, 32)), (0, 8), kernel.tile("vec", (16, 16)))
    assert (
        "starts inside a strip of acc"
        in error_of(kernel.text, arch="a5", backend="vpto", emit_vpto=True, level=None).message
    )
