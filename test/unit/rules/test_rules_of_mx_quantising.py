"""The rules of `pto.tquant.mx`. Each case changes a few things in one of the valid forms."""

import pytest

from ptoas.dialects.pto.effects import Padded, Role
from ptoas.dialects.pto.target import Arch
from support.compiling import compile_text, parse
from support.terse import assert_accepted, assert_doubted, assert_refused, kernel

OPERANDS = ("src", "dst", "exp", "max", "scaling", "exp_zz")
FP4 = "!pto.f4E2M1x2"
AXIS0 = ", grpAxis = #pto<mx_group_axis axis0>"
NV = ", quantScaleAlg = #pto<quant_scale_alg nv>"
NZ = ", storeMode = #pto<vec_store_mode nz>"
INTERLEAVE = ", interleave = true"


def form(*tiles, more=""):
    return dict(zip(OPERANDS, tiles, strict=False), kind="MXFP8", more=more, arch="a5: ")


FLAT = form("16x64xf32", "16x64xi8", "1x32xui8", "1x32xf32", "1x64xf32, valid=1x32")
FLAT_BF16 = form("16x64xbf16", "16x64xi8", "1x32xui8", "1x32xbf16", "1x128xbf16, valid=1x32")
UNROLLED = form("32x64xf32", "32x64xi8", "1x64xui8", "1x64xf32", "1x128xf32, valid=1x64")
BY_ROW = form("4x256xf32", "4x256xi8", "4x32xui8, valid=4x8", "4x8xf32", "4x8xf32")
DOWN = form("64x32xf16", "64x32xi8", "2x32xui8", "2x32xf16", "2x32xf16", more=AXIS0)
WOVEN = DOWN | {"exp": "1x64xui8", "more": AXIS0 + INTERLEAVE}
FUSED = FLAT | {"exp_zz": "1x32xui8", "more": NZ}
PADDED = {name: f"{DOWN[name]}, valid={DOWN[name].split('x')[0]}x16" for name in OPERANDS[:5]}
THIN = form("32x2xf16, valid=32x1", "32x1xi8", *(f"1x2x{each}, valid=1x1" for each in ("i8", "f16", "f16")), more=AXIS0)


def retyped(base, old, new):
    return {name: text.replace(old, new) for name, text in base.items()}


def case_and_types(settings):
    types = {name: f"!pto.tile_buf<vec, {settings[name]}>" for name in OPERANDS if name in settings}
    outs = list(types)[1:]
    return (
        f"{settings['arch']}pto.tquant.mx ins($src : !src) "
        f"outs({', '.join(f'${name}' for name in outs)} : {', '.join(f'!{name}' for name in outs)}) "
        f"{{quant_type = #pto<quant_type {settings['kind']}>{settings['more']}}}"
    ), types


REFUSED = [
    (FLAT | {"arch": ""}, "only supported on a5"),
    (FLAT | {"kind": "INT8_SYM"}, "for INT8_SYM use pto.tquant"),
    (FLAT | {"more": INTERLEAVE}, "only with grpAxis axis0"),
    (FLAT | {"more": NZ}, "exp_zz and storeMode together"),
    (FUSED | {"more": ""}, "exp_zz and storeMode together"),
    (FUSED | {"more": NZ + AXIS0}, "exp_zz form to use grpAxis axis1"),
    (FUSED | {"more": NZ + NV}, "only with ocp scaling"),
    (FLAT | {"max": "1x32xf16"}, "src and max to have the same element type"),
    (FLAT | {"exp": "1x32xi16"}, "exp's element type to be i8"),
    (FLAT | {"dst": "16x64xf16"}, "dst's element type to be i8"),
    (FLAT | {"kind": "MXFP4_E2M1"}, "src's element type to be f16 or bf16"),
    (FLAT_BF16 | {"kind": "MXFP4_E2M1"}, f"dst's element type to be {FP4}"),
    (FLAT | {"max": "1x32xf32, valid=1x?"}, "static valid shape for max"),
    (FLAT | {"src": "16x48xf32"}, "valid columns to be a multiple of 32"),
    (DOWN | {"src": "48x32xf16"}, "valid rows to be a multiple of 32"),
    (WOVEN | {"src": "96x32xf16"}, "valid rows to be a multiple of 64"),
    (FLAT | {"dst": "8x64xi8"}, "dst's valid shape to be 16x64, not 8x64"),
    (FLAT | {"dst": "16x96xi8, valid=16x64"}, "dst to have 64 physical columns"),
    (DOWN | {"kind": "MXFP4_E2M1", "src": "64x33xf16", "dst": f"64x17x{FP4}"}, "to be even"),
    (DOWN | {"kind": "MXFP4_E2M1", "dst": f"64x16x{FP4}"}, "does not support MXFP4 of f16 along axis0"),
    (DOWN | {"exp": "1x32xui8"}, "exp's valid shape to be 2x32"),
    (DOWN | {"scaling": "2x64xf16, valid=2x32"}, "scaling to have 32 physical columns"),
    (WOVEN | {"src": "96x32xf16, valid=64x32"}, "physical rows to be a multiple of 64"),
    (WOVEN | {"exp": "2x32xui8"}, "exp's valid shape to be 1x64"),
    (WOVEN | {"exp": "2x64xui8, valid=1x64"}, "physical shape to be 1x64, not 2x64"),
    (retyped(WOVEN, "f16", "f32"), "does not support interleave for an f32 src"),
    (THIN, "valid rows end inside a vector"),
    (FLAT | {"max": "2x16xf32"}, "max's valid shape to be 16x2 or 1x32"),
    (BY_ROW | {"max": "4x16xf32, valid=4x8"}, "compact prefix"),
    (FLAT | {"exp": "2x32xui8, valid=1x32"}, "flat exp to have 1 physical row"),
    (retyped(BY_ROW, "f32", "f16"), "does not support an exp of several rows"),
    (FLAT | {"src": "16x96xf32, valid=16x64", "dst": "16x96xi8, valid=16x64"}, "tight src"),
    (FLAT_BF16 | {"more": NV}, "does not support nv scaling"),
    (FLAT | {"scaling": "1x32xf32"}, "at least 256 bytes, not 128"),
    (UNROLLED | {"scaling": "1x64xf32"}, "at least 512 bytes, not 256"),
]


@pytest.mark.parametrize(("settings", "message"), REFUSED)
def test_refused(settings, message):
    case, types = case_and_types(settings)
    assert_refused(case, message, types)


@pytest.mark.parametrize("settings", [FLAT, FLAT_BF16, UNROLLED, BY_ROW, DOWN, DOWN | PADDED, WOVEN, FUSED])
def test_accepted(settings):
    assert_accepted(*case_and_types(settings))


def test_exponent_tiles_of_two_types_are_doubted():
    case, types = case_and_types(FUSED | {"exp_zz": "1x64xui8"})
    assert_doubted(case, "different types for exp and exp_zz", types)


@pytest.mark.parametrize(
    ("settings", "is_written"), [(DOWN, False), (DOWN | PADDED, True), (retyped(DOWN | PADDED, "f16", "f32"), False)]
)
def test_only_a_padded_16_bit_source_is_written(settings, is_written):
    text, arch = kernel(*case_and_types(settings))
    module = parse(compile_text(text, arch=arch, passes="", emit_ir=True), arch)
    (op,) = (op for op in module.walk() if op.name == "pto.tquant.mx")
    assert ((Padded(op.src), Role.WRITE) in op.accesses(Arch.A5)) == is_written
