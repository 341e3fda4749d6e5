"""Ops on two tiles whose valid regions differ."""

import numpy as np
from xdsl.ir import SSAValue

from ptoas.dialects.pto import partial
from ptoas.dialects.pto.modes import CmpMode
from ptoas.dialects.pto.target import Arch
from ptoas.dialects.pto.tile import shape_text
from ptoas.sim import lanes
from ptoas.sim.core import Core, simulates
from ptoas.sim.elements import Array, extreme
from ptoas.sim.handles import Pair

_FUNCTIONS: dict[type[partial.PartialValueOp], lanes.Function] = {
    partial.TPartAddOp: lanes.add,
    partial.TPartMulOp: lanes.multiply,
    partial.TPartMaxOp: lanes.maximum,
    partial.TPartMinOp: lanes.minimum,
}
_PADS_WITH_MAX = {partial.TPartMaxOp: False, partial.TPartMinOp: True}


def _read_within(core: Core, source: SSAValue, *limits: Pair) -> Array:
    rows, cols = map(min, zip(*limits, strict=True))
    return core.read(source, (rows, cols))


def _where_both_are_valid(first: Array, second: Array) -> tuple[Array, Array]:
    rows, cols = map(min, first.shape, second.shape)
    return first[:rows, :cols], second[:rows, :cols]


def _has_gap(shape: Pair, *sources: Array) -> bool:
    return 0 not in shape and all(source.shape != shape for source in sources)


def _warn_of_gap(core: Core, shape: Pair) -> None:
    text = f"has no source with dst's valid shape, {shape_text(shape)}, so the library leaves some of dst undefined"
    core.launch.warn(core.op, text)


def _write_layers(core: Core, dst: SSAValue, *layers: Array) -> None:
    for layer in layers:
        core.write(dst, layer)


@simulates(partial.PartialValueOp)
def _combine(core: Core, op: partial.PartialValueOp) -> None:
    dst = core.tile(op.dst)
    sources = [_read_within(core, value, core.tile(value).valid, dst.valid) for value in op.inputs()]
    if _has_gap(dst.valid, *sources):
        is_max = _PADS_WITH_MAX.get(type(op))
        if is_max is not None:
            core.write(dst, np.full(dst.valid, extreme(dst.type.dtype, is_max=is_max, is_infinite=False)))
        if is_max is None or not core.launch.behaviour.partial_extremes_pad:
            _warn_of_gap(core, dst.valid)
    _write_layers(core, op.dst, *sources, _FUNCTIONS[type(op)](*_where_both_are_valid(*sources)))


@simulates(partial.PartialIndexOp)
def _choose(core: Core, op: partial.PartialIndexOp) -> None:
    shape, valid0, valid1 = (core.tile(value).valid for value in (op.dst, op.src0, op.src1))
    values = _read_within(core, op.src0, valid0, shape), _read_within(core, op.src1, valid1, shape)
    indices = _read_within(core, op.src0Idx, valid0, shape), _read_within(core, op.src1Idx, valid1, shape)
    if _has_gap(shape, *values):
        _warn_of_gap(core, shape)
    first, second = _where_both_are_valid(*values)
    lhs, rhs = (first, second) if isinstance(op, partial.TPartArgMaxOp) else (second, first)
    # A tie goes to src0. A NaN on either side chooses src1 on a3, and src0 on a5.
    takes_second = ~lanes.compare(CmpMode.GE, lhs, rhs) if core.arch is Arch.A3 else lanes.compare(CmpMode.LT, lhs, rhs)
    for dst, sources in ((op.dst, values), (op.dstIdx, indices)):
        first, second = _where_both_are_valid(*sources)
        _write_layers(core, dst, *sources, np.where(takes_second, second, first))
