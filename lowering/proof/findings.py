"""What can be wrong with a kernel's synchronisation, and the words for it."""

from enum import Enum
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from ptoas.dialects.diagnostics import about
from ptoas.dialects.pto.base import constant_of
from ptoas.dialects.pto.effects import FlagId
from ptoas.dialects.pto.target import Pipe
from ptoas.lowering.analysis.byte_sets import Memory
from ptoas.lowering.analysis.linear import Range

_LARGEST_SHOWN = 1 << 40
"""A greater offset comes from a value about which nothing is known."""


class HazardKind(Enum):
    RAW = "RAW"
    WAR = "WAR"
    WAW = "WAW"
    ACC_READS = "acc read"
    STORE = "store in flight"
    """The later op is a return or a fence, before which stores must be complete."""


_VERBS = {
    HazardKind.RAW: ("reads", "writing"),
    HazardKind.WAR: ("overwrites", "reading"),
    HazardKind.WAW: ("overwrites", "writing"),
    HazardKind.ACC_READS: ("reads", "reading"),
}


class Hazard(NamedTuple):
    """`later` must not start before `earlier` is complete."""

    kind: HazardKind
    earlier: Operation
    later: Operation
    source: Pipe
    target: Pipe
    memory: Memory
    bytes: Range | None
    """The first and last byte that the two may share, if that is known."""
    is_carried: bool = False
    """Whether `earlier` ran in an earlier iteration of a loop around both."""

    @property
    def memory_name(self) -> str:
        return f"gm at {name_of(self.memory)}" if isinstance(self.memory, SSAValue) else str(self.memory)

    @property
    def place(self) -> str:
        if self.bytes is None or max(-self.bytes.low, self.bytes.high) > _LARGEST_SHOWN:
            return self.memory_name
        return f"{self.memory_name}, bytes {self.bytes.low} to {self.bytes.high}"

    def __str__(self) -> str:
        earlier = f"'{self.earlier.name}' on {self.source} ({line_of(self.earlier)})"
        if self.kind is HazardKind.STORE:
            return f"store in flight to {self.place}: {earlier} may not be complete at '{self.later.name}'"
        does, doing = _VERBS[self.kind]
        return (
            f"{self.kind.value} race on {self.place}: '{self.later.name}' on {self.target} {does} what {earlier} "
            f"may still be {doing}{' from an earlier iteration' * self.is_carried}"
        )


class Misuse(NamedTuple):
    """A flag or a buffer id is used against the rules at `op`."""

    op: Operation
    message: str
    mend: str
    earlier: Operation | None = None
    """The op that set the flag or took the id."""
    awaited: FlagId | None = None
    """The flag that a wait does not find set."""

    def __str__(self) -> str:
        return self.message


Finding = Hazard | Misuse


class BreachError(Exception):
    """A rule is broken in a concrete run, or may be in an abstract one."""

    def __init__(self, finding: Finding) -> None:
        self.finding = finding


class UndecidedError(Exception):
    """The analysis cannot go on past `op`."""

    def __init__(self, op: Operation, reason: str) -> None:
        self.op, self.reason = op, reason


def culprit(finding: Finding) -> Operation:
    return finding.later if isinstance(finding, Hazard) else finding.op


def line_of(op: Operation) -> str:
    position = about(op, "note", "").position
    return f"line {position.line}" if position else "no line"


def name_of(parameter: SSAValue) -> str:
    """xDSL keeps no hint for a name like %arg0, which gives the position."""
    hint = parameter.name_hint
    return f"%{hint}" if hint and hint != "arg" else f"%arg{getattr(parameter, 'index', '')}"


def spelt(action: str, flag: FlagId) -> str:
    """The op that sets or awaits a flag, as one writes it."""
    return f"`pto.{action}_flag[<{flag.source}>, <{flag.target}>, <EVENT_ID{flag.event}>]`"


def has_computed_id(op: Operation) -> bool:
    """Of an op on a flag or a buffer id."""
    return any(constant_of(each) is None for each in op.operands)


def flag_name(flag: FlagId) -> str:
    return f"flag {flag.event} from {flag.source} to {flag.target}"
