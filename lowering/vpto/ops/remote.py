"""Copies from one device's memory to another's, a piece at a time through a vec tile."""

from contextlib import ExitStack

from ptoas.dialects.pto.comm import RemoteCopyOp
from ptoas.dialects.pto.effects import FlagId
from ptoas.dialects.pto.flags import SetFlagOp, WaitFlagOp
from ptoas.dialects.pto.target import Pipe
from ptoas.dialects.pto.types import Array, PartitionTensorViewType
from ptoas.lowering.vpto import descriptions
from ptoas.lowering.vpto.builder import Builder
from ptoas.lowering.vpto.expansions import expands
from ptoas.lowering.vpto.operands import tile_operand, view_operand


@expands(RemoteCopyOp)
def _copy(builder: Builder, op: RemoteCopyOp) -> None:
    """A second staging tile would only make it quicker."""
    src, dst, tile = view_operand(builder, op.src), view_operand(builder, op.dst), tile_operand(builder, op.ping)
    one, rank = builder.index(1), max(len(src.shape), 2)
    shape, steps = (one, *src.shape)[-rank:], (*[one] * (rank - 2), tile.rows, tile.cols)
    with ExitStack() as loops:
        counts = [(size + step - 1) // step for size, step in zip(shape, steps, strict=True)]
        starts = [loops.enter_context(builder.loop(n)).counter * step for n, step in zip(counts, steps, strict=True)]
        piece = [(shape[axis] - starts[axis]).at_most(steps[axis]) for axis in (-2, -1)]
        parts = []
        for view in (src, dst):
            strides = (view.shape[0] * view.strides[0], *view.strides)[-rank:]
            skipped = sum((start * stride for start, stride in zip(starts, strides, strict=True)), builder.index(0))
            fields = descriptions.whole_view(builder, builder.moved(view.pointer, skipped), piece, strides[-2:])
            part = PartitionTensorViewType(Array((None, None), view.dtype))
            parts.append(descriptions.declare_view(builder, part, view.layout, fields))
        open_tile = tile.type._replace(valid_rows=None, valid_cols=None)
        staged = descriptions.declare_tile(builder, open_tile, descriptions.TileFields(tile.address, *piece))
        builder.emit_named("tload", {"src": parts[0], "dst": staged})
        _hand_on(builder, Pipe.MTE2, Pipe.MTE3)
        builder.emit_named("tstore", {"src": staged, "dst": parts[1]}, op.properties)
        _hand_on(builder, Pipe.MTE3, Pipe.MTE2)


def _hand_on(builder: Builder, source: Pipe, target: Pipe) -> None:
    """With one of the flags that the op keeps for itself."""
    for flag_op in (SetFlagOp, WaitFlagOp):
        builder.insert(flag_op.of(FlagId(source, target, 0)))
