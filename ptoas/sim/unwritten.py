"""Finds outputs that depend on on-chip bytes which the kernel never wrote.

Most kernels that read such bytes throw the result away. So the kernel runs again with other junk in them, and the
outputs are compared. No op has to say how junk spreads through it.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ptoas.dialects.diagnostics import CompileError, Diagnostic, about
from ptoas.dialects.pto.effects import Role
from ptoas.sim.cores import run_cores
from ptoas.sim.elements import Array
from ptoas.sim.events import Observer, Work
from ptoas.sim.handles import Pointer
from ptoas.sim.launch import Launch
from ptoas.sim.memory import Buffer, Memory, Region

_OTHER_JUNK = 0xFF
"""A NaN in every float format, which survives even a product with zero."""
_MOST_NOTES = 3


class _Stores(Observer):
    def __init__(self) -> None:
        self.last: dict[Region, Operation] = {}

    def on_work(self, work: Work) -> None:
        for region, role in work.touches:
            if role is Role.WRITE and isinstance(region.memory, Buffer):
                self.last.pop(region, None)
                self.last[region] = work.op

    def last_into(self, memory: Memory, marked: Array) -> Operation | None:
        stores = reversed(self.last.items())
        return next((op for region, op in stores if region.memory is memory and region.within(marked).any()), None)


def unwritten_outputs(first: Launch, entry: FuncOp, arguments: Sequence[Any]) -> Iterator[Diagnostic]:
    """The warnings about a launch that has finished."""
    if not first.junk_reads:
        return
    reads = [
        about(
            op,
            "note",
            f"'{op.name}' op reads such bytes, among {region.memory.name}[{region.hull[0]}:{region.hull[1]}]",
        )
        for op, region in islice(first.junk_reads.items(), _MOST_NOTES)
    ]
    twins: dict[Memory, Buffer] = {buffer: buffer.as_at_start() for buffer in first.buffers}
    again = [each._replace(memory=twins[each.memory]) if isinstance(each, Pointer) else each for each in arguments]
    stores = _Stores()
    second = Launch(first.module, list(twins.values()), first.settings._replace(printed=None), [stores], _OTHER_JUNK)
    try:
        run_cores(second, entry, again)
    except CompileError as error:
        message = f"with other values in on-chip bytes that were never written, {error.diagnostic.message}"
        yield error.diagnostic._replace(severity="warning", message=message, notes=tuple(reads))
        return
    for buffer, twin in zip(first.buffers, second.buffers, strict=True):
        if (buffer.initial is not None or twin.initial is not None) and (differs := buffer.data != twin.data).any():
            count, at = np.count_nonzero(differs), differs.argmax()
            message = f"on-chip bytes that were never written reach {count} bytes of {buffer.name}, from byte {at} on"
            yield about(stores.last_into(twin, differs.view(np.uint8)) or entry, "warning", message, *reads)
