"""The rules of copies, padding and matrix products."""

import pytest

from support.terse import NZ, assert_accepted, assert_doubted, assert_refused

ZZ, NN = "slayout=row_major", "blayout=col_major, slayout=col_major"
TILES = {
    "fp": "scaling, 1x16xui64",
    "mat_bytes": f"mat, 16x32xi8, {NZ}",
    "mat_f32": f"mat, 16x16xf32, {NZ}",
    "mat_rows": "mat, 16x16xf16",
    "mat_rows_padded": "mat, 16x16xf16, pad=1",
    "mat_max": f"mat, 16x16xf16, {NZ}, pad=2",
    "square": "vec, 16x16xf32",
    "longs_max": "vec, 16x64xi64, pad=2",
    "acc_rows": "acc, 16x16xf32",
    "wide_acc": f"acc, 16x4096xf32, {NZ}, fractal=1024",
    "open_acc": f"acc, 16x16xf32, valid=?x?, {NZ}, fractal=1024",
    "sums": f"acc, 1x16xf32, {NZ}, fractal=1024",
    "left_row": f"left, 1x16xf16, {ZZ}",
    "bias_row": "bias, 1x16xf32",
    "bias_half": "bias, 1x16xf16",
    "bias_rows": "bias, 16x16xf32",
    "bias_turned": "bias, 1x16xf32, blayout=col_major",
    "bias_short": "bias, 1x16xf32, valid=1x8",
    "e": "vec, 16x4xui8",
    "e_signed": "vec, 16x4xi8",
    "e_gaps": "vec, 16x32xui8, valid=16x4",
    "e_open": "vec, 16x4xui8, valid=?x4",
    "e_odd": "vec, 16x3xui8",
    "e_short": "vec, 8x4xui8",
    "e_some": "vec, 16x4xui8, valid=8x4",
    "e_turned": "vec, 16x4xui8, blayout=col_major",
    "e_tmp": "vec, 1x68xui8",
    "e_tmp_small": "vec, 1x67xui8",
    "e_tmp_signed": "vec, 1x68xi8",
    "e_tmp_mat": "mat, 1x68xui8",
    "z": f"vec, 16x4xui8, {ZZ}",
    "z_signed": f"vec, 16x4xi8, {ZZ}",
    "z_odd": f"vec, 16x3xui8, {ZZ}",
    "z_short": f"vec, 8x4xui8, {ZZ}",
    "z_some": f"vec, 16x4xui8, valid=8x4, {ZZ}",
    "a": f"left, 16x64xf8E4M3FN, {NZ}",
    "a_row": f"left, 1x64xf8E4M3FN, {NZ}",
    "a_ieee": f"left, 16x64xf8E4M3, {NZ}",
    "a_f4": f"left, 16x64x!pto.f4E2M1x2, {NZ}",
    "a_short": f"left, 16x32xf8E4M3FN, {NZ}",
    "a_empty": f"left, 16x64xf8E4M3FN, valid=0x64, {NZ}",
    "a_hif8": f"left, 16x64x!pto.hif8, {NZ}",
    "b": "right, 64x16xf8E5M2, slayout=col_major",
    "b_f4": "right, 64x16x!pto.f4E1M2x2, slayout=col_major",
    "b_short": "right, 32x16xf8E5M2, slayout=col_major",
    "b_hif8": "right, 64x16x!pto.hif8, slayout=col_major",
    "sa": f"scaling, 16x2x!pto.f8E8M0, {ZZ}, fractal=32",
    "sa_row": f"scaling, 1x2x!pto.f8E8M0, {ZZ}, fractal=32",
    "sa_wide": f"scaling, 16x64x!pto.f8E8M0, {ZZ}, fractal=32",
    "sa_some": f"scaling, 16x2x!pto.f8E8M0, valid=8x2, {ZZ}, fractal=32",
    "sb": f"scaling, 2x16x!pto.f8E8M0, {NN}, fractal=32",
    "sb_zz": f"scaling, 2x16x!pto.f8E8M0, {ZZ}, fractal=32",
}
OWN = {name: f"!pto.tile_buf<{text}>" for name, text in TILES.items()} | {
    "q": "i64",
    "part_i64": "!pto.partition_tensor_view<16x64xi64>",
}
AXIS0 = " {grpAxis = #pto<mx_group_axis axis0>}"
RELU = " {reluPreMode = #pto<relu_pre_mode normal_relu>}"
HALVES = " {accToVecMode = #pto.acc_to_vec_mode<dual_mode_split_m>}"


def each_typed(op, inputs, output, attributes=""):
    """For tmov and tstore: `acc fp fp , q` stands for `%acc : ... fp %fp : ..., %q : ...`."""
    words = [f"${word} : !{word}" if index % 2 == 0 else word for index, word in enumerate(inputs.split())]
    return f"pto.{op} ins({' '.join(words)}) outs(${output} : !{output}){attributes}"


def repack(src="e", tmp="e_tmp", dst="z", attributes=""):
    return "a5: " + each_typed("tmov", f"{src} , {tmp}", dst, attributes)


REFUSED = [
    ("tload t -> t", "expected pto.partition_tensor_view, not !pto.tile_buf"),
    ("tload part -> acc", "dst in the vec or mat address space, not acc"),
    ("tload part_f8 -> tiny", "on a3, not f8E5M2"),
    ("tload part -> half", "same element size, not f32 and f16"),
    ("tload nothing -> t", "src's static sizes to be positive"),
    ("a5: tload part -> zz", "a boxed vec dst to use blayout=col_major, slayout=row_major"),
    ("a5: tload part_i64 -> longs_max", "cannot pad i64 with max on a5"),
    ("tprefetch part -> acc", "dst in the vec or mat address space"),
    ("tprefetch part_f8 -> tiny", "on a3, not f8E5M2"),
    (each_typed("tstore", "t fp fp", "part"), "takes fp only when src is in acc, not in vec"),
    (each_typed("tstore", "t , q", "part"), "takes preQuantScalar only when src is in acc"),
    (each_typed("tstore", "acc fp fp , q", "part_i8"), "fp or preQuantScalar, not both"),
    (each_typed("tstore", "acc fp t", "part_i8"), "fp in the scaling address space, not vec"),
    (each_typed("tstore", "acc fp fp", "part_i8", " {stPhase = #pto<st_phase final>}"), "no stPhase together with fp"),
    (each_typed("tstore", "acc , q", "part"), "to be i8 for an f32 accumulator with fp or preQuantScalar on a3"),
    ("a5: " + each_typed("tstore", "acc , q", "part_f8"), "cannot scale to f8E5M2"),
    ("tstore wide_acc -> part", "at most 4095 columns on a3, not 4096"),
    ("tmov acc -> mat_f32", "f16 or bf16 for an f32 accumulator without fp or preQuantScalar on a3, not f32"),
    ("tmov acc_ints -> mat_ints", "cannot take an i32 accumulator without fp or preQuantScalar on a3"),
    ("tmov t -> t" + AXIS0, "grpAxis only for a repack"),
    ("a5: " + each_typed("tmov", "acc , fp", "bytes", HALVES), "only a single accToVecMode"),
    (each_typed("tmov", "acc , t", "mat_bytes"), "fp in the scaling address space"),
    (repack().removeprefix("a5: "), "only on a5"),
    (repack(attributes=RELU), "or reluPreMode for a repack"),
    (repack(tmp="e_tmp_mat"), "tmp in the vec address space"),
    (repack(tmp="e"), "three different tiles"),
    (repack(tmp="e_tmp_signed"), "src and tmp to have the same element type"),
    (repack("e_signed", "e_tmp_signed", "z_signed"), "repacks ui8, !pto.hif8 or !pto.f8E8M0, not i8"),
    (repack("e_turned"), "src to use the row_major blayout"),
    (repack("z_some"), "src to use the none_box slayout"),
    (repack(dst="e_some"), "dst to use the row_major slayout"),
    (repack("e_open"), "static valid shapes"),
    (repack(dst="z_some"), "as many valid elements in dst as in src, not 8x4 for 16x4"),
    (repack("e_gaps"), "4 of its 32 columns are valid"),
    (repack(attributes=AXIS0), "whole boxes of 2x16 for axis0, not 16x4"),
    (repack("e_odd", dst="z_odd"), "even number of valid columns, not 3"),
    (repack("e_short", dst="z_some"), "src to hold at least 64 bytes, not 32"),
    (repack("e_some", dst="z_short"), "dst to hold at least 64 bytes, not 32"),
    (repack(tmp="e_tmp_small"), "tmp to hold at least 68 bytes, not 67"),
    ("textract acc n n -> square" + HALVES, "accToVecMode only on a5"),
    ("textract acc_rows n n -> mat", "an acc src to use blayout=col_major"),
    ("textract mat n n q -> left", "preQuantScalar only when src is in acc"),
    ("tinsert mat n n -> left", "from mat to left on a3, only acc->mat or vec->vec"),
    ("tinsert acc n n -> square", "from acc to vec on a3"),
    ("tinsert acc n n -> mat_rows", "a mat dst to use blayout=col_major"),
    ("tinsert t n n -> small", "no larger than dst, not 16x64 for 8x8"),
    ("tinsert small c9 c0 -> t", "writes rows 9 to 17, but dst has 16"),
    ("tinsert small c0 c_8 -> t", "writes columns -8 to 0"),
    ("a5: tinsert t n n -> flat {tinsertMode = #pto.tinsert_mode<split2>}", "tinsertMode only from vec to mat"),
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
    ("a5: tmatmul a_hif8 b -> acc", "same element type"),
    ("tmatmul.bias left right row -> acc", "bias in the bias address space"),
    ("tmatmul.bias left right bias_half -> acc", "dst and bias to have the same element type"),
    ("tmatmul.bias left right bias_rows -> acc", "bias to have one row, not 16"),
    ("a5: tmatmul.bias left right bias_turned -> acc", "bias to use the row_major blayout"),
    ("tgemv left right -> acc", "lhs to have one valid row, not 16"),
    ("tmatmul.mx a sa b sb -> acc", "only supported on a5"),
    ("a5: tmatmul.mx left sa right sb -> acc", "f8 or f4 on a5, not f16"),
    ("a5: tmatmul.mx a sa b_f4 sb -> acc", "same element type"),
    ("a5: tmatmul.mx a_ieee sa b sb -> acc", "f8E4M3FN, not f8E4M3"),
    ("a5: tmatmul.mx a t b sb -> acc", "lhs_scale in the scaling address space"),
    ("a5: tmatmul.mx a_short sa b_short sb -> acc", "physical K to be a multiple of 64, not 32"),
    ("a5: tmatmul.mx a_empty sa b sb -> acc", "lhs to have valid elements"),
    ("a5: tmatmul.mx a sa_wide b sb -> acc", "shape to be [M, ceil(K/32)], 16x2, not 16x64"),
    ("a5: tmatmul.mx a sa_some b sb -> acc", "valid shape to be [M, ceil(K/32)], 16x2, not 8x2"),
    ("a5: tmatmul.mx a sa b sa -> acc", "shape to be [ceil(K/32), N], 2x16, not 16x2"),
    ("a5: tmatmul.mx a sa b sb_zz -> acc", "rhs_scale to use blayout=col_major, slayout=col_major, fractal=32"),
    ("a5: tgemv.mx.bias a_row sa_row b sb bias_short -> sums", "dst and bias to have the same valid columns"),
    ("tget_scale_addr a -> sa", "only supported on a5"),
    ("a5: tget_scale_addr a -> t", "dst in the scaling address space"),
    ("a5: tget_scale_addr mat -> sa", "src in the left or right address space"),
    ("a5: tget_scale_addr b -> sa", "shape to be [ceil(K/32), N]"),
]

ACCEPTED = [
    "a5: tmov t -> flat",
    "a5: tload part -> boxed",
    "tstore open -> part",
    "tstore empty -> part",
    "tmatmul left half_right -> acc",
    repack(),
    "tinsert small c8 c56 -> t",
    "tgemv.bias left_row right bias_row -> sums",
    "a5: tmov acc -> mat_f32",
    "a5: tmatmul a_hif8 b_hif8 -> acc",
    "a5: tmatmul.mx a_f4 sa b_f4 sb -> acc",
]

DOUBTED = [
    ("tload part -> small", "loads 16x64 elements into a tile of 8x8"),
    ("vector: tload part -> t", None),
    ("tload part -> t {init_out_buffer = true}", "ignores init_out_buffer"),
    ("tload part -> t pad_mode = <PadValue> pad_value = $x : f32", "ignores pad_mode, pad_value"),
    ("tload part -> t pad_mode = <PadNull> init_out_buffer = false", None),
    ("tprefetch part -> flat", "takes its address for one in vec"),
    ("tmov acc -> square", "only on a5"),
    ("a5: tmov acc -> square", None),
    ("tmov acc -> mat {reluPreMode = #pto<relu_pre_mode pwl>}", "asks for pwl"),
    ("tfillpad mat_max -> mat_max", "with zero only"),
    ("tfillpad mat_rows_padded -> mat_rows_padded", "lacks blayout=col_major"),
    ("tmatmul.acc open_acc left right -> acc", "one type for both"),
    ("a5: tgemv.mx a_row sa_row b sb_zz -> sums", "rhs_scale to use blayout=col_major"),
    ("a5: tget_scale_addr b -> sb_zz", "dst to use blayout=col_major"),
]


@pytest.mark.parametrize(("case", "message"), REFUSED)
def test_refused(case, message):
    assert_refused(case, message, OWN)


@pytest.mark.parametrize("case", ACCEPTED)
def test_accepted(case):
    assert_accepted(case, OWN)


@pytest.mark.parametrize(("case", "message"), DOUBTED)
def test_doubted(case, message):
    assert_doubted(case, message, OWN)
