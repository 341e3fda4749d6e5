"""Starts the cores of a launch."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from xdsl.dialects.func import FuncOp

from ptoas.dialects.pto.attributes import KernelKind
from ptoas.sim.events import CoreId
from ptoas.sim.groups import Groups
from ptoas.sim.launch import Launch

VECTOR_CORES = 2
"""Of a block that has a cube core too."""


def run_cores(launch: Launch, entry: FuncOp, arguments: Sequence[Any]) -> None:
    groups = Groups(launch.module)
    groups.check_pipes(group := groups.of(entry))
    is_mixed = len(group) > 1
    launch.cores_of_block = {kind: VECTOR_CORES if is_mixed and kind is KernelKind.Vector else 1 for kind in group}
    members = [(kind, subblock) for kind, count in launch.cores_of_block.items() for subblock in range(count)]
    launch.core_count = launch.settings.blocks * len(members)
    shared = arguments[: min(len(function.args) for function in group.values())]
    finished: Counter[int] = Counter()

    def run(identity: CoreId) -> None:
        core, function = launch.core(identity), group[identity.kind]
        # A parameter that the cube function lacks is the number of the vector core.
        values = (*shared, identity.subblock)[: len(function.args)]
        with np.errstate(all="ignore"):
            core.run_ssacfg_region(function.body, values)
        for observer in launch.observers:
            observer.on_finish(identity, core.op)
        finished[identity.block] += 1
        if finished[identity.block] == len(members):
            del finished[identity.block], launch.running[identity.block]
            launch.finished_blocks += 1

    blocks = ([partial(run, CoreId(block, *member)) for member in members] for block in range(launch.settings.blocks))
    launch.scheduler.run(blocks, launch.running.__len__)
