"""Software pipelines as people write them by hand: each is proved, and is a fault once it is off by one."""

import pytest

from ptoas.lowering.proof.verdicts import Outcome
from support.proving import verdict_of

TILE, PART = "!pto.tile_buf<vec, 1x8xf32>", "!pto.partition_tensor_view<1x8xf32>"
BACK = "<PIPE_V>, <PIPE_MTE2>"


def use(tile):
    return [
        f"pto.tload ins(%row : {PART}) outs({tile} : {TILE})",
        "pto.set_flag[<PIPE_MTE2>, <PIPE_V>, <EVENT_ID0>]",
        "pto.wait_flag[<PIPE_MTE2>, <PIPE_V>, <EVENT_ID0>]",
        f"pto.texp ins({tile} : {TILE}) outs({tile} : {TILE})",
    ]


def kernel(body, bound="%n"):
    """`work SLOT` loads into a slot and computes on it. `set ID` and `wait ID` give the slot back to the loads."""
    lines = []
    for number, line in enumerate(body.replace("END", bound).splitlines()):
        match line.split():
            case ["work", slot]:
                lines += [
                    f"%offset{number} = arith.muli {slot}, %c32 : index",
                    f"%address{number} = arith.index_cast %offset{number} : index to i64",
                    f"%t{number} = pto.alloc_tile addr = %address{number} : {TILE}",
                    *use(f"%t{number}"),
                ]
            case ["use", tile]:
                lines += use(tile)
            case ["set" | "wait" as action, *events]:
                lines += [f"pto.{action}_flag_dyn[{BACK}, {event}]" for event in events]
            case _:
                lines.append(line)
    constants = [f"%c{number} = arith.constant {number} : index" for number in (*range(9), 32, 1000, 1000000)]
    return "\n".join(
        [
            "func.func @kernel(%x: !pto.ptr<f32>, %n: index, %m: index, %narrow: i32, %flag: i1) {",
            *constants,
            "%cast = arith.index_cast %narrow : i32 to index",
            "%v = pto.make_tensor_view %x, shape = [%c1, %c8], strides = [%c8, %c1] : !pto.tensor_view<?x?xf32>",
            "%row = pto.partition_view %v, offsets = [%c0, %c0], sizes = [%c1, %c8]",
            f"  : !pto.tensor_view<?x?xf32> -> {PART}",
            *lines,
            "return }",
        ]
    )


FIRST_AND_LAST = """
scf.for %i = %c0 to END step %c1 {
  %later = arith.cmpi sgt, %i, %c0 : index
  scf.if %later {
    wait %c0
  }
  work %c0
  %last = arith.subi END, %c1 : index
  %more = arith.cmpi slt, %i, %last : index
  scf.if %more {
    set %c0
  }
}"""
GUARDED_PING_PONG = """
scf.for %i = %c0 to END step %c1 {
  %slot = arith.remui %i, %c2 : index
  %reused = arith.cmpi sge, %i, %c2 : index
  scf.if %reused {
    wait %slot
  }
  work %slot
  %next = arith.addi %i, %c2 : index
  %more = arith.cmpi slt, %next, END : index
  scf.if %more {
    set %slot
  }
}"""
PRIMED_RING = """
set %c0 %c1 %c2
scf.for %i = %c0 to END step %c1 {
  %id = arith.remsi %i, %c3 : index
  %slot = arith.remsi %i, %c3 : index
  wait %id
  work %slot
  set %id
}
wait %c0 %c1 %c2"""
EIGHT_SLOTS = """
set %c0 %c1 %c2 %c3 %c4 %c5 %c6 %c7
scf.for %i = %c0 to END step %c1 {
  %id = arith.andi %i, %c7 : index
  %slot = arith.remui %i, %c8 : index
  wait %id
  work %slot
  set %id
}
wait %c0 %c1 %c2 %c3 %c4 %c5 %c6 %c7"""
ARMS_BY_PARITY = """
set %c0 %c1
scf.for %i = %c0 to END step %c1 {
  %slot = arith.remsi %i, %c2 : index
  %even = arith.cmpi eq, %slot, %c0 : index
  scf.if %even {
    wait %c0
  } else {
    wait %c1
  }
  work %slot
  scf.if %even {
    set %c0
  } else {
    set %c1
  }
}
wait %c0 %c1"""
TOGGLE = """
set %c0 %c1
%final = scf.for %i = %c0 to END step %c1 iter_args(%turn = %c0) -> (index) {
  wait %turn
  work %turn
  set %turn
  %other = arith.xori %turn, %c1 : index
  scf.yield %other : index
}
wait %c0 %c1"""
COUNT_ACROSS_LOOPS = """
set %c0 %c1
%total = scf.for %j = %c0 to %m step %c1 iter_args(%before = %c0) -> (index) {
  %after = scf.for %i = %c0 to END step %c1 iter_args(%count = %before) -> (index) {
    %slot = arith.andi %count, %c1 : index
    wait %slot
    work %slot
    set %slot
    %more = arith.addi %count, %c1 : index
    scf.yield %more : index
  }
  scf.yield %after : index
}
wait %c0 %c1"""
ARRAY_OF_IDS = """
%ids = pto.declare_eventid_array -> !pto.eventid_array<2>
pto.eventid_array_set %ids[%c0], %c3 : !pto.eventid_array<2>
pto.eventid_array_set %ids[%c1], %c5 : !pto.eventid_array<2>
set %c3 %c5
scf.for %i = %c0 to END step %c1 {
  %slot = arith.remui %i, %c2 : index
  %id = pto.eventid_array_get %ids[%slot] : !pto.eventid_array<2>
  wait %id
  work %slot
  set %id
}
wait %c3 %c5"""
DRAIN_IF_IT_RAN = """
scf.for %i = %c0 to END step %c1 {
  %later = arith.cmpi ne, %i, %c0 : index
  scf.if %later {
    wait %c0
  }
  work %c0
  set %c0
}
%ran = arith.cmpi sgt, END, %c0 : index
scf.if %ran {
  wait %c0
}"""
PRIME_IF_IT_RUNS = """
%runs = arith.cmpi sgt, END, %c0 : index
scf.if %runs {
  set %c0
}
scf.for %i = %c0 to END step %c1 {
  wait %c0
  work %c0
  %next = arith.addi %i, %c1 : index
  %more = arith.cmpi ne, %next, END : index
  scf.if %more {
    set %c0
  }
}"""
ONE_CONDITION_TWICE = """
scf.if %flag {
  work %c0
  set %c0
}
work %c1
scf.if %flag {
  wait %c0
}
work %c0"""
WHILE_LOOP = """
%count = scf.while (%i = %c0) : (index) -> index {
  %goes_on = arith.cmpi slt, %i, END : index
  scf.condition(%goes_on) %i : index
} do {
^bb0(%j: index):
  %later = arith.cmpi sgt, %j, %c0 : index
  scf.if %later {
    wait %c0
  }
  work %c0
  set %c0
  %next = arith.addi %j, %c1 : index
  scf.yield %next : index
}
%ran = arith.cmpi sgt, %count, %c0 : index
scf.if %ran {
  wait %c0
}"""
SELECTED_TILE = f"""
%first = arith.constant 0 : i64
%second = arith.constant 32 : i64
%ping = pto.alloc_tile addr = %first : {TILE}
%pong = pto.alloc_tile addr = %second : {TILE}
set %c0 %c1
scf.for %i = %c0 to END step %c1 {{
  %id = arith.remui %i, %c2 : index
  %even = arith.cmpi eq, %id, %c0 : index
  %tile = arith.select %even, %ping, %pong : {TILE}
  wait %id
  use %tile
  set %id
}}
wait %c0 %c1"""
NESTED = f"scf.for %j = %c0 to %m step %c1 {{{GUARDED_PING_PONG}\npto.barrier <PIPE_ALL>\n}}"

# pipeline: (its text, the part to spoil, what takes that part's place, the fault then)
PIPELINES = {
    "first and last": (FIRST_AND_LAST, "slt, %i, %last", "sle, %i, %last", "left set"),
    "guarded ping-pong": (GUARDED_PING_PONG, "sge, %i, %c2", "sge, %i, %c1", "deadlock"),
    "primed ring": (PRIMED_RING, "%slot = arith.remsi %i, %c3", "%slot = arith.remsi %i, %c2", "race"),
    "eight slots": (EIGHT_SLOTS, "remui %i, %c8", "remui %i, %c3", "race"),
    "arms by parity": (ARMS_BY_PARITY, "work %slot", "work %c0", "race"),
    "toggle": (TOGGLE, "work %turn", "work %c1", "race"),
    "count across loops": (COUNT_ACROSS_LOOPS, "work %slot", "work %c0", "race"),
    "array of ids": (ARRAY_OF_IDS, "[%c1], %c5", "[%c1], %c4", "deadlock"),
    "drain if it ran": (DRAIN_IF_IT_RAN, "sgt, END, %c0", "slt, END, %c1", "deadlock|left set"),
    "prime if it runs": (PRIME_IF_IT_RUNS, "addi %i, %c1", "addi %i, %c2", "deadlock|left set"),
    "one condition twice": (ONE_CONDITION_TWICE, "work %c1", "work %c0", "race"),
    "while loop": (WHILE_LOOP, "sgt, %j, %c0", "sgt, %j, %c1", "race"),
    "selected tile": (SELECTED_TILE, "eq, %id", "eq, %i", "race"),
    "nested": (NESTED, "pto.barrier <PIPE_ALL>", "", "race"),
}


@pytest.mark.parametrize("bound", ["%n", "%cast", "%c1000"])
@pytest.mark.parametrize("name", PIPELINES)
def test_a_correct_pipeline_is_proved(name, bound):
    verdict = verdict_of(kernel(PIPELINES[name][0], bound), "a5")
    assert verdict.outcome is Outcome.PROVED, verdict.diagnostic.message


def test_a_fault_after_a_very_long_loop_is_found():
    body = "set %c0\nscf.for %i = %c0 to END step %c1 {\nwait %c0\nwork %c0\nset %c0\n}"
    text = kernel(body, "%c1000000")
    diagnostic = verdict_of(text, "a5").diagnostic
    assert diagnostic.message == "flag 0 from PIPE_V to PIPE_MTE2 is left set at the return"
    assert "in iteration 999999 of the loop" in diagnostic.notes[0].message


@pytest.mark.parametrize("bound", ["%n", "%c32"])
@pytest.mark.parametrize("name", PIPELINES)
def test_a_spoilt_pipeline_has_a_fault(name, bound):
    text, part, spoilt, faults = PIPELINES[name]
    assert part in text
    verdict = verdict_of(kernel(text.replace(part, spoilt), bound), "a5")
    assert verdict.outcome is Outcome.FAULT
    assert any(fault in verdict.diagnostic.message for fault in faults.split("|"))


@pytest.mark.parametrize(("columns", "outcome"), [(8, Outcome.PROVED), (16, Outcome.FAULT)])
def test_an_elementwise_op_reads_only_the_valid_part_of_its_input(columns, outcome):
    wide = f"!pto.tile_buf<vec, 1x16xf32, valid=1x{columns}>"
    body = f"""
    %at0 = arith.constant 0 : i64
    %at32 = arith.constant 32 : i64
    %at64 = arith.constant 64 : i64
    %input = pto.alloc_tile addr = %at0 : {wide}
    %loaded = pto.alloc_tile addr = %at32 : {TILE}
    %output = pto.alloc_tile addr = %at64 : {wide}
    pto.tload ins(%row : {PART}) outs(%loaded : {TILE})
    pto.texp ins(%input : {wide}) outs(%output : {wide})"""
    assert verdict_of(kernel(body), "a5").outcome is outcome


MOVES = {
    "select": f"""%name = arith.select %flag, %tile, %other : {TILE}
    %moved = pto.tassign %name, %at64 : {TILE} -> {TILE}""",
    "loop": f"""%last = scf.for %i = %c0 to %n step %c1 iter_args(%name = %tile) -> ({TILE}) {{
      %moved = pto.tassign %name, %at64 : {TILE} -> {TILE}
      scf.yield %name : {TILE}
    }}""",
}


@pytest.mark.parametrize("way", MOVES)
def test_a_tile_that_is_moved_under_another_name_is_not_taken_to_stay(way):
    body = f"""
    %at0 = arith.constant 0 : i64
    %at64 = arith.constant 64 : i64
    %tile = pto.alloc_tile addr = %at0 : {TILE}
    %other = pto.alloc_tile addr = %at0 : {TILE}
    %loaded = pto.alloc_tile addr = %at64 : {TILE}
    {MOVES[way]}
    pto.tload ins(%row : {PART}) outs(%loaded : {TILE})
    pto.texp ins(%tile : {TILE}) outs(%tile : {TILE})"""
    verdict = verdict_of(kernel(body), "a5")
    assert verdict.outcome is Outcome.UNDECIDED
    assert "moves a tile that has another name" in verdict.diagnostic.message
