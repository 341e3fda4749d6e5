"""The 64-bit words with which the fixpipe scales an accumulator."""

from typing import NamedTuple


class Bits(NamedTuple):
    lowest: int
    width: int = 1

    def of(self, word: int) -> int:
        return word >> self.lowest & (1 << self.width) - 1

    def set_in(self, word: int, value: int) -> int:
        return word ^ (self.of(word) ^ value) << self.lowest

    @property
    def unit(self) -> int:
        return 1 << self.lowest


# The low half is an f32 factor, of which the top 19 bits count.
FACTOR, SHIFT, OFFSET, IS_SIGNED = Bits(13, 19), Bits(32, 4), Bits(37, 9), Bits(46)
