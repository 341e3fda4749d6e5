"""Supplies the scratch tiles that the input leaves out, in bytes that hold nothing else."""

from collections.abc import Iterable, Iterator

from xdsl.context import Context
from xdsl.dialects import func, scf
from xdsl.dialects.builtin import ModuleOp, i64
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from ptoas.dialects.context import report
from ptoas.dialects.diagnostics import about, op_error
from ptoas.dialects.pto.attributes import KernelKind
from ptoas.dialects.pto.base import SEGMENT_SIZES, PTOOp, arch_of, function_of, functions, kernel_kind
from ptoas.dialects.pto.buffers import AllocTileOp
from ptoas.dialects.pto.effects import FixedBytes, Slots, Target
from ptoas.dialects.pto.frontend_queues import ReserveBufferOp
from ptoas.dialects.pto.queues import InitializePipeOp
from ptoas.dialects.pto.target import BLOCK_BYTES, Arch, Space, plannable_bytes, round_up
from ptoas.dialects.pto.tile import Tile
from ptoas.dialects.pto.types import TileBufType
from ptoas.lowering.analysis.footprints import Footprints
from ptoas.lowering.analysis.linear import Range
from ptoas.lowering.analysis.values import Values
from ptoas.lowering.rewriting import constant_before, insert_before, replace


class PlaceScratch(ModulePass):
    """Give a scratch tile to each op that needs one and has none."""

    name = "pto-place-scratch"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        arch = arch_of(op)
        needs = [(x, tile) for x in op.walk() if isinstance(x, PTOOp) and (tile := x.missing_scratch(arch))]
        free: dict[Operation | None, _FreeBytes] = {}
        for user, tile in needs:
            function = function_of(user)
            assert function is not None
            if function not in free:
                free[function] = _FreeBytes(op, function, arch)
            address = free[function].find(user, tile.size_bytes)
            report(
                ctx, about(user, "remark", f"placed a scratch tile of {tile.size_bytes} bytes at vec address {address}")
            )
            _add_scratch(user, tile, address)


class _FreeBytes:
    def __init__(self, module: ModuleOp, function: func.FuncOp, arch: Arch) -> None:
        self._capacity = plannable_bytes(arch, Space.VEC)
        ops = list(function.walk())
        self._order = {op: index for index, op in enumerate(ops)}
        self._last_use: dict[Range, int] = {}
        """For each range of vec bytes, the last op that uses it."""
        callees = {op.callee.root_reference for op in module.walk() if isinstance(op, func.CallOp)}
        # What a function leaves in its tiles may be read by its next call.
        self._record(function, arch, outlives=function.sym_name in callees)
        # Other functions matter only if calls can join them with this one.
        if callees:
            for other in functions(module):
                if other is not function and kernel_kind(other) is not KernelKind.Cube:
                    self._record(other, arch, outlives=True)

    def _record(self, function: func.FuncOp, arch: Arch, *, outlives: bool) -> None:
        footprints, forever = Footprints(function, Values()), len(self._order)
        for op in function.walk():
            is_kept = outlives or isinstance(op, ReserveBufferOp | InitializePipeOp)
            when = forever if is_kept else self._order[op]
            for target in _targets(op, arch):
                for footprint in footprints.of(target):
                    if footprint.memory is Space.VEC:
                        self._last_use[footprint.hull] = max(when, self._last_use.get(footprint.hull, 0))

    def find(self, user: Operation, size: int) -> int:
        """Prefers bytes that no op uses, which cost no synchronisation, to bytes that no op uses any more."""
        if (address := self._first_gap(self._last_use, size)) is not None:
            return address
        earliest = min(self._order[op] for op in (user, *_enclosing_loops(user)))
        still_used = (hull for hull, when in self._last_use.items() if when >= earliest)
        if (address := self._first_gap(still_used, size)) is not None:
            return address
        raise op_error(user, f"needs a scratch tile of {size} bytes, and vec has no such gap; pass a tmp tile")

    def _first_gap(self, used: Iterable[Range], size: int) -> int | None:
        start = 0
        for low, high in sorted(used):
            if low - start >= size:
                break
            start = max(start, round_up(high + 1, BLOCK_BYTES))
        return start if start + size <= self._capacity else None


def _targets(op: Operation, arch: Arch) -> Iterator[Target]:
    if isinstance(op, ReserveBufferOp) and op.base is not None:
        yield FixedBytes(op.space.data, op.base.value.data, op.size.value.data)
    elif isinstance(op, InitializePipeOp) and op.consumer_base(Space.VEC):
        yield Slots(op.queue, Space.VEC)
    elif isinstance(op, PTOOp):
        yield from (access.target for phase in op.phases(arch) for access in phase.accesses)
    elif isinstance(op, func.CallOp | func.ReturnOp):
        yield from (value for value in op.operands if isinstance(value.type, TileBufType))


def _enclosing_loops(op: Operation) -> Iterator[Operation]:
    while parent := op.parent_op():
        if isinstance(op := parent, scf.ForOp):
            yield op


def _add_scratch(user: PTOOp, tile: Tile, address: int) -> None:
    addr = constant_before(user, address, i64)
    (scratch,) = insert_before(user, AllocTileOp.make({"addr": addr}, [TileBufType(tile)]))
    scratch.name_hint = "scratch"
    attributes = {name: value for name, value in (user.properties | user.attributes).items() if name != SEGMENT_SIZES}
    replace(user, user.make(user.named_operands() | {"tmp": scratch}, user.result_types, attributes))
