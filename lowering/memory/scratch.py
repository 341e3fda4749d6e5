"""Finds bytes for the scratch tiles of a kernel that gives all its other addresses."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from ptoas.dialects.context import report
from ptoas.dialects.diagnostics import about, op_error
from ptoas.dialects.pto.barriers import BarrierOp
from ptoas.dialects.pto.base import PTOOp, arch_of, functions
from ptoas.dialects.pto.dps import scratch_tile
from ptoas.dialects.pto.effects import FixedBytes, Target
from ptoas.dialects.pto.sync import is_synchronised_by_hand
from ptoas.dialects.pto.target import BLOCK_BYTES, Arch, Pipe, Space, plannable_bytes, runs_in_order
from ptoas.dialects.pto.types import TileBufType
from ptoas.lowering.analysis.byte_sets import EVERYWHERE, Footprint
from ptoas.lowering.analysis.calls import CallGraph
from ptoas.lowering.analysis.footprints import Footprints
from ptoas.lowering.analysis.handovers import loops_around
from ptoas.lowering.analysis.linear import Linear, Range
from ptoas.lowering.analysis.values import Values
from ptoas.lowering.memory.packing import first_gap
from ptoas.lowering.memory.scratch_tiles import add_scratch, takes_scratch
from ptoas.lowering.rewriting import insert_before


@dataclass(frozen=True)
class PlaceScratch(ModulePass):
    """Give a scratch tile to each op that needs one, or whose hidden scratch would overwrite a tile."""

    name = "pto-place-scratch"
    sync_follows: bool = True

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        arch, calls = arch_of(op), CallGraph(op)
        touches = cache(lambda function: _touches(function, arch))
        for function in functions(op):
            ops = (inner for inner in function.walk() if isinstance(inner, PTOOp))
            if users := [user for user in ops if user.missing_scratch(arch) or user.hidden_scratch(arch)]:
                free = _FreeBytes(function, calls, touches, arch)
                gets_sync = self.sync_follows and not is_synchronised_by_hand(function)
                for user in users:
                    _supply(ctx, user, free, arch, gets_sync=gets_sync)


def _supply(ctx: Context, user: PTOOp, free: "_FreeBytes", arch: Arch, *, gets_sync: bool) -> None:
    required, hidden = user.missing_scratch(arch), user.hidden_scratch(arch)
    if required:
        tile = required
    elif hidden and free.may_hold_data(hidden, user):
        if not takes_scratch(user):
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
        add_scratch(user, tile, address)
    elif required:
        raise op_error(user, f"needs a scratch tile of {size} bytes, and vec has no such gap; pass a tmp tile")
    elif hidden:
        report(ctx, about(user, "warning", f"{_overwrites(hidden)}; pass a tmp tile"))


def _overwrites(hidden: FixedBytes) -> str:
    return (
        f"the library overwrites vec bytes {hidden.start} to {hidden.start + hidden.size} here, which may hold a tile"
    )


class _FreeBytes:
    def __init__(
        self, function: func.FuncOp, calls: CallGraph, touches: Callable[[func.FuncOp], "_Touches"], arch: Arch
    ) -> None:
        self._capacity = plannable_bytes(arch, Space.VEC)
        self._order = {op: index for index, op in enumerate(function.walk())}
        self._uses: dict[Range, Range] = {}
        """For each range of vec bytes, the first and last op between which it may hold data."""
        self._hidden: set[Range] = set()
        self._unused: dict[int, int | None] = {}
        self._times: dict[FixedBytes, list[Range]] = {}
        # What a function leaves in its tiles may be read by its next call, its callers or its callees.
        for each in calls.joined_with(function):
            found = touches(each)
            self._hidden |= found.hidden
            if each is not function or function in calls.called:
                self._uses |= dict.fromkeys(found.users, EVERYWHERE)
                continue
            for hull, users in found.users.items():
                times = [time for op in users for time in self._span(op)] + [*self._uses.get(hull, ())]
                self._uses[hull] = Range(min(times), max(times))

    def _span(self, op: Operation) -> Range:
        """The op's own place in the text or, in a loop, the whole of the outermost one."""
        if isinstance(op, PTOOp) and any(op.reserved_bytes()):
            return EVERYWHERE
        *_, outermost = op, *loops_around(op)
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


class _Touches(NamedTuple):
    """A function's ranges of vec bytes."""

    users: dict[Range, list[Operation]]
    hidden: set[Range]


def _touches(function: func.FuncOp, arch: Arch) -> _Touches:
    footprints, found = Footprints(function, Values()), _Touches({}, set())
    for op in function.walk():
        for footprint in _footprints(op, footprints, arch):
            if footprint.memory is Space.VEC:
                found.users.setdefault(footprint.hull, []).append(op)
        if isinstance(op, PTOOp) and (hidden := op.hidden_scratch(arch)):
            found.hidden.add(_bytes_of(hidden))
    return found


def _footprints(op: Operation, footprints: Footprints, arch: Arch) -> Iterator[Footprint]:
    targets: list[Target] = []
    if isinstance(op, PTOOp):
        for space, start, size in op.reserved_bytes():
            yield Footprint(space, Linear(start) if isinstance(start, int) else footprints.values.of(start), size)
        targets += (access.target for phase in op.phases(arch) for access in phase.accesses)
    elif isinstance(op, func.CallOp | func.ReturnOp):
        targets += (value for value in op.operands if isinstance(value.type, TileBufType))
    yield from (each for target in targets if not isinstance(target, FixedBytes) for each in footprints.of(target))
