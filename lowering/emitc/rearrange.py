"""C++ for the ops that reduce, generate, reorder or sort elements."""

from enum import Enum

from xdsl.ir import SSAValue

from ptoas.dialects.pto import gather, generate, rearrange, reduce, sort, tables
from ptoas.dialects.pto.types import TileBufType
from ptoas.lowering.emitc import spelling
from ptoas.lowering.emitc.tile_ops import tile_arguments
from ptoas.lowering.emitc.writer import Writer, handles, joined


def _types(writer: Writer, *values: SSAValue | None) -> list[str]:
    return [writer.type_of(value, in_full=True) for value in values if value]


def _qualified(*members: Enum) -> list[str]:
    """Python cannot call a member `None`, so that one ends in an underscore."""
    return [f"pto::{spelling.enum(member).removesuffix('_')}" for member in members]


@handles(reduce.TColSumOp)
def _column_sum(writer: Writer, op: reduce.TColSumOp) -> None:
    writer.call("TCOLSUM", tile_arguments(writer, op) + [str(bool(op.isBinary)).lower()] * bool(op.tmp))


@handles(rearrange.TConcatIdxOp)
def _concatenate_by_counts(writer: Writer, op: rearrange.TConcatIdxOp) -> None:
    writer.call("TCONCAT", tile_arguments(writer, op))


@handles(generate.TCIOp)
def _sequence(writer: Writer, op: generate.TCIOp) -> None:
    template = [*_types(writer, op.dst, op.tmp, op.start), str(int(bool(op.descending)))]
    writer.call("TCI", tile_arguments(writer, op), template)


@handles(generate.TTriOp)
def _triangle(writer: Writer, op: generate.TTriOp) -> None:
    writer.call("TTRI", tile_arguments(writer, op), [*_types(writer, op.dst), str(op.side)])


@handles(generate.TRandomOp)
def _random(writer: Writer, op: generate.TRandomOp) -> None:
    words = [f"(uint32_t){writer.operand(word)}" for word in op.inputs()]
    key, counter = writer.names.local("key"), writer.names.local("counter")
    writer.code.add(f"pto::TRandomKey {key} = {{{joined(words[:2])}}};")
    writer.code.add(f"pto::TRandomCounter {counter} = {{{joined(words[2:])}}};")
    writer.call("TRANDOM", [writer[op.dst], key, counter], [str(op.round_count)])


@handles(generate.THistogramOp)
def _histogram(writer: Writer, op: generate.THistogramOp) -> None:
    writer.call("THISTOGRAM", tile_arguments(writer, op), [f"HistByte::BYTE_{op.counted_byte}"])


@handles(sort.TMrgSortOp)
def _merge(writer: Writer, op: sort.TMrgSortOp) -> None:
    if op.excuted is None:
        writer.call("TMRGSORT", tile_arguments(writer, op))
        return
    # The library takes the counts by reference, and a value of the IR never changes.
    counts = writer.names.local("executed")
    writer.code.add(f"pto::MrgSortExecutedNumList {counts} = {writer[op.excuted]};")
    tiles = [writer[tile] for tile in (op.tmp, *op.srcs) if tile]
    template = [*_types(writer, op.dst, op.tmp, *op.srcs), str(bool(op.exhausted)).lower()]
    writer.call("TMRGSORT", [writer[op.dst], counts, *tiles], template)


@handles(gather.TGatherOp)
def _gather(writer: Writer, op: gather.TGatherOp) -> None:
    arguments, template = tile_arguments(writer, op), []
    if op.maskPattern:
        axis = ["pto::GatherAxis::GATHER_COL"] * op.picks_rows
        template = [*_types(writer, op.dst, op.src), spelling.enum(op.maskPattern.data), *axis]
    elif op.kValue:
        key_tile = op.kValue if isinstance(op.kValue.type, TileBufType) else None
        template = [*_types(writer, op.dst, op.src, key_tile, op.cdst, op.tmp), spelling.enum(op.comparison)]
        arguments = [writer[value] for value in (op.dst, op.src, op.kValue, op.cdst, op.tmp) if value]
        arguments.append("0" if op.offset is None else str(op.offset.value.data))
    writer.call("TGATHER", arguments, template)


@handles(gather.TScatterOp)
def _scatter(writer: Writer, op: gather.TScatterOp) -> None:
    axis = f"pto::ScatterAxis::SCATTER_{'COL' if op.picks_rows else 'ROW'}"
    writer.call(
        "TSCATTER", tile_arguments(writer, op), [*_qualified(op.maskPattern.data), axis] if op.maskPattern else None
    )


@handles(tables.MGatherOp)
def _gather_from_table(writer: Writer, op: tables.MGatherOp) -> None:
    bounds = [] if op.gatherOob.data is tables.GatherOOB.Undefined else [op.gatherOob.data]
    writer.call("MGATHER", tile_arguments(writer, op), _qualified(op.mode, *bounds))


@handles(tables.MScatterOp)
def _scatter_to_table(writer: Writer, op: tables.MScatterOp) -> None:
    modes: list[Enum] = [op.mode, op.scatterAtomicOp.data, op.scatterOob.data]
    if op.scatterConflict:
        modes.append(op.scatterConflict.data)
    while modes[-1] in (tables.ScatterAtomicOp.None_, tables.ScatterOOB.Undefined):
        modes.pop()
    is_default = op.coalesce is None and op.mode is tables.Coalesce.Row
    writer.call("MSCATTER", tile_arguments(writer, op), None if is_default else _qualified(*modes))
