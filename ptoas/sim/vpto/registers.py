"""Registers and masks while a kernel runs. A handler gets its operands through `lanes` and `active`."""

from typing import Any

import numpy as np
from xdsl.ir import SSAValue

from ptoas.dialects.vpto.types import REGISTER_BYTES, lane_bytes
from ptoas.sim.core import Core
from ptoas.sim.elements import Array, numpy_dtype
from ptoas.sim.vpto.traffic import Fetch, Traffic


class _Loaded(np.ndarray[Any, Any]):
    """A register straight from vec. A load fetches all its lanes, but only those that get used count as read."""

    fetch: Fetch | None = None


class SpecialRegisters:
    """A core's, as `core.state(SpecialRegisters)`."""

    ar = 0
    squeezed_bytes: int | None = None
    """SQZN: how many bytes the last `vsqz` kept, which `vstur` stores."""


def loaded(fetch: Fetch, values: Array, dtype: str) -> Array:
    register = values.view(numpy_dtype(dtype), _Loaded)
    register.fetch, register.flags.writeable = fetch, False
    return register


def lanes(core: Core, value: SSAValue, mask: SSAValue | Array | None = None) -> Array:
    """A register operand. `mask` says which lanes matter: a mask operand, a bool for each lane, or None for all."""
    register: Array = core[value]
    if not isinstance(register, _Loaded):
        return register
    if register.fetch is not None:
        used = active(core, mask) if isinstance(mask, SSAValue) else mask
        if used is not None and used.size != REGISTER_BYTES:
            used = used.repeat(REGISTER_BYTES // used.size)
        core.part(Traffic).use(register.fetch, used)
    return register.view(np.ndarray)


def reinterpreted(core: Core, value: SSAValue, dtype: str) -> Array:
    """A register's bytes as other lanes. That is no use of them yet."""
    register: Array = core[value]
    if isinstance(register, _Loaded) and register.fetch is not None:
        return loaded(register.fetch, register, dtype)
    return register.view(numpy_dtype(dtype))


def active(core: Core, mask: SSAValue, width: int | None = None) -> Array:
    """A bool for each lane of `width` bytes, by default those of the mask's type."""
    bits: Array = core[mask]
    return bits[:: width or lane_bytes(mask)]


def as_mask(flags: Array) -> Array:
    """The mask with a bool for each lane."""
    bits = np.zeros(REGISTER_BYTES, bool)
    bits[:: REGISTER_BYTES // flags.size] = flags
    return bits
