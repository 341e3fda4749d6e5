"""The rules of flags, barriers and fences."""

import pytest

from support.terse import (
    assert_doubted,
    assert_refused,
)

REFUSED = [
    ("pto.set_flag[<PIPE_ALL>, <PIPE_V>, <EVENT_ID0>]", "single pipes"),
    ("pto.set_flag[<PIPE_S>, <PIPE_V>, <EVENT_ID8>]", "expected one of: EVENT_ID0"),
    ("pto.fence.barrier_all <local_memory>", "scopes gm and all"),
    ("pto.cmo.cacheinvalid all <vec>", "only the gm address space"),
    ("pto.cmo.cacheinvalid $n single_cache_line : index", "a pointer or a view"),
    ("pto.syncall() mode = <soft>, core_type = <mix>", "only the hard mode"),
]

DOUBTED = [
    ("vector: tmatmul left right -> acc", "uses PIPE_M, which the core of a pto.kernel_kind<vector>"),
    ("cube: tabs t -> t", "uses PIPE_V, which the core of a pto.kernel_kind<cube>"),
    ("vector: pto.barrier <PIPE_FIX>", "uses PIPE_FIX"),
    ("vector: pto.set_flag[<PIPE_M>, <PIPE_V>, <EVENT_ID0>]", "uses PIPE_M"),
    ("pto.set_flag[<PIPE_V>, <PIPE_V>, <EVENT_ID0>]", "from a pipe to itself"),
]


@pytest.mark.parametrize(("case", "message"), REFUSED)
def test_refused(case, message):
    assert_refused(case, message)


@pytest.mark.parametrize(("case", "message"), DOUBTED)
def test_doubted(case, message):
    assert_doubted(case, message)
