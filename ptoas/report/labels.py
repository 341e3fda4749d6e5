"""What the page and the trace call cores, pipes and ops."""

from xdsl.ir import Operation

from ptoas.dialects.diagnostics import about
from ptoas.dialects.pto.attributes import KernelKind
from ptoas.dialects.pto.barriers import BarrierOp
from ptoas.dialects.pto.buffer_ids import BufferIdOp
from ptoas.dialects.pto.flags import AnyFlagOp, FlagOp
from ptoas.dialects.pto.target import Pipe
from ptoas.sim.events import CoreId

PIPE_ORDER = (Pipe.MTE2, Pipe.MTE1, Pipe.M, Pipe.V, Pipe.FIX, Pipe.MTE3, Pipe.S)
"""As data flows: in, through and out."""


def core_order(core: CoreId) -> tuple[int, bool, int]:
    return core.block, core.kind is KernelKind.Vector, core.subblock


def core_label(core: CoreId) -> str:
    return {KernelKind.Cube: "Cube core", KernelKind.Vector: f"Vector core {core.subblock}", None: "Core"}[core.kind]


def pipe_label(pipe: Pipe) -> str:
    return pipe.name


def op_label(op: Operation) -> str:
    name = op.name.removeprefix("pto.")
    if isinstance(op, AnyFlagOp):
        event = f" #{op.flag.event}" if isinstance(op, FlagOp) else ""
        return f"{name} {'→'.join(map(pipe_label, op.route))}{event}"
    if isinstance(op, BufferIdOp):
        return f"{name} {pipe_label(op.holder)}" + (f" #{op.buffer}" if isinstance(op.buffer, int) else "")
    return f"{name} {pipe_label(op.drained.data)}" if isinstance(op, BarrierOp) else name


def line_of(op: Operation | None) -> int:
    """0 stands for no line."""
    position = about(op, "note", "").position if op else None
    return position.line if position else 0
