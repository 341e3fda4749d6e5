"""What fusion joins, what it stores, and where the flags and the memory barriers go."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest

from ptoas.dialects.vpto.scopes import ScopeOp
from ptoas.dialects.vpto.types import VRegType
from ptoas.lowering.vpto.fusion.pressure import most_live
from ptoas.options import Options
from ptoas.pipeline import Compilation
from ptoas.sim.launch import Settings
from ptoas.text.source import Source
from support.compiling import compile_text
from support.placed_tiles import BLOCK_BYTES, placed_kernel
from support.simulating import run_text

FUSED = {"arch": "a5", "level": "level3", "backend": "vpto", "insert_sync": True, "op_fusion": True}
LOOP = "scf.for %i = %c0 to %n step %c1 {"
COLUMN = "!pto.tile_buf<vec, 8x1xf32, valid=4x1, blayout=col_major>"
HALVES = "!pto.tile_buf<vec, 4x128xf16>"


def vpto(text, **options):
    return compile_text(text, **{**FUSED, "emit_vpto": True, **options})


def counts(text):
    """Of scopes, loads and stores."""
    fused = vpto(text)
    return tuple(fused.count(f"pto.{name} ") for name in ("vecscope", "vlds", "vsts"))


def remarks(text):
    compilation = Compilation(Source("test.pto", text), Options(**FUSED))
    compilation.lower()
    return [(each.message, *(note.message for note in each.notes)) for each in compilation.diagnostics]


def result(text, **options):
    data = np.linspace(-2, 2, 4 * 128, dtype=np.float32)
    run_text(text, data, 3, 0.5, settings=Settings(backend="vpto", races=True), **{**FUSED, **options})
    return data


def test_the_samples_lose_their_share_of_loads_and_stores():
    assert runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "fusion.py"))["main"]() == 0


def test_an_input_is_loaded_once_and_only_the_result_is_stored():
    text = placed_kernel("load a; b = texp a; c = tadd a b; d = tmul c a; store d", a=0, b=1, c=2, d=3)
    assert counts(text) == (1, 1, 1)
    assert remarks(text)[0][0] == "fused texp, tadd, tmul into one loop, which stores 1 of their 3 results"


@pytest.mark.parametrize(
    ("body", "stores"),
    [
        ("b = texp a; c = tneg b; store c; store other", 2),
        ("b = texp a; c = tneg b; store c; load other; store other", 1),
        (f"b = texp a; c = tneg b; store c; {LOOP}; load other; }}; store other", 2),
        (f"{LOOP}; store other; b = texp a; c = tneg b; store c; }}", 2),
        (f"{LOOP}; load other; store other; b = texp a; c = tneg b; store c; }}", 1),
    ],
    ids=["another name", "overwritten", "perhaps overwritten", "next iteration", "overwritten in next iteration"],
)
def test_addresses_decide_whether_a_result_is_stored(body, stores):
    assert counts(placed_kernel(f"load a; {body}", a=0, b=1, other=1, c=2)) == (1, 1, stores)


def test_a_caller_may_read_anything():
    assert counts(placed_kernel("b = texp a; c = tneg b", "func.func private @kernel", a=0, b=1, c=2)) == (1, 1, 2)


def test_a_dynamic_valid_shape_in_a_loop_needs_no_store():
    places = {name: (at * BLOCK_BYTES, "!pto.tile_buf<vec, 4x128xf32, valid=?x128>") for at, name in enumerate("abc")}
    assert counts(placed_kernel(f"{LOOP}; load a; b = texp a; c = tneg b; store c; }}", **places)) == (1, 1, 1)


def test_a_result_that_lies_across_an_input_ends_the_chain():
    text = placed_kernel("load a; b = texp a; c = tneg b; store c", a=0, b=3, c=(512, "!pto.tile_buf<vec, 4x128xf32>"))
    ending = "the chain ends before 'pto.tneg', which would have the loop store over elements that it has yet to use"
    assert remarks(text) == [("did not fuse 'pto.texp'", ending)]


def test_a_chain_takes_in_conversions_and_passes_through_reductions():
    body = "load a; h = tcvt a; b = tcvt h; m = trowmax b; c = trowexpandsub b m; store c"
    text = placed_kernel(body, a=0, b=1, c=2, h=(3 * BLOCK_BYTES, HALVES), m=(4 * BLOCK_BYTES, COLUMN))
    assert counts(text) == (1, 2, 2)
    rounded = np.linspace(-2, 2, 4 * 128, dtype=np.float32).astype(np.float16).astype(np.float32).reshape(4, 128)
    assert (result(text) == (rounded - rounded.max(axis=1, keepdims=True)).ravel()).all()


def test_a_chain_may_end_by_narrowing_in_place():
    row = (BLOCK_BYTES, "!pto.tile_buf<vec, 1x128xf32>")
    body = "load a; r = texpands s; a = tcolexpandmul a r; h = tcvt a; store top"
    text = placed_kernel(body, a=0, r=row, h=(0, HALVES), top=(0, "!pto.tile_buf<vec, 2x128xf32>"))
    assert counts(text) == (2, 2, 2)
    wanted = (np.linspace(-2, 2, 4 * 128, dtype=np.float32) * 0.5).astype(np.float16)
    assert (result(text)[: 2 * 128].view(np.float16) == wanted).all()


def test_flags_that_the_steps_set_follow_the_loop():
    text = placed_kernel(f"{LOOP}; load a; b = texp a; load c; d = tadd b c; store d; }}", a=0, b=1, c=2, d=3)
    assert counts(text) == (1, 2, 1)
    assert (result(text) == result(text, op_fusion=False)).all()


def test_a_load_over_an_input_ends_the_chain():
    text = placed_kernel("load a; b = texp a; load a; c = tadd b a; store c", a=0, b=1, c=2)
    assert counts(text)[0] == vpto(text, insert_sync=False).count("pto.vecscope") == 2


def test_a_chain_is_cut_to_fit_the_registers():
    rows = {f"r{n}": (BLOCK_BYTES + 512 * n, "!pto.tile_buf<vec, 1x128xf32>") for n in range(32)}
    text = placed_kernel("; ".join(["load a", *(f"a = tcolexpandadd a {row}" for row in rows), "store a"]), a=0, **rows)
    module = Compilation(Source("test.pto", text), Options(**FUSED)).lower()
    first, _ = (most_live(op, VRegType) for op in module.walk() if isinstance(op, ScopeOp))
    assert 24 < first <= 32
    assert remarks(text)[0][1].endswith("would need more registers than there are")


def barriers(text):
    return re.findall(r'pto.mem_bar "(\w+)"', text)


def test_a_store_that_is_not_computed_from_a_load_of_its_place_waits_for_it():
    text = placed_kernel("load a; b = texp a; a = texpands s; store a; store b", a=0, b=1)
    assert barriers(vpto(text)) == ["VLD_VST"]
    assert (result(text) == result(text, op_fusion=False)).all()


@pytest.mark.parametrize("op_fusion", [False, True])
@pytest.mark.parametrize("valid", ["4x70", "?x70"])
def test_work_in_place_needs_no_barrier_though_its_registers_reach_past_the_rows(valid, op_fusion):
    kind = f"!pto.tile_buf<vec, 4x80xf32, valid={valid}>"
    text = placed_kernel("a = tadd a b; b = texp a", "func.func private @kernel", a=(0, kind), b=(1280, kind))
    assert barriers(vpto(text, op_fusion=op_fusion)) == []


def test_a_hand_written_scope_gets_no_barrier():
    pointer, register = "!pto.ptr<f32, ub>", "!pto.vreg<64xf32>"
    load = f"pto.vlds %p[%c0] : {pointer} -> {register}"
    body = f"""%p = pto.castptr %a.at : i64 -> {pointer}; pto.vecscope {{; %m = pto.pset_b32 "PAT_ALL" : !pto.mask<b32>
        %x = {load}; pto.vsts %x, %p[%c0], %m : {register}, {pointer}, !pto.mask<b32>
        %y = {load}; pto.vsts %y, %p[%c128], %m : {register}, {pointer}, !pto.mask<b32>; }}"""
    fused = vpto(placed_kernel(body, a=0))
    assert (fused.count("pto.vsts"), barriers(fused)) == (2, [])
