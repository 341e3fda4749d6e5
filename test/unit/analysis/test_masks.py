"""The structures that keep planning and sync linear, against brute force."""

from hypothesis import given
from hypothesis import strategies as st

from ptoas.lowering.analysis.linear import Range
from ptoas.lowering.analysis.masks import SpanIndex, met_by
from ptoas.lowering.memory.occupancy import Occupancy

spans = st.builds(lambda low, more: Range(low, low + more), st.integers(0, 30), st.integers(0, 12))


@given(st.lists(spans, max_size=20).map(sorted))
def test_a_span_meets_just_the_others_that_share_a_point(given_spans):
    expected = [
        sum(1 << k for k, other in enumerate(given_spans) if k != at and other.low <= high and low <= other.high)
        for at, (low, high) in enumerate(given_spans)
    ]
    assert met_by(given_spans, [1 << k for k in range(len(given_spans))]) == expected


@given(st.lists(spans, min_size=1, max_size=8), st.sampled_from([1, 100]), st.integers(0, 1), spans)
def test_an_index_finds_the_spans_that_meet_one(some, copies, shift, asked):
    shifted = (Range(low + copy * shift, high + copy * shift) for copy in range(copies) for low, high in some)
    numbered = {3 * k: span for k, span in enumerate(shifted)}
    expected = sum(1 << k for k, (low, high) in numbered.items() if low <= asked.high and asked.low <= high)
    assert SpanIndex(numbered).meeting(asked) == expected


@given(st.lists(st.tuples(st.integers(0, 5), spans, st.integers(0, 63)), max_size=20))
def test_occupancy_follows_moves_and_changing_sets(turns):
    occupancy, places = Occupancy(), {}
    for number, (low, high), asked in turns:
        occupancy.place(number, low, high + 1)
        places[number] = range(low, high + 1)
        expected = {byte for each, place in places.items() if asked >> each & 1 for byte in place}
        assert [byte for run in occupancy.taken_by(asked) for byte in range(*run)] == sorted(expected)
