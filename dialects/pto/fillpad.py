"""Padding a tile around its valid region."""

from collections.abc import Iterator
from typing import ClassVar

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import SSAValue
from xdsl.irdl import opt_prop_def

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.attributes import PadValue, PadValueAttr, TFillPadMode
from ptoas.dialects.pto.buffers import require_own_pitch, storage_of
from ptoas.dialects.pto.dps import DpsOp, tile_operand
from ptoas.dialects.pto.effects import Access, FlagId, Padded, Phase, Role, own_flags
from ptoas.dialects.pto.target import Arch, Pipe, Space
from ptoas.dialects.pto.tile import shape_text
from ptoas.dialects.pto.types import tile_of


class TFillPadOp(DpsOp):
    """dst = src in src's valid region, and dst's pad value elsewhere"""

    name = "pto.tfillpad"
    src = tile_operand()
    dst = tile_operand()
    padValue = opt_prop_def(PadValueAttr)
    INS: ClassVar = ("src",)
    READS: ClassVar = ("src",)
    IN_PLACE: ClassVar = ("src",)
    INFERRED_MODE: ClassVar[str] = "pto.inferred_mode"

    @property
    def is_in_mat(self) -> bool:
        """There the library only zeroes dst's padding: it never reads src."""
        return tile_of(self.dst).space is Space.MAT

    def may_leave_place(self, source: SSAValue, arch: Arch) -> bool:
        """In place it only pads, and apart it copies too."""
        return False

    def tied_input(self) -> str:
        return "src" if self.is_in_mat else ""

    @property
    def mode(self) -> TFillPadMode:
        """What the `pto-infer-fillpad` pass found."""
        mode = self.attributes.get(self.INFERRED_MODE)
        return TFillPadMode(mode.data) if isinstance(mode, StringAttr) else TFillPadMode.Normal

    def check(self, arch: Arch) -> None:
        rules.require("mode" not in self.attributes, "does not accept 'mode': it follows from the shapes and addresses")
        require_own_pitch(self, "dst")
        src, dst = storage_of(self.src), tile_of(self.dst)
        rules.in_space(self, (Space.VEC, Space.MAT), "src")
        rules.in_space(self, src.space, "dst")
        rules.same_element_size(self, "src", "dst")
        rules.require(dst.element_bytes <= 4, f"expects elements of 1, 2 or 4 bytes, not {dst.dtype}")
        rules.require(dst.pad is not PadValue.Null, "expects dst's pad to be other than null")
        rules.require(
            dst.rows >= src.rows and dst.cols >= src.cols,
            f"expects dst to be at least as large as src, not {shape_text(dst.shape)} for {shape_text(src.shape)}",
        )
        if self.is_in_mat:
            fields = [name for name, one, other in zip(src._fields, src, dst, strict=True) if one != other]
            differing = ", ".join(name.replace("_", " ") for name in fields)
            rules.require(
                not fields, f"expects src and dst to have the same type when in mat; they differ in {differing}"
            )
        if self.padValue:
            rules.require(self.is_in_mat, "takes padValue only for mat tiles")
            rules.require(self.padValue.data is dst.pad, f"expects padValue to equal dst's pad, {dst.pad}")

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        dst = tile_of(self.dst)
        if self.is_in_mat and dst.pad is not PadValue.Zero:
            yield f"pads a mat tile with {dst.pad}, but the library pads those with zero only"
        if self.is_in_mat and not dst.is_nz:
            yield "pads a mat tile that lacks blayout=col_major, slayout=row_major, which the library demands"

    def pipe(self, arch: Arch) -> Pipe:
        return Pipe.MTE2 if self.is_in_mat else Pipe.V

    def fills(self, arch: Arch) -> bool:
        return not self.is_in_mat

    def accesses(self, arch: Arch) -> list[Access]:
        return [Access(self.src, Role.READ), Access(Padded(self.dst), Role.WRITE)]

    def _ends_on_scalar_pipe(self, arch: Arch) -> bool:
        return arch is Arch.A3 and not self.is_in_mat and tile_of(self.dst).element_bytes == 1

    def library_flags(self, arch: Arch) -> frozenset[FlagId]:
        return own_flags((Pipe.V, Pipe.S)) if self._ends_on_scalar_pipe(arch) else frozenset()

    def phases(self, arch: Arch) -> tuple[Phase, ...]:
        if self._ends_on_scalar_pipe(arch):
            return (*super().phases(arch), Phase(Pipe.S, (Access(Padded(self.dst), Role.WRITE),)))
        return super().phases(arch)
