"""The bytes that a set of placed things takes, for a packer that asks about one such set after another."""

from collections.abc import Iterator

from ptoas.lowering.analysis.masks import members


class Occupancy:
    """Things are numbered, and a set of them is a bit mask.

    An answer costs only as much as its set differs from the one before, and as the bytes have gaps. So thousands of
    tiles that are live together are placed in linear time.
    """

    def __init__(self) -> None:
        self._spans: dict[int, tuple[int, int]] = {}
        self._placed = self._counted = 0
        self._steps: dict[int, int] = {}
        """At each address, how many more of the counted things start than end, unless that is 0."""

    def place(self, number: int, start: int, end: int) -> None:
        if self._counted >> number & 1:
            self._toggle(number)
        self._spans[number] = start, end
        self._placed |= 1 << number

    def taken_by(self, things: int) -> Iterator[tuple[int, int]]:
        """The start and end of each run of bytes. Things that are not placed yet take none."""
        for number in members((things & self._placed) ^ self._counted):
            self._toggle(number)
        start = depth = 0
        for address, step in sorted(self._steps.items()):
            start = start if depth else address
            if not (depth := depth + step):
                yield start, address

    def _toggle(self, number: int) -> None:
        self._counted ^= 1 << number
        sign = 1 if self._counted >> number & 1 else -1
        for address, step in zip(self._spans[number], (sign, -sign), strict=True):
            if total := self._steps.pop(address, 0) + step:
                self._steps[address] = total
