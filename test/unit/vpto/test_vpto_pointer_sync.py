"""Which bytes an on-chip pointer stands for, when sync is placed or proved."""

import pytest

from ptoas.lowering.analysis.values import Values
from ptoas.lowering.proof.verdicts import Outcome
from ptoas.lowering.vpto.traffic import touches
from support.compiling import compile_text, parse
from support.proving import verdict_of

GM, UB, REGISTER, TILE = "!pto.ptr<f32, gm>", "!pto.ptr<f32, ub>", "!pto.vreg<64xf32>", "!pto.tile_buf<vec, 2x64xf32>"


def flag(source, target):
    return "".join(f"pto.{each}_flag[<PIPE_{source}>, <PIPE_{target}>, <EVENT_ID0>]\n" for each in ("set", "wait"))


def load(pointer):
    """Two bursts, 512 bytes in all."""
    return f"pto.mte_gm_ub %x, {pointer}, %0, %256 nburst(%2, %256, %256) : {GM}, {UB}, i64, i64, i64, i64, i64\n"


def store(pointer):
    return f"pto.mte_ub_gm {pointer}, %y, %256 nburst(%2, %256, %256) : {UB}, {GM}, i64, i64, i64, i64\n"


def scope(pointer, first="%c0"):
    return f"""pto.vecscope {{
      %all = pto.pset_b32 "PAT_ALL" : !pto.mask<b32>
      scf.for %i = {first} to %c128 step %c64 {{
        %r = pto.vlds {pointer}[%i] : {UB} -> {REGISTER}
        pto.vsts %r, {pointer}[%i], %all : {REGISTER}, {UB}, !pto.mask<b32>
      }}
    }}
    """


def kernel(body, a=0, b=512, from_tiles=False):
    lines = [f"%{each} = arith.constant {each} : i64" for each in (0, 2, 256)]
    lines += [f"%c{each} = arith.constant {each} : index" for each in (-64, 0, 64, 128)]
    for name, address in (("%a", a), ("%b", b)):
        lines.append(f"{name}.at = arith.constant {address} : i64")
        if from_tiles:
            lines.append(f"{name}.tile = pto.alloc_tile addr = {name}.at : {TILE}")
            lines.append(f"{name} = pto.tile_buf_addr {name}.tile : {TILE} -> {UB}")
        else:
            lines.append(f"{name} = pto.castptr {name}.at : i64 -> {UB}")
    return "\n".join([f"func.func @k(%x: {GM}, %y: {GM}, %n: index) {{", *lines, body, "return }"])


def outcome(body, **places):
    return verdict_of(kernel(body + "pto.barrier <PIPE_ALL>", **places), "a5").outcome


@pytest.mark.parametrize("from_tiles", [False, True])
@pytest.mark.parametrize(("a", "b", "is_apart"), [(0, 512, True), (512, 0, True), (0, 480, False), (480, 0, False)])
def test_a_copy_may_run_beside_work_on_other_bytes(a, b, is_apart, from_tiles):
    body = load("%a") + flag("MTE2", "V") + load("%b") + scope("%a") + flag("V", "MTE3") + store("%a")
    assert (outcome(body, a=a, b=b, from_tiles=from_tiles) is Outcome.PROVED) == is_apart


@pytest.mark.parametrize(("first", "is_apart"), [("%c0", True), ("%c-64", False), ("%n", False)])
def test_an_offset_that_may_be_negative_reaches_before_its_pointer(first, is_apart):
    assert (outcome(load("%a") + scope("%b", first)) is Outcome.PROVED) == is_apart


@pytest.mark.parametrize(("step", "is_apart"), [("%c0", True), ("%c64", False)])
def test_a_moved_pointer_reaches_further(step, is_apart):
    body = f"%moved = pto.addptr %a, {step} : {UB} -> {UB}\n" + load("%b") + scope("%moved")
    assert (outcome(body) is Outcome.PROVED) == is_apart


@pytest.mark.parametrize(("pointer", "flags"), [("%a", 1), ("%b", 0)])
def test_automatic_sync_orders_only_the_users_of_one_tile(pointer, flags):
    text = kernel(load("%a") + scope(pointer), from_tiles=True)
    assert compile_text(text, arch="a5", insert_sync=True, emit_ir=True).count("set_flag") == flags


@pytest.mark.parametrize(("op", "start"), [("psts", 64), ("psti", 64 * 32)])
def test_the_offset_of_a_mask_does_not_count_elements(op, start):
    body = f"""pto.vecscope {{
      %all = pto.pset_b32 "PAT_ALL" : !pto.mask<b32>
      pto.{op} %all, %a[%c64], "NORM" : !pto.mask<b32>, {UB}, index
    }}
    """
    (touch,) = (each for inner in parse(kernel(body), "a5").walk() for each in touches(inner, Values()))
    assert touch.place.hull == (start, start + 31)
    assert outcome(body + load("%b"), b=start) is not Outcome.PROVED
    assert outcome(body + load("%b"), b=start + 32) is Outcome.PROVED


@pytest.mark.parametrize("lacking", [None, 1, 3])
def test_a_scope_needs_a_flag_on_each_side(lacking):
    steps = [load("%a"), flag("MTE2", "V"), scope("%a"), flag("V", "MTE3"), store("%a")]
    found = outcome("".join(each for place, each in enumerate(steps) if place != lacking))
    assert (found is Outcome.PROVED) == (lacking is None)


def test_a_call_in_a_scope_may_touch_all_of_vec():
    text = "func.func private @work()\n" + kernel(load("%a") + "pto.vecscope { func.call @work() : () -> () }")
    assert verdict_of(text, "a5").outcome is Outcome.UNDECIDED
    printed = compile_text(text, arch="a5", insert_sync=True, emit_ir=True)
    assert "pto.set_flag[<PIPE_MTE2>, <PIPE_V>" in printed
