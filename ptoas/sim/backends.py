"""Where the back ends give different results. docs/simulator.md has the same table, in words."""

from typing import NamedTuple


class Behaviour(NamedTuple):
    pads_with_infinity: bool
    """Otherwise the pad values `max` and `min` of a float are its largest finite values."""
    partial_extremes_pad: bool
    """Whether `tpartmax` and `tpartmin` define a pad value where neither source is valid. Otherwise it is warned of."""
    repeats_row_blocks: bool
    """Whether a row-major per-row source of `trowexpand*` gives 32 bytes for each row. Otherwise, one element."""
    warns_of_row_blocks: bool
    """Whether a run that takes one element says so where the C++ would give another result."""
    tcmps_keeps_rows: bool
    """Whether each row's bits start a row of the mask. Otherwise they follow those of the row before."""
    any_conversion_wraps: bool
    """Whether a5's `tcvt` heeds `satmode` OFF for every pair of types. Otherwise most pairs saturate all the same."""
    expands_in_place: bool
    """Whether an expanding `tfillpad` keeps src's values when dst is on its bytes. Otherwise it copies forwards."""


BEHAVIOURS: dict[str | None, Behaviour] = {
    "emitc": Behaviour(
        pads_with_infinity=True,
        partial_extremes_pad=False,
        repeats_row_blocks=True,
        warns_of_row_blocks=False,
        tcmps_keeps_rows=True,
        any_conversion_wraps=True,
        expands_in_place=False,
    ),
    "vpto": Behaviour(
        pads_with_infinity=False,
        partial_extremes_pad=True,
        repeats_row_blocks=False,
        warns_of_row_blocks=False,
        tcmps_keeps_rows=False,
        any_conversion_wraps=False,
        expands_in_place=True,
    ),
}

# With no back end named, a run is of the C++, except where the library contradicts the language's definition of an op.
BEHAVIOURS[None] = BEHAVIOURS["emitc"]._replace(repeats_row_blocks=False, warns_of_row_blocks=True)
