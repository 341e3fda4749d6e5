"""The pass that inserts synchronisation."""

from collections.abc import Iterator
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from ptoas.dialects.context import report
from ptoas.dialects.diagnostics import about
from ptoas.dialects.pto.base import arch_of
from ptoas.dialects.pto.effects import FlagId
from ptoas.dialects.pto.sync import pending_flags
from ptoas.dialects.pto.target import EVENT_IDS, REAL_PIPES, Space, usable_event_ids
from ptoas.lowering.analysis.byte_sets import Footprint, is_global
from ptoas.lowering.analysis.calls import CallGraph
from ptoas.lowering.sync.event_ids import Tenure, assign_event_ids
from ptoas.lowering.sync.functions import synchronise_functions
from ptoas.lowering.sync.hazards import Hazards
from ptoas.lowering.sync.inserter import SyncInserter
from ptoas.lowering.sync.placement import LONG_REACH, USUAL_REACH, Reach, place
from ptoas.lowering.sync.program import Callee, Flag, Node, Program, Touch
from ptoas.lowering.sync.writing import SyncWriter

RUNS_AHEAD = "pto.runs_ahead"
"""Marks a function for which -O2 has found that more event ids pay. Inserting its sync takes the mark off."""


@dataclass(frozen=True)
class InsertSync(SyncInserter):
    """Order every hazard between and within the pipes with flags and barriers."""

    name = "pto-insert-sync"
    event_ids: int = len(EVENT_IDS)
    """Only the ids below this are used."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        calls = CallGraph(op)
        held = calls.held_by_callers(pending_flags)

        def synchronise(function: FuncOp, programs: list[Program]) -> Callee:
            reach = USUAL_REACH if function.attributes.pop(RUNS_AHEAD, None) is None else LONG_REACH
            return _synchronise(ctx, programs, held[function], self.event_ids, reach)

        synchronise_functions(ctx, arch_of(op), calls, synchronise, unknown=_unknown_callee(), own_sync="flags")


def _unknown_callee() -> Callee:
    every_flag = (
        FlagId(source, target, event) for source in REAL_PIPES for target in REAL_PIPES for event in EVENT_IDS
    )
    return Callee(is_scalar=False, ends_idle=False, touches=(), flags=frozenset(every_flag))


def _synchronise(ctx: Context, programs: list[Program], held: frozenset[FlagId], limit: int, reach: Reach) -> Callee:
    """Each kind of core has pipes and flags of its own, so each program is settled alone."""
    writer = SyncWriter()
    for program in programs:
        writer.add(program, _settle(ctx, program, held, limit, reach))
    writer.write()
    steps = (step for program in programs for step in program.steps)
    return Callee(
        is_scalar=all(program.is_scalar for program in programs),
        ends_idle=True,
        touches=tuple(dict.fromkeys(_widened(touch) for step in steps for touch in step.touches)),
        flags=frozenset(writer.flags).union(*(used for program in programs for _, used in program.library_flags)),
    )


def _settle(ctx: Context, program: Program, held: frozenset[FlagId], limit: int, reach: Reach) -> list[Tenure]:
    hazards = Hazards(program)
    full_barriers: list[Node] = []
    while True:
        tenures = assign_event_ids(program, place(program, hazards, full_barriers, reach), held, limit)
        if not (unplaced := [tenure.flag for tenure in tenures if tenure.event is None]):
            return tenures
        for flag in _to_replace_with_barriers(unplaced):
            full_barriers.append(flag.waiter)
            setter = about(flag.set_at.node.op, "note", "set here")
            report(ctx, about(flag.waiter.op, "remark", _out_of_ids(flag, limit), setter))


def _widened(touch: Touch) -> Touch:
    memory = touch.footprint.memory
    return Touch(Footprint(Space.GM if is_global(memory) else memory), touch.role)


def _out_of_ids(flag: Flag, limit: int) -> str:
    count = sum(event < limit for event in usable_event_ids(flag.source, flag.target))
    return f"none of the {count} event ids from {flag.source} to {flag.target} is free: using pipe_barrier(PIPE_ALL)"


def _to_replace_with_barriers(unplaced: list[Flag]) -> Iterator[Flag]:
    """One barrier also serves the later flags that are in flight across it."""
    latest: dict[object, Node] = {}
    for flag in sorted(unplaced, key=lambda flag: flag.waiter.opens):
        barrier = latest.get(flag.waiter.parent)
        if barrier is None or (flag.loop is None and barrier.position <= flag.set_at.node.position):
            latest[flag.waiter.parent] = flag.waiter
            yield flag
