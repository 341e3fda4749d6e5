"""Matrix products. As in the library, the cube takes its operands to be packed to their valid sizes."""

from xdsl.dialects.builtin import UnitAttr

from ptoas.dialects.pto.attributes import AccPhase
from ptoas.dialects.pto.matmul import MatmulOp
from ptoas.dialects.pto.mx_matmul import MxMatmulOp
from ptoas.dialects.vpto.mad import MadUnitFlag, MadUnitFlagAttr
from ptoas.lowering.vpto.builder import Builder
from ptoas.lowering.vpto.cube_tiles import unless_empty, words
from ptoas.lowering.vpto.expansions import expands
from ptoas.lowering.vpto.operands import tile_operand

_UNIT_FLAGS = {AccPhase.Partial: MadUnitFlag.CheckOnly, AccPhase.Final: MadUnitFlag.CheckAndSet}


@expands(MatmulOp)
def _multiply(builder: Builder, op: MatmulOp) -> None:
    """It adds to what dst holds, and finds MX scales by the addresses of lhs and rhs."""
    tiles = {name: tile_operand(builder, tile) for name in ("lhs", "rhs", "dst", "bias") if (tile := op.operand(name))}
    lhs, rhs, flag = tiles["lhs"], tiles["rhs"], _UNIT_FLAGS.get(op.accPhase.data)
    m, k = (builder.index(1), rhs.rows) if op.ONE_ROW else (lhs.rows, lhs.cols)
    name = (
        "mad" + "_mx" * isinstance(op, MxMatmulOp) + "_acc" * bool(op.operand("acc_in")) + "_bias" * ("bias" in tiles)
    )

    def write() -> None:
        builder.emit(
            name,
            *(tile.pointer() for tile in tiles.values()),
            *words(builder, m, rhs.cols, k),
            unit_flag_mode=MadUnitFlagAttr(flag) if flag else None,
            disable_gemv=UnitAttr() if lhs.type.rows > 1 and m.known in (None, 1) else None,
        )

    unless_empty(builder, (m, rhs.cols, k), write)
