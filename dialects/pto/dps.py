"""Ops written `ins(%a, %b : A, B) outs(%d : D) {attributes}`, which write into tiles that they are given."""

from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import OptionalDef, operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.base import PTOOp
from ptoas.dialects.pto.dtypes import COPYABLE, DTYPE_BYTES, DTypes, is_scalar
from ptoas.dialects.pto.effects import Access, Kind, Role
from ptoas.dialects.pto.target import BLOCK_BYTES, Arch, Pipe, Space, round_up
from ptoas.dialects.pto.tile import Tile
from ptoas.dialects.pto.types import TileBufType, element_dtype


def tile_operand() -> SSAValue:
    return operand_def(TileBufType)


def parse_typed_operands(parser: Parser, attributes: dict[str, Attribute] | None = None) -> list[SSAValue]:
    """`%a, %b : A, B`. Some ops have their attributes before the colon."""
    names = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_unresolved_operand)
    if attributes is not None:
        attributes.update(parser.parse_optional_attr_dict())
    parser.parse_punctuation(":", " before the operands' types")
    position = parser.pos
    types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
    if len(types) != len(names):
        parser.raise_error(f"expected {len(names)} types, one for each operand, but found {len(types)}", position)
    return list(map(parser.resolve_operand, names, types))


def print_types(printer: Printer, values: Sequence[SSAValue]) -> None:
    printer.print_string(" : ")
    printer.print_list((value.type for value in values), printer.print_attribute)


def print_typed_operands(printer: Printer, values: Sequence[SSAValue]) -> None:
    printer.print_list(values, printer.print_ssa_value)
    print_types(printer, values)


class DpsOp(PTOOp):
    INS: ClassVar[tuple[str, ...]]
    """The operands inside `ins(...)`, in order. Optional ones come last."""
    INNER_ATTRIBUTES: ClassVar[tuple[str, ...]] = ()
    """The attributes that are printed inside `ins(...)`. The parser takes any in either place."""
    WRITES: ClassVar[tuple[str, ...]] = ("dst",)

    @classmethod
    def bind_inputs(cls, values: list[SSAValue]) -> dict[str, SSAValue] | None:
        """Names the inputs, or gives None if there are too many or too few."""
        return dict(zip(cls.INS, values, strict=False)) if cls._required() <= len(values) <= len(cls.INS) else None

    @classmethod
    def _required(cls) -> int:
        definitions = dict(cls.get_irdl_definition().operands)
        return sum(not isinstance(definitions[name], OptionalDef) for name in cls.INS)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        attributes: dict[str, Attribute] = {}
        parser.parse_keyword("ins")
        parser.parse_punctuation("(")
        position = parser.pos
        values = parse_typed_operands(parser, attributes)
        if (operands := cls.bind_inputs(values)) is None:
            names = [name if at < cls._required() else f"[{name}]" for at, name in enumerate(cls.INS)]
            parser.raise_error(f"'{cls.name}' op takes ins({', '.join(names)}), but has {len(values)} here", position)
        parser.parse_punctuation(")")
        parser.parse_keyword("outs")
        parser.parse_punctuation("(")
        position = parser.pos
        operands["dst"], *others = parse_typed_operands(parser)
        if others:
            parser.raise_error(f"'{cls.name}' op has one operand in outs(...)", position)
        parser.parse_punctuation(")")
        return cls.make(operands, attributes=attributes | parser.parse_optional_attr_dict())

    def inputs(self) -> list[SSAValue]:
        return [value for name in self.INS if (value := self.operand(name))]

    def outputs(self) -> list[SSAValue]:
        return [value for name in self.WRITES if (value := self.operand(name))]

    def print(self, printer: Printer) -> None:
        printer.print_string(" ins(")
        printer.print_list(self.inputs(), printer.print_ssa_value)
        printer.print_op_attributes({k: self.properties[k] for k in self.INNER_ATTRIBUTES if k in self.properties})
        print_types(printer, self.inputs())
        printer.print_string(") outs(")
        print_typed_operands(printer, self.outputs())
        printer.print_string(")")
        self.print_attributes(printer, *self.INNER_ATTRIBUTES)


class VectorOp(DpsOp):
    """A computation on vec tiles. A family adds its own rules in `check_form`."""

    PIPE: ClassVar[Pipe | None] = Pipe.V
    KIND: ClassVar[Kind] = Kind.STREAM
    READS: ClassVar[tuple[str, ...]] = ("src", "src0", "src1")
    SCRATCH: ClassVar[tuple[str, ...]] = ("tmp",)
    SCRATCH_ON_A5: ClassVar[bool] = False
    """a5's library takes a `tmp` tile for most ops only to match a3's signature."""
    DTYPES: ClassVar[DTypes] = COPYABLE
    ONE_DTYPE: ClassVar[tuple[str, ...]] = ("src", "src0", "src1", "dst")
    """The operands whose element types agree and are among `DTYPES`."""

    def check(self, arch: Arch) -> None:
        rules.in_space(self, Space.VEC, *self.INS, "dst")
        rules.same_dtype(self, *self.ONE_DTYPE)
        rules.dtype_in(self, self.DTYPES, arch, *self.ONE_DTYPE)
        if scalar := self.operand("scalar"):
            rules.require(is_scalar(scalar.type), f"expects scalar to be an integer or a float, not {scalar.type}")
        self.check_form(arch)

    def check_form(self, arch: Arch) -> None:
        pass

    def accesses(self, arch: Arch) -> list[Access]:
        found = super().accesses(arch)
        if arch is Arch.A5 and not self.SCRATCH_ON_A5:
            return [access for access in found if access.role is not Role.SCRATCH]
        return found


def scratch_tile(like: SSAValue | str, row_bytes: int, rows: int = 1) -> Tile:
    """A vec tile with rows of at least `row_bytes`, and the dtype of `like`."""
    dtype = like if isinstance(like, str) else element_dtype(like)
    cols = round_up(max(row_bytes, 1), BLOCK_BYTES) // DTYPE_BYTES[dtype]
    return Tile(Space.VEC, dtype, rows, cols, rows, cols)
