"""Streams of unaligned loads and stores, and the special registers that they use."""

from typing import NamedTuple

import numpy as np
from xdsl.ir import Operation, SSAValue

from ptoas.dialects.pto.dtypes import DTYPE_BYTES
from ptoas.dialects.pto.target import BLOCK_BYTES
from ptoas.dialects.vpto import streams as ops
from ptoas.dialects.vpto.types import REGISTER_BYTES, vreg_of
from ptoas.sim.core import Core, simulates
from ptoas.sim.elements import Array
from ptoas.sim.memory import RunError
from ptoas.sim.vpto.places import BYTES, address, advanced, aligned, outcome
from ptoas.sim.vpto.registers import SpecialRegisters, active, lanes, loaded
from ptoas.sim.vpto.traffic import Traffic


class _Tail(NamedTuple):
    """A stream of stores: its bytes that are not written yet, and the address after them."""

    waiting: Array
    end: int


class _OpenStreams(dict[int, tuple[Operation, _Tail]]):
    """The tails with bytes in them that no op has taken yet, by `id`, and the op that left each."""


def warn_of_open_streams(core: Core) -> None:
    streams = core.state(_OpenStreams)
    for op, tail in streams.values():
        core.launch.warn(op, f"leaves {tail.waiting.size} bytes unwritten: no pto.vstas or pto.vstar ends its stream")
    streams.clear()


@simulates(ops.VldasOp)
def _vldas(core: Core, op: ops.VldasOp) -> int:
    """A stream of loads is the number of the block that it holds."""
    return core.pointer(op.source).offset // BLOCK_BYTES


@simulates(ops.VldusOp)
def _vldus(core: Core, op: ops.VldusOp) -> object:
    pointer, block = core.pointer(op.source), core.integer(op.align)
    start = aligned(pointer.offset, DTYPE_BYTES[pointer.dtype])
    if start % BLOCK_BYTES and start // BLOCK_BYTES != block:
        raise RunError(f"loads from byte {start} of vec, but its stream holds the block at {block * BLOCK_BYTES}")
    moved = pointer.moved(core.integer(op.increment)) if op.increment else advanced(pointer, REGISTER_BYTES)
    register = loaded(*core.part(Traffic).fetch(start + BYTES), vreg_of(op.result).dtype)
    return outcome(op, register, min(moved.offset, start + REGISTER_BYTES) // BLOCK_BYTES, moved)


@simulates(ops.InitAlignOp)
def _init_align(core: Core, op: ops.InitAlignOp) -> _Tail:
    return _Tail(np.zeros(0, np.uint8), 0)


def _take(core: Core, align: SSAValue, *ends: int) -> _Tail:
    """A stream, which must stand at one of the addresses."""
    tail: _Tail = core[align]
    if tail.waiting.size and tail.end not in ends:
        raise RunError(f"goes on at byte {ends[0]} of vec, but its stream stands at byte {tail.end}")
    core.state(_OpenStreams).pop(id(tail), None)
    return tail


def _add(core: Core, op: ops.StreamStoreOp, start: int, added: Array) -> _Tail:
    values, end = np.concatenate([_take(core, op.operands[0], start).waiting, added]), start + added.size
    whole = max(values.size - end % BLOCK_BYTES, 0)
    core.part(Traffic).write(end - values.size + np.arange(whole), values[:whole])
    tail = _Tail(values[whole:], end)
    if tail.waiting.size:
        core.state(_OpenStreams)[id(tail)] = op, tail
    return tail


def _first_bytes(core: Core, value: SSAValue, count: int) -> Array:
    if not 0 <= count <= REGISTER_BYTES:
        raise RunError(f"stores {count} bytes, but a register has {REGISTER_BYTES}")
    return lanes(core, value, count > BYTES).view(np.uint8)[:count]


@simulates(ops.VstusOp)
def _vstus(core: Core, op: ops.VstusOp) -> object:
    pointer = core.pointer(op.base)
    start, moved = aligned(pointer.offset, DTYPE_BYTES[pointer.dtype]), pointer.moved(core.integer(op.offset))
    return outcome(op, _add(core, op, start, _first_bytes(core, op.value, moved.offset - start)), moved)


@simulates(ops.VsturOp)
def _vstur(core: Core, op: ops.VsturOp) -> _Tail:
    special = core.state(SpecialRegisters)
    if (count := special.squeezed_bytes) is None:
        raise RunError("needs a pto.vsqz before it, to say how many bytes to store")
    tail = _add(core, op, core.pointer(op.base).offset + special.ar, _first_bytes(core, op.value, count))
    special.ar += count * (op.mode.data == "POST_UPDATE")
    return tail


@simulates(ops.PstuOp)
def _pstu(core: Core, op: ops.PstuOp) -> object:
    pointer, packed = core.pointer(op.base), np.packbits(active(core, op.value), bitorder="little")
    return _add(core, op, aligned(pointer.offset, DTYPE_BYTES[pointer.dtype]), packed), advanced(pointer, packed.size)


def _flush(core: Core, op: ops.FlushOp, *ends: int) -> None:
    waiting, end = _take(core, op.operands[0], *ends)
    core.part(Traffic).write(np.arange(end - waiting.size, end), waiting)


@simulates(ops.VstasOp)
def _vstas(core: Core, op: ops.VstasOp) -> object:
    pointer = core.pointer(op.destination)
    moved = pointer.moved(core.integer(op.offset))
    _flush(core, op, moved.offset, *[pointer.offset] * len(op.results))
    return outcome(op, moved)


@simulates(ops.VstarOp)
def _vstar(core: Core, op: ops.VstarOp) -> None:
    """After NO_POST_UPDATE, AR does not count the last bytes."""
    special = core.state(SpecialRegisters)
    end = core.pointer(op.destination).offset + special.ar
    _flush(core, op, end, end + (special.squeezed_bytes or 0))


@simulates(ops.SprclrOp)
def _sprclr(core: Core, op: ops.SprclrOp) -> None:
    core.state(SpecialRegisters).ar = 0


@simulates(ops.SprStoreOp)
def _spr_store(core: Core, op: ops.SprStoreOp) -> object:
    pointer, word = core.pointer(op.destination), np.array([core.state(SpecialRegisters).ar], np.uint32).view(np.uint8)
    moved = advanced(pointer, core.integer(op.offset) * op.OFFSET_UNIT)
    core.part(Traffic).write(address(core, op, pointer, moved, word.size) + BYTES[: word.size], word)
    return outcome(op, moved)
