"""Rewrites forms that the language allows but the library does not run correctly."""

from xdsl.context import Context
from xdsl.dialects.builtin import ArrayAttr, ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ptoas.dialects.pto.attributes import BLayout
from ptoas.dialects.pto.base import arch_of, functions
from ptoas.dialects.pto.buffers import GetValidShapeOp, SetValidShapeOp, SubViewOp, TReshapeOp, is_narrow, storage_of
from ptoas.dialects.pto.fixpipe import VEC_TO_VEC
from ptoas.dialects.pto.movement import TMovOp
from ptoas.dialects.pto.target import Arch
from ptoas.dialects.pto.types import TileBufType, tile_of
from ptoas.dialects.pto.views import INDEX
from ptoas.lowering.analysis.footprints import Footprints
from ptoas.lowering.analysis.values import Values
from ptoas.lowering.rewriting import insert_before


class Normalise(ModulePass):
    """Drop unused copies of a tile onto itself. On a5, copy column-major vec tiles as the same bytes seen as rows."""

    name = "pto-normalise"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        arch = arch_of(op)
        for function in functions(op):
            footprints = Footprints(function, Values())
            for move in [move for move in function.walk() if isinstance(move, TMovOp) and move.route == VEC_TO_VEC]:
                tiles = tile_of(move.src), tile_of(move.dst)
                if _is_idle(move, footprints):
                    Rewriter.erase_op(move)
                elif arch is Arch.A5 and not any(tile.is_row_major or tile.is_boxed for tile in tiles):
                    move.operands = [_transposed(operand, move) for operand in move.operands]


def _is_idle(move: TMovOp, footprints: Footprints) -> bool:
    """Whether the copy is onto its own bytes, and so costs a barrier for nothing.

    One whose dst is used again does nothing either, but stays, so that the library calls are upstream's.
    """
    return (
        all(use.operation is move for use in move.dst.uses)
        and storage_of(move.src) == storage_of(move.dst)
        and footprints.start_alike(move.src, move.dst)
    )


def _transposed(value: SSAValue, user: TMovOp) -> SSAValue:
    tile = tile_of(value)
    is_static = None not in tile.valid_shape
    valid_cols, valid_rows = tile.valid_shape if is_static else (None, None)
    as_rows = TileBufType(
        tile._replace(
            rows=tile.cols, cols=tile.rows, valid_rows=valid_rows, valid_cols=valid_cols, blayout=BLayout.RowMajor
        )
    )
    if isinstance(value.owner, SubViewOp) and is_narrow(value):
        # A reshape would lose the parent's pitch.
        parent, offsets = _transposed(value.owner.source, user), value.owner.offsets[::-1]
        valid = {} if is_static else _swapped_valid_shape(value, user)
        sizes = ArrayAttr(value.owner.sizes.data[::-1])
        window = SubViewOp.make({"source": parent, "offsets": offsets, **valid}, [as_rows], {"sizes": sizes})
        (result,) = insert_before(user, window)
    else:
        (result,) = insert_before(user, TReshapeOp.make({"src": value}, [as_rows]))
        if not is_static:
            insert_before(user, SetValidShapeOp.make({"source": result, **_swapped_valid_shape(value, user)}))
    if value.name_hint:
        result.name_hint = f"{value.name_hint}_as_rows"
    return result


def _swapped_valid_shape(value: SSAValue, user: TMovOp) -> dict[str, SSAValue]:
    rows, cols = insert_before(user, GetValidShapeOp.make({"source": value}, [INDEX, INDEX]))
    return {"valid_row": cols, "valid_col": rows}
