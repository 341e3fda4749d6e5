"""Instructions that sort in vec, outside any scope. A record is 8 bytes: a score first, and an index in the last 4."""

from typing import ClassVar

from xdsl.dialects.builtin import IndexType, i16, i64
from xdsl.irdl import operand_def, result_def

from ptoas.dialects.pto.base import constant_of
from ptoas.dialects.pto.dtypes import family
from ptoas.dialects.pto.rules import require
from ptoas.dialects.pto.target import MOST_REPEATS, Arch, Pipe
from ptoas.dialects.vpto.addressing import pointee
from ptoas.dialects.vpto.base import VPTOOp, require_one_type

COUNT_BITS = 16
"""Of each list's field in the `count` of `vmrgsort4`."""
LISTS_BIT, EXHAUSTED_BIT = 8, 12
"""In its `config`, whose low byte is the repeats: where a bit for each list starts, and the bit that stops it early."""


class SortOp(VPTOOp):
    PIPE: ClassVar[Pipe | None] = Pipe.V
    WRITES: ClassVar[tuple[str, ...]] = ("destination",)

    def check(self, arch: Arch) -> None:
        pointee(self, "destination")
        dtype = pointee(self, scores := self.READS[0])
        require(dtype in ("f16", "f32"), f"expects {scores} to point to f16 or f32, not {dtype}")


def _syntax(operands: str) -> str:
    values, types = (" `,` ".join(map(form.format, operands.split())) for form in ("${}", "type(${})"))
    return f"{values} attr-dict `:` {types}"


class VBitSortOp(SortOp):
    """Makes records of `repeat_times` runs of 32 scores and indices, each run in descending order."""

    name = "pto.vbitsort"
    destination = operand_def()
    source = operand_def()
    indices = operand_def()
    repeat_times = operand_def(IndexType)
    READS: ClassVar = ("source", "indices")
    SYNTAX: ClassVar = _syntax("destination source indices repeat_times")

    def check(self, arch: Arch) -> None:
        super().check(arch)
        require(family(dtype := pointee(self, "indices")) == "i32", f"expects indices to point to i32, not {dtype}")
        repeats = constant_of(self.repeat_times) or 0
        require(0 <= repeats <= MOST_REPEATS, f"expects repeat_times to be 0 to {MOST_REPEATS}, not {repeats}")


class VMrgSort4Op(SortOp):
    """Merges up to four descending lists of records. `count` has their lengths, and `config` the repeats and modes."""

    name = "pto.vmrgsort4"
    destination = operand_def()
    source0 = operand_def()
    source1 = operand_def()
    source2 = operand_def()
    source3 = operand_def()
    count = operand_def(i64)
    config = operand_def(i64)
    READS: ClassVar = ("source0", "source1", "source2", "source3")
    SYNTAX: ClassVar = _syntax("destination source0 source1 source2 source3 count config")

    def check(self, arch: Arch) -> None:
        super().check(arch)
        require_one_type(self, *self.READS, "destination")


class GetVms4SrOp(VPTOOp):
    """How many records the last `vmrgsort4` took from each list. Pipe S must have waited for it."""

    name = "pto.get_vms4_sr"
    list0 = result_def(i16)
    list1 = result_def(i16)
    list2 = result_def(i16)
    list3 = result_def(i16)
    ONLY_YIELDS: ClassVar = True
    SYNTAX: ClassVar = "attr-dict `:` type($list0) `,` type($list1) `,` type($list2) `,` type($list3)"
