"""Ops of the scalar unit: single elements of memory, and the arrays and structs on its stack."""

from typing import NamedTuple

import numpy as np
from xdsl.ir import Operation, SSAValue

from ptoas.dialects.pto import scalars, structs
from ptoas.dialects.pto.types import array_of
from ptoas.sim.core import Core, result_scalar, simulates
from ptoas.sim.elements import Scalar
from ptoas.sim.handles import Pointer
from ptoas.sim.memory import RunError


def _fetch(core: Core, place: Pointer) -> Scalar:
    return result_scalar(core.op, core.load(place.region(), place.dtype)[()])


def _put(core: Core, place: Pointer, value: SSAValue) -> None:
    core.store(place.region(), np.asarray(core.element(value, place.dtype)))


@simulates(scalars.LoadScalarOp)
def _load(core: Core, op: scalars.LoadScalarOp) -> Scalar:
    return _fetch(core, core.pointer(op.ptr).moved(core.integer(op.offset)))


@simulates(scalars.StoreScalarOp)
def _store(core: Core, op: scalars.StoreScalarOp) -> None:
    _put(core, core.pointer(op.ptr).moved(core.integer(op.offset)), op.value)


def _tile_element(core: Core, value: SSAValue, offset: SSAValue) -> Pointer:
    tile, index = core.tile(value), core.integer(offset)
    count = tile.type.size_bytes // tile.type.element_bytes
    if not 0 <= index < count:
        raise RunError(f"goes out of bounds: element {index} of a tile that has {count}")
    return tile.pointer.moved(index)


@simulates(scalars.TGetValOp)
def _get_value(core: Core, op: scalars.TGetValOp) -> Scalar:
    return _fetch(core, _tile_element(core, op.src, op.offset))


@simulates(scalars.TSetValOp)
def _set_value(core: Core, op: scalars.TSetValOp) -> None:
    _put(core, _tile_element(core, op.dst, op.offset), op.value)


class _Local(NamedTuple):
    """An array or a struct. It holds only what has been set, by indices or by field numbers."""

    values: dict[tuple[int, ...], Scalar]

    def get(self, core: Core, key: tuple[int, ...], noun: str) -> Scalar:
        if key not in self.values:
            core.launch.warn(core.op, f"reads the {noun} {list(key)}, which was never set")
        return self.values.get(key, result_scalar(core.op, 0))

    def set(self, core: Core, key: tuple[int, ...], value: SSAValue) -> None:
        self.values[key] = core[value]
        core.launch.changes += 1


@simulates(scalars.DeclareLocalArrayOp, structs.DeclareStructOp)
def _declare(core: Core, op: Operation) -> _Local:
    return _Local({})


def _indices(core: Core, op: scalars.LocalArrayGetOp | scalars.LocalArraySetOp) -> tuple[int, ...]:
    indices = core.get_values(op.indices)
    for index, size in zip(indices, array_of(op.array).shape, strict=True):
        if not 0 <= index < (size or 0):
            raise RunError(f"goes out of bounds: index {index} of a dimension of {size}")
    return indices


@simulates(scalars.LocalArrayGetOp)
def _get_element(core: Core, op: scalars.LocalArrayGetOp) -> Scalar:
    return core[op.array].get(core, _indices(core, op), "element")


@simulates(scalars.LocalArraySetOp)
def _set_element(core: Core, op: scalars.LocalArraySetOp) -> None:
    core[op.array].set(core, _indices(core, op), op.value)


@simulates(structs.StructGetOp)
def _get_field(core: Core, op: structs.StructGetOp) -> Scalar:
    return core[op.s].get(core, op.field_numbers, "field")


@simulates(structs.StructSetOp)
def _set_field(core: Core, op: structs.StructSetOp) -> None:
    core[op.s].set(core, op.field_numbers, op.value)
