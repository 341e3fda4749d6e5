"""Checks the on-chip addresses that the input gives, or that it gives none."""

from dataclasses import dataclass
from typing import Literal

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from ptoas.dialects.context import report
from ptoas.dialects.diagnostics import about, op_error
from ptoas.dialects.pto.allocations import AllocOp, TAssignOp
from ptoas.dialects.pto.base import PTOOp, arch_of
from ptoas.dialects.pto.frontend_queues import ReserveBufferOp
from ptoas.dialects.pto.target import Arch, Space, memory, tolerated_bytes
from ptoas.dialects.pto.types import tile_of
from ptoas.lowering.analysis.linear import Linear, Unknown
from ptoas.lowering.analysis.values import Values


@dataclass(frozen=True)
class CheckAddresses(ModulePass):
    """Check that each tile and reserved buffer has an aligned address inside its memory."""

    name = "pto-check-addresses"
    given: Literal["all", "some", "none"] = "all"
    """Which addresses the input is to give."""
    sync_follows: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        arch, values = arch_of(op), Values()
        for inner in op.walk():
            if isinstance(inner, AllocOp):
                size = 0 if _is_placeholder(inner, arch) else inner.size_bytes
                address = values.of(inner.addr) if inner.addr else Linear(0)
                _check_place(ctx if inner.addr else None, inner, arch, inner.tile.space, address, size, values)
                self._check_presence(inner, inner.addr is not None, "an 'addr' operand")
            elif isinstance(inner, ReserveBufferOp):
                if inner.base is not None:
                    address = Linear(inner.base.value.data)
                    _check_place(ctx, inner, arch, inner.space.data, address, inner.size.value.data, values)
                self._check_presence(inner, inner.base is not None, "auto = false and a base")
            elif isinstance(inner, TAssignOp):
                tile = tile_of(inner.tile)
                _check_place(ctx, inner, arch, tile.space, values.of(inner.addr), tile.size_bytes, values)
                if self.given != "all":
                    raise op_error(inner, "is only supported when --pto-level=level3")
                if self.sync_follows:
                    raise op_error(inner, "requires automatic sync to be disabled; pto.alloc_tile takes any address")

    def _check_presence(self, op: Operation, is_given: bool, what: str) -> None:
        if self.given == "all" and not is_given:
            raise op_error(op, f"requires {what} at level3; at --pto-level=level2 the compiler plans addresses")
        if self.given == "none" and is_given:
            raise op_error(op, f"has {what}, which needs --pto-level=level3 or --allow-fixed-addresses")


def _is_placeholder(op: AllocOp, arch: Arch) -> bool:
    """Whether the tile is given only to calls that leave it alone, as a5's do with most scratch tiles."""
    tile = op.results[0]
    for use in tile.uses:
        user = use.operation
        if not isinstance(user, PTOOp) or user.operand("tmp") is not tile:
            return False
        if any(access.value is tile for phase in user.phases(arch) for access in phase.accesses):
            return False
    return tile.first_use is not None


def _counters_run_in_full(op: Operation, values: Values) -> set[Unknown | None]:
    """The loop counters with all of whose values the op runs, if it runs at all."""
    counters = set()
    while isinstance(loop := op.parent_op(), scf.ForOp):
        trips = values.trips(loop)
        if trips.iterations.low != trips.iterations.high:
            break
        counters.add(trips.counter)
        op = loop
    return counters


def _check_place(
    ctx: Context | None, op: Operation, arch: Arch, space: Space, address: Linear, size: int, values: Values
) -> None:
    """Refuses an address that is wrong in every run, or in some iteration that is sure to come."""
    capacity, alignment = memory(arch, space)
    low, high = address.range
    takes_all = address.terms and address.terms.keys() <= _counters_run_in_full(op, values)
    if (lowest := low if takes_all else high) < 0:
        raise op_error(op, f"has the negative address {lowest}")
    if (end := max(high if takes_all else low, 0) + size) > capacity:
        message = f"covers bytes {end - size} to {end} of {space}, which has {capacity} bytes on {arch}"
        if end > tolerated_bytes(arch, space):
            alone = f"takes {size} bytes, but {space} has {capacity} on {arch}; loop over smaller tiles"
            raise op_error(op, message if ctx else f"is a {space} overflow by itself: it {alone}")
        if ctx:
            report(ctx, about(op, "warning", f"'{op.name}' op {message}"))
    if address.constant % alignment and not any(step % alignment for step in address.terms.values()):
        raise op_error(op, f"expects its address in {space} to be aligned to {alignment} bytes, but it is {low}")
