"""Functions, calls and returns."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from ptoas.mlir.attributes import ArrayAttr, DictAttr
from ptoas.mlir.builders import Ip, OpView, dialect_getattr, results_or_op
from ptoas.mlir.context import Location, expect
from ptoas.mlir.dialects.builtin import builder_or_ir_name
from ptoas.mlir.lists import ValueList
from ptoas.mlir.operations import Block, InsertionPoint, Value, xdsl_values
from ptoas.mlir.types import FunctionType, Type


class ReturnOp(OpView):
    OPERATION_NAME = "func.return"


class FuncOp(OpView):
    OPERATION_NAME = "func.func"

    def __init__(
        self,
        name: str,
        type: FunctionType | tuple[Sequence[Type], Sequence[Type]],
        *,
        visibility: str | None = None,
        body_builder: Callable[["FuncOp"], object] | None = None,
        loc: Location | None = None,
        ip: Ip = None,
    ) -> None:
        signature = FunctionType.get(*type) if isinstance(type, tuple) else FunctionType(type)
        super().__init__(sym_name=name, function_type=signature, sym_visibility=visibility, loc=loc, ip=ip)
        if body_builder:
            with InsertionPoint(self.add_entry_block()):
                body_builder(self)

    @property
    def name(self) -> Any:
        return self.attributes["sym_name"]

    @property
    def type(self) -> FunctionType:
        return FunctionType._of(self.xdsl.function_type)

    @property
    def visibility(self) -> Any:
        return self.attributes.get("sym_visibility")

    @property
    def is_external(self) -> bool:
        return not self.xdsl.body.blocks

    @property
    def entry_block(self) -> Block:
        if self.is_external:
            raise IndexError("the function has no body; call add_entry_block first")
        return Block._of(self.xdsl.body.blocks[0])

    @property
    def arguments(self) -> ValueList:
        return self.entry_block.arguments

    def add_entry_block(self) -> Block:
        if not self.is_external:
            raise IndexError("the function already has an entry block")
        return Block.create_at_start(self.regions[0], self.type.inputs)

    @property
    def result_attrs(self) -> Any:
        return self.attributes.get("res_attrs")

    @result_attrs.setter
    def result_attrs(self, value: ArrayAttr | Sequence[DictAttr]) -> None:
        self.attributes["res_attrs"] = value if isinstance(value, ArrayAttr) else ArrayAttr.get(value)

    @classmethod
    def from_py_func(
        cls, *inputs: Type, results: Sequence[Type] | None = None, name: str | None = None
    ) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
        """Builds the function at once, and gives a Python function that builds a call of it.

        Without `results`, what the body returns is returned. With them, the body builds its own `ReturnOp`.
        """

        def decorate(body: Callable[..., Any]) -> Callable[..., Any]:
            function = cls(name or body.__name__, (inputs, results or []))
            extras = {"func_op": function} if "func_op" in inspect.signature(body).parameters else {}
            with InsertionPoint(function.add_entry_block()):
                returned = body(*function.arguments, **extras)
                if results is None:
                    values = xdsl_values([returned] if isinstance(returned, Value) else returned or [])
                    types = ReturnOp(list(map(Value.wrap, values))).operands.types
                    function.xdsl.function_type = FunctionType.get(inputs, types).xdsl
                elif returned is not None:
                    raise ValueError("a body with `results` builds its own ReturnOp, and returns None")

            def call(*arguments: object) -> Any:
                op = CallOp(function, arguments)
                return results_or_op(op) if op.results else None

            vars(call).update(func_op=function)
            return call

        return decorate


class CallOp(OpView):
    """`CallOp(function, arguments)`, or `CallOp(result_types, name, arguments)`."""

    OPERATION_NAME = "func.call"

    def __init__(
        self,
        first: FuncOp | Sequence[Type],
        second: Any,
        third: Any = None,
        *,
        loc: Location | None = None,
        ip: Ip = None,
    ) -> None:
        if isinstance(first, FuncOp):
            second, third = first.name.value, second
            first = first.type.results
        super().__init__(expect(first, list, "the result types"), callee=second, arguments=third or [], loc=loc, ip=ip)


func = FuncOp.from_py_func
__getattr__ = dialect_getattr(globals(), builder_or_ir_name)
