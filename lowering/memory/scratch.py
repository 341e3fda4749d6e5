"""Supplies the scratch tiles that the input leaves out, in bytes that hold nothing else."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, i64
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from ptoas.dialects.context import report
from ptoas.dialects.diagnostics import about, op_error
from ptoas.dialects.pto.base import PTOOp, arch_of, functions
from ptoas.dialects.pto.buffers import AllocTileOp, GetValidShapeOp
from ptoas.dialects.pto.dps import scratch_tile
from ptoas.dialects.pto.effects import FixedBytes, Slots, Target
from ptoas.dialects.pto.frontend_queues import ReserveBufferOp
from ptoas.dialects.pto.queues import InitializePipeOp
from ptoas.dialects.pto.sync import BarrierOp, is_synchronised_by_hand
from ptoas.dialects.pto.target import BLOCK_BYTES, Arch, Pipe, Space, plannable_bytes, runs_in_order
from ptoas.dialects.pto.tile import Tile
from ptoas.dialects.pto.types import TileBufType
from ptoas.dialects.pto.views import INDEX
from ptoas.lowering.analysis.calls import CallGraph
from ptoas.lowering.analysis.footprints import EVERYWHERE, Footprints
from ptoas.lowering.analysis.handovers import is_loop
from ptoas.lowering.analysis.linear import Range
from ptoas.lowering.analysis.values import Values
from ptoas.lowering.memory.packing import first_gap
from ptoas.lowering.rewriting import constant_before, insert_before


@dataclass(frozen=True)
class PlaceScratch(ModulePass):
    """Give a scratch tile to each op that needs one, or whose hidden scratch would overwrite a tile."""

    name = "pto-place-scratch"
    sync_follows: bool = True

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        arch, calls = arch_of(op), CallGraph(op)
        for function in functions(op):
            ops = (inner for inner in function.walk() if isinstance(inner, PTOOp))
            if users := [user for user in ops if user.missing_scratch(arch) or user.hidden_scratch(arch)]:
                free = _FreeBytes(function, calls, arch)
                gets_sync = self.sync_follows and not is_synchronised_by_hand(function)
                for user in users:
                    _supply(ctx, user, free, arch, gets_sync=gets_sync)


def supply_unplaced_scratch(function: func.FuncOp, arch: Arch, *, for_hidden: bool) -> None:
    """Adds tiles for the planner to place: those that are required or, if asked, those that spare hidden scratch."""
    for user in [op for op in function.walk() if isinstance(op, PTOOp)]:
        if tile := user.missing_scratch(arch):
            _add_scratch(user, tile, None)
        elif for_hidden and (hidden := user.hidden_scratch(arch)) and _takes_scratch(user):
            _add_scratch(user, scratch_tile(user.operands[0], hidden.size), None)


def _takes_scratch(op: PTOOp) -> bool:
    return "tmp" in op.named_operands()


def _supply(ctx: Context, user: PTOOp, free: "_FreeBytes", arch: Arch, *, gets_sync: bool) -> None:
    required, hidden = user.missing_scratch(arch), user.hidden_scratch(arch)
    if required:
        tile = required
    elif hidden and free.may_hold_data(hidden, user):
        if not _takes_scratch(user):
            report(ctx, about(user, "warning", _overwrites(hidden)))
            return
        tile = scratch_tile(user.operands[0], hidden.size)
    else:
        return
    size = tile.size_bytes
    # Bytes that no op uses cost less synchronisation than bytes that no op uses any more.
    unused = free.never_used(size)
    if (address := free.no_longer_used(size, user) if unused is None else unused) is not None:
        report(ctx, about(user, "remark", f"placed a scratch tile of {size} bytes at vec address {address}"))
        # The author's own sync knows nothing of these bytes, which other scratch tiles or earlier ops share.
        earlier_users = Pipe.ALL if unused is None else Pipe.V
        if not gets_sync and not runs_in_order(arch, earlier_users):
            insert_before(user, BarrierOp.of(earlier_users))
        _add_scratch(user, tile, address)
    elif required:
        raise op_error(user, f"needs a scratch tile of {size} bytes, and vec has no such gap; pass a tmp tile")
    elif hidden:
        report(ctx, about(user, "warning", f"{_overwrites(hidden)}; pass a tmp tile"))


def _overwrites(hidden: FixedBytes) -> str:
    return (
        f"the library overwrites vec bytes {hidden.start} to {hidden.start + hidden.size} here, which may hold a tile"
    )


class _FreeBytes:
    def __init__(self, function: func.FuncOp, calls: CallGraph, arch: Arch) -> None:
        self._capacity = plannable_bytes(arch, Space.VEC)
        self._order = {op: index for index, op in enumerate(function.walk())}
        self._uses: dict[Range, Range] = {}
        """For each range of vec bytes, the first and last op between which it may hold data."""
        self._hidden: set[Range] = set()
        self._unused: dict[int, int | None] = {}
        self._times: dict[FixedBytes, list[Range]] = {}
        # What a function leaves in its tiles may be read by its next call, its callers or its callees.
        for each in calls.joined_with(function):
            self._record(each, arch, outlives=each is not function or function in calls.called)

    def _record(self, function: func.FuncOp, arch: Arch, *, outlives: bool) -> None:
        footprints = Footprints(function, Values())
        for op in function.walk():
            is_kept = outlives or isinstance(op, ReserveBufferOp | InitializePipeOp)
            when = EVERYWHERE if is_kept else self._span(op)
            for target in _targets(op, arch):
                for footprint in footprints.of(target):
                    if footprint.memory is Space.VEC:
                        times = (*when, *self._uses.get(footprint.hull, when))
                        self._uses[footprint.hull] = Range(min(times), max(times))
            if isinstance(op, PTOOp) and (hidden := op.hidden_scratch(arch)):
                self._hidden.add(_bytes_of(hidden))

    def _span(self, op: Operation) -> Range:
        """The op's own place in the text or, in a loop, the whole of the outermost one."""
        *_, outermost = op, *_enclosing_loops(op)
        last = outermost if outermost is op else outermost.regions[-1].block.last_op
        assert last is not None
        return Range(self._order[outermost], self._order[last])

    def may_hold_data(self, place: FixedBytes, user: Operation) -> bool:
        """Whether the bytes are used both up to `user` and from `user` on."""
        if place not in self._times:
            low, high = _bytes_of(place)
            self._times[place] = [when for hull, when in self._uses.items() if hull.low <= high and low <= hull.high]
        now, times = self._order[user], self._times[place]
        return any(when.low <= now for when in times) and any(when.high >= now for when in times)

    def never_used(self, size: int) -> int | None:
        if size not in self._unused:
            self._unused[size] = self._first_gap([*self._uses, *self._hidden], size)
        return self._unused[size]

    def no_longer_used(self, size: int, user: Operation) -> int | None:
        return self._first_gap((hull for hull, when in self._uses.items() if when.high >= self._order[user]), size)

    def _first_gap(self, used: Iterable[Range], size: int) -> int | None:
        start = first_gap(used, size, BLOCK_BYTES)
        return start if start + size <= self._capacity else None


def _bytes_of(place: FixedBytes) -> Range:
    return Range(place.start, place.start + place.size - 1)


def _targets(op: Operation, arch: Arch) -> Iterator[Target]:
    if isinstance(op, ReserveBufferOp) and op.base is not None:
        yield FixedBytes(op.space.data, op.base.value.data, op.size.value.data)
    elif isinstance(op, InitializePipeOp) and op.consumer_base(Space.VEC):
        yield Slots(op.queue, Space.VEC)
    elif isinstance(op, PTOOp):
        targets = (access.target for phase in op.phases(arch) for access in phase.accesses)
        yield from (target for target in targets if not isinstance(target, FixedBytes))
    elif isinstance(op, func.CallOp | func.ReturnOp):
        yield from (value for value in op.operands if isinstance(value.type, TileBufType))


def _enclosing_loops(op: Operation) -> Iterator[Operation]:
    while parent := op.parent_op():
        if is_loop(op := parent):
            yield op


def _add_scratch(user: PTOOp, tile: Tile, address: int | None) -> None:
    operands = {} if address is None else {"addr": constant_before(user, address, i64)}
    if None in tile.valid_shape:
        query = GetValidShapeOp.make({"source": user.operand(user.SCRATCH_VALID_LIKE)}, [INDEX, INDEX])
        sizes = zip(("valid_row", "valid_col"), insert_before(user, query), tile.valid_shape, strict=True)
        operands |= {name: size for name, size, typed in sizes if typed is None}
    (scratch,) = insert_before(user, AllocTileOp.make(operands, [TileBufType(tile)]))
    scratch.name_hint = "scratch"
    user.set_operands(user.named_operands() | {"tmp": scratch})
