"""The back end's passes, in their order. They run after the passes that both back ends share."""

from collections.abc import Iterator

from xdsl.passes import ModulePass

from ptoas.lowering.vpto.arrays import PromoteArrays
from ptoas.lowering.vpto.expand import ExpandTileOps
from ptoas.lowering.vpto.fusion.fuse import FuseTileOps
from ptoas.lowering.vpto.handles import MakeHandlesStatic
from ptoas.lowering.vpto.kinds import GatherSections, InlineHandles, InlineHelpers
from ptoas.lowering.vpto.queues import ExpandQueues
from ptoas.lowering.vpto.scopes import InferVectorScopes

FOR_HAND_WRITTEN: tuple[type[ModulePass], ...] = (InlineHelpers, InferVectorScopes)
"""These alone run before the shared passes, if the input has VPTO."""

PREPARATION: tuple[type[ModulePass], ...] = (
    InlineHandles,
    GatherSections,
    PromoteArrays,
    ExpandQueues,
    MakeHandlesStatic,
)
"""From tile ops to tile ops, whose operands an expansion can read."""

PASSES: tuple[type[ModulePass], ...] = (*FOR_HAND_WRITTEN, *PREPARATION, FuseTileOps, ExpandTileOps)


def usual_passes(op_fusion: bool) -> Iterator[ModulePass]:
    yield from (each() for each in PREPARATION)
    if op_fusion:
        yield FuseTileOps()
    yield from (ExpandTileOps(), InferVectorScopes())
