"""Gathers and scatters from one vec tile to another."""

from collections.abc import Iterator
from typing import ClassVar

from xdsl.dialects.builtin import I32, IntegerAttr
from xdsl.ir import SSAValue
from xdsl.irdl import opt_operand_def, opt_prop_def
from xdsl.utils.exceptions import VerifyException

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.base import SEGMENTED
from ptoas.dialects.pto.buffers import require_own_pitch, storage_of
from ptoas.dialects.pto.dps import scratch_tile, tile_operand
from ptoas.dialects.pto.dtypes import DTypes, family, is_scalar
from ptoas.dialects.pto.effects import Access, Padded, Phase, Role
from ptoas.dialects.pto.extents import covers, known_valid_shape, tile_covers
from ptoas.dialects.pto.modes import CmpMode, CmpModeAttr
from ptoas.dialects.pto.reshaping import ReshapingOp
from ptoas.dialects.pto.selection import MaskPattern, SelectionOp
from ptoas.dialects.pto.target import BLOCK_BYTES, Arch, Pipe, Space
from ptoas.dialects.pto.tile import Tile, shape_text
from ptoas.dialects.pto.types import TileBufType, element_dtype, tile_of

_I32 = DTypes("i32")


class TGatherOp(SelectionOp):
    """dst = the elements of src at `indices` or under `maskPattern`, or the positions of those that match `kValue`

    Indices and positions count along src's rows, positions from `offset`. Row i of dst starts with the positions of
    the elements of src[i] that are equal to `kValue`, or greater if `cmpMode` says so; cdst's element i is their count.
    """

    name = "pto.tgather"
    src = tile_operand()
    dst = tile_operand()
    cdst = opt_operand_def(TileBufType)
    indices = opt_operand_def(TileBufType)
    tmp = opt_operand_def(TileBufType)
    kValue = opt_operand_def()
    cmpMode = opt_prop_def(CmpModeAttr)
    offset = opt_prop_def(IntegerAttr[I32])
    irdl_options = SEGMENTED
    INS: ClassVar = ("src", "indices", "kValue", "tmp")
    OUTS: ClassVar = ("dst", "cdst")
    READS: ClassVar = ("src", "indices")
    WRITES: ClassVar = OUTS
    PADDED: ClassVar = ("src", "tmp", "cdst")
    DTYPES: ClassVar = DTypes("i16 i32 f16 f32", a5_also="i8 bf16 f8 hif8")

    @property
    def comparison(self) -> CmpMode:
        return self.cmpMode.data if self.cmpMode else CmpMode.EQ

    @classmethod
    def input_names(cls, outputs: list[SSAValue]) -> tuple[str, ...]:
        return "src", "kValue" if len(outputs) > 1 else "indices", "tmp"

    def check(self, arch: Arch) -> None:
        compares = self.cdst or self.kValue
        rules.require(
            sum(map(bool, (self.indices, self.maskPattern, compares))) == 1,
            "expects exactly one of: indices, a maskPattern, or kValue and cdst",
        )
        rules.require(
            compares or (self.cmpMode is None and self.offset is None), "takes cmpMode and offset only with kValue"
        )
        rules.in_space(self, Space.VEC, *self.INS, *self.OUTS)
        self.check_pattern()
        if compares:
            self._check_comparison(arch)
        elif self.indices:
            self._check_indices(arch)
        else:
            rules.require(not self.tmp, "takes no tmp with maskPattern")
            rules.same_element_size(self, "src", "dst")
            rules.dtype_in(self, DTypes("i16 i32 f16 bf16 f32", a5_also="i8 f8 hif8"), arch, "src", "dst")

    def _check_indices(self, arch: Arch) -> None:
        rules.same_dtype(self, "src", "dst")
        rules.dtype_in(self, self.DTYPES, arch, "src")
        rules.dtype_in(self, DTypes("i32", a5_also="i16"), arch, "indices")
        if arch is Arch.A3:
            rules.require(self.tmp, "expects both indices and tmp on a3; add a tmp with the type of the indices")
            rules.same_dtype(self, "indices", "tmp")
            rules.same_valid(self, "indices", "tmp")

    def _check_comparison(self, arch: Arch) -> None:
        if not (self.cdst and self.kValue and self.tmp):
            raise VerifyException("expects ins(src, kValue, tmp) and outs(dst, cdst) to compare")
        mode = self.comparison
        rules.require(mode in (CmpMode.EQ, CmpMode.GT), f"expects cmpMode to be eq or gt, not {mode}")
        rules.row_major(self, *self.INS, *self.OUTS)
        rules.dtype_in(self, _I32, arch, "dst", "cdst")
        rules.dtype_in(self, DTypes("i32 f16 f32", a5_also="i16"), arch, "src")
        if arch is Arch.A3 and family(tile_of(self.src).dtype) == "i32":
            rules.require(mode is CmpMode.EQ, "compares i32 on a3 only when cmpMode is eq")
        if isinstance(self.kValue.type, TileBufType):
            rules.dtype_in(self, DTypes("i16 i32"), arch, "kValue")
        else:
            rules.require(
                is_scalar(self.kValue.type), f"expects kValue to be a scalar or a tile, not {self.kValue.type}"
            )

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        if self.kValue and not isinstance(self.kValue.type, TileBufType):
            yield "has a scalar kValue, which the current library does not take; pass a tile with one for each row"
        if self.kValue and self.tmp and arch is Arch.A3:
            src, tmp = storage_of(self.src), tile_of(self.tmp)
            # A bit mask in as many bytes as tmp has elements, then all the positions, then each row's kValue.
            needed = tmp.rows * tmp.cols + src.rows * (4 * src.cols + src.element_bytes)
            if needed > tmp.size_bytes:
                yield f"writes {needed} bytes to a tmp that holds {tmp.size_bytes}; give tmp more and wider elements"
        if self.maskPattern and (fault := self.pattern_fault("dst", "src")):
            yield fault
        elif self.maskPattern and arch is Arch.A3:
            dst = storage_of(self.dst)
            if self.picks_rows and self.maskPattern.data.step > 1:
                yield "picks whole rows, for which a3's library writes as many rows as src has, past the end of dst"
            elif not self.picks_rows and dst.valid_cols not in (None, dst.cols) and dst.valid_rows != 1:
                yield "expects all of dst's columns to be valid, as a3's library writes the rows end to end"

    def fills(self, arch: Arch) -> bool:
        if self.maskPattern is None:
            return self.indices is not None
        (rows, cols), step = known_valid_shape(self.src), self.maskPattern.data.step
        rows, cols = (rows and rows // step, cols) if self.picks_rows else (rows, cols and cols // step)
        if not self.picks_rows and (cols or 0) < tile_of(self.dst).cols:
            rows = rows and 1  # The rows are written end to end, so only the first is in its place.
        return covers((rows, cols), self.dst)

    def accesses(self, arch: Arch) -> list[Access]:
        found = super().accesses(arch)
        if self.indices:
            return found
        # How much the other forms write follows from src alone.
        found = [each._replace(target=Padded(self.dst)) if each.target is self.dst else each for each in found]
        if self.kValue and isinstance(self.kValue.type, TileBufType):
            found.append(Access(Padded(self.kValue), Role.READ))
        return found

    def phases(self, arch: Arch) -> tuple[Phase, ...]:
        if not (self.cdst and self.kValue) or arch is Arch.A5:
            return super().phases(arch)
        accesses = self.accesses(arch)
        counts = Access(Padded(self.cdst), Role.WRITE)
        prepared = (each for each in accesses if each.role is Role.SCRATCH or each.target == Padded(self.kValue))
        return (
            Phase(Pipe.S, tuple(prepared), awaited_by=Pipe.V),
            Phase(Pipe.V, tuple(each for each in accesses if each != counts)),
            Phase(Pipe.S, (counts,)),
        )

    def has_scalar_loop(self, arch: Arch) -> bool:
        return arch is Arch.A3 and self.cdst is not None

    def missing_scratch(self, arch: Arch) -> Tile | None:
        return scratch_tile(self.indices, BLOCK_BYTES) if self.indices and not self.tmp else None


class TGatherBOp(ReshapingOp):
    """Block j of dst's row i = the 32 bytes that start offsets[i, j] bytes into src"""

    name = "pto.tgatherb"
    src = tile_operand()
    offsets = tile_operand()
    dst = tile_operand()
    INS: ClassVar = ("src", "offsets")
    FILLS: ClassVar = True
    READS: ClassVar = INS
    PADDED: ClassVar = INS
    DTYPES: ClassVar = DTypes("i8 i16 i32 f16 bf16 f32", a5_also="f8 hif8")
    ONE_DTYPE: ClassVar = ("dst",)

    def check_form(self, arch: Arch) -> None:
        if arch is Arch.A3:
            rules.row_major(self, "dst")

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        if family(dtype := element_dtype(self.offsets)) != "i32":
            yield f"has offsets of {dtype}, which the library reads as 32-bit integers"


class TScatterOp(SelectionOp):
    """dst = zeros, with src[i, j] at element indexes[i, j], counted along dst's rows, or spread under `maskPattern`"""

    name = "pto.tscatter"
    src = tile_operand()
    dst = tile_operand()
    indexes = opt_operand_def(TileBufType)
    INS: ClassVar = ("src", "indexes")
    READS: ClassVar = INS
    PADDED: ClassVar = ("src", "dst")

    def check_form(self, arch: Arch) -> None:
        rules.require(
            bool(self.indexes) != bool(self.maskPattern),
            "expects exactly one of indexes operand or maskPattern attribute",
        )
        self.check_pattern()
        if not self._only_copies():
            require_own_pitch(self, "dst")
        if self.indexes:
            src, dst = tile_of(self.src), tile_of(self.dst)
            rules.dtype_in(self, _I32 if dst.element_bytes == 4 else DTypes("i16"), arch, "indexes")
            rules.require(
                all(
                    room is None or room >= (size or 0)
                    for size, room in zip(src.valid_shape, dst.valid_shape, strict=True)
                ),
                f"expects dst's valid shape to cover src's, not {shape_text(dst.valid_shape)} "
                f"for {shape_text(src.valid_shape)}",
            )
        elif fault := self.pattern_fault("src", "dst"):
            raise VerifyException(fault)

    def _only_copies(self) -> bool:
        return self.maskPattern is not None and self.maskPattern.data is MaskPattern.P1111

    def fills(self, arch: Arch) -> bool:
        return not self._only_copies() or tile_covers(self.src, self.dst)

    def has_scalar_loop(self, arch: Arch) -> bool:
        return arch is Arch.A3 and not self._only_copies()

    def phases(self, arch: Arch) -> tuple[Phase, ...]:
        if not self.has_scalar_loop(arch) or self.picks_rows:
            return super().phases(arch)
        return (
            Phase(Pipe.V, (Access(Padded(self.dst), Role.WRITE),), awaited_by=Pipe.S),
            Phase(Pipe.S, tuple(self.accesses(arch)), awaited_by=Pipe.V),
        )
