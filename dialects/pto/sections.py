"""Regions of a function that one kind of core runs."""

from typing import ClassVar

from xdsl.irdl import irdl_op_definition, region_def, traits_def
from xdsl.traits import NoTerminator

from ptoas.dialects.pto.attributes import KernelKind
from ptoas.dialects.pto.base import PTOOp


class SectionOp(PTOOp):
    body = region_def()
    traits = traits_def(NoTerminator())
    SYNTAX: ClassVar[str] = "$body attr-dict"


@irdl_op_definition
class SectionCubeOp(SectionOp):
    """Code that only the cube core runs."""

    name = "pto.section.cube"
    CORE: ClassVar = KernelKind.Cube


@irdl_op_definition
class SectionVectorOp(SectionOp):
    """Code that only the vector cores run."""

    name = "pto.section.vector"
    CORE: ClassVar = KernelKind.Vector
