"""Random kernels give the same bits after their values are placed anew."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings

from ptoas.dialects.pto.base import functions
from ptoas.dialects.pto.target import Arch
from ptoas.lowering.schedule import fitting, webs
from ptoas.lowering.schedule.buffers import Buffering, place_buffers, separate_values
from ptoas.lowering.schedule.outline import Outline
from ptoas.lowering.schedule.slots import Mover, possible_counts
from ptoas.sim.arguments import find_entry
from ptoas.sim.launch import Settings
from ptoas.sim.run import simulate
from support.aliased import aliased_kernels
from support.compiling import parse
from support.programs import programs

pytestmark = pytest.mark.filterwarnings("ignore:Generating overly large repr")

MENU = ("load", "store", "add", "add_scalar", "load", "store", "set_value")


def results(module):
    outputs = []
    for numbers in [(1, 5), (2, 0)]:
        arrays = [np.random.default_rng(seed).random(1 << 17, np.float32) for seed in (1, 2)]
        simulate(find_entry(module, "kernel"), [*arrays, *numbers], Settings(races=False), [])
        outputs += [array.tobytes() for array in arrays]
    return outputs


def searched(function, arch):
    place_buffers(function, arch, Buffering())


def separated_first(function, arch):
    separate_values(function, arch, Buffering(splits_in_place=True))
    assert place_buffers(function, arch, Buffering(splits_in_place=True)).fits


def crowded(function, arch):
    """Rotates all that may, and shares all the bytes that it may, so that any life that is cut short shows."""
    outline = Outline(function, arch)
    if not (found := webs.find_webs(outline, splits_in_place=True)):
        return
    rotations = {
        web: tuple(
            (loop, counts[len(web.touches) % len(counts)])
            for loop in web.loops[-2:]
            if (counts := possible_counts(loop, outline.values))
        )
        for web in found
        if not web.is_pinned
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fitting, "_NEAREST_COST", 0)
        layout = fitting.Fitter(found, outline.kept[found[0].space], arch).fit(rotations)
    if layout:
        Mover(function, outline).move(layout)


def keeps_its_results(kernel, *placements):
    expected = results(given_module := parse(kernel.text, kernel.arch))
    for place in placements:
        module = given_module.clone()
        place(functions(module)[-1], Arch(kernel.arch))
        module.verify()
        is_same = results(module) == expected
        assert is_same, place.__name__


@settings(max_examples=25)
@given(kernel=aliased_kernels())
def test_tiles_that_share_addresses_give_the_same_bits(kernel):
    keeps_its_results(kernel, searched, separated_first, crowded)


@settings(max_examples=15)
@given(kernel=programs(core="vector", menu=MENU, helpers=0))
def test_tiles_beside_computed_addresses_give_the_same_bits(kernel):
    keeps_its_results(kernel, crowded)


def test_the_property_notices_a_value_that_is_lost_between_iterations(monkeypatch):
    monkeypatch.setattr(webs._Flow, "_outside", lambda *_: {})

    @settings(max_examples=200, phases=[Phase.generate])
    @given(aliased_kernels())
    def holds(kernel):
        keeps_its_results(kernel, crowded)

    with pytest.raises(AssertionError):
        holds()
