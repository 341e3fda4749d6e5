"""Changes a kernel's IR in ways that keep its syntax, and often its validity."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from random import Random

from xdsl.dialects import arith, func, scf
from xdsl.dialects.builtin import FunctionType, IndexType, IntegerAttr, IntegerType, ModuleOp, StringAttr, UnitAttr, i1
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue, TypeAttribute
from xdsl.irdl import IRDLOperation
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import IsTerminator

from fuzz.seeds import Seeds, allocation, remove
from fuzz.words import FRAGMENTS, number_near, respelt
from ptoas.bytecode.spelling import parsed
from ptoas.dialects.context import PTOContext
from ptoas.dialects.pto import PTO
from ptoas.dialects.pto.base import PTOOp, arch_of, as_group, constant_of, function_of
from ptoas.dialects.pto.types import TileBufType
from ptoas.dialects.vpto import VPTO
from ptoas.text.parser import give_name

_FUNCTION_ATTRIBUTES = ("pto.entry", "pto.kernel_kind", "pto.tileop.helper", "pto.auto_sync_tail_hint", "arg_attrs")
_ODD_NAMES = ("_1", "_", "$", "-", ".", "a_1_2", "int", "a.b-c", "arg0", "bb0", ".L0", "sp")
_INTEGER_OPS = arith.SignlessIntegerBinaryOperation


@cache
def _op_types() -> list[type[IRDLOperation]]:
    found = (*PTO.operations, *VPTO.operations, *arith.Arith.operations)
    return [each for each in found if issubclass(each, IRDLOperation)]


def _visible(op: Operation) -> list[SSAValue]:
    """The values that `op` may use."""
    values: list[SSAValue] = []
    at: Operation | None = op
    while at and at.parent and not isinstance(at, func.FuncOp):
        earlier = list(at.parent.ops)[: at.parent.get_operation_index(at)]
        values += [*at.parent.args, *(result for each in earlier for result in each.results)]
        at = at.parent_op()
    return values


def _interest(op: Operation) -> int:
    if op.has_trait(IsTerminator) or isinstance(op, arith.ConstantOp):
        return 1
    return 40 if isinstance(op, PTOOp) and not op.results else 10


def _detached(op: Operation) -> Operation:
    assert op.parent
    return op.parent.detach_op(op)


def _put_before(op: Operation, *new: Operation) -> None:
    Rewriter.insert_op(new, InsertPoint.before(op))


class Mutator:
    def __init__(self, module: ModuleOp, seeds: Seeds, random: Random) -> None:
        self._module, self._seeds, self._random = module, seeds, random
        self._ctx = PTOContext(arch_of(module))

    def mutate(self) -> None:
        changes: Sequence[Callable[[Operation], None]] = (
            *[self._renumber, self._retype, self._respell_all, self._set_attribute, self._swap_operand] * 3,
            *[self._swap_op, self._toggle_operand, self._route] * 2,
            *(self._drop, self._repeat, self._move, self._wrap, self._graft, self._outline, self._mark_function),
            self._rename,
            self._multiply,
        )
        ops = [op for op in self._module.walk() if function_of(op) not in (None, op)]
        if ops:
            (op,) = self._random.choices(ops, list(map(_interest, ops)))
            self._random.choice(changes)(op)
        for function in (op for op in self._module.walk() if isinstance(op, func.FuncOp) and op.body.blocks):
            inputs = function.body.blocks[0].arg_types
            function.function_type = FunctionType.from_lists(inputs, function.function_type.outputs.data)

    def _parsed(self, spelling: str) -> Attribute | None:
        with suppress(ValueError):
            return parsed(self._ctx, spelling)
        return None

    def _values(self) -> list[SSAValue]:
        arguments = [each for block in self._module.walk_blocks() for each in block.args]
        return [*arguments, *(result for op in self._module.walk() for result in op.results)]

    def _parameter(self, op: Operation, kind: Attribute) -> SSAValue:
        function = function_of(op)
        assert function
        return (block := function.body.blocks[0]).insert_arg(kind, len(block.args))

    def _value(self, op: Operation, kind: Attribute) -> SSAValue:
        """One that `op` may use: an old one, a new constant, a new parameter, or arithmetic on those."""
        random, fitting = self._random, [each for each in _visible(op) if each.type == kind]
        if fitting and random.random() < 0.6:
            return random.choice(fitting)
        if isinstance(kind, TileBufType) and random.random() < 0.8:
            _put_before(op, *(made := allocation(kind)))
            return made[-1].results[0]
        if not isinstance(kind, IntegerType | IndexType) or random.random() < 0.25:
            return self._parameter(op, kind)
        new: Operation = arith.ConstantOp(IntegerAttr(number_near(8, random), kind, truncate_bits=True))
        if random.random() < 0.3:
            op_type = random.choice([each for each in _op_types() if issubclass(each, _INTEGER_OPS)])
            new = op_type(self._value(op, kind), self._value(op, kind))
        _put_before(op, new)
        return new.results[0]

    def _renumber(self, op: Operation) -> None:
        if places := [at for at, each in enumerate(op.operands) if isinstance(each.type, IntegerType | IndexType)]:
            old = op.operands[at := self._random.choice(places)]
            assert isinstance(old.type, IntegerType | IndexType)
            number = number_near(constant_of(old) or 0, self._random)
            _put_before(op, new := arith.ConstantOp(IntegerAttr(number, old.type, truncate_bits=True)))
            op.operands[at] = new.result

    def _retype(self, op: Operation) -> None:
        if values := [*op.operands, *op.results]:
            old = self._random.choice(values)
            if isinstance(new := self._parsed(respelt(str(old.type), self._random)), TypeAttribute):
                alike = [each for each in self._values() if each.type == old.type]
                for value in self._random.choice((alike, [old])):
                    Rewriter.replace_value_with_new_type(value, new)

    def _respell_all(self, op: Operation) -> None:
        """Makes one change in every type, as from f32 to i8, so that they still agree."""
        if not op.operands:
            return
        pieces = str(self._random.choice(op.operands).type).strip(">").replace("<", ", ").split(", ")
        old = self._random.choice([part for piece in pieces for part in (piece, *piece.split("x")) if part])
        new = respelt(old, self._random)
        for value in self._values():
            if old in (text := str(value.type)) and isinstance(
                kind := self._parsed(text.replace(old, new)), TypeAttribute
            ):
                Rewriter.replace_value_with_new_type(value, kind)

    def _set_attribute(self, op: Operation) -> None:
        random = self._random
        if not isinstance(op, IRDLOperation) or not (names := list(op.get_irdl_definition().properties)):
            return
        old = op.properties.pop(name := random.choice(names), None)
        if old is None:
            known = [each.properties[name] for each in self._seeds.kernel().walk() if name in each.properties]
            old = random.choice([*known * 9, UnitAttr(), IntegerAttr(1, 32), IntegerAttr(1, 64), IntegerAttr(1, 1)])
        if random.random() < 0.85:
            op.properties[name] = self._parsed(respelt(str(old), random)) or old

    def _mark_function(self, op: Operation) -> None:
        holder = self._random.choice((function_of(op) or op, function_of(op) or op, op, self._module))
        name = self._random.choice([*_FUNCTION_ATTRIBUTES, *holder.attributes, *holder.properties])
        table = holder.properties if name in holder.properties else holder.attributes
        old = table.pop(name, None) or self._random.choice(("#pto.kernel_kind<cube>", "unit", *FRAGMENTS))
        if name == "function_type" or self._random.random() < 0.8:
            new = None if name == "function_type" else self._parsed(respelt(str(old), self._random))
            table[name] = new or (old if isinstance(old, Attribute) else UnitAttr())

    def _rename(self, op: Operation) -> None:
        name = self._random.choice(_ODD_NAMES)
        for value in (*op.operands, *op.results):
            give_name(value, name)
        if (function := function_of(op)) and self._random.random() < 0.3:
            function.sym_name = StringAttr(
                self._random.choice((name, "", "a b", "\u7b97\u5b50", "1", 'a"\\\n', "main"))
            )

    def _swap_operand(self, op: Operation) -> None:
        if op.operands:
            at, random = self._random.randrange(len(op.operands)), self._random
            alike = [each for each in _visible(op) if type(each.type) is type(op.operands[at].type)]
            choices = random.choice(([], [], alike, alike, _visible(op), list(op.operands)))
            op.operands[at] = random.choice(choices) if choices else self._value(op, op.operands[at].type)

    def _toggle_operand(self, op: Operation) -> None:
        """Makes an optional operand come or go, or a list longer or shorter."""
        if isinstance(op, PTOOp) and (visible := _visible(op)):
            with suppress(LookupError, ValueError, AttributeError):  # An earlier change has broken the op.
                named = op.named_operands()
                name = self._random.choice(
                    [key for key, each in named.items() if not isinstance(each, SSAValue)] or [*named]
                )
                old = list(as_group(named[name]))
                named[name] = self._random.choice((old[:-1], [*old, self._random.choice(old or visible)]))
                op.set_operands(named)

    def _swap_op(self, op: Operation) -> None:
        ancestor = type(op).__mro__[self._random.choice((1, 1, 1, 2, 3))]
        if op.regions or op.successors or not (kin := [each for each in _op_types() if issubclass(each, ancestor)]):
            return
        known = (op_type := self._random.choice(kin)).get_irdl_definition().properties
        properties = {name: each for name, each in op.properties.items() if name in known}
        Rewriter.replace_op(
            op, op_type.create(operands=op.operands, result_types=op.result_types, properties=properties)
        )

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
        return [each for each in some if set(op.operands) <= set(_visible(each))]

    def _repeat(self, op: Operation) -> None:
        _put_before(self._random.choice([op, *self._places(op)]), op.clone())

    def _move(self, op: Operation) -> None:
        if not any(each.first_use for each in op.results) and (places := self._places(op)):
            _put_before(places[0], _detached(op))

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
        _put_before(op, new)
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
            holders = [each for each in _op_types() if each.get_irdl_definition().regions]
            new = self._random.choice(holders).create(regions=[Region(body := Block())])
        _put_before(op, new)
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
        visible, name = set(_visible(op)), f"part{self._random.randrange(1000)}"
        used = [each for top in ops for inner in top.walk() for each in inner.operands if each in visible]
        body = Block(arg_types=[each.type for each in dict.fromkeys(used)])
        inside: dict[SSAValue, SSAValue] = dict(zip(dict.fromkeys(used), body.args, strict=True))
        _put_before(op, func.CallOp(name, list(inside), []))
        body.add_ops([*(each.clone(inside) for each in ops), func.ReturnOp()])
        _put_before(function_of(op) or op, func.FuncOp(name, (body.arg_types, ()), Region(body), "private"))
        for each in reversed(ops):
            remove(each)

    def _graft(self, op: Operation) -> None:
        """Puts in the body of another kernel."""
        donors = [each for each in self._seeds.kernel().walk() if isinstance(each, func.FuncOp)]
        if donors := [each for each in donors if len(each.body.blocks) == 1]:
            body = self._random.choice(donors).body.block
            values: dict[SSAValue, SSAValue] = {each: self._value(op, each.type) for each in body.args}
            _put_before(op, *(each.clone(values) for each in list(body.ops)[:-1]))
