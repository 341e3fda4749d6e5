"""In a planned kernel, no two live tiles share a byte."""

import pytest
from hypothesis import Phase, given, reject, settings

from ptoas.dialects.diagnostics import CompileError
from ptoas.lowering.analysis import flow, liveness
from ptoas.lowering.memory import generations, interference
from support.compiling import compile_text, parse
from support.machine import Fault
from support.unplanned import PlannedRun, unplanned_kernels

# The text of a failing kernel is long, and wanted all the same.
pytestmark = pytest.mark.filterwarnings("ignore:Generating overly large repr")

ARGUMENTS = [(0, 0), (0, 3), (1, 2), (2, 1), (3, 0), (3, 3)]


def keeps_live_tiles_apart(kernel):
    try:
        text = compile_text(kernel.text, arch=kernel.arch, level="level2", compact_memory=kernel.compact, emit_ir=True)
    except CompileError as error:
        if "vec overflow" in str(error):
            reject()
        raise
    planned = parse(text, kernel.arch)
    for numbers in ARGUMENTS:
        PlannedRun(planned, kernel.arch).call("kernel", [None, *numbers])


@settings(max_examples=200)
@given(unplanned_kernels())
def test_no_two_live_tiles_share_a_byte(kernel):
    keeps_live_tiles_apart(kernel)


def _constructs_with(patch, **forced):
    patch.setattr(liveness, "Construct", lambda low, **given: flow.Construct(low, **given | forced))


def forget_back_edges(patch):
    _constructs_with(patch, repeats=False)


def take_every_region_to_run(patch):
    _constructs_with(patch, may_skip=False)


def take_every_write_to_fill_the_tile(patch):
    patch.setattr(liveness.Liveness, "_overwrites", lambda _, name, writes: writes)


def ignore_handed_tiles(patch):
    patch.setattr(liveness, "handovers", lambda _: ())


def let_any_op_work_in_place(patch):
    patch.setattr(liveness.PTOOp, "in_place_inputs", lambda *_: ("src", "src0", "src1"))


def ignore_the_tiles_of_callees(patch):
    patch.setattr(interference.Interference, "live_at_any", lambda *_: ())


def give_a_carried_tile_one_address(patch):
    patch.setattr(generations.Generations, "older_names", lambda *_: [])


@pytest.mark.parametrize(
    "sabotage",
    [
        forget_back_edges,
        take_every_region_to_run,
        take_every_write_to_fill_the_tile,
        ignore_handed_tiles,
        let_any_op_work_in_place,
        ignore_the_tiles_of_callees,
        give_a_carried_tile_one_address,
    ],
)
def test_the_property_fails_for_a_broken_planner(sabotage, monkeypatch):
    sabotage(monkeypatch)

    @settings(max_examples=1500, phases=[Phase.generate], report_multiple_bugs=False)
    @given(unplanned_kernels())
    def search(kernel):
        keeps_live_tiles_apart(kernel)

    with pytest.raises(Fault):
        search()
