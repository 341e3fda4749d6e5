"""The race check against other judges: the tests' model of the pipes, and sets of bytes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xdsl.dialects.func import FuncOp

from ptoas.dialects.diagnostics import CompileError
from ptoas.dialects.pto.barriers import BarrierOp
from ptoas.dialects.pto.flags import AnyFlagOp
from ptoas.sim.arguments import find_entry
from ptoas.sim.launch import Settings
from ptoas.sim.memory import Region
from ptoas.sim.overlap import Bytes, Grid
from ptoas.sim.run import simulate
from support.compiling import compile_text, parse
from support.kernel_run import Array, KernelRun
from support.machine import Fault
from support.programs import programs

pytestmark = pytest.mark.filterwarnings("ignore:Generating overly large repr")

ARGUMENTS = [(0, 3), (2, 1), (5, 4)]
ONE_CORE = st.sampled_from(["vector", "wide vector", "cube"]).flatmap(lambda core: programs(core=core))


class FlushingRun(KernelRun):
    """The C++ of a function that stores a scalar ends with a full barrier."""

    def __init__(self, module, arch):
        super().__init__(module, arch)
        functions = (op for op in module.ops if isinstance(op, FuncOp))
        self._flushing = {f.sym_name.data for f in functions if any(op.name == "pto.store_scalar" for op in f.walk())}

    def call(self, name, arguments):
        results = super().call(name, arguments)
        if name in self._flushing:
            self.machine.barrier("ALL")
        return results


def modelled_fault(module, arch, numbers):
    run = FlushingRun(module, arch)
    try:
        run.call("kernel", [Array("a"), Array("b"), *numbers])
        run.machine.finish()
    except Fault as fault:
        return str(fault)
    return None


def simulated_fault(module, numbers):
    try:
        simulate(find_entry(module, "kernel"), [None, None, *numbers], Settings(races=True), [])
    except CompileError as error:
        assert any(word in error.diagnostic.message for word in ("race", "deadlock", "flag"))
        return error.diagnostic.message
    return None


def removable_sync(module):
    """Groups of ops. A flag goes with all uses of its id, since a lone set or wait is too easy to notice."""
    groups = {}
    for op in module.walk():
        if isinstance(op, AnyFlagOp | BarrierOp):
            groups.setdefault(op.possible_flags if isinstance(op, AnyFlagOp) else op, []).append(op)
    return list(groups.values())


@settings(max_examples=40)
@given(ONE_CORE, st.randoms(use_true_random=False))
def test_verdicts_agree_with_the_model_as_sync_is_taken_out(kernel, random):
    text = compile_text(kernel.text, arch=kernel.arch, insert_sync=True, emit_ir=True, event_ids=kernel.event_ids)
    module = parse(text, kernel.arch)
    assert [simulated_fault(module, numbers) for numbers in ARGUMENTS] == [None] * len(ARGUMENTS)
    groups = removable_sync(module)
    for group in random.sample(groups, min(len(groups), 3)):
        for op in group:
            op.parent.erase_op(op)
        for numbers in ARGUMENTS:
            simulated, modelled = simulated_fault(module, numbers), modelled_fault(module, kernel.arch, numbers)
            assert (simulated is None) == (modelled is None), (numbers, simulated, modelled)


@st.composite
def regions(draw):
    axes = draw(st.lists(st.tuples(st.integers(1, 5), st.integers(-40, 40) | st.integers(-700, 700)), max_size=3))
    shape, strides = zip(*axes, strict=True) if axes else ((), ())
    return Region(None, draw(st.integers(0, 600)), draw(st.sampled_from([1, 2, 4, 32, 600])), shape, strides)


def addresses(region):
    starts = (region.start + int(np.dot(index, region.strides)) for index in np.ndindex(region.shape))
    return {address for start in starts for address in range(start, start + region.item)}


@settings(max_examples=150)
@given(st.lists(regions(), min_size=2, max_size=5))
def test_overlap_is_that_of_sets_of_bytes(drawn):
    grid, (asked, *others) = Grid(), drawn
    shared = [addresses(asked) & addresses(other) for other in others]
    for number, (other, common) in enumerate(zip(others, shared, strict=True)):
        grid.add(Bytes.of(other), number)
        assert Bytes.of(asked).shared_with(Bytes.of(other)) == ((min(common), max(common) + 1) if common else None)
        assert not Bytes.of(asked).surely_covers(Bytes.of(other)) or common == addresses(other)
    assert grid.meeting(Bytes.of(asked)) == [number for number, common in enumerate(shared) if common]
