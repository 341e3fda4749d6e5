"""Changes which ops a kernel has, and where they stand."""

from collections.abc import Sequence

from xdsl.dialects import arith, cf, func, scf
from xdsl.dialects.builtin import IndexType, i1
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from fuzz.mutations import Change, Mutator, op_types, put_before, visible_at
from fuzz.seeds import remove
from ptoas.dialects.pto.base import function_of


def _detached(op: Operation) -> Operation:
    assert op.parent
    return op.parent.detach_op(op)


class Restructurer(Mutator):
    def _changes(self) -> Sequence[Change]:
        rare = (self._drop, self._repeat, self._move, self._wrap, self._multiply, self._outline, self._graft)
        return (*super()._changes(), *rare, self._branch, *[self._route, self._deform] * 2)

    def _deform(self, op: Operation) -> None:
        """Gives the op one operand, result, region or block argument too many or too few."""
        random, block = self._random, op.parent
        assert block
        operands, types = list(op.operands), list(op.result_types)
        regions = [op.detach_region(each) for each in list(op.regions)]
        match random.randrange(6):
            case 0:
                operands = operands[:-1]
            case 1:
                operands.append(self._value(op, IndexType()))
            case 2:
                types.append(random.choice([*types, IndexType()]))
            case 3:
                types = types[:-1]
            case 4:
                regions = random.choice((regions[:-1], [*regions, Region()], [Region() for _ in regions]))
            case _:
                block.insert_arg(IndexType(), len(block.args))
        for result in op.results[len(types) :]:
            result.replace_all_uses_with(self._value(op, result.type))
        new = op.create(operands=operands, result_types=types, regions=regions, successors=list(op.successors))
        new.properties, new.attributes = op.properties, op.attributes
        put_before(op, new)
        for old, result in zip(op.results, new.results, strict=False):
            old.replace_all_uses_with(result)
        remove(op)

    def _branch(self, op: Operation) -> None:
        """Ends a block before `op`, with a branch that may skip ahead or go back."""
        block = op.parent
        if block and block.parent and isinstance(op.parent_op(), func.FuncOp | scf.ExecuteRegionOp):
            condition, rest = self._value(op, i1), block.split_before(op)
            other = self._random.choice([each for each in block.parent.blocks if not each.args])
            block.add_op(cf.ConditionalBranchOp(condition, rest, [], other, []))

    def _drop(self, op: Operation) -> None:
        for result in op.results:
            result.replace_all_uses_with(self._value(op, result.type))
        remove(op)

    def _places(self, op: Operation) -> list[Operation]:
        """The ops before which `op` has its operands."""
        inside, function = set(op.walk()), function_of(op)
        assert function
        others = [each for each in function.body.walk() if each not in inside]
        some = self._random.sample(others, min(len(others), 8))
        return [each for each in some if set(op.operands) <= set(visible_at(each))]

    def _repeat(self, op: Operation) -> None:
        put_before(self._random.choice([op, *self._places(op)]), op.clone())

    def _move(self, op: Operation) -> None:
        if not any(each.first_use for each in op.results) and (places := self._places(op)):
            put_before(places[0], _detached(op))

    def _route(self, op: Operation) -> None:
        """Lets an operand come out of a select, a branch or a loop."""
        if not op.operands:
            return
        old = op.operands[at := self._random.randrange(len(op.operands))]
        other, kind = self._value(op, old.type), old.type
        new: Operation
        match self._random.randrange(4):
            case 0:
                new = arith.SelectOp(self._value(op, i1), old, other)
            case 1:
                new = scf.IfOp(self._value(op, i1), [kind], [scf.YieldOp(old)], [scf.YieldOp(other)])
            case 2:
                body = Block(arg_types=[IndexType(), kind, kind])
                body.add_op(scf.YieldOp(body.args[2], body.args[1]))
                new = self._loop(op, body, [old, other])
            case _:
                test, body = Block(arg_types=[kind]), Block([scf.YieldOp(other)], arg_types=[kind])
                test.add_op(scf.ConditionOp(self._value(op, i1), test.args[0]))
                new = scf.WhileOp([old], [kind], [test], [body])
        put_before(op, new)
        op.operands[at] = new.results[0]

    def _loop(self, before: Operation, body: Block, carried: Sequence[SSAValue]) -> Operation:
        lower, upper, step = (self._value(before, IndexType()) for _ in range(3))
        return scf.ForOp(lower, upper, step, carried, body)

    def _stretch(self, op: Operation) -> list[Operation]:
        """Some ops from `op` on, whose results nothing else uses."""
        ops = [op]
        while (following := ops[-1].next_op) and following.next_op and self._random.random() < 0.8:
            ops.append(following)
        inside = {each for top in ops for each in top.walk()}
        is_closed = all(use.operation in inside for each in ops for result in each.results for use in result.uses)
        return ops if is_closed and op.next_op else []

    def _wrap(self, op: Operation) -> None:
        if not (ops := self._stretch(op)):
            return
        body, kind = Block([scf.YieldOp()]), self._random.choice(("for", "for", "if", "region", "other"))
        new: Operation
        if kind == "for":
            body.insert_arg(IndexType(), 0)
            new = self._loop(op, body, [])
        elif kind == "if":
            new = scf.IfOp(self._value(op, i1), [], [body])
        elif kind == "region":
            new = scf.ExecuteRegionOp([], Region(body))
        else:
            holders = [each for each in op_types() if each.get_irdl_definition().regions]
            new = self._random.choice(holders).create(regions=[Region(body := Block())])
        put_before(op, new)
        for each in reversed(ops):
            Rewriter.insert_op(_detached(each), InsertPoint.at_start(body))

    def _multiply(self, op: Operation) -> None:
        """Makes nests and chains, on which the time of a pass may grow out of bounds."""
        change = self._random.choice((self._wrap, self._wrap, self._route, self._renumber, self._swap_operand))
        for _ in range(self._random.choice((3, 6, 12, 24))):
            change(op)

    def _outline(self, op: Operation) -> None:
        """Moves some ops to a function of their own."""
        if not (ops := self._stretch(op)):
            return
        visible, name = set(visible_at(op)), f"part{self._random.randrange(1000)}"
        used = [each for top in ops for inner in top.walk() for each in inner.operands if each in visible]
        body = Block(arg_types=[each.type for each in dict.fromkeys(used)])
        inside: dict[SSAValue, SSAValue] = dict(zip(dict.fromkeys(used), body.args, strict=True))
        put_before(op, func.CallOp(name, list(inside), []))
        body.add_ops([*(each.clone(inside) for each in ops), func.ReturnOp()])
        put_before(function_of(op) or op, func.FuncOp(name, (body.arg_types, ()), Region(body), "private"))
        for each in reversed(ops):
            remove(each)

    def _graft(self, op: Operation) -> None:
        """Puts in the body of another kernel."""
        donors = [each for each in self._seeds.kernel().walk() if isinstance(each, func.FuncOp)]
        if donors := [each for each in donors if len(each.body.blocks) == 1]:
            body = self._random.choice(donors).body.block
            values: dict[SSAValue, SSAValue] = {each: self._value(op, each.type) for each in body.args}
            put_before(op, *(each.clone(values) for each in list(body.ops)[:-1]))
