"""Cleans up after a trace, so that the printed IR is like one written by hand."""

from xdsl.dialects import arith, scf
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import Rewriter

from ptoas.dialects.pto.base import constant_of


def tidy(body: Block) -> None:
    for op in list(body.walk(reverse=True)):
        if isinstance(op, scf.ForOp | scf.IfOp):
            _drop_unread_results(op)
    _share_constants(body)


def _drop_unread_results(op: scf.ForOp | scf.IfOp) -> None:
    """A trace carries each variable that a body assigns, whether or not it is read again."""
    is_loop = isinstance(op, scf.ForOp)
    blocks = [region.block for region in op.regions]
    carried = blocks[0].args[1:] if is_loop else op.results
    kept = [number for number, result in enumerate(op.results) if result.first_use or carried[number].first_use]
    if len(kept) == len(op.results):
        return
    for block in blocks:
        assert block.last_op is not None
        block.last_op.operands = [block.last_op.operands[number] for number in kept]
    operands = list(op.operands[: 3 if is_loop else 1])
    if is_loop:
        operands += (op.operands[3 + number] for number in kept)
        for number, argument in enumerate(blocks[0].args[1:]):
            if number not in kept:
                blocks[0].erase_arg(argument)
    regions = [op.detach_region(region) for region in op.regions]
    types = [op.result_types[number] for number in kept]
    smaller: Operation = type(op).create(operands=operands, result_types=types, regions=regions)
    smaller.location = op.location
    results = dict(zip(kept, smaller.results, strict=True))
    Rewriter.replace_op(op, smaller, [results.get(number) for number in range(len(op.results))])


def _share_constants(body: Block) -> None:
    shared: dict[str, SSAValue] = {}
    for op in [op for op in body.walk() if isinstance(op, arith.ConstantOp)]:
        assert op.parent is not None
        op.parent.detach_op(op)
        if op.result.first_use and (first := shared.setdefault(repr(op.value), op.result)) is not op.result:
            op.result.replace_all_uses_with(first)
    for value in reversed(shared.values()):
        assert isinstance(value.owner, Operation) and body.first_op is not None
        value.name_hint = None if (number := constant_of(value)) is None else f"c{number}".replace("-", "m")
        body.insert_op_before(value.owner, body.first_op)
