"""What the vector unit's loads, stores and masks do to vec."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ptoas.dialects.diagnostics import CompileError
from support.vector_scopes import BEFORE, Run, with_bytes

U16, U32 = BEFORE.view(np.uint16), BEFORE.view(np.uint32)
LOAD = "%v = pto.vlds %p[#0] : P -> V\n"


def store(name, at=1024):
    return f"\npto.vsts {name}, %p[#{at}], %all : V, P, M\n"


def store_mask(name, bits=8, at=1024):
    return f'\npto.psts {name}, %p[#{at}], "NORM" : !pto.mask<b{bits}>, P, index\n'


def packed(flags):
    return np.packbits(flags, bitorder="little")


def mask_image(lanes, bits):
    flags = np.zeros(256, bool)
    flags[np.array(lanes, int) * (bits // 8)] = True
    return packed(flags)


@pytest.mark.parametrize(
    ("dist", "at", "wanted"),
    [
        ("NORM", 32, BEFORE[32:288]),
        ("BRC_B8", 3, BEFORE[3:4].repeat(256)),
        ("BRC_B16", 6, U16[3:4].repeat(128)),
        ("BRC_B32", 12, U32[3:4].repeat(64)),
        ("BRC_BLK", 32, np.tile(BEFORE[32:64], 8)),
        ("US_B8", 0, BEFORE[:128].repeat(2)),
        ("US_B16", 0, U16[:64].repeat(2)),
        ("DS_B8", 0, BEFORE[:512:2]),
        ("DS_B16", 0, U16[:256:2]),
        ("UNPK_B8", 0, BEFORE[:128].astype(np.uint16)),
        ("UNPK_B16", 0, U16[:64].astype(np.uint32)),
        ("UNPK_B32", 0, U32[:32].astype(np.uint64)),
        ("UNPK4", 0, BEFORE[:64].astype(np.uint32)),
        ("E2B_B16", 16, U16[8:16].repeat(16)),
        ("E2B_B32", 0, U32[:8].repeat(8)),
    ],
)
def test_load_distributions(dist, at, wanted):
    run = Run(f'%v = pto.vlds %p[#{at}] {{dist = "{dist}"}} : P -> V' + store("%v"))
    assert_array_equal(run.after, with_bytes((1024, wanted)))


@pytest.mark.parametrize(
    ("dist", "bits", "wanted"),
    [
        ("NORM_B8", 8, BEFORE[:10]),
        ("NORM_B16", 16, U16[:10]),
        ("NORM_B32", 32, U32[:10]),
        ("1PT_B8", 8, BEFORE[:1]),
        ("1PT_B32", 32, U32[:1]),
        ("PK_B16", 16, BEFORE[:20:2]),
        ("PK_B32", 32, U16[:20:2]),
        ("PK_B64", 32, U32[:10:2]),
        ("PK4_B32", 32, BEFORE[:40:4]),
    ],
)
def test_store_distributions_under_ten_lanes(dist, bits, wanted):
    mask = f"!pto.mask<b{bits}>"
    body = f'%m = pto.pge_b{bits} "PAT_VL10" : {mask} pto.vsts %v, %p[#1024], %m {{dist = "{dist}"}} : V, P, {mask}'
    assert_array_equal(Run(LOAD + body).after, with_bytes((1024, wanted)))


def test_post_update_goes_to_the_pointer_and_then_moves_it():
    body = """
      %a, %p1 = pto.vlds %p[#16] : P -> V, P
      %b = pto.vlds %p1[#8] : P -> V
      %out = pto.addptr %p, #256 : P -> P
      %out1 = pto.vsts %a, %out[#128], %all : V, P, M -> P
      pto.vsts %b, %out1[#0], %all : V, P, M"""
    assert_array_equal(Run(body, "f32").after, with_bytes((1024, U32[:64]), (1536, U32[24:88])))


@pytest.mark.parametrize(("dist", "width"), [("DINTLV_B8", 1), ("DINTLV_B16", 2), ("DINTLV_B32", 4), ("BDINTLV", 32)])
def test_dual_loads(dist, width):
    run = Run(f'%a, %b = pto.vldsx2 %p[#0], "{dist}" : P, index -> V, V' + store("%a") + store("%b", 1280))
    pairs = BEFORE[:512].reshape(-1, 2, width)
    assert_array_equal(run.after, with_bytes((1024, pairs[:, 0]), (1280, pairs[:, 1])))


def test_a_dual_store_ignores_its_mask():
    body = """%w = pto.uvld %p[#3] : P -> V
      %none = pto.pset_b16 "PAT_ALLF" : M
      pto.vstsx2 %v, %w, %p[#512], "INTLV_B16", %none : V, V, P, index, M"""
    assert_array_equal(Run(LOAD + body, "f16").after, with_bytes((1024, np.stack([U16[:128], U16[3:131]], 1))))


def test_block_strides():
    body = """%m = pto.pset_b8 "PAT_VL40" : M
      %v = pto.vsldb %p, #3:i16, #1:i16, %m : P, i16, i16, M -> V
      pto.vsstb %v, %p, #2:i16, #48:i16, %m : V, P, i16, i16, M"""
    loaded = np.r_[BEFORE[32:64], BEFORE[128:160], np.zeros(192, np.uint8)]
    assert_array_equal(
        Run(body + store("%v")).after, with_bytes((1024, loaded), (1536, loaded[:32]), (1600, loaded[32:40]))
    )


def test_gathers_and_scatters_take_only_active_offsets():
    offsets = np.array([96, 32, 64, *[0xFFFFFFFF] * 61], np.uint32)
    before, zeros = with_bytes((512, offsets)), np.zeros(256, np.uint8)
    start = '%at = pto.vlds %p[#128] : P -> V %m = pto.pset_b32 "PAT_VL3" : M\n'
    for name, wanted in (
        ("vgather2", U32[offsets[:3]]),
        ("vgather2_bc", U32[offsets[:3]]),
        ("vgatherb", BEFORE.reshape(-1, 32)[[3, 1, 2]]),
    ):
        run = Run(f"{start}%v = pto.{name} %p, %at, %m : P, V, M -> V" + store("%v", 256), "ui32", before)
        assert_array_equal(run.after, with_bytes((1024, zeros), (1024, wanted), before=before))
    run = Run(start + LOAD + "pto.vscatter %v, %p, %at, %m : V, P, V, M", "ui32", before)
    assert_array_equal(run.after, with_bytes((384, U32[:1]), (128, U32[1:2]), (256, U32[2:3]), before=before))


def test_bytes_are_gathered_into_and_scattered_from_the_even_lanes():
    before, wide, mask = with_bytes((512, np.array([700, 701], np.uint16))), "!pto.vreg<128xui16>", "!pto.mask<b16>"
    body = f"""%at = pto.vlds %p[#512] : P -> {wide} %m = pto.pset_b16 "PAT_VL2" : {mask}
      %got = pto.vgather2 %p, %at, %m : P, {wide}, {mask} -> {wide}
      pto.vsts %got, %p[#1024], %m : {wide}, P, {mask}
      pto.vscatter %v, %p, %at, %m : V, P, {wide}, {mask}"""
    wanted = with_bytes((1024, BEFORE[700:702].astype(np.uint16)), (700, BEFORE[:4:2]), before=before)
    assert_array_equal(Run(LOAD + body, before=before).after, wanted)


def test_a_scatter_warns_of_different_values_at_one_offset():
    run = Run(LOAD + "%at = pto.vbr #5:i32 : i32 -> V pto.vscatter %v, %p, %at, %all : V, P, V, M", "i32")
    assert "the hardware may keep any of them" in run.warnings[0]


def test_broadcasts():
    body = """%m = pto.pset_b16 "PAT_VL2" : M
      %a = pto.vbr #-2:i16 : i16 -> V
      %b = pto.vdup %v, %m {position = "HIGHEST"} : V, M -> V"""
    run = Run(LOAD + body + store("%a", 512) + store("%b", 640), "ui16")
    top = np.r_[U16[[127, 127]], np.zeros(126, np.uint16)]
    assert_array_equal(run.after, with_bytes((1024, np.full(128, 0xFFFE, np.uint16)), (1280, top)))


@pytest.mark.parametrize(
    ("maker", "bits", "lanes"),
    [
        ('%m = pto.pset_b32 "PAT_ALL" :', 32, range(64)),
        ('%m = pto.pset_b8 "PAT_ALLF" :', 8, []),
        ('%m = pto.pset_b16 "PAT_H" :', 16, range(64, 128)),
        ('%m = pto.pset_b32 "PAT_Q" :', 32, range(48, 64)),
        ('%m = pto.pge_b16 "PAT_M3" :', 16, range(0, 128, 3)),
        ('%m = pto.pge_b32 "PAT_VL128" :', 32, range(64)),
        ("%m = pto.pltm_b16 #2:i16, #261:i32 : i16, i32 ->", 16, range(5)),
        ("%m = pto.pltm_b32 #9:i16, #261:i32 : i16, i32 ->", 32, []),
    ],
)
def test_patterns(maker, bits, lanes):
    run = Run(f"{maker} !pto.mask<b{bits}>" + store_mask("%m", bits))
    assert_array_equal(run.after, with_bytes((1024, mask_image(lanes, bits))))


def test_plt_counts_down_to_zero():
    body = "%m0, %n0 = pto.plt_b32 #70:i32 : i32 -> M, i32"
    body += "".join(f" %m{i + 1}, %n{i + 1} = pto.plt_b32 %n{i} : i32 -> M, i32" for i in range(2))
    run = Run(body + "".join(store_mask(f"%m{i}", 32, 1024 + 32 * i) for i in range(3)), "f32")
    assert_array_equal(run.after, with_bytes((1024, np.array([mask_image(range(n), 32) for n in (64, 6, 0)]))))


X, Y, Z = np.unpackbits(BEFORE[:96], bitorder="little").view(bool).reshape(3, 256)
NONE = np.zeros(128, bool)


@pytest.mark.parametrize(
    ("line", "wanted"),
    [
        ("pand %x, %y, %z : M, M, M", X & Y & Z),
        ("por %x, %y, %z : M, M, M", (X | Y) & Z),
        ("pxor %x, %y, %z : M, M, M", (X != Y) & Z),
        ("psel %x, %y, %z : M, M, M", X & Z | Y & ~Z),
        ("pnot %x, %z : M, M", Z & ~X),
        ("pbitcast %x : M", X),
        ('ppack %x, "HIGHER" : M', np.r_[NONE, X[::2]]),
        ('punpack %x, "LOWER" : M', np.stack([X[:128], NONE], 1)),
        ('pldi %p[#1], "US" : P, index', X[128:].repeat(2)),
        ('pldi %p[#1], "DS" : P, index', np.r_[Y, Z][::2]),
    ],
)
def test_predicate_algebra(line, wanted):
    loads = "".join(f'%{name} = pto.plds %p[#{32 * i}], "NORM" : P, index -> M\n' for i, name in enumerate("xyz"))
    assert_array_equal(Run(f"{loads}%m = pto.{line} -> M" + store_mask("%m")).after, with_bytes((1024, packed(wanted))))


def test_masks_interleave_by_lanes_and_back():
    body = """%a = pto.pset_b32 "PAT_VL2" : M
      %low, %high = pto.pintlv_b32 %a, %all : M, M -> M, M
      %even, %odd = pto.pdintlv_b32 %low, %high : M, M -> M, M
      pto.psti %even, %p[#67], "PK" : M, P, index"""
    low = mask_image([0, 2, *range(1, 64, 2)], 32)
    wanted = with_bytes((1024, low), (1072, mask_image([0, 1], 16)[:16]))
    assert_array_equal(Run(body + store_mask("%low", 32), "f32").after, wanted)


STREAM = """
  %from = pto.addptr %p, #3 : P -> P
  %to = pto.addptr %p, #1029 : P -> P
  %in = pto.vldas %from : P -> A
  %a, %in1, %from1 = pto.vldus %from, %in, #50 : P, A, index -> V, A, P
  %b, %in2 = pto.vldus %from1, %in1 : P, A -> V, A
  %out = pto.init_align : A
  %out1, %to1 = pto.vstus %out, #50:i32, %a, %to : A, i32, V, P -> A, P
  %out2 = pto.vstus %out1, #20:i32, %b, %to1 : A, i32, V, P -> A
"""


def test_a_stream_copies_between_unaligned_addresses():
    run = Run(STREAM + "pto.vstas %out2, %to1, #20:i32 : A, P, i32", races=True)
    assert_array_equal(run.after, with_bytes((1029, BEFORE[3:73])))
    assert run.warnings == []


def test_a_stream_with_no_flush_loses_its_tail():
    run = Run(STREAM)
    assert_array_equal(run.after, with_bytes((1029, BEFORE[3:62])))
    assert "leaves 11 bytes unwritten" in run.warnings[0]


def test_pstu_packs_a_bit_a_lane():
    body = """%m = pto.pset_b32 "PAT_VL9" : M
      %out = pto.init_align : A
      %out1, %p1 = pto.pstu %out, %m, %p : A, M, P -> A, P
      %out2, %p2 = pto.pstu %out1, %all, %p1 : A, M, P -> A, P
      pto.vstas %out2, %p2, #0:i32 : A, P, i32"""
    assert_array_equal(Run(body, "ui32").after, with_bytes((0, np.array([511, 2**64 - 1], np.uint64))))


def test_vstur_appends_what_was_squeezed_and_counts_it_in_ar():
    body = """%m = pto.pset_b32 "PAT_M3" : M
      %to = pto.addptr %p, #257 : P -> P
      pto.sprclr "AR"
      %out = pto.init_align : A
      %end = scf.for %i = #0 to #2 step #1 iter_args(%state = %out) -> (A) {
        %kept = pto.vsqz %v, %m : V, M -> V
        %next = pto.vstur %state, %kept, %to, "POST_UPDATE" : A, V, P -> A
        scf.yield %next : A
      }
      pto.vstar %end, %to : A, P
      pto.sprsti "AR", %p[#100:i32] : P, i32
      pto.sprsts "AR", %p[#500:i32] : P, i32"""
    count = np.array([2 * 22 * 4], np.uint32)
    wanted = with_bytes((1028, np.tile(U32[:64:3], 2)), (400, count), (500, count))
    assert_array_equal(Run(LOAD + body, "ui32").after, wanted)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("%v = pto.vlds %p[#16] : P -> V", "needs an address that is a multiple of 32, not byte 16"),
        ('%v = pto.vlds %p[#2] {dist = "BRC_B32"} : P -> V', "a multiple of 4, not byte 2"),
        (LOAD + store("%v", 1030), "a multiple of 32, not byte 1030"),
        (LOAD + store("%v", -32), "writes out of bounds: bytes -32 to 224 of vec"),
        ("%v = pto.vlds %p[#1048576] : P -> V" + store("%v"), "'pto.vlds' op reads out of bounds"),
        ('%v = pto.vlds %p[#0] {dist = "SPLT4CHN"} : P -> V', "the specification does not say"),
        (
            STREAM + "pto.vstas %out2, %to1, #0:i32 : A, P, i32",
            "at byte 1079 of vec, but its stream stands at byte 1099",
        ),
        (STREAM + "%c, %in3 = pto.vldus %from, %in2 : P, A -> V, A", "but its stream holds the block at 288"),
        (STREAM + "%out3 = pto.vstus %out2, #257:i32, %b, %to : A, i32, V, P -> A", "stores 257 bytes"),
        (STREAM + '%out3 = pto.vstur %out2, %b, %to, "POST_UPDATE" : A, V, P -> A', "needs a pto.vsqz before it"),
    ],
)
def test_faults(body, message):
    with pytest.raises(CompileError) as raised:
        Run(body)
    assert message in raised.value.diagnostic.message
    assert raised.value.diagnostic.position


def test_instructions_are_counted():
    counts = Run("scf.for %i = #0 to #3 step #1 {" + LOAD + "%w = pto.vlds %p[#32] : P -> V" + store("%v") + "}").counts
    assert counts.by_name == {"pto.pset_b8": 1, "pto.vlds": 6, "pto.vsts": 3}
    assert str(counts) == "vector instructions simulated: 10 (loads: 6, stores: 3)"
