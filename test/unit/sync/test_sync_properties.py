"""Random kernels get synchronisation, and then run with no fault on a model of the pipes."""

import pytest
from hypothesis import Phase, given, settings

from ptoas.dialects.pto.barriers import BarrierOp
from ptoas.dialects.pto.effects import Kind
from ptoas.dialects.pto.flags import SetFlagOp, WaitFlagOp
from ptoas.dialects.pto.target import Pipe
from ptoas.lowering.analysis.byte_sets import Footprint
from ptoas.lowering.analysis.linear import Range
from ptoas.lowering.analysis.values import Values
from ptoas.lowering.proof.prove import ProveSync
from ptoas.lowering.sync import clocks, event_ids, functions, hazards, insert, merging, placement, program, writing
from support.compiling import compile_text, parse
from support.kernel_run import run_kernel
from support.machine import Fault
from support.programs import programs

# The text of a failing kernel is long, and wanted all the same.
pytestmark = pytest.mark.filterwarnings("ignore:Generating overly large repr")

ARGUMENTS = [(0, 0), (0, 3), (1, 4), (2, 1), (3, 0), (4, 2), (5, 5)]


def runs_without_fault(kernel):
    text = compile_text(kernel.text, arch=kernel.arch, insert_sync=True, emit_ir=True, event_ids=kernel.event_ids)
    compiled = parse(text, kernel.arch)
    for numbers in ARGUMENTS:
        run_kernel(compiled, kernel.arch, numbers)


@settings(max_examples=120)
@given(programs())
def test_synchronised_kernels_run_without_fault(kernel):
    runs_without_fault(kernel)


@settings(max_examples=40)
@given(programs(core="vector", menu=("load", "add_scalar", "get_value"), style="ringed", helpers=0))
def test_deep_pipelines_run_without_fault(kernel):
    runs_without_fault(kernel)


@settings(max_examples=25)
@given(programs(core="vector", menu=("load", "add_scalar", "get_value"), style="ringed", helpers=0))
def test_pipelines_with_the_long_reach_run_without_fault(kernel):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(insert, "USUAL_REACH", placement.LONG_REACH)
        runs_without_fault(kernel)


def ignore_earlier_iterations(patch):
    patch.setattr(hazards.Hazards, "across_iterations", lambda *_: False)


def look_back_only_one_iteration(patch):
    settle = placement._Walk.settle
    patch.setattr(placement._Walk, "settle", lambda walk: walk._distance >= 2 or settle(walk))


def take_addresses_for_the_same_in_each_iteration(patch):
    patch.setattr(Footprint, "earlier", lambda footprint, *_: footprint)


def rely_on_loops_that_may_not_run(patch):
    trips = Values.trips

    def at_least_once(values, loop):
        found = trips(values, loop)
        return found._replace(iterations=found.iterations._replace(low=1))

    patch.setattr(Values, "trips", at_least_once)


def rely_on_the_first_arm(patch):
    execute = clocks.Timeline._execute_bodies

    def always_taken(timeline, node, now, visit):
        if node.trips:
            return execute(timeline, node, now, visit)
        for body in node.bodies:
            for inner in body.nodes:
                timeline.execute(inner, now, visit)

    patch.setattr(clocks.Timeline, "_execute_bodies", always_taken)


def ignore_write_after_read(patch):
    contending = hazards._contending
    patch.setattr(hazards, "_contending", lambda *steps: [pair for pair in contending(*steps) if pair[0].writes])


def ignore_two_reads_of_acc(patch):
    contending = hazards._contending
    patch.setattr(
        hazards,
        "_contending",
        lambda *steps: [(old, new) for old, new in contending(*steps) if old.writes or new.writes],
    )


def ignore_strides(patch):
    may_overlap = Footprint.may_overlap
    patch.setattr(Footprint, "may_overlap", lambda *both: may_overlap(*(each._replace(repeats=()) for each in both)))


def take_v_for_ordered_on_a3(patch):
    patch.setattr(hazards, "runs_in_order", lambda arch, pipe: pipe in (Pipe.S, Pipe.V))


def let_short_tiles_stream(patch):
    patch.setattr(hazards, "STREAMING_BYTES", 0)


def take_stores_for_ordered(patch):
    ordered_with = hazards.Hazards._ordered_with
    patch.setattr(
        hazards.Hazards,
        "_ordered_with",
        lambda self, step: ordered_with(self, step._replace(kind=Kind.SIGNAL) if step.pipe is Pipe.MTE3 else step),
    )


def repeat_ids_when_they_run_out(patch):
    def assign(*arguments):
        tenures = event_ids.assign_event_ids(*arguments)
        for tenure in tenures:
            tenure.event = 1 if tenure.event is None else tenure.event
        return tenures

    patch.setattr(insert, "assign_event_ids", assign)
    patch.setattr(event_ids, "with_fewer_ids", lambda _: {})


def merge_flags_at_the_earlier_set(patch):
    merged = merging._merged

    def too_early(first, second):
        if flag := merged(first, second):
            flag.set_at = min(first.set_at, second.set_at, key=lambda site: site.order)
        return flag

    patch.setattr(merging, "_merged", too_early)


def run_one_more_iteration_ahead(patch):
    def assign(program, flags, *rest):
        for flag in flags:
            flag.lag += flag.lag > 1
        return event_ids.assign_event_ids(program, flags, *rest)

    patch.setattr(insert, "assign_event_ids", assign)


def forget_the_exit_of_a_while_loop(patch):
    gaps = writing._gaps
    patch.setattr(writing, "_gaps", lambda site: gaps(site)[:1])


def take_a_while_loop_for_one_iteration(patch):
    patch.setattr(program, "_AT_LEAST_ONCE", Range(1, 1))


def settle_both_cores_as_one(patch):
    patch.setattr(functions, "cores_of", lambda _: (None,))


def let_both_cores_run_the_sync_of_each(patch):
    patch.setattr(writing, "_for_their_cores", lambda by_core: [op for ops in by_core.values() for op in ops])


def use_reserved_ids(patch):
    patch.setattr(event_ids, "usable_event_ids", lambda *_: range(8))


def write_barriers_for_sets(patch):
    patch.setattr(SetFlagOp, "of", lambda _: BarrierOp.of(Pipe.ALL))


def write_barriers_for_waits(patch):
    patch.setattr(WaitFlagOp, "of", lambda _: BarrierOp.of(Pipe.ALL))


def ignore_flags_of_the_library(patch):
    colour = event_ids._colour
    patch.setattr(event_ids, "_colour", lambda tenures, usable: colour(tenures, {event: [] for event in usable}))


def ignore_what_helpers_touch(patch):
    patch.setattr(insert, "Callee", lambda **fields: program.Callee(**fields | {"touches": ()}))


def return_without_waiting(patch):
    patch.setattr(program, "QUEUED_PIPES", ())


def focused(*menu, core="vector", style="fixed", helpers=0):
    return programs(arch="a3", core=core, menu=menu, style=style, helpers=helpers, event_ids=8)


# sabotage: (the kernels among which it shows soonest, the fault)
SABOTAGES = {
    ignore_earlier_iterations: (focused("load", "store"), "race"),
    look_back_only_one_iteration: (focused("load", "get_value", style="ringed"), "race"),
    take_addresses_for_the_same_in_each_iteration: (focused("load", "get_value", style="rotating"), "race"),
    rely_on_loops_that_may_not_run: (focused("store", "barrier", style="guarded"), "race|in flight"),
    rely_on_the_first_arm: (focused("store", "barrier", style="guarded"), "race|in flight"),
    ignore_write_after_read: (focused("load", "store"), "WAR race"),
    ignore_two_reads_of_acc: (focused("store", "accumulate", core="cube"), "acc read race"),
    ignore_strides: (focused("load", "store"), "race"),
    take_v_for_ordered_on_a3: (focused("add"), "on V .* and .* on V"),
    let_short_tiles_stream: (focused("add"), "on V .* and .* on V"),
    take_stores_for_ordered: (focused("store"), "on MTE3 .* and .* on MTE3"),
    repeat_ids_when_they_run_out: (focused("burst"), "set twice"),
    merge_flags_at_the_earlier_set: (focused("burst"), "race"),
    run_one_more_iteration_ahead: (focused("load", "get_value", style="ringed"), "race"),
    forget_the_exit_of_a_while_loop: (focused("load", "store", style="while"), "deadlock"),
    take_a_while_loop_for_one_iteration: (focused("load", "store", style="while"), "race"),
    settle_both_cores_as_one: (focused("load", "add", core="both"), "deadlock|left set|race|of this core"),
    let_both_cores_run_the_sync_of_each: (focused("load", "add", core="both"), "deadlock|set twice|of this core"),
    use_reserved_ids: (focused("add", "get_value"), "reserved"),
    write_barriers_for_sets: (focused("load", "add"), "deadlock"),
    write_barriers_for_waits: (focused("load", "add"), "left set|set twice"),
    ignore_flags_of_the_library: (focused("burst", "put"), "pending across a library call"),
    ignore_what_helpers_touch: (focused("store", helpers=1), "race"),
    return_without_waiting: (focused("store"), "in flight at return"),
}


@pytest.mark.parametrize("sabotage", SABOTAGES)
def test_the_property_fails_for_a_broken_inserter(sabotage, monkeypatch):
    kernels, fault = SABOTAGES[sabotage]
    monkeypatch.setattr(ProveSync, "apply", lambda *_: None)  # It would stop the compile first.
    sabotage(monkeypatch)
    search = settings(max_examples=2000, phases=[Phase.generate], report_multiple_bugs=False)
    with pytest.raises(Fault, match=fault):
        search(given(kernels)(runs_without_fault))()
