"""Ids that the proof must not take for more, or for less, than they are."""

import pytest

from ptoas.lowering.proof.verdicts import Outcome
from ptoas.sim.launch import Settings
from support.proving import verdict_of
from support.simulating import run_error


def outcome_of(body):
    return verdict_of(f"func.func @kernel(%n: i32) {{\n{body}\nreturn\n}}", "a5").outcome


@pytest.mark.parametrize(("mode", "outcome"), [(0, Outcome.FAULT), (1, Outcome.UNDECIDED)])
@pytest.mark.parametrize(
    "body",
    [
        'pto.get_buf "PIPE_V", 3, 0\npto.get_buf "PIPE_V", 3, {mode}\npto.rls_buf "PIPE_V", 3, 0',
        'pto.rls_buf "PIPE_V", 3, {mode}',
    ],
    ids=["taken while held", "released while free"],
)
def test_a_buffer_id_in_mode_one_need_not_be_held_in_turn(body, mode, outcome):
    assert outcome_of(body.format(mode=mode)) is outcome


def test_a_divisor_that_is_constant_only_if_nothing_wraps_is_not_trusted():
    """The divisor is 2, unless %n + 2 wraps."""
    body = """
    %two = arith.constant 2 : i32
    %c3 = arith.constant 3 : index
    %more = arith.addi %n, %two : i32
    %wide = arith.index_cast %n : i32 to index
    %wide_more = arith.index_cast %more : i32 to index
    %divisor = arith.subi %wide_more, %wide : index
    %rest = arith.remsi %c3, %divisor : index
    %is_whole = arith.cmpi eq, %rest, %c3 : index
    scf.if %is_whole {
      pto.wait_flag[<PIPE_MTE2>, <PIPE_V>, <EVENT_ID0>]
    }"""
    assert outcome_of(body) is not Outcome.PROVED


@pytest.mark.parametrize(("second", "is_deadlock"), [("V", True), ("MTE2", False)])
def test_check_and_run_agree_on_an_id_that_is_taken_while_held(second, is_deadlock):
    ops = [f'pto.{action}_buf "PIPE_{pipe}", 3, 0' for action in ("get", "rls") for pipe in ("V", second)]
    text = "\n".join(["func.func @kernel() {", *ops, "return }"])
    proved = verdict_of(text, "a5").diagnostic
    simulated = run_error(text, arch="a5", settings=Settings(races=True))
    for error in (proved, simulated):
        assert error.position.line == 3 and ("deadlock" in error.message) is is_deadlock
