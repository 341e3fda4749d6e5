"""Chooses the form of each `pto.tfillpad`, once addresses are known."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.passes import ModulePass

from ptoas.dialects.context import report
from ptoas.dialects.diagnostics import about
from ptoas.dialects.pto.attributes import TFillPadMode
from ptoas.dialects.pto.base import functions
from ptoas.dialects.pto.buffers import storage_of
from ptoas.dialects.pto.extents import known_valid_shape
from ptoas.dialects.pto.fillpad import TFillPadOp
from ptoas.dialects.pto.target import Space
from ptoas.dialects.pto.types import tile_of
from ptoas.lowering.analysis.footprints import Footprints
from ptoas.lowering.analysis.values import Values

_LOSES_LINES = (
    "expands src on its own bytes, where the library overwrites elements before it has copied them; "
    "give dst another address"
)


@dataclass(frozen=True)
class InferFillPad(ModulePass):
    """Mark each tfillpad as normal, in place or expanding, from its shapes and addresses."""

    name = "pto-infer-fillpad"
    for_library: bool = True

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in functions(op):
            footprints = Footprints(function, Values())
            for fill in function.walk():
                if isinstance(fill, TFillPadOp):
                    fill.attributes[fill.INFERRED_MODE] = StringAttr(_mode(ctx, fill, footprints).value)
                    if self.for_library and _loses_lines(fill, footprints):
                        report(ctx, about(fill, "warning", f"'{fill.name}' op {_LOSES_LINES}"))


def _loses_lines(op: TFillPadOp, footprints: Footprints) -> bool:
    src, dst = storage_of(op.src), storage_of(op.dst)
    lines = known_valid_shape(op.src)[not src.is_row_major]
    is_spread = src.byte_strides != dst.byte_strides and lines not in (0, 1)
    return op.mode is TFillPadMode.Expand and is_spread and footprints.start_alike(op.src, op.dst)


def _mode(ctx: Context, op: TFillPadOp, footprints: Footprints) -> TFillPadMode:
    if tile_of(op.dst).space is not Space.VEC:
        return TFillPadMode.Normal
    if storage_of(op.src).shape != storage_of(op.dst).shape:
        return TFillPadMode.Expand
    if footprints.start_alike(op.src, op.dst):
        return TFillPadMode.InPlace
    if any(src.may_overlap(dst) for src in footprints.of(op.src) for dst in footprints.of(op.dst)):
        report(
            ctx, about(op, "remark", "src and dst may share bytes, but not provably all: using the copying tfillpad")
        )
    return TFillPadMode.Normal
