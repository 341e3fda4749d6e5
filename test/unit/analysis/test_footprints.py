"""Questions of aliasing, against brute force on concrete values."""

from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ptoas.dialects.pto.base import functions
from ptoas.dialects.pto.effects import Element, Padded
from ptoas.dialects.pto.target import Space
from ptoas.lowering.analysis.byte_sets import Footprint, is_global
from ptoas.lowering.analysis.footprints import Footprints
from ptoas.lowering.analysis.linear import Linear, Range, Unknown
from ptoas.lowering.analysis.values import Trips, Values
from support.compiling import parse
from support.kernel_run import Array, KernelRun
from support.programs import programs

ranges = st.builds(lambda low, extra: Range(low, low + extra), st.integers(-4, 4), st.integers(0, 4))
coefficients = st.sampled_from([0, 1, -1, 2, 3, 4, -4, 6, 8, -8, 16, 32, -32, 48])


def members(bounds):
    return range(bounds.low, bounds.high + 1)


def assignments(unknowns):
    return [dict(zip(unknowns, each, strict=True)) for each in product(*(members(u.range) for u in unknowns))]


def evaluate(linear, assignment):
    def value_of(unknown):
        return evaluate(unknown.modulo[0], assignment) % unknown.modulo[1] if unknown.modulo else assignment[unknown]

    return linear.constant + sum(value_of(unknown) * factor for unknown, factor in linear.terms.items())


def bytes_of(footprint, assignment):
    start = evaluate(footprint.start, assignment)
    steps = [[position * pitch for position in range(count)] for count, pitch in footprint.repeats]
    return {start + sum(moves) + byte for moves in product(*steps) for byte in range(footprint.length)}


def term(unknown):
    return Linear(0, {unknown: 1})


def remainder(linear, modulus):
    return Linear.unknown(Range(0, modulus - 1), linear.depth, (linear, modulus))


@st.composite
def sums(draw, unknowns):
    return sum((term(unknown) * draw(coefficients) for unknown in unknowns), Linear(draw(st.integers(-20, 20))))


@st.composite
def footprint_pairs(draw, unknowns):
    """Two whose starts tend to share terms, since only then is there much to prove."""
    shared, dividend, modulus, slot = (
        draw(sums(unknowns)),
        draw(sums(unknowns)),
        draw(st.integers(2, 4)),
        draw(coefficients),
    )
    pair = []
    for _ in range(2):
        start = shared + draw(st.one_of(sums([]), sums(unknowns[:1])))
        start += remainder(dividend + draw(sums([])), draw(st.sampled_from([modulus, modulus, 3]))) * slot
        repeats = draw(st.lists(st.tuples(st.integers(2, 3), coefficients), max_size=2))
        pair.append(Footprint(Space.VEC, start, draw(st.integers(1, 8)), tuple(repeats)))
    return pair


@settings(max_examples=400)
@given(st.lists(ranges, max_size=4), st.data())
def test_a_sum_may_lie_wherever_it_does(bounds, data):
    unknowns = [Unknown(each, 0) for each in bounds]
    linear = data.draw(sums(unknowns))
    taken = {evaluate(linear, assignment) for assignment in assignments(unknowns)}
    assert linear.range == (min(taken), max(taken))
    for number, below, above in product(taken, (0, 3), (0, 2)):
        assert linear.may_lie_in(Range(number - below, number + above))
    assert not linear.may_lie_in(Range(max(taken) + 1, max(taken) + 9))


@settings(max_examples=300)
@given(st.lists(ranges, max_size=2), st.data())
def test_footprints_that_meet_may_overlap_and_lie_in_their_hulls(bounds, data):
    unknowns = [Unknown(each, 0) for each in bounds]
    first, second = data.draw(footprint_pairs(unknowns))
    answers = first.may_overlap(second), second.may_overlap(first)
    for assignment in assignments(unknowns):
        touched = bytes_of(first, assignment)
        assert first.hull.holds(Range(min(touched), max(touched)))
        assert all(answers) or touched.isdisjoint(bytes_of(second, assignment))


@settings(max_examples=300)
@given(st.sampled_from([Range(1, 1), Range(2, 2), Range(2, 4)]), st.data())
def test_footprints_that_meet_across_iterations_may_overlap(distances, data):
    counter, invariant, varying = Unknown(Range(0, 4), 1), Unknown(Range(0, 1), 0), Unknown(Range(0, 1), 1)
    unknowns = [counter, invariant, varying][: data.draw(st.integers(1, 3))]
    old, new = data.draw(footprint_pairs(unknowns))
    answer = old.earlier(Trips(Range(5, 5), counter, 1), Linear.unknown(distances, 0)).may_overlap(new)
    for now, distance, varied in product(assignments(unknowns), members(distances), (0, 1)):
        then = now | {counter: now[counter] - distance, varying: varied}
        assert answer or then[counter] < 0 or bytes_of(old, then).isdisjoint(bytes_of(new, now))


@pytest.mark.parametrize(("slots", "distance", "overlaps"), [(2, 1, False), (2, 2, True), (3, 2, False), (3, 3, True)])
def test_rotating_slots_meet_only_after_a_whole_turn(slots, distance, overlaps):
    counter = Unknown(Range(0, 1000), 1)
    slot = Footprint(Space.VEC, remainder(term(counter), slots) * 256, 256)
    assert slot.earlier(Trips(Range(0, 1001), counter, 1), Linear(distance)).may_overlap(slot) == overlaps


@pytest.mark.parametrize(("column", "overlaps"), [(63, True), (64, False), (192, False), (193, True)])
def test_column_blocks_interleave_without_overlap(column, overlaps):
    block = Footprint(Space.VEC, Linear(0), 64, ((8, 256),))
    assert block.may_overlap(block._replace(start=Linear(column))) == overlaps


class Recording(KernelRun):
    """Notes the bytes of each tile, view and element of global memory that an op takes."""

    def __init__(self, module):
        super().__init__(module, arch=None)
        self.touches = []

    def execute_pto(self, op, operands):
        if op.name in ("pto.load_scalar", "pto.store_scalar"):
            self._note(Element(*op.operands[:2]), operands[0].element(operands[1]))
        elif op.name == "pto.tgetval" or not op.results:
            for value, array in zip(op.operands, operands, strict=True):
                if isinstance(array, Array):
                    self._note(value, array)
        else:
            return super().execute_pto(op, operands)
        return [0.0] * len(op.results)

    def _note(self, target, array):
        self.touches.append((target, array.bytes, self.iterations))


@settings(max_examples=60)
@given(programs(helpers=0), st.integers(0, 5), st.integers(0, 5))
def test_the_footprints_of_a_kernel_cover_what_it_touches(kernel, first, second):
    module = parse(kernel.text, kernel.arch)
    footprints, run = Footprints(functions(module)[0], Values()), Recording(module)
    run.call("kernel", [Array("a"), Array("b"), first, second])
    of = {target: footprints.of(target) for target, _, _ in run.touches}
    for position, (target, touched, iterations) in enumerate(run.touches):
        extent = Range((touched.mask & -touched.mask).bit_length() - 1, touched.mask.bit_length() - 1)
        in_gm = touched.memory in ("a", "b")
        assert any(
            (is_global(x.memory) if in_gm else x.memory == touched.memory) and x.hull.holds(extent) for x in of[target]
        )
        for other, its_bytes, its_iterations in run.touches[max(position - 12, 0) : position]:
            if its_iterations == iterations and its_bytes.meets(touched):
                assert any(old.may_overlap(new) for old in of[other] for new in of[target])


@pytest.mark.parametrize("column", ["%eight", "%unknown"])
def test_the_padding_of_a_narrow_window_reaches_past_its_parent(column):
    """Its last row is padded to the parent's width from the window's own first column."""
    module = parse(f"""
        func.func @f(%unknown: index) {{
          %start = arith.constant 0 : i64
          %zero = arith.constant 0 : index
          %eight = arith.constant 8 : index
          %parent = pto.alloc_tile addr = %start : !pto.tile_buf<vec, 4x16xf32>
          %window = pto.subview %parent[%zero, {column}] sizes [4, 8]
              : !pto.tile_buf<vec, 4x16xf32> -> !pto.tile_buf<vec, 4x8xf32>
          return
        }}""")
    (function,) = functions(module)
    window, footprints = function.body.block.last_op.prev_op.result, Footprints(function, Values())
    next_tile = Footprint(Space.VEC, Linear(256), 256)
    assert any(each.may_overlap(next_tile) for each in footprints.of(Padded(window)))
    assert not any(each.may_overlap(next_tile) for each in footprints.of(window))
