"""The fields of the words in which the cube core's single instructions take their operands."""

from ptoas.dialects.pto.scale_words import Bits

# CTRL
IS_TF32, TF32_ROUNDS_AWAY, KEEPS_INFINITIES = Bits(46), Bits(47), Bits(48)

# A product's xt
MAD_M, MAD_K, MAD_N = Bits(0, 12), Bits(12, 12), Bits(24, 12)
DISABLES_GEMV, STARTS_FROM_BIAS, STARTS_FROM_ZERO = Bits(61), Bits(62), Bits(63)

# The first word of a copy out of acc
COLS, ROWS, DST_STRIDE = Bits(4, 12), Bits(16, 16), Bits(32, 32)

# Its second word. The code of the quantising mode is in two fields.
SRC_STRIDE, ROUTING, CLIPS, UNIT_FLAG, RELU = Bits(0, 16), Bits(16, 13), Bits(30, 2), Bits(32, 2), Bits(39, 3)
QUANT_LOW, QUANT_HIGH = Bits(34, 5), Bits(29)
SPLITS_CHANNELS, IS_NZ2ND, IS_NZ2DN = Bits(42), Bits(43), Bits(62)

# The fixpipe's registers
LOOP3 = Bits(0, 16), Bits(16, 16), Bits(32, 32)
LOOP0_STRIDE = Bits(48, 16)
SLOPES_AT, SCALES_AT = Bits(0, 8), Bits(8, 8)
PAIR_LOW_BITS = 40
