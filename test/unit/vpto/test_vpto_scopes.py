"""A scope as one piece of work, the barriers inside it, and the scopes that are inferred."""

import subprocess
import sys

import pytest
from numpy.testing import assert_array_equal

from ptoas.dialects.diagnostics import CompileError
from ptoas.dialects.pto.base import constant_of
from ptoas.dialects.pto.target import Arch, Pipe, Space, memory, tolerated_bytes
from ptoas.dialects.verify import verify_module
from ptoas.dialects.vpto.base import RegisterOp
from ptoas.dialects.vpto.scopes import ScopeOp
from ptoas.sim.events import Observer
from ptoas.sim.launch import Settings
from support.compiling import compile_text, parse
from support.simulating import run_text
from support.vector_scopes import BEFORE, Run, kernel, with_bytes

TAIL = '%tail = pto.pset_b8 "PAT_VL32" : M\n'
FILL = "%k = pto.vbr #0:i8 : i8 -> V\n"


def load(name, at):
    return f"%{name} = pto.vlds %p[#{at}] : P -> V\n"


def store(name, at, mask="all"):
    return f"pto.vsts %{name}, %p[#{at}], %{mask} : V, P, M\n"


class VectorWork(Observer):
    def __init__(self):
        self.seen = []

    def on_work(self, work):
        if work.phase.pipe in (Pipe.V, Pipe.S):
            self.seen.append([(role.name, region.hull) for region, role in work.touches])


def test_a_scope_is_one_piece_of_work_with_merged_touches():
    body = load("a", 0) + load("b", 256) + TAIL + store("a", 1024) + store("b", 1280, "tail")
    Run(body + "%x = pto.load_scalar %p[#900] : P -> ui8", observers=[work := VectorWork()])
    assert work.seen == [[("READ", (900, 901)), ("READ", (0, 288)), ("WRITE", (1024, 1312))]]


def test_a_tail_may_be_loaded_at_the_very_end_of_vec():
    end = max(memory(Arch.A5, Space.VEC).capacity, tolerated_bytes(Arch.A5, Space.VEC))
    body = TAIL + load("a", 0) + store("a", end - 32, "tail") + 'pto.mem_bar "VST_VLD"' + load("b", end - 32)
    run = Run(body + store("b", 1024, "tail"), races=True)
    assert_array_equal(run.after, with_bytes((1024, BEFORE[:32])))
    assert run.warnings == []


def test_used_lanes_that_were_never_written_are_reported():
    assert "never written reach 224 bytes" in Run(load("a", 2016) + store("a", 0)).warnings[0]


SCALAR = "%x = pto.load_scalar %p[#600] : P -> ui8\n"
HAZARDS = {
    "VST_VLD": (FILL + store("k", 0), load("a", 224) + store("a", 1024)),
    "VLD_VST": (FILL + load("a", 0), store("k", 224) + store("a", 1024)),
    "VST_VST": (FILL + load("a", 512) + store("a", 0), store("k", 224)),
    "VST_LD": (FILL + store("k", 512), SCALAR),
    "LD_VST": (FILL + SCALAR, store("k", 512)),
    "ST_VLD": (SCALAR + "pto.store_scalar %x, %p[#9] : P, ui8\n", load("a", 0) + store("a", 1024)),
}


@pytest.mark.parametrize("needed", HAZARDS)
def test_only_a_barrier_of_the_right_kind_orders_two_accesses(needed):
    first, second = HAZARDS[needed]
    whole = "".join("V" if side.startswith("V") else "S" for side in needed.split("_")) + "_ALL"
    for kind in (None, *HAZARDS, whole):
        body = first + f'pto.mem_bar "{kind}"\n' * bool(kind) + second
        if kind in (needed, whole):
            Run(body, races=True)
            continue
        with pytest.raises(CompileError) as raised:
            Run(body, races=True)
        assert f'a pto.mem_bar "{needed}" between them' in raised.value.diagnostic.message
        assert raised.value.diagnostic.position.line > raised.value.diagnostic.notes[0].position.line


@pytest.mark.parametrize(
    "body",
    [
        load("a", 32) + store("a", 0),
        TAIL + FILL + store("k", 32) + load("a", 0) + store("a", 1024, "tail"),
        FILL + store("k", 32) + 'pto.mem_bar "VST_VLD"' + load("a", 64) + store("a", 32),
        FILL + store("k", 0) + '} pto.vecscope { %m = pto.pset_b8 "PAT_ALL" : M' + load("a", 0) + store("a", 512, "m"),
        "scf.for %i = #256 to #512 step #32 { %a = pto.vlds %p[%i] : P -> V\n" + store("a", 0) + "}",
        FILL
        + "%last = scf.for %i = #0 to #1 step #1 iter_args(%old = %k) -> (V) {"
        + load("a", 32)
        + "scf.yield %a : V }"
        + store("last", 0),
    ],
    ids=["in place", "masked off", "through a load", "two scopes", "one instruction", "carried"],
)
def test_what_needs_no_barrier(body):
    assert_array_equal(Run(body, races=True).after, Run(body).after)


def test_a_loop_needs_a_barrier_between_its_iterations():
    with pytest.raises(CompileError, match="read-after-write race"):
        Run("scf.for %i = #0 to #2 step #1 {" + load("a", 0) + store("a", 32) + "}", races=True)


def scope_sizes(run):
    """The register ops in each scope. There must be none outside, and none may use a register of another."""
    verify_module(run.module)
    scopes = [op for op in run.module.walk() if isinstance(op, ScopeOp)]
    inside = [[op for op in scope.walk() if isinstance(op, RegisterOp)] for scope in scopes]
    assert sum(map(len, inside)) == sum(isinstance(op, RegisterOp) for op in run.module.walk())
    for scope, ops in zip(scopes, inside, strict=True):
        assert all(scope.is_ancestor(use.operation) for op in ops for value in op.results for use in value.uses)
    return list(map(len, inside))


COPY = load("a", 0) + store("a", 1024)
BARRIER = "pto.barrier <PIPE_ALL>\n"


@pytest.mark.parametrize(
    ("body", "sizes"),
    [
        (COPY, [3]),
        (COPY + BARRIER + load("b", 1024) + store("b", 1024), [3, 3]),
        (BARRIER + "scf.for %i = #0 to #2 step #1 {" + COPY + "}", [3]),
        ("scf.for %i = #0 to #2 step #1 {" + COPY + BARRIER + "}", [3]),
        (
            "%n = scf.for %i = #0 to #2 step #1 iter_args(%j = #0) -> (index) {"
            + COPY
            + "scf.yield %i : index }"
            + BARRIER
            + "%q = pto.addptr %p, %n : P -> P",
            [3],
        ),
        (
            "%a = pto.vlds %p[#0] : P -> V %q = pto.addptr %p, #1024 : P -> P pto.vsts %a, %q[#0], %all : V, P, M\n"
            + BARRIER
            + "%x = pto.load_scalar %q[#0] : P -> ui8",
            [3],
        ),
    ],
    ids=["plain", "remade mask", "whole loop", "sync in a loop", "loop's result", "shared pointer"],
)
def test_inferred_scopes(body, sizes):
    run = Run(body, scoped=False, races=True)
    assert scope_sizes(run) == sizes
    assert_array_equal(run.after, with_bytes((1024, BEFORE[:256])))


def test_a_loaded_register_cannot_cross_sync():
    with pytest.raises(CompileError, match="used outside the vector scope"):
        Run(load("a", 0) + BARRIER + store("a", 1024), scoped=False)


def test_a_strict_scope_runs_on_its_arguments():
    body = """pto.strict_vecscope(%p, #0, #1024) { ^bb0(%q: P, %from: index, %to: index):
      %m = pto.pset_b8 "PAT_ALL" : M
      %a = pto.vlds %q[%from] : P -> V
      pto.vsts %a, %q[%to], %m : V, P, M
    } : (P, index, index) -> ()"""
    assert_array_equal(Run(body, scoped=False).after, with_bytes((1024, BEFORE[:256])))


def test_a_strict_scope_stays_closed_when_its_integers_are_folded():
    body = """pto.strict_vecscope(%p) { ^bb0(%q: P):
      %one = arith.constant 1 : index
      %two = arith.addi %one, %one : index
      %m = pto.pset_b8 "PAT_ALL" : M
      pto.psts %m, %q[%two], "PK" : M, P, index
    } : (P) -> ()"""
    text = compile_text(kernel(body, scoped=False), arch="a5", backend="vpto", emit_vpto=True)
    (store_op,) = (op for op in parse(text, "a5").walk() if op.name == "pto.psts")
    assert constant_of(store_op.offset) == 2
    assert store_op.parent_op().is_ancestor(store_op.offset.owner)


def test_run_prints_the_counts(tmp_path):
    (tmp_path / "k.pto").write_text(kernel(COPY))
    BEFORE.tofile(tmp_path / "in.bin")
    words = ["ptoas", "run", "k.pto", "--pto-arch=a5", "--pto-backend=vpto", "--out", "out", "in.bin"]
    done = subprocess.run([sys.executable, "-m", *words], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("", "vector instructions simulated: 3 (loads: 1, stores: 1)\n")


@pytest.mark.parametrize("scoped", [True, False])
@pytest.mark.parametrize(
    "body",
    [
        COPY,
        "%q = pto.addptr %p, #1024 : P -> P\n" + load("a", 0) + "pto.vsts %a, %q[#0], %all : V, P, M",
        "%q = pto.castptr #1024:i64 : i64 -> P\n" + load("a", 0) + "pto.vsts %a, %q[#0], %all : V, P, M",
        "scf.for %i = #0 to #256 step #1 { %x = pto.load_scalar %p[%i] : P -> ui8 %j = arith.addi %i, #1024 : index\n"
        "pto.store_scalar %x, %p[%j] : P, ui8 }",
    ],
    ids=["plain", "moved pointer", "new pointer", "scalars"],
)
def test_sync_is_inserted_around_a_scope(body, scoped):
    text, data = kernel(body, scoped=scoped).replace(BARRIER.strip(), ""), BEFORE.copy()
    run_text(text, data, settings=Settings(backend="vpto", races=True), arch="a5", backend="vpto", insert_sync=True)
    assert_array_equal(data, with_bytes((1024, BEFORE[:256])))
