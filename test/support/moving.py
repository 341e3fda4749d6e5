"""Builds kernels of copies and products, one op at a time, and runs them."""

from math import prod
from typing import NamedTuple

import numpy as np

from ptoas.dialects.pto.dtypes import DTYPE_BYTES
from ptoas.sim.elements import numpy_dtype
from ptoas.sim.launch import Settings
from support.simulating import run_error, run_text

NZ = "blayout=col_major, slayout=row_major"
ZN = "blayout=row_major, slayout=col_major"
ZZ = "blayout=row_major, slayout=row_major"
_SPELLINGS = {numpy_dtype(dtype): dtype for dtype in reversed(DTYPE_BYTES) if dtype[0] != "s" and dtype != "f8E4M3"}


class Value(NamedTuple):
    name: str
    type: str

    def __str__(self):
        return f"{self.name} : {self.type}"


def listed(*values):
    return f"{', '.join(value.name for value in values)} : {', '.join(value.type for value in values)}"


def counting(*shape, dtype=np.float32):
    return np.arange(1, prod(shape) + 1).reshape(shape).astype(dtype)


class Kernel:
    def __init__(self, arch="a5"):
        self.arch, self.lines, self.parameters, self.buffers, self.ends = arch, [], [], [], {}

    def define(self, text, result_type, lead=""):
        value = Value(f"%v{len(self.lines)}", result_type)
        self.lines.append(f"{value.name} = {text} : {lead}{result_type}")
        return value

    def number(self, number, number_type="index"):
        return self.define(f"arith.constant {number}", number_type)

    def _numbers(self, numbers):
        return ", ".join(self.number(number).name for number in numbers)

    def view(self, array, shape=None, strides=None, *, at=None, sizes=None, layout=None, dtype=None):
        """A partition of an array that the run changes in place. By default it is all of it, in its own order."""
        dtype, shape = dtype or _SPELLINGS[array.dtype], shape or array.shape
        strides = strides or [prod(shape[axis + 1 :]) for axis in range(len(shape))]
        pointer, sizes, open_shape = f"%p{len(self.buffers)}", sizes or shape, "?x" * len(shape) + dtype
        self.parameters.append(f"{pointer}: !pto.ptr<{dtype}>")
        self.buffers.append(array)
        given = f" {{layout = #pto.layout<{layout}>}}" * bool(layout)
        extents = f"shape = [{self._numbers(shape)}], strides = [{self._numbers(strides)}]"
        whole = self.define(f"pto.make_tensor_view {pointer}, {extents}{given}", f"!pto.tensor_view<{open_shape}>")
        window = f"offsets = [{self._numbers(at or [0] * len(shape))}], sizes = [{self._numbers(sizes)}]"
        part = f"!pto.partition_tensor_view<{open_shape}>"
        return self.define(f"pto.partition_view {whole.name}, {window}", part, f"{whole.type} -> ")

    def tile(self, space, shape, dtype="f32", *fields, valid=None, at=None):
        """Without an address, it lies after the last such tile of its space."""
        if at is None:
            at = self.ends.get(space, 0)
            self.ends[space] = at + -(-prod(shape) * DTYPE_BYTES[dtype] // 512) * 512
        parts = [space, f"{shape[0]}x{shape[1]}x{dtype}", *([f"valid={valid[0]}x{valid[1]}"] if valid else []), *fields]
        address = self.number(at, "i64").name
        return self.define(f"pto.alloc_tile addr = {address}", f"!pto.tile_buf<{', '.join(filter(None, parts))}>")

    def op(self, name, inputs, output, attributes=""):
        self.lines.append(f"pto.{name} ins({inputs}) outs({output}) {{{attributes}}}")
        return output

    def window(self, name, src, at, dst, attributes=""):
        return self.op(name, listed(src, *map(self.number, at)), dst, attributes)

    def loaded(self, array, space="vec", *fields, shape=None, at=None, dtype=None):
        """A tile whose valid region is the array."""
        view, dtype = self.view(array, dtype=dtype), dtype or _SPELLINGS[array.dtype]
        return self.op("tload", view, self.tile(space, shape or array.shape, dtype, *fields, valid=array.shape, at=at))

    def stored(self, inputs, shape, dtype=np.float32, attributes=""):
        """An array that holds the tile once the kernel has run."""
        array = np.zeros(shape, dtype)
        self.op("tstore", inputs, self.view(array), attributes)
        return array

    def peek(self, shape, dtype=np.float32, at=0):
        """Likewise for the elements of vec, in the order in which they lie."""
        return self.stored(self.tile("vec", shape, _SPELLINGS[np.dtype(dtype)], at=at), shape, dtype)

    def operand(self, space, array, *fields, shape=None):
        """A left or right tile that has come by way of mat."""
        shape, layout = shape or array.shape, ZN if space == "right" else NZ if self.arch == "a5" else ZZ
        tile = self.tile(space, shape, _SPELLINGS[array.dtype], layout, *fields, valid=array.shape)
        return self.op("tmov", self.loaded(array, "mat", NZ, shape=shape), tile)

    def acc(self, shape, dtype="f32", *fields, valid=None):
        return self.tile("acc", shape, dtype, NZ, "fractal=1024", *fields, valid=valid)

    def product(self, left, right):
        operands = listed(self.operand("left", left), self.operand("right", right))
        dtype = "i32" if left.dtype == np.int8 else "f32"
        return self.op("tmatmul", operands, self.acc((len(left), right.shape[1]), dtype))

    @property
    def text(self):
        return "\n".join([f"func.func @kernel({', '.join(self.parameters)}) {{", *self.lines, "return", "}"])

    def run(self, backend="emitc", observers=()):
        """Gives the run's warnings."""
        settings = Settings(backend=backend)
        return run_text(self.text, *self.buffers, arch=self.arch, settings=settings, observers=observers)

    def error(self):
        return run_error(self.text, *self.buffers, arch=self.arch).message
