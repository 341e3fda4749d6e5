"""Ops written `ins(%a, %b : A, B) outs(%d : D) {attributes}`, which write into tiles that they are given."""

from collections.abc import Sequence
from typing import ClassVar, NoReturn, Self

from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import OptionalDef, operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.base import Operands, PTOOp
from ptoas.dialects.pto.dtypes import COPYABLE, DTYPE_BYTES, DTypes, is_scalar
from ptoas.dialects.pto.effects import SCALAR_LOOP_FLAGS, Access, FlagId, Kind, Padded, Role
from ptoas.dialects.pto.target import BLOCK_BYTES, Arch, Pipe, Space, round_up
from ptoas.dialects.pto.tile import Tile
from ptoas.dialects.pto.types import TileBufType, element_dtype


def tile_operand() -> SSAValue:
    return operand_def(TileBufType)


def parse_typed_operand(parser: Parser) -> SSAValue:
    """`%a : A`"""
    name = parser.parse_unresolved_operand()
    parser.parse_punctuation(":", " before the operand's type")
    return parser.resolve_operand(name, parser.parse_type())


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
    """The operands inside `ins(...)`, in order. Of the optional ones, the first are given first."""
    OUTS: ClassVar[tuple[str, ...]] = ("dst",)
    """The same for `outs(...)`."""
    INNER_ATTRIBUTES: ClassVar[tuple[str, ...]] = ()
    """The attributes that are printed inside `ins(...)`. The parser takes any in either place."""
    WRITES: ClassVar[tuple[str, ...]] = ("dst",)

    @classmethod
    def bind_inputs(cls, values: list[SSAValue]) -> Operands | None:
        """Names the inputs, or gives None if there are too many or too few."""
        return cls.bind(cls.INS, values)

    @classmethod
    def bind(cls, names: tuple[str, ...], values: list[SSAValue]) -> Operands | None:
        spare = len(values) - sum(not cls._is_optional(name) for name in names)
        given = [name for name in names if cls._is_optional(name)][: max(spare, 0)]
        present = [name for name in names if name in given or not cls._is_optional(name)]
        return dict(zip(present, values, strict=True)) if len(present) == len(values) else None

    @classmethod
    def _is_optional(cls, name: str) -> bool:
        return isinstance(dict(cls.get_irdl_definition().operands)[name], OptionalDef)

    @classmethod
    def _refuse_count(cls, parser: Parser, keyword: str, names: tuple[str, ...], count: int, position: int) -> NoReturn:
        listed = ", ".join(f"[{name}]" if cls._is_optional(name) else name for name in names)
        parser.raise_error(f"'{cls.name}' op takes {keyword}({listed}), but has {count} here", position)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        attributes: dict[str, Attribute] = {}
        parser.parse_keyword("ins")
        parser.parse_punctuation("(")
        position = parser.pos
        values = parse_typed_operands(parser, attributes)
        if (inputs := cls.bind_inputs(values)) is None:
            cls._refuse_count(parser, "ins", cls.INS, len(values), position)
        parser.parse_punctuation(")")
        return cls.parse_outputs(parser, inputs, attributes)

    @classmethod
    def parse_outputs(cls, parser: Parser, inputs: Operands, attributes: dict[str, Attribute]) -> Self:
        """The rest of the op, from `outs` on."""
        parser.parse_keyword("outs")
        parser.parse_punctuation("(")
        position = parser.pos
        values = parse_typed_operands(parser)
        if (outputs := cls.bind(cls.OUTS, values)) is None:
            cls._refuse_count(parser, "outs", cls.OUTS, len(values), position)
        parser.parse_punctuation(")")
        return cls.make({**inputs, **outputs}, attributes=attributes | parser.parse_optional_attr_dict())

    def inputs(self) -> list[SSAValue]:
        return [value for name in self.INS if (value := self.operand(name))]

    def outputs(self) -> list[SSAValue]:
        return [value for name in self.OUTS if (value := self.operand(name))]

    def print(self, printer: Printer) -> None:
        printer.print_string(" ins(")
        printer.print_list(self.inputs(), printer.print_ssa_value)
        printer.print_op_attributes({k: self.properties[k] for k in self.INNER_ATTRIBUTES if k in self.properties})
        print_types(printer, self.inputs())
        printer.print_string(")")
        self.print_outputs(printer)

    def print_outputs(self, printer: Printer) -> None:
        printer.print_string(" outs(")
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
    PADDED: ClassVar[tuple[str, ...]] = ("tmp",)
    """The tiles of which the library may touch any element, whatever their valid shape."""
    DTYPES: ClassVar[DTypes] = COPYABLE
    ONE_DTYPE: ClassVar[tuple[str, ...]] = ("src", "src0", "src1", "dst")
    """The operands whose element types agree and are among `DTYPES`."""

    def check(self, arch: Arch) -> None:
        rules.in_space(self, Space.VEC, *self.INS, *self.OUTS)
        rules.same_dtype(self, *self.ONE_DTYPE)
        rules.dtype_in(self, self.DTYPES, arch, *self.ONE_DTYPE)
        if scalar := self.operand("scalar"):
            rules.require(is_scalar(scalar.type), f"expects scalar to be an integer or a float, not {scalar.type}")
        self.check_form(arch)

    def check_form(self, arch: Arch) -> None:
        pass

    def overwritten_inputs(self, arch: Arch) -> tuple[str, ...]:
        """The inputs that the library also uses as working space."""
        return ()

    def is_padded(self, name: str) -> bool:
        return name in self.PADDED

    def accesses(self, arch: Arch) -> list[Access]:
        roles = (
            (self.READS, Role.READ),
            (self.WRITES + self.overwritten_inputs(arch), Role.WRITE),
            (self.SCRATCH if arch is Arch.A3 or self.SCRATCH_ON_A5 else (), Role.SCRATCH),
        )
        found = [
            Access(Padded(value) if self.is_padded(name) else value, role)
            for names, role in roles
            for name in names
            if (value := self.operand(name))
        ]
        return [*found, Access(hidden, Role.SCRATCH)] if (hidden := self.hidden_scratch(arch)) else found

    def has_scalar_loop(self, arch: Arch) -> bool:
        """Whether the library does some of the work on the scalar pipe, between flags of its own."""
        return False

    def library_flags(self, arch: Arch) -> frozenset[FlagId]:
        return SCALAR_LOOP_FLAGS if self.has_scalar_loop(arch) else frozenset()


def scratch_tile(like: SSAValue | str, row_bytes: int, rows: int = 1) -> Tile:
    """A vec tile with rows of at least `row_bytes`, and the dtype of `like`."""
    dtype = like if isinstance(like, str) else element_dtype(like)
    cols = round_up(max(row_bytes, 1), BLOCK_BYTES) // DTYPE_BYTES[dtype]
    return Tile(Space.VEC, dtype, rows, cols, rows, cols)
