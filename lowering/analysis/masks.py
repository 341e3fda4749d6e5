"""Sets of numbered things as the bits of an integer, where Python's sets would grow with the square of a kernel."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence

from ptoas.lowering.analysis.linear import Range

_MOST_KEPT = 256


def members(bits: int) -> Iterator[int]:
    """From the highest down."""
    while bits:
        yield (number := bits.bit_length() - 1)
        bits ^= 1 << number


class SpanIndex:
    """Finds the numbered spans that share a point with a given one."""

    def __init__(self, spans: dict[int, Range]) -> None:
        self._by_low = _Prefixes((span.low, number) for number, span in spans.items())
        self._by_high = _Prefixes((span.high, number) for number, span in spans.items())

    def meeting(self, span: Range) -> int:
        begun = self._by_low.first(bisect_right(self._by_low.keys, span.high))
        return begun & ~self._by_high.first(bisect_left(self._by_high.keys, span.low))


class _Prefixes:
    """Numbers in the order of their keys. Only so many masks are kept, as all would take the square of their count."""

    def __init__(self, keyed: Iterable[tuple[int, int]]) -> None:
        self.keys, self._numbers = zip(*sorted(keyed), strict=True)
        stride = len(self._numbers) // _MOST_KEPT + 1
        self._counts, self._kept, bits = [0], [0], 0
        for count, number in enumerate(self._numbers, 1):
            bits |= 1 << number
            # Nobody asks for a part of a run of equal keys.
            is_run_over = count == len(self.keys) or self.keys[count] != self.keys[count - 1]
            if is_run_over and count - self._counts[-1] >= stride:
                self._counts.append(count)
                self._kept.append(bits)

    def first(self, count: int) -> int:
        nearest = bisect_right(self._counts, count) - 1
        bits = self._kept[nearest]
        for number in self._numbers[self._counts[nearest] : count]:
            bits |= 1 << number
        return bits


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
