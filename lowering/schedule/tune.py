"""The pass behind -O2."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ptoas.dialects.pto.target import EVENT_IDS


@dataclass(frozen=True)
class Tune(ModulePass):
    """Move tiles and reorder ops so that the pipes overlap more, with the same results."""

    name = "pto-tune"
    event_ids: int = len(EVENT_IDS)

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        # A compile without -O2 does without these imports.
        from ptoas.lowering.schedule.search import tune

        tune(ctx, op, self.event_ids)
