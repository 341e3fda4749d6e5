"""The rules of elementwise ops."""

import pytest

from support.compiling import compile_text
from support.terse import assert_accepted, assert_doubted, assert_refused, kernel, last_op

TILES = {
    "t2": "16x64xf32",
    "shorts2": "16x64xi16",
    "turned_shorts": "16x64xi16, blayout=col_major",
    "unsigned": "16x64xui8",
    "roomy": "32x64xf32, valid=16x64",
    "hif": "16x64x!pto.hif8",
    "pairs": "16x32x!pto.f4E2M1x2",
    "many_pairs": "16x64x!pto.f4E2M1x2",
    "bits": "17x32xui8",
    "signed_bits": "17x32xi8",
    "few_bits": "17x32xui8, valid=16x4",
    "few_floats": "2x8xf32",
    "speck": "1x2xi32",
    "dust": "1x1xi8",
    "short_col": "16x1xf32, valid=8x1, blayout=col_major",
}
TYPES = {"s": "i16", "h": "f16", "b": "bf16"} | {name: f"!pto.tile_buf<vec, {text}>" for name, text in TILES.items()}
SYM, ASYM, MX = (f" {{quant_type = #pto<quant_type {kind}>}}" for kind in ("INT8_SYM", "INT8_ASYM", "MXFP8"))


def precise(kind):
    return f" {{precisionType = #pto<{kind}_precision high_precision>}}"


def with_outs(name, inputs, outputs, attributes=""):
    ins, outs = (
        f"{', '.join(f'${each}' for each in names.split())} : {', '.join(f'!{each}' for each in names.split())}"
        for names in (inputs, outputs)
    )
    return f"pto.{name} ins({ins}) outs({outs}){attributes}"


def generic_tcvt(settings):
    return f'"pto.tcvt"($t, $half) {settings} : (!t, !half) -> ()'


REFUSED = [
    ("tadd t -> t", "takes ins(src0, src1), but has 1 here"),
    ("tadd t flat -> t", "src1 in the vec address space, not mat"),
    ("tadd t half -> t", "src0 and src1 to have the same element type, not f32 and f16"),
    ("tadd brain brain -> brain", "i16, i32, f16 or f32 on a3, not bf16"),
    ("a5: tmul bytes bytes -> bytes", "on a5, not i8"),
    ("tdiv ints ints -> ints", "f16 or f32 on a3, not i32"),
    ("tadd t turned -> t", "src1 to use the row_major blayout"),
    ("tadd t upper -> t", "same valid rows, not 16 and 8"),
    ("texp ints -> ints", "f16 or f32"),
    ("texp turned -> t", "src to use the row_major blayout"),
    ("texp narrow -> t", "same valid columns, not 32 and 64"),
    ("trsqrt t crumb -> t", "tmp to hold at least 32 bytes, not 16"),
    ("tadds t t -> t", "scalar to be an integer or a float"),
    ("tadds upper x -> t", "same valid rows"),
    ("tdivs x x -> t", "one tile and one scalar"),
    ("tdivs x upper -> t", "same valid rows"),
    ("tcvt t -> tiny", "on a3, not f8E5M2"),
    ("a5: tcvt half -> tiny", "low-precision type pair that the library has: f16 goes to"),
    ("tcvt upper -> half", "same valid rows"),
    ("tcvt t block -> shorts", "tmp to hold at least 256 bytes, not 32"),
    ("tcvt narrow row -> narrow_shorts", "tmp to hold at least 3968 bytes, not 256"),
    ("tcvt half block -> bytes", "tmp to hold at least 256 bytes"),
    ("a5: tcvt hif -> half", "hif8 goes to f32, not f16"),
    ("a5: tcvt brain -> many_pairs", "compatible shapes"),
    ("a5: tcvt many_pairs -> brain", "compatible shapes"),
    (generic_tcvt("{satmode = #pto<saturation_mode ON>}"), "sat_mode in the generic form"),
    ("trsqrt t -> t2" + precise("rsqrt"), "expects tmp when precisionType is high_precision"),
    ("tneg upper -> t", "same valid rows"),
    ("tmuls upper x -> t", "same valid rows"),
    ("a5: tmaxs upper x -> t", "same valid rows"),
    ("taddc t t half -> t", "src0 and src2 to have the same element type"),
    ("taxpy t x -> half", "same element type"),
    ("taxpy half x -> t", "scalar to have src's element type f16, not f32"),
    ("taxpy roomy x -> t", "same shape"),
    ("taxpy upper x -> t", "same valid rows"),
    ("a5: taddrelu t t -> t", "only supported on a2 and a3"),
    ("taddrelu ints ints -> ints", "i16, f16 or f32"),
    ("trelu shorts -> shorts", "i32, f16 or f32"),
    ("tlrelu half h -> half", "f32"),
    ("tlrelu upper x -> t", "same valid rows"),
    ("tprelu t roomy -> t2", "same shape"),
    ("tprelu t upper -> t2", "same valid rows"),
    ("a5: tprelu t t turned -> t2", "tmp to use the row_major blayout"),
    ("tprelu t t2 -> t", "src0 and dst to use different storage"),
    ("tprelu t t row -> t2", "tmp's element type to be ui8"),
    ("tprelu t t unsigned -> t2", "at least 17 rows"),
    ("tprelu t t few_bits -> t2", "at least 8 valid columns"),
    ("tfmod t turned -> t2", "src1 to use the row_major blayout"),
    ("tfmods upper x -> t", "same valid rows"),
    ("trems t i -> t2", "scalar to have src's element type"),
    ("trem half half -> half", "i32 or f32 on a3"),
    ("trem t t ints -> t2", "tmp and dst to have the same element type"),
    ("trem t t row -> t2", "tmp's valid rows to be at least 2"),
    ("trems t x block -> t2", "tmp's valid columns to be at least 64"),
    ("tpow t ints -> t2", "base and exp to have the same element type"),
    ("tpow t upper -> t2", "same valid rows"),
    ("tpow t turned -> t2", "exp to use the row_major blayout"),
    ("tpow t t -> t2" + precise("pow"), "does not support precisionType high_precision on a3"),
    ("a5: tpow ints ints -> ints" + precise("pow"), "f16, bf16 or f32 with high_precision"),
    ("a5: tpow brain brain -> brain", "bf16 only when"),
    ("tpows ints i ints -> ints", "does not accept tmp"),
    ("tpow t t upper -> t2", "tmp and dst to have the same valid rows"),
    ("tpow t t half -> t2", "tmp and dst to have the same element size"),
    ("tpow t t turned -> t2", "tmp to use the row_major blayout"),
    ("tpows t i -> t2", "scalar to have src's element type"),
    ("tand t t -> t", "i8, i16 or i32"),
    ("tnot ints -> ints", "to be i16 on a3"),
    ("tands shorts x -> shorts2", "scalar to be an integer, not f32"),
    ("tors shorts s -> shorts", "src and dst to use different storage"),
    ("a5: txors shorts s -> shorts", "src and dst to use different storage"),
    ("tshls turned_shorts s -> shorts", "src to use the row_major blayout"),
    ("tshrs narrow_shorts s -> shorts", "same valid columns"),
    ("tshls bytes s -> bytes", "i16 or i32 on a3"),
    ("txor shorts narrow_shorts -> shorts2", "same valid columns"),
    ("txor shorts shorts narrow_shorts -> shorts2", "tmp and dst to have the same valid columns"),
    ("txors shorts s ints -> shorts2", "tmp and dst to have the same element type"),
    ("txors shorts s turned_shorts -> shorts2", "tmp to use the row_major blayout"),
    ("tcmp shorts shorts -> bytes", "i32, f16 or f32 on a3"),
    ("tcmp t t -> ints", "dst's element type to be i8"),
    ("tcmp t narrow -> bytes", "same valid columns"),
    ("tcmp upper upper -> bytes", "src0 and dst to have the same valid rows"),
    ("a5: tcmps upper x -> bytes", "same valid rows"),
    ("tsel bytes bytes bytes -> bytes", "on a3, not i8"),
    ("tsel bytes t turned -> t", "src1 to use the row_major blayout"),
    ("tsel bytes half half speck -> half", "at least 16 bytes, not 8"),
    ("tsels bytes upper x -> t", "same valid rows"),
    ("tsels bytes t dust x -> t", "at least 4 bytes, not 1"),
    ("a5: tsels turned_shorts t x -> t", "mask to use the row_major blayout"),
    ("a5: tpartadd t upper -> upper", "src0's valid region to lie within dst's 8x64, not 16x64"),
    ("tpartmax upper narrow -> t", "src0 or src1 to have dst's valid shape"),
    ("tpartmul t turned -> t", "src1 to use the row_major blayout"),
    (with_outs("tpartargmax", "t t ints shorts", "t ints"), "src0Idx and src1Idx to have the same element type"),
    (with_outs("tpartargmax", "t t shorts shorts", "t shorts"), "dstIdx's element type to be i32"),
    (with_outs("tpartargmin", "t roomy ints ints", "t ints"), "same shape"),
    (with_outs("tpartargmin", "t upper ints ints", "t ints"), "src1 and src1Idx to have the same valid rows"),
    ("tquant half col -> bytes" + SYM, "same element type"),
    ("tquant t col -> bytes" + MX, "for MXFP8 use pto.tquant.mx"),
    ("tquant t col -> unsigned" + ASYM, "requires an offset"),
    ("tquant t col col -> bytes" + SYM, "must not have an offset"),
    ("tquant t col -> shorts" + SYM, "dst's element type to be i8"),
    ("tquant upper col -> bytes" + SYM, "same valid rows"),
    ("tquant turned col -> bytes" + SYM, "src to use the row_major blayout"),
    ("tquant t row -> bytes" + SYM, "fp to use the col_major blayout"),
    ("tquant t col turned -> unsigned" + ASYM, "offset to have 1 valid column, not 64"),
    ("tquant t short_col -> bytes" + SYM, "fp and dst to have the same valid rows"),
    ("tquant open col -> bytes" + SYM, "static valid shape when tmp is left out"),
    (with_outs("tquant", "t col", "bytes ints", SYM), "src and tmp to have the same element type"),
    (with_outs("tquant", "t col", "bytes roomy", SYM), "src and tmp to have the same shape"),
    (with_outs("tquant", "t col", "bytes upper", SYM), "src and tmp to have the same valid rows"),
    ("tdequant ints col col -> t", "i8 or i16"),
    ("tdequant bytes col col -> half", "dst's element type to be f32"),
    ("tdequant bytes col col -> turned", "dst to use the row_major blayout"),
    ("tdequant bytes col col -> upper", "same valid rows"),
]

ACCEPTED = [
    "a5: tadd brain brain -> brain",
    "tadd open upper -> open",
    "a5: tcvt t -> tiny",
    "tcvt t row -> shorts",
    "tcvt open row -> open_shorts",
    "a5: tcvt half -> hif",
    "a5: tcvt pairs -> brain",
    "a5: tneg upper -> t",
    "a5: tmuls upper x -> t",
    "tmaxs upper x -> t",
    "taxpy half h -> t",
    "a5: tprelu t t block -> t",
    "a5: trem half half block -> half",
    "a5: tpow brain brain block -> brain" + precise("pow"),
    "a5: txor shorts shorts block -> shorts",
    "tsel bytes t t speck -> t",
    "tpartadd open upper -> t",
    "a5: tquant open row -> bytes" + SYM,
    with_outs("tquant", "open col", "bytes open", SYM),
]

DOUBTED = [
    ("tcvt t -> bytes", "no form from f32 to i8 in the library for a3, only to f16,"),
    ("tcvt bytes -> ints", "no form from i8 to i32"),
    ("a5: tcvt bytes -> ints", None),
    ("a5: tmuls bytes i -> bytes", "no form for i8 in the library for a5"),
    ("a5: taxpy brain b -> brain", "no form for bf16"),
    ("tfmods half h -> half", "no form for f16 in the library for a3"),
    ("a5: tfmods half h -> half", None),
    ("a5: tdivs x t -> t", None),
    ("tprelu t t signed_bits -> t2", "takes only ui8"),
    ("tprelu t t bits -> t2", None),
    ("trem narrow narrow narrow -> narrow", None),
    ("trem block block few_floats -> block", "has a tmp of 64 bytes, but the library for a3 writes 288"),
    ("txors shorts s narrow_shorts -> shorts2", "smaller valid region"),
    ("%k = arith.constant -1 : i32; pto.tshls ins($ints, %k : !ints, i32) outs($ints : !ints)", "shifts by -1"),
    ("tcmps ints i -> bytes {cmpMode = #pto<cmp lt>}", "only eq and ne for integers"),
    ("tcmps ints i -> bytes {cmpMode = #pto<cmp ne>}", None),
    ("a5: tcmps ints i -> bytes {cmpMode = #pto<cmp lt>}", None),
    ("a5: tpartmax upper narrow -> t", "no source with dst's valid shape"),
    ("tquant t col -> unsigned" + SYM, "takes only i8 for INT8_SYM"),
    ("a5: tquant t col row -> unsigned" + ASYM, "different types for fp and offset"),
    ("tdequant bytes col t -> t2", "different types for scale and offset"),
    ("tdequant bytes short_col short_col -> t", "has 8 valid rows in scale"),
    ("tdequant bytes t t -> t2", None),
]

IN_PLACE = [
    ("tdivs t x -> t2", ()),
    ("tdivs ints i -> ints", ("lhs",)),
    ("a5: tdivs x t -> t2", ("rhs",)),
    ("taddc t t t -> t2", ("src0", "src1")),
    ("tsubsc t x t -> t2", ("src0",)),
    ("taxpy t x -> t2", ()),
    ("tands shorts s -> shorts2", ()),
    ("txor shorts shorts -> shorts2", ()),
    ("a5: txor shorts shorts -> shorts2", ("src0", "src1")),
    ("tpow t t -> t2", ()),
    ("a5: tpows t x -> t2", ("src",)),
    ("tsel bytes t t -> t2", ("src0", "src1")),
    ("tpartadd upper t -> t2", ("src1",)),
    ("tpartadd open open -> open", ()),
]

FILLS = [
    ("tcmp t t -> bytes", False),
    ("tpartadd upper t -> t2", True),
    ("a5: tpartmax upper narrow -> t", False),
]


@pytest.mark.parametrize(("case", "message"), REFUSED)
def test_refused(case, message):
    assert_refused(case, message, TYPES)


@pytest.mark.parametrize("case", ACCEPTED)
def test_accepted(case):
    assert_accepted(case, TYPES)


@pytest.mark.parametrize(("case", "message"), DOUBTED)
def test_doubted(case, message):
    assert_doubted(case, message, TYPES)


@pytest.mark.parametrize(("case", "inputs"), IN_PLACE)
def test_in_place_inputs(case, inputs):
    op, arch = last_op(case, TYPES)
    assert op.in_place_inputs(arch) == inputs


@pytest.mark.parametrize(("case", "fills"), FILLS)
def test_fills(case, fills):
    op, arch = last_op(case, TYPES)
    assert op.fills(arch) == fills


def test_the_generic_form_of_tcvt_has_sat_mode():
    text, _ = kernel(generic_tcvt("<{sat_mode = #pto<saturation_mode ON>}>"))
    assert "SaturationMode::ON" in compile_text(text)
