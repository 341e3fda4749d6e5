"""Quantisation to the microscaling formats, in which a group of 32 elements shares an exponent."""

from collections.abc import Iterator
from typing import ClassVar

from xdsl.dialects.builtin import BoolAttr
from xdsl.dialects.utils import EnumAttribute
from xdsl.irdl import irdl_attr_definition, opt_operand_def, opt_prop_def, prop_def
from xdsl.utils.str_enum import StrEnum

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.buffers import require_own_pitch
from ptoas.dialects.pto.dps import tile_operand
from ptoas.dialects.pto.dtypes import DTypes
from ptoas.dialects.pto.effects import Kind
from ptoas.dialects.pto.elementwise import ElementwiseOp
from ptoas.dialects.pto.enum_syntax import Spaced
from ptoas.dialects.pto.modes import MxGroupAxis, MxGroupAxisAttr
from ptoas.dialects.pto.quantise import QuantType, QuantTypeAttr, doubt_unlike
from ptoas.dialects.pto.target import BLOCK_BYTES, REPEAT_BYTES, Arch, ceil_div, round_up
from ptoas.dialects.pto.tile import MX_GROUP, Tile, shape_text
from ptoas.dialects.pto.types import TileBufType, tile_of

_PACKED_FP4 = "!pto.f4E2M1x2"
_UNROLLED_ABOVE, _UNROLLED_STEP = 1024, 256
"""The sizes of an f32 source, in elements, for which the library stores each scale twice."""


class QuantScaleAlg(StrEnum):
    OCP = "ocp"
    NV = "nv"


class VecStoreMode(StrEnum):
    ND = "nd"
    NZ = "nz"


@irdl_attr_definition
class QuantScaleAlgAttr(Spaced, EnumAttribute[QuantScaleAlg]):
    name = "pto.quant_scale_alg"


@irdl_attr_definition
class VecStoreModeAttr(Spaced, EnumAttribute[VecStoreMode]):
    name = "pto.vec_store_mode"


class TQuantMxOp(ElementwiseOp):
    """For each 32 elements along `grpAxis`: max = max |src|, exp and scaling follow from it, dst = src * scaling"""

    name = "pto.tquant.mx"
    src = tile_operand()
    dst = tile_operand()
    exp = tile_operand()
    max = tile_operand()
    scaling = tile_operand()
    exp_zz = opt_operand_def(TileBufType)
    quant_type = prop_def(QuantTypeAttr)
    quantScaleAlg = opt_prop_def(QuantScaleAlgAttr, default_value=QuantScaleAlgAttr(QuantScaleAlg.OCP))
    storeMode = opt_prop_def(VecStoreModeAttr)
    grpAxis = opt_prop_def(MxGroupAxisAttr, default_value=MxGroupAxisAttr(MxGroupAxis.Axis1))
    interleave = opt_prop_def(BoolAttr)
    INS: ClassVar = ("src",)
    OUTS: ClassVar = ("dst", "exp", "max", "scaling", "exp_zz")
    KIND: ClassVar = Kind.PLAIN
    WRITES: ClassVar = OUTS
    PADDED: ClassVar = (*INS, *OUTS)
    DTYPES: ClassVar = DTypes("f16 bf16 f32")
    ONE_DTYPE: ClassVar = ("src", "max", "scaling")

    def needs_disjoint_tiles(self) -> bool:
        return True

    @property
    def is_fp4(self) -> bool:
        return self.quant_type.data is QuantType.MXFP4_E2M1

    @property
    def groups_rows(self) -> bool:
        return self.grpAxis.data is MxGroupAxis.Axis0

    @property
    def interleaves(self) -> bool:
        return self.interleave is not None and bool(self.interleave.value.data)

    def fills(self, arch: Arch) -> bool:
        """exp_zz gets as many exponents as there are, whatever its valid shape."""
        return self.exp_zz is None

    def overwritten_inputs(self, arch: Arch) -> tuple[str, ...]:
        """The library zeroes the padding of a 16-bit source."""
        src = tile_of(self.src)
        return ("src",) if src.dtype != "f32" and src.valid_cols != src.cols else ()

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        yield from doubt_unlike("exp and exp_zz", self.exp, self.exp_zz)

    def check(self, arch: Arch) -> None:
        rules.require(arch is Arch.A5, "is only supported on a5")
        super().check(arch)

    def check_form(self, arch: Arch) -> None:
        self._check_modes()
        self._check_dtypes(arch)
        require_own_pitch(self, *self.PADDED)
        for name, tile in rules.tiles(self, *self.PADDED):
            rules.require(None not in tile.valid_shape, f"expects a static valid shape for {name}")
        src = tile_of(self.src)
        rows, cols = src.valid_rows or 0, src.valid_cols or 0
        what, size = ("rows", rows) if self.groups_rows else ("columns", cols)
        unit, mode = (2 * MX_GROUP, "interleave") if self.interleaves else (MX_GROUP, f"grpAxis {self.grpAxis.data}")
        rules.require(size % unit == 0, f"expects src's valid {what} to be a multiple of {unit} for {mode}, not {size}")
        self._check_dst(src, rows, cols)
        if self.groups_rows:
            self._check_groups_of_rows(src, rows, cols)
        else:
            self._check_groups_of_columns(src, rows, cols)
        if self.overwritten_inputs(arch):
            lanes = REPEAT_BYTES // src.element_bytes
            rules.require(
                lanes % src.cols or rows * src.cols % lanes == 0,
                f"does not support a padded {src.dtype} src whose valid rows end inside a vector of {lanes} elements",
            )

    def _check_modes(self) -> None:
        kind = self.quant_type.data
        rules.require(self.is_fp4 or kind is QuantType.MXFP8, f"expects MXFP8 or MXFP4_E2M1; for {kind} use pto.tquant")
        rules.require(self.groups_rows or not self.interleaves, "expects interleave to be used only with grpAxis axis0")
        if self.exp_zz:
            remedy = "; leave it out, and rearrange exp with pto.tmov"
            rules.require(not self.groups_rows, f"expects the deprecated exp_zz form to use grpAxis axis1{remedy}")
            rules.require(self.quantScaleAlg.data is QuantScaleAlg.OCP, f"takes exp_zz only with ocp scaling{remedy}")
        rules.require(bool(self.exp_zz) == (self.storeMode is not None), "expects exp_zz and storeMode together")

    def _check_dtypes(self, arch: Arch) -> None:
        rules.dtype_in(self, DTypes("i8"), arch, "exp", "exp_zz")
        if self.is_fp4:
            rules.dtype_in(self, DTypes("f16 bf16"), arch, "src")
            dtype = tile_of(self.dst).dtype
            rules.require(dtype == _PACKED_FP4, f"expects dst's element type to be {_PACKED_FP4}, not {dtype}")
        else:
            rules.dtype_in(self, DTypes("i8"), arch, "dst")

    def _check_dst(self, src: Tile, rows: int, cols: int) -> None:
        pack = 2 if self.is_fp4 else 1
        rules.require(src.cols % pack == 0, f"expects src's physical columns to be even for MXFP4, not {src.cols}")
        self._require_valid("dst", (rows, ceil_div(cols, pack)))
        if self.is_fp4 or not self.groups_rows:
            self._require_pitch("dst", src.cols // pack)

    def _check_groups_of_rows(self, src: Tile, rows: int, cols: int) -> None:
        for name in ("max", "scaling") if self.interleaves else ("exp", "max", "scaling"):
            self._require_valid(name, (rows // MX_GROUP, cols))
            self._require_pitch(name, src.cols)
        if self.interleaves:
            pair = 2 * MX_GROUP
            rules.require(
                src.rows % pair == 0,
                f"expects src's physical rows to be a multiple of {pair} for interleave, not {src.rows}",
            )
            self._require_valid("exp", (rows // pair, 2 * cols))
            wanted, found = (src.rows // pair, round_up(2 * src.cols, BLOCK_BYTES)), tile_of(self.exp).shape
            rules.require(
                found == wanted,
                f"expects an interleaved exp's physical shape to be {shape_text(wanted)}, not {shape_text(found)}",
            )
            rules.require(src.dtype != "f32", "does not support interleave for an f32 src: the library overruns dst")
        rules.require(
            not (self.is_fp4 and src.dtype == "f16" and src.cols % (2 * BLOCK_BYTES)),
            f"does not support MXFP4 of f16 along axis0 unless a row of dst is a multiple of {BLOCK_BYTES} bytes",
        )

    def _check_groups_of_columns(self, src: Tile, rows: int, cols: int) -> None:
        by_row, flat = (rows, cols // MX_GROUP), (1, rows * cols // MX_GROUP)
        for name, tile in rules.tiles(self, "exp", "max", "scaling"):
            self._require_valid(name, by_row, flat)
            rules.require(
                name == "exp" or tile.valid_rows == 1 or tile.valid_cols == tile.cols,
                f"expects {name}'s valid elements to form a compact prefix: one row, or rows without padding",
            )
        # The library chooses its form by exp's physical rows.
        exp = tile_of(self.exp)
        if exp.rows == 1:
            self._check_flat(src, rows, cols)
            return
        rules.require(exp.valid_shape == by_row, f"expects a flat exp to have 1 physical row, not {exp.rows}")
        rules.require(
            src.dtype == "f32",
            f"does not support an exp of several rows for a {src.dtype} src along axis1; "
            f"make exp, max and scaling {shape_text(flat)}",
        )

    def _check_flat(self, src: Tile, rows: int, cols: int) -> None:
        rules.require(cols == src.cols, f"expects a tight src with a flat exp, not {cols} of {src.cols} columns valid")
        scales, elements = rows * cols // MX_GROUP, src.rows * src.cols
        if src.dtype != "f32":
            is_ocp = self.quantScaleAlg.data is QuantScaleAlg.OCP
            rules.require(is_ocp, f"does not support nv scaling for a {src.dtype} src along axis1")
        elif elements > _UNROLLED_ABOVE and elements % _UNROLLED_STEP == rows * cols % _UNROLLED_STEP == 0:
            scales *= 2
        rules.at_least_bytes(self, "scaling", round_up(scales * src.element_bytes, REPEAT_BYTES))

    def _require_valid(self, name: str, *shapes: tuple[int, int]) -> None:
        found, wanted = tile_of(getattr(self, name)).valid_shape, list(dict.fromkeys(map(shape_text, shapes)))
        rules.require(
            found in shapes, f"expects {name}'s valid shape to be {rules.one_of(wanted)}, not {shape_text(found)}"
        )

    def _require_pitch(self, name: str, cols: int) -> None:
        found = tile_of(getattr(self, name)).cols
        rules.require(found == cols, f"expects {name} to have {cols} physical columns to match src's, not {found}")
