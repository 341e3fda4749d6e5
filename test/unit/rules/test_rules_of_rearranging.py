"""The rules of reductions, broadcasts and rearrangements."""

import pytest

from support.terse import (
    assert_accepted,
    assert_doubted,
    assert_refused,
    through_window,
)

NZ = "blayout=col_major, slayout=row_major"
TILES = {
    "long": "vec, 16x128xf32",
    "tall": "vec, 32x64xf32",
    "blocks": "vec, 16x8xf32",
    "few": "vec, 8x8xf32",
    "ragged": "vec, 16x3xf32",
    "row_shorts": "vec, 1x64xi16",
    "row_turned": "vec, 1x64xf32, blayout=col_major",
    "pairs": "vec, 1x128xf32",
    "picks": "vec, 1x16xi32",
    "counts": "vec, 16x8xi32, valid=16x1",
    "no_counts": "vec, 16x8xi32, valid=16x0",
    "room": "vec, 16x128xi32",
    "words": "vec, 16x64xui16",
    "doubles": "vec, 16x64xui32",
    "prefix": "vec, 16x1xui8, blayout=col_major",
    "short_prefix": "vec, 16x1xui8, valid=8x1, blayout=col_major",
    "prefixes": "vec, 1x64xui8",
    "narrow_prefixes": "vec, 1x32xui8",
    "bins": "vec, 16x256xui32",
    "few_bins": "vec, 8x256xui32",
    "nz": f"mat, 16x64xf32, {NZ}",
    "short_nz": f"mat, 8x64xf32, {NZ}",
}
TYPES = {
    **{name: f"!pto.tile_buf<{text}>" for name, text in TILES.items()},
    "gm_ints": "!pto.partition_tensor_view<16x64xi32>",
    "part_f16": "!pto.partition_tensor_view<16x64xf16>",
    "small_part": "!pto.partition_tensor_view<8x64xf32>",
    "taken": "vector<4xi16>",
}
ROW, ELEM = "coalesce = #pto<coalesce row>", "coalesce = #pto<coalesce elem>"


def two_outputs(name, inputs, outputs, attributes=""):
    def typed(names):
        return f"{', '.join(f'${each}' for each in names.split())} : {', '.join(f'!{each}' for each in names.split())}"

    return f"pto.{name} ins({typed(inputs)}) outs({typed(outputs)}) {attributes}"


def compare(inputs="t picks room", outputs="ints picks", mode="eq"):
    return two_outputs("tgather", inputs, outputs, f"{{cmpMode = #pto<cmp {mode}>}}")


def merge(inputs, dst):
    return two_outputs("tmrgsort", inputs, f"{dst} taken")


def masked(name, src, dst, axis="row", pattern="P0101"):
    mask = f"{{maskPattern = #pto.mask_pattern<{pattern}>}}"
    return f'pto.{name} ins(${src}, {mask} : !{src}, "{axis}") outs(${dst} : !{dst})'


def atomic(inputs, table, mode):
    return f"mscatter {inputs} -> {table} {{{ELEM}, scatterAtomicOp = #pto<scatter_atomic_op {mode}>}}"


REFUSED = [
    ("trowsum turned t -> col", "src to use the row_major blayout"),
    ("trowsum zz t -> col", "src to use the none_box slayout"),
    ("trowsum upper t -> col", "same valid rows"),
    ("trowsum t t -> turned", "col_major dst to have one column"),
    ("trowsum t t -> t", "one valid column, not 64"),
    ("trowmax t t -> no_col", "one valid column, not 0"),
    ("tcolmax turned -> row", "row_major blayout"),
    ("tcolmax zz -> row", "none_box slayout"),
    ("tcolmax narrow -> row", "same valid columns"),
    ("tcolsum t block -> row {isBinary = true}", "tmp to have at least 64 columns"),
    ("texpands x -> acc", "vec or mat address space"),
    ("texpands x -> longs", "not i64"),
    ("texpands t -> t", "scalar to be an integer or a float"),
    ("texpands x -> turned", "row_major blayout"),
    ("trowexpand col -> zz", "none_box slayout"),
    ("trowexpand col -> upper", "same valid rows"),
    ("trowexpand col -> hollow", "valid sizes to be both 0 or neither"),
    ("tcolexpand row -> narrow", "same valid columns"),
    ("trowexpandmul t col -> turned", "dst to use the row_major blayout"),
    ("trowexpandmul upper col -> upper", "src0 and src1 to have the same valid rows"),
    ("tcolexpandmul upper row -> t", "src0 and dst to have the same valid rows"),
    ("tcolexpandmul t block -> t", "src1 and dst to have the same valid columns"),
    ("tci i -> shorts", "start and dst to have the same element type"),
    ("tci i -> col_ints", "more than one column"),
    ("tci i row -> ints", "at least 768 bytes"),
    ("ttrans turned t -> t", "row_major blayout"),
    ("tconcat t upper -> t", "same valid rows"),
    ("tconcat t narrow -> t", "joins 96 valid columns, but dst has only 64"),
    ("a5: tconcat turned t -> t", "row_major blayout"),
    ("tgather t shorts shorts -> t", "indices's element type to be i32"),
    ("tgather t ints t -> t", "indices and tmp to have the same element type"),
    ("tgather t ints upper_ints -> t", "indices and tmp to have the same valid rows"),
    ("tsort32 row row -> row", "idx's element type to be i32"),
    ("tsort32 turned ints -> t", "row_major blayout"),
    ("tmrgsort t i -> t", "src0 to have one row, not 16"),
    ("%length = arith.constant 32 : i32; tmrgsort row length -> row", "multiple of 64, not 32"),
    ("trowmax t half -> col", "src and tmp to have the same element type"),
    ("trowprod t crumb -> col", "tmp to hold at least 32 bytes"),
    ("trowsum hollow t -> col", "src's valid sizes to be non-zero"),
    ("trowargmax t t -> col", "dst's element type to be i32"),
    ("trowargmax empty t -> col_ints", "src's valid sizes to be non-zero"),
    ("trowargmax t half -> col_ints", "src and tmp to have the same element type"),
    ("trowargmax t few -> col_ints", "at least 16 valid rows on a3, not 8"),
    ("trowargmin t col -> col_ints", "at least 32 valid rows on a3, not 16"),
    ("trowargmin long blocks -> col_ints", "at least 16 valid columns on a3, not 8"),
    ("a5: tcolprod bytes -> bytes", "not i8"),
    ("a5: tcolmax hollow -> hollow", "src's valid sizes to be non-zero"),
    ("tcolargmax t t -> row", "dst's element type to be i32"),
    ("tcolargmax t t -> ints", "one valid row, not 16"),
    ("tcolargmax t half -> row_ints", "src and tmp to have the same element type"),
    ("tcolargmin t block -> row_ints", "at least 16 valid columns on a3, not 8"),
    ("trowexpand no_col -> t", "src's valid sizes to be non-zero"),
    ("trowexpandmax t narrow -> t", "they are 16x64 and 16x32"),
    ("trowexpandadd narrow col -> t", "they are 16x32 and 16x1"),
    ("trowexpandadd t blocks t -> t", "tmp on a3 only when the per-row source is col_major"),
    ("trowexpandmin t col row -> t", "tmp to hold at least 512 bytes, not 256"),
    ("trowexpandmin t col half -> t", "src0 and tmp to have the same element type"),
    ("trowexpandexpdif ints col_ints -> ints", "not i32"),
    ("trowexpanddiv t col -> t {precisionType = #pto<div_precision high_precision>}", "expects tmp when"),
    ("tcolexpanddiv ints row_ints -> ints", "f16 or f32 on a3"),
    ("tci i half -> ints", "tmp's element type to be i32 or f32"),
    ("tci i turned -> ints", "tmp to use the row_major blayout"),
    ("a5: ttrans ragged -> t", "a row of src to be a multiple of 32 bytes, not 12"),
    ("tconcatidx t t col_ints col_ints -> long", "src0Idx to use the row_major blayout"),
    ("tconcatidx t t counts shorts -> long", "src0Idx and src1Idx to have the same element type"),
    ("tconcatidx t t t t -> long", "src0Idx's element type"),
    ("tconcatidx t t counts upper_ints -> long", "src0 and src1Idx to have the same valid rows"),
    ("tconcatidx t t counts no_counts -> long", "at least one valid column"),
    ("ttri i -> turned", "row_major blayout"),
    ("ttri i -> brain", "not bf16"),
    ("ttri i -> t {upperOrLower = 2 : i32}", "0 (lower) or 1 (upper), not 2"),
    ("trandom i i i i i i -> ints", "only supported on a5"),
    ("a5: trandom i i i i i i -> t", "element type to be i32"),
    ("a5: trandom i i i i i i -> col_ints", "row_major blayout"),
    ("a5: trandom i i i i i i -> ints {rounds = 0 : i32}", "7 or 10, not 0"),
    ("thistogram words prefix -> bins", "only supported on a5"),
    ("a5: thistogram words prefix -> bins {byte = 4 : i32}", "range [0, 3], not 4"),
    ("a5: thistogram words prefix -> bins {byte = 0 : i32, isMSB = true}", "conflicting"),
    ("a5: thistogram words prefix -> bins {byte = 3 : i32}", "byte to be 0 or 1"),
    ("a5: thistogram shorts prefix -> bins", "ui16 or ui32, not i16"),
    ("a5: thistogram words bytes -> bins", "ui8, not i8"),
    ("a5: thistogram words prefix -> few_bins", "src and dst to have the same valid rows"),
    ("a5: thistogram words prefix -> doubles", "at least 256 valid columns, not 64"),
    ("a5: thistogram words prefixes -> bins", "one col_major column"),
    ("a5: thistogram words short_prefix -> bins", "src and idx to have the same valid rows"),
    ("a5: thistogram doubles prefix -> bins", "idx to use the row_major blayout"),
    ("a5: thistogram doubles narrow_prefixes -> bins", "same valid columns"),
    ("a5: thistogram doubles prefixes -> bins", "a row for each byte above byte 1"),
    ("tgather t ints -> t", "both indices and tmp on a3"),
    ("tgather t -> t", "exactly one of"),
    ("tgather t ints ints -> t {maskPattern = #pto.mask_pattern<P1111>}", "exactly one of"),
    ("tgather t ints ints -> t {offset = 1 : i32}", "offset only with kValue"),
    ('tgather t ints ints -> t {axis = "row"}', "axis only with maskPattern"),
    ("tgather flat ints ints -> t", "src in the vec address space"),
    ("tgather half ints ints -> t", "src and dst to have the same element type"),
    (masked("tgather", "long", "t", "depth"), 'the axis "row" or "col"'),
    (masked("tgather", "long", "turned"), "dst to use the row_major blayout"),
    (masked("tgather", "long", "half"), "same element size"),
    (masked("tgather", "bytes", "bytes"), "on a3, not i8"),
    (compare("t picks"), "ins(src, kValue, tmp)"),
    (compare(mode="lt"), "eq or gt, not lt"),
    (compare("ints picks room", mode="gt"), "i32 on a3 only when cmpMode is eq"),
    (compare("shorts picks room"), "on a3, not i16"),
    (compare("turned picks room"), "row_major blayout"),
    (compare(outputs="t picks"), "dst's element type to be i32"),
    (compare("t row room"), "kValue's element type"),
    (compare("t p room"), "kValue to be a scalar or a tile"),
    ("tgatherb t ints -> turned", "row_major blayout"),
    ("tgatherb t ints -> longs", "not i64"),
    ("tscatter t -> t", "exactly one of"),
    ("tscatter t shorts -> t", "indexes's element type to be i32"),
    ("tscatter bytes ints -> bytes", "indexes's element type to be i16"),
    ("tscatter t ints -> upper", "dst's valid shape to cover src's"),
    (masked("tscatter", "t", "long", pattern="P0010"), "dst's valid shape to be 16x256"),
    (masked("tscatter", "t", "long", "col"), "dst's valid shape to be 32x64"),
    (
        through_window("long", 16, 64, "vec, 16x64xf32", "pto.tscatter ins($t, $ints : !t, !ints) outs(%w : WINDOW)"),
        "narrower than its parent",
    ),
    ("tmrgsort row i -> row {exhausted = true}", "blockLen with one source only"),
    ("tmrgsort row row i -> row", "blockLen with one source only"),
    ("tmrgsort row_turned i -> row", "row_major blayout"),
    ("tmrgsort row row pairs -> pairs", "vector<4xi16> after dst"),
    (merge("row pairs", "pairs"), "2 to 4 sources, not 1"),
    (merge("row row row row row pairs", "pairs"), "2 to 4 sources, not 5"),
    (merge("row row_shorts pairs", "pairs"), "src0 and src1 to have the same element type"),
    (merge("row row t pairs", "pairs"), "src2 to have one row"),
    (merge("row row row", "pairs"), "tmp.cols >= dst.cols, not 64 and 128"),
    ("mgather part picks -> t", "requires attribute 'coalesce'"),
    (f"mgather part picks -> half {{{ROW}}}", "mem and dst to have the same element type"),
    (f"mgather part_f8 picks -> tiny {{{ROW}}}", "on a3, not f8E5M2"),
    (f"mgather part row -> t {{{ROW}}}", "idx's element type to be i32"),
    (f"mgather part picks -> acc {{{ROW}}}", "vec or mat address space"),
    (f"mgather part picks -> turned {{{ROW}}}", "row_major blayout"),
    (f"mgather part picks -> zz {{{ROW}}}", "none_box slayout"),
    (f"mgather part ints -> t {{{ROW}}}", "1x16 or 16x1, not 16x64"),
    (f"mgather part upper_ints -> t {{{ELEM}}}", "idx and dst to have the same valid rows"),
    (f"mgather part gm_ints -> t {{{ELEM}}}", "idx to be a vec tile"),
    (f"mgather part ints part -> t {{{ELEM}}}", "takes scratch when, and only when"),
    (f"mgather part gm_ints -> nz {{{ELEM}}}", "takes scratch when, and only when"),
    (f"mgather part picks -> nz {{{ROW}}}", "not a tile_buf"),
    (f"mgather part gm_ints -> flat {{{ROW}}}", "blayout=col_major, slayout=row_major"),
    (f"mgather part gm_ints -> short_nz {{{ROW}}}", "whole boxes of 16x8"),
    (f"mgather part gm_ints part_f16 -> nz {{{ELEM}}}", "dst and scratch to have the same element type"),
    (f"mgather part gm_ints small_part -> nz {{{ELEM}}}", "at least 1024 elements, not 512"),
    (
        "%v = pto.make_tensor_view $p, shape = [$n, $n], strides = [$n, $n] {layout = #pto.layout<dn>} : !view; "
        "pto.mscatter ins($t, $picks : !t, !picks) outs(%v : !view)",
        "nd layout, not dn",
    ),
    ("mscatter t ints -> part {scatterOob = #pto<scatter_oob skip>}", "expects coalesce when"),
    (f"mscatter t ints -> part {{{ELEM}, scatterConflict = #pto<scatter_conflict last>}}", "only on a5"),
    ("mscatter t upper_ints -> part", "idx and src to have the same valid rows"),
    (atomic("bytes ints", "part_i8", "add"), "i32, f16 or f32 for atomic add, not i8"),
    (atomic("half ints", "part_f16", "max"), "i32 or f32 for atomic max, not f16"),
]

DOUBTED = [
    ("tcolsum t row -> row {isBinary = true}", "8 rows of partial sums to a tmp that has 1"),
    ("tcolargmax ints ints -> row_ints", "a3's library builds only for"),
    ("tcolargmax t row -> row_ints", "writes 512 bytes to a tmp that holds 256"),
    ("a5: tcolargmax ints block -> row_ints", None),
    ("trowexpandmul t narrow -> t", "they are 16x64 and 16x32"),
    ("trowexpandsub blocks t -> t", None),
    (compare("t x room"), "scalar kValue"),
    (compare("t picks ints"), "writes 5184 bytes to a tmp that holds 4096"),
    (compare(), None),
    (masked("tgather", "t", "t"), "src's valid shape to be 16x128"),
    (masked("tgather", "t", "narrow"), "writes the rows end to end"),
    (masked("tgather", "tall", "t", "col"), "past the end of dst"),
    ("a5: " + masked("tgather", "tall", "t", "col"), None),
    ("tgatherb t shorts -> t", "offsets of i16"),
    (merge("row row row", "row"), "merges 128 columns into a tmp that has 64"),
    ("mscatter t col_ints -> part", "wants them in one row"),
    ("a5: mscatter t counts -> part", "reads them end to end"),
    ("a5: mscatter t col_ints -> part", None),
    (atomic("t ints", "part", "min"), "atomic min, which a3's library does not have"),
    ("a5: " + atomic("t ints", "part", "min"), None),
]

ACCEPTED = [
    "trowsum t t -> empty_col",
    "trowexpand col -> empty",
    "trowexpandmul t col -> empty",
    "a5: tcolsum empty -> empty",
    "trowargmax long long -> col_ints",
    "a5: trowargmax long block -> col_ints",
    "a5: trowexpandadd t blocks block -> t",
    "a5: tgather t shorts -> t",
    "a5: thistogram doubles prefix -> bins {byte = 3 : i32}",
    masked("tgather", "t", "ints", pattern="P1111"),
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
