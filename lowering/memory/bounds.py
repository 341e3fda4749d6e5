"""Checks computed slots, offsets and sizes against their tiles. The verifier sees only literal ones."""

from collections.abc import Iterator

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from ptoas.dialects.context import report
from ptoas.dialects.diagnostics import about, op_error
from ptoas.dialects.pto.allocations import VALID_NAMES, DeclareTileOp, MultiTileGetOp
from ptoas.dialects.pto.base import PTOOp, arch_of
from ptoas.dialects.pto.buffers import SubViewOp, storage_of
from ptoas.dialects.pto.extents import known_valid_shape, may_move
from ptoas.dialects.pto.target import BLOCK_BYTES, Arch, Pipe
from ptoas.dialects.pto.types import tile_of
from ptoas.lowering.analysis.values import Values

_LARGEST_KNOWN = 1 << 20
"""A bound above this comes from a type's range, and says nothing of what the kernel means."""


class CheckBounds(ModulePass):
    """Refuse negative valid sizes, and warn of slots and windows that leave their tile."""

    name = "pto-check-bounds"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        arch, values = arch_of(op), Values()
        for inner in op.walk():
            if isinstance(inner, PTOOp):
                _refuse_negative_sizes(inner, values)
                for doubt in _doubts(inner, values, arch):
                    report(ctx, about(inner, "warning", f"'{inner.name}' op {doubt}"))


def _refuse_negative_sizes(op: PTOOp, values: Values) -> None:
    """One hangs the device."""
    for name in VALID_NAMES:
        if (size := op.operand(name)) and size.owner is not op and (most := values.range(size).high) < 0:
            raise op_error(op, f"expects {name} not to be negative, but it is at most {most}")


def _doubts(op: PTOOp, values: Values, arch: Arch) -> Iterator[str]:
    if isinstance(op, MultiTileGetOp):
        if (slot := _highest(op, op.slot, values)) >= op.allocation.slots:
            yield f"has slots up to {slot}, which is out of range for count={op.allocation.slots}"
    elif isinstance(op, SubViewOp):
        axes = zip(("rows", "columns"), op.offsets, known_valid_shape(op.result), tile_of(op.source).shape, strict=True)
        for noun, offset, size, room in axes:
            if (end := _highest(op, offset, values) + (size or 0)) > room:
                yield f"covers {noun} up to {end}, but the source has {room}"
        steps = zip(op.offsets, storage_of(op.source).byte_strides, strict=True)
        first, second = (values.of(offset) * stride for offset, stride in steps)
        start = first + second
        is_unaligned = start.constant % BLOCK_BYTES and not any(step % BLOCK_BYTES for step in start.terms.values())
        if is_unaligned and _pipes_using(op.result, arch) - {Pipe.S}:
            yield f"starts {start.constant % BLOCK_BYTES} bytes into a block, but only the scalar pipe can start there"
    elif isinstance(op, DeclareTileOp) and not may_move(op.result) and _pipes_using(op.result, arch):
        yield "makes a tile that is used, but that no pto.tpop or pto.tassign gives an address"


def _highest(op: Operation, value: SSAValue, values: Values) -> int:
    """The largest that a value gets where the op runs, or 0 if that is not known."""
    parent: Operation | None = op
    while parent := parent and parent.parent_op():
        if isinstance(parent, scf.IfOp | scf.WhileOp):
            return max(values.range(value).low, 0)  # The condition may rule out the rest.
    low, high = values.range(value)
    return max(high if high < _LARGEST_KNOWN else low, 0)


def _pipes_using(tile: SSAValue, arch: Arch) -> set[Pipe]:
    users = (use.operation for use in tile.uses)
    phases = (phase for op in users if isinstance(op, PTOOp) for phase in op.phases(arch))
    return {phase.pipe for phase in phases if any(access.value is tile for access in phase.accesses)}
