"""The instructions that convert, rearrange and sort: what they give, and what their verifiers refuse."""

import numpy as np
import pytest

from ptoas.dialects.diagnostics import CompileError
from ptoas.dialects.pto.dtypes import DTYPE_BYTES
from ptoas.sim.elements import numpy_dtype
from support.compiling import parse
from support.vector_scopes import BEFORE, Run, kernel, with_bytes

WORDS = np.arange(128, dtype=np.int32)


def vreg(dtype):
    return f"!pto.vreg<{256 // DTYPE_BYTES[dtype]}x{dtype}>"


def spared(text):
    """The notation would take the rounding mode A for a type."""
    return text.replace('"A"', r'"\41"')


def result_of(body, values, source, target=None):
    """`%a` and `%b` are the first two registers of the values, `%five` is five lanes, and `R` is the type of `%r`."""
    target, bits = target or source, 8 * DTYPE_BYTES[source]
    text = f"""%a = pto.vlds %p[#0] : P -> V
        %b = pto.vlds %p[#{2048 // bits}] : P -> V
        %five = pto.pset_b{bits} "PAT_VL5" : M
        {body.replace("-> R", f"-> {vreg(target)}")}
        %raw = pto.vbitcast %r : {vreg(target)} -> V
        pto.vsts %raw, %p[#{8192 // bits}], %all : V, P, M"""
    before = with_bytes((0, np.resize(np.array(values, numpy_dtype(source)), 4096 // bits)))
    return Run(spared(text), source, before).after[1024:1280].view(numpy_dtype(target)).astype(np.float64).tolist()


@pytest.mark.parametrize(
    ("source", "target", "attributes", "values", "wanted"),
    [
        ("f32", "si32", 'rnd = "A", sat = "SAT"', [2.5, -2.5, 1e10, np.nan], [3, -3, 2**31 - 1, 0, 3]),
        ("f32", "f16", 'rnd = "O", sat = "SAT", part = "ODD"', [2048.5, 1e6], [0, 2050, 0, 65504] * 2 + [0, 2050]),
        ("f32", "f16", 'rnd = "R", sat = "NOSAT", part = "EVEN"', [1e6], [np.inf, 0] * 5),
        ("f16", "f32", 'part = "ODD"', [1, 2, 3, 4, 5, 6], [2, 4]),
        ("si8", "si32", 'part = "P1"', [0, -1, 2, 3], [-1]),
        ("ui32", "ui8", 'sat = "NOSAT", part = "P2"', [300], [0, 0, 44, 0] * 5),
        ("si32", "si64", 'part = "EVEN"', [-1, 2, -3, 4, 5], [-1, -3, 5]),
        ("bf16", "!pto.f4E2M1x2", 'rnd = "Z", part = "P1"', [1.9, -100], [0, 0xF3, 0, 0] * 2 + [0, 0x03]),
    ],
)
def test_vcvt_places_active_lanes_by_part(source, target, attributes, values, wanted):
    found = result_of(f"%r = pto.vcvt %a, %five {{{attributes}}} : V, M -> R", values, source, target)
    assert found == wanted + [0] * (len(found) - len(wanted))


@pytest.mark.parametrize(
    ("body", "source", "target", "values", "wanted"),
    [
        ('%r = pto.vtrc %a, %five, "F" : V, M -> V', "bf16", None, [1.5, -1.5], [1, -2, 1, -2, 1]),
        ('%r = pto.vmulscvt %a, #2.0, %five, "A", "ODD" : V, f32, M -> R', "f32", "f16", [1024.5], [0, 2050] * 5),
        ("%r, %s = pto.vintlv %a, %b : V, V -> V, V", "i32", None, WORDS, WORDS.reshape(2, 64).T.ravel()[:64]),
        ("%s, %r = pto.vdintlv %a, %b : V, V -> V, V", "i32", None, WORDS, WORDS[1::2]),
        ('%r = pto.vintlvv2 %a, %b, "HIGHER" : V, V -> V', "i32", None, WORDS, WORDS.reshape(2, 64).T.ravel()[64:]),
        ('%r = pto.vdintlvv2 %a, %b, "LOWER" : V, V -> V', "i32", None, WORDS, WORDS[::2]),
        ("%r = pto.vselr %a, %b : V, V -> V", "i32", None, WORDS[::-1], WORDS[64:]),
        ("%m = pto.pnot %five, %all : M, M -> M\n%r = pto.vsqz %a, %m : V, M -> V", "i32", None, WORDS, WORDS[5:64]),
        ("%r = pto.vusqz %a, %five : V, M -> V", "i32", None, WORDS, WORDS[:64].clip(0, 5)),
        ('%r = pto.vpack %a, "HIGHER" : V -> R', "i32", "ui16", [-2], [0] * 64 + [65534] * 64),
        ("%r = pto.vsunpack %a, #1 : V -> R", "i16", "i32", -WORDS, -WORDS[64:]),
        ("%r = pto.vzunpack %a, #0 : V -> R", "i16", "i32", [-1], [65535] * 64),
    ],
)
def test_lanes(body, source, target, values, wanted):
    found = result_of(f"%two = arith.constant 2.0 : f32\n{body.replace('#2.0', '%two')}", values, source, target)
    assert found == [*wanted] + [0] * (len(found) - len(wanted))


def test_vstur_stores_what_vsqz_kept():
    body = """%a = pto.vlds %p[#256] : P -> V
        %three = pto.pset_b8 "PAT_VL3" : M
        %kept = pto.vsqz %a, %three : V, M -> V
        pto.sprclr "AR"
        %start = pto.init_align : A
        %tail = pto.vstur %start, %kept, %p, "POST_UPDATE" : A, V, P -> A
        pto.vstar %tail, %p : A, P"""
    assert (Run(body).after == with_bytes((0, BEFORE[256:259]))).all()


def merge(counts, config):
    lists = "".join(f"%l{index} = pto.addptr %p, #{4 * index} : P -> P\n" for index in range(4))
    count = sum(each << 16 * index for index, each in enumerate(counts))
    return f"""{lists}%to = pto.addptr %p, #64 : P -> P
        pto.vmrgsort4 %to, %l0, %l1, %l2, %l3, #{count}:i64, #{config}:i64 : P, P, P, P, P, i64, i64
        pto.barrier <PIPE_ALL>
        %t0, %t1, %t2, %t3 = pto.get_vms4_sr : i16, i16, i16, i16
        %status = pto.castptr #512:i64 : i64 -> !pto.ptr<i16, ub>
    """ + "\n".join(f"pto.store_scalar %t{index}, %status[#{index}] : !pto.ptr<i16, ub>, i16" for index in range(4))


@pytest.mark.parametrize(
    ("counts", "config", "wanted", "taken"),
    [
        ((2, 2, 2, 2), 0x0501, [9, 7, 6, 1], [2, 0, 2, 0]),
        ((2, 2, 0, 2), 0x1F01, [9, 8, 5, 4], [1, 2, 0, 1]),
        ((2, 2, 2, 2), 0x0F02, [9, 8, 7, 6, 5, 4, 2, 1] * 2, [2, 2, 2, 2]),
    ],
)
def test_merging(counts, config, wanted, taken):
    before = with_bytes((0, np.float32([9, 1, 8, 4, 7, 6, 5, 2] * 2).repeat(2)))
    after = Run(merge(counts, config), "f32", before, scoped=False).after
    assert (after == with_bytes((256, np.float32(wanted).repeat(2)), (512, np.int16(taken)), before=before)).all()


W = "!pto.ptr<ui32, ub>"
START = f"""%f = pto.vlds %p[#0] : P -> V
  %h = pto.vbitcast %f : V -> {vreg("f16")}
  %i = pto.vbitcast %f : V -> {vreg("i32")}
  %u = pto.vbitcast %f : V -> {vreg("ui32")}
  %x = arith.constant 1.0 : f32
"""


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f"%r = pto.vcvt %u, %all : {vreg('ui32')}, M -> V", "has no form from ui32 to f32"),
        (f"%r = pto.vcvt %h, %all : {vreg('f16')}, M -> V", "expects mask to be a !pto.mask<b16>"),
        (f'%r = pto.vcvt %i, %all {{sat = "SAT"}} : {vreg("i32")}, M -> V', "takes no sat from i32 to f32"),
        (f'%r = pto.vcvt %i, %all {{part = "ODD"}} : {vreg("i32")}, M -> V', "takes no part"),
        (f'%r = pto.vcvt %i, %all {{rnd = "R"}} : {vreg("i32")}, M -> {vreg("i16")}', "takes no rnd"),
        (f'%r = pto.vcvt %i, %all {{rnd = "X"}} : {vreg("i32")}, M -> V', "expects rnd to be R, A,"),
        (f'%r = pto.vcvt %f, %all {{sat = "ON"}} : V, M -> {vreg("i32")}', "expects sat to be SAT or NOSAT"),
        (f'%r = pto.vcvt %f, %all {{part = "P0"}} : V, M -> {vreg("f16")}', "expects part to be EVEN or ODD"),
        (f'%r = pto.vcvt %f, %all {{part = "ODD"}} : V, M -> {vreg("f8E5M2")}', "expects part to be P0,"),
        ('%r = pto.vtrc %f, %all, "O" : V, M -> V', "expects round_mode to be R,"),
        (f'%r = pto.vmulscvt %f, %x, %all, "R", "ODD" : V, f32, M -> {vreg("f16")}', "expects rnd to be A"),
        (f'%r = pto.vmulscvt %f, %x, %all, "A", "P0" : V, f32, M -> {vreg("f16")}', "part to be EVEN or ODD"),
        ('%r = pto.vmulscvt %f, %x, %all, "A", "ODD" : V, f32, M -> V', "lanes of result to be one of f16"),
        (f"%r = pto.vmulconv %f, %h : V, {vreg('f16')} -> V", "expects rhs to have the type of lhs"),
        (f"%r, %s = pto.vintlv %f, %f : V, V -> V, {vreg('i32')}", "expects high to have the type of lhs"),
        ('%r = pto.vdintlvv2 %f, %f, "ODD" : V, V -> V', "expects part to be LOWER or HIGHER"),
        (f"%r = pto.vselr %f, %h : V, {vreg('f16')} -> V", "expects src1 to have 64 lanes"),
        ("%r = pto.vselr %f, %f : V, V -> V", "src1 to be integers"),
        (f"%r = pto.vusqz %u, %all : {vreg('ui32')}, M -> {vreg('ui32')}", "signed or signless"),
        (f'%r = pto.vpack %i, "LOWER" : {vreg("i32")} -> {vreg("i16")}', "result to be ui16, not i16"),
        (f"%r = pto.vsunpack %i, #0 : {vreg('i32')} -> {vreg('i32')}", "lanes of result to be one of i64"),
        (f"%r = pto.vzunpack %i, #2 : {vreg('i32')} -> {vreg('i64')}", "expects part to be 0 or 1"),
        (f"pto.vbitsort %p, %w, %w, #1 : P, {W}, {W}, index", "expects source to point to f16 or f32"),
        ("pto.vbitsort %p, %p, %p, #1 : P, P, P, index", "expects indices to point to i32"),
        (f"pto.vbitsort %p, %p, %w, #256 : P, P, {W}, index", "repeat_times to be 0 to 255"),
        (f"pto.vmrgsort4 %p, %p, %w, %p, %p, #1:i64, #1:i64 : P, P, {W}, P, P, i64, i64", "source1 to have the type"),
    ],
)
def test_refused(body, message):
    with pytest.raises(CompileError, match=message):
        parse(kernel(f"{START}%w = pto.castptr #0:i64 : i64 -> {W}\n{spared(body)}", "f32", scoped=False), "a5")


@pytest.mark.parametrize("name", ["vselrv2", "vaddreluconv", "vmulconv"])
def test_an_op_with_no_stated_meaning_does_not_run(name):
    with pytest.raises(CompileError, match="the specification does not say"):
        result_of(f"%r = pto.{name} %a, %b : V, V -> V", [1], "f16")
