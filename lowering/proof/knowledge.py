"""The rules of flags, barriers and buffer ids, which the proof and the search for a witness both follow."""

from collections.abc import Callable, Hashable, Iterable

from xdsl.ir import Operation

from ptoas.dialects.pto.buffer_ids import BUFFER_IDS, BufferIdOp
from ptoas.dialects.pto.effects import FlagId
from ptoas.dialects.pto.flags import AnyFlagOp
from ptoas.dialects.pto.target import EVENT_IDS, REAL_PIPES, Pipe
from ptoas.lowering.proof.findings import (
    BreachError,
    Misuse,
    UndecidedError,
    flag_name,
    has_computed_id,
    line_of,
    spelt,
)

Token = FlagId | int
"""A flag or a buffer id."""

Observer = Pipe | FlagId | tuple[str, int]
_UNDER, _PASSED_ON = "done under", "passed on"
"""A buffer id tells other pipes of the work that was done under it, and all pipes of what its holders knew."""


class Knowledge:
    """For each pipe, raised flag and buffer id, the accesses that it may not know to be complete, as bits.

    `on_pipe` has the bits of each pipe's accesses.
    """

    __slots__ = ("held", "on_pipe", "unfinished")

    def __init__(self, on_pipe: dict[Pipe, int], unfinished: dict[Observer, int], held: dict[Token, Operation]) -> None:
        self.on_pipe, self.unfinished = on_pipe, unfinished
        self.held = held
        """The op that raised each flag and took each buffer id."""

    @staticmethod
    def at_start(on_pipe: dict[Pipe, int], buffer_ids: Iterable[int]) -> "Knowledge":
        observers = [(part, each) for each in buffer_ids for part in (_UNDER, _PASSED_ON)]
        return Knowledge(on_pipe, dict.fromkeys([*REAL_PIPES, *observers], 0), {})

    def copy(self) -> "Knowledge":
        return Knowledge(self.on_pipe, dict(self.unfinished), dict(self.held))

    def renumbered(self, move: Callable[[int], int]) -> "Knowledge":
        unfinished = {observer: bits and move(bits) for observer, bits in self.unfinished.items()}
        return Knowledge(self.on_pipe, unfinished, dict(self.held))

    @property
    def shape(self) -> Hashable:
        """Only states of one shape can be joined."""
        return frozenset((token, op.holder) if isinstance(op, BufferIdOp) else token for token, op in self.held.items())

    def joined(self, other: "Knowledge") -> "Knowledge | None":
        """What holds on both paths, or None if this state says no more than that already."""
        unfinished = {observer: bits | other.unfinished[observer] for observer, bits in self.unfinished.items()}
        return None if unfinished == self.unfinished else Knowledge(self.on_pipe, unfinished, self.held)

    def issue(self, pipe: Pipe, accesses: int, awaited_by: Pipe | None) -> None:
        self.unfinished = {observer: bits | accesses for observer, bits in self.unfinished.items()}
        for token, op in self.held.items():
            if isinstance(token, int) and isinstance(op, BufferIdOp) and op.holder is pipe:
                self.unfinished[_UNDER, token] &= ~accesses
        if awaited_by:
            self._learn(awaited_by, self._after_draining(pipe))

    def forget(self, accesses: int) -> None:
        self.unfinished = {observer: bits & ~accesses for observer, bits in self.unfinished.items()}

    def barrier(self, pipe: Pipe) -> None:
        if pipe is Pipe.ALL:
            self._learn(Pipe.S, 0)
        elif pipe is not Pipe.S:
            self._learn(pipe, self._after_draining(pipe))

    def flag(self, op: AnyFlagOp, event: int, *, is_heeded: bool = True) -> Operation:
        """Runs a set or a wait, and gives the set. A wait that is not heeded only lowers the flag."""
        flag = FlagId(*op.route, event)
        if event not in EVENT_IDS:
            raise BreachError(Misuse(op, f"there is no {flag_name(flag)}", f"keep the id from 0 to {EVENT_IDS[-1]}"))
        if op.SETS:
            if earlier := self.held.get(flag):
                message = f"{flag_name(flag)} is set twice: the set of {line_of(earlier)} has had no wait"
                raise BreachError(Misuse(op, message, _before(op, _release(flag, earlier)) + _OR_ANOTHER_ID, earlier))
            self.held[flag], self.unfinished[flag] = op, self._after_draining(flag.source)
            return op
        if flag not in self.held:
            message = f"deadlock: {flag.target} waits for {flag_name(flag)}, which is not set"
            mend = f"write {_flag_op('set', flag, op)} on the way to {line_of(op)}, after the work that it waits for"
            raise BreachError(Misuse(op, message, mend, awaited=flag))
        told = self.unfinished.pop(flag)
        self._learn(flag.target, told if is_heeded else -1)
        return self.held.pop(flag)

    def buffer_id(self, op: BufferIdOp, number: int) -> None:
        pipe, taker = op.holder, self.held.get(number)
        if number not in BUFFER_IDS:
            raise BreachError(Misuse(op, f"there is no buffer id {number}", f"keep the id from 0 to {BUFFER_IDS[-1]}"))
        is_own = isinstance(taker, BufferIdOp) and taker.holder is pipe
        if op.mode_number and (taker if op.ACQUIRES else not is_own):
            raise UndecidedError(op, f"buffer id {number} is not held by one pipe after another, which its mode allows")
        if not op.ACQUIRES:
            if not is_own:
                message = f"{pipe} releases buffer id {number}, which it does not hold"
                mend = f"write {_buffer_op('get', number, op)} before the work that the id guards"
                raise BreachError(Misuse(op, message, mend, taker))
            del self.held[number]
            self.unfinished[_PASSED_ON, number] &= self.unfinished[pipe]
            return
        if taker:
            message = f"{pipe} takes buffer id {number}, which has been held since {line_of(taker)}"
            message = f"deadlock: {message}" if is_own else message
            raise BreachError(Misuse(op, message, _before(op, _release(number, taker)), taker))
        self.held[number] = op
        if op.mode_number == 0:
            under, passed_on = self.unfinished[_UNDER, number], self.unfinished[_PASSED_ON, number]
            self._learn(pipe, passed_on & (under | self.on_pipe[pipe]))

    def require_free(self, op: Operation, flags: frozenset[FlagId]) -> None:
        for token, setter in self.held.items():
            if isinstance(token, FlagId) and token in flags:
                message = f"{flag_name(token)} is pending across '{op.name}', whose library call uses that id"
                raise BreachError(Misuse(op, message, _before(op, _release(token, setter)) + _OR_ANOTHER_ID, setter))

    def require_nothing_held(self, op: Operation) -> None:
        for token, setter in self.held.items():
            left = f"{flag_name(token)} is left set" if isinstance(token, FlagId) else f"buffer id {token} is left held"
            raise BreachError(Misuse(op, f"{left} at the return", _before(op, _release(token, setter)), setter))

    def _after_draining(self, pipe: Pipe) -> int:
        return self.unfinished[pipe] & ~self.on_pipe[pipe]

    def _learn(self, pipe: Pipe, still_unfinished: int) -> None:
        # The scalar unit issues all work, so all pipes wait with it.
        for learner in REAL_PIPES if pipe is Pipe.S else (pipe,):
            self.unfinished[learner] &= still_unfinished


_OR_ANOTHER_ID = ", or use another id"


def _before(op: Operation, text: str) -> str:
    return f"write {text} before {line_of(op)}"


def _release(token: Token, holder: Operation) -> str:
    if isinstance(token, FlagId):
        return _flag_op("wait", token, holder)
    assert isinstance(holder, BufferIdOp)
    return _buffer_op("rls", token, holder)


def _flag_op(action: str, flag: FlagId, partner: Operation) -> str:
    if has_computed_id(partner):
        return f"`pto.{action}_flag_dyn[<{flag.source}>, <{flag.target}>, ID]` with the id of {line_of(partner)}"
    return spelt(action, flag)


def _buffer_op(action: str, number: int, partner: BufferIdOp) -> str:
    if has_computed_id(partner):
        return f'`pto.{action}_buf_dyn "{partner.holder}", ID, 0` with the id of {line_of(partner)}'
    return f'`pto.{action}_buf "{partner.holder}", {number}, 0`'
