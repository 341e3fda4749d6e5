"""Ops, and the values, blocks and regions that they are made of."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from enum import Enum
from typing import IO, Any, NamedTuple, Self

from xdsl import ir
from xdsl.dialects import builtin
from xdsl.irdl import IRDLOperation, VariadicDef
from xdsl.traits import IsTerminator

from ptoas.dialects.diagnostics import suggestion
from ptoas.dialects.pto.base import SEGMENT_SIZES
from ptoas.mlir import text
from ptoas.mlir.attributes import Attribute, xdsl_attribute
from ptoas.mlir.context import Context, Handle, Location, MLIRError, Scope, definitions, expect, location_of_new_op
from ptoas.mlir.lists import AttributeMap, LiveList, ValueList, properties_of
from ptoas.mlir.types import Type, xdsl_type, xdsl_types

WalkOrder = Enum("WalkOrder", "PRE_ORDER POST_ORDER")
WalkResult = Enum("WalkResult", "ADVANCE INTERRUPT SKIP")


class OpOperand(NamedTuple):
    owner: "Operation"
    operand_number: int


class Value(Handle[Any]):
    XDSL: Any = ir.SSAValue

    def __init__(self, value: "Value") -> None:
        if not self.isinstance(value):
            raise ValueError(f"cannot cast {value!r} to {type(self).__name__}")
        self.xdsl = value.xdsl

    @staticmethod
    def wrap(held: ir.SSAValue) -> "Value":
        return (BlockArgument if isinstance(held, ir.BlockArgument) else OpResult)._of(held)

    @property
    def type(self) -> Any:
        return Type.wrap(self.xdsl.type)

    @property
    def owner(self) -> Any:
        owner = self.xdsl.owner
        return Block._of(owner) if isinstance(owner, ir.Block) else Operation.wrap(owner)

    @property
    def uses(self) -> Iterator[OpOperand]:
        return iter([OpOperand(Operation.wrap(use.operation), use.index) for use in self.xdsl.uses])

    def replace_all_uses_with(self, other: "Value") -> None:
        self.xdsl.replace_all_uses_with(xdsl_value(other))

    def get_name(self) -> str:
        return text.name_of(self.xdsl)

    def maybe_downcast(self) -> "Value":
        return self.wrap(self.xdsl)

    def __str__(self) -> str:
        return f"{self.get_name()} : {self.type}"

    @classmethod
    def isinstance(cls, other: object) -> bool:
        return isinstance(other, Value) and isinstance(other.xdsl, cls.XDSL)


class OpResult(Value):
    XDSL = ir.OpResult

    @property
    def result_number(self) -> int:
        return int(self.xdsl.index)


class BlockArgument(Value):
    XDSL = ir.BlockArgument

    @property
    def arg_number(self) -> int:
        return int(self.xdsl.index)


def xdsl_value(given: object, role: str = "the operand") -> Any:
    """An op with one result stands for that result."""
    if isinstance(given, ValueList) and len(given) == 1:
        given = given[0]
    return expect(given.result if isinstance(given, Operation) else given, Value, role).xdsl


def xdsl_values(given: object, role: str = "the operands") -> list[Any]:
    each = given.results if isinstance(given, Operation) else given
    if not isinstance(each, Iterable):
        raise TypeError(f"expected {role} to be a list of values, not {type(given).__name__}")
    return [xdsl_value(value, f"each of {role}") for value in each]


class Block(Handle[ir.Block]):
    @staticmethod
    def create_at_start(parent: "Region", arg_types: Iterable[Type] = (), arg_locs: object = None) -> "Block":
        return parent._insert(arg_types, 0)

    def create_before(self, *arg_types: Type, arg_locs: object = None) -> "Block":
        return self.region._insert(arg_types, self.region.xdsl.get_block_index(self.xdsl))

    def create_after(self, *arg_types: Type, arg_locs: object = None) -> "Block":
        return self.region._insert(arg_types, self.region.xdsl.get_block_index(self.xdsl) + 1)

    @property
    def region(self) -> "Region":
        return Region._of(expect(self.xdsl.parent, ir.Region, "the block's parent"))

    @property
    def owner(self) -> Any:
        return self.region.owner

    @property
    def arguments(self) -> ValueList:
        return ValueList(lambda: self.xdsl.args, Value.wrap)

    @property
    def operations(self) -> LiveList:
        return LiveList(lambda: self.xdsl.ops, Operation.wrap)

    def add_argument(self, type: Type, loc: Location | None = None) -> Value:
        return Value.wrap(self.xdsl.insert_arg(xdsl_type(type), len(self.xdsl.args)))

    def append(self, operation: "Operation") -> None:
        InsertionPoint(self).insert(operation.detach_from_parent() if operation.parent else operation)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.operations)

    def __str__(self) -> str:
        return "".join(f"{op}\n" for op in self)


class BlockList(LiveList):
    def __init__(self, region: "Region") -> None:
        super().__init__(lambda: region.xdsl.blocks, Block._of)
        self._region = region

    def append(self, *arg_types: Type, arg_locs: object = None) -> Block:
        return self._region._insert(arg_types, len(self))


class Region(Handle[ir.Region]):
    @property
    def blocks(self) -> BlockList:
        return BlockList(self)

    @property
    def owner(self) -> Any:
        return Operation.wrap(expect(self.xdsl.parent, ir.Operation, "the region's parent"))

    def _insert(self, arg_types: Iterable[Type], index: int) -> Block:
        self.xdsl.insert_block(block := ir.Block(arg_types=xdsl_types(arg_types)), index)
        return Block._of(block)

    def __iter__(self) -> Iterator[Block]:
        return iter(self.blocks)


class Operation(Handle[Any]):
    """Each op is of its builder's class, such as `pto.TAddOp`, so it is its own `operation` and `opview`."""

    @staticmethod
    def wrap(held: ir.Operation) -> Any:
        from ptoas.mlir.builders import view_class

        return view_class(type(held))._of(held)

    @staticmethod
    def create(
        name: str,
        results: Iterable[Type] | None = None,
        operands: Iterable[object] | None = None,
        attributes: Mapping[str, Attribute] | None = None,
        successors: Sequence[Block] | None = None,
        regions: int = 0,
        loc: Location | None = None,
        ip: "InsertionPoint | bool | None" = None,
    ) -> Any:
        if (op_type := definitions().get_optional_op(name)) is None:
            if not ((context := Context.innermost()) and context.allow_unregistered_dialects):
                hint = suggestion(name, [op.name for op in definitions().loaded_ops])
                raise MLIRError(f"unknown or unsupported op '{name}'{hint}")
            op_type = builtin.UnregisteredOp.with_name(name)
        given = {key: xdsl_attribute(value, f"the attribute '{key}'") for key, value in (attributes or {}).items()}
        op = op_type.create(
            operands=xdsl_values(operands or ()),
            result_types=xdsl_types(results or (), "each result type"),
            properties={key: given.pop(key) for key in properties_of(op_type) if key in given},
            attributes=given,
            successors=[expect(block, Block, "each successor").xdsl for block in successors or ()],
            regions=[ir.Region() for _ in range(regions)],
        )
        _supply_segment_sizes(op)
        view = Operation.wrap(op)
        view._place(op, loc, ip)
        return view

    def _place(self, op: ir.Operation, loc: Location | None, ip: "InsertionPoint | bool | None") -> None:
        self.xdsl, op.location = op, location_of_new_op(loc)
        if point := InsertionPoint.innermost() if ip is None else ip:
            expect(point, InsertionPoint, "ip").insert(self)

    @property
    def operation(self) -> Self:
        return self

    opview = operation

    @property
    def name(self) -> Any:
        return self.xdsl.op_name.data if isinstance(self.xdsl, builtin.UnregisteredOp) else self.xdsl.name

    @property
    def location(self) -> Location:
        return Location._of(self.xdsl.location)

    @property
    def attributes(self) -> AttributeMap:
        return AttributeMap(self.xdsl)

    @property
    def operands(self) -> ValueList:
        return ValueList(lambda: self.xdsl.operands, Value.wrap, xdsl_value)

    @property
    def results(self) -> ValueList:
        return ValueList(lambda: self.xdsl.results, Value.wrap)

    @property
    def result(self) -> Value:
        if len(self.xdsl.results) != 1:
            raise ValueError(f"'{self.xdsl.name}' has {len(self.xdsl.results)} results, so it is not one value")
        return Value.wrap(self.xdsl.results[0])

    @property
    def regions(self) -> LiveList:
        return LiveList(lambda: self.xdsl.regions, Region._of)

    @property
    def successors(self) -> LiveList:
        return LiveList(lambda: self.xdsl.successors, Block._of)

    @property
    def parent(self) -> Any:
        return None if (parent := self.xdsl.parent_op()) is None else Operation.wrap(parent)

    def verify(self) -> bool:
        """Gives True, or raises `MLIRError`."""
        text.verify(self.xdsl)
        return True

    def get_asm(
        self, binary: bool = False, *, enable_debug_info: bool = False, print_generic_op_form: bool = False, **look: Any
    ) -> Any:
        if unknown := look.keys() - text.IDLE_PRINT_OPTIONS:
            raise TypeError(f"there is no print option '{min(unknown)}'")
        asm = text.printed(self.xdsl, generic=print_generic_op_form, locations=enable_debug_info)
        return asm.encode() if binary else asm

    def print(self, *, file: IO[Any] | None = None, **options: Any) -> None:
        (file or sys.stdout).write(self.get_asm(**options))

    def __str__(self) -> str:
        return str(self.get_asm())

    def walk(self, callback: Callable[[Any], WalkResult], walk_order: WalkOrder = WalkOrder.POST_ORDER) -> None:
        def goes_on(op: Operation) -> bool:
            if walk_order is WalkOrder.PRE_ORDER and (step := callback(op)) in (WalkResult.SKIP, WalkResult.INTERRUPT):
                return step is WalkResult.SKIP
            if not all(goes_on(inner) for region in op.regions for block in region for inner in block):
                return False
            return walk_order is WalkOrder.PRE_ORDER or callback(op) is not WalkResult.INTERRUPT

        goes_on(self)

    def clone(self, ip: "InsertionPoint | bool | None" = None) -> Any:
        copy = Operation.wrap(self.xdsl.clone())
        copy._place(copy.xdsl, self.location, ip)
        return copy

    def detach_from_parent(self) -> Self:
        self.xdsl.detach()
        return self

    def erase(self) -> None:
        if any(result.first_use for result in self.xdsl.results):
            raise ValueError(f"cannot erase '{self.xdsl.name}' while its results are used")
        (self.detach_from_parent() if self.xdsl.parent else self).xdsl.erase()

    def move_before(self, other: "Operation") -> None:
        InsertionPoint(other).insert(self.detach_from_parent())

    def move_after(self, other: "Operation") -> None:
        InsertionPoint(other).block.xdsl.insert_op_after(self.detach_from_parent().xdsl, other.xdsl)


class InsertionPoint(Scope):
    """At the end of a block, or before an op."""

    def __init__(self, block_or_operation: Block | Operation) -> None:
        self.ref_operation = block_or_operation if isinstance(block_or_operation, Operation) else None
        if self.ref_operation is None:
            self.block = expect(block_or_operation, Block, "an insertion point's place")
        elif (parent := self.ref_operation.xdsl.parent) is None:
            raise ValueError("cannot insert before an op that is in no block")
        else:
            self.block = Block._of(parent)

    @classmethod
    def at_block_begin(cls, block: Block) -> Self:
        return cls(block if (first := block.xdsl.first_op) is None else Operation.wrap(first))

    @classmethod
    def at_block_terminator(cls, block: Block) -> Self:
        if not _is_terminated(block):
            raise ValueError("the block has no terminator")
        return cls(block.operations[-1])

    def insert(self, operation: Operation) -> None:
        if self.ref_operation is not None:
            self.block.xdsl.insert_op_before(operation.xdsl, self.ref_operation.xdsl)
        elif _is_terminated(self.block):
            raise IndexError("the block has ended; use InsertionPoint.at_block_terminator to insert before its end")
        else:
            self.block.xdsl.add_op(operation.xdsl)


def _is_terminated(block: Block) -> bool:
    return (last := block.xdsl.last_op) is not None and last.has_trait(IsTerminator, value_if_unregistered=False)


def _supply_segment_sizes(op: ir.Operation) -> None:
    """Only if the operands can be grouped in one way."""
    if isinstance(op, IRDLOperation) and SEGMENT_SIZES in properties_of(type(op)):
        is_single = [not isinstance(operand, VariadicDef) for _, operand in op.get_irdl_definition().operands]
        spare = len(op.operands) - sum(is_single)
        if spare == 0 or (spare > 0 and is_single.count(False) == 1):
            sizes = [1 if single else spare for single in is_single]
            op.properties.setdefault(SEGMENT_SIZES, builtin.DenseArrayBase.from_list(builtin.i32, sizes))
