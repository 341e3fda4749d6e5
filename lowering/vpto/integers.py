"""Integer arithmetic that takes several instructions."""

from xdsl.ir import SSAValue

from ptoas.dialects.pto.dtypes import DTYPE_BYTES, family
from ptoas.dialects.vpto.types import vreg_of
from ptoas.lowering.vpto.lanewise import Lanes
from ptoas.lowering.vpto.scalar_casts import as_element


def is_unsigned(register: SSAValue) -> bool:
    return vreg_of(register).dtype.startswith("u")


def shifted(lanes: Lanes, name: str, register: SSAValue, count: SSAValue | int) -> SSAValue:
    """By `vshls` or `vshrs`."""
    return lanes.apply(name, register, as_element(lanes.builder, count, "i16"))


def quotient(lanes: Lanes, lhs: SSAValue, rhs: SSAValue) -> SSAValue:
    """Of 16 or 32 bits, rounded towards zero."""
    if not is_unsigned(lhs):
        return lanes.apply("vdiv", lhs, rhs)
    # vdiv is signed. Half of lhs is within its range, and a divisor that is not goes into lhs at most once.
    dtype = vreg_of(lhs).dtype
    half, divisor = (lanes.viewed(value, family(dtype)) for value in (shifted(lanes, "vshrs", lhs, 1), rhs))
    estimate = lanes.under(lanes.compare(divisor, "gt", 0)).apply("vdiv", half, divisor)
    even = shifted(lanes, "vshls", lanes.viewed(estimate, dtype), 1)
    rest = lanes.apply("vsub", lhs, lanes.apply("vmul", even, rhs))
    return lanes.select(lanes.compare(rest, "ge", rhs), lanes.apply("vadds", even, 1), even)


def guarded_quotient(lanes: Lanes, lhs: SSAValue, rhs: SSAValue) -> SSAValue:
    """For widened lanes, where those that do not count hold 0."""
    return quotient(lanes.under(lanes.compare(rhs, "ne", 0)), lhs, rhs)


def power(lanes: Lanes, base: SSAValue, exponent: SSAValue) -> SSAValue:
    """Of 16 or 32 bits, by squaring. To a negative power, all but 1 and -1 give 0."""
    one = lanes.broadcast(1, base)
    with lanes.builder.loop(8 * DTYPE_BYTES[vreg_of(base).dtype], carried=[one, base, exponent]) as loop:
        product, square, bits = loop.carried
        is_odd = lanes.compare(lanes.apply("vand", bits, one), "ne", 0)
        loop.carried = [
            lanes.select(is_odd, lanes.apply("vmul", product, square), product),
            lanes.apply("vmul", square, square),
            shifted(lanes, "vshrs", bits, 1),
        ]
    if is_unsigned(base):
        return loop.carried[0]
    vanishes = lanes.under(lanes.compare(exponent, "lt", 0)).compare(lanes.apply("vabs", base), "ne", 1)
    return lanes.select(vanishes, lanes.broadcast(0, base), loop.carried[0])
