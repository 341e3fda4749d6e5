"""Flags, buffer ids and barriers between the pipes of one core."""

from collections import defaultdict, deque

from xdsl.ir import Operation

from ptoas.dialects.diagnostics import about, op_error
from ptoas.dialects.pto import barriers, buffer_ids, flags
from ptoas.dialects.pto.base import PTOOp, arch_of
from ptoas.dialects.pto.effects import FlagId
from ptoas.dialects.pto.target import EVENT_IDS, Pipe
from ptoas.sim.core import Core, simulates
from ptoas.sim.events import Signal
from ptoas.sim.memory import RunError

_TAKEN_HERE = "it is taken here"


@simulates(
    barriers.BarrierOp, barriers.BarrierSyncOp, barriers.TSyncOp, barriers.FenceBarrierAllOp, barriers.CmoCacheInvalidOp
)
def _nothing(core: Core, op: PTOOp) -> None:
    """Values are those of the program run in order, with no cache. The observers are told of the op's phases."""


def _flag_text(flag: FlagId) -> str:
    return f"flag [{flag.source}, {flag.target}, EVENT_ID{flag.event}]"


class _Flags:
    def __init__(self, core: Core) -> None:
        core.before_work.append(self._check_library_call)
        core.at_end.append(self._check_all_lowered)
        self.raised: dict[FlagId, deque[Signal]] = {}
        """A flag that is set twice counts, as in the library's own simulator."""

    def set(self, core: Core, flag: FlagId) -> None:
        if signals := self.raised.setdefault(flag, deque()):
            message = f"sets the {_flag_text(flag)} twice, with no wait between"
            core.fault(core.op, message, (signals[-1].op, "it is first set here"))
        signals.append(core.post(flag.source))

    def wait(self, core: Core, flag: FlagId) -> None:
        if flag not in self.raised:
            raise RunError(f"is a deadlock: it waits for the {_flag_text(flag)}, which no earlier op has left set")
        core.await_signal(flag.target, self.raised[flag].popleft())
        if not self.raised[flag]:
            del self.raised[flag]

    def _check_library_call(self, core: Core, op: PTOOp) -> None:
        if self.raised and (used := core.once(op, _library_flags)):
            for flag in sorted(used & self.raised.keys()):
                message = f"uses the {_flag_text(flag)} inside the library, but that flag is pending"
                core.fault(op, message, (self.raised[flag][0].op, "it is set here; take another event id"))

    def _check_all_lowered(self, core: Core) -> None:
        for flag, signals in self.raised.items():
            core.fault(signals[0].op, f"leaves the {_flag_text(flag)} set at the end of the kernel")


def _library_flags(op: PTOOp) -> frozenset[FlagId]:
    return op.library_flags(arch_of(op))


def _constant_flag(op: flags.AnyFlagOp) -> FlagId | None:
    return op.flag if isinstance(op, flags.FlagOp) else None


@simulates(flags.AnyFlagOp)
def _flag(core: Core, op: flags.AnyFlagOp) -> None:
    flag = core.once(op, _constant_flag) or FlagId(*op.route, core.integer(op.operands[0]))
    if flag.event not in EVENT_IDS:
        raise RunError(f"has the event id {flag.event}, but a pair of pipes has only 0 to {EVENT_IDS[-1]}")
    state = core.part(_Flags)
    (state.set if op.SETS else state.wait)(core, flag)


@simulates(flags.DeclareEventIdArrayOp)
def _event_array(core: Core, op: flags.DeclareEventIdArrayOp) -> dict[int, int]:
    return {}


def _checked_index(core: Core, op: flags.EventIdArrayGetOp | flags.EventIdArraySetOp) -> int:
    index, count = core.integer(op.index), flags.event_count(op.array)
    if index not in range(count):
        raise RunError(f"goes out of bounds: index {index} of an array of {count} event ids")
    return index


@simulates(flags.EventIdArrayGetOp)
def _get_event(core: Core, op: flags.EventIdArrayGetOp) -> object:
    return core[op.array].get(_checked_index(core, op), 0)


@simulates(flags.EventIdArraySetOp)
def _set_event(core: Core, op: flags.EventIdArraySetOp) -> None:
    core[op.array][_checked_index(core, op)] = core.integer(op.value)


class _BufferIds:
    def __init__(self, core: Core) -> None:
        core.at_end.append(self._check_all_released)
        self.takers: dict[int, dict[Pipe, Operation]] = defaultdict(dict)
        self.releases: dict[int, dict[Pipe, Signal]] = defaultdict(dict)
        """Each pipe's last release, which covers its earlier ones."""

    def get(self, core: Core, op: buffer_ids.BufferIdOp, buffer: int) -> None:
        """Only the releases that come earlier in the program are waited for, so two holders get no order."""
        takers, pipe = self.takers[buffer], op.holder
        if op.mode_number == 0:
            if pipe in takers:
                message = f"is a deadlock: it waits for the buffer id {buffer}, which {pipe} has not released"
                raise op_error(op, message + core.launch.where(core.id), about(takers[pipe], "note", _TAKEN_HERE))
            for holder, taker in takers.items():
                core.fault(op, f"takes the buffer id {buffer}, which {holder} still holds", (taker, _TAKEN_HERE))
            for releaser, signal in self.releases[buffer].items():
                if releaser is not pipe:
                    core.await_signal(pipe, signal)
        takers[pipe] = op

    def release(self, core: Core, op: buffer_ids.BufferIdOp, buffer: int) -> None:
        takers, pipe = self.takers[buffer], op.holder
        if takers.pop(pipe, None) is None and op.mode_number == 0:
            core.fault(op, f"releases the buffer id {buffer}, which {pipe} does not hold")
        for each in (pipe, *takers) if op.mode_number else (pipe,):
            self.releases[buffer][each] = core.post(each)

    def _check_all_released(self, core: Core) -> None:
        for buffer, takers in self.takers.items():
            for taker in takers.values():
                core.fault(taker, f"leaves the buffer id {buffer} held at the end of the kernel")


@simulates(buffer_ids.BufferIdOp)
def _buffer_id(core: Core, op: buffer_ids.BufferIdOp) -> None:
    buffer = op.buffer if isinstance(op.buffer, int) else core.integer(op.buffer)
    if buffer not in buffer_ids.BUFFER_IDS:
        raise RunError(f"has the buffer id {buffer}, but a core has only 0 to {buffer_ids.BUFFER_IDS[-1]}")
    state = core.part(_BufferIds)
    (state.get if op.ACQUIRES else state.release)(core, op, buffer)
