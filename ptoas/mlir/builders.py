"""Makes a builder class and a snake-case function from an op's definition."""

import inspect
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from threading import RLock
from typing import Any, ClassVar

from xdsl import ir
from xdsl.dialects import builtin
from xdsl.irdl import IRDLOperation, OpDef, VariadicDef, VerificationContext
from xdsl.utils.exceptions import VerifyException

from ptoas.dialects.diagnostics import suggestion
from ptoas.dialects.pto.base import SEGMENT_SIZES, as_group
from ptoas.mlir.attributes import Attribute
from ptoas.mlir.context import Location, definitions
from ptoas.mlir.lists import ValueList
from ptoas.mlir.operations import InsertionPoint, Operation, Value, xdsl_value, xdsl_values
from ptoas.mlir.signatures import RESULT_NAMES, Parameter, attribute_from, parameters, positional_names, python_name
from ptoas.mlir.types import Type, xdsl_types

Ip = InsertionPoint | bool | None
Parts = dict[str, Any]
"""By name: the xDSL values of each operand, as a sequence, and then each attribute."""

_RESULT_ALIASES = ("result", "results", "results_", "result_type", "out")
_lock = RLock()
_views: dict[str, type["OpView"]] = {}


class OpView(Operation):
    """The base of the builders. One that is written by hand names its op in `OPERATION_NAME`."""

    OPERATION_NAME: ClassVar[str]
    _op_type: ClassVar[type[IRDLOperation]]
    _definition: ClassVar[OpDef]
    _parameters: ClassVar[list[Parameter]]

    def __init_subclass__(cls) -> None:
        if "OPERATION_NAME" not in vars(cls):
            return
        with _lock:
            op_type = definitions().get_op(cls.OPERATION_NAME)
            assert issubclass(op_type, IRDLOperation)
            cls._op_type, cls._definition = op_type, op_type.get_irdl_definition()
            cls._parameters = parameters(cls._definition)
            _add_accessors(cls)
            _views.setdefault(cls.OPERATION_NAME, cls)

    def __init__(self, *args: Any, loc: Location | None = None, ip: Ip = None, **named: Any) -> None:
        try:
            op = self._built(list(args), named)
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"{type(self).__name__}{self._signature()}: {error}") from None
        self._place(op, loc, ip)

    @classmethod
    def _signature(cls) -> inspect.Signature:
        make = inspect.Parameter
        required = [make(each.name, make.POSITIONAL_OR_KEYWORD) for each in cls._parameters if not each.is_optional]
        optional = [make(each.name, make.KEYWORD_ONLY, default=None) for each in cls._parameters if each.is_optional]
        return inspect.Signature(required + optional)

    @classmethod
    def _built(cls, args: list[Any], named: dict[str, Any]) -> ir.Operation:
        result_types = cls._take_result_types(args, named)
        given = cls._bind(args, named)
        groups: dict[str, Sequence[ir.SSAValue]] = {name: () for name, _ in cls._definition.operands}
        attributes: dict[str, ir.Attribute] = {}
        for parameter in cls._parameters:
            if (value := given.get(parameter.name)) is None and parameter.is_optional:
                continue
            if parameter.is_operand:
                convert = xdsl_values if parameter.is_list else xdsl_value
                groups[parameter.field] = as_group(convert(value, parameter.name))
                continue
            try:
                if (attribute := attribute_from(value, parameter)) is not None:
                    attributes[parameter.field] = attribute
            except ValueError as error:
                raise ValueError(f"{parameter.name}: {error}") from None
        if SEGMENT_SIZES in cls._definition.properties:
            attributes[SEGMENT_SIZES] = builtin.DenseArrayBase.from_list(builtin.i32, list(map(len, groups.values())))
        return cls._op_type.create(
            operands=[value for group in groups.values() for value in group],
            result_types=cls._inferred_types({**groups, **attributes}) if result_types is None else result_types,
            properties={name: attributes.pop(name) for name in cls._definition.properties if name in attributes},
            attributes=attributes,
            regions=[ir.Region() for _, region in cls._definition.regions if not isinstance(region, VariadicDef)],
        )

    @classmethod
    def _bind(cls, args: list[Any], named: dict[str, Any]) -> dict[str, Any]:
        names = [each.name for each in cls._parameters]
        for name in named.keys() - names:
            raise TypeError(f"has no parameter '{name}'{suggestion(name, names)}")
        order = positional_names(cls._op_type, cls._parameters, len(args))
        if len(args) > len(order):
            raise TypeError(f"takes {len(order)} arguments by position, not {len(args)}")
        for name in named.keys() & order[: len(args)]:
            raise TypeError(f"is given '{name}' twice")
        given = dict(zip(order, args, strict=False)) | named
        if missing := [each.name for each in cls._parameters if not each.is_optional and each.name not in given]:
            raise TypeError(f"lacks '{missing[0]}'")
        return given

    @classmethod
    def _take_result_types(cls, args: list[Any], named: dict[str, Any]) -> list[ir.Attribute] | None:
        """None if they are left out. Ops that write into a tile take `None`, for upstream's optional result."""
        results, taken = cls._definition.results, list[Any]()
        if any(isinstance(result, VariadicDef) for _, result in results) and args:
            taken = [args.pop(0)]
        while args and (isinstance(args[0], Type) or (args[0] is None and not taken)):
            taken.append(args.pop(0))
        own = {each.name for each in cls._parameters}
        keys = (*dict(results), *_RESULT_ALIASES, RESULT_NAMES.get(cls.OPERATION_NAME, ""))
        taken += [named.pop(name) for name in keys if name in named and name not in own]
        types = [each for group in taken for each in (group if isinstance(group, list | tuple) else [group])]
        if types in ([], [None]):
            return None
        if len(types) != len(results) and not any(isinstance(result, VariadicDef) for _, result in results):
            raise TypeError(f"has {len(results)} results, but is given {len(types)} result types")
        return xdsl_types(types, "each result type")

    @classmethod
    def _inferred_types(cls, parts: Parts) -> list[ir.Attribute]:
        """What the definition fixes, or ties to an operand's type."""
        known = VerificationContext()
        for name, operand in cls._definition.operands:
            if operand.constr.variables() and not isinstance(operand, VariadicDef):
                with suppress(VerifyException):
                    operand.constr.verify([value.type for value in parts[name]], known)
        types: list[ir.Attribute] = []
        for _, result in cls._definition.results:
            if isinstance(result, VariadicDef):
                continue
            if not result.constr.can_infer(known.attr_variables, length_known=True):
                raise TypeError("needs its result type as the first argument")
            types += result.constr.infer(known, length=1)
        return types


def _add_accessors(view: type[OpView]) -> None:
    def part(field: str) -> property:
        def get(self: OpView) -> Any:
            held = getattr(self.xdsl, field)
            if isinstance(held, ir.Region):
                return self.regions[self.xdsl.regions.index(held)]
            if isinstance(held, ir.SSAValue):
                return Value.wrap(held)
            return None if held is None else ValueList(lambda: tuple(held), Value.wrap)

        return property(get)

    def attribute(parameter: Parameter) -> property:
        def put(self: OpView, value: object) -> None:
            if value is not None and (held := attribute_from(value, parameter)) is not None:
                self.attributes[parameter.field] = Attribute.wrap(held)
            elif parameter.field in self.attributes:
                del self.attributes[parameter.field]

        return property(lambda self: self.attributes.get(parameter.field), put)

    accessors = {name: part(name) for name, _ in (*view._definition.results, *view._definition.regions)}
    accessors |= {each.name: part(each.field) if each.is_operand else attribute(each) for each in view._parameters}
    if alias := RESULT_NAMES.get(view.OPERATION_NAME):
        accessors[alias] = part(view._definition.results[0][0])
    for name, accessor in accessors.items():
        if not hasattr(view, name):
            setattr(view, name, accessor)


def _class_name(op_type: type[ir.Operation]) -> str:
    """xDSL's `AddiOp` is MLIR's `AddIOp`."""
    if not op_type.name.startswith("arith."):
        return next(base.__name__ for base in op_type.__mro__ if not base.__name__.startswith("_"))
    return re.sub(r"[if](?=Op$)|n(?=umf)", lambda match: match[0].upper(), op_type.__name__)


def _function_name(op_type: type[ir.Operation]) -> str:
    return python_name(op_type.name.partition(".")[2].replace(".", "_"))


def view_class(op_type: type[ir.Operation]) -> type[OpView]:
    if op_type.name in _views:
        return _views[op_type.name]
    if issubclass(op_type, builtin.UnregisteredOp):
        return OpView
    module = f"{__package__}.dialects.{op_type.dialect_name()}"
    import_module(module)  # It may have a class written by hand.
    if op_type.name not in _views:
        members = {"OPERATION_NAME": op_type.name, "__doc__": op_type.__doc__, "__module__": module}
        type(_class_name(op_type), (OpView,), members)
    return _views[op_type.name]


def results_or_op(op: Operation) -> Any:
    return op if not op.results else op.result if len(op.results) == 1 else op.results


def function_for(view: type[OpView]) -> Callable[..., Any]:
    """Builds the op, and gives its result, its results or, if it has none, the op."""

    def build(*args: Any, **named: Any) -> Any:
        return results_or_op(view(*args, **named))

    build.__name__, build.__doc__ = _function_name(view._op_type), view.__doc__
    return build


def _ops(dialect: str) -> list[type[ir.Operation]]:
    loaded = list(definitions().loaded_ops)
    return [op for op in loaded if op.dialect_name() == dialect and issubclass(op, IRDLOperation)]


def builder_names(dialect: str) -> list[str]:
    return [name for op in _ops(dialect) for name in (_class_name(op), _function_name(op))]


def find_builder(dialect: str, name: str) -> Any:
    """A dialect module's `__getattr__`. In a class's name, upstream's capitals may differ from ours."""
    if name == "__all__":
        written = vars(import_module(f"{__package__}.dialects.{dialect}"))
        return list(dict.fromkeys([*builder_names(dialect), *(each for each in written if each[0] != "_")]))
    if not name.startswith("_"):
        definitions().get_optional_op(f"{dialect}.{name.removesuffix('Op').lower()}")  # Some ops load on demand.
        for op in _ops(dialect):
            if name == _function_name(op):
                return function_for(view_class(op))
            if name.endswith("Op") and name.lower() == _class_name(op).lower():
                return view_class(op)
    hint = "" if name.startswith("_") else suggestion(name, builder_names(dialect))
    raise AttributeError(f"the {dialect} dialect has no '{name}'{hint}")


def dialect_getattr(namespace: dict[str, Any], find: Callable[[str, str], Any] = find_builder) -> Callable[[str], Any]:
    """Looks each name up once."""
    dialect = namespace["__name__"].rpartition(".")[2]
    return lambda name: namespace.setdefault(name, find(dialect, name))
