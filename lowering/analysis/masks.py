"""Sets of numbered things as the bits of an integer, where Python's sets would grow with the square of a kernel."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence

from ptoas.lowering.analysis.linear import Range


def members(bits: int) -> Iterator[int]:
    """From the highest down."""
    while bits:
        yield (number := bits.bit_length() - 1)
        bits ^= 1 << number


def met_by(spans: Sequence[Range], masks: Sequence[int]) -> list[int]:
    """For each of the sorted spans, the union of the masks of the others that share a point with it."""
    count, lows = len(spans), [span.low for span in spans]
    # Two segment trees. A span meets a run of later ones, takes their masks from one and leaves its own in the other.
    taken, left = [0] * count + list(masks), [0] * 2 * count
    for node in reversed(range(1, count)):
        taken[node] = taken[2 * node] | taken[2 * node + 1]
    for number, span in enumerate(spans):
        for node in _covering(count + number + 1, count + bisect_right(lows, span.high)):
            left[count + number] |= taken[node]
            left[node] |= masks[number]
    for node in range(2, 2 * count):
        left[node] |= left[node // 2]
    return left[count:]


def _covering(first: int, end: int) -> Iterator[int]:
    """The few nodes that have just these leaves under them."""
    while first < end:
        if first % 2:
            yield first
        if end % 2:
            yield end - 1
        first, end = (first + 1) // 2, end // 2
