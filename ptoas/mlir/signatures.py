"""A builder's parameters, read from the op's definition.

As in MLIR, the result types come first, then what is required, by position or name, and then the rest by name only.
"""

from collections.abc import Iterator
from keyword import iskeyword
from typing import Any, NamedTuple

from xdsl import ir
from xdsl.dialects import builtin
from xdsl.dialects.utils import EnumAttribute
from xdsl.irdl import AttrConstraint, OpDef, OptionalDef, VariadicDef
from xdsl.utils.exceptions import VerifyException

from ptoas.dialects.pto.base import SEGMENT_SIZES
from ptoas.dialects.pto.dps import DpsOp
from ptoas.mlir.attributes import Attribute
from ptoas.mlir.enums import member_of
from ptoas.mlir.types import Type

_MX = "a=lhs a_scale=lhs_scale b=rhs b_scale=rhs_scale"
_LEADING = {
    "pto.tmuls": "src0=src",
    "pto.tdivs": "src=lhs scalar=rhs",
    "pto.tci": "S=start",
    "pto.tsetval": "dst offset val=value",
    "pto.subview": "source offsets sizes",
    "pto.print": "format",
    "pto.struct_set": "s path",
    "pto.simt_launch": "callee",
    "pto.comm.treduce": "dst acc recvPing=ping recvPong=pong",
    **dict.fromkeys(("pto.comm.twait", "pto.comm.ttest"), "signal cmpValue=value"),
    **dict.fromkeys(("pto.get_buf", "pto.rls_buf", "pto.get_buf_dyn", "pto.rls_buf_dyn"), "op_type"),
    **dict.fromkeys(("pto.set_flag_dyn", "pto.wait_flag_dyn"), "src_pipe dst_pipe"),
    **dict.fromkeys(("pto.reserve_buffer", "pto.import_reserved_buffer"), "name"),
    **dict.fromkeys(("pto.initialize_l2l_pipe", "pto.initialize_l2g2l_pipe"), "dir_mask slot_size slot_num"),
    **dict.fromkeys(("pto.tmatmul.bias", "pto.tgemv.bias"), "a=lhs b=rhs"),
    **dict.fromkeys(("pto.tmatmul.mx", "pto.tgemv.mx", "pto.tmatmul.mx.bias", "pto.tgemv.mx.bias"), _MX),
    **dict.fromkeys(("pto.tmatmul.mx.acc", "pto.tgemv.mx.acc"), f"c_in=acc_in {_MX}"),
    **dict.fromkeys(("arith.cmpi", "arith.cmpf"), "predicate"),
    "pto.mgather": "mem idx dst coalesce",
    "arith.select": "condition=cond true_value=lhs false_value=rhs",
    "scf.while": "inits=arguments",
    "scf.yield": "results_=arguments",
    "func.return": "operands_=arguments",
}
"""Where upstream's order or names are not those of our definition: the first parameters, as `theirs=ours`."""
_REQUIRED_UPSTREAM = {
    "pto.mgather": ("coalesce",),
    "pto.initialize_l2l_pipe": ("slot_num",),
    "pto.initialize_l2g2l_pipe": ("slot_num",),
}
"""The attributes that we can do without, and scripts may give by position."""

RESULT_NAMES = {
    "pto.declare_tile": "tile",
    "pto.tile_buf_addr": "dst",
    "pto.tgetval": "dst",
    "pto.initialize_l2l_pipe": "pipe",
    "pto.initialize_l2g2l_pipe": "pipe",
}
"""Upstream's, where they are not ours."""

_INTEGERS = (builtin.i32, builtin.i64, builtin.i8, builtin.i16, builtin.i1, builtin.IndexType())


class Parameter(NamedTuple):
    name: str
    field: str
    """The name in the definition."""
    definition: Any
    is_operand: bool
    is_positional: bool
    """Even if it is optional here."""

    @property
    def is_optional(self) -> bool:
        return isinstance(self.definition, OptionalDef) or getattr(self.definition, "default_value", None) is not None

    @property
    def is_list(self) -> bool:
        return isinstance(self.definition, VariadicDef) and not self.is_optional


def python_name(name: str) -> str:
    return f"{name}_" if iskeyword(name) else name


def parameters(definition: OpDef) -> list[Parameter]:
    operands = dict(definition.operands)
    fields: dict[str, Any] = {**operands, **definition.properties, **definition.attributes}
    fields.pop(SEGMENT_SIZES, None)
    leading = {word.split("=")[-1]: word.split("=")[0] for word in _LEADING.get(definition.name, "").split()}
    if definition.name.startswith("arith.") and "input" in fields:
        leading["input"] = "in"
    required = _REQUIRED_UPSTREAM.get(definition.name, ())
    return [
        Parameter(python_name(leading.get(field, field)), field, fields[field], field in operands, field in required)
        for field in {**leading, **fields}
    ]


def positional_names(op_type: type[ir.Operation], all_parameters: list[Parameter], count: int) -> list[str]:
    """What `count` arguments stand for. If there are too many for MLIR's rule, they follow `ins` and `outs`."""
    required = [each.name for each in all_parameters if not each.is_optional]
    if count <= len(required):
        return required
    widened = [each.name for each in all_parameters if not each.is_optional or each.is_positional]
    if count <= len(widened) or not issubclass(op_type, DpsOp):
        return widened
    names = {each.field: each.name for each in all_parameters}
    written = [names[field] for field in (*getattr(op_type, "INS", ()), *op_type.OUTS) if field in names]
    extra = [name for name in written if name not in required][: count - len(required)]
    if not extra:
        return required
    return [
        *(name for name in written if name in required + extra),
        *(name for name in required if name not in written),
    ]


def _readings(value: object, constraint: AttrConstraint) -> Iterator[ir.Attribute]:
    """The attributes that a Python value may stand for."""
    enums: list[Any] = [base for base in constraint.get_bases() or () if issubclass(base, EnumAttribute)]
    faults = []
    for attribute in sorted(enums, key=lambda each: each.name):
        try:
            yield attribute(member_of(attribute.enum_type, value))
        except ValueError as fault:
            faults.append(fault)
    if faults:
        raise faults[-1]
    if isinstance(value, str):
        yield from (builtin.StringAttr(value), builtin.SymbolRefAttr(value))
    elif isinstance(value, int):
        for integer in (builtin.i1, *_INTEGERS) if isinstance(value, bool) else _INTEGERS:
            try:
                yield builtin.IntegerAttr(int(value), integer)
            except VerifyException:
                continue
        if value is True:
            yield builtin.UnitAttr()
    elif isinstance(value, float):
        yield from (builtin.FloatAttr(value, builtin.f32), builtin.FloatAttr(value, builtin.f64))
    elif isinstance(value, list | tuple) and all(isinstance(each, int) for each in value):
        yield builtin.DenseArrayBase.from_list(builtin.i64, list(value))
        yield builtin.ArrayAttr([builtin.IntegerAttr(each, builtin.i64) for each in value])
    elif isinstance(value, list | tuple) and all(isinstance(each, Attribute) for each in value):
        yield builtin.ArrayAttr([each.xdsl for each in value])


def attribute_from(value: object, parameter: Parameter) -> ir.Attribute | None:
    """An `Attribute` is taken as it is, and left to the verifier."""
    constraint = parameter.definition.constr
    if isinstance(value, Attribute | Type):
        held: ir.Attribute = value.xdsl
        return held
    if value is False and constraint.get_bases() == {builtin.UnitAttr}:
        return None
    for reading in _readings(value, constraint):
        if constraint.verifies(reading):
            return reading
    raise ValueError(f"cannot be {value!r}")
