"""The cost model and the timeline, against times worked out by hand."""

from itertools import pairwise
from pathlib import Path

import pytest

from ptoas.dialects.pto.target import Pipe
from ptoas.sim.timeline import Activity, Spent
from support.reporting import ADD, LOAD, STORE, flag, kernel, loop, recorded

SAMPLES = Path(__file__).parents[3] / "samples"


def work(timeline):
    return [step for step in timeline.steps if step.activity is Activity.WORK]


def times(*ops, **options):
    return [(step.start, step.end, step.complete) for step in work(recorded(kernel(*ops), **options).timeline)]


def costs(text, **options):
    steps = work(recorded(text, **options).timeline)
    return {(each.op.name, each.end - each.start, each.complete - each.end) for each in steps}


@pytest.mark.parametrize(
    ("op", "busy", "latency"),
    [
        (LOAD, 140, 214),
        (STORE, 75, 107),
        (ADD, 64, 24),
        (ADD.replace("tadd", "tdiv"), 128, 30),
        ("pto.texp ins(%a : !tile) outs(%b_1 : !tile)", 64, 31),
        ("pto.tmov ins(%a : !tile) outs(%b_1 : !tile)", 32, 24),
    ],
)
def test_an_op_starts_after_its_issue_and_takes_its_cost(op, busy, latency):
    assert times(op) == [(1, 1 + busy, 1 + busy + latency)]


def test_only_the_valid_region_is_paid_for():
    narrow = "!pto.tile_buf<vec, 16x128xf32, valid=3x128>"
    ops = f"%t = pto.alloc_tile addr = %low : {narrow}", f"pto.tabs ins(%t : {narrow}) outs(%t : {narrow})"
    assert times(*ops) == [(1, 1 + 6, 1 + 6 + 29)]


def test_each_path_of_the_cube_has_its_own_rate():
    assert costs((SAMPLES / "matmul.pto").read_text()) == {
        ("pto.tload", 105, 214),
        ("pto.tmov", 32, 10),
        ("pto.tmov", 64, 10),
        ("pto.tmatmul", 4 * 4 * 4, 6),
        ("pto.tmatmul.acc", 4 * 4 * 4, 6),
        ("pto.tstore", 202, 100),
    }


def test_a_product_of_f32_counts_its_narrower_boxes_twice():
    text = (SAMPLES / "matmul.pto").read_text().replace("f16", "f32").replace("8192", "16384")
    assert ("pto.tmatmul", 4 * 4 * 8 * 2, 6) in costs(text)


def test_pipes_overlap_and_one_pipe_hides_its_own_latency():
    assert times(LOAD, ADD, LOAD) == [(1, 141, 355), (2, 66, 90), (141, 281, 495)]


def test_a_flag_waits_for_the_latency_and_holds_only_its_target():
    assert times(LOAD, *flag("MTE2", "V"), ADD, STORE, LOAD)[1:] == [(356, 420, 444), (5, 80, 187), (141, 281, 495)]


def test_a_wait_on_the_scalar_pipe_holds_all_later_issue():
    assert times(LOAD, *flag("MTE2", "S"), STORE)[1][0] == 357


def test_order_passes_along_a_chain_of_flags():
    assert times(LOAD, *flag("MTE2", "V"), *flag("V", "MTE3"), STORE)[1][0] == 357


def test_a_barrier_drains_its_pipe_or_all():
    assert [start for start, _, _ in times(LOAD, ADD, "pto.barrier <PIPE_V>", ADD, STORE)] == [1, 2, 91, 5]
    assert times(LOAD, "pto.barrier <PIPE_ALL>", ADD)[1][0] == 357


def test_a_wait_records_its_stall_and_its_flag():
    _, post, wait = recorded(kernel(LOAD, *flag("MTE2", "V"))).timeline.steps
    assert (wait.pipe, wait.start, wait.end, wait.post) == (Pipe.V, 3, 356, post)


def test_the_critical_path_leaves_out_what_has_slack():
    timeline = recorded(kernel(LOAD, STORE, *flag("MTE2", "V"), ADD)).timeline
    path = [each for each in timeline.critical_path() if each.spent is not Spent.OVERHEAD]
    assert [(each.step.op.name, each.end - each.start) for each in path] == [
        ("pto.tload", 140),
        ("pto.tload", 214),
        ("pto.tadd", 64),
        ("pto.tadd", 24),
    ]
    assert timeline.cycles == 444


@pytest.mark.parametrize("sample", ["softmax", "ping_pong", "cube_vector"])
def test_the_critical_path_covers_the_run_with_no_gap(sample):
    timeline = recorded((SAMPLES / f"{sample}.pto").read_text(), insert_sync=True).timeline
    path = timeline.critical_path()
    assert (path[0].start, path[-1].end) == (0, max(step.complete for step in timeline.steps))
    assert all(first.end == second.start for first, second in pairwise(path))


def test_a_queue_carries_time_from_core_to_core():
    timeline = recorded((SAMPLES / "cube_vector.pto").read_text(), insert_sync=True).timeline
    (push,), pops = ([step for step in work(timeline) if step.op.name == name] for name in ("pto.tpush", "pto.tpop"))
    assert len(pops) == 2 and all(push.complete < pop.start < push.complete + 5 for pop in pops)
    assert len({each.step.core for each in timeline.critical_path()}) == 2


def test_blocks_run_side_by_side():
    assert list(recorded(kernel(*loop(LOAD)), 2, blocks=3).timeline.finishes().values()) == [495] * 3
