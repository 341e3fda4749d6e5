"""The registers that the cube core's single instructions consult."""

from ptoas.dialects.vpto.control import SetPairOp, SetWordOp


class SetLoopSizeOutToL1Op(SetWordOp):
    """Sets the counts of the two loops of a copy from gm to mat, in 21 bits each."""

    name = "pto.set_loop_size_outtol1"


class SetLoop1StrideOutToL1Op(SetWordOp):
    """Sets the inner loop's strides for a copy from gm to mat: gm's in 40 bits, then mat's."""

    name = "pto.set_loop1_stride_outtol1"


class SetLoop2StrideOutToL1Op(SetWordOp):
    """Sets the outer loop's strides for a copy from gm to mat: gm's in 40 bits, then mat's."""

    name = "pto.set_loop2_stride_outtol1"


class SetPadValOutToL1Op(SetWordOp):
    """Sets the pad value of copies from gm to mat. None of VPTO's copies asks for it."""

    name = "pto.set_pad_val_outtol1"


class SetMte2NzParaOp(SetWordOp):
    """Sets the count and the three strides of `dst_group`, in 16 bits each."""

    name = "pto.set_mte2_nz_para"


class SetLoop3ParaOp(SetPairOp):
    """Sets the fixpipe's `loop3`: the low 40 bits of its word, and the rest."""

    name = "pto.set_loop3_para"


class SetChannelParaOp(SetPairOp):
    """Sets the word whose top 16 bits are nz2dn's source stride: its low 40 bits, and the rest."""

    name = "pto.set_channel_para"


class SetQuantPreOp(SetWordOp):
    """Sets the scale word of the fixpipe's scalar modes."""

    name = "pto.set_quant_pre"


class SetReluAlphaOp(SetWordOp):
    """Sets the slope of `scalar_relu`, as the bits of an f32."""

    name = "pto.set_relu_alpha"


class SetFixClipReluOp(SetWordOp):
    """Sets the 16 bits of the value at which the fixpipe clips."""

    name = "pto.set_fix_clip_relu"


class SetFpcOp(SetWordOp):
    """Sets where the fixpipe's tables are: the slopes in units of 64 bytes, then the scale words in units of 128."""

    name = "pto.set_fpc"
