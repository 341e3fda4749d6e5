"""Vector scopes. Each is one piece of work on pipe V, with all that the ops in it touch."""

from functools import partial
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ptoas.dialects.pto.effects import Role
from ptoas.dialects.pto.target import Space
from ptoas.dialects.vpto.ordering import MemBarOp
from ptoas.dialects.vpto.scopes import ScopeOp
from ptoas.sim.core import Core, Handler, simulates
from ptoas.sim.memory import RunError
from ptoas.sim.overlap import offsets
from ptoas.sim.vpto.streams import warn_of_open_streams
from ptoas.sim.vpto.traffic import Traffic


@simulates(ScopeOp)
def _scope(core: Core, op: ScopeOp) -> None:
    if core.within_work:
        raise RunError("runs inside another vector scope")
    core.within_work = partial(_run_within, core)
    core.run_ssacfg_region(op.body, core.get_values(op.operands))
    core.within_work, core.op = None, op
    core.touches += core.part(Traffic).end_scope()
    warn_of_open_streams(core)


def _run_within(core: Core, handler: Handler[Any], op: Operation) -> Any:
    """Runs a scalar load or store."""
    before = len(core.touches)
    outcome = handler(core, op)
    if order := core.part(Traffic).order:
        for region, role in core.touches[before:]:
            if region.memory.space is Space.VEC:
                starts = region.start + offsets(tuple(zip(region.strides, region.shape, strict=True)))
                places = np.add.outer(starts, np.arange(region.item)).ravel()
                if role is Role.READ:
                    order.note_load([places])
                else:
                    order.note_store(places, places)
    if not core.launch.observers:
        del core.touches[before:]
    return outcome


@simulates(MemBarOp)
def _mem_bar(core: Core, op: MemBarOp) -> None:
    if core.within_work and (order := core.part(Traffic).order):
        order.note_barrier()
