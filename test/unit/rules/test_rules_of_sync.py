"""The rules of flags, buffer ids, barriers, fences and signals between cores."""

import pytest

from ptoas.dialects.pto.effects import FlagId
from ptoas.dialects.pto.sync import is_synchronised_by_hand, pending_flags
from ptoas.dialects.pto.target import Pipe
from support.compiling import error_of, parse
from support.terse import assert_doubted, assert_refused, kernel

TYPES = {
    "counter": "!pto.ptr<i32>",
    "on_chip": "!pto.ptr<i32, vec>",
    "on_chip_ffts": "!pto.ptr<i64, vec>",
    "short": "!pto.tensor_view<3x5xi32>",
    "line": "!pto.partition_tensor_view<4x4xi32>",
    "events": "!pto.eventid_array<4>",
}


def syncall(*names, mode="soft"):
    operands = f"{', '.join(f'${name}' for name in names)} : {', '.join(f'!{name}' for name in names)}" * bool(names)
    return f"pto.syncall({operands}) mode = <{mode}>, core_type = <mix>"


REFUSED = [
    ("pto.set_flag[<PIPE_ALL>, <PIPE_V>, <EVENT_ID0>]", "single pipes"),
    ("pto.set_flag[<PIPE_S>, <PIPE_V>, <EVENT_ID8>]", "expected one of: EVENT_ID0"),
    ("pto.fence.barrier_all <local_memory>", "scopes gm and all"),
    ("pto.cmo.cacheinvalid all <vec>", "only the gm address space"),
    ("pto.cmo.cacheinvalid $n single_cache_line : index", "a GM pointer or GM tensor view"),
    ("pto.cmo.cacheinvalid $on_chip single_cache_line : !on_chip", "a GM pointer or GM tensor view"),
    ("pto.set_flag_dyn[<PIPE_V>, <PIPE_ALL>, $n]", "single pipes"),
    ("pto.wait_flag_dyn[<PIPE_V>, <PIPE_S>, $i]", "index"),
    ("pto.set_flag[<PIPE_MTE4>, <PIPE_V>, <EVENT_ID0>]", "core has the pipe PIPE_MTE4"),
    ("pto.barrier #pto.pipe<VIRTUAL_PIPE_MTE2_L1A>", "core has the pipe VIRTUAL_PIPE_MTE2_L1A"),
    ('pto.get_buf "PIPE_V2", 0, 0', "core has the pipe PIPE_V2"),
    ("pto.record_event[<PIPE_V>, <TVEC>, <EVENT_ID0>]", "expected one of: TLOAD"),
    ("%a = pto.declare_eventid_array -> !pto.eventid_array<0>", "positive 32-bit size"),
    ("pto.get_buf[TLOAD, 32]", "buf_id in range [0, 31], not 32"),
    ("pto.rls_buf[TLOAD, 4294967296]", "does not fit in 32 bits"),
    ("pto.rls_buf[TLOAD, 0, -1]", "mode to be non-negative"),
    ("pto.rls_buf[TLOAD, 0, 0] {mode = 1}", "'mode' is given twice"),
    ('pto.get_buf_dyn "PIPE_ALL", $n', "a single pipe"),
    ("pto.sync.set <PIPE_ALL>, 0", "a single pipe"),
    ("pto.sync.set <PIPE_FIX>, 16", "event_id in range [0, 15], not 16"),
    ("pto.sync.wait <PIPE_V>, 0 {ffts_mode = 3 : i32}", "ffts_mode in range [0, 2]"),
    ("pto.sync.wait <PIPE_V>, $n {event_id = 3 : i32}", "exactly one event id"),
    ("pto.set_cross_block <PIPE_FIX>, 0 {ffts_mode = 2 : i32}", "ffts_mode 0, not 2"),
    ("a5: pto.wait_intra_block <PIPE_V>, 32", "event_id in range [0, 31]"),
    ("pto.set_ffts $p : !p", "gm pointer to i64 or i8"),
    ("pto.set_ffts $on_chip_ffts : !on_chip_ffts", "gm pointer to i64 or i8"),
    ("pto.tsync ins($n : index)", "tiles or views"),
    (syncall(), "soft syncall to have gm_workspace"),
    (syncall("counter", "t", "i"), "optional used_cores, no more"),
    (syncall("counter", mode="hard"), "hard syncall to have no gm_workspace"),
    (syncall("ints"), "a pointer or a view"),
    (syncall("on_chip"), "in GM address space"),
    (syncall("p"), "element type to be i32"),
    (syncall("short"), "at least 16 i32 elements (64 bytes), not 15"),
    (syncall("counter", "n"), "used_cores to be i32"),
]

DOUBTED = [
    ("vector: tmatmul left right -> acc", "uses PIPE_M, which a vector core"),
    ("cube: tabs t -> t", "uses PIPE_V, which a cube core"),
    ("vector: pto.barrier <PIPE_FIX>", "uses PIPE_FIX"),
    ("vector: pto.set_flag[<PIPE_M>, <PIPE_V>, <EVENT_ID0>]", "uses PIPE_M"),
    ("pto.set_flag[<PIPE_V>, <PIPE_V>, <EVENT_ID0>]", "from a pipe to itself"),
    ("pto.wait_event[<TMOV_M2L>, <TMOV_M2B>, <EVENT_ID0>]", "from a pipe to itself"),
    ("vector: pto.barrier_sync[<TMATMUL>]", "uses PIPE_M"),
    ("pto.set_flag_dyn[<PIPE_V>, <PIPE_S>, %c8]", "event id 8"),
    ("pto.set_flag_dyn[<PIPE_V>, <PIPE_S>, %c7]", None),
    ("%e = pto.eventid_array_get $events[%c4] : !events", "index 4, outside an array of 4"),
    ("pto.eventid_array_set $events[%c3], %c8 : !events", "event id 8"),
    ("pto.get_buf[TLOAD, 0]", "only a5 has"),
    ("a5: pto.get_buf[TLOAD, 31, 1]", None),
    ("a5: pto.get_buf[TLOAD, 0, 2]", "only 0 and 1"),
    ("a5: pto.get_buf_dyn[TLOAD, %c32]", "buffer id 32"),
    ("a5: cube: pto.rls_buf[TVEC, 0]", "uses PIPE_V"),
    ("vector: pto.sync.set <PIPE_FIX>, 0", "uses PIPE_FIX"),
    ("pto.sync.set <PIPE_FIX>, %c16", "only 0 to 15"),
    ("pto.set_intra_block <PIPE_FIX>, 16", "on a3 there are only 0 to 15"),
    ("a5: pto.set_intra_block <PIPE_FIX>, 16", None),
    ("pto.tsync ins($t : !t)", "only for events"),
    (syncall("line", "i"), None),
    (syncall("any_signal"), None),
    ("%k = arith.constant -1 : i32; " + syncall("counter", "i").replace("$i", "%k"), "waits for -1 cores"),
]


@pytest.mark.parametrize(("case", "message"), REFUSED)
def test_refused(case, message):
    assert_refused(case, message, TYPES)


@pytest.mark.parametrize(("case", "message"), DOUBTED)
def test_doubted(case, message):
    assert_doubted(case, message, TYPES)


def test_a_signal_on_a3_needs_the_ffts_workspace():
    assert "requires explicit pto.set_ffts" in error_of(kernel("pto.sync.wait <PIPE_V>, 0")[0]).message


@pytest.mark.parametrize(
    ("case", "by_hand", "events"),
    [
        ("pto.set_flag[<PIPE_MTE2>, <PIPE_V>, <EVENT_ID2>]", True, [2]),
        ("pto.wait_event[<TLOAD>, <TVEC>, <EVENT_ID3>]", True, [3]),
        ("pto.set_flag_dyn[<PIPE_MTE2>, <PIPE_V>, $n]", True, range(8)),
        ("pto.get_buf[TLOAD, 0]", True, []),
        ("pto.rls_buf_dyn[TLOAD, $n]", True, []),
        ("pto.barrier_sync[<TLOAD>]", False, []),
        ("pto.sync.set <PIPE_MTE3>, 0", False, []),
    ],
)
def test_what_automatic_sync_is_told(case, by_hand, events):
    (function,) = parse(kernel(case)[0]).ops
    assert is_synchronised_by_hand(function) == by_hand
    assert pending_flags(function.body.block.first_op) == {FlagId(Pipe.MTE2, Pipe.V, event) for event in events}
