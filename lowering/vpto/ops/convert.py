"""Conversion between element types, and quantisation with a scale for each row."""

from collections.abc import Sequence

from xdsl.ir import SSAValue

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto.attributes import SaturationMode
from ptoas.dialects.pto.conversion_modes import always_heeds_satmode, rounding_for
from ptoas.dialects.pto.convert import TCvtOp
from ptoas.dialects.pto.dtypes import DTYPE_BYTES, family
from ptoas.dialects.pto.quantise import QuantType, TDequantOp, TQuantOp
from ptoas.dialects.pto.target import BLOCK_BYTES
from ptoas.dialects.pto.types import element_dtype
from ptoas.dialects.vpto.conversions import ROUNDINGS
from ptoas.lowering.vpto import registers
from ptoas.lowering.vpto.builder import Builder, Int
from ptoas.lowering.vpto.converting import converted, route, vcvt, widest
from ptoas.lowering.vpto.expansions import expands
from ptoas.lowering.vpto.hoisting import hoisting_scope
from ptoas.lowering.vpto.lanewise import Formula, Lanes, Needs, Run, element_strides
from ptoas.lowering.vpto.operands import TileOperand, tile_operand
from ptoas.lowering.vpto.overlapping import over_elements

_LETTERS = {mode: letter for letter, mode in ROUNDINGS.items()}


def _route(builder: Builder, source: str, target: str, *, saturate: bool) -> Sequence[str]:
    if steps := route(source, target, saturate=saturate):
        return steps
    raise op_error(builder.origin, f"has no expansion into VPTO from {source} to {target}")


def _modes(op: TCvtOp) -> tuple[str, bool]:
    """How it rounds, and whether it saturates."""
    source, target = element_dtype(op.src), element_dtype(op.dst)
    saturate = op.sat_mode.data is SaturationMode.ON or not always_heeds_satmode(source, target)
    return _LETTERS[rounding_for(op.rmode.data, source, target)], saturate


def conversion_in_lanes(builder: Builder, op: TCvtOp) -> tuple[str, Formula[TCvtOp]] | None:
    """The dtype of the lanes and the formula, if each element has one lane and one bit of a mask."""
    (rounding, saturate), ends = _modes(op), (element_dtype(op.src), element_dtype(op.dst))
    steps = _route(builder, *ends, saturate=saturate)
    if "f4" in map(family, ends) or DTYPE_BYTES[widest(steps)] == 8:
        return None
    return widest(steps), lambda lanes, op: converted(lanes, lanes.of(op.src), steps, rounding, saturate=saturate)


@expands(TCvtOp)
def _convert(builder: Builder, op: TCvtOp) -> None:
    src, dst, (rounding, saturate) = tile_operand(builder, op.src), tile_operand(builder, op.dst), _modes(op)
    with hoisting_scope(builder):
        if in_lanes := conversion_in_lanes(builder, op):
            dtype, formula = in_lanes
            with over_elements(src, dst, dtype) as lanes:
                lanes.store(formula(lanes, op), op.dst)
        elif family(dst.dtype) == "f4":
            _pack_pairs(src, dst, rounding)
        elif family(src.dtype) == "f4":
            _unpack_pairs(src, dst)
        else:
            _convert_doublewords(src, dst, rounding, saturate=saturate)


def _offset(lanes: Lanes, tile: TileOperand) -> Int:
    """In elements, for a load or a store that must be aligned."""
    if lanes.run is Run.FLAT:
        return lanes.col
    down, across = element_strides(tile)
    (line, between), step = ((lanes.col, across), down) if lanes.run is Run.DOWN else ((lanes.row, down), across)
    if step != 1 or (line.known != 0 and between * tile.type.element_bytes % BLOCK_BYTES):
        raise op_error(tile.builder.origin, f"needs tiles of one layout with {BLOCK_BYTES}-byte aligned rows in VPTO")
    return lanes.row * down + lanes.col * across


def _convert_doublewords(src: TileOperand, dst: TileOperand, rounding: str, *, saturate: bool) -> None:
    """There is no mask for 64-bit lanes, so each takes two lanes of a b32 one."""
    builder, widens = src.builder, src.type.element_bytes < dst.type.element_bytes
    with over_elements(src, dst, "i64") as place:
        lanes = place.under(registers.first_lanes(builder, place.count * 2, "i32"))
        loaded = registers.load(builder, src.pointer(), _offset(lanes, src), "UNPK_B32" if widens else None)
        result = converted(lanes, loaded, (src.dtype, dst.dtype), rounding, saturate=saturate)
        registers.store(builder, result, dst.pointer(), _offset(lanes, dst), lanes.mask, None if widens else "PK_B64")


def _in_pairs(tile: TileOperand) -> TileOperand:
    """A tile of bf16, with two neighbours in memory as one element."""
    kind = tile.type._replace(dtype="i32")
    if kind.is_row_major:
        paired = tile._replace(type=kind._replace(cols=kind.cols // 2), cols=tile.cols.in_units_of(2))
    else:
        paired = tile._replace(type=kind._replace(rows=kind.rows // 2), rows=tile.rows.in_units_of(2))
    if kind.is_boxed or paired.pitch * 2 != tile.pitch:
        raise op_error(tile.builder.origin, "needs a plain tile with an even pitch for 4-bit floats in VPTO")
    return paired


def _pack_pairs(src: TileOperand, dst: TileOperand, rounding: str) -> None:
    builder, pairs = src.builder, _in_pairs(src)
    with over_elements(pairs, dst, "i32") as lanes:
        loaded = registers.load(builder, src.pointer(), _offset(lanes, pairs) * 2)
        singles = lanes.under(registers.first_lanes(builder, lanes.count * 2, src.dtype))
        result = vcvt(singles, loaded, src.dtype, dst.dtype, rounding)
        registers.store(builder, result, dst.pointer(), _offset(lanes, dst), lanes.mask, "PK4_B32")


def _unpack_pairs(src: TileOperand, dst: TileOperand) -> None:
    """The last pair of a line may be only half valid."""
    builder, pairs, length = src.builder, _in_pairs(dst), dst.cols if dst.type.is_row_major else dst.rows
    with over_elements(src, pairs, "i32", Needs.NOTHING if length.known == dst.pitch else Needs.ROW) as lanes:
        loaded = registers.load(builder, src.pointer(), _offset(lanes, src), "UNPK4")
        start = lanes.row if lanes.run is Run.DOWN else lanes.col
        count = lanes.count * 2 if lanes.run is Run.FLAT else length - start * 2
        result, mask = vcvt(lanes, loaded, src.dtype, dst.dtype), registers.first_lanes(builder, count, dst.dtype)
        registers.store(builder, result, dst.pointer(), _offset(lanes, pairs) * 2, mask)


@expands(TQuantOp)
def _quantise(builder: Builder, op: TQuantOp) -> None:
    src, dst = tile_operand(builder, op.src), tile_operand(builder, op.dst)
    if not dst.type.is_row_major:
        raise op_error(op, "needs a row_major dst in VPTO")
    steps = _route(builder, "f32", "i8" if op.quant_type.data is QuantType.INT8_SYM else "ui8", saturate=True)
    with hoisting_scope(builder), over_elements(src, dst, "f32", Needs.ROW) as lanes:
        scaled = lanes.apply("vmul", lanes.of(op.src), _for_row(lanes, op.fp))
        if op.offset:
            scaled = lanes.apply("vadd", scaled, _for_row(lanes, op.offset))
        lanes.store(lanes.viewed(converted(lanes, scaled, steps, "R", saturate=True), dst.dtype), op.dst)


def _for_row(lanes: Lanes, value: SSAValue) -> SSAValue:
    """As the library, it takes the tile's elements in stored order, whatever the shape."""
    return registers.load(lanes.builder, tile_operand(lanes.builder, value).pointer(), lanes.row, "BRC_B32")


@expands(TDequantOp)
def _dequantise(builder: Builder, op: TDequantOp) -> None:
    src, dst = tile_operand(builder, op.src), tile_operand(builder, op.dst)
    steps = _route(builder, src.dtype, "f32", saturate=False)
    with hoisting_scope(builder), over_elements(src, dst, "f32", Needs.ROW) as lanes:
        numbers = converted(lanes, lanes.of(op.src), steps, "R", saturate=False)
        shifted = lanes.apply("vsub", numbers, lanes.of_first_column(op.offset))
        lanes.store(lanes.apply("vmul", shifted, lanes.of_first_column(op.scale)), op.dst)
