"""The counters through which cores signal each other. Queues and `pto.sync.set` use the same ones."""

from collections import defaultdict, deque
from collections.abc import Hashable, Sequence

from ptoas.dialects.pto.attributes import KernelKind
from ptoas.dialects.pto.cross_core import ALL_BLOCKS, ONE_BLOCK
from ptoas.dialects.pto.target import CROSS_CORE_FLAGS, Pipe
from ptoas.sim.core import Core
from ptoas.sim.events import CoreId, Signal

Message = Sequence[Signal]
"""One step of a counter. It has a signal from each core that had to set it."""


class Counters:
    """One core's."""

    def __init__(self) -> None:
        self.of_chip: dict[int, deque[Message]] = defaultdict(deque)
        """Those that the chip's scheduler, FFTS, counts."""
        self.of_block: dict[int, deque[Message]] = defaultdict(deque)
        """a5's wires between a cube core and its vector cores."""
        self.steps = 0
        """How many sets and waits the core has run."""


class _Gathering:
    """Signals that count only once every core of some set has sent one."""

    def __init__(self) -> None:
        self._sent: dict[Hashable, dict[CoreId, deque[Signal]]] = {}

    def add(self, key: Hashable, signal: Signal, senders: int) -> Message | None:
        sent = self._sent.setdefault(key, {})
        sent.setdefault(signal.core, deque()).append(signal)
        if len(sent) < senders:
            return None
        message = [signals.popleft() for signals in sent.values()]
        self._sent[key] = {core: signals for core, signals in sent.items() if signals}
        if not self._sent[key]:
            del self._sent[key]
        return message


def _cores(core: Core, kind: KernelKind | None, block: int) -> list[Core]:
    launch = core.launch
    return [launch.core(CoreId(block, kind, subblock)) for subblock in range(launch.cores_of_block.get(kind, 0))]


def set_through_chip(core: Core, pipe: Pipe, event: int, mode: int = ONE_BLOCK) -> None:
    """Mode 0 joins all cores of one kind, mode 1 a block's vector cores, and mode 2 those with their cube core."""
    launch, (block, kind, _) = core.launch, core.id
    core.state(Counters).steps += 1
    senders = launch.cores_of_block[kind] * (launch.settings.blocks if mode == ALL_BLOCKS else 1)
    key = mode, event, kind, None if mode == ALL_BLOCKS else block
    if message := launch.state(_Gathering).add(key, core.post(pipe), senders):
        if mode == ONE_BLOCK:
            kind = KernelKind.Vector if kind is KernelKind.Cube else KernelKind.Cube
        for each in list(launch.running) if mode == ALL_BLOCKS else [block]:
            for receiver in _cores(core, kind, each):
                receiver.state(Counters).of_chip[event].append(message)


def wait_through_chip(core: Core, event: int, what: str) -> None:
    _take(core, Pipe.S, core.state(Counters).of_chip[event], what)


def set_in_block(core: Core, pipe: Pipe, event: int) -> None:
    """The cube core's ids from 16 up stand for its second vector core."""
    core.state(Counters).steps += 1
    signal, launch = core.post(pipe), core.launch
    if core.id.kind is KernelKind.Cube:
        subblock, event = divmod(event, CROSS_CORE_FLAGS)
        launch.partner(core, KernelKind.Vector, subblock).state(Counters).of_block[event].append([signal])
    else:
        event += CROSS_CORE_FLAGS * core.id.subblock
        launch.partner(core, KernelKind.Cube).state(Counters).of_block[event].append([signal])


def wait_in_block(core: Core, pipe: Pipe, event: int, what: str) -> None:
    _take(core, pipe, core.state(Counters).of_block[event], what)


def _take(core: Core, pipe: Pipe, counter: deque[Message], what: str) -> None:
    core.state(Counters).steps += 1
    core.launch.scheduler.wait(core, counter.__len__, what)
    for signal in counter.popleft():
        core.await_signal(pipe, signal)
