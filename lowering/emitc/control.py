"""C++ for loops, branches, sections and calls."""

from xdsl.dialects import func, scf
from xdsl.ir import Operation, SSAValue

from ptoas.dialects.pto.attributes import KernelKind
from ptoas.dialects.pto.sections import SectionOp
from ptoas.lowering.analysis.handovers import yield_targets
from ptoas.lowering.emitc.code import identifiers
from ptoas.lowering.emitc.writer import Writer, handles, joined, require_plain_tiles

CORE_MACROS = {KernelKind.Cube: "__DAV_CUBE__", KernelKind.Vector: "__DAV_VEC__"}


def start_core(writer: Writer, kind: KernelKind | None) -> None:
    """The library expects a vector core's mask to be in its normal mode, and full."""
    if kind is KernelKind.Vector:
        writer.call("set_mask_norm", [])
        writer.call("set_vector_mask", ["-1", "-1"])


@handles(SectionOp)
def _section(writer: Writer, op: SectionOp) -> None:
    assert op.CORE is not None
    with writer.code.only_if_defined(CORE_MACROS[op.CORE]):
        start_core(writer, op.CORE)
        writer.write_block(op.body.block)


def _carry(writer: Writer, loop: Operation, variable: SSAValue, initial: SSAValue, default: str = "v") -> None:
    require_plain_tiles(loop, initial)
    cpp_type, name = writer.variable(variable, default)
    writer.code.add(f"{cpp_type} {name} = {writer.handed_to(variable, initial).text};", serves=name)


@handles(scf.ForOp)
def _for(writer: Writer, op: scf.ForOp) -> None:
    counter, *carried = op.body.block.args
    for variable, initial, result in zip(carried, op.iter_args, op.results, strict=True):
        _carry(writer, op, variable, initial, result.name_hint or "v")
        writer.expressions[result] = writer.expressions[variable]
    bound, step = writer.named(op.ub), writer.named(op.step)
    name = writer.name(counter, "i")
    advance = f"++{name}" if step == "1" else f"{name} += {step}"
    with writer.code.block(f"for ({writer.type_of(counter)} {name} = {writer[op.lb]}; {name} < {bound}; {advance})"):
        writer.write_block(op.body.block)


@handles(scf.WhileOp)
def _while(writer: Writer, op: scf.WhileOp) -> None:
    before, after = op.before_region.block, op.after_region.block
    for variable, initial in zip(before.args, op.arguments, strict=True):
        _carry(writer, op, variable, initial)
    assert isinstance(before.last_op, scf.ConditionOp)
    for passed, variable, result in zip(before.last_op.args, after.args, op.results, strict=True):
        if passed.owner is before:
            writer.expressions[variable] = writer.expressions[passed]
        else:
            cpp_type, name = writer.variable(variable, result.name_hint or "v")
            writer.code.add(f"{cpp_type} {name};", serves=name)
        writer.expressions[result] = writer.expressions[variable]
    with writer.code.block("while (true)"):
        writer.write_block(before)
        writer.write_block(after)


@handles(scf.ConditionOp)
def _condition(writer: Writer, op: scf.ConditionOp) -> None:
    loop = op.parent_op()
    assert isinstance(loop, scf.WhileOp)
    pairs = zip(loop.after_region.block.args, op.args, strict=True)
    _assign(writer, op, [(target, value) for target, value in pairs if value.owner is not op.parent])
    # Always kept: a loop that computes nothing may still wait for another core.
    writer.code.add(f"if (!{writer.operand(op.condition)}) break;")


@handles(scf.IfOp)
def _if(writer: Writer, op: scf.IfOp) -> None:
    for result in op.results:
        cpp_type, name = writer.variable(result)
        writer.code.add(f"{cpp_type} {name};", serves=name)
    with writer.code.block(f"if ({writer[op.cond]})"):
        writer.write_block(op.true_region.block)
        if otherwise := op.false_region.first_block:
            writer.code.otherwise()
            writer.write_block(otherwise)


@handles(scf.YieldOp)
def _yield(writer: Writer, op: scf.YieldOp) -> None:
    _assign(writer, op, list(zip(yield_targets(op), op.operands, strict=True)))


def _assign(writer: Writer, op: Operation, moves: list[tuple[SSAValue, SSAValue]]) -> None:
    assignments: dict[str, str] = {}
    for target, value in moves:
        require_plain_tiles(op, value)
        name, text = (writer.handed_to(target, each).text for each in (target, value))
        if name == text:
            continue
        if any(read in assignments for read in identifiers(text)):
            # All variables take their new values at once, so this one is read before another is assigned.
            saved = writer.names.local(f"next_{name}")
            writer.code.add(f"{writer.variable_type(target)} {saved} = {text};", serves=saved)
            text = saved
        assignments[name] = text
    for name, text in assignments.items():
        writer.code.add(f"{name} = {text};", serves=name)


@handles(func.CallOp)
def _call(writer: Writer, op: func.CallOp) -> None:
    require_plain_tiles(op, *op.arguments)
    call = f"{writer.function_names[op.callee.root_reference.data]}({joined([writer[x] for x in op.arguments])});"
    if op.results:
        writer.code.add_with_result(call, writer.type_of(op.results[0], in_full=True), writer.name(op.results[0]))
    else:
        writer.code.add(call)
