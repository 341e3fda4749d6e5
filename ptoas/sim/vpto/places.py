"""Where a load or a store goes."""

from typing import Any

import numpy as np
from xdsl.ir import Operation

from ptoas.dialects.pto.target import BLOCK_BYTES
from ptoas.dialects.vpto.types import REGISTER_BYTES
from ptoas.sim.core import Core
from ptoas.sim.elements import Array
from ptoas.sim.handles import Pointer
from ptoas.sim.memory import RunError

BYTES = np.arange(REGISTER_BYTES, dtype=np.int64)
"""The index of each byte of a register."""


def aligned(address: int, alignment: int) -> int:
    if address % alignment:
        raise RunError(f"needs an address that is a multiple of {alignment}, not byte {address} of vec")
    return address


def advanced(pointer: Pointer, count: int) -> Pointer:
    """By bytes."""
    return Pointer(pointer.memory, pointer.offset + count, pointer.dtype)


def _post_updates(op: Any) -> bool:
    return op.updated_base is not None


def address(core: Core, op: Operation, pointer: Pointer, moved: Pointer, alignment: int) -> int:
    """A post-update form moves its pointer after the access, and any other before it."""
    return aligned((pointer if core.once(op, _post_updates) else moved).offset, alignment)


def outcome(op: Operation, *values: object) -> object:
    """The op's results, of which the last, the moved pointer, is optional."""
    return values[0] if len(op.results) == 1 else values[: len(op.results)]


def strided_blocks(core: Core, op: Any, pointer: Pointer) -> tuple[Array, Pointer]:
    """The places of `vsldb` and `vsstb`, and their moved pointer. The strides are unsigned fields."""
    between, onwards = (BLOCK_BYTES * (core.integer(each) & 0xFFFF) for each in (op.block_stride, op.repeat_stride))
    moved = advanced(pointer, onwards)
    return address(core, op, pointer, moved, BLOCK_BYTES) + BYTES // BLOCK_BYTES * between + BYTES % BLOCK_BYTES, moved
