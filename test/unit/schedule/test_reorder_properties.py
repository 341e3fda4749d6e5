"""Random kernels give the same bits after their ops are reordered."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings

from ptoas.dialects.pto.base import functions
from ptoas.lowering.analysis.calls import CallGraph
from ptoas.lowering.schedule import dependences, listing, reorder
from ptoas.sim.arguments import find_entry
from ptoas.sim.launch import Settings
from ptoas.sim.run import simulate
from support.compiling import parse
from support.programs import programs

pytestmark = pytest.mark.filterwarnings("ignore:Generating overly large repr")

MENU = ("load", "store", "add", "add_scalar", "load", "store", "set_value", "store_scalar")


def results(module):
    outputs = []
    for numbers in [(0, 3), (2, 1), (5, 4)]:
        arrays = [np.random.default_rng(seed).random(1 << 17, np.float32) for seed in (1, 2)]
        simulate(find_entry(module, "kernel"), [*arrays, *numbers], Settings(races=False), [])
        outputs += [array.tobytes() for array in arrays]
    return outputs


def last_first(tasks, *, is_repeated):
    """The allowed order that is furthest from the given one, so that any missing dependence shows."""
    order = []
    while len(order) < len(tasks):
        order.append(max(n for n, task in enumerate(tasks) if n not in order and set(task.follows) <= set(order)))
    return order


def keeps_its_results(kernel, best_order):
    module = parse(kernel.text, kernel.arch)
    expected, called = results(module), CallGraph(module).called
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reorder, "best_order", best_order)
        for function in functions(module):
            reorder.reorder(function, is_called=function in called)
    module.verify()
    is_same = results(module) == expected
    assert is_same


@pytest.mark.parametrize("best_order", [listing.best_order, last_first])
@settings(max_examples=25)
@given(kernel=programs(core="vector", menu=MENU))
def test_a_new_order_gives_the_same_bits(best_order, kernel):
    keeps_its_results(kernel, best_order)


def test_the_property_notices_a_write_that_passes_a_read(monkeypatch):
    monkeypatch.setattr(dependences._History, "conflicts", lambda history, _: history._writer)

    @settings(max_examples=200, phases=[Phase.generate])
    @given(programs(core="vector", menu=MENU, style="fixed", helpers=0))
    def holds(kernel):
        keeps_its_results(kernel, last_first)

    with pytest.raises(AssertionError):
        holds()
