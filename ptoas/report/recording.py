"""One timed run of a kernel, with arguments made up where the user gave none."""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects import arith, scf
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, SSAValue

from ptoas.dialects.diagnostics import CompileError, Diagnostic
from ptoas.dialects.pto.base import arch_of, constant_of
from ptoas.dialects.pto.dtypes import dtype_of, is_scalar
from ptoas.dialects.pto.views import MakeTensorViewOp
from ptoas.report.memories import MappingTimeline
from ptoas.report.names import Names
from ptoas.sim.arguments import Argument, bind
from ptoas.sim.elements import integer_width
from ptoas.sim.launch import Settings
from ptoas.sim.run import simulate
from ptoas.text.source import Source

_TRIPS = 4
"""Enough for a loop to show its steady state."""
_SIZE = 64
"""A dimension that holds a whole number of the usual tiles."""
_CASTS = (arith.IndexCastOp, arith.ExtSIOp, arith.ExtUIOp)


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
    """Goes by what the kernel does with the number."""
    if (width := integer_width(dtype_of(parameter.type))) is None:
        return 1.0
    # Front ends pass a block's own number as a parameter, and only the first block is sure to have work.
    if (parameter.name_hint or "").endswith(("idx", "index", "offset")):
        return 0
    derived = _computed_from(parameter)
    users = {use.operation for value in derived for use in value.uses}
    loops = [op for op in users if isinstance(op, scf.ForOp)]
    if width < 16 or any(loop.lb in derived or loop.step in derived for loop in loops):
        return 1
    if any(isinstance(op, MakeTensorViewOp) for op in users):
        return _SIZE
    own = {parameter, *(use.operation.results[0] for use in parameter.uses if isinstance(use.operation, _CASTS))}
    ends = [(constant_of(loop.lb) or 0) + _TRIPS * (constant_of(loop.step) or 1) for loop in loops if loop.ub in own]
    if ends and 0 < max(ends) < 1 << (width - 1):
        return max(ends)
    return _SIZE if any(loop.ub in derived for loop in loops) else 1


def _computed_from(parameter: SSAValue) -> set[SSAValue]:
    found, pending = {parameter}, [parameter]
    while pending:
        for op in (use.operation for use in pending.pop().uses):
            if isinstance(op, (arith.SignlessIntegerBinaryOperation, *_CASTS)) and op.results[0] not in found:
                found.add(op.results[0])
                pending.append(op.results[0])
    return found
