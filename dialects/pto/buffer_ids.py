"""a5's buffer ids: tokens that the pipes of one core hold in turn, in program order."""

from collections.abc import Iterable, Iterator
from typing import ClassVar, Self

from xdsl.dialects.builtin import IndexType, IntegerAttr, i32
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import AnyOf, operand_def, opt_prop_def, prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.attributes import PipeAttr
from ptoas.dialects.pto.base import PTOOp, constant_of
from ptoas.dialects.pto.flags import parse_index
from ptoas.dialects.pto.pipe_names import PipeEventTypeAttr, SyncOpTypeAttr, parse_pipe_or_op_type, pipe_named_by
from ptoas.dialects.pto.target import Arch, Pipe

BUFFER_IDS = range(32)


def parse_i32(parser: Parser) -> Attribute:
    position = parser.pos
    if not -(1 << 31) <= (number := parser.parse_integer(allow_boolean=False)) < 1 << 31:
        parser.raise_error("the number does not fit in 32 bits", position)
    return IntegerAttr(number, i32)


class BufferIdOp(PTOOp):
    """Written `[pipe, id, mode]` or `"pipe", id, mode`. The mode may be left out."""

    op_type = prop_def(AnyOf[Attribute].get(PipeEventTypeAttr, SyncOpTypeAttr, PipeAttr))
    mode = opt_prop_def(IntegerAttr)
    ACQUIRES: ClassVar[bool] = False

    @property
    def holder(self) -> Pipe:
        return pipe_named_by(self.op_type)

    @property
    def mode_number(self) -> int:
        return self.mode.value.data if self.mode is not None else 0

    @property
    def buffer(self) -> int | SSAValue:
        raise NotImplementedError

    @property
    def possible_ids(self) -> Iterable[int]:
        return [self.buffer] if isinstance(self.buffer, int) else BUFFER_IDS

    def check(self, arch: Arch) -> None:
        rules.require(self.holder is not Pipe.ALL, "expects a single pipe, not PIPE_ALL")
        rules.require(self.mode_number >= 0, f"expects mode to be non-negative, not {self.mode_number}")
        if isinstance(buffer := self.buffer, int):
            rules.require(buffer in BUFFER_IDS, f"expects buf_id in range [0, {BUFFER_IDS[-1]}], not {buffer}")

    def pipes(self, arch: Arch) -> Iterable[Pipe]:
        return (self.holder,)

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        if arch is not Arch.A5:
            yield "needs buffer ids, which only a5 has"
        if self.mode_number > 1:
            yield f"has the mode {self.mode_number}, but only 0 and 1 have a meaning"
        if self.operands and (buffer := constant_of(self.operands[0])) is not None and buffer not in BUFFER_IDS:
            yield f"has the buffer id {buffer}, but a core has only 0 to {BUFFER_IDS[-1]}"

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        is_bracketed = parser.parse_optional_punctuation("[")
        operands: dict[str, SSAValue] = {}
        properties: dict[str, Attribute] = {"op_type": parse_pipe_or_op_type(parser)}
        parser.parse_punctuation(",")
        if cls.get_irdl_definition().operands:
            operands["buf_id"] = parse_index(parser)
        else:
            properties["buf_id"] = parse_i32(parser)
        if parser.parse_optional_punctuation(","):
            properties["mode"] = parse_i32(parser)
        if is_bracketed:
            parser.parse_punctuation("]")
        position, attributes = parser.pos, parser.parse_optional_attr_dict()
        if twice := sorted(attributes.keys() & properties.keys()):
            parser.raise_error(f"'{twice[0]}' is given twice", position)
        return cls.make(operands, attributes=attributes | properties)

    def print(self, printer: Printer) -> None:
        printer.print_string(f"[{self.op_type}, {self.buffer if isinstance(self.buffer, int) else ''}")
        printer.print_list(self.operands, printer.print_ssa_value)
        printer.print_string("]")
        self.print_attributes(printer, "op_type", "buf_id")


class StaticBufferIdOp(BufferIdOp):
    buf_id = prop_def(IntegerAttr.constr(i32))

    @classmethod
    def of(cls, pipe: Pipe, buffer: int) -> Self:
        return cls.create(properties={"op_type": PipeAttr(pipe), "buf_id": IntegerAttr(buffer, i32)})

    @property
    def buffer(self) -> int:
        return self.buf_id.value.data


class DynamicBufferIdOp(BufferIdOp):
    buf_id = operand_def(IndexType)

    @property
    def buffer(self) -> SSAValue:
        return self.buf_id


class GetBufOp(StaticBufferIdOp):
    """Holds back a pipe's later work until each earlier release of the buffer id is done. Mode 1 does not wait."""

    name = "pto.get_buf"
    ACQUIRES: ClassVar = True


class RlsBufOp(StaticBufferIdOp):
    """Releases a buffer id once the pipe's work under it is complete; in mode 1, that of all pipes."""

    name = "pto.rls_buf"


class GetBufDynOp(DynamicBufferIdOp):
    """`pto.get_buf` with a buffer id that is computed at run time."""

    name = "pto.get_buf_dyn"
    ACQUIRES: ClassVar = True


class RlsBufDynOp(DynamicBufferIdOp):
    """`pto.rls_buf` with a buffer id that is computed at run time."""

    name = "pto.rls_buf_dyn"
