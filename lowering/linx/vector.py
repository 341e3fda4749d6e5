"""The elementwise, scalar, reduction and expand families."""

from collections.abc import Callable
from functools import reduce as fold
from typing import Any

from xdsl.ir import SSAValue

from ptoas.dialects.linx.instructions import DataAttributes
from ptoas.dialects.linx.operations import tile_operations
from ptoas.dialects.pto import arithmetic, convert, elementwise, expand, fused, reduce, remainders
from ptoas.dialects.pto.attributes import RoundMode, SaturationMode
from ptoas.dialects.pto.conversion_modes import always_heeds_satmode, rounding_for
from ptoas.dialects.pto.dps import DpsOp
from ptoas.dialects.pto.dtypes import DTYPE_BYTES, dtype_of, family, is_integer
from ptoas.dialects.pto.target import ceil_div
from ptoas.dialects.pto.types import TileBufType, tile_of
from ptoas.lowering.dispatch import most_specific
from ptoas.lowering.linx.builder import Int
from ptoas.lowering.linx.matrices import ONE, Extent, Matrix, Plan, with_suffix
from ptoas.lowering.linx.scalars import Known, bits_of
from ptoas.lowering.linx.tiles import Tiles, is_transposed

Source = Matrix | Int

_ROUNDINGS = {
    RoundMode.CAST_RINT: "RNE",
    RoundMode.CAST_ROUND: "RNA",
    RoundMode.CAST_FLOOR: "RTM",
    RoundMode.CAST_CEIL: "RTP",
    RoundMode.CAST_TRUNC: "RTZ",
    RoundMode.CAST_ODD: "RTO",
}
_MERGES = {"TCOLSUM": "TADD", "TCOLPROD": "TMUL", "TCOLMAX": "TMAX", "TCOLMIN": "TMIN"}
"""What joins the results of two strips."""
_LEAST_F32_WITHOUT_FRACTION = 0x4B000000
"""The bits of 2 ** 23."""


def operation_of(op: DpsOp | type[DpsOp]) -> str:
    """Linx and PTO give an op the same name."""
    return op.name.removeprefix("pto.").upper()


class Computation:
    """The lowering of one op, whose result has `plan`."""

    def __init__(self, tiles: Tiles, op: DpsOp) -> None:
        self.tiles, self.matrices, self.op, self.dst = tiles, tiles.matrices, op, op.outputs()[0]
        self.plan = tiles.plan(self.dst)
        self.inputs = [value for name in op.INS if name not in op.SCRATCH and (value := op.operand(name))]
        held = [tile_of(each) for each in (*self.inputs, self.dst) if isinstance(each.type, TileBufType)]
        by_element = isinstance(op, elementwise.ElementwiseOp | expand.TExpandsOp)
        if any(map(is_transposed, held)) and not (by_element and all(map(is_transposed, held))):
            raise tiles.builder.error("has a column-major tile of several columns, but Linx computes by rows")

    def source(self, value: SSAValue, plan: Plan | None = None) -> Source:
        plan = plan or self.plan
        if isinstance(value.type, TileBufType):
            return self.tiles.read(value, plan.rows, plan.cols)
        scalars, dtype = self.tiles.scalars, dtype_of(value.type)
        held, is_whole = scalars.values[value], dtype == "index" or is_integer(dtype)
        if isinstance(held, Known) or (is_whole and isinstance(held, int)):
            if (bits := bits_of(held.number if isinstance(held, Known) else held, plan.dtype)) is None:
                raise self.tiles.builder.error(f"has a scalar that the Linx back end cannot make {plan.dtype} of")
            return bits
        if dtype == plan.dtype or (is_whole and is_integer(plan.dtype)):
            return scalars[value]
        spread = self.matrices.apply("TEXPANDS", plan._replace(dtype="i64" if is_whole else dtype), scalars[value])
        return self.converted(spread, plan.dtype, "RTZ" if is_integer(plan.dtype) else "RNE")

    def sources(self) -> list[Source]:
        return [self.source(value) for value in self.inputs]

    def whole(self, source: Source) -> Matrix:
        return source if isinstance(source, Matrix) else self.matrices.apply("TEXPANDS", self.plan, source)

    def unary(self, operation: str, source: Source) -> Matrix:
        return self.matrices.apply(operation, self.plan, self.whole(source))

    def binary(self, operation: str, lhs: Source, rhs: Source) -> Matrix:
        return self.matrices.apply(with_suffix(operation, rhs), self.plan, self.whole(lhs), rhs)

    def converted(self, source: Matrix, dtype: str, rounding: str, *, saturates: bool = False) -> Matrix:
        attributes = DataAttributes(dtype=self.matrices.dtype(dtype), rounding=rounding, saturates=saturates)
        result = source.plan._replace(dtype=dtype, height=0)
        if (had := self.matrices.per_element(source.plan.dtype)) != (has := self.matrices.per_element(dtype)):
            result = result._replace(cols=Extent.of(result.cols.most * had // has))
        return self.matrices.apply("TCVT", result, source, attributes=attributes, over=source.plan)


def _same_name(work: Computation) -> Matrix:
    name, sources = operation_of(work.op), work.sources()
    if len(sources) == 1:
        return work.unary(name, sources[0])
    has_scalar = not all(isinstance(each.type, TileBufType) for each in work.inputs)
    return work.binary(name[:-1] if has_scalar else name, *sources)


def _three_terms(work: Computation) -> Matrix:
    first, second, third = work.sources()
    operation = "TSUB" if isinstance(work.op, fused.TSubCOp | fused.TSubSCOp) else "TADD"
    return work.binary("TADD", work.binary(operation, first, second), third)


def _add_multiple(work: Computation) -> Matrix:
    src, scalar = work.inputs
    narrow = work.plan._replace(dtype=tile_of(src).dtype)
    factors = [work.source(src), work.source(scalar, narrow)]
    if narrow != work.plan:
        spread = (it if isinstance(it, Matrix) else work.matrices.apply("TEXPANDS", narrow, it) for it in factors)
        factors = [work.converted(each, work.plan.dtype, "RNE") for each in spread]
    if is_integer(work.plan.dtype):
        return work.binary("TADD", work.binary("TMUL", *factors), work.source(work.dst))
    return work.matrices.apply("TFMA", work.plan, *map(work.whole, factors), work.source(work.dst))


def _leaky_relu(work: Computation) -> Matrix:
    source, slope = work.sources()
    values = work.whole(source)
    return work.matrices.choose("GT", values, 0, values, work.binary("TMUL", values, slope))


def _truncated_remainder(work: Computation) -> Matrix:
    """TREM rounds its quotient down, which is the same for magnitudes."""
    lhs, rhs = map(work.whole, work.sources())
    if work.plan.dtype.startswith("u"):
        return work.binary("TREM", lhs, rhs)
    if is_integer(work.plan.dtype):
        return work.binary("TSUB", lhs, work.binary("TMUL", work.binary("TDIV", lhs, rhs), rhs))
    rest = work.binary("TREM", work.unary("TABS", lhs), work.unary("TABS", rhs))
    return work.matrices.choose("LT", lhs, 0, work.unary("TNEG", rest), rest)


def _whole_numbers(work: Computation, values: Matrix, rounding: str) -> Matrix:
    """TCVT from f32 to f32 changes nothing, so this goes by way of i32. That would lose the sign of a zero."""
    rounded = work.converted(work.converted(values, "i32", rounding, saturates=True), "f32", "RNE")
    signed = work.matrices.choose("EQ", rounded, 0, work.binary("TMUL", values, 0), rounded)
    return work.matrices.choose("LT", work.unary("TABS", values), _LEAST_F32_WITHOUT_FRACTION, signed, values)


def _convert(work: Computation) -> Matrix:
    """It rounds and saturates as the VPTO back end does."""
    op = work.op
    assert isinstance(op, convert.TCvtOp)
    source, target = tile_of(op.src).dtype, work.plan.dtype
    widens = is_integer(source) and is_integer(target) and DTYPE_BYTES[target] > DTYPE_BYTES[source]
    is_asked = op.sat_mode.data is SaturationMode.ON or widens or family(target) == "f8"
    saturates = target != "f32" and (is_asked or not always_heeds_satmode(source, target))
    rounding = _ROUNDINGS[rounding_for(op.rmode.data, source, target)]
    plan, (had, has) = work.plan, map(work.matrices.per_element, (source, target))
    if had != has:
        is_static = isinstance(plan.rows.size, int) and isinstance(plan.cols.size, int)
        if not (is_static and tile_of(op.src).is_row_major and tile_of(op.dst).is_row_major):
            raise work.tiles.builder.error(
                "converts 4-bit floats, which needs row-major tiles of a static shape on Linx"
            )
        plan = plan._replace(cols=Extent.of(ceil_div(plan.cols.most * has, had)))
    values = work.whole(work.source(op.src, plan))
    if source == target == "f32":
        return _whole_numbers(work, values, rounding)
    if saturates and source in ("f16", "bf16", "f32") and not is_integer(target):  # That makes 0 of a NaN.
        values = work.matrices.choose("EQ", values, values, values, 0)
    return work.converted(values, target, rounding, saturates=saturates)


def _fill(work: Computation) -> Matrix:
    if work.plan.cells != "NORM" or work.plan.is_shared:
        work.plan = Plan(work.plan.dtype, work.plan.rows, work.plan.cols)
    return work.whole(work.source(work.inputs[0]))


def _reduced(work: Computation, source: Matrix, result: Plan) -> Matrix:
    name = operation_of(work.op)
    if "ARG" in name and DTYPE_BYTES[result.dtype] != 4:
        raise work.tiles.builder.error(f"gives positions as {result.dtype}, but Linx gives them in 32 bits")
    return work.matrices.apply(name, result, source, over=source.plan)


def _reduce_rows(work: Computation) -> Matrix:
    source = work.tiles.read(work.inputs[0])
    return _reduced(work, source, Plan(work.plan.dtype, source.plan.rows, ONE))


def _reduce_columns(work: Computation) -> Matrix:
    source, name = work.tiles.read(work.inputs[0]), operation_of(work.op)
    work.plan = Plan(work.plan.dtype, ONE, source.plan.cols)
    parts = work.matrices.parts(source)
    if work.matrices.height(work.plan) < source.plan.rows.most:  # Wider results must not cut a strip in two.
        work.plan = work.plan._replace(height=source.plan.rows.most)
    if len(parts) > 1 and name not in _MERGES:
        raise work.tiles.builder.error("finds positions among more rows than one Linx register holds")
    results = [_reduced(work, part, work.plan) for part in parts]
    return fold(lambda lhs, rhs: work.binary(_MERGES[name], lhs, rhs), results)


def _spread(work: Computation) -> Matrix:
    """The last input gives one element for each row, or for each column."""
    plan, name, (*full, line) = work.plan, operation_of(work.op), work.inputs
    shape = (plan.rows, ONE) if name.startswith("TROW") else (ONE, plan.cols)
    return work.matrices.apply(name, plan, *map(work.source, full), work.tiles.read(line, *shape))


def _combine_rows(work: Computation) -> Matrix:
    plan, (first, second) = work.plan, work.inputs
    is_full = [tile_of(each).is_row_major and work.tiles.plan(each)[1:3] == plan[1:3] for each in work.inputs]
    if is_full != [False, True]:
        return _spread(work)
    spread = work.matrices.apply("TROWEXPAND", plan, work.tiles.read(first, plan.rows, ONE))
    name = operation_of(work.op).replace("ROWEXPAND", "")
    if name == "TEXPDIF":
        return work.unary("TEXP", work.binary("TSUB", spread, work.source(second)))
    return work.binary(name, spread, work.source(second))


_HANDLERS: dict[Any, Callable[[Computation], Matrix]] = {
    fused.ThreeTermOp: _three_terms,
    fused.TAxpyOp: _add_multiple,
    fused.TAddReluOp: lambda work: work.unary("TRELU", work.binary("TADD", *work.sources())),
    fused.TLReluOp: _leaky_relu,
    fused.TPReluOp: _leaky_relu,
    remainders.TruncatedRemainderOp: _truncated_remainder,
    remainders.FlooredRemainderOp: _same_name,
    arithmetic.TDivSOp: _same_name,
    convert.TCvtOp: _convert,
    expand.TExpandsOp: _fill,
    reduce.RowReduceOp: _reduce_rows,
    **dict.fromkeys((reduce.ColReduceOp, reduce.TColSumOp, reduce.ColArgReduceOp), _reduce_columns),
    **dict.fromkeys((expand.TRowExpandOp, expand.TColExpandOp, expand.ColExpandOp), _spread),
    expand.RowExpandOp: _combine_rows,
}


def handler_of(kind: type[DpsOp]) -> Callable[[Computation], Matrix] | None:
    if handler := most_specific(_HANDLERS, kind):
        return handler
    has_namesake = issubclass(kind, elementwise.ElementwiseOp) and operation_of(kind) in tile_operations()
    return _same_name if has_namesake else None
