"""C++ for the ops that move and pad tiles, and for the cube."""

from ptoas.dialects.pto import fillpad, fixpipe, matmul, movement, mx_matmul, transfers, windows
from ptoas.dialects.pto.attributes import AccPhase, AtomicType, STPhase, TFillPadMode
from ptoas.lowering.emitc import spelling
from ptoas.lowering.emitc.tile_ops import library_name, tile_arguments
from ptoas.lowering.emitc.writer import Writer, handles


@handles(fillpad.TFillPadOp)
def _fill_pad(writer: Writer, op: fillpad.TFillPadOp) -> None:
    template = [] if op.mode is TFillPadMode.Normal else [f"pto::{spelling.enum(op.mode)}"]
    writer.call("TFILLPAD", tile_arguments(writer, op), template)


@handles(matmul.MatmulOp)
def _matmul(writer: Writer, op: matmul.MatmulOp) -> None:
    """The forms of an MX product are overloads of one function."""
    phase = [] if op.accPhase.data is AccPhase.Unspecified else [f"pto::{spelling.enum(op.accPhase.data)}"]
    name, mx, _ = library_name(op).partition("_MX")
    writer.call(name + mx, tile_arguments(writer, op), phase)


@handles(mx_matmul.TGetScaleAddrOp)
def _scale_address(writer: Writer, op: mx_matmul.TGetScaleAddrOp) -> None:
    writer.call("TASSIGN", [writer[op.dst], f"GetScaleAddr({writer.member(op.src, 'data')}())"])


@handles(transfers.TStoreOp)
def _store(writer: Writer, op: transfers.TStoreOp) -> None:
    template = [] if op.stPhase.data is STPhase.Unspecified else [spelling.enum(op.stPhase.data)]
    relu = [spelling.enum(op.reluPreMode.data)] * op.has_relu
    if relu or op.atomicType.data is not AtomicType.AtomicNone:
        types = [writer.type_of(op.src), f"decltype({writer[op.dst]})", *([writer.type_of(op.fp)] if op.fp else [])]
        template += [*types, spelling.enum(op.atomicType.data), *relu]
    writer.call("TSTORE_FP" if op.fp else "TSTORE", _arguments(writer, op), template)


@handles(fixpipe.TileMoveOp)
def _move(writer: Writer, op: fixpipe.TileMoveOp) -> None:
    """With a mode, `fp` selects an overload of the plain function; without one, it has a function of its own."""
    modes = [f"pto::{spelling.enum(op.accToVecMode.data)}"] if op.accToVecMode else []
    name = library_name(op) + "_FP" * bool(op.fp_tile and not modes)
    if modes or op.has_relu:
        modes.append(spelling.enum(op.reluPreMode.data))
    types = [writer.type_of(tile) for tile in (*op.outputs(), op.operands[0], op.fp_tile) if tile]
    writer.call(name, _arguments(writer, op), types + modes if modes else None)


@handles(movement.TMovOp)
def _move_or_repack(writer: Writer, op: movement.TMovOp) -> None:
    if op.tmp:
        writer.call("TMOV", tile_arguments(writer, op), ["0"] * op.groups_rows)
    elif op.fp and not op.accToVecMode and not op.has_relu:
        # Upstream names the types here even when they could be deduced.
        writer.call("TMOV_FP", tile_arguments(writer, op), [writer.type_of(tile) for tile in (op.dst, op.src, op.fp)])
    else:
        _move(writer, op)


@handles(windows.TInsertOp)
def _insert(writer: Writer, op: windows.TInsertOp) -> None:
    if op.tinsertMode:
        writer.call("TINSERT", tile_arguments(writer, op), [f"pto::{spelling.enum(op.tinsertMode.data)}"])
    else:
        _move(writer, op)


def _arguments(writer: Writer, op: fixpipe.FixpipeOp) -> list[str]:
    """Unless the integers have the library's own types, the overloads without a scalar match too, as taking events."""
    if op.operand("preQuantScalar") is None:
        return tile_arguments(writer, op)
    casts = {"preQuantScalar": "uint64_t", "indexRow": "uint16_t", "indexCol": "uint16_t"}
    given = ((name, writer[value]) for name in (*op.OUTS, *op.INS) if (value := op.operand(name)))
    return [f"static_cast<{casts[name]}>({text})" if name in casts else text for name, text in given]
