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
from ptoas.dialects.pto.base import SEGMENT_SIZES, PTOOp, arch_of, functions, kernel_kind
from ptoas.dialects.pto.buffers import AllocTileOp, GetValidShapeOp
from ptoas.dialects.pto.dps import scratch_tile
from ptoas.dialects.pto.effects import FixedBytes, Slots, Target
from ptoas.dialects.pto.frontend_queues import ReserveBufferOp
from ptoas.dialects.pto.queues import InitializePipeOp
from ptoas.dialects.pto.target import BLOCK_BYTES, Arch, Space, plannable_bytes, round_up
from ptoas.dialects.pto.tile import Tile
from ptoas.dialects.pto.types import TileBufType
from ptoas.dialects.pto.views import INDEX
from ptoas.lowering.analysis.footprints import EVERYWHERE, Footprints
from ptoas.lowering.analysis.linear import Range
from ptoas.lowering.analysis.values import Values
from ptoas.lowering.rewriting import constant_before, insert_before, replace


class PlaceScratch(ModulePass):
    """Give a scratch tile to each op that needs one, or whose hidden scratch would overwrite a tile."""

    name = "pto-place-scratch"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        arch = arch_of(op)
        for function in functions(op):
            ops = (inner for inner in function.walk() if isinstance(inner, PTOOp))
            users = [user for user in ops if user.missing_scratch(arch) or user.hidden_scratch(arch)]
            if not users:
                continue
            free = _FreeBytes(op, function, arch)
            for user in users:
                _supply(ctx, user, free, arch)


def _supply(ctx: Context, user: PTOOp, free: "_FreeBytes", arch: Arch) -> None:
    required, hidden = user.missing_scratch(arch), user.hidden_scratch(arch)
    if required:
        tile = required
    elif hidden and free.may_hold_data(hidden, user):
        tile = scratch_tile(user.operands[0], hidden.size)
    else:
        return
    if (address := free.find(user, tile.size_bytes)) is not None:
        report(ctx, about(user, "remark", f"placed a scratch tile of {tile.size_bytes} bytes at vec address {address}"))
        _add_scratch(user, tile, address)
    elif required:
        raise op_error(
            user, f"needs a scratch tile of {tile.size_bytes} bytes, and vec has no such gap; pass a tmp tile"
        )
    elif hidden:
        place = f"vec bytes {hidden.start} to {hidden.start + hidden.size}"
        report(
            ctx, about(user, "warning", f"the library overwrites {place} here, which may hold a tile; pass a tmp tile")
        )


class _FreeBytes:
    def __init__(self, module: ModuleOp, function: func.FuncOp, arch: Arch) -> None:
        self._capacity = plannable_bytes(arch, Space.VEC)
        ops = list(function.walk())
        self._order = {op: index for index, op in enumerate(ops)}
        self._uses: dict[Range, Range] = {}
        """For each range of vec bytes, the first and last op between which it may hold data."""
        self._hidden: set[Range] = set()
        callees = {op.callee.root_reference for op in module.walk() if isinstance(op, func.CallOp)}
        # What a function leaves in its tiles may be read by its next call.
        self._record(function, arch, outlives=function.sym_name in callees)
        # Other functions matter only if calls can join them with this one.
        if callees:
            for other in functions(module):
                if other is not function and kernel_kind(other) is not KernelKind.Cube:
                    self._record(other, arch, outlives=True)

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
        last = outermost if outermost is op else outermost.regions[0].block.last_op
        assert last is not None
        return Range(self._order[outermost], self._order[last])

    def may_hold_data(self, place: FixedBytes, user: Operation) -> bool:
        """Whether the bytes are used both up to `user` and from `user` on."""
        now, (low, high) = self._order[user], _bytes_of(place)
        times = [when for hull, when in self._uses.items() if hull.low <= high and low <= hull.high]
        return any(when.low <= now for when in times) and any(when.high >= now for when in times)

    def find(self, user: Operation, size: int) -> int | None:
        """Prefers bytes that no op uses, which cost no synchronisation, to bytes that no op uses any more."""
        still_used = [hull for hull, when in self._uses.items() if when.high >= self._order[user]]
        for used in ([*self._uses, *self._hidden], still_used):
            if (address := self._first_gap(used, size)) is not None:
                return address
        return None

    def _first_gap(self, used: Iterable[Range], size: int) -> int | None:
        start = 0
        for low, high in sorted(used):
            if low - start >= size:
                break
            start = max(start, round_up(high + 1, BLOCK_BYTES))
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
        if isinstance(op := parent, scf.ForOp):
            yield op


def _add_scratch(user: PTOOp, tile: Tile, address: int) -> None:
    operands = {"addr": constant_before(user, address, i64)}
    if None in tile.valid_shape:
        query = GetValidShapeOp.make({"source": user.operand(user.SCRATCH_VALID_LIKE)}, [INDEX, INDEX])
        sizes = zip(("valid_row", "valid_col"), insert_before(user, query), tile.valid_shape, strict=True)
        operands |= {name: size for name, size, typed in sizes if typed is None}
    (scratch,) = insert_before(user, AllocTileOp.make(operands, [TileBufType(tile)]))
    scratch.name_hint = "scratch"
    attributes = {name: value for name, value in (user.properties | user.attributes).items() if name != SEGMENT_SIZES}
    replace(user, user.make(user.named_operands() | {"tmp": scratch}, user.result_types, attributes))
