"""C++ for the queues between cores."""

from xdsl.dialects.builtin import IndexType, IntegerType
from xdsl.ir import Operation

from ptoas.dialects.pto import queues
from ptoas.dialects.pto.frontend_queues import ReserveBufferOp
from ptoas.dialects.pto.queue_epilogues import Epilogue
from ptoas.dialects.pto.queue_scales import SetQuantOp, SetQuantScalarOp, SetQuantVectorOp
from ptoas.dialects.pto.queue_transfers import Move
from ptoas.dialects.pto.target import Arch, Space
from ptoas.dialects.pto.types import ViewType
from ptoas.lowering.emitc import spelling
from ptoas.lowering.emitc.writer import Writer, handles, joined

_UNUSED_LOCAL_SLOTS = 2
"""A queue without a ring has no local slots apart from its own, but the library's type takes a count."""


def _queue_type(op: queues.InitializePipeOp, arch: Arch) -> str:
    direction = spelling.enum(op.direction) + ("_GM" if op.ring and arch is Arch.A5 else "")
    local_slots = op.local_slots if op.ring else _UNUSED_LOCAL_SLOTS
    numbers = op.number("flag_base") or 0, direction, op.slot_size.value.data, op.slots, local_slots
    return f"TPipe<{joined([*map(str, numbers), str(bool(op.nosplit)).lower()])}>"


@handles(ReserveBufferOp, SetQuantOp)
def _no_code(writer: Writer, op: Operation) -> None:
    """A reservation only keeps bytes from the compiler, and a scale is set by each push that takes it."""


@handles(queues.InitializePipeOp)
def _queue(writer: Writer, op: queues.InitializePipeOp) -> None:
    bases = [writer[base] if (base := op.consumer_base(space)) else "0" for space in (Space.VEC, Space.MAT)]
    arguments = joined([_ring(writer, op), *bases])
    writer.code.add(f"auto {writer.name(op.queue, 'queue')} = {_queue_type(op, writer.arch)}({arguments});")


def _ring(writer: Writer, op: queues.InitializePipeOp) -> str:
    if (ring := op.ring) is None:
        return "nullptr"
    if isinstance(ring.type, IntegerType | IndexType):
        return f"reinterpret_cast<__gm__ void*>({writer[ring]})"
    return writer.member(ring, "data()") if isinstance(ring.type, ViewType) else writer[ring]


@handles(queues.HandleOp)
def _transfer(writer: Writer, op: queues.HandleOp) -> None:
    end = op.initializer
    # The library frees a tile's slot without being told the tile.
    entry = op.carried_view if op.MOVE is Move.FREE else op.carried
    entries = [entry] if entry else []
    arguments = [writer[value] for value in (end.queue, *entries)]
    if core := op.operand("aiv_subblockid"):
        arguments.append(f"(int32_t){writer.operand(core)}")
    form = spelling.enum(op.axis)
    if op.MOVE is Move.PUSH and end.epilogue:
        form = writer.alias(f"Pipe{end.queue_id or 0}FixpipeConfig", _fixpipe_type(end.epilogue))
        _set_scale(writer, op)
    template = [_queue_type(end, writer.arch), *(writer.type_of(value, in_full=True) for value in entries), form]
    writer.call(op.name.removeprefix("pto.").upper(), arguments, template)


def _fixpipe_type(epilogue: Epilogue) -> str:
    layout, quant, relu = epilogue
    return f"FixpipeParams<LayoutMode_t::{layout.name}, QuantMode_t::{quant.name}, {spelling.enum(relu)}>"


def _set_scale(writer: Writer, push: queues.HandleOp) -> None:
    setter = push.scale_setter()
    if isinstance(setter, SetQuantVectorOp):
        writer.call("SET_QUANT_VECTOR", [writer[setter.scaling_tile]])
    elif isinstance(setter, SetQuantScalarOp):
        popped = push.initializer.popped_dtype
        assert popped is not None
        writer.call("SET_QUANT_SCALAR", [writer[setter.scale]], [spelling.scalar_type(popped)])
