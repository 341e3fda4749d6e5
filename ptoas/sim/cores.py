"""Which cores run a kernel, and in which order."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.dialects.func import FuncOp

from ptoas.dialects.pto.base import kernel_kind
from ptoas.sim.events import CoreId
from ptoas.sim.launch import Launch


def run_cores(launch: Launch, entry: FuncOp, arguments: Sequence[Any]) -> None:
    launch.core_count = launch.settings.blocks
    for block in range(launch.settings.blocks):
        core = launch.core(CoreId(block, kernel_kind(entry)))
        with np.errstate(all="ignore"):
            core.run_ssacfg_region(entry.body, tuple(arguments))
        for observer in launch.observers:
            observer.on_finish(core.id, core.op)
        del launch.running[block]
        launch.finished_blocks += 1
