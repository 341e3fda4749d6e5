"""The cube core's copies as single instructions, and the registers that hold the rest of their operands."""

from typing import ClassVar

from xdsl.dialects.builtin import BoolAttr, i1, i64
from xdsl.irdl import operand_def, opt_prop_def

from ptoas.dialects.pto.dtypes import family
from ptoas.dialects.pto.rules import require
from ptoas.dialects.pto.target import Arch, Pipe, Space
from ptoas.dialects.pto.types import PtrType
from ptoas.dialects.vpto.cube_base import bits, plain_syntax
from ptoas.dialects.vpto.feeding import TO_LEFT, TO_RIGHT, BoxFeedOp, ScaleFeedOp
from ptoas.dialects.vpto.staging import BoxingLoadOp, CubeCopyOp, InboundOp, TableCopyOp

_POINTERS = ("source", "destination")
_BURSTS = ("n_burst", "len_burst")


class CopyGmToCbufOp(InboundOp):
    """Copies bursts of bytes from gm to mat, in the two loops that `pto.set_loop_size_outtol1` sets."""

    name = "pto.copy_gm_to_cbuf"
    source = operand_def(PtrType)
    destination = operand_def(PtrType)
    n_burst = operand_def(i64)
    len_burst = operand_def(i64)
    src_stride = operand_def(i64)
    dst_stride = operand_def(i64)
    SYNTAX: ClassVar = plain_syntax(*_POINTERS, *_BURSTS, "src_stride", "dst_stride")


class RawBoxingLoadOp(BoxingLoadOp):
    source = operand_def(PtrType)
    destination = operand_def(PtrType)
    sid = operand_def(i64)
    loop1_src_stride = operand_def(i64)
    l2_cache_ctrl = operand_def(i64)
    n_value = operand_def(i64)
    d_value = operand_def(i64)
    loop4_src_stride = operand_def(i64)
    smallc0_en = operand_def(i1)
    SYNTAX: ClassVar[str] = plain_syntax(
        *_POINTERS, "sid", "loop1_src_stride", "l2_cache_ctrl", "n_value", "d_value", "loop4_src_stride", "smallc0_en"
    )


class CopyGmToCbufNd2NzOp(RawBoxingLoadOp):
    """`pto.mte_gm_l1_frac` for nd2nz, with the `dst_group` that `pto.set_mte2_nz_para` sets."""

    name = "pto.copy_gm_to_cbuf_multi_nd2nz"


class CopyGmToCbufDn2NzOp(RawBoxingLoadOp):
    """`pto.mte_gm_l1_frac` for dn2nz, with the `dst_group` that `pto.set_mte2_nz_para` sets."""

    name = "pto.copy_gm_to_cbuf_multi_dn2nz"


class CopyCbufToBtOp(TableCopyOp):
    """`pto.mte_l1_bt`, which widens f16 only with `conv_control`."""

    name = "pto.copy_cbuf_to_bt"
    source = operand_def(PtrType)
    destination = operand_def(PtrType)
    conv_control = operand_def(i1)
    n_burst = operand_def(i64)
    len_burst = operand_def(i64)
    source_gap = operand_def(i64)
    dst_gap = operand_def(i64)
    SYNTAX: ClassVar = plain_syntax(*_POINTERS, "conv_control", *_BURSTS, "source_gap", "dst_gap")
    SPACES: ClassVar = {"source": Space.MAT, "destination": Space.BIAS}
    PIPE: ClassVar = Pipe.MTE1


class CopyCbufToFbufOp(TableCopyOp):
    """The instruction of `pto.mte_l1_fb`."""

    name = "pto.copy_cbuf_to_fbuf"
    source = operand_def(PtrType)
    destination = operand_def(PtrType)
    n_burst = operand_def(i64)
    len_burst = operand_def(i64)
    source_gap = operand_def(i64)
    dst_gap = operand_def(i64)
    SYNTAX: ClassVar = plain_syntax(*_POINTERS, *_BURSTS, "source_gap", "dst_gap")
    SPACES: ClassVar = {"source": Space.MAT, "destination": Space.SCALING}
    PIPE: ClassVar = Pipe.FIX


class _RawBoxFeedOp(BoxFeedOp):
    source = operand_def(PtrType)
    destination = operand_def(PtrType)
    m_start = operand_def(i64)
    k_start = operand_def(i64)
    m_step = operand_def(i64)
    k_step = operand_def(i64)
    src_stride = operand_def(i64)
    dst_stride = operand_def(i64)
    transpose = opt_prop_def(BoolAttr)
    SYNTAX: ClassVar[str] = plain_syntax(*_POINTERS, *BoxFeedOp.CONTROLS)

    def check(self, arch: Arch) -> None:
        super().check(arch)
        require(family(self.buffer("source").dtype) != "f4", f"cannot load 4-bit floats; {self.name}_s4 does")


class _NibbleFeedOp(BoxFeedOp):
    source = operand_def(PtrType)
    destination = operand_def(PtrType)
    m_start = operand_def(i64)
    k_start = operand_def(i64)
    m_step = operand_def(i64)
    k_step = operand_def(i64)
    src_stride = operand_def(i64)
    dst_stride = operand_def(i64)
    transpose = operand_def(i64)
    SYNTAX: ClassVar[str] = plain_syntax(*_POINTERS, *BoxFeedOp.CONTROLS, "transpose")
    FIELDS: ClassVar = {**BoxFeedOp.FIELDS, "transpose": bits(1)}

    def check(self, arch: Arch) -> None:
        super().check(arch)
        dtype = self.buffer("source").dtype
        require(family(dtype) == "f4", f"loads only 4-bit floats, not {dtype}")


class _RawScaleFeedOp(ScaleFeedOp):
    source = operand_def(PtrType)
    destination = operand_def(PtrType)
    x_start_position = operand_def(i64)
    y_start_position = operand_def(i64)
    x_step = operand_def(i64)
    y_step = operand_def(i64)
    src_stride = operand_def(i64)
    dst_stride = operand_def(i64)
    CONTROLS: ClassVar = ("x_start_position", "y_start_position", *ScaleFeedOp.CONTROLS[2:])
    SYNTAX: ClassVar[str] = plain_syntax(*_POINTERS, *CONTROLS)


class LoadCbufToCaOp(_RawBoxFeedOp):
    """Copies boxes from mat to left."""

    name = "pto.load_cbuf_to_ca"
    SPACES: ClassVar = TO_LEFT


class LoadCbufToCbOp(_RawBoxFeedOp):
    """Copies boxes from mat to right."""

    name = "pto.load_cbuf_to_cb"
    SPACES: ClassVar = TO_RIGHT


class LoadCbufToCaS4Op(_NibbleFeedOp):
    """Copies boxes of 4-bit floats from mat to left."""

    name = "pto.load_cbuf_to_ca_s4"
    SPACES: ClassVar = TO_LEFT


class LoadCbufToCbS4Op(_NibbleFeedOp):
    """Copies boxes of 4-bit floats from mat to right."""

    name = "pto.load_cbuf_to_cb_s4"
    SPACES: ClassVar = TO_RIGHT


class LoadCbufToCaMxOp(_RawScaleFeedOp):
    """Loads from mat the MX scales of a matrix in left."""

    name = "pto.load_cbuf_to_ca_mx"
    SPACES: ClassVar = TO_LEFT


class LoadCbufToCbMxOp(_RawScaleFeedOp):
    """Loads from mat the MX scales of a matrix in right."""

    name = "pto.load_cbuf_to_cb_mx"
    SPACES: ClassVar = TO_RIGHT


class RawWritebackOp(CubeCopyOp):
    """Its two words hold the sizes, strides and modes. Registers hold the payloads, and CTRL the rest."""

    PIPE: ClassVar[Pipe | None] = Pipe.FIX


class CopyMatrixCcToGmOp(RawWritebackOp):
    """The instruction of `pto.mte_l0c_gm`."""

    name = "pto.copy_matrix_cc_to_gm"
    source = operand_def(PtrType)
    destination = operand_def(PtrType)
    xm = operand_def(i64)
    xt = operand_def(i64)
    SYNTAX: ClassVar = plain_syntax(*_POINTERS, "xm", "xt")
    SPACES: ClassVar = {"source": Space.ACC, "destination": Space.GM}


class _OnChipWritebackOp(RawWritebackOp):
    source = operand_def(PtrType)
    destination = operand_def(PtrType)
    config0 = operand_def(i64)
    config1 = operand_def(i64)
    SYNTAX: ClassVar[str] = plain_syntax(*_POINTERS, "config0", "config1")


class CopyMatrixCcToCbufOp(_OnChipWritebackOp):
    """The instruction of `pto.mte_l0c_l1`."""

    name = "pto.copy_matrix_cc_to_cbuf"
    SPACES: ClassVar = {"source": Space.ACC, "destination": Space.MAT}


class CopyMatrixCcToUbOp(_OnChipWritebackOp):
    """The instruction of `pto.mte_l0c_ub`."""

    name = "pto.copy_matrix_cc_to_ub"
    SPACES: ClassVar = {"source": Space.ACC, "destination": Space.VEC}
