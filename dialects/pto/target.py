"""Facts about the hardware: its pipes, memories and event ids."""

from typing import NamedTuple

from xdsl.utils.str_enum import StrEnum


class Arch(StrEnum):
    A3 = "a3"
    """Also a2, which differs in nothing that the compiler sees."""
    A5 = "a5"

    @classmethod
    def named(cls, name: str) -> "Arch":
        """Any name but a5 means a3, as PyPTO's `a2a3` needs."""
        return cls.A5 if name.lower() == "a5" else cls.A3


A5_DEVICES = ("Ascend950", "Ascend910_95")
"""How the names of a5's devices start."""


class Pipe(StrEnum):
    S = "PIPE_S"
    V = "PIPE_V"
    M = "PIPE_M"
    MTE1 = "PIPE_MTE1"
    MTE2 = "PIPE_MTE2"
    MTE3 = "PIPE_MTE3"
    FIX = "PIPE_FIX"
    ALL = "PIPE_ALL"


class Space(StrEnum):
    GM = "gm"
    MAT = "mat"
    LEFT = "left"
    RIGHT = "right"
    ACC = "acc"
    VEC = "vec"
    BIAS = "bias"
    SCALING = "scaling"


class Memory(NamedTuple):
    capacity: int
    alignment: int


KIB = 1024

_MEMORIES = {
    # space: (KiB on a3, KiB on a5, alignment)
    Space.VEC: (192, 256, 32),
    Space.MAT: (512, 512, 32),
    Space.LEFT: (64, 64, 512),
    Space.RIGHT: (64, 64, 512),
    Space.ACC: (128, 256, 512),
    Space.BIAS: (1, 4, 32),
    Space.SCALING: (2, 4, 32),
}


def memory(arch: Arch, space: Space) -> Memory:
    on_a3, on_a5, alignment = _MEMORIES[space]
    return Memory((on_a5 if arch is Arch.A5 else on_a3) * KIB, alignment)


def alignment(space: Space) -> int:
    return _MEMORIES[space][2]


def tolerated_bytes(arch: Arch, space: Space) -> int:
    """What upstream accepts, which for bias and scaling is more than the library has."""
    if space is Space.SCALING:
        return plannable_bytes(arch, Space.VEC)
    return 64 * KIB if space is Space.BIAS else memory(arch, space).capacity


def planned_alignment(space: Space) -> int:
    """The fixpipe drops the low 7 bits of a scaling tile's address."""
    return 128 if space is Space.SCALING else alignment(space)


def plannable_bytes(arch: Arch, space: Space) -> int:
    """What the compiler may hand out. Like upstream, it leaves the last 8 KiB of a5's vec alone."""
    return memory(arch, space).capacity - (8 * KIB if (arch, space) == (Arch.A5, Space.VEC) else 0)


REAL_PIPES: tuple[Pipe, ...] = tuple(pipe for pipe in Pipe if pipe is not Pipe.ALL)
STORING_PIPES = (Pipe.MTE3, Pipe.FIX)

BLOCK_BYTES = 32
"""The unit in which vector ops and copies touch memory."""

REPEAT_BYTES = 256
"""What one repeat of a vector instruction covers."""

MOST_REPEATS = 255
"""Of one vector instruction."""

STREAMING_BYTES = 16 * REPEAT_BYTES
"""On a3, a vector op that streams this much is done with the first bytes before the next op reads them."""

EVENT_IDS = range(8)
"""The flags of one ordered pair of pipes."""

CROSS_CORE_FLAGS = 16

HIDDEN_SCRATCH_START = 184 * KIB
HIDDEN_SCRATCH_BYTES = 8 * KIB
"""The vec bytes that a3's library takes for itself when a row broadcast has no scratch tile."""


def usable_event_ids(source: Pipe, target: Pipe) -> range:
    """Many library calls use id 0 between V and S, and upstream keeps id 7 of that pair to itself."""
    return EVENT_IDS[1:-1] if {source, target} == {Pipe.V, Pipe.S} else EVENT_IDS


def runs_in_order(arch: Arch, pipe: Pipe) -> bool:
    """Whether each op of `pipe` sees the effects of those before it with no barrier."""
    return pipe is Pipe.S or (pipe is Pipe.V and arch is Arch.A5)


def ceil_div(value: int, unit: int) -> int:
    return -(-value // unit)


def round_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit
