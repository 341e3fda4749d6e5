"""Copies of bursts of bytes, repeated in nested loops: what the grouped `mte_*` ops share."""

from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar, NamedTuple, Self

from xdsl.dialects.builtin import MemRefType, i64
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import operand_def, var_operand_def
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer

from ptoas.dialects.pto.attributes import AddressSpaceAttr
from ptoas.dialects.pto.base import SEGMENTED, as_group
from ptoas.dialects.pto.dtypes import DTYPE_BYTES, dtype_of
from ptoas.dialects.pto.pointers import as_pointer
from ptoas.dialects.pto.rules import require
from ptoas.dialects.pto.target import BLOCK_BYTES, Arch, Space, round_up
from ptoas.dialects.pto.types import Pointer
from ptoas.dialects.vpto.base import VPTOOp

LENGTH_BITS = COUNT_BITS = 16
LOOP_COUNT_BITS = 21
_NBURST = ("n_burst", "nburst_src_stride", "nburst_dst_stride")
_LOOPS = ("loop_counts", "loop_src_strides", "loop_dst_strides")
_PAD = ("pad_value", "left_padding_count", "right_padding_count")


def stride_bits(space: Space) -> int:
    return 40 if space is Space.GM else 21


def buffer_of(value_type: Attribute) -> Pointer | None:
    """What a pointer, or a memref of any layout, points to."""
    if isinstance(value_type, MemRefType):
        space = value_type.memory_space
        dtype = dtype_of(value_type.element_type)
        if dtype in DTYPE_BYTES and isinstance(space, AddressSpaceAttr):
            return Pointer(dtype, space.data)
    return as_pointer(value_type)


def require_pad_type(value: SSAValue) -> None:
    size = DTYPE_BYTES.get(dtype := dtype_of(value.type))
    require(size in (1, 2, 4) and "!" not in dtype, f"expects a pad value of 8, 16 or 32 bits, not {value.type}")


class Level(NamedTuple):
    """One loop of a copy. The strides are in bytes, from start to start."""

    times: SSAValue
    src_stride: SSAValue
    dst_stride: SSAValue


class CopyOp(VPTOOp):
    """A copy between the pointers `source` and `destination`, which are its first operands."""

    ROUTE: ClassVar[tuple[Space, Space]]
    READS: ClassVar[tuple[str, ...]] = ("source",)
    WRITES: ClassVar[tuple[str, ...]] = ("destination",)

    def check(self, arch: Arch) -> None:
        sizes = []
        for name, value, space in zip(("source", "destination"), self.operands, self.ROUTE, strict=False):
            buffer = buffer_of(value.type)
            require(buffer and buffer.space is space, f"expects {name} to point to {space}, not to be {value.type}")
            sizes += [DTYPE_BYTES[buffer.dtype]] if buffer else []
        if set(self.ROUTE) == {Space.GM, Space.VEC}:
            require(sizes[0] == sizes[1], "expects source and destination to have the same element size")


class BurstCopyOp(CopyOp):
    """`%source, %destination, ... nburst(...) loop(...)* pad(...)? : types`. A subclass lists its operands."""

    irdl_options = SEGMENTED
    LEADING: ClassVar[tuple[str, ...]] = ("source", "destination", "len_burst")
    CLAUSES: ClassVar[tuple[str, ...]] = ()
    """The optional operands that follow `nburst`, each as `name(%value)`."""
    PADS: ClassVar[bool] = False

    @property
    def levels(self) -> list[Level]:
        """The innermost is first."""
        loops = zip(*(getattr(self, name) for name in _LOOPS), strict=True)
        return [Level(*self._given(_NBURST)), *map(Level._make, loops)]

    @property
    def padding(self) -> list[SSAValue]:
        """Nothing, the value, or the value and the counts to the left and right."""
        return self._given(_PAD)

    def extent(self, pointer: SSAValue, most: Callable[[SSAValue], int]) -> int | None:
        if set(self.ROUTE) != {Space.GM, Space.VEC}:
            return None
        length, pad = most(self.operands[self.LEADING.index("len_burst")]), self.padding
        length += sum(most(count) * DTYPE_BYTES[dtype_of(pad[0].type)] for count in pad[1:])
        is_source = pointer is self.operands[0]
        steps = (max(most(times) - 1, 0) * most(src if is_source else dst) for times, src, dst in self.levels)
        return sum(steps) + round_up(length, BLOCK_BYTES)

    def _given(self, names: Sequence[str]) -> list[SSAValue]:
        return [value for name in names for value in as_group(self.operand(name))]

    def check(self, arch: Arch) -> None:
        super().check(arch)
        require(
            len({len(getattr(self, name)) for name in _LOOPS}) == 1, "expects a count and two strides for each loop"
        )
        given = tuple(name for name in _PAD if self.operand(name))
        require(given in ((), _PAD[:1], _PAD), "expects a pad value alone, or with both its left and right counts")
        if given:
            require_pad_type(self.padding[0])

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position = parser.pos
        leading = parser.parse_comma_separated_list(Parser.Delimiter.NONE, parser.parse_unresolved_operand)
        if len(leading) != len(cls.LEADING):
            parser.raise_error(f"expected the operands {', '.join(cls.LEADING)}", position)
        names = dict(zip(cls.LEADING, leading, strict=True))
        parser.parse_keyword("nburst")
        names.update(zip(_NBURST, _parse_group(parser, 3), strict=True))
        for clause in cls.CLAUSES:
            if parser.parse_optional_keyword(clause):
                (names[clause],) = _parse_group(parser, 1)
        loops = []
        while parser.parse_optional_keyword_in(("loop", "loop1", "loop2")):
            loops.append(_parse_group(parser, 3))
        if cls.PADS and parser.parse_optional_keyword("pad"):
            names.update(zip(_PAD, _parse_group(parser, 1, 3), strict=False))
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        types = dict(_parse_types(parser))
        operands: dict[str, SSAValue | list[SSAValue]] = {
            name: parser.resolve_operand(operand, types.get(name, i64)) for name, operand in names.items()
        }
        for place, name in enumerate(_LOOPS):
            operands[name] = [parser.resolve_operand(loop[place], i64) for loop in loops]
        return cls.make(operands, attributes=attributes)

    def print(self, printer: Printer) -> None:
        nburst, *loops = self.levels
        plain = [("nburst", nburst), *((name, self._given([name])) for name in self.CLAUSES)]
        named = [*(("loop", loop) for loop in loops), ("pad", self.padding)]
        printer.print_string(" ")
        printer.print_list(leading := self._given(self.LEADING), printer.print_ssa_value)
        for keyword, values in (*plain, *named):
            if values:
                printer.print_string(f" {keyword}")
                with printer.in_parens():
                    printer.print_list(values, printer.print_ssa_value)
        self.print_attributes(printer)
        for lead, values in [(" : ", [*leading, *(value for _, group in plain for value in group)])] + [
            (f", {keyword} ", list(group)) for keyword, group in named if group
        ]:
            printer.print_string(lead)
            printer.print_list((value.type for value in values), printer.print_attribute)


class PlainBurstCopyOp(BurstCopyOp):
    """One with no operands but those of its bursts and loops."""

    source = operand_def()
    destination = operand_def()
    len_burst = operand_def(i64)
    n_burst = operand_def(i64)
    nburst_src_stride = operand_def(i64)
    nburst_dst_stride = operand_def(i64)
    loop_counts = var_operand_def(i64)
    loop_src_strides = var_operand_def(i64)
    loop_dst_strides = var_operand_def(i64)


def _parse_group(parser: Parser, *counts: int) -> list[UnresolvedOperand]:
    position = parser.pos
    group = parser.parse_comma_separated_list(Parser.Delimiter.PAREN, parser.parse_unresolved_operand)
    if len(group) not in counts:
        parser.raise_error(f"expected {' or '.join(map(str, counts))} operands here, not {len(group)}", position)
    return group


def _parse_types(parser: Parser) -> Iterator[tuple[str, Attribute]]:
    """Those that are not i64. The specification's examples list fewer of the others than they have operands."""
    yield "source", parser.parse_type()
    parser.parse_punctuation(",")
    yield "destination", parser.parse_type()
    while parser.parse_optional_punctuation(","):
        keyword, position = parser.parse_optional_keyword_in(("loop", "loop1", "loop2", "pad")), parser.pos
        found = parser.parse_type()
        if keyword == "pad":
            yield "pad_value", found
        elif found != i64:
            parser.raise_error(f"expected i64, not {found}", position)
