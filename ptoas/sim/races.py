"""Finds the races of one run: two accesses to a byte, one of them a write, that nothing orders.

It is a second opinion on the passes that insert and prove sync, so it takes nothing from them.
"""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple
from weakref import WeakKeyDictionary

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ptoas.dialects.diagnostics import CompileError, about, op_error
from ptoas.dialects.pto.attributes import AtomicTypeAttr
from ptoas.dialects.pto.base import PTOOp, arch_of
from ptoas.dialects.pto.comm import SignalOp
from ptoas.dialects.pto.effects import Kind, Role
from ptoas.dialects.pto.tables import ScatterAtomicOpAttr
from ptoas.dialects.pto.target import STORING_PIPES, STREAMING_BYTES, Pipe, Space, runs_in_order
from ptoas.sim.elements import Array
from ptoas.sim.events import CoreId, Observer, Signal, Work
from ptoas.sim.history import READ, WRITE, History, Site, Step
from ptoas.sim.memory import Memory, Region
from ptoas.sim.ordering import PIPE_NUMBERS, Clock, CoreClocks
from ptoas.sim.overlap import Bytes, offsets


class RaceDetector(Observer):
    """Raises `CompileError` at the first race."""

    def __init__(self, entry: FuncOp) -> None:
        self._arch = arch_of(entry)
        self._cores: dict[CoreId, CoreClocks] = {}
        self._last_stores: dict[CoreClocks, dict[Pipe, Step]] = {}
        self._memories: WeakKeyDictionary[Memory, History] = WeakKeyDictionary()
        self._atomics: dict[Operation, str | None] = {}
        self._flushes: dict[Operation, bool] = {}
        self._time = count()

    def _core(self, identity: CoreId) -> CoreClocks:
        if (core := self._cores.get(identity)) is None:
            core = self._cores[identity] = CoreClocks(identity)
            self._last_stores[core] = {}
        return core

    def on_post(self, signal: Signal) -> None:
        core = self._core(signal.core)
        signal.marks[self] = _Posted(core, core.drained(signal.pipe))

    def on_await(self, core: CoreId, op: Operation, pipe: Pipe, signal: Signal) -> None:
        clocks, posted = self._core(core), signal.marks[self]
        assert isinstance(posted, _Posted)
        clocks.learn(pipe, clocks.received(*posted))

    def on_return(self, core: CoreId, function: FuncOp) -> None:
        if function not in self._flushes:
            ops = (op for op in function.walk() if isinstance(op, PTOOp))
            self._flushes[function] = any(op.stores_through_cache(self._arch) for op in ops)
        if self._flushes[function]:  # The C++ drains every pipe before it flushes the data cache.
            self._core(core).barrier(Pipe.ALL)

    def on_finish(self, core: CoreId, op: Operation) -> None:
        self._require_stores_done(self._core(core), op, "the kernel returns")

    def on_work(self, work: Work) -> None:
        core, phase = self._core(work.core), work.phase
        if phase.kind is Kind.BARRIER:
            core.barrier(phase.pipe)
            return
        if isinstance(work.op, PTOOp) and work.op.PUBLISHES:
            self._require_stores_done(core, work.op, "other cores are told of it")
        if work.touches:
            self._check_and_keep(core, work)
        if phase.awaited_by:
            core.learn(phase.awaited_by, core.drained(phase.pipe))

    def _require_stores_done(self, core: CoreClocks, op: Operation, when: str) -> None:
        for pipe, store in self._last_stores[core].items():
            if store.number > core.known_to(Pipe.S).own[PIPE_NUMBERS[pipe]]:
                mend = f"a pto.barrier <{Pipe.ALL}>, or a flag from {pipe} to {Pipe.S}, must come between them"
                message = f"is still in flight on {pipe} when {when}{_at_line(op)}; {mend}"
                raise op_error(store.op, message, about(op, "note", f"{when} here"))

    def _sites(self, work: Work) -> Iterator[tuple[Site, Region]]:
        if work.op not in self._atomics:
            self._atomics[work.op] = _atomic_operation(work.op)
        atomic = work.atomic or self._atomics[work.op]
        updated = {region.memory for region, role in work.touches if role is Role.WRITE} if atomic else ()
        for region, role in work.touches:
            memory, use = region.memory, READ if role is Role.READ else WRITE
            if atomic and memory.space is Space.GM and memory in updated:
                use = atomic
            if (history := self._memories.get(memory)) is None:
                history = self._memories[memory] = History(memory.space)
            yield history.site(Bytes.of(region), use), region

    def _check_and_keep(self, core: CoreClocks, work: Work) -> None:
        pipe, sites = work.phase.pipe, dict(self._sites(work))
        streams = pipe is Pipe.V and work.phase.kind is Kind.STREAM
        streams = streams and all(role is not Role.SCRATCH for _, role in work.touches)
        streamed = _long_written_run(list(sites)) if streams else None
        time = next(self._time)
        step = Step(core, pipe, core.issue(pipe), work.op, work.run, work.phase.kind, work.trips, time, streamed)
        for site, region in sites.items():
            if site.use == WRITE and (changed := work.changed.get(region)) is not None:
                if changed.any():
                    site.agreeing.clear()
                site.agreeing.setdefault(core, time)
        known = core.known_to(pipe)
        read = {site.where for site in sites if site.use == READ} if streams else set()
        for site, region in sites.items():
            for rival in site.rivals:
                for old in rival.last.values():
                    counts = known.own if old.core is core else known.others.get(old.core)
                    if counts and counts[PIPE_NUMBERS[old.pipe]] >= old.number:
                        continue
                    if old.core is core:
                        is_harmless = self._is_ordered_anyway(old, rival, step, site, read)
                    else:
                        is_harmless = _is_harmless_between_cores(old, rival, step, site, region, work)
                    if not is_harmless:
                        raise _race(old, rival, step, site, region.memory)
        for site in sites:
            site.keep(step)
        for memory in {region.memory for region in sites.values()}:
            self._memories[memory].sweep()
        if pipe in STORING_PIPES:
            self._last_stores[core][pipe] = step

    def _is_ordered_anyway(self, old: Step, rival: Site, new: Step, site: Site, read: set[Bytes]) -> bool:
        """Whether two steps of a core need no flag or barrier. `read` is what the new one streams through."""
        if old.run == new.run:  # The library orders the phases of one call.
            return True
        if old.pipe is not new.pipe:
            return False
        if runs_in_order(self._arch, new.pipe) or rival.use == site.use == READ or old.kind is new.kind is Kind.LOAD:
            return True
        if not (old.streamed == rival.where == site.where and site.where in read):
            return False
        trips = dict(old.trips)
        return all(trips.get(loop, trip) == trip for loop, trip in new.trips)


class _Posted(NamedTuple):
    sender: CoreClocks
    clock: Clock


def _atomic_operation(op: Operation) -> str | None:
    """Stores that combine by one operation give the same in any order, but for rounding."""
    for value in op.properties.values():
        if isinstance(value, AtomicTypeAttr | ScatterAtomicOpAttr) and "none" not in value.data:
            return value.data.removeprefix("atomic_")
    return None


def _long_written_run(sites: list[Site]) -> Bytes | None:
    written = [site for site in sites if site.use != READ]
    if len(written) == 1 and not (form := written[0].where.form).axes and form.length >= STREAMING_BYTES:
        return written[0].where
    return None


def _is_harmless_between_cores(old: Step, rival: Site, new: Step, site: Site, region: Region, work: Work) -> bool:
    """Signals are made to be shared. So, in effect, are bytes in which the cores store the same values."""
    if isinstance(old.op, SignalOp) or isinstance(new.op, SignalOp):
        return True
    if rival.use == site.use == WRITE:
        changed = work.changed.get(region)
        return changed is not None and not _changes(rival.where, region, changed)
    if READ not in (rival.use, site.use):
        return False
    # A core may read back what it has stored itself, while another stores the same.
    reader, writer, written = (new, old, rival) if site.use == READ else (old, new, site)
    return writer.core in written.agreeing and written.agreeing.get(reader.core, reader.time) < reader.time


def _changes(where: Bytes, region: Region, changed: Array) -> bool:
    if not changed.any():
        return False
    starts = region.start + offsets(tuple(zip(region.strides, region.shape, strict=True)))[changed.ravel()]
    return bool(where.meets(starts, region.item).any())


def _at_line(op: Operation) -> str:
    position = about(op, "note", "").position
    return f" at line {position.line}" if position else ""


def _race(old: Step, rival: Site, new: Step, site: Site, memory: Memory) -> CompileError:
    shared = site.where.shared_with(rival.where)
    assert shared is not None
    (first, later), (first_verb, later_verb) = zip(*map(_words, (rival, site)), strict=True)
    first_place, later_place = (
        f"{step.pipe}" if old.core is new.core else f"{step.pipe} of {step.core.id}" for step in (old, new)
    )
    if old.core is not new.core:
        mend = "give the cores bytes of their own, or order them with a queue, a signal or pto.syncall"
    elif old.pipe is new.pipe:
        mend = f"a pto.barrier <{new.pipe}> between them would order them"
    else:
        mend = f"a flag from {old.pipe} to {new.pipe} between them would order them"
    message = (
        f"has a {later}-after-{first} race: it {later_verb} bytes {shared[0]} to {shared[1] - 1} of {memory.name} "
        f"on {later_place}, which '{old.op.name}'{_at_line(old.op)} {first_verb} on {first_place}; {mend}"
    )
    return op_error(new.op, message, about(old.op, "note", f"the earlier {first} is here"))


def _words(site: Site) -> tuple[str, str]:
    return (READ, "reads") if site.use == READ else (WRITE, "writes")
