"""What reductions, broadcasts and rearrangements tell the planner and the sync inserter."""

import pytest

from ptoas.dialects.pto.effects import FlagId, Padded, Role
from ptoas.dialects.pto.target import Pipe
from support.terse import last_op

TYPES = {
    "long": "!pto.tile_buf<vec, 16x128xf32>",
    "blocks": "!pto.tile_buf<vec, 16x8xf32>",
    "turned_t": "!pto.tile_buf<vec, 64x16xf32>",
    "part_turned": "!pto.tile_buf<vec, 64x16xf32, valid=64x8>",
    "pairs": "!pto.tile_buf<vec, 1x128xf32>",
    "runs": "!pto.tile_buf<vec, 1x256xf32>",
    "any_rows": "!pto.tile_buf<vec, 16x64xf32, valid=?x64>",
    "any_cols": "!pto.tile_buf<vec, 16x64xf32, valid=16x?>",
    "any_col": "!pto.tile_buf<vec, 16x1xf32, valid=?x1, blayout=col_major>",
    "any_depth": "!pto.tile_buf<left, 16x16xf16, valid=16x?, slayout=row_major>",
    "any_left": "!pto.tile_buf<left, 16x16xf16, valid=?x16, slayout=row_major>",
    "any_acc": "!pto.tile_buf<acc, 16x16xf32, valid=?x16, blayout=col_major, slayout=row_major, fractal=1024>",
    "picks": "!pto.tile_buf<vec, 1x16xi32>",
    "one": "!pto.tile_buf<vec, 1x8xf32, valid=1x1>",
    "one_int": "!pto.tile_buf<vec, 1x8xi32, valid=1x1>",
}
ROW, ELEM = "{coalesce = #pto<coalesce row>}", "{coalesce = #pto<coalesce elem>}"
RUNS_OF = "%length = arith.constant {} : i32; "


def row_maxima(rows):
    """Into a column with %n valid rows."""
    tiles = f"%s = pto.alloc_tile valid_row = {rows} : !any_rows; %d = pto.alloc_tile valid_row = $n : !any_col"
    return f"{tiles}; pto.trowmax ins(%s, $t : !any_rows, !t) outs(%d : !any_col)"


@pytest.mark.parametrize(
    ("case", "inputs"),
    [
        ("trowexpandmul t col -> t", ("src0",)),
        ("trowexpandsub col t -> t", ("src1",)),
        ("trowexpandmax blocks t -> t", ("src1",)),
        ("trowexpandmul open col -> open", ("src0",)),
        ("trowexpandadd open open -> open", ()),
        ("tcolexpanddiv t row -> t", ("src0",)),
        ("trowexpand t -> t", ()),
        ("tcolexpand t -> t", ()),
        ("tgatherb t ints -> t", ()),
        ("tscatter t ints -> t", ()),
    ],
)
def test_only_the_full_size_source_may_share_dst(case, inputs):
    op, arch = last_op(case, TYPES)
    assert op.in_place_inputs(arch) == inputs


@pytest.mark.parametrize(
    ("case", "fills"),
    [
        ("texpands x -> t", True),
        ("trowsum t t -> col", True),
        ("trowsum t t -> open", False),
        ("tcolmax t -> row", True),
        ("tcolmax t -> t", False),
        ("tci i -> row_ints", True),
        ("tci i -> ints", False),
        ("ttrans t t -> turned_t", True),
        ("ttrans upper t -> turned_t", False),
        ("tconcat t t -> long", True),
        ("tconcat t narrow -> long", False),
        ("tconcatidx t t ints ints -> long", False),
        ("tsort32 row row_ints -> pairs", True),
        ("tmrgsort runs i -> runs", False),
        (RUNS_OF.format(64) + "tmrgsort runs length -> runs", True),
        (RUNS_OF.format(128) + "tmrgsort runs length -> runs", False),
        (RUNS_OF.format(64) + "tmrgsort row length -> runs", False),
        ("trowmax any_rows t -> col", False),
        ("trowmax any_cols t -> col", False),
        ("tcolmax any_rows -> row", False),
        ("tcolmax any_cols -> row", False),
        (row_maxima("$n"), True),
        (row_maxima("%c8"), False),
        ("tmatmul left right -> acc", True),
        ("tmatmul any_depth right -> acc", False),
        ("tgemv any_left right -> any_acc", False),
        ('tscatter t -> t {maskPattern = #pto.mask_pattern<P1111>, axis = "row"}', True),
        ('tscatter any_rows -> t {maskPattern = #pto.mask_pattern<P1111>, axis = "row"}', False),
        ('tgather t -> narrow {maskPattern = #pto.mask_pattern<P0101>, axis = "row"}', False),
        ("tquant t col -> bytes {quant_type = #pto<quant_type INT8_SYM>}", True),
        ("a5: tquant any_rows col -> bytes {quant_type = #pto<quant_type INT8_SYM>}", False),
        ("tgather t ints ints -> t", True),
        ('tgather long -> t {maskPattern = #pto.mask_pattern<P0101>, axis = "row"}', True),
        ('tgather long -> t {maskPattern = #pto.mask_pattern<P0001>, axis = "row"}', False),
    ],
)
def test_an_op_fills_dst_only_if_it_writes_every_valid_element(case, fills):
    op, arch = last_op(case, TYPES)
    assert op.fills(arch) is fills


@pytest.mark.parametrize(
    ("case", "pipes"),
    [
        ("tscatter t ints -> t", "V S"),
        ("a5: tscatter t ints -> t", "V"),
        ("tconcatidx t t ints ints -> long", "S V"),
        ("a5: tconcatidx t t ints ints -> long", "V"),
        (f"mgather part picks -> t {ROW}", "S MTE2"),
        (f"mgather part ints -> t {ELEM}", "S"),
        (f"a5: mgather part picks -> t {ROW}", "V"),
        ("mscatter t picks -> part", "S MTE3"),
        ("mscatter t ints -> part", "S"),
        ("a5: mscatter t ints -> part", "V"),
    ],
)
def test_pipes(case, pipes):
    op, arch = last_op(case, TYPES)
    assert [pipe.name for pipe in op.pipes(arch)] == pipes.split()


@pytest.mark.parametrize(
    ("case", "has_loop"),
    [
        ("trowsum t t -> col", False),
        ("trowsum ints ints -> col_ints", True),
        ("trowprod t t -> col", True),
        ("a5: trowprod t t -> col", False),
        ("trowargmax t t -> col_ints", True),
        ("trowexpand col -> blocks", False),
        ("trowexpand col -> t", True),
        ("ttrans t t -> turned_t", False),
        ("ttrans upper t -> turned_t", True),
        (f"a5: mgather part one_int -> one {ELEM}", True),
        (f"a5: mgather part ints -> t {ELEM}", False),
    ],
)
def test_a_scalar_loop_takes_a_flag(case, has_loop):
    op, arch = last_op(case, TYPES)
    assert (FlagId(Pipe.V, Pipe.S, 0) in op.library_flags(arch)) is has_loop


@pytest.mark.parametrize(("prefix", "uses_scratch"), [("", True), ("a5: ", False)])
def test_scratch_counts_whole_and_only_where_it_is_used(prefix, uses_scratch):
    op, arch = last_op(f"{prefix}trowprod t upper -> col", TYPES)
    assert [target for target, role in op.accesses(arch) if role is Role.SCRATCH] == [Padded(op.tmp)] * uses_scratch


@pytest.mark.parametrize("case", ["tgather t ints -> t", "trowargmin long -> col_ints", "tcolargmax t -> row_ints"])
def test_a5_gets_one_block_for_a_scratch_that_it_does_not_use(case):
    op, arch = last_op(f"a5: {case}", TYPES)
    assert op.missing_scratch(arch).size_bytes == 32


@pytest.mark.parametrize(("bounds", "writers"), [("clamp", [Pipe.MTE2]), ("zero", [Pipe.S, Pipe.MTE2])])
def test_the_scalar_unit_clears_rows_out_of_bounds(bounds, writers):
    op, arch = last_op(f"mgather part picks -> t {ROW[:-1]}, gatherOob = #pto<gather_oob {bounds}>}}", TYPES)
    assert [phase.pipe for phase in op.phases(arch) if (op.dst, Role.WRITE) in phase.accesses] == writers


@pytest.mark.parametrize(("dst", "is_padded"), [("turned_t", False), ("part_turned", True)])
def test_a_transpose_may_write_past_a_smaller_valid_shape(dst, is_padded):
    op, arch = last_op(f"a5: ttrans t -> {dst}", TYPES)
    assert ((Padded(op.dst), Role.WRITE) in op.accesses(arch)) is is_padded
