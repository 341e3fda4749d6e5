"""The rules of copies, padding and matrix products."""

import pytest

from support.terse import (
    assert_accepted,
    assert_doubted,
    assert_refused,
)

REFUSED = [
    ("tload t -> t", "expected pto.partition_tensor_view, not !pto.tile_buf"),
    ("tload part -> acc", "dst in the vec or mat address space, not acc"),
    ("tload part_f8 -> tiny", "on a3, not f8E5M2"),
    ("tload part -> half", "same element size, not f32 and f16"),
    ("tload nothing -> t", "src's static sizes to be positive"),
    ("a5: tload part -> zz", "a boxed vec dst to use blayout=col_major, slayout=row_major"),
    ("tload part -> t {init_out_buffer = true}", "'init_out_buffer', which is not supported"),
    ("a5: tstore flat -> part", "src in the vec or acc address space, not mat"),
    ("tstore t -> nothing", "dst's static sizes to be positive"),
    ("tstore upper -> part", "src's 512 valid elements, not 1024"),
    ("tstore t -> part_i8", "same element size"),
    ("tstore tiny -> part_f8", "on a3, not f8E5M2"),
    ("tstore acc_half -> part", "src's element type to be i32 or f32"),
    ("tstore acc -> part_i8", "dst's element type to be i32, f16, bf16 or f32"),
    ("tstore t -> part {reluPreMode = #pto<relu_pre_mode normal_relu>}", "only when src is in acc"),
    ("tstore t -> part {atomicTyp = #pto<atomic_type atomic_add>}", "did you mean 'atomicType'?"),
    ("tmov t -> flat", "cannot move a tile from vec to mat on a3"),
    ("tmov t -> t {accToVecMode = #pto.acc_to_vec_mode<single_mode_vec0>}", "only from acc to vec"),
    ("tmov acc_half -> mat", "src's element type to be i32 or f32"),
    ("tmov t -> half", "same element size"),
    ("tmov big_mat -> left", "same shape, not 32x32 and 16x16"),
    ("textract mat n n -> bias", "cannot extract into bias"),
    ("textract t n n -> ints", "same element type"),
    ("textract mat_ints n n -> left_ints", "cannot feed the cube i32"),
    ("textract boxed n n -> small", "same layout from vec to vec"),
    ("textract big_mat c0 c32 -> left", "reads columns 32 to 48, but src has 32"),
    ("tfillpad t -> padded {mode = 1}", "does not accept 'mode'"),
    ("tfillpad acc -> acc", "src in the vec or mat address space"),
    ("tfillpad half -> mat", "dst in the vec address space"),
    ("tfillpad half -> padded", "same element size"),
    ("tfillpad longs -> longs", "elements of 1, 2 or 4 bytes"),
    ("tfillpad t -> t", "pad to be other than null"),
    ("tfillpad t -> small", "at least as large as src, not 8x8 for 16x64"),
    ("tfillpad mat -> big_mat", "same type when in mat"),
    ("tfillpad t -> padded {padValue = #pto.pad_value<zero>}", "padValue only for mat tiles"),
    ("tfillpad mat -> mat {padValue = #pto.pad_value<max>}", "padValue to equal dst's pad, zero"),
    ("tmatmul mat right -> acc", "lhs in the left address space"),
    ("tmatmul left mat -> acc", "rhs in the right address space"),
    ("tmatmul.acc t left right -> acc", "acc_in in the acc address space"),
    ("tmatmul left_ints right -> acc", "i8, f16, bf16 or f32 on a3, not i32"),
    ("tmatmul left right_f32 -> acc", "same element type"),
    ("tmatmul left right -> acc_ints", "dst to be f32 for f16 inputs"),
    ("tmatmul.acc acc_ints left right -> acc", "dst and acc_in to have the same element type"),
    ("tmatmul left wide_right -> acc", "MxK, KxN and MxN, not 16x16, 16x32, 16x16"),
    ("tmatmul tall_left right -> tall_acc", "at most 4095"),
    ("a5: tmatmul left right_zz -> acc", "rhs to use blayout=row_major, slayout=col_major"),
]

ACCEPTED = [
    "a5: tmov t -> flat",
    "a5: tload part -> boxed",
    "tstore open -> part",
    "tstore empty -> part",
    "tmatmul left half_right -> acc",
]

DOUBTED = [
    ("tload part -> small", "loads 16x64 elements into a tile of 8x8"),
    ("vector: tload part -> t", None),
]


@pytest.mark.parametrize(("case", "message"), REFUSED)
def test_refused(case, message):
    assert_refused(case, message)


@pytest.mark.parametrize("case", ACCEPTED)
def test_accepted(case):
    assert_accepted(case)


@pytest.mark.parametrize(("case", "message"), DOUBTED)
def test_doubted(case, message):
    assert_doubted(case, message)
