"""The pass that synchronises a5's pipes with buffer ids."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.rewriter import InsertPoint, Rewriter

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto.base import arch_of
from ptoas.dialects.pto.buffer_ids import BUFFER_IDS, BufferIdOp, GetBufOp, RlsBufOp
from ptoas.dialects.pto.target import Arch
from ptoas.lowering.analysis.calls import CallGraph
from ptoas.lowering.sync.buffer_sharing import assign_buffer_ids
from ptoas.lowering.sync.functions import synchronise_functions
from ptoas.lowering.sync.inserter import SyncInserter
from ptoas.lowering.sync.leftovers import place_barriers
from ptoas.lowering.sync.program import Callee, Node, Program
from ptoas.lowering.sync.writing import SyncWriter

_UNKNOWN_CALLEE = Callee(is_scalar=False, ends_idle=False, touches=(), flags=frozenset())


class InsertBufIdSync(SyncInserter):
    """Order hazards on the chip between two queues with get_buf and rls_buf, and the others with barriers."""

    name = "pto-insert-bufid-sync"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if arch_of(op) is not Arch.A5:
            raise op_error(op, "cannot be synchronised with buffer ids, which only a5 has")
        calls = CallGraph(op)
        # To take an id that a caller holds by hand would deadlock.
        taken = calls.held_by_callers(lambda each: each.possible_ids if isinstance(each, BufferIdOp) else ())

        def synchronise(function: FuncOp, programs: list[Program]) -> Callee:
            _synchronise(programs, [each for each in BUFFER_IDS if each not in taken[function]])
            return _summary(programs)

        synchronise_functions(ctx, Arch.A5, calls, synchronise, unknown=_UNKNOWN_CALLEE, own_sync="sync")


def _summary(programs: list[Program]) -> Callee:
    """A callee that touches any memory starts with all pipes idle."""
    is_scalar = all(program.is_scalar for program in programs)
    is_pure = is_scalar and not any(step.touches for program in programs for step in program.steps)
    return _UNKNOWN_CALLEE._replace(is_scalar=is_pure, ends_idle=not is_scalar)


def _synchronise(programs: list[Program], usable: list[int]) -> None:
    writer = SyncWriter()
    held: dict[Node, list[int]] = {}
    for program in programs:
        held |= (own := assign_buffer_ids(program, usable))
        place_barriers(program, own)
        writer.add(program, [])
    writer.write()
    for node, ids in held.items():
        _bracket(node, ids)


def _bracket(node: Node, ids: list[int]) -> None:
    """No id is held beyond one op, so none is taken twice or left held, whichever way control goes."""
    pipe = node.steps[0].pipe
    gets, releases = [GetBufOp.of(pipe, each) for each in ids], [RlsBufOp.of(pipe, each) for each in reversed(ids)]
    for op in (*gets, *releases):
        op.location = node.op.location
    Rewriter.insert_op(gets, InsertPoint.before(node.op))
    Rewriter.insert_op(releases, InsertPoint.after(node.op))
