"""What placement does with one loop, and what it says when it can do no more."""

import pytest

from ptoas.dialects.pto.base import functions
from ptoas.dialects.pto.target import Arch
from ptoas.lowering.schedule.buffers import Buffering, place_buffers
from support.compiling import parse

KERNEL = """
!t = !pto.tile_buf<vec, {rows}x256xf32>
!g = !pto.partition_tensor_view<{rows}x256xf32>
func.func @kernel(%in: !g, %out: !g, %n: index) {{
  %at0 = arith.constant 0 : i64
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %t = pto.alloc_tile addr = %at0 : !t
  {before}
  scf.for %i = %c0 to %n step {step} {{
    pto.tload ins(%in : !g) outs(%t : !t)
    pto.tstore ins(%t : !t) outs(%out : !g)
  }}
  {after}
  return
}}
"""
TAKE_ADDRESS = "%p = pto.tile_buf_addr %u : !t -> !pto.ptr<f32, vec>"


def remarks(settings=Buffering(), **parts):  # noqa: B008
    module = parse(KERNEL.format(**{"rows": 1, "step": "%c1", "before": "", "after": "", **parts}))
    placed = place_buffers(functions(module)[0], Arch.A3, settings)
    module.verify()
    return "\n".join(remark.message for remark in placed.remarks)


@pytest.mark.parametrize("most", [2, 3, 4])
def test_a_short_copy_takes_all_the_slots_that_it_may(most):
    said = remarks(Buffering(most_slots=most))
    assert f"rotates through {most} slots of 1024 bytes" in said
    assert "has all the slots" in said


@pytest.mark.parametrize(
    ("parts", "reason"),
    [
        ({"rows": 128}, "vec has no room"),
        ({"step": "%n"}, "cannot rotate"),
        ({"before": "%u = pto.alloc_tile addr = %at0 : !t " + TAKE_ADDRESS}, "must stay put"),
        ({"after": "pto.set_flag[<PIPE_V>, <PIPE_MTE3>, <EVENT_ID0>]"}, "synchronised by hand"),
    ],
)
def test_what_stops_a_rotation(parts, reason):
    said = remarks(**parts)
    assert "rotates" not in said
    assert reason in said


def test_a_value_that_is_read_after_its_loop_does_not_rotate():
    assert "rotates" not in remarks(after="pto.tstore ins(%t : !t) outs(%out : !g)")
