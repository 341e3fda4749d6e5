"""Where the back ends give different results. docs/simulator.md has the same table, in words."""

from typing import NamedTuple


class Behaviour(NamedTuple):
    pads_with_infinity: bool
    """Otherwise the pad values `max` and `min` of a float are its largest finite values."""
    partial_extremes_pad: bool
    """Whether `tpartmax` and `tpartmin` write a pad value where dst is valid and neither source is."""
    any_conversion_wraps: bool
    """Whether a5's `tcvt` heeds `satmode` OFF for every pair of types. Otherwise most pairs saturate all the same."""


BEHAVIOURS = {
    "emitc": Behaviour(pads_with_infinity=True, partial_extremes_pad=False, any_conversion_wraps=True),
    "vpto": Behaviour(pads_with_infinity=False, partial_extremes_pad=True, any_conversion_wraps=False),
}
