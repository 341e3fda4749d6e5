"""Loops, branches, sections and calls."""

from xdsl.dialects import func, scf
from xdsl.interpreter import PythonValues, ReturnedValues
from xdsl.ir import Operation, Region

from ptoas.dialects.pto.base import kernel_kind
from ptoas.dialects.pto.sections import SectionOp
from ptoas.sim.core import Core, simulates
from ptoas.sim.memory import RunError
from ptoas.sim.polling import LoopWatch


def _results(op: Operation, values: PythonValues) -> object:
    return values[0] if len(op.results) == 1 else values


def _run(core: Core, region: Region, *arguments: object) -> PythonValues:
    core.launch.scheduler.stop_if_failed()
    return core.run_ssacfg_region(region, arguments)


@simulates(scf.YieldOp, scf.ConditionOp, func.ReturnOp)
def _leave(core: Core, op: Operation) -> ReturnedValues:
    return ReturnedValues(core.get_values(op.operands))


@simulates(scf.IfOp)
def _if(core: Core, op: scf.IfOp) -> object:
    return _results(op, _run(core, op.true_region if core[op.cond] else op.false_region))


@simulates(scf.ForOp)
def _for(core: Core, op: scf.ForOp) -> object:
    lower, upper, step, *carried = core.get_values(op.operands)
    if step <= 0 and lower < upper:
        raise RunError(f"has the step {step}, but a step must be positive")
    values = tuple(carried)
    for counter in range(lower, upper, max(step, 1)):
        values = _run(core, op.body, counter, *values)
    return _results(op, values)


@simulates(scf.WhileOp)
def _while(core: Core, op: scf.WhileOp) -> object:
    carried, watch = core.get_values(op.arguments), LoopWatch(core, op)
    while True:
        goes_on, *passed = _run(core, op.before_region, *carried)
        if not goes_on:
            return _results(op, tuple(passed))
        carried = _run(core, op.after_region, *passed)
        watch.after_trip(carried)


@simulates(SectionOp)
def _section(core: Core, op: SectionOp) -> None:
    if core.id.kind is op.CORE:
        _run(core, op.body)


@simulates(func.CallOp)
def _call(core: Core, op: func.CallOp) -> object:
    callee = core.get_op_for_symbol(op.callee)
    assert isinstance(callee, func.FuncOp)
    if callee.is_declaration:
        raise RunError(f"calls {op.callee}, which is only declared")
    if kernel_kind(callee) not in (None, core.id.kind):
        return _results(op, (0,) * len(op.results))
    return _results(op, _run(core, callee.body, *core.get_values(op.arguments)))
