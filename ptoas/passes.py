"""Each pass by its name. A compile imports only those that it runs."""

from collections.abc import Iterator

from xdsl.passes import ModulePass

from ptoas.dialects.diagnostics import CompileError, Diagnostic, suggestion
from ptoas.lowering.layouts import InferLayout
from ptoas.lowering.memory.addresses import CheckAddresses
from ptoas.lowering.memory.bounds import CheckBounds
from ptoas.lowering.memory.fillpad import InferFillPad
from ptoas.lowering.memory.overlaps import CheckOverlaps
from ptoas.lowering.memory.plan import PlanMemory
from ptoas.lowering.memory.scratch import PlaceScratch
from ptoas.lowering.modules import FlattenModules
from ptoas.lowering.normalise import Normalise
from ptoas.lowering.proof.prove import ProveSync
from ptoas.lowering.queues import LowerQueues
from ptoas.lowering.schedule.tune import Tune
from ptoas.lowering.simplify import Simplify
from ptoas.lowering.structure import StructureControlFlow
from ptoas.lowering.sync.barriers import InsertBarriers
from ptoas.lowering.sync.bufid import InsertBufIdSync
from ptoas.lowering.sync.insert import InsertSync
from ptoas.lowering.sync.tail import HonourTailHint

PASSES: dict[str, type[ModulePass]] = {
    each.name: each
    for each in (
        FlattenModules,
        StructureControlFlow,
        Simplify,
        CheckBounds,
        InferLayout,
        Normalise,
        PlanMemory,
        CheckAddresses,
        LowerQueues,
        PlaceScratch,
        CheckOverlaps,
        Tune,
        InferFillPad,
        InsertSync,
        InsertBufIdSync,
        InsertBarriers,
        HonourTailHint,
        ProveSync,
    )
}


def _all_passes() -> dict[str, type[ModulePass]]:
    """With the VPTO back end's, which are slow to import."""
    from ptoas.lowering.vpto import passes

    return PASSES | {each.name: each for each in passes.PASSES}


def pass_named(name: str) -> type[ModulePass] | None:
    return PASSES.get(name) or _all_passes().get(name)


def named_passes(names: str) -> Iterator[ModulePass]:
    for name in filter(None, map(str.strip, names.split(","))):
        if (found := pass_named(name)) is None:
            raise CompileError(Diagnostic("error", no_such_pass(name)))
        yield found()


def no_such_pass(name: str) -> str:
    names = list(_all_passes())
    return f"there is no pass '{name}'" + (suggestion(name, names) or f"; the passes are {', '.join(names)}")
