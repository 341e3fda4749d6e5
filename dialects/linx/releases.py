"""The ISA releases that we encode for, and how they differ. Their identities are in the lock."""

from typing import NamedTuple

PE_COUNT = 4
HANDS = "tumn"
HAND_DEPTH = 16
POOL_BYTES = 256 << 10
"""Of each PE's Local pool, and of the core's Shared pool."""


class IsaError(ValueError):
    """Something that the ISA does not allow. The caller knows where it is."""

    def __init__(self, message: str, column: int = 0) -> None:
        super().__init__(message)
        self.column = column
        """How far into the instruction's text."""


class Release(NamedTuple):
    name: str
    old_layout: bool
    """A 4-bit PE mask and a 3-bit size, strides in elements, and no matrix cells or transposes."""
    has_last_use: bool
    shared_tiles: int
    transposes_shared_b: bool
    """Whether a Shared B that is stored K by N needs TransB."""


RELEASES = {
    release.name: release
    for release in (
        Release("0.58.1", old_layout=True, has_last_use=False, shared_tiles=256, transposes_shared_b=False),
        Release("0.58.5", old_layout=False, has_last_use=False, shared_tiles=64, transposes_shared_b=False),
        Release("0.58.7", old_layout=False, has_last_use=True, shared_tiles=64, transposes_shared_b=True),
    )
}
DEFAULT_RELEASE = RELEASES["0.58.7"]
