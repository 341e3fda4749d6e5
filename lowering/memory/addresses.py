"""Checks the on-chip addresses that the input gives."""

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto.base import arch_of
from ptoas.dialects.pto.buffers import AllocTileOp
from ptoas.dialects.pto.frontend_queues import ReserveBufferOp
from ptoas.dialects.pto.target import Arch, Space, memory
from ptoas.dialects.pto.types import tile_of
from ptoas.lowering.analysis.linear import Linear, Unknown
from ptoas.lowering.analysis.values import Values

_NO_PLANNER = "and planning memory is not supported: give each address, and pass --pto-level=level3"


class CheckAddresses(ModulePass):
    """Check that each tile and reserved buffer has an aligned address inside its memory."""

    name = "pto-check-addresses"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        arch, values = arch_of(op), Values()
        for inner in op.walk():
            if isinstance(inner, AllocTileOp):
                if inner.addr is None:
                    raise op_error(inner, "requires an 'addr' operand at level3")
                tile = tile_of(inner.result)
                address = values.of(inner.addr)
                _check_place(inner, arch, tile.space, address, tile.size_bytes)
                if address.terms and address.terms.keys() <= _counters_run_in_full(inner, values):
                    for extreme in address.range:
                        _check_place(inner, arch, tile.space, Linear(extreme), tile.size_bytes)
            elif isinstance(inner, ReserveBufferOp):
                if inner.base is None:
                    raise op_error(inner, "requires auto = false and a base at level3")
                _check_place(inner, arch, inner.space.data, Linear(inner.base.value.data), inner.size.value.data)


class PlanMemory(ModulePass):
    """Refuse tiles and reserved buffers below level3, where the compiler would have to place them."""

    name = "pto-plan-memory"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        from xdsl.dialects.builtin import BoolAttr, IntegerAttr, i32, i64

        from ptoas.dialects.pto.base import function_of
        from ptoas.lowering.rewriting import constant_before, replace

        top: dict[object, int] = {}
        for inner in list(op.walk()):
            if isinstance(inner, AllocTileOp | ReserveBufferOp):
                if (inner.addr if isinstance(inner, AllocTileOp) else inner.base) is not None:
                    raise op_error(inner, "has an address, which only --pto-level=level3 takes")
                is_tile = isinstance(inner, AllocTileOp)
                key = function_of(inner), tile_of(inner.result).space if is_tile else inner.space.data
                at = top.get(key, 0)
                top[key] = (
                    at + -(-(tile_of(inner.result).size_bytes if is_tile else inner.size.value.data) // 512) * 512
                )
                if is_tile:
                    replace(
                        inner,
                        inner.make(
                            inner.named_operands() | {"addr": constant_before(inner, at, i64)}, inner.result_types
                        ),
                    )
                else:
                    inner.base, inner.auto = IntegerAttr(at, i32), BoolAttr.from_bool(False)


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


def _check_place(op: Operation, arch: Arch, space: Space, address: Linear, size: int) -> None:
    """Refuses an address that is wrong in every run."""
    capacity, alignment = memory(arch, space)
    low, high = address.range
    if high < 0:
        raise op_error(op, f"has the negative address {high}")
    if (end := max(low, 0) + size) > capacity:
        raise op_error(op, f"covers bytes {end - size} to {end} of {space}, which has {capacity} bytes on {arch}")
    if address.constant % alignment and not any(step % alignment for step in address.terms.values()):
        raise op_error(op, f"expects its address in {space} to be aligned to {alignment} bytes, but it is {low}")
