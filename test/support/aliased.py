"""Random kernels in which tiles pass values to each other by address, under many names, shapes and valid sizes."""

from hypothesis import strategies as st

from support.ir_text import FunctionText
from support.programs import POINTER, TENSOR, Program

COLS = 64
ROW_BYTES = COLS * 4
STATEMENTS = ("load", "load", "fill", "add", "add", "add_scalar", "store", "store", "set_value", "resize", "by_rows")
NESTED = ("random_loop", "random_loop", "random_branch")


def _tile_type(rows):
    return f"!pto.tile_buf<vec, {rows}x{COLS}xf32, valid=?x?>"


class _Function(FunctionText):
    def __init__(self, draw):
        super().__init__(draw, {"%in": POINTER, "%out": POINTER, "%m": "index", "%n": "index"})
        shape = f"shape = [{self.constant(2048)}, {self.constant(COLS)}]"
        strides = f"strides = [{self.constant(COLS)}, {self.constant(1)}]"
        self._views = {
            name: self.define(f"pto.make_tensor_view {name}, {shape}, {strides} : {TENSOR}") for name in ("%in", "%out")
        }
        self._budget, self._stores = self.pick(4, 8, 12, 20), 0
        self._valid = {}

    def body(self):
        while self._budget > 0:
            self.statement()
        self.store()

    def statement(self):
        self._budget -= 1
        getattr(self, self.pick(*NESTED) if self.depth < 2 and self.number(0, 3) == 1 else self.pick(*STATEMENTS))()

    def statements(self, *_):
        for _ in range(self.number(1, 4)):
            self.statement()
        return []

    def form(self):
        """The rows of a tile, and how many of them are valid."""
        rows = self.pick(8, 8, 8, 4)
        counters = [name for name in self.in_scope("index") if name != "%m"] if rows == 8 else []
        return rows, self.pick(*[self.constant(rows)] * 3, self.constant(2), *counters[:1])

    def tile(self, rows, valid):
        known = [name for name in self.in_scope(_tile_type(rows)) if self._valid[name] == valid]
        if known and self.pick(True, False):
            return self.pick(*known)
        return self.new(rows, valid)

    def new(self, rows, valid, *, is_offered=True):
        address = self.constant(self.number(0, 16 // rows) * rows * ROW_BYTES, "i64")
        sizes = f"valid_row = {valid} valid_col = {self.constant(COLS)}"
        name = self.define(
            f"pto.alloc_tile addr = {address} {sizes} : {_tile_type(rows)}", is_offered and _tile_type(rows)
        )
        self._valid[name] = valid
        return name

    def window(self, pointer, first_row, valid):
        counter, kind = self.in_scope("index")[0], f"!pto.partition_tensor_view<?x{COLS}xf32>"
        row = self.define(f"arith.muli {counter}, {self.constant(8)} : index")
        row = self.define(f"arith.addi {row}, {self.constant(first_row)} : index")
        place = f"offsets = [{row}, {self.constant(0)}], sizes = [{valid}, {self.constant(COLS)}]"
        return f"{self.define(f'pto.partition_view {self._views[pointer]}, {place} : {TENSOR} -> {kind}')} : {kind}"

    def scalar(self):
        return f"{self.constant(f'{self.number(1, 9)}.0', 'f32')}"

    def load(self):
        rows, valid = self.form()
        source = self.window("%in", self.number(0, 99), valid)
        self.write(f"pto.tload ins({source}) outs({self.tile(rows, valid)} : {_tile_type(rows)})")

    def store(self, tile=None, form=None):
        rows, valid = form or self.form()
        self._stores += 1
        target = self.window("%out", self._stores % 30 * 64, valid)
        self.write(f"pto.tstore ins({tile or self.tile(rows, valid)} : {_tile_type(rows)}) outs({target})")

    def fill(self):
        rows, valid = self.form()
        self.write(f"pto.texpands ins({self.scalar()} : f32) outs({self.tile(rows, valid)} : {_tile_type(rows)})")

    def add(self):
        form = self.form()
        (first, second, result), kind = (self.tile(*form) for _ in range(3)), _tile_type(form[0])
        self.write(f"pto.tadd ins({first}, {second} : {kind}, {kind}) outs({result} : {kind})")

    def add_scalar(self):
        form = self.form()
        (source, result), kind = (self.tile(*form) for _ in range(2)), _tile_type(form[0])
        self.write(f"pto.tadds ins({source}, {self.scalar()} : {kind}, f32) outs({result} : {kind})")

    def set_value(self):
        tile, at = self.tile(8, self.constant(8)), self.constant(self.pick(0, 300))
        self.write(f"pto.tsetval ins({at}, {self.scalar()} : index, f32) outs({tile} : {_tile_type(8)})")

    def resize(self):
        before, after = (self.constant(self.pick(2, 8)) for _ in range(2))
        tile = self.new(8, before, is_offered=False)
        self.write(f"pto.texpands ins({self.scalar()} : f32) outs({tile} : {_tile_type(8)})")
        self.write(f"pto.set_validshape {tile}, {after}, {self.constant(COLS)} : {_tile_type(8)}")
        self.store(tile, (8, after))

    def by_rows(self):
        """Fills some or all of a tile, one row in each iteration."""
        tile, kind = self.tile(8, self.constant(8)), f"!pto.tile_buf<vec, 1x{COLS}xf32>"

        def fill_row(_):
            at = f"[{self.in_scope('index')[0]}, {self.constant(0)}] sizes [1, {COLS}]"
            row = self.define(f"pto.subview {tile}{at} : {_tile_type(8)} -> {kind}")
            self.write(f"pto.texpands ins({self.scalar()} : f32) outs({row} : {kind})")

        bounds = self.pick((0, 8, 1), (0, 8, 1), (1, 8, 1), (0, 7, 1), (0, 8, 2))
        self.loop(list(map(self.constant, bounds)), "index", [], [], fill_row)

    def random_loop(self):
        first = self.pick(self.constant(0), self.constant(0), self.constant(1), "%m")
        bounds = first, self.pick(self.constant(7), self.constant(3), "%n"), self.constant(self.pick(1, 1, 2, 3))
        self.loop(bounds, "index", [], [], self.statements)

    def random_branch(self):
        test = f"{self.pick('eq', 'eq', 'ne', 'sgt')}, {self.in_scope('index')[0]}, {self.constant(self.pick(0, 0, 1))}"
        self.branch(self.define(f"arith.cmpi {test} : index"), [], self.statements)


@st.composite
def aliased_kernels(draw):
    kernel = _Function(draw)
    kernel.body()
    return Program(kernel.pick("a3", "a5"), kernel.text("@kernel"), 8)
