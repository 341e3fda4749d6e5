"""Vector ops that make sequences, masks, random numbers and histograms."""

import numpy as np

from ptoas.dialects.pto import generate
from ptoas.dialects.pto.generate import HISTOGRAM_BINS, PHILOX_FACTORS, PHILOX_KEY_STEPS, PHILOX_WORDS
from ptoas.dialects.pto.target import REPEAT_BYTES, ceil_div
from ptoas.sim.core import Core, simulates
from ptoas.sim.elements import Array
from ptoas.sim.scattered import require_inside

_WORD = (1 << 32) - 1
_LANES = REPEAT_BYTES // 4


@simulates(generate.TCIOp)
def _count(core: Core, op: generate.TCIOp) -> None:
    dst = core.tile(op.dst)
    steps = np.arange(dst.valid[1]) * (-1 if op.descending else 1)
    require_inside(abs(steps), dst, "dst")
    values = (core.integer(op.start) + steps).astype(f"i{dst.type.element_bytes}")
    core.store(dst.pointer.region(values.shape, (1,)), values)


@simulates(generate.TTriOp)
def _triangle(core: Core, op: generate.TTriOp) -> None:
    rows, cols = core.tile(op.dst).valid
    above, diagonal = np.arange(cols) - np.arange(rows)[:, None], core.element(op.diagonal, "i32")
    core.write(op.dst, above >= diagonal if op.side else above <= diagonal)


@simulates(generate.TRandomOp)
def _random(core: Core, op: generate.TRandomOp) -> None:
    rows, cols = core.tile(op.dst).valid
    if not rows * cols:
        return
    key0, key1, *counter = (core.integer(value) & _WORD for value in op.inputs())
    # A counter gives four elements. After a row's last batch of counters, the library moves on by the number of
    # columns in the row's last register, not by the counters that it used. So at some widths rows share numbers.
    per_row = (cols - 1) // (PHILOX_WORDS * _LANES) * _LANES + (cols - 1) % _LANES + 1
    carry: Array = (np.arange(rows)[:, None] * per_row + np.arange(ceil_div(cols, PHILOX_WORDS))).astype(np.uint64)
    words = []
    for word in counter:
        words.append((carry + word) & _WORD)
        carry = (carry + word) >> 32
    bits = np.stack(_philox(words, key0, key1, op.round_count), axis=-1)
    core.write(op.dst, bits.reshape(rows, -1)[:, :cols])


def _philox(words: list[Array], key0: int, key1: int, rounds: int) -> list[Array]:
    """Philox 4x32, of Salmon et al., "Parallel random numbers: as easy as 1, 2, 3". Each word is held in 64 bits."""
    for _ in range(rounds):
        low, high = words[0] * PHILOX_FACTORS[0], words[2] * PHILOX_FACTORS[1]
        words = [(high >> 32) ^ words[1] ^ key0, high & _WORD, (low >> 32) ^ words[3] ^ key1, low & _WORD]
        key0, key1 = (key0 + PHILOX_KEY_STEPS[0]) & _WORD, (key1 + PHILOX_KEY_STEPS[1]) & _WORD
    return words


@simulates(generate.THistogramOp)
def _histogram(core: Core, op: generate.THistogramOp) -> None:
    src, idx, byte = core.read(op.src), core.tile(op.idx), op.counted_byte
    rows, higher = len(src), src.itemsize - 1 - byte
    keys = src.astype(np.int64) >> 8 * byte
    if not higher:
        prefix = np.zeros(1, np.int64)
    elif src.itemsize == 2:
        prefix = core.read(idx, (rows, 1))
    else:  # Every row has the same filter: the first column of idx, with the highest byte first.
        prefix = core.read(idx, (higher, 1))[:, 0] @ HISTOGRAM_BINS ** np.arange(higher)[::-1]
    bins = (np.arange(rows)[:, None] * HISTOGRAM_BINS + keys % HISTOGRAM_BINS)[keys // HISTOGRAM_BINS == prefix]
    core.write(op.dst, np.bincount(bins, minlength=rows * HISTOGRAM_BINS).reshape(rows, HISTOGRAM_BINS).cumsum(axis=1))
