"""Runs a kernel's `pto` ops on a `Machine`, with its own table of their pipes and operands. All elements are f32."""

from typing import NamedTuple

from support.interpreter import Interpreter
from support.machine import PIPES_OF_CORE, Bytes, Machine, Work

ELEMENT_BYTES = 4

# op: (pipe, or pipe by the first operand's memory; the operands that it reads; the one that it writes)
_TILE_OPS = {
    "pto.tload": ("MTE2", [0], 1),
    "pto.tstore": ({"vec": "MTE3", "mat": "MTE3", "acc": "FIX"}, [0], 1),
    "pto.tmov": ({"vec": "V", "mat": "MTE1", "acc": "FIX"}, [0], 1),
    "pto.tadd": ("V", [0, 1], 2),
    "pto.tadds": ("V", [0], 2),
    "pto.texpands": ("V", [], 1),
    "pto.tmatmul": ("M", [0, 1], 2),
    "pto.tmatmul.acc": ("M", [0, 1, 2], 3),
}
_IN_BYTE_ORDER = ("pto.tmov", "pto.tadd", "pto.tadds", "pto.texpands")


class Array(NamedTuple):
    """A pointer, a view or a tile. The start is in bytes, and the strides in elements."""

    memory: str
    start: int = 0
    shape: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()

    def part(self, offsets, shape):
        skipped = sum(offset * stride for offset, stride in zip(offsets, self.strides, strict=True))
        return self._replace(start=self.start + skipped * ELEMENT_BYTES, shape=tuple(shape))

    def element(self, offset):
        return Array(self.memory, self.start + offset * ELEMENT_BYTES)

    @property
    def bytes(self):
        mask = (1 << ELEMENT_BYTES) - 1
        for size, stride in sorted(zip(self.shape, self.strides, strict=True), key=lambda axis: axis[1]):
            line, mask = mask, 0
            for position in range(size):
                mask |= line << (position * stride * ELEMENT_BYTES)
        return Bytes(self.memory, mask << self.start)


class KernelRun(Interpreter):
    def __init__(self, module, arch, core=None):
        super().__init__(module)
        self.machine, self._core = Machine(arch, core), core

    def execute_pto(self, op, operands):
        if op.name in _TILE_OPS:
            pipe, reads, written = _TILE_OPS[op.name]
            pipe = pipe if isinstance(pipe, str) else pipe[operands[0].memory]
            self._issue(op, pipe, [operands[read] for read in reads], [operands[written]])
            return []
        match op.name, operands:
            case "pto.alloc_tile", [address]:
                tile = op.result.type.data
                return [Array(str(tile.space), address, tile.shape, (tile.cols, 1))]
            case "pto.alloc_multi_tile", [address]:
                return [address]
            case "pto.multi_tile_get", [address, slot]:
                tile = op.result.type.data
                start = address + slot * tile.rows * tile.cols * ELEMENT_BYTES
                return [Array(str(tile.space), start, tile.shape, (tile.cols, 1))]
            case "pto.subview", [tile, row, column]:
                return [tile.part((row, column), op.result.type.data.shape)]
            case "pto.addptr", [pointer, offset]:
                return [pointer.element(offset)]
            case "pto.make_tensor_view", [pointer, rows, columns, *strides]:
                return [pointer._replace(shape=(rows, columns), strides=tuple(strides))]
            case "pto.partition_view", [view, row, column, *shape]:
                return [view.part((row, column), shape)]
            case "pto.load_scalar" | "pto.tgetval", [array, offset]:
                self._issue(op, "S", [array.element(offset)], [])
                return [0.0]
            case "pto.store_scalar" | "pto.tsetval", [array, offset, _]:
                self._issue(op, "S", [], [array.element(offset)])
            case "pto.comm.tput", [destination, source, *staging]:
                self._issue(op, "MTE2", [source], staging)
                self.machine.library_handshake("MTE2", "MTE3", range(len(staging)))
                self._issue(op, "MTE3", staging, [destination])
                self.machine.library_handshake("MTE3", "MTE2", range(len(staging)))
            case "pto.set_flag", []:
                self.machine.set_flag(*_flag(op))
            case "pto.wait_flag", []:
                self.machine.wait_flag(*_flag(op))
            case "pto.set_flag_dyn", [event]:
                self.machine.set_flag(*_route(op), event)
            case "pto.wait_flag_dyn", [event]:
                self.machine.wait_flag(*_route(op), event)
            case "pto.section.cube" | "pto.section.vector", []:
                self.run_ops(op.body.ops if op.name == f"pto.section.{self._core}" else ())
            case "pto.barrier", []:
                self.machine.barrier(_pipe(op, "pipe"))
            case "pto.declare_local_array", []:
                return [None]
            case "pto.local_array_set", _:
                pass
            case _:
                raise NotImplementedError(op.name)
        return []

    def _issue(self, op, pipe, reads, writes):
        reads, writes = ([array.bytes for array in arrays] for arrays in (reads, writes))
        line = op.location.line.data
        self.machine.issue(Work(op.name, pipe, reads, writes, self.iterations, op.name in _IN_BYTE_ORDER, line))


def _pipe(op, name):
    return op.properties[name].data.removeprefix("PIPE_")


def _route(op):
    return _pipe(op, "src_pipe"), _pipe(op, "dst_pipe")


def _flag(op):
    return *_route(op), int(op.event_id.data.removeprefix("EVENT_ID"))


def run_kernel(module, arch, numbers):
    """Runs `@kernel(%a, %b, numbers...)` on two separate buffers, on each core if it has sections. Raises `Fault`."""
    has_sections = any(op.name.startswith("pto.section.") for op in module.walk())
    for core in PIPES_OF_CORE if has_sections else [None]:
        run = KernelRun(module, arch, core)
        run.call("kernel", [Array("a"), Array("b"), *numbers])
        run.machine.finish()
