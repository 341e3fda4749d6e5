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

    origins: tuple[tuple[Fetch, Array | None], ...] = ()
    """Each load, with the bytes that came from it, or None for all."""


class SpecialRegisters:
    """A core's, as `core.state(SpecialRegisters)`."""

    ar = 0
    squeezed_bytes: int | None = None
    """SQZN: how many bytes the last `vsqz` kept, which `vstur` stores."""


def loaded(fetch: Fetch, values: Array, dtype: str) -> Array:
    return _traced(values.view(numpy_dtype(dtype)), ((fetch, None),))


def _traced(values: Array, origins: tuple[tuple[Fetch, Array | None], ...]) -> Array:
    register = values.view(_Loaded)
    register.origins, register.flags.writeable = origins, False
    return register


def _among(flags: Array | None, own: Array | None) -> Array | None:
    """The bytes of some lanes that are also among `own`."""
    if flags is None:
        return own
    spread = flags.repeat(REGISTER_BYTES // flags.size)
    return spread if own is None else spread & own


def selected(core: Core, is_first: Array, first: SSAValue, second: SSAValue) -> Array:
    """Each lane from one of two registers. That is no use of them yet."""
    origins = tuple(
        (fetch, _among(flags, own))
        for value, flags in ((first, is_first), (second, ~is_first))
        for fetch, own in getattr(core[value], "origins", ())
    )
    kept = tuple((fetch, own) for fetch, own in origins if own is not None and own.any())
    return _traced(np.where(is_first, core[first], core[second]), kept)


def lanes(core: Core, value: SSAValue, mask: SSAValue | Array | None = None) -> Array:
    """A register operand. `mask` says which lanes matter: a mask operand, a bool for each lane, or None for all."""
    register: Array = core[value]
    if not isinstance(register, _Loaded):
        return register
    used = active(core, mask) if isinstance(mask, SSAValue) else mask
    for fetch, own in register.origins:
        core.part(Traffic).use(fetch, _among(used, own))
    return register.view(np.ndarray)


def reinterpreted(core: Core, value: SSAValue, dtype: str) -> Array:
    """A register's bytes as other lanes. That is no use of them yet."""
    register: Array = core[value]
    return _traced(register.view(numpy_dtype(dtype)), getattr(register, "origins", ()))


def active(core: Core, mask: SSAValue, width: int | None = None) -> Array:
    """A bool for each lane of `width` bytes, by default those of the mask's type."""
    bits: Array = core[mask]
    return bits[:: width or lane_bytes(mask)]


def as_mask(flags: Array) -> Array:
    """The mask with a bool for each lane."""
    bits = np.zeros(REGISTER_BYTES, bool)
    bits[:: REGISTER_BYTES // flags.size] = flags
    return bits
