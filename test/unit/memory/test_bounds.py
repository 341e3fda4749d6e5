"""Computed slots, offsets and sizes that leave their tile."""

import pytest

from support.compiling import error_of, warnings_of
from support.terse import kernel, subview

SLOTS = "!pto.multi_tile_buf<!t, count=2>"
ZERO = "%at = arith.constant 0 : i64"


def slot(index, before=""):
    get = f"%s = pto.multi_tile_get %m[{index}] : {SLOTS} -> !t; pto.texpands ins($x : f32) outs(%s : !t)"
    return f"{ZERO}; %m = pto.alloc_multi_tile addr = %at : {SLOTS}; {before}{get}"


def window(offsets):
    kind = "vec, 8x32xf32"
    filled = f"pto.texpands ins($x : f32) outs(%w : !pto.tile_buf<{kind}>)"
    return f"%w = {subview(offsets, kind, sizes='8, 32')}; {filled}"


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (slot("%i", "scf.for %i = %c0 to %c3 step %c1 { ") + " }", "slots up to 2, which is out of range for count=2"),
        (slot("%i", "scf.for %i = %c0 to %c2 step %c1 { ") + " }", None),
        (slot("%i", "scf.for %i = %c0 to %c3 step %c1 { scf.if $flag { ") + " } }", None),
        (slot("%k", "scf.for %i = %c0 to $n step %c1 { %k = arith.remui %i, %c3 : index; ") + " }", "slots up to 2"),
        (slot("$n"), None),
        ("scf.for %i = %c0 to %c16 step %c4 { " + window("%i, %c0") + " }", "rows up to 20, but the source has 16"),
        ("scf.for %i = %c0 to %c16 step %c8 { " + window("%i, %c0") + " }", None),
        (window("$n, %c1"), "starts 4 bytes into a block"),
        (window("$n, %c8"), None),
        ("%d = pto.declare_tile -> !t; pto.texpands ins($x : f32) outs(%d : !t)", "no pto.tpop or pto.tassign"),
    ],
)
def test_doubted(case, message):
    found = warnings_of(kernel(case)[0])
    assert [message in each for each in found] == [True] * bool(message), found


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("%r = arith.subi %c4, %c8 : index; pto.set_validshape $open, %r, $n : !open", "it is at most -4"),
        ("tsetval c1024 x -> t", "the offset 1024, but the tile has 1024 elements"),
    ],
)
def test_refused(case, message):
    assert message in error_of(kernel(case)[0]).message
