"""The pipes of one core, as a judge of one concrete run. It shares nothing with the compiler."""

from collections import Counter, defaultdict
from typing import NamedTuple

PIPES = ("S", "V", "M", "MTE1", "MTE2", "MTE3", "FIX")
PIPES_OF_CORE = {"cube": ("S", "M", "MTE1", "MTE2", "MTE3", "FIX"), "vector": ("S", "V", "MTE2", "MTE3")}
STREAMING_BYTES = 16 * 256


class Fault(Exception):
    """The run breaks a rule of the hardware."""


class Bytes(NamedTuple):
    """Bit n of `mask` stands for byte n of `memory`."""

    memory: str
    mask: int

    def meets(self, other):
        return self.memory == other.memory and bool(self.mask & other.mask)

    @property
    def is_contiguous(self):
        lowest = self.mask & -self.mask
        return not (self.mask + lowest) & self.mask


class Work(NamedTuple):
    """What one op does on one pipe."""

    name: str
    pipe: str
    reads: list[Bytes]
    writes: list[Bytes]
    iterations: dict[object, int]
    """The current iteration of each running loop."""
    in_byte_order: bool = False
    line: int = 0

    def __str__(self):
        return f"{self.name} on {self.pipe} (line {self.line}, iterations {list(self.iterations.values())})"


class Machine:
    """Raises `Fault` unless flags and barriers order every hazard.

    A clock counts, for each pipe, how much of its work is known to be complete.
    """

    def __init__(self, arch, core=None):
        self._arch, self._pipes = arch, PIPES_OF_CORE.get(core, PIPES)
        self._issued = {pipe: [] for pipe in PIPES}
        self._clocks = defaultdict(Counter)
        self._raised = {}

    def issue(self, work):
        known = self._known_to(work.pipe)
        for pipe, issued in self._issued.items():
            for earlier in issued[known[pipe] :]:
                if hazard := self._hazard(earlier, work):
                    raise Fault(f"{hazard} race between {earlier} and {work}")
        self._issued[work.pipe].append(work)

    def set_flag(self, source, target, event):
        flag = source, target, event
        if source == target or not {source, target} <= set(self._pipes):
            raise Fault(f"flag {flag} is not between two pipes of this core")
        if event not in (range(1, 7) if {source, target} == {"V", "S"} else range(8)):
            raise Fault(f"flag {flag} has an id that is reserved or out of range")
        if flag in self._raised:
            raise Fault(f"flag {flag} is set twice")
        self._raised[flag] = self._drained(source)

    def wait_flag(self, source, target, event):
        if (flag := (source, target, event)) not in self._raised:
            raise Fault(f"deadlock: flag {flag} is awaited but not set")
        self._clocks[target] |= self._raised.pop(flag)

    def library_handshake(self, source, target, events):
        """A library call makes `target` wait for `source`, with flags of its own."""
        for event in events:
            if (flag := (source, target, event)) in self._raised:
                raise Fault(f"flag {flag} is pending across a library call that uses it")
        self._clocks[target] |= self._drained(source)

    def barrier(self, pipe):
        if pipe == "ALL":
            self._clocks["S"] = Counter({each: len(issued) for each, issued in self._issued.items()})
        elif pipe not in self._pipes:
            raise Fault(f"barrier on {pipe}, which is no pipe of this core")
        elif (pipe, self._arch) == ("V", "a5"):
            raise Fault("a5 has no barrier on V")
        elif pipe != "S":
            self._clocks[pipe] = self._drained(pipe)

    def finish(self):
        if self._raised:
            raise Fault(f"flags left set at return: {list(self._raised)}")
        for pipe in ("MTE3", "FIX"):
            if in_flight := self._issued[pipe][self._clocks["S"][pipe] :]:
                raise Fault(f"{in_flight[0]} is in flight at return")

    def _known_to(self, pipe):
        # The scalar unit issues everything, so whatever it has waited for precedes all later work.
        return self._clocks[pipe] | self._clocks["S"]

    def _drained(self, pipe):
        return self._known_to(pipe) | Counter({pipe: len(self._issued[pipe])})

    def _hazard(self, earlier, later):
        same_pipe = earlier.pipe == later.pipe
        if same_pipe and (later.pipe == "S" or (later.pipe, self._arch) == ("V", "a5")):
            return None
        clashes = {
            "RAW": _meeting(earlier.writes, later.reads),
            "WAR": _meeting(earlier.reads, later.writes),
            "WAW": [] if earlier.name == later.name == "pto.tload" else _meeting(earlier.writes, later.writes),
            "acc read": [] if same_pipe else [x for x in _meeting(earlier.reads, later.reads) if x.memory == "acc"],
        }
        involved = {region for regions in clashes.values() for region in regions}
        if not involved or _streams(earlier, later, involved):
            return None
        return next(kind for kind, regions in clashes.items() if regions)


def _meeting(first, second):
    return [region for old in first for new in second if old.meets(new) for region in (old, new)]


def _streams(earlier, later, involved):
    """The one exemption from barriers on a3's V."""
    if not (earlier.pipe == later.pipe == "V" and earlier.in_byte_order and later.in_byte_order):
        return False
    (written,) = earlier.writes
    is_back_edge = any(later.iterations.get(loop, count) != count for loop, count in earlier.iterations.items())
    is_long = written.is_contiguous and written.mask.bit_count() >= STREAMING_BYTES
    return involved == {written} and written in later.reads and is_long and not is_back_edge
