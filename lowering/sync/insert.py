"""The pass that inserts synchronisation."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from ptoas.dialects.context import report
from ptoas.dialects.diagnostics import about
from ptoas.dialects.pto.base import arch_of
from ptoas.dialects.pto.effects import FlagId
from ptoas.dialects.pto.sync import BarrierOp, FlagOp, SetFlagOp, WaitFlagOp, is_synchronised_by_hand
from ptoas.dialects.pto.target import EVENT_IDS, REAL_PIPES, Pipe, Space, usable_event_ids
from ptoas.lowering.analysis.calls import CallGraph
from ptoas.lowering.analysis.footprints import Footprint, Footprints, is_global
from ptoas.lowering.analysis.values import Values
from ptoas.lowering.sync.event_ids import Tenure, assign_event_ids
from ptoas.lowering.sync.hazards import Hazards
from ptoas.lowering.sync.placement import place
from ptoas.lowering.sync.program import Callee, Flag, Node, Program, Site, Slot, Touch


@dataclass(frozen=True)
class InsertSync(ModulePass):
    """Order every hazard between and within the pipes with flags and barriers."""

    name = "pto-insert-sync"
    event_ids: int = len(EVENT_IDS)

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        arch, calls = arch_of(op), CallGraph(op)
        callees: dict[FuncOp, Callee] = {}
        by_hand = {function for function in calls.callees_first if is_synchronised_by_hand(function)}
        held = _flags_of_callers(calls)
        for function in calls.callees_first:
            if function in by_hand:
                report(ctx, about(function, "remark", "has flags of its own, so it gets no automatic synchronisation"))
            if function in by_hand or function.is_declaration:
                callees[function] = _unknown_callee()
                continue
            footprints = Footprints(function, Values(), is_called=function in calls.called)
            program = Program(function, arch, footprints, calls, callees)
            callees[function] = _synchronise(ctx, program, held[function])
            if not callees[function].is_scalar and not by_hand.isdisjoint(calls.callers[function]):
                # An automatic caller brings all pipes to rest before the call. This one may not.
                Rewriter.insert_op(BarrierOp.of(Pipe.ALL), InsertPoint.at_start(function.body.block))


def _flags_of_callers(calls: CallGraph) -> dict[FuncOp, frozenset[FlagId]]:
    """For each function, the hand-written flags that may be pending while it runs."""
    held: dict[FuncOp, frozenset[FlagId]] = dict.fromkeys(calls.callees_first, frozenset())
    for function in reversed(calls.callees_first):
        if callees := calls.callees[function]:
            own = held[function].union(op.flag for op in function.walk() if isinstance(op, FlagOp))
            held |= {callee: held[callee] | own for callee in callees}
    return held


def _unknown_callee() -> Callee:
    every_flag = (
        FlagId(source, target, event) for source in REAL_PIPES for target in REAL_PIPES for event in EVENT_IDS
    )
    return Callee(is_scalar=False, ends_idle=False, touches=(), flags=frozenset(every_flag))


def _synchronise(ctx: Context, program: Program, held: frozenset[FlagId]) -> Callee:
    hazards = Hazards(program)
    full_barriers: list[Node] = []
    while True:
        tenures = assign_event_ids(program, place(program, hazards, full_barriers), held)
        if not (unplaced := [tenure.flag for tenure in tenures if tenure.event is None]):
            break
        for flag in _to_replace_with_barriers(unplaced):
            full_barriers.append(flag.waiter)
            report(
                ctx, about(flag.waiter.op, "remark", _out_of_ids(flag), about(flag.set_at.node.op, "note", "set here"))
            )
    flags = _write(program, tenures)
    return Callee(
        is_scalar=all(step.pipe is Pipe.S for step in program.steps),
        ends_idle=True,
        touches=tuple(dict.fromkeys(_widened(touch) for step in program.steps for touch in step.touches)),
        flags=flags.union(*(used for _, used in program.library_flags)),
    )


def _widened(touch: Touch) -> Touch:
    memory = touch.footprint.memory
    return Touch(Footprint(Space.GM if is_global(memory) else memory), touch.role)


def _out_of_ids(flag: Flag) -> str:
    count = len(usable_event_ids(flag.source, flag.target))
    return f"none of the {count} event ids from {flag.source} to {flag.target} is free: using pipe_barrier(PIPE_ALL)"


def _to_replace_with_barriers(unplaced: list[Flag]) -> Iterator[Flag]:
    """One barrier also serves the later flags that are in flight across it."""
    latest: dict[object, Node] = {}
    for flag in sorted(unplaced, key=lambda flag: flag.waiter.opens):
        barrier = latest.get(flag.waiter.parent)
        if barrier is None or (flag.loop is None and barrier.position <= flag.set_at.node.position):
            latest[flag.waiter.parent] = flag.waiter
            yield flag


def _write(program: Program, tenures: list[Tenure]) -> frozenset[FlagId]:
    """Puts the ops into the IR, and gives the flags that they use."""
    ops: dict[Site, list[Operation]] = defaultdict(list)
    used = set()
    for tenure in sorted(tenures, key=lambda tenure: tenure.flag.waiter.opens):
        flag = tenure.flag
        assert tenure.event is not None
        used.add(flag_id := FlagId(flag.source, flag.target, tenure.event))
        ops[tenure.begin].append(SetFlagOp.of(flag_id))
        ops[tenure.end].append(WaitFlagOp.of(flag_id))
        if flag.loop:
            ops[Site(flag.waiter, Slot.WAIT)].append(WaitFlagOp.of(flag_id))
            ops[flag.set_at].append(SetFlagOp.of(flag_id))
    for node in program.nodes:
        for pipe in node.barriers:
            ops[Site(node, Slot.BARRIER)].append(BarrierOp.of(pipe, tail=isinstance(node.op, ReturnOp)))
    for node in program.barrier_after:
        ops[Site(node, Slot.SET)].insert(0, BarrierOp.of(Pipe.ALL))
    for site in sorted(ops, key=lambda site: site.slot if site.slot < Slot.NODE else -site.slot):
        anchor = site.node.op
        for op in ops[site]:
            op.location = anchor.location
        Rewriter.insert_op(
            ops[site], InsertPoint.before(anchor) if site.slot < Slot.NODE else InsertPoint.after(anchor)
        )
    return frozenset(used)
