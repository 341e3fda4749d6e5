"""C++ for loops, branches and calls."""

from collections.abc import Sequence

from xdsl.dialects import func, scf
from xdsl.ir import SSAValue

from ptoas.lowering.emitc.writer import Expression, Writer, handles, joined, require_plain_tiles


@handles(scf.ForOp)
def _for(writer: Writer, op: scf.ForOp) -> None:
    counter, *carried = op.body.block.args
    for variable, initial, result in zip(carried, op.iter_args, op.results, strict=True):
        require_plain_tiles(op, initial)
        cpp_type, name = writer.type_of(variable), writer.name(variable, result.name_hint or "v")
        writer.code.add(f"{cpp_type} {name} = {writer[initial]};", serves=name)
        writer.expressions[result] = Expression(name)
    bound, step = writer.named(op.ub), writer.named(op.step)
    name = writer.name(counter, "i")
    advance = f"++{name}" if step == "1" else f"{name} += {step}"
    writer.code.add(f"for ({writer.type_of(counter)} {name} = {writer[op.lb]}; {name} < {bound}; {advance}) {{")
    with writer.code.indented():
        writer.write_block(op.body.block)
    writer.code.add("}")


@handles(scf.IfOp)
def _if(writer: Writer, op: scf.IfOp) -> None:
    for result in op.results:
        cpp_type, name = writer.type_of(result), writer.name(result)
        writer.code.add(f"{cpp_type} {name};", serves=name)
    writer.code.add(f"if ({writer[op.cond]}) {{")
    with writer.code.indented():
        writer.write_block(op.true_region.block)
    otherwise = op.false_region.first_block
    if otherwise and (op.results or otherwise.first_op is not otherwise.last_op):
        writer.code.add("} else {")
        with writer.code.indented():
            writer.write_block(otherwise)
    writer.code.add("}")


@handles(scf.YieldOp)
def _yield(writer: Writer, op: scf.YieldOp) -> None:
    parent = op.parent_op()
    assert parent is not None
    targets: Sequence[SSAValue] = parent.body.block.args[1:] if isinstance(parent, scf.ForOp) else parent.results
    moves = [(target, value) for target, value in zip(targets, op.operands, strict=True) if target is not value]
    assigned: list[str] = []
    assignments = []
    for target, value in moves:
        require_plain_tiles(op, value)
        name, text = writer[target], writer[value]
        if any(earlier in text for earlier in assigned):
            # All variables take their new values at once, so this one is read before another is assigned.
            saved = writer.names.local(f"next_{name}")
            writer.code.add(f"{writer.type_of(target)} {saved} = {text};", serves=saved)
            text = saved
        assigned.append(name)
        assignments.append((name, text))
    for name, text in assignments:
        writer.code.add(f"{name} = {text};", serves=name)


@handles(func.CallOp)
def _call(writer: Writer, op: func.CallOp) -> None:
    require_plain_tiles(op, *op.arguments)
    call = f"{writer.function_names[op.callee.root_reference.data]}({joined([writer[x] for x in op.arguments])})"
    if op.results and op.results[0].first_use:
        writer.code.add(f"{writer.type_of(op.results[0])} {writer.name(op.results[0])} = {call};")
    else:
        writer.code.add(f"{call};")
