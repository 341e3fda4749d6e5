"""Gathers from, and scatters to, a table in global memory."""

from collections.abc import Iterator
from itertools import permutations
from math import prod
from typing import ClassVar

from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_attr_definition, operand_def, opt_operand_def, opt_prop_def
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.str_enum import StrEnum

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.attributes import Layout, LayoutAttr, SLayout
from ptoas.dialects.pto.base import PTOOp, parent_of
from ptoas.dialects.pto.buffers import require_own_pitch
from ptoas.dialects.pto.dps import DpsOp, tile_operand
from ptoas.dialects.pto.dtypes import DTypes, family
from ptoas.dialects.pto.effects import SCALAR_LOOP_FLAGS, Access, FlagId, Padded, Phase, Role, own_flags
from ptoas.dialects.pto.enum_syntax import Spaced
from ptoas.dialects.pto.reshaping import may_equal
from ptoas.dialects.pto.target import Arch, Pipe, Space
from ptoas.dialects.pto.tile import Tile, shape_text
from ptoas.dialects.pto.types import TileBufType, ViewType, array_of, tile_of


class Coalesce(StrEnum):
    Row = "row"
    Elem = "elem"


class GatherOOB(StrEnum):
    Undefined = "undefined"
    Clamp = "clamp"
    Wrap = "wrap"
    Zero = "zero"


class ScatterOOB(StrEnum):
    Undefined = "undefined"
    Skip = "skip"
    Clamp = "clamp"
    Wrap = "wrap"


class ScatterAtomicOp(StrEnum):
    None_ = "none"
    Add = "add"
    Max = "max"
    Min = "min"


class ScatterConflict(StrEnum):
    Default = "default"
    Last = "last"


@irdl_attr_definition
class CoalesceAttr(Spaced, EnumAttribute[Coalesce]):
    name = "pto.coalesce"


@irdl_attr_definition
class GatherOOBAttr(Spaced, EnumAttribute[GatherOOB]):
    name = "pto.gather_oob"


@irdl_attr_definition
class ScatterOOBAttr(Spaced, EnumAttribute[ScatterOOB]):
    name = "pto.scatter_oob"


@irdl_attr_definition
class ScatterAtomicOpAttr(Spaced, EnumAttribute[ScatterAtomicOp]):
    name = "pto.scatter_atomic_op"


@irdl_attr_definition
class ScatterConflictAttr(Spaced, EnumAttribute[ScatterConflict]):
    name = "pto.scatter_conflict"


def _lineage(view: SSAValue) -> list[SSAValue]:
    """The view, and each view or pointer that it is cut from."""
    found = [view]
    while parent := parent_of(found[-1]):
        found.append(parent)
    return found


def _indexes_rows(idx: Tile, data: Tile) -> bool:
    """Whether idx may be one line with an index for each row. An idle core's line may be empty."""
    return any(
        lines in (None, 0, 1) and may_equal(length, data.valid_rows) for lines, length in permutations(idx.valid_shape)
    )


class TableOp(DpsOp):
    """Moves whole rows of a table, or single elements of it taken as flat, as `coalesce` says."""

    coalesce = opt_prop_def(CoalesceAttr)
    DATA: ClassVar[str]
    """The tile that is gathered or scattered."""
    DTYPES: ClassVar[DTypes] = DTypes("i8 i16 i32 f16 bf16 f32", a5_also="f8 hif8")

    def _value(self, name: str) -> SSAValue:
        value = self.operand(name)
        assert value
        return value

    @property
    def data(self) -> Tile:
        return tile_of(self._value(self.DATA))

    @property
    def mode(self) -> Coalesce:
        if self.coalesce:
            return self.coalesce.data
        return Coalesce.Row if _indexes_rows(tile_of(self._value("idx")), self.data) else Coalesce.Elem

    def check_table(self, arch: Arch) -> None:
        rules.same_dtype(self, "mem", self.DATA)
        rules.dtype_in(self, self.DTYPES, arch, self.DATA)
        rules.dtype_in(self, DTypes("i32"), arch, "idx")
        for view in _lineage(self._value("mem")):
            if isinstance(view.owner, PTOOp) and isinstance(layout := view.owner.properties.get("layout"), LayoutAttr):
                rules.require(layout.data is Layout.ND, f"expects mem to use the nd layout, not {layout.data}")

    def check_vec_tiles(self) -> None:
        idx = self._value("idx")
        rules.require(isinstance(idx.type, TileBufType), f"expects idx to be a vec tile, not {idx.type}")
        rules.in_space(self, Space.VEC, self.DATA, "idx")
        rules.row_major(self, self.DATA)
        rules.unboxed(self, self.DATA, "idx")
        if self.mode is Coalesce.Elem:
            rules.same_valid(self, "idx", self.DATA)
        elif not _indexes_rows(tile_of(idx), self.data):
            rows = self.data.valid_rows
            raise VerifyException(
                f"expects row-coalesce idx's valid shape to be {shape_text((1, rows))} or {shape_text((rows, 1))}, "
                f"not {shape_text(tile_of(idx).valid_shape)}"
            )

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        idx = self._value("idx").type
        if self.mode is Coalesce.Row and isinstance(idx, TileBufType) and (idx.data.valid_rows or 0) > 1:
            if arch is Arch.A3:
                yield "has its row indices in a column, but a3's library wants them in one row"
            elif idx.data.is_row_major and idx.data.cols > 1:
                yield "has its row indices in a column of a row_major tile, but the library reads them end to end"

    def table_access(self, role: Role) -> Access:
        """Element indices ignore the view's strides, and so may reach bytes between its rows."""
        mem = self._value("mem")
        is_flat = all(size == 1 for size in array_of(mem).shape[:-1])
        return Access(mem if self.mode is Coalesce.Row or is_flat else _lineage(mem)[-1], role)

    def index_access(self) -> Access:
        idx = self._value("idx")
        return Access(Padded(idx) if isinstance(idx.type, TileBufType) else idx, Role.READ)

    def vec_phases(self, arch: Arch, mover: Pipe, moved: tuple[Access, ...]) -> tuple[Phase, ...]:
        if arch is Arch.A5:
            return (Phase(Pipe.V, (self.index_access(), *moved)),)
        if self.mode is Coalesce.Elem:
            return (Phase(Pipe.S, (self.index_access(), *moved)),)
        return Phase(Pipe.S, (self.index_access(),)), Phase(mover, moved)

    def vec_flags(self, arch: Arch, mover: Pipe) -> frozenset[FlagId]:
        if arch is Arch.A5:
            is_scalar = self.mode is Coalesce.Elem and self.data.valid_shape == (1, 1)
            return SCALAR_LOOP_FLAGS if is_scalar else frozenset()
        others = (Pipe.V, Pipe.MTE2, Pipe.MTE3)
        pairs = [pair for pipe in others for pair in permutations((Pipe.S, pipe))]
        if self.mode is Coalesce.Row:
            pairs += [(mover, pipe) for pipe in others if pipe is not mover]
        return own_flags(*((source, target) for source, target in pairs))


class MGatherOp(TableOp):
    """dst[i, j] = mem[idx[i], j] by row, or mem[idx[i, j]] by element; `gatherOob` treats an index out of bounds

    For a dst in mat, idx is in global memory too, and a gather by element is staged in `scratch`.
    """

    name = "pto.mgather"
    mem = operand_def(ViewType)
    idx = operand_def(TileBufType | ViewType)
    dst = tile_operand()
    scratch = opt_operand_def(ViewType)
    gatherOob = opt_prop_def(GatherOOBAttr, default_value=GatherOOBAttr(GatherOOB.Undefined))
    INS: ClassVar = ("mem", "idx", "scratch")
    DATA: ClassVar = "dst"
    FILLS: ClassVar = True

    def check(self, arch: Arch) -> None:
        rules.require(self.coalesce, "requires attribute 'coalesce': #pto<coalesce row> or #pto<coalesce elem>")
        rules.in_space(self, (Space.VEC, Space.MAT), "dst")
        self.check_table(arch)
        is_staged = self.data.space is Space.MAT and self.mode is Coalesce.Elem
        rules.require(
            bool(self.scratch) == is_staged, "takes scratch when, and only when, it gathers elements into mat"
        )
        if self.data.space is Space.MAT:
            self._check_mat()
        else:
            self.check_vec_tiles()

    def _check_mat(self) -> None:
        dst = self.data
        rules.require(
            isinstance(self.idx.type, ViewType),
            "expects idx to be a partition_tensor_view, not a tile_buf, when dst is in mat: the cube cannot read vec",
        )
        rules.require(
            not dst.is_row_major and dst.slayout is SLayout.RowMajor and dst.fractal == 512,
            "expects a dst in mat to use blayout=col_major, slayout=row_major, fractal=512",
        )
        rules.require(
            dst.rows % dst.box[0] == dst.cols % dst.box[1] == 0,
            f"expects dst's shape {shape_text(dst.shape)} to be whole boxes of {shape_text(dst.box)}",
        )
        if self.scratch:
            require_own_pitch(self, "dst")
            rules.same_dtype(self, "dst", "scratch")
            if None not in (shape := array_of(self.scratch).shape):
                size, needed = prod(filter(None, shape)), dst.rows * dst.cols
                rules.require(size >= needed, f"expects scratch to have at least {needed} elements, not {size}")
            rules.positive_sizes(self, "scratch")

    def phases(self, arch: Arch) -> tuple[Phase, ...]:
        table = self.table_access(Role.READ)
        if self.data.space is Space.VEC:
            written = Access(self.dst, Role.WRITE)
            first, *rest = self.vec_phases(arch, Pipe.MTE2, (table, written))
            if rest and self.gatherOob.data is GatherOOB.Zero:
                # The scalar unit itself clears the rows that are out of bounds.
                first = first._replace(accesses=(*first.accesses, written))
            return first, *rest
        filled = Access(Padded(self.dst), Role.WRITE)
        if self.scratch is None:
            return Phase(Pipe.S, (self.index_access(),)), Phase(Pipe.MTE2, (table, filled))
        return (
            Phase(Pipe.S, (self.index_access(), table, Access(self.scratch, Role.WRITE)), awaited_by=Pipe.MTE2),
            Phase(Pipe.MTE2, (Access(self.scratch, Role.READ), filled)),
        )

    def library_flags(self, arch: Arch) -> frozenset[FlagId]:
        return own_flags((Pipe.S, Pipe.MTE2)) if self.data.space is Space.MAT else self.vec_flags(arch, Pipe.MTE2)


class MScatterOp(TableOp):
    """mem[idx[i], j] = src[i, j] by row, or mem[idx[i, j]] = src[i, j] by element, combined by `scatterAtomicOp`

    Without `coalesce`, it goes by row if idx may be one line with an index for each row of src.
    """

    name = "pto.mscatter"
    src = tile_operand()
    idx = tile_operand()
    mem = operand_def(ViewType)
    scatterAtomicOp = opt_prop_def(ScatterAtomicOpAttr, default_value=ScatterAtomicOpAttr(ScatterAtomicOp.None_))
    scatterOob = opt_prop_def(ScatterOOBAttr, default_value=ScatterOOBAttr(ScatterOOB.Undefined))
    scatterConflict = opt_prop_def(ScatterConflictAttr)
    INS: ClassVar = ("src", "idx")
    OUTS: ClassVar = ("mem",)
    WRITES: ClassVar = OUTS
    DATA: ClassVar = "src"

    @property
    def is_plain(self) -> bool:
        modes = self.scatterAtomicOp.data, self.scatterOob.data, self.scatterConflict
        return modes == (ScatterAtomicOp.None_, ScatterOOB.Undefined, None)

    def check(self, arch: Arch) -> None:
        rules.require(
            self.coalesce or self.is_plain,
            "expects coalesce when scatterAtomicOp, scatterOob or scatterConflict is given",
        )
        rules.require(arch is Arch.A5 or not self.scatterConflict, "takes scatterConflict only on a5")
        self.check_table(arch)
        self.check_vec_tiles()
        if (atomic := self.scatterAtomicOp.data) is not ScatterAtomicOp.None_:
            allowed, dtype = ["i32", "f16", "f32"] if atomic is ScatterAtomicOp.Add else ["i32", "f32"], self.data.dtype
            rules.require(family(dtype) in allowed, f"expects {rules.one_of(allowed)} for atomic {atomic}, not {dtype}")

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        if arch is Arch.A3 and (atomic := self.scatterAtomicOp.data) in (ScatterAtomicOp.Max, ScatterAtomicOp.Min):
            yield f"asks for an atomic {atomic}, which a3's library does not have"

    def stores_through_cache(self, arch: Arch) -> bool:
        return self.mode is Coalesce.Elem and (arch is Arch.A3 or self.data.valid_shape == (1, 1))

    def phases(self, arch: Arch) -> tuple[Phase, ...]:
        return self.vec_phases(arch, Pipe.MTE3, (Access(self.src, Role.READ), self.table_access(Role.WRITE)))

    def library_flags(self, arch: Arch) -> frozenset[FlagId]:
        return self.vec_flags(arch, Pipe.MTE3)
