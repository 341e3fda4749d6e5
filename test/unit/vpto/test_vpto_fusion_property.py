"""Random chains over tiles that share bytes give the same bytes fused and not, with no race."""

from typing import NamedTuple

import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from ptoas.dialects.diagnostics import CompileError
from ptoas.options import Options
from ptoas.pipeline import Compilation
from ptoas.sim.arguments import find_entry
from ptoas.sim.launch import Settings
from ptoas.sim.run import simulate
from ptoas.text.source import Source
from support.compiling import warnings_of

SIZES = {"f32": 4, "i32": 4, "f16": 2, "i16": 2}
OTHER_WIDTH = {"f32": "f16", "f16": "f32", "i32": "i16", "i16": "i32"}
ROWS, SLOTS = 3, 5


class Tile(NamedTuple):
    name: str
    type: str

    def __str__(self):
        return f"{self.name} : {self.type}"


class Kernel:
    """All of an area of vec is loaded first. The ops run twice, and each time some parts of the area are stored."""

    def __init__(self, draw):
        self.draw, self.lines, self.dtype = draw, [], draw(st.sampled_from(list(SIZES)))
        self.width = draw(st.sampled_from([32, 96, 128, 160]))
        self.rows = draw(st.integers(1, ROWS))
        self.cols = draw(st.sampled_from([self.width, self.width]) | st.integers(1, self.width))
        self.is_dynamic = draw(st.integers(0, 3)) == 0
        self.sizes = [draw(st.sampled_from([size] * 5 + [0])) for size in (self.rows, self.cols)]
        self.slot = ROWS * self.width * 4
        self.bytes = (SLOTS + 1) * self.slot
        self.recent = {}

    def declare(self, address, spelling, sizes=""):
        name = f"%t{len(self.lines)}"
        self.lines.append(f"{name}.at = arith.constant {address} : i64")
        self.lines.append(f"{name} = pto.alloc_tile addr = {name}.at {sizes} : !pto.tile_buf<vec, {spelling}>")
        return Tile(name, f"!pto.tile_buf<vec, {spelling}>")

    def address(self, kind, is_read):
        if is_read and kind in self.recent and self.draw(st.integers(0, 2)):
            return self.recent[kind]
        shift = self.draw(st.sampled_from([0] * 12 + [32, self.slot // ROWS]))
        is_apart = kind[0] != "block" and self.draw(st.integers(0, 3))
        address = SLOTS * self.slot + 32 * self.draw(st.integers(0, 2))
        address = address if is_apart else self.draw(st.integers(0, SLOTS - 1)) * self.slot + shift
        if not is_read:
            is_in_place = kind[0] == "block" and self.draw(st.integers(0, 3)) == 0
            address = self.recent.get(("block", self.dtype), address) if is_in_place else address
            self.recent[kind] = address
        return address

    def tile(self, kind="block", dtype=None, *, is_read=True):
        dtype = dtype or self.dtype
        rows, cols = ("?", "?") if self.is_dynamic else (self.rows, self.cols)
        spelling, sizes = {
            "block": (f"{ROWS}x{self.width}x{dtype}, valid={rows}x{cols}", "valid_row = %rows valid_col = %cols"),
            "column": (f"16x1x{dtype}, valid={rows}x1, blayout=col_major", "valid_row = %rows"),
            "row": (f"1x{self.width}x{dtype}, valid=1x{cols}", "valid_col = %cols"),
        }[kind]
        return self.declare(self.address((kind, dtype), is_read), spelling, sizes * self.is_dynamic)

    def op(self, name, inputs, kind="block", dtype=None):
        names, types = (", ".join(each) for each in zip(*inputs, strict=True))
        self.lines.append(f"pto.{name} ins({names} : {types}) outs({self.tile(kind, dtype, is_read=False)})")

    def transfer(self, name, start, size):
        raw = self.declare(start, f"{size // 32}x32xi8")
        part, kind = f"{raw.name}.part", f"!pto.partition_tensor_view<{size // 32}x32xi8>"
        self.lines += [
            f"{part}.first = arith.constant {start // 32} : index",
            f"{part}.rows = arith.constant {size // 32} : index",
            f"{part} = pto.partition_view %{name}.view, offsets = [{part}.first, %c0], sizes = [{part}.rows, %c32]"
            f" : !pto.tensor_view<?x?xi8> -> {kind}",
            f"pto.tload ins({part} : {kind}) outs({raw})"
            if name == "in"
            else f"pto.tstore ins({raw}) outs({part} : {kind})",
        ]

    def add_step(self):
        def one_of(names):
            return self.draw(st.sampled_from(names.split()))

        scalar, other = Tile("%scalar", self.dtype), OTHER_WIDTH[self.dtype]
        match one_of("binary binary binary scalar unary fill by_row by_column fold fold convert load store"):
            case "binary":
                self.op(one_of("tadd tsub tmul tmax"), [self.tile(), self.tile()])
            case "scalar":
                self.op(one_of("tadds tmuls tmins"), [self.tile(), scalar])
            case "unary":
                self.op(one_of("tneg" if self.dtype[0] == "i" else "tneg tabs texp"), [self.tile()])
            case "fill":
                self.op("texpands", [scalar])
            case "by_row":
                self.op(one_of("trowexpandadd trowexpandmul"), [self.tile(), self.tile("column")])
            case "by_column":
                self.op("tcolexpandsub", [self.tile(), self.tile("row")])
            case "fold":
                self.op(one_of("trowsum trowmax trowmin"), [self.tile()], "column")
                if self.draw(st.booleans()):
                    self.op("trowexpandsub", [self.tile(), self.tile("column")])
            case "convert":
                self.op("tcvt", [self.tile()], dtype=other)
                if self.draw(st.booleans()):
                    self.op("tcvt", [self.tile(dtype=other)])
                else:
                    self.transfer("out", self.recent["block", other], self.slot * SIZES[other] // 4)
            case transfer:
                start = self.draw(st.integers(0, SLOTS)) * self.slot
                self.transfer("in" if transfer == "load" else "out", start, self.slot)

    def text(self):
        self.transfer("in", 0, self.bytes)
        self.lines.append("scf.for %round = %c0 to %times step %c1 {")
        for _ in range(self.draw(st.integers(2, 7))):
            self.add_step()
        last = self.recent.get(("block", self.dtype), 0) // self.slot
        self.transfer("out", last * self.slot, self.slot)
        self.lines.append("}")
        for slot in self.draw(st.sets(st.integers(0, SLOTS), max_size=2)):
            self.transfer("out", slot * self.slot, self.slot)
        views = (
            f"%{name}.view = pto.make_tensor_view %{name}, shape = [%c{self.bytes // 32}, %c32], strides = [%c32, %c1]"
            " : !pto.tensor_view<?x?xi8>"
            for name in ("in", "out")
        )
        return "\n".join(
            [
                "func.func @kernel(%in: !pto.ptr<i8>, %out: !pto.ptr<i8>, %rows: index, %cols: index, %times: index) {",
                *(f"%c{number} = arith.constant {number} : index" for number in (0, 1, 32, self.bytes // 32)),
                f"%scalar = arith.constant {'3' if self.dtype[0] == 'i' else '1.5'} : {self.dtype}",
                *views,
                *self.lines,
                "return }",
            ]
        )


def run(text, kernel, *, fused):
    options = Options(arch="a5", level="level3", backend="vpto", insert_sync=True, op_fusion=fused)
    module = Compilation(Source("chain.pto", text), options).lower()
    numbers = np.random.default_rng(0).uniform(-9, 9, kernel.bytes // SIZES[kernel.dtype])
    data, output = numbers.astype(f"{kernel.dtype[0]}{SIZES[kernel.dtype]}"), bytearray(kernel.bytes)
    arguments = [bytearray(data.tobytes()), output, *kernel.sizes, 2]
    simulate(find_entry(module, None), arguments, Settings(backend="vpto", races=True), [])
    return output


@settings(max_examples=20)
@given(st.data())
def test_fusion_changes_no_byte(data):
    kernel = Kernel(data.draw)
    text = kernel.text()
    try:
        wanted = run(text, kernel, fused=False)
    except CompileError:
        # An op whose dst lies partly on its own input gets a warning, and may have no result.
        assume(not any("share no byte" in warning for warning in warnings_of(text, arch="a5")))
        raise
    assert run(text, kernel, fused=True) == wanted
