"""Random kernels get buffer ids, or barriers everywhere, and then run with no fault on a model of the pipes."""

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from ptoas.dialects.pto.barriers import BarrierOp
from ptoas.dialects.pto.buffer_ids import GetBufOp, RlsBufOp
from ptoas.dialects.pto.target import Pipe
from ptoas.lowering.proof.prove import ProveSync
from ptoas.lowering.sync import barriers, bufid, hazards, leftovers
from support.buffer_id_run import run_with_buffer_ids
from support.compiling import compile_text, parse
from support.machine import Fault
from support.programs import programs

pytestmark = pytest.mark.filterwarnings("ignore:Generating overly large repr")

ARGUMENTS = [(0, 0), (0, 3), (1, 4), (2, 1), (3, 0), (5, 5)]


def run(kernel, form):
    """Gives the synchronised module."""
    text = compile_text(kernel.text, arch=kernel.arch, insert_sync=True, sync_form=form, emit_ir=True)
    compiled = parse(text, kernel.arch)
    for numbers in ARGUMENTS:
        run_with_buffer_ids(compiled, kernel.arch, numbers)
    return compiled


@settings(max_examples=80)
@given(programs(arch="a5"), st.sampled_from([32, 32, 32, 3, 1, 0]))
def test_kernels_with_buffer_ids_run_without_fault(kernel, count):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bufid, "BUFFER_IDS", range(count))
        compiled = run(kernel, "bufid")
    assert all(op.buffer < count for op in compiled.walk() if isinstance(op, GetBufOp))


@settings(max_examples=25)
@given(
    programs(arch="a5", core="cube", menu=("load", "move", "multiply"), helpers=0)
    | programs(arch="a5", core="vector", menu=("load", "add", "copy"), helpers=0),
    st.sampled_from([32, 2]),
)
def test_buffer_ids_alone_order_two_queues_on_the_chip(kernel, count):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bufid, "BUFFER_IDS", range(count))
        barriers_written = [op for op in run(kernel, "bufid").walk() if isinstance(op, BarrierOp)]
    assert all(op.is_tail or op.drained.data is not Pipe.ALL for op in barriers_written)


@settings(max_examples=25)
@given(programs())
def test_kernels_with_barriers_everywhere_run_without_fault(kernel):
    run(kernel, "barriers")


def write_one_id_of_several(patch):
    bracket = bufid._bracket
    patch.setattr(bufid, "_bracket", lambda node, ids: bracket(node, ids[:1]))


def merge_ids_but_keep_each_get(patch):
    bracket = bufid._bracket
    patch.setattr(bufid, "_bracket", lambda node, ids: bracket(node, [0] * len(ids)))


def never_release(patch):
    patch.setattr(RlsBufOp, "of", lambda *_: BarrierOp.of(Pipe.ALL))


def ignore_back_edges(patch):
    patch.setattr(leftovers._Flow, "settle", lambda flow: flow._run(flow._program.body, flow._idle))


def ignore_earlier_iterations(patch):
    patch.setattr(hazards.Hazards, "across_iterations", lambda *_: False)


def rely_on_code_that_may_not_run(patch):
    def run_all(flow, node, state):
        for body in node.bodies * 2:
            state = flow._run(body, state)
        return state

    patch.setattr(leftovers._Flow, "_run_bodies", run_all)


def drop_barriers(patch, is_dropped):
    missing = leftovers._Flow._missing_barriers
    patch.setattr(
        leftovers._Flow,
        "_missing_barriers",
        lambda flow, node, state: [pipe for pipe in missing(flow, node, state) if not is_dropped(node.op.name, pipe)],
    )


def take_each_pipe_for_ordered(patch):
    drop_barriers(patch, lambda _, pipe: pipe is not Pipe.ALL)


def ignore_the_scalar_pipe(patch):
    drop_barriers(patch, lambda name, _: name == "pto.tgetval")


def return_without_waiting(patch):
    drop_barriers(patch, lambda name, _: name == "func.return")


def ignore_what_helpers_do(patch):
    patch.setattr(bufid, "_summary", lambda _: bufid._UNKNOWN_CALLEE._replace(is_scalar=True))


def take_any_earlier_barrier_for_enough(patch):
    patch.setattr(barriers, "_follows_full_barrier", lambda op, _: any(isinstance(x, BarrierOp) for x in op.parent.ops))


def focused(*menu, style="fixed", helpers=0):
    return programs(arch="a5", core="vector", menu=menu, style=style, helpers=helpers)


# sabotage: (the form of sync, the kernels among which it shows soonest, the fault)
SABOTAGES = {
    write_one_id_of_several: ("bufid", focused("load", "add"), "race"),
    merge_ids_but_keep_each_get: ("bufid", focused("load", "add"), "taken twice"),
    never_release: ("bufid", focused("load", "add"), "taken twice|left held"),
    ignore_back_edges: ("bufid", focused("store", "get_value", "load", style="rotating"), "race"),
    ignore_earlier_iterations: ("bufid", focused("store", "get_value", "load", style="rotating"), "race"),
    rely_on_code_that_may_not_run: ("bufid", focused("store", "barrier", style="guarded"), "race|in flight"),
    take_each_pipe_for_ordered: ("bufid", focused("store"), "on MTE3 .* and .* on MTE3"),
    ignore_the_scalar_pipe: ("bufid", focused("add", "get_value"), "and pto.tgetval on S"),
    return_without_waiting: ("bufid", focused("store"), "in flight at return"),
    ignore_what_helpers_do: ("bufid", focused("store", helpers=1), "race"),
    take_any_earlier_barrier_for_enough: ("barriers", focused("load", "add"), "race"),
}


@pytest.mark.parametrize("sabotage", SABOTAGES)
def test_the_property_fails_for_a_broken_pass(sabotage, monkeypatch):
    form, kernels, fault = SABOTAGES[sabotage]
    monkeypatch.setattr(ProveSync, "apply", lambda *_: None)  # It would stop the compile first.
    sabotage(monkeypatch)

    @settings(max_examples=2000, phases=[Phase.generate], report_multiple_bugs=False)
    @given(kernels)
    def search(kernel):
        run(kernel, form)

    with pytest.raises(Fault, match=fault):
        search()
