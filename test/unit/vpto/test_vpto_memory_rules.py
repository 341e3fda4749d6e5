"""What the verifiers of the vector unit's loads, stores, masks and scopes refuse."""

import pytest

from ptoas.dialects.diagnostics import CompileError
from support.compiling import parse
from support.vector_scopes import kernel

START = """%v = pto.vlds %p[#0] : P -> V
  %i = pto.vlds %p[#0] : P -> !pto.vreg<64xi32>
  %s = pto.vlds %p[#0] : P -> !pto.vreg<64xsi32>
  %b8 = pto.pset_b8 "PAT_ALL" : !pto.mask<b8>
  %w = pto.castptr #0:i64 : i64 -> !pto.ptr<ui32, ub>
  %n = arith.addi #1, #1 : index
  %in = pto.vldas %p : P -> A
  %out = pto.init_align : A
"""
I32, B8 = "!pto.vreg<64xi32>", "!pto.mask<b8>"
FLUSH = "pto.vstar %out, %p : A, P\n"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("%r = pto.vlds %gm[#0] : !pto.ptr<ui8, gm> -> V", "expects source to be a pointer into ub"),
        ("%r, %q = pto.vlds %p[#0] : P -> V, !pto.ptr<i32, ub>", "expects updated_base to have the type of source"),
        ('%r = pto.vlds %p[#0] {dist = "PK_B32"} : P -> V', "expects dist to be NORM,"),
        ('%a, %b = pto.vldsx2 %p[#0], "NORM" : P, index -> V, V', "expects dist to be BDINTLV,"),
        (f'%a, %b = pto.vldsx2 %p[#0], "BDINTLV" : P, index -> V, {I32}', "expects high to have the type of low"),
        ('pto.vsts %v, %p[#0], %all {dist = "NORM"} : V, P, M', "expects dist to be NORM_B8,"),
        (f"pto.vsts %v, %p[#0], %b8 : V, P, {B8}", "expects mask to be a !pto.mask<b32>"),
        ('pto.vsts %v, %p[#0], %all {dist = "PK_B16"} : V, P, M', "expects mask to be a !pto.mask<b16>"),
        ('pto.vstsx2 %v, %v, %p[#0], "NORM_B8", %all : V, V, P, index, M', "expects dist to be INTLV_B8,"),
        ("%r = pto.vbr #1:i32 : i32 -> V", "expects a scalar of the lanes' type, f32, not i32"),
        ("%r = pto.vbr #1:i64 : i64 -> !pto.vreg<32xi64>", "expects lanes of 8, 16 or 32 bits"),
        (f'%r = pto.vdup #1:i32, %all {{position = "LOWEST"}} : i32, M -> {I32}', "only with a register as input"),
        ('%r = pto.vdup %v, %all {position = "TOP"} : V, M -> V', "expects position to be LOWEST or HIGHEST"),
        (f"%r = pto.vdup %v, %b8 : V, {B8} -> V", "expects mask to be a !pto.mask<b32>"),
        ('%r = pto.pset_b32 "PAT_VL129" : M', "expects the pattern to be"),
        ('%r = pto.pge_b16 "PAT_ALL" : M', "expects a !pto.mask<b16>, not !pto.mask<b32>"),
        (f"%r = pto.pand %all, %b8, %all : M, {B8}, M -> M", "expects src1 to have the type of src0"),
        (f"%r = pto.pnot %all, %b8 : M, {B8} -> M", "expects mask to have the type of input"),
        ('%r = pto.ppack %all, "EVEN" : M -> M', "expects part to be LOWER or HIGHER"),
        ('%r = pto.pldi %p[%n], "US" : P, index -> M', "expects a constant offset"),
        ('pto.psts %all, %p[%n], "US" : M, P, index', "expects dist to be NORM or PK"),
        ("%r = pto.vgather2 %p, %s, %all : P, !pto.vreg<64xsi32>, M -> V", "offsets to be ui32 or i32, not si32"),
        (f"%r = pto.vgather2 %p, %i, %all : P, {I32}, M -> {I32}", "expects the lanes of result to be f32"),
        (f"%r = pto.vgatherb %p, %i, %b8 : P, {I32}, {B8} -> V", "expects mask to be a !pto.mask<b32>"),
        (f"pto.vscatter %i, %p, %i, %all : {I32}, P, {I32}, M", "expects the lanes of value to be f32"),
        ("%r, %a = pto.vldus %p, %out : P, A -> V, A", "starts at pto.vldas, not one from pto.init_align"),
        ("%r, %a = pto.vldus %p, %in, #1 : P, A, index -> V, A", "expects increment and updated_base together"),
        (
            "%a = scf.for %j = #0 to #1 step #1 iter_args(%b = %in) -> (A) { scf.yield %b : A }\n"
            "pto.vstar %a, %p : A, P",
            "starts at pto.init_align, not one from pto.vldas",
        ),
        (FLUSH + FLUSH, "takes a !pto.align that another op takes too"),
        ('%a = pto.vstur %out, %v, %p, "POST" : A, V, P -> A', "expects mode to be POST_UPDATE or NO_POST_UPDATE"),
        ("%a, %q = pto.pstu %out, %all, %p : A, M, P -> A, P", "expects base to point to ui32, not f32"),
        (f"%a, %q = pto.pstu %out, %b8, %p : A, {B8}, P -> A, P", "expects a mask of b16 or b32"),
        ('pto.sprclr "BR"', "expects the register to be AR"),
        ('pto.sprsts "AR", %p[#0:i32] : P, i32', "expects destination to point to ui32"),
        ('pto.sprsti "AR", %w[#128:i32] : !pto.ptr<ui32, ub>, i32', "expects a constant offset from -128 to 127"),
        ('pto.mem_bar "VLD_VLD"', "expected one of: VV_ALL"),
        ("pto.vecscope { }", "'pto.vecscope' op must be outside 'pto.vecscope'"),
        ("scf.for %j = #0 to #1 step #1 { pto.barrier <PIPE_V> }", "'pto.barrier' op must be outside"),
        ('pto.dsb "UB"', "'pto.dsb' op must be outside"),
        (
            "} pto.strict_vecscope() { %r = pto.vldas %p : P -> A } : () -> () pto.vecscope {",
            "uses a value from outside",
        ),
        ("} pto.strict_vecscope(#0) { } : (index) -> () pto.vecscope {", "expects its block to take (index), not ()"),
    ],
)
def test_refused(body, message):
    with pytest.raises(CompileError) as raised:
        parse(kernel(START + body, "f32"), "a5")
    assert message in raised.value.diagnostic.message


def test_both_branches_may_end_one_stream():
    body = f"%c = arith.cmpi eq, %n, #2 : index scf.if %c {{ {FLUSH} }} else {{ {FLUSH} }}"
    assert sum(op.name == "pto.vstar" for op in parse(kernel(START + body, "f32"), "a5").walk()) == 2
