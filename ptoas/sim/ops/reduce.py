"""Ops that fold each row, or each column, of src's valid region into one element."""

from ptoas.dialects.pto import reduce
from ptoas.dialects.pto.dps import VectorOp
from ptoas.dialects.pto.tile import shape_text
from ptoas.sim import folds
from ptoas.sim.core import Core, simulates
from ptoas.sim.lanes import Function
from ptoas.sim.ops.elementwise import destination

_FOLDS: dict[type[VectorOp], Function] = {
    reduce.TRowSumOp: folds.pairwise_sum,
    reduce.TColSumOp: folds.running_sum,
    reduce.TRowProdOp: folds.pairwise_product,
    reduce.TColProdOp: folds.running_product,
    **dict.fromkeys((reduce.TRowMaxOp, reduce.TColMaxOp), folds.largest),
    **dict.fromkeys((reduce.TRowMinOp, reduce.TColMinOp), folds.smallest),
    **dict.fromkeys((reduce.TRowArgMaxOp, reduce.TColArgMaxOp), folds.place_of_largest),
    **dict.fromkeys((reduce.TRowArgMinOp, reduce.TColArgMinOp), folds.place_of_smallest),
}


@simulates(*_FOLDS)
def _fold(core: Core, op: VectorOp) -> None:
    src, dst = core.tile(op.inputs()[0]), destination(core, op)
    along_rows = isinstance(op, reduce.RowReduceOp)
    fold = folds.pairwise_sum if isinstance(op, reduce.TColSumOp) and op.isBinary else _FOLDS[type(op)]
    if 0 not in src.valid:
        core.write(dst, fold(core.read(src).T).T if along_rows else fold(core.read(src)))
    elif along_rows and src.valid[0] and 0 not in dst.valid:
        shape = shape_text(src.valid)
        core.launch.warn(
            op, f"folds rows of no elements ({shape}), which the library leaves undefined; dst is unchanged"
        )
