"""Structured control flow. As in MLIR, a script ends each block with its own `YieldOp`."""

from collections.abc import Iterator, Sequence
from typing import Any

from xdsl.ir import Region as _Region

from ptoas.mlir.builders import Ip, OpView, dialect_getattr, results_or_op
from ptoas.mlir.context import Location
from ptoas.mlir.dialects.arith import ConstantOp
from ptoas.mlir.dialects.builtin import builder_or_ir_name
from ptoas.mlir.operations import InsertionPoint, Value, xdsl_value, xdsl_values
from ptoas.mlir.types import Type


class ForOp(OpView):
    OPERATION_NAME = "scf.for"

    def __init__(
        self,
        lower_bound: object,
        upper_bound: object,
        step: object,
        iter_args: object = None,
        *,
        loc: Location | None = None,
        ip: Ip = None,
    ) -> None:
        carried = list(map(Value.wrap, xdsl_values(iter_args or [], "iter_args")))
        types = [value.type for value in carried]
        super().__init__(types, lower_bound, upper_bound, step, carried, loc=loc, ip=ip)
        self.regions[0].blocks.append(Type.wrap(xdsl_value(lower_bound).type), *types)

    @property
    def body(self) -> Any:
        return self.regions[0].blocks[0]

    @property
    def induction_variable(self) -> Any:
        return self.body.arguments[0]

    @property
    def inner_iter_args(self) -> Any:
        return self.body.arguments[1:]


class IfOp(OpView):
    OPERATION_NAME = "scf.if"

    def __init__(
        self,
        cond: object,
        results_: Sequence[Type] | None = None,
        *,
        hasElse: bool = False,
        has_else: bool = False,
        loc: Location | None = None,
        ip: Ip = None,
    ) -> None:
        super().__init__(list(results_ or []), cond, loc=loc, ip=ip)
        for region in self.regions[: 2 if hasElse or has_else else 1]:
            region.blocks.append()

    @property
    def then_block(self) -> Any:
        return self.regions[0].blocks[0]

    @property
    def else_block(self) -> Any:
        if not self.regions[1].blocks:
            raise IndexError("the IfOp has no else block; build it with hasElse=True")
        return self.regions[1].blocks[0]

    thenRegion = property(lambda self: self.regions[0])
    elseRegion = property(lambda self: self.regions[1])


class WhileOp(OpView):
    OPERATION_NAME = "scf.while"

    before = property(lambda self: self.regions[0])
    after = property(lambda self: self.regions[1])


class IndexSwitchOp(OpView):
    OPERATION_NAME = "scf.index_switch"

    def __init__(self, results_: Sequence[Type], arg: object, cases: Any, num_caseRegions: int, **place: Any) -> None:
        super().__init__(list(results_), arg, cases, **place)
        for _ in range(num_caseRegions):
            self.xdsl.add_region(_Region())

    defaultRegion = property(lambda self: self.regions[0])
    caseRegions = case_regions = property(lambda self: self.regions[1:])


def for_(
    start: object,
    stop: object = None,
    step: object = None,
    iter_args: object = None,
    *,
    loc: Location | None = None,
    ip: Ip = None,
) -> Iterator[Any]:
    """`for i in for_(0, n)` builds a loop, whose body is that of the Python loop."""
    bounds = (*((0, start) if stop is None else (start, stop)), 1 if step is None else step)
    lower, upper, stride = (
        ConstantOp.create_index(bound, loc=loc, ip=ip) if isinstance(bound, int) else bound for bound in bounds
    )
    loop = ForOp(lower, upper, stride, iter_args, loc=loc, ip=ip)
    index, carried = loop.induction_variable, tuple(loop.inner_iter_args)
    with InsertionPoint(loop.body):
        yield (index, carried if len(carried) > 1 else carried[0], results_or_op(loop)) if carried else index


__getattr__ = dialect_getattr(globals(), builder_or_ir_name)
