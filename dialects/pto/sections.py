"""Regions of a function: those that one kind of core runs, and those that group ops for fusion."""

from collections.abc import Iterable, Iterator
from typing import ClassVar, Self

from xdsl.ir import Block, Operation, Region
from xdsl.irdl import region_def, traits_def, var_operand_def, var_result_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator, NoTerminator

from ptoas.dialects.pto.attributes import KernelKind
from ptoas.dialects.pto.base import PTOOp, kernel_kind
from ptoas.dialects.pto.rules import require
from ptoas.dialects.pto.target import Arch


class RegionOp(PTOOp):
    """An op whose one block runs where the op stands."""

    body = region_def()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        op = super().parse(parser)
        if not op.body.blocks:
            op.body.add_block(Block())
        return op

    def check(self, arch: Arch) -> None:
        require(len(self.body.blocks) == 1, f"expects one block, not {len(self.body.blocks)}")
        count = len(self.body.block.args)
        require(count == 0, f"expects its body block to have no arguments, not {count}")


class SectionOp(RegionOp):
    traits = traits_def(NoTerminator())
    SYNTAX: ClassVar[str] = "$body attr-dict"

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_region(self.body, print_empty_block=False)
        self.print_attributes(printer)

    def doubts(self, arch: Arch) -> Iterator[str]:
        if (around := kernel_kind(self)) not in (None, self.CORE):
            yield f"never runs, because only a {around} core reaches it"


class SectionCubeOp(SectionOp):
    """Code that only the cube core runs."""

    name = "pto.section.cube"
    CORE: ClassVar = KernelKind.Cube


class SectionVectorOp(SectionOp):
    """Code that only the vector cores run."""

    name = "pto.section.vector"
    CORE: ClassVar = KernelKind.Vector


_SECTIONS = {section.CORE: section for section in (SectionCubeOp, SectionVectorOp)}


def section_of(kind: KernelKind, ops: Iterable[Operation]) -> SectionOp:
    return _SECTIONS[kind].create(regions=[Region(Block(ops))])


class FusionRegionOp(RegionOp):
    """A group of ops that may be fused. They run in order, and the results are what `pto.yield` names."""

    name = "pto.fusion_region"
    outputs = var_result_def()
    SYNTAX: ClassVar[str] = "$body attr-dict `:` type($outputs)"

    def check(self, arch: Arch) -> None:
        super().check(arch)
        end = self.body.block.last_op
        require(isinstance(end, YieldOp), "expects its body to terminate with pto.yield")
        assert end is not None
        count = len(self.outputs)
        require(len(end.operands) == count, f"expects pto.yield to return {count} values, not {len(end.operands)}")
        for index, (found, wanted) in enumerate(zip(end.operand_types, self.result_types, strict=True)):
            require(found == wanted, f"expects yielded value #{index} to have the type {wanted}, not {found}")


class YieldOp(PTOOp):
    """Ends a `pto.fusion_region`, and names its results."""

    name = "pto.yield"
    values = var_operand_def()
    traits = traits_def(IsTerminator())
    SYNTAX: ClassVar[str] = "`` `(` $values `)` attr-dict `:` `(` type($values) `)` `->` `(` `)`"

    def check(self, arch: Arch) -> None:
        require(isinstance(self.parent_op(), FusionRegionOp), "must be directly in a pto.fusion_region")
