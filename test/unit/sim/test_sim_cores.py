"""Blocks and their cores: who runs, who waits for whom, and loops that poll."""

import signal
import threading

import numpy as np
import pytest

from ptoas.sim.events import Observer
from ptoas.sim.launch import Settings
from ptoas.sim.scheduler import MOST_BLOCKS_AT_ONCE
from support.simulating import run_error, run_text

PRELUDE = """
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %block = pto.get_block_idx
  %blocks = pto.get_block_num
  %half = pto.get_subblock_idx
  %halves = pto.get_subblock_num
  %b = arith.index_cast %block : i64 to index
  %h = arith.index_cast %half : i64 to index
  pto.set_ffts %m : !pto.ptr<i64>
"""
HARD_BARRIER = "pto.syncall() mode = #pto.sync_all_mode<hard>, core_type = #pto.sync_core_type<{}>"


def function(body, kind="vector", name="k", parameters=""):
    attributes = f"attributes {{pto.kernel_kind = #pto.kernel_kind<{kind}>}}" if kind else ""
    return f"func.func @{name}(%m: !pto.ptr<i64>{parameters}) {attributes} {{{PRELUDE}{body}\n return\n}}\n"


def mixed(cube, vector):
    return function(f"pto.section.cube {{\n{cube}\n}}\npto.section.vector {{\n{vector}\n}}", kind=None)


def put(value, at):
    return f"pto.store_scalar %{value}, %m[%{at}] : !pto.ptr<i64>, i64\n"


def get(value, at):
    return f"%{value} = pto.load_scalar %m[%{at}] : !pto.ptr<i64> -> i64\n"


def digits(at):
    """Stores the core's four indices as the digits of one number."""
    return f"""
      %ten = arith.constant 10 : i64
      %d0 = arith.muli %block, %ten : i64
      %d1 = arith.addi %d0, %blocks : i64
      %d2 = arith.muli %d1, %ten : i64
      %d3 = arith.addi %d2, %half : i64
      %d4 = arith.muli %d3, %ten : i64
      %d5 = arith.addi %d4, %halves : i64
      {put("d5", at)}"""


def memory_after(text, size, *scalars, blocks=1, races=False, **keywords):
    memory = np.zeros(size, np.int64)
    assert run_text(text, memory, *scalars, settings=Settings(blocks, races=races), **keywords) == []
    return memory.tolist()


class Census(Observer):
    def __init__(self):
        self.most_threads = self.most_blocks = 0

    def on_start(self, core):
        self.most_threads = max(self.most_threads, threading.active_count())
        self.most_blocks = max(self.most_blocks, len(core.launch.running))


@pytest.mark.parametrize("kind", ["vector", "cube", None])
def test_a_plain_kernel_has_one_core_a_block_and_needs_no_thread(kind):
    census = Census()
    assert memory_after(function(digits("b"), kind), 3, blocks=3, observers=[census]) == [301, 1301, 2301]
    assert (census.most_threads, census.most_blocks) == (threading.active_count(), 1)


def test_a_mixed_kernel_has_a_cube_core_and_two_vector_cores():
    place = "%c3 = arith.constant 3 : index\n %first = arith.muli %b, %c3 : index\n"
    cube = place + "%at = arith.addi %first, %c2 : index" + digits("at")
    vector = place + "%at = arith.addi %first, %h : index" + digits("at")
    assert memory_after(mixed(cube, vector), 6, blocks=2) == [202, 212, 201, 1202, 1212, 1201]


def test_every_core_runs_what_is_outside_sections_and_only_callees_of_its_kind():
    count = get("n", "{}") + "%more = arith.addi %n, %one : i64\n" + put("more", "{}")
    callees = function(count.format("c1", "c1"), "cube", "c") + function(count.format("c2", "c2"), "vector", "v")
    calls = "".join(f"func.call @{name}(%m) : (!pto.ptr<i64>) -> ()\n" for name in "cv")
    assert memory_after(callees + function(calls + count.format("c0", "c0"), None), 3) == [3, 1, 2]


def test_a_vector_op_outside_sections_cannot_be_built_for_the_cube_core():
    tile = "!pto.tile_buf<vec, 8x8xf32>"
    body = f"%t = pto.alloc_tile : {tile}\n pto.tabs ins(%t : {tile}) outs(%t : {tile})\n"
    error = run_error(function(body + f"pto.section.cube {{ {put('one', 'c0')} }}", None), None)
    assert "'pto.tabs' op uses PIPE_V, which a cube core does not have" in error.message


# The vector cores store, then the cube core adds what they stored.
ASKS = put("halves", "h") + "pto.sync.set <PIPE_S>, 3\n"
ANSWERS = "pto.sync.wait <PIPE_S>, 3\n" + get("x", "c0") + get("y", "c1") + "%s = arith.addi %x, %y : i64\n"
ANSWERS += put("s", "c2")


@pytest.mark.parametrize("entry", [None, "k_aic", "k_aiv"])
def test_functions_that_signal_each_other_run_as_a_group(entry):
    text = function(ASKS, "vector", "k_aiv") + function(ANSWERS, "cube", "k_aic")
    assert memory_after(text, 3, entry=entry, races=True) == [2, 2, 4]


@pytest.mark.parametrize(("entry", "scalars"), [(None, ()), ("k_aiv", (0,))])
def test_a_parameter_that_only_the_vector_function_has_is_its_cores_number(entry, scalars):
    vector = "%n = arith.addi %lane, %one : i64\n" + ASKS.replace("%halves", "%n")
    text = function(ANSWERS, "cube", "k_aic") + function(vector, "vector", "k_aiv", ", %lane: i64")
    assert memory_after(text, 3, *scalars, entry=entry) == [1, 2, 3]


def test_a_peer_is_told_from_others_by_its_name_or_not_at_all():
    others = function(ASKS.replace("%halves", "%one"), "vector", "mlp_aiv") + function(ASKS, "vector", "qk_aiv")
    assert memory_after(others + function(ANSWERS, "cube", "qk_aic"), 3, entry="qk_aic") == [2, 2, 4]
    assert "several possible peers" in run_error(others + function(ANSWERS, "cube", "z"), None, entry="z").message
    assert "say which function" in run_error(others, None).message
    unlike = function(ASKS, "vector", "v", ", %f: f32") + function(ANSWERS, "cube", "c")
    assert "other parameters than its peer" in run_error(unlike, None, entry="c").message


def test_on_a5_the_cube_core_addresses_each_vector_core_by_itself():
    cube = "pto.wait_intra_block <PIPE_S>, 18\n" + get("x", "c1") + put("x", "c2")
    vector = put("halves", "h") + "pto.set_intra_block <PIPE_S>, 2"
    assert memory_after(mixed(cube, vector), 3, arch="a5", races=True) == [2, 2, 2]
    error = run_error(mixed("pto.set_intra_block <PIPE_S>, 2", "pto.wait_intra_block <PIPE_S>, 2"), None, arch="a5")
    assert "deadlock: vector core 1 of block 0 waits for the cross-core event 2" in error.message


def test_mode_1_joins_the_vector_cores_of_a_block():
    vector = put("halves", "h") + "pto.sync.set <PIPE_S>, 1 {ffts_mode = 1 : i32}\n pto.sync.wait <PIPE_S>, 1\n"
    vector += "%other = arith.subi %c1, %h : index\n %at = arith.addi %h, %c2 : index\n" + get("x", "other")
    assert memory_after(mixed(get("y", "c0") + put("y", "c0"), vector + put("x", "at")), 4) == [2, 2, 2, 2]


def test_a_deadlock_names_what_each_core_waits_for():
    error = run_error(text := mixed("pto.sync.wait <PIPE_S>, 4", "pto.sync.wait <PIPE_S>, 5"), None)
    assert "deadlock: cube core of block 0 waits for the cross-core event 4" in error.message
    assert "sync.wait <PIPE_S>, 4" in text.splitlines()[error.position.line - 1]
    waits = [f"vector core {each} of block 0 waits for the cross-core event 5" for each in (0, 1)]
    assert [note.message for note in error.notes] == waits


def test_an_event_id_is_checked_when_it_is_computed():
    body = "%id = arith.index_cast %n : i64 to index\n pto.sync.set <PIPE_S>, %id"
    assert "event id 16" in run_error(function(body, parameters=", %n: i64"), None, 16).message


def rotation(barrier):
    """Each block stores its number, and then copies that of the next."""
    return f"""
      {put("block", "b")} {barrier}
      %n = arith.index_cast %blocks : i64 to index
      %next = arith.addi %b, %c1 : index
      %from = arith.remui %next, %n : index
      {get("x", "from")} {barrier} {put("x", "b")}"""


@pytest.mark.parametrize(
    "barrier",
    [HARD_BARRIER.format("aiv_only"), "pto.set_cross_block <PIPE_S>, 0\n pto.wait_cross_block <PIPE_S>, 0\n"],
)
def test_a_barrier_orders_all_blocks(barrier):
    assert memory_after(function(rotation(barrier)), 4, blocks=4, races=True) == [1, 2, 3, 0]


def test_a_soft_barrier_counts_in_its_workspace():
    barrier = HARD_BARRIER.format("aiv_only").replace("hard", "soft").replace("()", "(%w : !pto.ptr<i32>)")
    text, workspace = function(rotation(barrier), parameters=", %w: !pto.ptr<i32>"), np.zeros(16, np.int32)
    assert memory_after(text, 3, workspace, blocks=3, races=True) == [1, 2, 0]
    assert workspace[0] == 6


def test_a_barrier_of_both_kinds_needs_both():
    barrier = HARD_BARRIER.format("mix") + "\n"
    cube, vector = barrier + get("x", "c1") + put("x", "c2"), put("halves", "h") + barrier
    assert memory_after(mixed(cube, vector), 3, races=True) == [2, 2, 2]
    assert "waits for cube cores" in run_error(function(vector), None).message


def test_blocks_start_only_when_needed():
    census = Census()
    assert memory_after(mixed(ANSWERS, ASKS), 3, blocks=300, observers=[census]) == [2, 2, 4]
    assert census.most_blocks == 1


def test_more_blocks_than_run_at_once_cannot_all_meet():
    threads, settings = threading.active_count(), Settings(MOST_BLOCKS_AT_ONCE + 1)
    error = run_error(function(HARD_BARRIER.format("aiv_only")), None, settings=settings)
    assert "deadlock" in error.message and "later blocks have not started" in error.notes[-1].message
    assert threading.active_count() == threads


def test_an_error_on_one_core_stops_those_that_wait():
    threads, error = threading.active_count(), run_error(mixed(ANSWERS, ASKS), np.zeros(1, np.int64))
    assert "writes out of bounds" in error.message and "vector core 1" in error.message
    assert threading.active_count() == threads


def test_ctrl_c_stops_a_core_on_another_thread():
    class Interrupter(Observer):
        def on_start(self, core):
            if threading.current_thread() is not threading.main_thread():
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    endless = f"%far = arith.constant {1 << 60} : index\n scf.for %i = %c0 to %far step %c1 {{ {put('one', 'c0')} }}"
    threads, handler = threading.active_count(), signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            run_text(mixed(ANSWERS, endless), None, observers=[Interrupter()])
    finally:
        signal.signal(signal.SIGINT, handler)
    assert threading.active_count() == threads


def poll(each_trip="", limit=None):
    """Counts its trips until m[0] is not 0, or the count is at the limit."""
    within = f"%limit = arith.constant {limit} : i64\n %early = arith.cmpi slt, %n, %limit : i64\n"
    return f"""
      %trips = scf.while (%n = %zero) : (i64) -> i64 {{
        {get("seen", "c0")}
        %unset = arith.cmpi eq, %seen, %zero : i64
        {within + "%on = arith.andi %unset, %early : i1" if limit else ""}
        scf.condition(%{"on" if limit else "unset"}) %n : i64
      }} do {{
      ^bb0(%done: i64):
        {each_trip}
        %more = arith.addi %done, %one : i64
        scf.yield %more : i64
      }}
    """


@pytest.mark.parametrize("loop", [poll(), poll(put("one", "c2")), poll(put("done", "c2")), poll(limit=1 << 40)])
def test_a_loop_that_polls_lets_later_blocks_run(loop):
    body = f"""
      %is_last = arith.cmpi eq, %b, %c2 : index
      scf.if %is_last {{ {put("blocks", "c0")} }} else {{ {loop} {get("x", "c0")} {put("x", "c1")} }}"""
    assert memory_after(function(body), 3, blocks=3)[:2] == [3, 3]


@pytest.mark.parametrize("each_trip", ["", put("one", "c2")])
def test_loops_that_poll_in_vain_are_a_deadlock(each_trip):
    error = run_error(function(poll(each_trip)), np.zeros(3, np.int64), settings=Settings(2))
    assert "'scf.while' op is in a deadlock" in error.message and len(error.notes) == 1


def test_a_loop_may_give_up_polling_or_count_in_memory():
    assert memory_after(function(poll(limit=200) + put("trips", "c1")), 2) == [0, 200]
    count = get("old", "c1") + "%new = arith.addi %old, %one : i64\n %top = arith.constant 100 : i64\n"
    count += "%is_up = arith.divsi %new, %top : i64\n" + put("new", "c1") + put("is_up", "c0")
    assert memory_after(function(poll(count)), 2) == [1, 100]


def test_a_loop_whose_condition_repeats_is_an_error():
    loop = f"""
      %last = scf.while (%n = %zero) : (i64) -> i64 {{
        %on = arith.cmpi ne, %n, %end : i64
        scf.condition(%on) %n : i64
      }} do {{
      ^bb0(%old: i64):
        %five = arith.constant 5 : i64
        %more = arith.addi %old, %one : i64
        %new = arith.remsi %more, %five : i64
        {put("new", "c0")}
        scf.yield %new : i64
      }}"""
    text = function(loop, parameters=", %end: i64")
    assert memory_after(text, 1, 4) == [4]
    assert "'scf.while' op never ends" in run_error(text, None, 5).message
