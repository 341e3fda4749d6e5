"""What the copies to and from vec, the control registers and the scalar accesses do, and what they refuse."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.compiling import error_of
from support.simulating import run_error, run_text

GM, UB, L1 = (f"!pto.ptr<i16, {space}>" for space in ("gm", "ub", "l1"))
IN, OUT = f"{GM}, {UB}, i64", f"{UB}, {GM}, i64"
FIVE = ", ".join(["i64"] * 5)


def kernel(body):
    """`%7` is the i64 7. Vec's first 512 bytes start as `%b`, and end there. `%far` is 256 bytes past `%ub`."""
    body = f"""
      %ub = pto.castptr %0 : i64 -> {UB}
      %far = pto.castptr %256 : i64 -> {UB}
      %l1 = pto.castptr %0 : i64 -> {L1}
      %pad = arith.constant -2 : i16
      %true = arith.constant true
      %false = arith.constant false
      %i = arith.constant 3 : index
      pto.mte_gm_ub %b, %ub, %0, %512 nburst(%1, %0, %0) : {IN}
      {body}
      pto.mte_ub_gm %ub, %b, %512 nburst(%1, %0, %0) : {OUT}"""
    constants = "\n".join(f"%{each} = arith.constant {each} : i64" for each in sorted(set(re.findall(r"%(\d+)", body))))
    return f"func.func @kernel(%a: {GM}, %b: {GM}) {{\n{constants}{body}\nreturn\n}}"


def run(body, vec=0):
    """`%a`, which starts as 0, 1, 2, ..., and vec as rows of one block."""
    a, b = np.arange(256, dtype=np.int16), np.zeros(256, np.int16) + vec
    assert run_text(kernel(body), a, b, arch="a5", backend="vpto") == []
    return a, b.reshape(16, 16)


COUNTING = np.arange(256, dtype=np.int16)
RAW_IN = f"{GM}, {UB}, {FIVE}, i1, i64, i64, i64"


@pytest.mark.parametrize(
    "body",
    [
        "pto.mte_gm_ub %a, %ub, %0, %4 nburst(%2, %10, %32) loop(%2, %40, %64) loop(%2, %200, %256) pad(%pad, %1, %2)"
        f" : {IN}, pad i16, i64, i64",
        f"""pto.set_mov_pad_val %pad : i16
        pto.set_loop_size_outtoub %2, %2 : i64, i64
        pto.set_loop1_stride_outtoub %40, %64 : i64, i64
        pto.set_loop2_stride_outtoub %200, %256 : i64, i64
        pto.copy_gm_to_ubuf %a, %ub, %0, %2, %4, %1, %2, %true, %0, %10, %32 : {RAW_IN}""",
    ],
    ids=["grouped", "raw"],
)
def test_a_load_loops_from_the_inside_out_and_pads_each_burst_to_its_block(body):
    expected = np.zeros((16, 16))
    for row, first in zip((0, 1, 2, 3, 8, 9, 10, 11), (0, 5, 20, 25, 100, 105, 120, 125), strict=True):
        expected[row] = [-2, first, first + 1, *[-2] * 13]
    assert_array_equal(run(body)[1], expected)


@pytest.mark.parametrize(
    "body",
    [
        f"pto.mte_ub_gm %ub, %a, %2 nburst(%2, %32, %2) loop(%2, %64, %6) : {OUT}",
        f"""pto.set_loop_size_ubtoout %1, %2 : i64, i64
        pto.set_loop2_stride_ubtoout %64, %6 : i64, i64
        pto.copy_ubuf_to_gm %ub, %a, %0, %2, %2, %0, %2, %32 : {UB}, {GM}, {FIVE}, i64""",
    ],
    ids=["grouped", "raw"],
)
def test_a_store_writes_only_its_bursts(body):
    assert run(body, -COUNTING)[0][:6].tolist() == [0, -16, 2, -32, -48, 5]


@pytest.mark.parametrize(
    "body",
    [
        f"pto.mte_ub_ub %ub, %far, %1 nburst(%2, %2, %1) : {UB}, {UB}, i64, i64, i64, i64",
        f"pto.copy_ubuf_to_ubuf %ub, %far, %0, %2, %1, %2, %1 : {UB}, {UB}, {FIVE}",
        f"""pto.mte_ub_l1 %ub, %l1, %1 nburst(%2, %2, %0) : {UB}, {L1}, i64, i64, i64, i64
        pto.mte_l1_ub %l1, %far, %1 nburst(%2, %0, %1) : {L1}, {UB}, i64, i64, i64, i64""",
        f"""pto.copy_ubuf_to_cbuf %ub, %l1, %0, %2, %1, %2, %0 : {UB}, {L1}, {FIVE}
        pto.copy_cbuf_to_ubuf %l1, %far, %0, %2, %1, %0, %1 : {L1}, {UB}, {FIVE}""",
    ],
)
def test_copies_on_chip_count_blocks_and_gaps(body):
    assert (run(body, COUNTING)[1][8:12, 0] // 16).tolist() == [0, 9, 3, 11]


@pytest.mark.parametrize(("name", "expected"), [("add", [4, 5, 6, 7]), ("max", [2, 2, 2, 3]), ("min", [0, 1, 2, 2])])
def test_atomic_bursts_to_one_place_each_see_the_one_before(name, expected):
    body = f"""pto.set_atomic_s16
      pto.set_atomic_{name}
      pto.mte_ub_gm %ub, %a, %8 nburst(%2, %32, %0) : {OUT}
      pto.set_atomic_none"""
    a, vec = run(body, 2)
    assert a[:4].tolist() == expected
    assert (vec == 2).all()


def test_restoring_ctrl_ends_the_atomic_mode():
    body = "%old = pto.get_ctrl : i64\npto.set_atomic_s16\npto.set_atomic_add\npto.set_ctrl %old : i64"
    assert (run(body, 2)[1] == 2).all()


def test_bits_of_ctrl():
    body = f"""%high = pto.sbitset1 %6, %63 : i64, i64 -> i64
      pto.set_ctrl %high : i64
      %read = pto.get_ctrl : i64
      %word = pto.sbitset0 %read, %1 : i64, i64 -> i64
      %words = pto.castptr %a : {GM} -> !pto.ptr<i64, gm>
      pto.st_dev %word, %words[%i] : !pto.ptr<i64, gm>, i64"""
    assert run(body)[0].view(np.uint64)[3] == 2**63 + 4


@pytest.mark.parametrize("load", ["load", "ld_dev"])
def test_scalar_offsets_count_elements(load):
    body = f"""%x = pto.{load} %a[%i] : {GM} -> i16
      pto.store %x, %far[%i] : {UB}, i16
      pto.dcci %far "SINGLE_CACHE_LINE", "CACHELINE_UB" : {UB}
      pto.dsb #pto.dsb_mem<UB>"""
    assert run(body)[1][8, :5].tolist() == [0, 0, 0, 3, 0]


ODD = f"%odd = pto.addptr %ub, %i : {UB} -> {UB}\n"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f"{ODD}pto.mte_gm_ub %a, %odd, %0, %2 nburst(%1, %0, %0) : {IN}", "destination at byte 6 of vec"),
        (f"pto.mte_ub_gm %ub, %a, %2 nburst(%2, %8, %8) : {OUT}", "source stride 8 in vec"),
        (f"pto.mte_ub_gm %ub, %a, %65536 nburst(%1, %0, %0) : {OUT}", "its field of 16 bits"),
        (f"pto.mte_ub_gm %ub, %a, %32 nburst(%2, %32, %512) : {OUT}", "writes out of bounds"),
        (f"pto.set_atomic_f32\npto.mte_ub_gm %ub, %a, %2 nburst(%1, %0, %0) : {OUT}", "not whole elements"),
        (f"pto.copy_gm_to_ubuf %a, %ub, %0, %1, %4, %0, %0, %true, %0, %0, %0 : {RAW_IN}", "before any"),
        (f"pto.copy_gm_to_ubuf %a, %ub, %0, %1, %4, %1, %0, %false, %0, %0, %0 : {RAW_IN}", "without data_select_bit"),
        ("%x = pto.sbitset1 %0, %64 : i64, i64 -> i64\npto.set_ctrl %x : i64", "bits 0 to 63"),
        ("pto.set_ctrl %448 : i64", "reserved atomic mode"),
    ],
)
def test_a_run_stops_at_what_the_hardware_cannot_do(body, message):
    buffers = np.zeros((2, 256), np.int16)
    assert message in run_error(kernel(body), *buffers, arch="a5", backend="vpto").message


def cast(dtype, space):
    return f"%p = pto.castptr %0 : i64 -> !pto.ptr<{dtype}, {space}>\n"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f"pto.mte_gm_ub %ub, %ub, %0, %2 nburst(%1, %0, %0) : {UB}, {UB}", "source to point to gm"),
        (f"pto.mte_ub_l1 %ub, %ub, %1 nburst(%1, %0, %0) : {UB}, {UB}, i64, i64, i64, i64", "destination to point"),
        (f"{cast('f32', 'ub')}pto.mte_ub_gm %p, %a, %2 nburst(%1, %0, %0) : !pto.ptr<f32, ub>, {GM}", "element size"),
        (f"pto.mte_gm_ub %a, %ub, %2 nburst(%1, %0, %0) : {IN}", "expected the operands"),
        (f"pto.mte_gm_ub %a, %ub, %0, %2 nburst(%1, %0, %0) loop(%1, %0) : {IN}", "expected 3 operands"),
        (f"pto.mte_gm_ub %a, %ub, %0, %2 nburst(%1, %0, %0) pad(%pad, %0) : {IN}", "expected 1 or 3 operands"),
        (f"pto.mte_gm_ub %a, %ub, %0, %2 nburst(%1, %0, %0) pad(%0) : {IN}, pad i64", "8, 16 or 32 bits"),
        (f"pto.mte_gm_ub %a, %ub, %0, %2 nburst(%1, %0, %0) : {IN}, i32", "expected i64"),
        ("pto.set_mov_pad_val %true : i1", "8, 16 or 32 bits"),
        (f"%x = pto.load %a[%i] : {GM} -> f16", "ptr's element type"),
        ("%x = pto.load %0[%i] : i64 -> i64", "a pointer or a memref"),
        (f"pto.st_dev %pad, %ub[%i] : {UB}, i16", "requires GM pointer"),
        (f"{cast('f32', 'gm')}%x = pto.ld_dev %p[%i] : !pto.ptr<f32, gm> -> f32", "i8, i16, i32 or i64"),
        (f"%x = pto.ld_dev %a[%i] {{l1cache = 1}} : {GM} -> i16", "does not accept l1cache"),
        (f'pto.dcci %l1 "SINGLE_CACHE_LINE" : {L1}', "gm or ub"),
        ('pto.dsb "L2"', "ALL, DDR, UB, SEQ"),
    ],
)
def test_the_verifier_refuses(body, message):
    assert message in error_of(kernel(body), arch="a5", passes="", emit_ir=True).message
