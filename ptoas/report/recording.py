"""One timed run of a kernel, with arguments made up where the user gave none."""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects import arith, scf
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, SSAValue

from ptoas.dialects.diagnostics import CompileError, Diagnostic
from ptoas.dialects.pto.base import arch_of, constant_of
from ptoas.dialects.pto.dtypes import dtype_of, is_scalar
from ptoas.report.memories import MappingTimeline
from ptoas.report.names import Names
from ptoas.sim.arguments import Argument, bind
from ptoas.sim.elements import integer_width
from ptoas.sim.launch import Settings
from ptoas.sim.run import simulate
from ptoas.text.source import Source

_TRIPS = 4
"""Enough for a loop to show its steady state."""


class Recording(NamedTuple):
    source: Source
    entry: FuncOp
    blocks: int
    arguments: Sequence[Argument]
    """As they ran. None is a pointer to zeros."""
    assumed: Sequence[BlockArgument]
    """The parameters whose arguments were made up."""
    timeline: MappingTimeline
    warnings: Sequence[Diagnostic]
    fault: Diagnostic | None
    """What stopped the run early."""


def record(source: Source, entry: FuncOp, given: Sequence[Argument], settings: Settings) -> Recording:
    """`given` has nothing, a number for each scalar, or something for each parameter, where None asks for a default.

    Raises `CompileError` only if the arguments do not fit.
    """
    scalars = [each for each in entry.args if is_scalar(each.type)]
    if not given or (len(given) == len(scalars) and all(isinstance(each, int | float) for each in given)):
        numbers = dict(zip(scalars, given, strict=False))
        given = [numbers.get(each) for each in entry.args]
    assumed = [parameter for parameter, argument in zip(entry.args, given, strict=False) if argument is None]
    arguments = list(given)
    for parameter in assumed:
        arguments[parameter.index] = _default(parameter) if is_scalar(parameter.type) else None
    bind(entry, arguments)
    timeline, fault = MappingTimeline(arch_of(entry), Names(source)), None
    warnings: list[Diagnostic] = []
    try:
        simulate(entry, arguments, settings, warnings, [timeline])
    except CompileError as error:
        fault = error.diagnostic
    return Recording(source, entry, settings.blocks, arguments, assumed, timeline, warnings, fault)


def _default(parameter: BlockArgument) -> int | float:
    if (width := integer_width(dtype_of(parameter.type))) is None:
        return 1.0
    ends = [
        (constant_of(loop.lb) or 0) + _TRIPS * (constant_of(loop.step) or 1)
        for value in _with_casts(parameter)
        for use in value.uses
        if isinstance(loop := use.operation, scf.ForOp) and loop.ub is value
    ]
    if ends and 0 < max(ends) < 1 << (width - 1):
        return max(ends)
    # Front ends pass a block's own number as a parameter, and only the first block is sure to have work.
    return 0 if (parameter.name_hint or "").endswith(("idx", "index", "offset")) else 1


def _with_casts(value: SSAValue) -> list[SSAValue]:
    casts = (use.operation for use in value.uses if isinstance(use.operation, arith.IndexCastOp | arith.ExtSIOp))
    return [value, *(cast.results[0] for cast in casts)]
