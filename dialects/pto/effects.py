"""The words in which an op says what it does to memory and to the pipes. Analyses know ops only through these."""

from enum import Enum, auto
from typing import NamedTuple

from xdsl.ir import SSAValue

from ptoas.dialects.pto.target import Pipe, Space


class Role(Enum):
    READ = auto()
    WRITE = auto()
    SCRATCH = auto()
    """Read and written, and holds nothing of use before or after."""


class FixedBytes(NamedTuple):
    """On-chip bytes that no operand names."""

    space: Space
    start: int
    size: int


class Reserved(NamedTuple):
    """On-chip bytes that are in use for as long as the kernel runs."""

    space: Space
    start: int | SSAValue
    size: int


class Slots(NamedTuple):
    """The slots in which a queue delivers tiles to one memory."""

    queue: SSAValue
    space: Space


class Element(NamedTuple):
    """One element, `index` elements past a pointer."""

    pointer: SSAValue
    index_value: SSAValue


class Padded(NamedTuple):
    """A tile up to the edges of its physical shape, which for a subview lie outside the window."""

    tile: SSAValue


Target = SSAValue | FixedBytes | Slots | Element | Padded


class Access(NamedTuple):
    target: Target
    role: Role

    @property
    def value(self) -> SSAValue | None:
        """The tile or view, if that is what it touches."""
        target = self.target.tile if isinstance(self.target, Padded) else self.target
        return target if isinstance(target, SSAValue) else None


class Kind(Enum):
    """What decides whether a phase needs a barrier against others on its own pipe."""

    PLAIN = auto()
    LOAD = auto()
    """Copies from global memory. Two of these land in order."""
    STREAM = auto()
    """Reads and writes its tiles from first byte to last."""
    SIGNAL = auto()
    """Waits for or signals another core. It orders its own pipe, and touches no byte itself."""
    BARRIER = auto()
    """Completes the earlier work of its pipe, or of all pipes."""


class Phase(NamedTuple):
    """The part of an op that runs on one pipe."""

    pipe: Pipe
    accesses: tuple[Access, ...] = ()
    kind: Kind = Kind.PLAIN
    awaited_by: Pipe | None = None
    """A pipe that the library itself makes wait for this phase."""


class FlagId(NamedTuple):
    source: Pipe
    target: Pipe
    event: int


def own_flags(*pairs: tuple[Pipe, Pipe]) -> frozenset[FlagId]:
    """The library takes id 0 for the flags inside most calls."""
    return frozenset(FlagId(source, target, 0) for source, target in pairs)


SCALAR_LOOP_FLAGS = own_flags((Pipe.V, Pipe.S), (Pipe.S, Pipe.V))
"""Those around a scalar loop inside a vector call. Seen from outside, such a call runs on V alone."""
