"""Changes the numbers, types, attributes and operands of a kernel's ops, so that it often stays valid."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from random import Random

from xdsl.dialects import arith, func
from xdsl.dialects.builtin import FunctionType, IndexType, IntegerAttr, IntegerType, ModuleOp, StringAttr, UnitAttr
from xdsl.ir import Attribute, Operation, SSAValue, TypeAttribute
from xdsl.irdl import IRDLOperation
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import IsTerminator

from fuzz.seeds import Seeds, allocation
from fuzz.words import FRAGMENTS, number_near, respelt
from ptoas.bytecode.spelling import parsed
from ptoas.dialects.context import PTOContext
from ptoas.dialects.pto import PTO
from ptoas.dialects.pto.base import PTOOp, arch_of, as_group, constant_of, function_of
from ptoas.dialects.pto.types import TileBufType
from ptoas.dialects.vpto import VPTO
from ptoas.text.parser import give_name

Change = Callable[[Operation], None]

_FUNCTION_ATTRIBUTES = ("pto.entry", "pto.kernel_kind", "pto.tileop.helper", "pto.auto_sync_tail_hint", "arg_attrs")
_ODD_NAMES = ("_1", "_", "$", "-", ".", "a_1_2", "int", "a.b-c", "arg0", "bb0", ".L0", "sp")
_INTEGER_OPS = arith.SignlessIntegerBinaryOperation


@cache
def op_types() -> list[type[IRDLOperation]]:
    found = (*PTO.operations, *VPTO.operations, *arith.Arith.operations)
    return [each for each in found if issubclass(each, IRDLOperation)]


def visible_at(op: Operation) -> list[SSAValue]:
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


def put_before(op: Operation, *new: Operation) -> None:
    Rewriter.insert_op(new, InsertPoint.before(op))


class Mutator:
    def __init__(self, module: ModuleOp, seeds: Seeds, random: Random) -> None:
        self._module, self._seeds, self._random = module, seeds, random
        self._ctx = PTOContext(arch_of(module))

    def _changes(self) -> Sequence[Change]:
        common = (self._renumber, self._retype, self._respell_all, self._set_attribute, self._swap_operand)
        return (*common * 3, *[self._swap_op, self._toggle_operand] * 2, self._mark_function, self._rename)

    def mutate(self) -> None:
        ops = [op for op in self._module.walk() if function_of(op) not in (None, op)]
        if ops:
            (op,) = self._random.choices(ops, list(map(_interest, ops)))
            self._random.choice(self._changes())(op)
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
        random, fitting = self._random, [each for each in visible_at(op) if each.type == kind]
        if fitting and random.random() < 0.6:
            return random.choice(fitting)
        if isinstance(kind, TileBufType) and random.random() < 0.8:
            put_before(op, *(made := allocation(kind)))
            return made[-1].results[0]
        if not isinstance(kind, IntegerType | IndexType) or random.random() < 0.25:
            return self._parameter(op, kind)
        new: Operation = arith.ConstantOp(IntegerAttr(number_near(8, random), kind, truncate_bits=True))
        if random.random() < 0.3:
            op_type = random.choice([each for each in op_types() if issubclass(each, _INTEGER_OPS)])
            new = op_type(self._value(op, kind), self._value(op, kind))
        put_before(op, new)
        return new.results[0]

    def _renumber(self, op: Operation) -> None:
        if places := [at for at, each in enumerate(op.operands) if isinstance(each.type, IntegerType | IndexType)]:
            old = op.operands[at := self._random.choice(places)]
            assert isinstance(old.type, IntegerType | IndexType)
            number = number_near(constant_of(old) or 0, self._random)
            put_before(op, new := arith.ConstantOp(IntegerAttr(number, old.type, truncate_bits=True)))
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
            alike = [each for each in visible_at(op) if type(each.type) is type(op.operands[at].type)]
            choices = random.choice(([], [], alike, alike, visible_at(op), list(op.operands)))
            op.operands[at] = random.choice(choices) if choices else self._value(op, op.operands[at].type)

    def _toggle_operand(self, op: Operation) -> None:
        """Makes an optional operand come or go, or a list longer or shorter."""
        if isinstance(op, PTOOp) and (visible := visible_at(op)):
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
        if op.regions or op.successors or not (kin := [each for each in op_types() if issubclass(each, ancestor)]):
            return
        known = (op_type := self._random.choice(kin)).get_irdl_definition().properties
        properties = {name: each for name, each in op.properties.items() if name in known}
        Rewriter.replace_op(
            op, op_type.create(operands=op.operands, result_types=op.result_types, properties=properties)
        )
