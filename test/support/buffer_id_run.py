"""Teaches the model of the pipes a5's buffer ids, in the weakest sense that their documentation allows."""

from collections import defaultdict

from support.kernel_run import Array, KernelRun
from support.machine import PIPES_OF_CORE, Fault, Machine


class BufferIdMachine(Machine):
    """A release tells other pipes of the work issued under the id, and all pipes of what its own had waited for."""

    def __init__(self, arch, core=None):
        super().__init__(arch, core)
        self._holders = {}
        # These hold work by its identity, since two pieces of work may be equal.
        self._done_under = defaultdict(dict)
        self._passed_on = defaultdict(set)
        self._awaited = defaultdict(set)

    def get_buf(self, pipe, buffer):
        if buffer not in range(32) or pipe not in self._pipes:
            raise Fault(f"this core has no buffer id {buffer} on {pipe}")
        if buffer in self._holders:
            raise Fault(f"buffer id {buffer} is taken twice")
        self._holders[buffer] = pipe, len(self._issued[pipe])
        self._awaited[pipe] |= self._passed_on[buffer]
        self._awaited[pipe] |= {work for work, worker in self._done_under[buffer].items() if worker != pipe}

    def rls_buf(self, pipe, buffer):
        holder, first = self._holders.pop(buffer, (None, 0))
        if holder != pipe:
            raise Fault(f"buffer id {buffer} is released by {pipe}, which does not hold it")
        self._done_under[buffer] |= {id(work): pipe for work in self._issued[pipe][first:]}
        self._passed_on[buffer] |= self._awaited[pipe]

    def finish(self):
        if self._holders:
            raise Fault(f"buffer ids left held at return: {list(self._holders)}")
        super().finish()

    def _hazard(self, earlier, later):
        return None if id(earlier) in self._awaited[later.pipe] else super()._hazard(earlier, later)


class BufferIdRun(KernelRun):
    def __init__(self, module, arch, core=None):
        super().__init__(module, arch, core)
        self.machine = BufferIdMachine(arch, core)

    def execute_pto(self, op, operands):
        if op.name not in ("pto.get_buf", "pto.rls_buf"):
            return super().execute_pto(op, operands)
        pipe, buffer = op.properties["op_type"].data.removeprefix("PIPE_"), op.properties["buf_id"].value.data
        getattr(self.machine, op.name.removeprefix("pto."))(pipe, buffer)
        return []


def run_with_buffer_ids(module, arch, numbers):
    """Like `run_kernel`."""
    has_sections = any(op.name.startswith("pto.section.") for op in module.walk())
    for core in PIPES_OF_CORE if has_sections else [None]:
        run = BufferIdRun(module, arch, core)
        run.call("kernel", [Array("a"), Array("b"), *numbers])
        run.machine.finish()
