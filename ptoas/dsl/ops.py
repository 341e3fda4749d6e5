"""A Python function for each op of the dialect, derived from the op's definition.

What the op needs is positional, in the definition's order: operands, then attributes. What is optional is a keyword.
"""

import re
from collections.abc import Callable, Iterator
from enum import Enum
from numbers import Integral
from typing import Any

from xdsl.dialects.builtin import IntegerAttr, StringAttr, i1, i8, i32, i64
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import OperandDef, OptionalDef, PropertyDef, ResultDef, VariadicDef, VerificationContext
from xdsl.utils.exceptions import VerifyException

from ptoas.dialects.context import PTOContext
from ptoas.dialects.pto.attributes import Event
from ptoas.dialects.pto.base import SEGMENT_SIZES, PTOOp
from ptoas.dialects.pto.dtypes import family, is_integer, is_scalar
from ptoas.dialects.pto.types import ArrayType, PtrType, TileBufType, element_dtype
from ptoas.dsl.enums import member
from ptoas.dsl.numbers import Scalar, convert, is_number, known
from ptoas.dsl.trace import TraceError, current, dialects, emit
from ptoas.dsl.values import NOT_A_TILE, DType, Value, described, no_such, type_named, wrap

# Where PTODSL differs from the definitions. Ops are named without `pto.`.
TILE_ALIASES = {
    **{f"bit_{name}": f"t{name}" for name in "not and or xor shl shr ands ors xors shls shrs".split()},  # noqa: SIM905
    "transpose": "ttrans",
    "fillpad_expand": "tfillpad",
    "fillpad_inplace": "tfillpad",
}
ALIASES = {"pipe_barrier": "barrier"}
_POSITIONAL = {
    "textract": "src dst index_row index_col",
    "tinsert": "src dst index_row index_col",
    "tmrgsort": "srcs dsts block_len",
    "tprint": "src tmp",
    "get_buf": "op_type buf_id mode",
    "rls_buf": "op_type buf_id mode",
    **{f"{verb}_{scope}_block": "pipe event_id" for verb in ("set", "wait") for scope in ("cross", "intra")},
}
_KEYWORDS = {
    "src": "srcs",
    "dst": "dsts",
    "mode": "acc_to_vec_mode",
    "pipe": "op_type",
    "pipes": "pipe",
    "pipe_from": "src_pipe",
    "pipe_to": "dst_pipe",
    **{f"{name}_precision": "precision_type" for name in ("div", "exp", "log", "sqrt", "rsqrt", "recip")},
}
_DEFAULTS: dict[str, dict[str, object]] = {
    "tcvt": {"rmode": "NONE"},
    "set_flag": {"event_id": 0},
    "wait_flag": {"event_id": 0},
    "load_scalar": {"offset": 0},
}
_WORDS = {"lower": 0, "upper": 1}
# The numbers whose definitions allow any type, though they are no elements of the op's tiles.
_COUNTS = ("diagonal", "block_len", "key0", "key1", "counter0", "counter1", "counter2", "counter3")


def op_names(context: PTOContext) -> dict[str, str]:
    """Each op's name as a Python identifier, and as it is."""
    names = (op.name.removeprefix("pto.") for op in context.loaded_ops if PTOOp in op.__mro__)
    return {name.replace(".", "_"): name for name in names}


def find(name: str) -> str | None:
    """The op that an identifier names. The context may load it only when asked."""
    context = dialects()
    return name if context.get_optional_op(f"pto.{name}") else op_names(context).get(name)


def function(name: str, context: PTOContext) -> Callable[..., Any]:
    def call(*arguments: object, **keywords: Any) -> Any:
        return build(name, *arguments, **keywords)

    call.__name__, call.__doc__ = name, context.get_op(f"pto.{name}").__doc__
    return call


def _snake(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


def _fields(kind: type[PTOOp]) -> dict[str, tuple[str, OperandDef | PropertyDef]]:
    definition = kind.get_irdl_definition()
    fields: list[tuple[str, OperandDef | PropertyDef]] = [*definition.operands, *definition.properties.items()]
    return {_snake(name): (name, field) for name, field in fields if name != SEGMENT_SIZES}


def _positional(name: str, kind: type[PTOOp]) -> list[str]:
    needed = [key for key, (_, field) in _fields(kind).items() if not isinstance(field, OptionalDef)]
    return _POSITIONAL[name].split() if name in _POSITIONAL else needed


def _bind(name: str, kind: type[PTOOp], arguments: tuple[object, ...], keywords: dict[str, object]) -> dict[str, Any]:
    fields = _fields(kind)
    needed = [key for key, (_, field) in fields.items() if not isinstance(field, OptionalDef)]
    order = _positional(name, kind)
    if len(arguments) == len(order) + 1 and "tmp" in fields and "tmp" not in order:
        order = [key for key in fields if key in order or key == "tmp"]
    usage = f"pto.{name} takes ({', '.join(order)})"
    if len(arguments) > len(order):
        raise TraceError(f"{usage}, but has {len(arguments)} positional arguments")
    given = dict(zip(order, arguments, strict=False))
    for keyword, value in keywords.items():
        key = _snake(keyword) if _snake(keyword) in fields else _KEYWORDS.get(keyword, keyword)
        if key not in fields:
            raise TraceError(no_such(f"pto.{name} has no argument", keyword, list(fields)))
        if key in given:
            raise TraceError(f"pto.{name} is given '{key}' twice")
        given[key] = value
    if nothing := [key for key in needed if given.get(key, key) is None and key not in _DEFAULTS.get(name, {})]:
        raise TraceError(f"'{nothing[0]}' of pto.{name} is {NOT_A_TILE}")
    given = _DEFAULTS.get(name, {}) | {key: value for key, value in given.items() if value is not None}
    if missing := [key for key in needed if key not in given and not isinstance(fields[key][1], VariadicDef)]:
        hint = "; an op returns no tile, but writes into one from pto.alloc_tile" * (missing == ["dst"])
        raise TraceError(f"{usage}, but lacks '{missing[0]}'{hint}")
    if "mask_pattern" in given and "axis" in fields and "axis" not in given:
        raise TraceError(f'pto.{name} needs axis="row" or axis="col" with mask_pattern')
    return given


def build(name: str, /, *arguments: object, result_type: object = None, **keywords: object) -> Any:
    context = current().context
    kind: Any = context.get_op(f"pto.{name}")
    if kind.get_irdl_definition().regions:
        raise TraceError(f"pto.{name} has a region, which the DSL cannot fill")
    given, fields = _bind(name, kind, arguments, keywords), _fields(kind)
    for key, value in list(given.items()):
        # A run-time value for an attribute goes to the operand, or the op, that the dialect has for it.
        if isinstance(fields[key][1], PropertyDef) and isinstance(value, Scalar) and known(value) is None:
            if f"{key}_dyn" in fields:
                given[f"{key}_dyn"] = given.pop(key)
            elif dynamic := context.get_optional_op(f"pto.{name}_dyn"):
                kind = dynamic
                fields = _fields(kind)
    holders = (value for value in given.values() if isinstance(value, Value))
    element = next(
        (element_dtype(it.ssa) for it in holders if isinstance(it.type, TileBufType | ArrayType | PtrType)), ""
    )
    operands: dict[str, SSAValue | list[SSAValue]] = {}
    attributes: dict[str, Attribute] = {}
    for key, value in given.items():
        own_name, field = fields[key]
        try:
            if isinstance(field, PropertyDef):
                attributes[own_name] = _attribute(field, value)
            elif isinstance(field, VariadicDef) and not isinstance(field, OptionalDef):
                values = value if isinstance(value, list | tuple) else [value]
                operands[own_name] = [_operand(key, field, each, element) for each in values]
            else:
                operands[own_name] = _operand(key, field, value, element)
        except TraceError as error:
            has_twin = key == "src1" and is_number(value) and context.get_optional_op(f"pto.{name}s")
            hint = f"; pto.tile.{name[1:]}s takes a number" if has_twin else ""
            if not has_twin and isinstance(field, OperandDef):
                hint = f"; the op takes ({', '.join(_positional(name, kind))})"
            raise TraceError(f"'{key}' of pto.{name}: {error}{hint}") from None
    op = emit(kind.make(operands, list(_result_types(kind, result_type, element)), attributes))
    results = tuple(map(wrap, op.results))
    return results[0] if len(results) == 1 else results or None


def _allows(field: OperandDef | ResultDef, candidate: Attribute) -> bool:
    try:
        field.constr.verify((candidate,), VerificationContext())
    except VerifyException:
        return False
    return True


def _operand(key: str, field: OperandDef, value: object, element: str) -> SSAValue:
    if is_number(value):
        # The library takes a signless integer for a tile of either sign, unless it stores it.
        of_elements = family(element) if is_integer(element) and key not in ("value", "start") else element
        own = value.dtype.name if isinstance(value, Scalar) else "f32" if isinstance(value, float) else "i32"
        for dtype in ("i32" if key in _COUNTS else of_elements or own, "index", "i32", "i64", "i1", "f32"):
            if _allows(field, type_named(dtype)):
                return convert(value, dtype).ssa
    elif isinstance(value, Value) and _allows(field, value.type):
        return value.ssa
    raise TraceError(f"it cannot be {described(value)}")


def _attribute(field: PropertyDef, value: object) -> Attribute:
    if isinstance(value, Attribute):
        return value
    if isinstance(value, Scalar) and (value := known(value)) is None:
        raise TraceError("it must be known at compile time")
    bases = sorted(field.constr.get_bases() or (), key=lambda base: base.name)
    faults = []
    for base in bases:
        if issubclass(base, EnumAttribute):
            word = f"EVENT_ID{value}" if base.enum_type is Event and not isinstance(value, str) else value
            try:
                return base(member(base.enum_type, word))
            except TraceError as fault:
                faults.append(fault)
    candidates: list[Attribute] = [StringAttr(value)] if isinstance(value, str) else []
    if isinstance(number := _WORDS.get(value, value) if isinstance(value, str) else value, Integral):
        widths = (i1, i32, i64, i8) if isinstance(number, bool) else (i32, i64, i8, i1)
        fitting = (width for width in widths if width.value_range()[0] <= int(number) < width.value_range()[1])
        candidates += (IntegerAttr(int(number), width) for width in fitting)
    for candidate in candidates:
        if field.constr.verifies(candidate):
            return candidate
    raise faults[0] if faults else TraceError(f"it cannot be {described(value)}")


def _result_types(kind: type[PTOOp], given: object, element: str) -> Iterator[Attribute]:
    for _, field in kind.get_irdl_definition().results:
        if isinstance(given, DType | Attribute):
            yield type_named(given.name) if isinstance(given, DType) else given
            continue
        scalars = [each for each in map(type_named, ("index", "i64", "i32", "i1")) if _allows(field, each)]
        if len(scalars) == 1:
            yield scalars[0]
        elif element and is_scalar(each := type_named(element)) and _allows(field, each):
            yield each
        else:
            raise TraceError(f"{kind.name} needs result_type=, the type of its result")


def enums(context: PTOContext) -> dict[str, type[Enum]]:
    """The enums of the attributes, by their own names and by the attributes'."""
    attributes = (each for each in context.loaded_attrs if issubclass(each, EnumAttribute))
    return {
        name: each.enum_type
        for each in attributes
        for name in (each.enum_type.__name__, each.__name__.removesuffix("Attr"))
    }
