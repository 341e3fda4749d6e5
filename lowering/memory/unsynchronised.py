"""Barriers for shared bytes in a function that gets no automatic sync, since its author cannot know of the plan."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from xdsl.context import Context
from xdsl.dialects.func import CallOp
from xdsl.ir import Operation

from ptoas.dialects.context import report
from ptoas.dialects.diagnostics import about
from ptoas.dialects.pto.barriers import BarrierOp
from ptoas.dialects.pto.target import Arch, Pipe, Space, runs_in_order
from ptoas.lowering.analysis.liveness import Liveness
from ptoas.lowering.memory.interference import Interference
from ptoas.lowering.memory.packing import Layout, Piece
from ptoas.lowering.rewriting import insert_before


def fence_reuse(ctx: Context, liveness: Liveness, graph: Interference, layout: Layout, arch: Arch) -> None:
    """Before each write to bytes that another tile has too, completes the pipes that use them."""
    used_on: dict[Pipe, int] = defaultdict(int)
    for use in liveness.uses:
        # A callee may use the tile on any pipe.
        if use.pipe or isinstance(use.op, CallOp):
            used_on[use.pipe or Pipe.ALL] |= graph.behind(use.name)
    fenced_on: dict[Pipe, int] = defaultdict(int)
    for sharers in _sharing(layout):
        shared = sum(piece.members for piece in sharers)
        pipes = [pipe for pipe, used in used_on.items() if used & shared]
        fenced_on[pipes[0] if len(pipes) == 1 else Pipe.ALL] |= shared
    for use in liveness.uses:
        for pipe, fenced in fenced_on.items() if use.writes else ():
            if fenced & graph.behind(use.name) and not runs_in_order(arch, pipe) and _fence(use.op, pipe):
                report(
                    ctx, about(use.op, "remark", f"added a barrier on {pipe}: this tile shares its bytes with another")
                )


def _sharing(layout: Layout) -> Iterator[list[Piece]]:
    """The runs of two or more pieces that overlap."""
    run: list[Piece] = []
    end = 0
    for piece in sorted(layout, key=layout.__getitem__):
        if layout[piece] >= end:
            yield from [run] * (len(run) > 1)
            run = []
        run.append(piece)
        end = max(end, layout[piece] + piece.size)
    yield from [run] * (len(run) > 1)


def fence_calls(calls: list[CallOp], spaces: list[set[Space]]) -> None:
    """`spaces` has the memories with planned tiles, first of the function and then of each call."""
    users = Counter(space for each in spaces for space in each)
    for call, used in zip(calls, spaces[1:], strict=True):
        if any(users[space] > 1 for space in used):
            assert call.next_op is not None
            _fence(call, Pipe.ALL)
            _fence(call.next_op, Pipe.ALL)


def _fence(op: Operation, pipe: Pipe) -> bool:
    if isinstance(op.prev_op, BarrierOp) and op.prev_op.drained.data in (pipe, Pipe.ALL):
        return False
    insert_before(op, BarrierOp.of(pipe))
    return True
