"""Replaces queues with what they do: count slots, copy tiles, and signal the other core."""

from collections.abc import Mapping, Sequence

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, i64
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter
from xdsl.traits import IsTerminator

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto import queues
from ptoas.dialects.pto.attributes import Layout
from ptoas.dialects.pto.barriers import BarrierOp
from ptoas.dialects.pto.base import PTOOp, functions, kernel_kind
from ptoas.dialects.pto.queue_scales import SetQuantOp
from ptoas.dialects.pto.queue_transfers import Move
from ptoas.dialects.pto.target import Arch, Pipe
from ptoas.dialects.pto.types import Pointer, PtrType, array_of
from ptoas.lowering.layouts import Place, view_layouts
from ptoas.lowering.simplify import Simplify
from ptoas.lowering.vpto import descriptions, queue_entries
from ptoas.lowering.vpto.builder import Builder, Int
from ptoas.lowering.vpto.queue_signals import QueueSignals
from ptoas.lowering.vpto.variables import Variable, Variables


class ExpandQueues(ModulePass):
    """Replace each push, pop and free with a copy, an address and the signals between the cores."""

    name = "pto-expand-queues"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        users = [each for each in functions(op) if any(isinstance(x, queues.InitializePipeOp) for x in each.walk())]
        if users:
            layouts = view_layouts(op)
            for function in users:
                _Function(function, layouts).rewrite()
            Simplify().apply(ctx, op)


class _Function:
    def __init__(self, function: FuncOp, layouts: Mapping[Place, Layout]) -> None:
        self._builder, self._layouts = Builder(function), layouts
        self._variables = Variables(self._builder)
        self._ends: dict[SSAValue, QueueSignals] = {}
        self._entries: dict[SSAValue, Variable] = {}
        """The pointer of each view that a queue moves."""
        self._replaced: list[Operation] = []

    def rewrite(self) -> None:
        self._rewrite(self._builder.function.body.block)
        for op in reversed(self._replaced):
            Rewriter.erase_op(op)
        self._variables.promote()

    def _rewrite(self, block: Block) -> None:
        builder, opened = self._builder, list[QueueSignals]()
        for op in list(block.ops):
            builder.stand_before(op)
            if op.has_trait(IsTerminator) or (isinstance(op, BarrierOp) and _ends_block(op)):
                opened = self._close(opened, opened)
            if isinstance(op, queues.InitializePipeOp):
                opened = self._close(opened, [each for each in opened if _flags(each.op) & _flags(op)])
                opened.append(self._open(op))
            elif isinstance(op, queues.DeclareGlobalOp):
                self._entries[op.entry] = self._variables.new(PtrType(Pointer(array_of(op.entry).dtype)))
            elif isinstance(op, queues.HandleOp):
                self._transfer(op, self._ends[op.initializer.queue])
            elif not isinstance(op, SetQuantOp):
                op.operands = [self._entry_now(op, x) if x in self._entries else x for x in op.operands]
                for inner in (inner for region in op.regions for inner in region.blocks):
                    self._rewrite(inner)
                continue
            self._replaced.append(op)
        with builder.inside(block):
            self._close(opened, opened)

    def _open(self, op: queues.InitializePipeOp) -> QueueSignals:
        if (kind := kernel_kind(op)) is None:
            raise op_error(op, "must be in a cube or a vector function or section, to say which end of the queue it is")
        if other := next((x.operation for x in op.queue.uses if not isinstance(x.operation, queues.HandleOp)), None):
            raise op_error(other, "hands on a queue, which the VPTO back end does not support")
        if op.ring in self._entries:
            raise op_error(op, "has its ring at a pto.declare_global, which has no address of its own")
        end = self._ends[op.queue] = QueueSignals(self._builder, self._variables, op, kind)
        return end

    def _close(self, opened: Sequence[QueueSignals], closing: Sequence[QueueSignals]) -> list[QueueSignals]:
        """Gives those that stay open. All give before any takes, or two cores could wait for each other."""
        for end in closing:
            end.release_rest()
        for end in closing:
            end.drain()
        return [end for end in opened if end not in closing]

    def _transfer(self, op: queues.HandleOp, end: QueueSignals) -> None:
        if not (end.outward if op.MOVE in (Move.ALLOC, Move.PUSH) else end.inward) & end.op.direction:
            raise op_error(op, f"goes against its queue's dir_mask = {end.op.direction.value}")
        if isinstance(op, queues.TAllocOp):
            self._point(op, end, end.claim())
        elif isinstance(op, queues.TPushOp):
            if op.carried_tile:
                queue_entries.push_tile(self._builder, op, end, end.claim())
            end.publish()
        elif isinstance(op, queues.TPopOp):
            self._pop(op, end)
        elif op.carried_view or not end.op.ring:  # A tile that came through a ring gave its slot back at once.
            end.release(_signalling_pipe(op))

    def _pop(self, op: queues.TPopOp, end: QueueSignals) -> None:
        builder, queue, pipe = self._builder, end.op, _signalling_pipe(op)
        if (tile := op.carried_tile) is None:
            self._point(op, end, end.receive(pipe, Pipe.MTE1 if end.is_cube else pipe) % queue.slots)
            return
        if tile.space is not end.inward.consumer_space:
            raise op_error(op, f"pops into {tile.space}, where the queue has no slots for this core")
        count = end.receive(pipe, pipe)
        offset = count % queue.local_slots * (tile.size_bytes if queue.ring else queue.slot_size.value.data)
        builder.value("tassign", op.tile, queue_entries.local_address(builder, op, tile.space, offset).to(i64))
        if queue.ring:
            slot = queue_entries.ring_view(builder, op, end, count % queue.slots, tile.dtype)
            builder.emit_named("tload", {"src": slot, "dst": op.tile})
            end.release(pipe)

    def _point(self, op: queues.HandleOp, end: QueueSignals, slot: Int) -> None:
        builder, entry = self._builder, op.carried_view
        if entry is None or not isinstance(entry.owner, queues.DeclareGlobalOp):
            raise op_error(op, "moves a view that has an address; the VPTO back end needs one from pto.declare_global")
        *_, rows, cols = builder.index(1), *queue_entries.entry_shape(builder, entry.owner)[0]
        skipped = queue_entries.half_of(builder, op, end) * (cols if queue_entries.by_columns(op) else rows * cols)
        start = queue_entries.ring_pointer(builder, end.op, slot, array_of(entry).dtype)
        self._variables.put(self._entries[entry], builder.moved(start, skipped))

    def _entry_now(self, user: Operation, entry: SSAValue) -> SSAValue:
        if not isinstance(user, PTOOp):
            raise op_error(user, "hands on a queue's entry, which VPTO cannot follow; hand on a partition of it")
        assert isinstance(entry.owner, queues.DeclareGlobalOp)
        builder, pointer = self._builder, self._variables.get(self._entries[entry])
        fields = descriptions.whole_view(builder, pointer, *queue_entries.entry_shape(builder, entry.owner))
        return descriptions.declare_view(builder, entry.type, self._layouts[entry], fields)


def _flags(op: queues.InitializePipeOp) -> set[int]:
    first = op.number("flag_base") or 0
    return set(range(first, first + op.direction.flag_count))


def _ends_block(op: Operation) -> bool:
    """The kernel's closing barrier should wait for a queue's last signals too."""
    return op.next_op is None or op.next_op.has_trait(IsTerminator)


def _signalling_pipe(op: queues.HandleOp) -> Pipe:
    return next(iter(op.pipes(Arch.A5)), Pipe.S)
