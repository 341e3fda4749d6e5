"""The pass that puts each register op in exactly one vector scope."""

from collections.abc import Iterator

from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import CallOp
from xdsl.ir import Block, Operation, OpResult, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import IsTerminator, Pure

from ptoas.dialects.diagnostics import about, op_error
from ptoas.dialects.pto.base import PTOOp, functions
from ptoas.dialects.pto.scalars import CoreIndexOp
from ptoas.dialects.vpto.base import RegisterOp
from ptoas.dialects.vpto.ordering import MemBarOp
from ptoas.dialects.vpto.scopes import ScopeOp, StrictVecScopeOp, VecScopeOp
from ptoas.dialects.vpto.types import AlignType, MaskType, VRegType

_LOOP_AS_SCOPE = "llvm.loop.aivector_scope"


class InferVectorScopes(ModulePass):
    """Put each run of register ops that is in no vector scope into a new one."""

    name = "pto-infer-vector-scopes"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        scopes = [each for each in op.walk() if isinstance(each, ScopeOp)]
        for scope in scopes:
            if isinstance(scope, StrictVecScopeOp):
                _close(scope)
        calls = (each for scope in scopes for each in scope.walk() if isinstance(each, CallOp))
        called = {each.callee.root_reference.data for each in calls}
        for function in functions(op):
            if function.sym_name.data not in called:
                for block in function.body.blocks:
                    _infer(block)


def _close(scope: StrictVecScopeOp) -> None:
    """Other passes keep their constants at the function's start. Some operands must be constants, so it gets copies."""
    block = scope.body.block
    inside: dict[SSAValue, SSAValue] = {}
    for user, index in scope.uncaptured_uses():
        if (value := user.operands[index]) not in inside:
            if isinstance(value.owner, arith.ConstantOp):
                Rewriter.insert_op(copy := value.owner.clone(), InsertPoint.at_start(block))
                inside[value] = copy.result
            else:
                scope.operands = [*scope.operands, value]
                inside[value] = block.insert_arg(value.type, len(block.args))
        user.operands[index] = inside[value]


def _is_register(value: SSAValue) -> bool:
    return isinstance(value.type, VRegType | MaskType | AlignType)


def _needs_scope(op: Operation) -> bool:
    if isinstance(op, ScopeOp):
        return False
    inner = (each for region in op.regions for block in region.blocks for each in block.ops)
    return isinstance(op, RegisterOp) or any(map(_is_register, op.results)) or any(map(_needs_scope, inner))


def _fits_scope(op: Operation) -> bool:
    if isinstance(op, scf.ForOp | scf.IfOp | scf.WhileOp):
        inner = (each for region in op.regions for block in region.blocks for each in block.ops)
        return all(each.has_trait(IsTerminator) or _fits_scope(each) for each in inner)
    if isinstance(op, PTOOp):
        return isinstance(op, RegisterOp | MemBarOp) or (op.has_trait(Pure) and not isinstance(op, CoreIndexOp))
    return op.dialect_name() == "arith"


def _infer(block: Block) -> None:
    """It looks at an op only when its turn comes, since wrapping earlier ops may put copies before it."""
    before = None
    for boundary in [op for op in block.ops if not _fits_scope(op)]:
        _wrap(block, before, boundary)
        _infer_inside(boundary)
        before = boundary
    _wrap(block, before, None)


def _infer_inside(op: Operation) -> None:
    if _needs_scope(op):
        for region in op.regions:
            for block in region.blocks:
                _infer(block)


def _wrap(block: Block, before: Operation | None, after: Operation | None) -> None:
    """Wraps the ops between two, or the block's ends. They all fit in a scope."""
    ops, at = [], before.next_op if before else block.first_op
    while at is not None and at is not after:
        ops.append(at)
        at = at.next_op
    needing = [index for index, op in enumerate(ops) if _needs_scope(op)]
    if not needing:
        return
    members: dict[Operation, None] = {}
    scalar_ops = []
    for op in ops[needing[0] : needing[-1] + 1]:
        if _needs_scope(op) or isinstance(op, MemBarOp) or any(each.owner in members for each in _used_in(op)):
            members[op] = None
        else:
            scalar_ops.append(op)
    leaving = [(value, user) for value, user in _leaving_uses(members) if not _can_remake(value)]
    if leaving:
        divider = _divider(ops, *leaving[0])
        _wrap(block, before, divider)
        _infer_inside(divider)
        _wrap(block, divider, after)
        return
    _enclose(block, members, scalar_ops)


def _enclose(block: Block, members: dict[Operation, None], scalar_ops: list[Operation]) -> None:
    """The scalar ops stood among the members, and need nothing of them."""
    first = next(iter(members))
    for op in scalar_ops:
        Rewriter.insert_op(block.detach_op(op), InsertPoint.before(first))
    for value, user in _leaving_uses(members):
        user.operands = [_remade(value, user) if each is value else each for each in user.operands]
    scope = VecScopeOp.create(regions=[Region(body := Block())])
    scope.location = first.location
    Rewriter.insert_op(scope, InsertPoint.before(first))
    for op in members:
        body.add_op(block.detach_op(op))
    for op in body.walk():
        op.attributes.pop(_LOOP_AS_SCOPE, None)
    for op in list(reversed(body.ops)):
        if op.has_trait(Pure) and all(result.first_use is None for result in op.results):
            Rewriter.erase_op(op)
    if body.is_empty:
        Rewriter.erase_op(scope)


def _divider(ops: list[Operation], value: SSAValue, user: Operation) -> Operation:
    """A scope has no results. So a loop or a branch that gives a scalar to later code gets its scopes inside."""
    for op in ops:
        gives_scalars = any(each.first_use for each in op.results) and not any(map(_is_register, op.results))
        if op.regions and gives_scalars and _needs_scope(op) and not _is_register(value):
            return op
    assert isinstance(value, OpResult)
    message = f"gives a {value.type} that is used outside the vector scope which the op must be in"
    raise op_error(value.op, message, about(user, "note", "it is used here"))


def _used_in(op: Operation) -> Iterator[SSAValue]:
    return (value for inner in op.walk() for value in inner.operands)


def _leaving_uses(members: dict[Operation, None]) -> list[tuple[SSAValue, Operation]]:
    inside = {inner for op in members for inner in op.walk()}
    uses = ((value, use.operation) for op in members for value in op.results for use in value.uses)
    return [(value, user) for value, user in uses if user not in inside]


def _can_remake(value: SSAValue) -> bool:
    """Whether it is a register that can be made again from scalars that are outside the scope."""
    op = value.owner
    if not (_is_register(value) and isinstance(op, RegisterOp) and op.has_trait(Pure)):
        return False
    return all(_can_remake(each) if _is_register(each) else not _comes_from_registers(each) for each in op.operands)


def _comes_from_registers(scalar: SSAValue) -> bool:
    seen, open_values = {scalar}, [scalar]
    while open_values:
        if isinstance(op := open_values.pop().owner, Operation):
            if _needs_scope(op):
                return True
            open_values += (fresh := [each for each in _used_in(op) if each not in seen])
            seen.update(fresh)
    return False


def _remade(value: SSAValue, user: Operation) -> SSAValue:
    assert isinstance(value, OpResult)
    copy = value.op.clone({each: _remade(each, user) for each in value.op.operands if _is_register(each)})
    Rewriter.insert_op(copy, InsertPoint.before(user))
    return copy.results[value.index]
