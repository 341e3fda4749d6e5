"""C++ for loops, branches and calls."""

from xdsl.dialects import func, scf

from ptoas.lowering.analysis.handovers import yield_targets
from ptoas.lowering.emitc.code import identifiers
from ptoas.lowering.emitc.writer import Writer, handles, joined, require_plain_tiles


@handles(scf.ForOp)
def _for(writer: Writer, op: scf.ForOp) -> None:
    counter, *carried = op.body.block.args
    for variable, initial, result in zip(carried, op.iter_args, op.results, strict=True):
        require_plain_tiles(op, initial)
        cpp_type, name = writer.variable(variable, result.name_hint or "v")
        writer.code.add(f"{cpp_type} {name} = {writer.handed_to(variable, initial).text};", serves=name)
        writer.expressions[result] = writer.expressions[variable]
    bound, step = writer.named(op.ub), writer.named(op.step)
    name = writer.name(counter, "i")
    advance = f"++{name}" if step == "1" else f"{name} += {step}"
    with writer.code.block(f"for ({writer.type_of(counter)} {name} = {writer[op.lb]}; {name} < {bound}; {advance})"):
        writer.write_block(op.body.block)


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
    targets = yield_targets(op)
    moves = [(target, value) for target, value in zip(targets, op.operands, strict=True) if target is not value]
    assignments: dict[str, str] = {}
    for target, value in moves:
        require_plain_tiles(op, value)
        name, text = (writer.handed_to(target, each).text for each in (target, value))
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
