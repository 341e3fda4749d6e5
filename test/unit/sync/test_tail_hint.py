"""`pto.auto_sync_tail_hint` is honoured only where no store can then be in flight at the end."""

import pytest

from ptoas.dialects.context import PTOContext
from ptoas.dialects.pto.target import Arch
from ptoas.lowering.sync.tail import HonourTailHint
from ptoas.text.printer import print_module
from support.compiling import compile_text, parse
from support.terse import kernel

HINT = 'attributes {pto.auto_sync_tail_hint = "mte3-to-s-event0"}'
STORE = "tstore t -> part"
LIGHT_TAIL = ["pto.set_flag[<PIPE_MTE3>, <PIPE_S>, <EVENT_ID0>]", "pto.wait_flag[<PIPE_MTE3>, <PIPE_S>, <EVENT_ID0>]"]
FULL_TAIL = "pto.barrier <PIPE_ALL> {pto.auto_sync_tail_barrier}"
CALLER = """
func.func @caller(%t: !pto.tile_buf<vec, 16x64xf32>, %part: !pto.partition_tensor_view<16x64xf32>) {
  func.call @f(%t, %part) : (!pto.tile_buf<vec, 16x64xf32>, !pto.partition_tensor_view<16x64xf32>) -> ()
  return
}"""


def ending(case, hint=HINT, more=""):
    """The two lines before @f's return, and the diagnostics."""
    text = kernel(case, {"square": "!pto.partition_tensor_view<16x16xf32>"})[0].replace(" {\n", f"{hint} {{\n", 1)
    module, ctx = parse(compile_text(text + more, passes="pto-insert-sync", emit_ir=True)), PTOContext(Arch.A3)
    HonourTailHint().apply(ctx, module)
    lines = [line.strip() for line in print_module(module, generic=False).splitlines()]
    end = next(number for number, line in enumerate(lines) if line.endswith("return"))
    return lines[end - 2 : end], [f"{each.severity}: {each.message}" for each in ctx.diagnostics]


def test_the_hint_turns_the_barrier_into_a_flag():
    assert ending(STORE) == (LIGHT_TAIL, [])


@pytest.mark.parametrize("hint", ["", HINT.replace("mte3-to-s-event0", "barrier-all")])
def test_the_barrier_is_the_default(hint):
    lines, said = ending(STORE, hint)
    assert (lines[-1], said) == (FULL_TAIL, [])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("tstore acc -> square",), "'pto.tstore' may store through PIPE_FIX"),
        ((STORE, HINT, CALLER), "its caller relies on it"),
        ((STORE, HINT.replace("event0", "event1")), "warning: ignores the pto.auto_sync_tail_hint"),
    ],
)
def test_a_hint_that_is_not_honoured_is_reported(arguments, message):
    lines, (said,) = ending(*arguments)
    assert lines[-1] == FULL_TAIL
    assert message in said
