"""Copies to and from vec."""

from typing import ClassVar

from xdsl.dialects.builtin import i64
from xdsl.irdl import operand_def, opt_operand_def, var_operand_def

from ptoas.dialects.pto.effects import Kind
from ptoas.dialects.pto.target import Pipe, Space
from ptoas.dialects.pto.types import PtrType
from ptoas.dialects.vpto.bursts import BurstCopyOp, CopyOp, PlainBurstCopyOp


class MteGmUbOp(BurstCopyOp):
    """Copies bursts of bytes from gm to vec. With `pad`, each is filled up to the end of its last 32 bytes."""

    name = "pto.mte_gm_ub"
    source = operand_def()
    destination = operand_def()
    l2_cache_ctl = operand_def(i64)
    len_burst = operand_def(i64)
    n_burst = operand_def(i64)
    nburst_src_stride = operand_def(i64)
    nburst_dst_stride = operand_def(i64)
    loop_counts = var_operand_def(i64)
    loop_src_strides = var_operand_def(i64)
    loop_dst_strides = var_operand_def(i64)
    pad_value = opt_operand_def()
    left_padding_count = opt_operand_def(i64)
    right_padding_count = opt_operand_def(i64)
    LEADING: ClassVar = ("source", "destination", "l2_cache_ctl", "len_burst")
    PADS: ClassVar = True
    ROUTE: ClassVar = (Space.GM, Space.VEC)
    PIPE: ClassVar = Pipe.MTE2
    KIND: ClassVar = Kind.LOAD


class MteUbGmOp(BurstCopyOp):
    """Copies bursts of bytes from vec to gm, or combines them with gm's in the atomic mode that is set."""

    name = "pto.mte_ub_gm"
    source = operand_def()
    destination = operand_def()
    len_burst = operand_def(i64)
    n_burst = operand_def(i64)
    nburst_src_stride = operand_def(i64)
    nburst_dst_stride = operand_def(i64)
    l2_cache_ctl = opt_operand_def(i64)
    loop_counts = var_operand_def(i64)
    loop_src_strides = var_operand_def(i64)
    loop_dst_strides = var_operand_def(i64)
    CLAUSES: ClassVar = ("l2_cache_ctl",)
    ROUTE: ClassVar = (Space.VEC, Space.GM)
    PIPE: ClassVar = Pipe.MTE3


class MteL1UbOp(PlainBurstCopyOp):
    """Copies bursts of 32-byte blocks, with gaps between them, from mat to the first vector core's vec."""

    name = "pto.mte_l1_ub"
    ROUTE: ClassVar = (Space.MAT, Space.VEC)
    PIPE: ClassVar = Pipe.MTE1


class BlockCopyOp(CopyOp):
    """Lengths count blocks of 32 bytes, and the strides are the gaps from one burst's end to the next one's start."""

    source = operand_def(PtrType)
    destination = operand_def(PtrType)
    n_burst = operand_def(i64)
    len_burst = operand_def(i64)
    src_stride = operand_def(i64)
    dst_stride = operand_def(i64)
    SYNTAX: ClassVar[str] = (
        "$source `,` $destination `,` $len_burst `nburst` `` `(` $n_burst `,` $src_stride `,` $dst_stride `)` attr-dict"
        " `:` type($source) `,` type($destination) `,` type($n_burst) `,` type($len_burst) `,` type($src_stride) `,`"
        " type($dst_stride)"
    )


class MteUbUbOp(BlockCopyOp):
    """Copies bursts of 32-byte blocks within vec, with gaps between them."""

    name = "pto.mte_ub_ub"
    ROUTE: ClassVar = (Space.VEC, Space.VEC)
    PIPE: ClassVar = Pipe.V


class MteUbL1Op(BlockCopyOp):
    """Copies bursts of 32-byte blocks from vec to the cube core's mat, with gaps between them."""

    name = "pto.mte_ub_l1"
    ROUTE: ClassVar = (Space.VEC, Space.MAT)
    PIPE: ClassVar = Pipe.MTE3
