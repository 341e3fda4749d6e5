"""The ways from tile code into SIMT code. They are verified and printed, but have no C++."""

from math import prod
from typing import ClassVar, Self

from xdsl.dialects.builtin import I32, FlatSymbolRefAttr, IntegerAttr, i32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation
from xdsl.irdl import operand_def, prop_def, traits_def, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import NoTerminator, SymbolTable

from ptoas.dialects.pto.attributes import KernelKind
from ptoas.dialects.pto.base import PTOOp, function_of
from ptoas.dialects.pto.dtypes import is_scalar
from ptoas.dialects.pto.effects import Access, Role
from ptoas.dialects.pto.rules import require
from ptoas.dialects.pto.sections import RegionOp
from ptoas.dialects.pto.target import Arch, Pipe

SIMT_ENTRY = "pto.simt_entry"
_MOST_THREADS = 2048
_DIMENSIONS = ("dimX", "dimY", "dimZ")


def _in_simt_entry(op: Operation) -> bool:
    return (function := function_of(op)) is not None and SIMT_ENTRY in function.attributes


def _in_simt_section(op: Operation) -> bool:
    parent = op.parent_op()
    return parent is not None and (isinstance(parent, SectionSimtOp) or _in_simt_section(parent))


class SectionSimtOp(RegionOp):
    """Code that each of dimX * dimY * dimZ threads of a vector core runs."""

    name = "pto.section.simt"
    dimX = prop_def(IntegerAttr[I32])
    dimY = prop_def(IntegerAttr[I32])
    dimZ = prop_def(IntegerAttr[I32])
    traits = traits_def(NoTerminator())
    CORE: ClassVar = KernelKind.Vector

    @property
    def sizes(self) -> list[int]:
        return [size.value.data for size in (self.dimX, self.dimY, self.dimZ)]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        for _ in range(2):
            parser.parse_punctuation("<")
        start = parser.pos
        sizes = parser.parse_comma_separated_list(parser.Delimiter.ANGLE, parser.parse_integer)
        if len(sizes) != len(_DIMENSIONS):
            parser.raise_error(f"expected three launch dimensions, not {len(sizes)}", start)
        for _ in range(2):
            parser.parse_punctuation(">")
        body = parser.parse_region()
        if not body.blocks:
            body.add_block(Block())
        properties = {name: IntegerAttr(size, i32) for name, size in zip(_DIMENSIONS, sizes, strict=True)}
        return cls.create(properties=properties, regions=[body], attributes=parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        printer.print_string(f"<<<{', '.join(map(str, self.sizes))}>>> ")
        printer.print_region(self.body, print_empty_block=False)
        self.print_attributes(printer, *_DIMENSIONS)

    def check(self, arch: Arch) -> None:
        super().check(arch)
        sizes = tuple(self.sizes)
        require(min(sizes) >= 0, f"requires non-negative i32 launch dimensions, not {sizes}")
        require(0 < prod(sizes) <= _MOST_THREADS, f"expects 1 to {_MOST_THREADS} threads, not {prod(sizes)}")
        require(not _in_simt_entry(self), f"must not appear inside a function marked with '{SIMT_ENTRY}'")
        require(not _in_simt_section(self), "is inside another one; a nested pto.section.simt is not allowed")


class SimtLaunchOp(PTOOp):
    """Runs a `pto.simt_entry` function on dimX * dimY * dimZ threads."""

    name = "pto.simt_launch"
    callee = prop_def(FlatSymbolRefAttr)
    dimX = operand_def(i32)
    dimY = operand_def(i32)
    dimZ = operand_def(i32)
    args = var_operand_def()
    SYNTAX: ClassVar[str] = (
        "$callee `` `<` `` `<` `` `<` `` $dimX `,` $dimY `,` $dimZ `` `>` `` `>` `` `>` `` `(` $args `)` attr-dict"
        " `:` `(` type($args) `)` `->` `(` `)`"
    )
    PIPE: ClassVar = Pipe.V

    def check(self, arch: Arch) -> None:
        callee = SymbolTable.lookup_symbol(self, self.callee)
        is_entry = isinstance(callee, FuncOp) and SIMT_ENTRY in callee.attributes
        require(is_entry, f"expects {self.callee} to be a function marked with '{SIMT_ENTRY}'")
        assert isinstance(callee, FuncOp)
        fits = callee.function_type.inputs.data == tuple(self.args.types) and not callee.function_type.outputs.data
        require(fits, f"expects {self.callee} to take these arguments and return nothing, not {callee.function_type}")
        require(not _in_simt_entry(self) and not _in_simt_section(self), "must not appear in SIMT code")

    def accesses(self, arch: Arch) -> list[Access]:
        return [Access(x, role) for x in self.args if not is_scalar(x.type) for role in (Role.READ, Role.WRITE)]


class SyncThreadsOp(PTOOp):
    """Waits until all the threads of a SIMT launch are here."""

    name = "pto.syncthreads"
    SYNTAX: ClassVar[str] = "attr-dict"

    def check(self, arch: Arch) -> None:
        is_simt = _in_simt_entry(self) or _in_simt_section(self)
        require(is_simt, f"must be in a pto.section.simt, or in a function marked with '{SIMT_ENTRY}'")
