"""What the proof knows of addresses, and the runs that the search finds from them."""

import pytest

from ptoas.lowering.proof.verdicts import Outcome
from support.proving import is_proved, verdict_of
from support.short_kernels import TILE, short_kernel

TILED = """
scf.for %i = %c0 to %n step {rows} {{
  scf.for %j = %c0 to %m step {cols} {{
    store %a %i %j
  }}
}}"""


@pytest.mark.parametrize(
    ("strides", "rows", "cols", "is_right"),
    [
        ("%m, %c1", "%c8", "%c32", True),
        ("%c1, %n", "%c8", "%c32", True),
        ("%m, %c1", "%c7", "%c32", False),
        ("%m, %c1", "%c8", "%c31", False),
        ("%n, %c1", "%c8", "%c32", False),
        ("%m, %c0", "%c8", "%c32", False),
    ],
)
def test_tiles_of_a_dense_dynamic_view_are_apart_if_their_indices_are(strides, rows, cols, is_right):
    assert is_proved(short_kernel(TILED.format(rows=rows, cols=cols), "%n, %m", strides)) is is_right


def test_a_view_that_moves_with_the_loop_is_not_one_view():
    text = short_kernel("store %a %i %c0\n}", "%n, %m", "%m, %c1")
    loop = "scf.for %i = %c0 to %n step %c8 { %back = arith.subi %n, %i : index "
    moved = "%y = pto.addptr %x, %back : !pto.ptr<f32> -> !pto.ptr<f32> %view = pto.make_tensor_view %y"
    text = text.replace("%view = pto.make_tensor_view %x", loop + moved)
    assert not is_proved(text)
    assert is_proved(text.replace("make_tensor_view %y", "make_tensor_view %x"))


def test_a_witness_stays_inside_the_view_if_it_can():
    verdict = verdict_of(short_kernel("store %a %c0 %c0\nload %b %c0 %c0", "%n, %m", "%m, %c1"))
    notes = [note.message for note in verdict.diagnostic.notes]
    assert "this happens for example with %n = 32, %m = 32" in notes
    assert not any("outside its view" in note for note in notes)


CARRIED = """
%r = scf.for %i = %c0 to %n step %c1 iter_args(%row = %m) -> (index) {{
  store %a %row %c0
  %next = arith.addi %row, {step} : index
  scf.yield %next : index
}}"""
WHILE = """
%r = scf.while (%w = %c0) : (index) -> index {{
  %more = arith.cmpi slt, %w, %n : index
  scf.condition(%more) %w : index
}} do {{
^bb0(%row: index):
  store %a %row %c0
  %next = arith.addi {step}, %row : index
  scf.yield %next : index
}}"""


@pytest.mark.parametrize("loop", [CARRIED, WHILE], ids=["iter_args", "while"])
@pytest.mark.parametrize(("step", "outcome"), [("%c8", Outcome.PROVED), ("%c7", Outcome.FAULT), ("%m", Outcome.FAULT)])
def test_a_carried_variable_with_a_constant_step_counts_as_a_counter(loop, step, outcome):
    assert verdict_of(short_kernel(loop.format(step=step))).outcome is outcome


RING = """
scf.for %i = {start} to %n step %c1 {{
  %slot = arith.remui %i, {slots} : index
  %turn = arith.remui %i, {period} : index
  %is_first = arith.cmpi eq, %turn, %c0 : index
  scf.if %is_first {{
    pto.barrier <PIPE_ALL>
  }}
  %address = arith.muli %slot, %c1024 : index
  tile %t %address
  abs %t %t
}}"""


@pytest.mark.parametrize(
    ("start", "slots", "period", "is_right"),
    [("%m", 2, 2, True), ("%m", 2, 4, False), ("%c0", 16, 16, True), ("%c0", 8, 16, False)],
)
def test_a_ring_is_drained_before_it_comes_round(start, slots, period, is_right):
    assert is_proved(short_kernel(RING.format(start=start, slots=f"%c{slots}", period=f"%c{period}"))) is is_right


@pytest.mark.parametrize(("extreme", "is_right"), [("minsi", True), ("maxsi", False)])
def test_a_drain_loop_runs_as_often_as_flags_were_set(extreme, is_right):
    body = f"""
    scf.for %i = %c0 to %n step %c1 {{
      %id = arith.remsi %i, %c2 : index
      %is_reused = arith.cmpi sge, %i, %c2 : index
      scf.if %is_reused {{
        wait V MTE2 %id
      }}
      set V MTE2 %id
    }}
    %left = arith.{extreme} %n, %c2 : index
    scf.for %j = %c0 to %left step %c1 {{
      wait V MTE2 %j
    }}"""
    assert is_proved(short_kernel(body)) is is_right


@pytest.mark.parametrize(
    "later",
    [
        "scf.for %i = %c0 to %c4000 step %c8 {\nload %b %i %c0\n}",
        "scf.for %i = %c0 to %n step %c8 {\nload %b %i %c0\n}",
        "load %b %m %c0",
    ],
    ids=["constant loop", "bound", "offset"],
)
def test_a_race_far_from_the_first_iterations_is_found(later):
    assert verdict_of(short_kernel(f"store %a %c2400 %c0\n{later}")).outcome is Outcome.FAULT


def test_a_constant_loop_is_run_whole_where_no_address_can_be_solved_for():
    body = """
    scf.for %i = %c0 to %c100 step %c1 {
      %turn = arith.remsi %i, %c50 : index
      %row = arith.muli %turn, %c8 : index
      store %a %row %c0
    }"""
    assert verdict_of(short_kernel(body)).outcome is Outcome.FAULT


@pytest.mark.parametrize(("src_rows", "dst_rows", "is_fault"), [("%c1", "%c8", True), ("%c8", "%c1", False)])
def test_an_elementwise_op_reads_over_the_valid_shape_of_dst(src_rows, dst_rows, is_fault):
    dynamic = TILE.replace(">", ", valid=?x?>")
    body = f"""
    %far = arith.constant 8192 : i64
    %src = pto.alloc_tile addr = %ata valid_row = {src_rows} valid_col = %c32 : {dynamic}
    %dst = pto.alloc_tile addr = %far valid_row = {src_rows} valid_col = %c32 : {dynamic}
    pto.set_validshape %dst, {dst_rows}, %c32 : {dynamic}
    tile %t %c512
    load %t %c0 %c0
    pto.tabs ins(%src : {dynamic}) outs(%dst : {dynamic})"""
    assert (verdict_of(short_kernel(body)).outcome is Outcome.FAULT) is is_fault
