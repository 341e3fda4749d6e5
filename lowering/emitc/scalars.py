"""C++ for single elements, arrays and structs on the stack, and the indices of the core."""

from xdsl.ir import Attribute, Operation

from ptoas.dialects.pto import scalars, structs
from ptoas.dialects.pto.dtypes import dtype_of
from ptoas.dialects.pto.types import array_of
from ptoas.lowering.emitc import spelling
from ptoas.lowering.emitc.writer import Binding, Expression, Writer, handles

_CORE_INDICES: dict[type[Operation], str] = {
    scalars.GetBlockIdxOp: "get_block_idx",
    scalars.GetBlockNumOp: "get_block_num",
    scalars.GetSubBlockIdxOp: "get_subblockid",
    scalars.GetSubBlockNumOp: "get_subblockdim",
}


@handles(scalars.LoadScalarOp)
def _load_scalar(writer: Writer, op: scalars.LoadScalarOp) -> None:
    element = f"{writer.operand(op.ptr, Binding.ATOM)}[{writer[op.offset]}]"
    writer.define(op.value, Expression(element), may_inline=False)


@handles(scalars.StoreScalarOp)
def _store_scalar(writer: Writer, op: scalars.StoreScalarOp) -> None:
    writer.code.add(f"{writer.operand(op.ptr, Binding.ATOM)}[{writer[op.offset]}] = {writer[op.value]};")


@handles(scalars.TGetValOp)
def _get_value(writer: Writer, op: scalars.TGetValOp) -> None:
    element = writer.member(op.src, f"GetValue({writer[op.offset]})")
    writer.define(op.value, Expression(element), may_inline=False)


@handles(scalars.TSetValOp)
def _set_value(writer: Writer, op: scalars.TSetValOp) -> None:
    writer.call(writer.member(op.dst, "SetValue"), [writer[op.offset], writer[op.value]])


@handles(scalars.DeclareLocalArrayOp)
def _local_array(writer: Writer, op: scalars.DeclareLocalArrayOp) -> None:
    (shape, dtype), name = array_of(op.array), writer.name(op.array, "array")
    writer.code.add(f"{spelling.scalar_type(dtype)} {name}{''.join(f'[{size}]' for size in shape)};", serves=name)


def _array_element(writer: Writer, op: scalars.LocalArrayGetOp | scalars.LocalArraySetOp) -> str:
    return writer[op.array] + "".join(f"[{writer[index]}]" for index in op.indices)


@handles(scalars.LocalArrayGetOp)
def _array_get(writer: Writer, op: scalars.LocalArrayGetOp) -> None:
    writer.define(op.value, Expression(_array_element(writer, op)), may_inline=False)


@handles(scalars.LocalArraySetOp)
def _array_set(writer: Writer, op: scalars.LocalArraySetOp) -> None:
    writer.code.add(f"{_array_element(writer, op)} = {writer[op.value]};", serves=writer[op.array])


def _field_type(field: Attribute) -> str:
    """A struct never leaves its variable, so its type needs no name."""
    if not isinstance(field, structs.StructType):
        return spelling.scalar_type(dtype_of(field))
    return f"struct {{ {''.join(f'{_field_type(each)} f{number}; ' for number, each in enumerate(field.data))}}}"


@handles(structs.DeclareStructOp)
def _struct(writer: Writer, op: structs.DeclareStructOp) -> None:
    name = writer.name(op.s, "record")
    writer.code.add(f"{_field_type(op.s.type)} {name};", serves=name)


def _field(writer: Writer, op: structs.FieldOp) -> str:
    return writer[op.operands[0]] + "".join(f".f{number}" for number in op.field_numbers)


@handles(structs.StructGetOp)
def _struct_get(writer: Writer, op: structs.StructGetOp) -> None:
    writer.define(op.value, Expression(_field(writer, op)), may_inline=False)


@handles(structs.StructSetOp)
def _struct_set(writer: Writer, op: structs.StructSetOp) -> None:
    writer.code.add(f"{_field(writer, op)} = {writer[op.value]};", serves=writer[op.s])


@handles(scalars.CoreIndexOp)
def _core_index(writer: Writer, op: scalars.CoreIndexOp) -> None:
    writer.define(op.result, Expression(f"(int64_t){_CORE_INDICES[type(op)]}()", Binding.UNARY))
