"""A callee that is for one kind of core does nothing on the other."""

import pytest

from ptoas.lowering.proof.verdicts import Outcome
from support.proving import verdict_of

BARRIER = "pto.barrier <PIPE_ALL>"
SET, WAIT = (f"pto.{action}_flag[<PIPE_MTE2>, <PIPE_MTE3>, <EVENT_ID0>]" for action in ("set", "wait"))
STORE = """
%at = arith.constant 64 : i64
%c1 = arith.constant 1 : index
%c8 = arith.constant 8 : index
%c0 = arith.constant 0 : index
%tile = pto.alloc_tile addr = %at : !pto.tile_buf<vec, 1x8xf32>
%all = pto.make_tensor_view %x, shape = [%c1, %c8], strides = [%c8, %c1] : !pto.tensor_view<?x?xf32>
%row = pto.partition_view %all, offsets = [%c0, %c0], sizes = [%c1, %c8]
  : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<1x8xf32>
pto.tstore ins(%tile : !pto.tile_buf<vec, 1x8xf32>) outs(%row : !pto.partition_tensor_view<1x8xf32>)"""


def only_on(kind):
    return f"attributes {{pto.kernel_kind = #pto.kernel_kind<{kind}>}}"


@pytest.mark.parametrize(("kind", "outcome"), [("vector", Outcome.PROVED), ("cube", Outcome.FAULT)])
@pytest.mark.parametrize(("first", "second"), [(STORE, BARRIER), (SET, WAIT)], ids=["store", "flag"])
def test_sync_in_a_callee_counts_only_on_its_own_core(first, second, kind, outcome):
    text = f"""
    func.func private @first(%x: !pto.ptr<f32>) {only_on("vector")} {{ {first}\nreturn }}
    func.func private @second() {only_on(kind)} {{ {second}\nreturn }}
    func.func @kernel(%x: !pto.ptr<f32>) {{
      func.call @first(%x) : (!pto.ptr<f32>) -> ()
      func.call @second() : () -> ()
      return
    }}"""
    assert verdict_of(text).outcome is outcome


@pytest.mark.parametrize(("kind", "is_proved"), [("vector", True), ("cube", False)])
def test_a_callee_gives_its_result_only_on_its_own_core(kind, is_proved):
    text = f"""
    func.func private @yes() -> i1 {only_on(kind)} {{
      %true = arith.constant true
      return %true : i1
    }}
    func.func @kernel(%x: !pto.ptr<f32>) {only_on("vector")} {{
      {STORE}
      %yes = func.call @yes() : () -> i1
      scf.if %yes {{ {BARRIER} }}
      return
    }}"""
    assert (verdict_of(text).outcome is Outcome.PROVED) == is_proved
