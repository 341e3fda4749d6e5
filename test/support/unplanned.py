"""Random kernels with no addresses, and a judge of their planned runs that shares nothing with the planner."""

from typing import NamedTuple

from hypothesis import strategies as st

from support.interpreter import Interpreter
from support.ir_text import FunctionText
from support.machine import Fault

WHOLE = "!pto.tile_buf<vec, 8x256xf32>"
HALF = "!pto.tile_buf<vec, 4x256xf32>"
FLAT = "!pto.tile_buf<vec, 1x2048xf32>"
OPEN = "!pto.tile_buf<vec, 8x256xf32, valid=?x?>"
SUMS = "!pto.tile_buf<vec, 8x1xf32, blayout=col_major>"
SLOTS = "!pto.multi_tile_buf<vec, 8x256xf32, count=2>"
STATEMENTS = (
    *("fill", "add", "add", "add", "reciprocal", "read", "read", "write_one", "row_sums"),
    *("subview", "reshape", "resize", "slot", "select", "call", "refill", "refill", "refill", "carry"),
)
NESTED = ("random_loop", "random_loop", "random_branch", "random_branch", "random_while")


class Unplanned(NamedTuple):
    arch: str
    compact: bool
    text: str
    """`@kernel` takes a pointer and two indices, from 0 to 3."""

    def __repr__(self):
        return f"{self.arch}, compact={self.compact}:\n{self.text}"


class _Function(FunctionText):
    def __init__(self, draw, *, is_helper):
        parameters = {"%out": "!pto.ptr<f32>", "%m": "index", "%n": "index"}
        super().__init__(draw, parameters | ({"%given": WHOLE} if is_helper else {}))
        self._is_helper = is_helper
        self._budget = self.number(0, 2) if is_helper else self.pick(3, 5, 8, 20)
        self._kinds = self.pick([WHOLE], [WHOLE], [WHOLE, HALF], [OPEN], [WHOLE, HALF, OPEN, FLAT])

    def body(self):
        while self._budget > 0:
            self.statement()
        for tile, kind in self.scope.items():
            if kind in self._kinds and self.pick(True, False):
                self.read(kind, tile)

    def statement(self):
        self._budget -= 1
        getattr(self, self.pick(*NESTED) if self.depth < 3 and self.number(0, 3) == 1 else self.pick(*STATEMENTS))()

    def statements(self):
        for _ in range(self.number(1, 3)):
            self.statement()

    def new(self, tile_type):
        valid = f"valid_row = {self.constant(self.pick(8, 4))} valid_col = {self.constant(256)} " * (tile_type == OPEN)
        return self.define(f"pto.alloc_tile {valid}: {tile_type}", tile_type)

    def old(self, tile_type):
        """A tile in scope, or a new one that has been filled."""
        if known := self.in_scope(tile_type):
            return self.pick(*known)
        return self.fill(tile_type, self.new(tile_type))

    def target(self, tile_type):
        return self.pick(self.new, self.old)(tile_type)

    def kind(self):
        return self.pick(*self._kinds)

    def fill(self, kind=None, tile=None):
        kind = kind or self.kind()
        tile = tile or self.target(kind)
        self.write(f"pto.texpands ins({self.constant(1.0, 'f32')} : f32) outs({tile} : {kind})")
        return tile

    def add(self):
        kind = self.kind()
        sources = f"{self.old(kind)}, {self.old(kind)}"
        self.write(f"pto.tadd ins({sources} : {kind}, {kind}) outs({self.target(kind)} : {kind})")

    def reciprocal(self):
        self.write(f"pto.trecip ins({self.old(WHOLE)} : {WHOLE}) outs({self.new(WHOLE)} : {WHOLE})")

    def row_sums(self):
        self.write(f"pto.trowsum ins({self.old(WHOLE)} : {WHOLE}) outs({self.new(SUMS)} : {SUMS})")

    def refill(self):
        """A short-lived tile is tempted to take the bytes of one that is about to be written, perhaps in part."""
        kind = self.kind()
        tile = self.old(kind)
        self.fill(WHOLE, self.define(f"pto.alloc_tile : {WHOLE}"))
        if kind == OPEN:
            self.resize(tile)
        if kind == WHOLE and self.pick(True, False):
            self.write_one(tile)
        elif self.pick(True, False):
            self.branch(self.condition(), [], lambda: self.fill(kind, tile))
        else:
            self.fill(kind, tile)

    def carry(self):
        """Each iteration makes a tile and hands it on, and may read those of earlier iterations afterwards."""
        types = [WHOLE] * self.pick(1, 2)

        def body(carried):
            made = self.fill(WHOLE, self.new(WHOLE))
            self.read(WHOLE, self.pick(*carried, made))
            if self.pick(False, True):
                made = self.define(f"arith.select {self.condition()}, {made}, {carried[0]} : {WHOLE}")
            return [made, *carried][: len(types)]

        bounds = self.constant(self.pick(0, 1)), self.constant(6), self.constant(self.pick(1, 2))
        self.loop(bounds, "index", [self.old(each) for each in types], types, body)

    def read(self, kind=None, tile=None):
        kind, zero = kind or self.kind(), self.constant(0)
        value = self.define(f"pto.tgetval ins({tile or self.old(kind)}, {zero} : {kind}, index) outs : f32")
        self.write(f"pto.store_scalar {value}, %out[{zero}] : !pto.ptr<f32>, f32")

    def write_one(self, tile=None):
        operands = f"{self.constant(0)}, {self.constant(1.0, 'f32')}"
        self.write(f"pto.tsetval ins({operands} : index, f32) outs({tile or self.target(WHOLE)} : {WHOLE})")

    def subview(self):
        offsets = f"{self.constant(self.pick(0, 4, 2))}, {self.constant(0)}"
        self.define(f"pto.subview {self.target(WHOLE)}[{offsets}] sizes [4, 256] : {WHOLE} -> {HALF}", HALF)

    def reshape(self):
        self.define(f"pto.treshape {self.target(WHOLE)} : {WHOLE} -> {FLAT}", FLAT)

    def resize(self, tile=None):
        sizes = f"{self.constant(self.pick(8, 4, 2))}, {self.constant(256)}"
        self.write(f"pto.set_validshape {tile or self.old(OPEN)}, {sizes} : {OPEN}")

    def slot(self):
        slots = self.pick(*self.in_scope(SLOTS), None) or self.define(f"pto.alloc_multi_tile : {SLOTS}", SLOTS)
        index = self.define(f"arith.remui {self.pick(*self.in_scope('index'))}, {self.constant(2)} : index")
        self.define(f"pto.multi_tile_get {slots}[{index}] : {SLOTS} -> {WHOLE}", WHOLE)

    def condition(self):
        return self.define(f"arith.cmpi slt, {self.pick(*self.in_scope('index'))}, {self.constant(2)} : index")

    def select(self):
        kind = self.pick(WHOLE, HALF)
        self.define(f"arith.select {self.condition()}, {self.old(kind)}, {self.old(kind)} : {kind}", kind)

    def call(self):
        if not self._is_helper:
            types = f"!pto.ptr<f32>, index, index, {WHOLE}"
            self.write(f"func.call @helper(%out, %m, %n, {self.old(WHOLE)}) : ({types}) -> ()")

    def _handed(self):
        return self.pick([], [], [WHOLE], [WHOLE], [WHOLE, WHOLE], [HALF])

    def _then_yield(self, types):
        self.statements()
        return [self.old(each) for each in types]

    def random_loop(self):
        types = self._handed()
        bounds = self.constant(0), self.pick("%m", "%n", self.constant(3), self.constant(1)), self.constant(1)
        self.loop(bounds, "index", [self.old(each) for each in types], types, lambda _: self._then_yield(types))

    def random_branch(self):
        types = self._handed()
        self.branch(self.condition(), types, lambda: self._then_yield(types))

    def random_while(self):
        """Counts up to %n, and hands a tile from each region to the other."""
        count, tile, next_count, next_tile, last_count, last_tile = (self.fresh_name() for _ in range(6))
        initial, types = f"{count} = {self.constant(0)}, {tile} = {self.old(WHOLE)}", f"index, {WHOLE}"
        self.write(f"{last_count}, {last_tile} = scf.while ({initial}) : ({types}) -> ({types}) {{")
        outer, self.depth = self.scope, self.depth + 1
        self.scope = outer | {tile: WHOLE}
        (passed,) = self._then_yield([WHOLE])
        self.write(f"scf.condition({self.define(f'arith.cmpi slt, {count}, %n : index')}) {count}, {passed} : {types}")
        self.write(f"}} do {{ ^bb0({next_count}: index, {next_tile}: {WHOLE}):")
        self.scope = outer | {next_tile: WHOLE}
        (passed,) = self._then_yield([WHOLE])
        following = self.define(f"arith.addi {next_count}, {self.constant(1)} : index")
        self.write(f"scf.yield {following}, {passed} : {types} }}")
        self.scope, self.depth = outer | {last_tile: WHOLE}, self.depth - 1


@st.composite
def unplanned_kernels(draw):
    helper, kernel = _Function(draw, is_helper=True), _Function(draw, is_helper=False)
    helper.body()
    kernel.body()
    # A reservation leaves the default plan so little room that it too must share bytes.
    if kib := kernel.pick(0, 120, 140):
        kernel.define(f'pto.reserve_buffer {{name = "b", size = {kib << 10}, location = <vec>, auto = true}} -> i32')
    text = helper.text("private @helper") + kernel.text("@kernel")
    return Unplanned(kernel.pick("a3", "a5"), kernel.pick(True, True, False), text)


def _span(start, size):
    """A mask with one bit for each 32 bytes."""
    assert start % 32 == 0
    return ((1 << size // 32) - 1) << start // 32


class _Buffer:
    """What one run of an allocation gives."""

    def __init__(self):
        self.written = self.intact = 0


class _Handle:
    def __init__(self, buffer, start, tile, valid_rows=None):
        self.buffer, self.start, self.row_bytes = buffer, start, tile.cols * 4
        self.size, self.valid_rows = tile.rows * self.row_bytes, valid_rows or tile.rows

    def rows(self, count):
        return _span(self.start, count * self.row_bytes)


class PlannedRun(Interpreter):
    """Raises `Fault` if an op reads bytes of a tile that something else has overwritten."""

    def __init__(self, module, arch):
        super().__init__(module)
        self._arch, self._buffers = arch, []
        reservations = (op for op in module.walk() if op.name == "pto.reserve_buffer")
        self._reserved = sum(_span(op.base.value.data, op.size.value.data) for op in reservations)

    def execute_pto(self, op, operands):
        match op.name.removeprefix("pto."), operands:
            case "alloc_tile", (address, *valid):
                return [_Handle(self._new_buffer(), address, op.results[0].type.data, *valid[:1])]
            case "alloc_multi_tile", (address,):
                return [_Handle(self._new_buffer(), address, op.results[0].type.data.tile)]
            case "multi_tile_get", (slots, slot):
                return [_Handle(slots.buffer, slots.start + slot * slots.size, op.results[0].type.data)]
            case ("subview", (parent, row, _)):
                return [_Handle(parent.buffer, parent.start + row * parent.row_bytes, op.results[0].type.data)]
            case "treshape", (parent,):
                return [_Handle(parent.buffer, parent.start, op.results[0].type.data)]
            case "set_validshape", (tile, rows, _):
                tile.valid_rows = rows
            case "texpands", (_, dst):
                self._write(dst, dst.rows(dst.valid_rows))
            case "tsetval", (dst, _, _):
                self._write(dst, _span(dst.start, 32))
            case "tgetval", (src, _):
                self._read(src, _span(src.start, src.size))
            case "tadd", (*sources, dst):
                self._compute(sources, [dst], dst.valid_rows, in_place=True)
            case "trecip", (src, dst):
                self._compute([src], [dst], dst.valid_rows, in_place=False)
            case "trowsum", (src, tmp, dst):
                self._compute([src], [dst, tmp] if self._arch == "a3" else [dst], src.valid_rows, in_place=False)
            case name, _:
                assert name in ("store_scalar", "reserve_buffer", "barrier")
        return [None] * len(op.results)

    def _new_buffer(self):
        self._buffers.append(_Buffer())
        return self._buffers[-1]

    def _compute(self, sources, targets, rows, *, in_place):
        for source in sources:
            self._read(source, source.rows(rows))
        for target in targets:
            for other in (*sources, *targets):
                overlaps = _span(other.start, other.size) & _span(target.start, target.size)
                if overlaps and other.buffer is not target.buffer and not (in_place and other.start == target.start):
                    raise Fault("an op overwrites its own operand")
            self._write(target, target.rows(target.valid_rows))

    def _read(self, tile, mask):
        if mask & tile.buffer.written & ~tile.buffer.intact:
            raise Fault("a live tile was overwritten")

    def _write(self, tile, mask):
        if mask & self._reserved or mask >> {"a3": 192, "a5": 248}[self._arch] * 32:
            raise Fault("a tile lies in a reserved buffer, or outside the memory")
        for buffer in self._buffers:
            buffer.intact &= ~mask
        tile.buffer.written |= mask
        tile.buffer.intact |= mask
