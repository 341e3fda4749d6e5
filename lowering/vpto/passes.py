"""The back end's passes, in their order. They run after the passes that both back ends share."""

from collections.abc import Iterator

from xdsl.passes import ModulePass

from ptoas.lowering.vpto.expand import ExpandTileOps

PASSES: tuple[type[ModulePass], ...] = (ExpandTileOps,)


def usual_passes(op_fusion: bool) -> Iterator[ModulePass]:
    yield ExpandTileOps()
