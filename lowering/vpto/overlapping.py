"""Loops from a src to a dst of another element size, in an order that is right when the two share bytes."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.vpto.types import lanes_of
from ptoas.lowering.vpto.lanewise import Lanes, Needs, Run, over_valid_region
from ptoas.lowering.vpto.operands import TileOperand


def _extent(tile: TileOperand) -> tuple[int, int]:
    """The most rows and columns that may be valid."""
    rows, cols = tile.rows.known, tile.cols.known
    return tile.type.rows if rows is None else rows, tile.type.cols if cols is None else cols


def are_apart(one: TileOperand, other: TileOperand) -> bool:
    """Whether they surely are."""
    first, second = one.address.known, other.address.known
    if first is None or second is None:
        return False
    return first + one.type.size_bytes <= second or second + other.type.size_bytes <= first


def goes_backwards(src: TileOperand, dst: TileOperand, dtype: str) -> bool:
    """No store may pass the loads. Tiles whose addresses are not known are taken to be apart, or to have one start."""
    (rows, cols), is_known = _extent(dst), None not in (src.address.known, dst.address.known)
    lines, length = (rows, cols) if dst.type.is_row_major else (cols, rows)
    if not lines * length or (lines == 1 and length <= lanes_of(dtype)):
        return False
    lead = (dst.address.known or 0) - (src.address.known or 0) if is_known else 0
    per_line = dst.pitch * dst.type.element_bytes - src.pitch * src.type.element_bytes
    per_element = dst.type.element_bytes - src.type.element_bytes
    # How far a store is ahead of its load changes evenly, so the corners tell.
    leads = [lead + line * per_line + place * per_element for line, place in product((0, lines - 1), (0, length))]
    is_ordered = src.type.blayout is dst.type.blayout and (max(leads) <= 0 or min(leads) >= 0)
    if not is_ordered and (is_known or src.address.is_surely(dst.address)):
        raise op_error(dst.builder.origin, "has a dst that overlaps src so that VPTO would overwrite unread elements")
    return max(leads) > 0


@contextmanager
def over_elements(src: TileOperand, dst: TileOperand, dtype: str, needs: Needs = Needs.NOTHING) -> Iterator[Lanes]:
    """The loops over dst's valid region, with lanes of `dtype`."""
    if are_apart(src, dst) or dst.type.is_boxed:
        with over_valid_region(dst, [src], needs, dtype) as lanes:
            yield lanes
        return
    builder, step, is_backwards = dst.builder, lanes_of(dtype), goes_backwards(src, dst, dtype)
    run, lines, length = (Run.ACROSS, dst.rows, dst.cols) if dst.type.is_row_major else (Run.DOWN, dst.cols, dst.rows)
    if needs is Needs.NOTHING and src.type.blayout is dst.type.blayout and length.known == src.pitch == dst.pitch:
        run, lines, length = Run.FLAT, builder.index(1), lines * length
    is_whole = length.known is not None and length.known % step == 0
    with builder.loop(lines) as outer, builder.loop(length, step) as inner:
        line, start = outer.counter, inner.counter
        if is_backwards:
            line, start = lines - 1 - line, (length - 1) // step * step - start
        row, col = (start, line) if run is Run.DOWN else (line, start)
        yield Lanes(builder, dtype, run, row, col, builder.index(step) if is_whole else length - start)
