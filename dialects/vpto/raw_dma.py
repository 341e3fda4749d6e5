"""The copies to and from vec as the hardware has them, with their outer loops and pad value in registers."""

from typing import ClassVar

from xdsl.dialects.builtin import i1, i64
from xdsl.irdl import operand_def

from ptoas.dialects.pto.effects import Kind
from ptoas.dialects.pto.target import Arch, Pipe, Space
from ptoas.dialects.pto.types import PtrType
from ptoas.dialects.vpto.bursts import CopyOp, require_pad_type
from ptoas.dialects.vpto.control import SetPairOp, SetRegisterOp


def _listed(names: str) -> str:
    operands = [f"${name}" for name in f"source destination sid n_burst len_burst {names}".split()]
    return f"{' `,` '.join(operands)} attr-dict `:` {' `,` '.join(f'type({operand})' for operand in operands)}"


class SetMovPadValOp(SetRegisterOp):
    """Sets the value with which `copy_gm_to_ubuf` pads."""

    name = "pto.set_mov_pad_val"
    value = operand_def()
    SYNTAX: ClassVar = "$value attr-dict `:` type($value)"

    def check(self, arch: Arch) -> None:
        require_pad_type(self.value)


class SetLoopSizeOutToUbOp(SetPairOp):
    """Sets the counts of the inner and the outer loop of `copy_gm_to_ubuf`."""

    name = "pto.set_loop_size_outtoub"


class SetLoop1StrideOutToUbOp(SetPairOp):
    """Sets the source and destination strides, in bytes, of the inner loop of `copy_gm_to_ubuf`."""

    name = "pto.set_loop1_stride_outtoub"


class SetLoop2StrideOutToUbOp(SetPairOp):
    """Sets the source and destination strides, in bytes, of the outer loop of `copy_gm_to_ubuf`."""

    name = "pto.set_loop2_stride_outtoub"


class SetLoopSizeUbToOutOp(SetPairOp):
    """Sets the counts of the inner and the outer loop of `copy_ubuf_to_gm`."""

    name = "pto.set_loop_size_ubtoout"


class SetLoop1StrideUbToOutOp(SetPairOp):
    """Sets the source and destination strides, in bytes, of the inner loop of `copy_ubuf_to_gm`."""

    name = "pto.set_loop1_stride_ubtoout"


class SetLoop2StrideUbToOutOp(SetPairOp):
    """Sets the source and destination strides, in bytes, of the outer loop of `copy_ubuf_to_gm`."""

    name = "pto.set_loop2_stride_ubtoout"


class CopyGmToUbufOp(CopyOp):
    """`mte_gm_ub`, in the loops that are set. With `data_select_bit`, it pads with the value that is set."""

    name = "pto.copy_gm_to_ubuf"
    source = operand_def()
    destination = operand_def()
    sid = operand_def(i64)
    n_burst = operand_def(i64)
    len_burst = operand_def(i64)
    left_padding_count = operand_def(i64)
    right_padding_count = operand_def(i64)
    data_select_bit = operand_def(i1)
    l2_cache_ctl = operand_def(i64)
    gm_stride = operand_def(i64)
    ub_stride = operand_def(i64)
    SYNTAX: ClassVar = _listed(
        "left_padding_count right_padding_count data_select_bit l2_cache_ctl gm_stride ub_stride"
    )
    ROUTE: ClassVar = (Space.GM, Space.VEC)
    PIPE: ClassVar = Pipe.MTE2
    KIND: ClassVar = Kind.LOAD


class CopyUbufToGmOp(CopyOp):
    """`mte_ub_gm`, in the loops that are set."""

    name = "pto.copy_ubuf_to_gm"
    source = operand_def()
    destination = operand_def()
    sid = operand_def(i64)
    n_burst = operand_def(i64)
    len_burst = operand_def(i64)
    l2_cache_ctl = operand_def(i64)
    burst_dst_stride = operand_def(i64)
    burst_src_stride = operand_def(i64)
    SYNTAX: ClassVar = _listed("l2_cache_ctl burst_dst_stride burst_src_stride")
    ROUTE: ClassVar = (Space.VEC, Space.GM)
    PIPE: ClassVar = Pipe.MTE3


class RawBlockCopyOp(CopyOp):
    """Lengths and gaps count blocks of 32 bytes."""

    source = operand_def(PtrType)
    destination = operand_def(PtrType)
    sid = operand_def(i64)
    n_burst = operand_def(i64)
    len_burst = operand_def(i64)
    src_stride = operand_def(i64)
    dst_stride = operand_def(i64)
    SYNTAX: ClassVar[str] = _listed("src_stride dst_stride")


class CopyUbufToUbufOp(RawBlockCopyOp):
    """`mte_ub_ub`, with a stream id."""

    name = "pto.copy_ubuf_to_ubuf"
    ROUTE: ClassVar = (Space.VEC, Space.VEC)
    PIPE: ClassVar = Pipe.V


class CopyUbufToCbufOp(RawBlockCopyOp):
    """`mte_ub_l1`, with a stream id."""

    name = "pto.copy_ubuf_to_cbuf"
    ROUTE: ClassVar = (Space.VEC, Space.MAT)
    PIPE: ClassVar = Pipe.MTE3


class CopyCbufToUbufOp(RawBlockCopyOp):
    """Copies bursts of 32-byte blocks, with gaps between them, from mat to the vec of vector core `sid`."""

    name = "pto.copy_cbuf_to_ubuf"
    ROUTE: ClassVar = (Space.MAT, Space.VEC)
    PIPE: ClassVar = Pipe.MTE1
