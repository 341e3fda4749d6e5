"""Joins the two ends of each cube/vector queue, and lowers them to the ops that back ends see."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ptoas.dialects.pto.base import arch_of, functions
from ptoas.dialects.pto.queue_ends import SettingsOp
from ptoas.dialects.pto.target import Arch
from ptoas.lowering.queues.buffers import fold_addresses, resolve_buffers
from ptoas.lowering.queues.epilogues import agree_on_epilogue
from ptoas.lowering.queues.first_core import keep_to_first_vector_core
from ptoas.lowering.queues.joining import agree_on_split, assign_flags, check_peers, join_ends, transfers_of
from ptoas.lowering.queues.rewrite import lower_end
from ptoas.lowering.queues.slots import warn_of_sizes, warn_of_use_after_free


class LowerQueues(ModulePass):
    """Resolve reserved buffers, give each queue its cross-core flags, and lower its pushes and pops."""

    name = "pto-lower-queues"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        arch = arch_of(op)
        found = {f: ops for f in functions(op) if (ops := [each for each in f.walk() if isinstance(each, SettingsOp)])}
        buffers = resolve_buffers(found)
        transfers = transfers_of(each for ops in found.values() for each in ops)
        queues = join_ends(transfers, buffers)
        for queue in queues:
            agree_on_epilogue(queue)
            check_peers(queue, buffers)
            agree_on_split(queue)
        assign_flags(queues)
        for queue in queues:
            for end, uses in queue.items():
                warn_of_sizes(ctx, end, uses, buffers, arch)
                lower_end(end, uses)
        fold_addresses(buffers)
        for function in found:
            warn_of_use_after_free(ctx, function, arch)
            if arch is Arch.A5:
                keep_to_first_vector_core(ctx, function)
