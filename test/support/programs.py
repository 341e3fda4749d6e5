"""Random kernels with no synchronisation, in which many operands overlap."""

from contextlib import contextmanager
from typing import NamedTuple

from hypothesis import strategies as st

from support.ir_text import FunctionText

POINTER = "!pto.ptr<f32>"
TENSOR = "!pto.tensor_view<?x?xf32>"
# style: how many statements a kernel has. One hazard's sync often hides the lack of another's, so most are short.
_LENGTHS = {
    "fixed": (4, 5, 6, 8, 16),  # constant addresses
    "rotating": (2, 2, 3, 4, 6),  # one loop, around addresses that depend on its counter
    "ringed": (2, 2, 3, 4, 6),  # likewise, but each tile is a whole slot of one of a few rotating buffers
    "guarded": (2, 2, 3, 5),  # constant addresses, and a loop or branch after the first statement
    "while": (2, 3, 4, 6),  # constant addresses, and a while loop after the first statement
    "mixed": (3, 4, 6, 8, 16),
}
_DEEPEST = 3
_LAYOUTS = {
    "vec": "",
    "mat": ", blayout=col_major, slayout=row_major",
    "left": ", blayout=row_major, slayout=row_major",
    "right": ", blayout=row_major, slayout=col_major",
    "acc": ", blayout=col_major, slayout=row_major, fractal=1024",
}


class Program(NamedTuple):
    arch: str
    text: str
    """`@kernel` takes two pointers and two indices, from 0 to 5."""
    event_ids: int

    def __repr__(self):
        return f"{self.arch}, {self.event_ids} event ids:\n{self.text}"


class _Function(FunctionText):
    """Control flow, operands, and the ops that both kinds of core have."""

    SPACES = ()
    SCALAR_STATEMENTS = ("load_scalar", "store_scalar")
    TILE_STATEMENTS = ("load", "store", "load", "store", "barrier")

    def __init__(self, draw, arch, shape, callees, *, is_helper):
        self.arch, self.callees, self.is_helper = arch, callees, is_helper
        self.rows, self.cols = shape
        self.tile_bytes = self.rows * self.cols * 4
        self.view_type = f"!pto.partition_tensor_view<{self.rows}x{self.cols}xf32>"
        self.helper_types = [POINTER, POINTER, "index", self.tile_type(self.SPACES[0])]
        types = self.helper_types if is_helper else [POINTER, POINTER, "index", "index"]
        super().__init__(draw, {f"%arg{number}": each for number, each in enumerate(types)})

    def fill(self, menu, style):
        """Each function keeps to a few kinds of statement and one style, so that its ops meet often."""
        is_scalar = self.is_helper and self.pick(True, False)
        if is_scalar or not menu:
            choices = self.SCALAR_STATEMENTS + (() if is_scalar else self.TILE_STATEMENTS)
            menu = [self.pick(*choices) for _ in range(self.number(2, 5))]
        self._menu = [*menu, *["call"] * len(self.callees)]
        self._style = style or self.pick(*_LENGTHS)
        self._budget = self.number(1, 3) if self.is_helper else self.pick(*_LENGTHS[self._style])
        if self._style == "rotating":
            self._slots = self.pick(2, 3, 2, 3, None)
            self._long_loop()
        elif self._style == "ringed":
            self._slots = self.pick(3, 3, 4, 5)
            twice = [self.constant(0), self.constant(2), self.constant(1)]
            self.pick(self._long_loop, lambda: self.loop(twice, "index", [], [], self._long_loop))()
        elif self._style == "guarded":
            self.statement()
            self.pick(self.random_loop, self.random_branch)()
        elif self._style == "while":
            self.statement()
            self.random_while()
        self._rest()

    def _long_loop(self, _carried=()):
        def body(_carried):
            self._counter = self.in_scope("index")[0]
            self._rest()

        lower, step = self.pick((0, 1), (0, 1), (0, 1), (1, 1), (1, 2))
        upper = self.pick(self.constant(lower + 6 * step), "%arg2", self._arithmetic("muli", "%arg2", 2))
        self.loop([self.constant(lower), upper, self.constant(step)], "index", [], [], body)

    def _rest(self, _carried=()):
        while self._budget > 0:
            self.statement()

    def statement(self):
        self._budget -= 1
        nests = self.depth < _DEEPEST and self.number(0, 9 if self._style in ("rotating", "ringed") else 2) == 1
        nested = ("random_loop", "random_branch", "random_loop", "random_branch", "random_while")
        self.write_statement(self.pick(*(nested if nests else self._menu)))

    def write_statement(self, kind):
        getattr(self, kind)()

    def statements(self):
        for _ in range(self.pick(1, 1, 2, 2, 3, 5)):
            self.statement()
            if self._budget <= 0:
                break

    def random_loop(self):
        lower = self.pick(0, 0, 0, 1, None)
        upper = self.pick(*[None] * 6, 4, 3, 2, 1, 0, 7)
        step = self.pick(1, 1, 1, 2, None)
        bounds = (
            self.index(3) if lower is None else self.constant(lower),
            self._loop_end() if upper is None else self.constant(upper),
            self._arithmetic("addi", self.index(2), 1) if step is None else self.constant(step),
        )
        kinds = self._merged_kinds()

        def body(carried):
            self.statements()
            swaps = len(kinds) == 2 and self.pick(True, False)
            return carried[::-1] if swaps else self._operands(kinds)

        self.loop(bounds, "index", self._operands(kinds), self._types(kinds), body)

    def random_while(self):
        """Counts up to a limit. Either region may have work, and each hands its own operands to the other."""
        kinds, limit = self._merged_kinds(), self.pick(self._loop_end, lambda: self.constant(self.number(0, 3)))()
        types = ["index", *self._types(kinds)]
        listed, busy = ", ".join(types), self.pick("both", "both", "before", "after")
        before, after, results = ([self.fresh_name() for _ in types] for _ in range(3))
        initial = ", ".join(map(" = ".join, zip(before, [self.constant(0), *self._operands(kinds)], strict=True)))
        self.write(f"{', '.join(results)} = scf.while ({initial}) : ({listed}) -> ({listed}) {{")
        with self._inside(before, types):
            if busy != "after":
                self.statements()
            goes_on = self.define(f"arith.cmpi slt, {before[0]}, {limit} : index")
            self.write(f"scf.condition({goes_on}) {', '.join([before[0], *self._operands(kinds)])} : {listed}")
        self.write("} do {")
        self.write(f"^bb0({', '.join(map(': '.join, zip(after, types, strict=True)))}):")
        with self._inside(after, types):
            if busy != "before":
                self.statements()
            following = [self._arithmetic("addi", after[0], 1), *self._operands(kinds)]
            self.write(f"scf.yield {', '.join(following)} : {listed}")
        self.write("}")
        self.scope.update(zip(results, types, strict=True))

    @contextmanager
    def _inside(self, names=(), types=()):
        outer = self.scope
        self.scope, self.depth = outer | dict(zip(names, types, strict=True)), self.depth + 1
        yield
        self.scope, self.depth = outer, self.depth - 1

    def random_branch(self):
        predicate = self.pick("eq", "ne", "slt")
        tested = self.pick(self._variable, lambda: self._arithmetic("remsi", self._variable(), 2))()
        condition = self.define(f"arith.cmpi {predicate}, {tested}, {self.constant(self.number(0, 1))} : index")
        kinds = self._merged_kinds()

        def arm():
            self.statements()
            return self._operands(kinds)

        self.branch(condition, self._types(kinds), arm)

    def _loop_end(self):
        end = self._variable()
        return self._arithmetic("minsi", end, 4) if self.pick(False, True) else end

    def _merged_kinds(self):
        space = self.pick(*self.SPACES)
        return self.pick([], [], [], [space, space], [space], ["index"], [POINTER])

    def _types(self, kinds):
        return [self.tile_type(kind) if kind in self.SPACES else kind for kind in kinds]

    def _operands(self, kinds):
        makers = {"index": lambda: self.index(3), POINTER: self.pointer}
        return [makers[kind]() if kind in makers else self.tile(kind) for kind in kinds]

    def _arithmetic(self, name, value, number):
        return self.define(f"arith.{name} {value}, {self.constant(number)} : index")

    def _variable(self):
        known = self.in_scope("index")
        return known[0] if self._style == "rotating" and self.number(0, 7) < 7 else self.pick(known[0], *known)

    def index(self, limit=None, scale=1):
        """`scale` times a small number that is not negative, and less than `limit`."""
        if self._style == "rotating" and (self._slots or not limit) and self.number(0, 7) < 7:
            value = self._arithmetic("addi", self._variable(), self.number(0, 2))
            if self._slots:
                value = self._arithmetic("remsi", value, min(self._slots, limit or 3))
            return self._arithmetic("muli", value, scale)
        is_fixed = self._style in ("fixed", "guarded", "while", "ringed")
        form = "constant" if is_fixed else self.pick("constant", "constant", "remainder", "affine")
        if form == "constant":
            return self.constant(self.number(0, (limit or 4) - 1) * scale)
        value = self._variable()
        match self.pick("plain", "plain", "plain", "shifted", "shifted", "scaled", "halved", "mirrored", "sum"):
            case "shifted":
                value = self._arithmetic("addi", value, self.number(1, 3))
            case "scaled":
                value = self._arithmetic("muli", value, 2)
            case "halved":
                value = self._arithmetic("divsi", value, 2)
            case "mirrored":
                value = self.define(f"arith.subi {self.constant(15)}, {value} : index")
            case "sum":
                value = self.define(f"arith.addi {value}, {self._variable()} : index")
        if limit or form == "remainder":
            value = self._arithmetic("remsi", value, min(limit or 3, self.pick(2, 3)))
        return value if scale == 1 else self._arithmetic("muli", value, scale)

    def tile_type(self, space, scale=1):
        return f"!pto.tile_buf<{space}, {self.rows * scale}x{self.cols * scale}xf32{_LAYOUTS[space]}>"

    def tile(self, space):
        known = self.in_scope(self.tile_type(space))
        reuses = known and self.pick(False, True, self._style != "rotating")
        return self.pick(*known[:4]) if reuses else self.new_tile(space)

    def new_tile(self, space):
        if self._style == "ringed":
            turn = self._arithmetic("addi", self._counter, self.pick(0, 0, 0, 1, 2))
            slot = self._arithmetic("addi", self._arithmetic("remsi", turn, self._slots), 5 * self.number(0, 2))
            offset = self._arithmetic("muli", slot, self.tile_bytes)
        else:
            offset = self.index(scale=self.tile_bytes // self.pick(1, 1, 1, 2))
        address = self.define(f"arith.index_cast {offset} : index to i64")
        return self.define(f"pto.alloc_tile addr = {address} : {self.tile_type(space)}", self.tile_type(space))

    def pointer(self):
        base = self.pick("%arg0", *self.in_scope(POINTER))
        if self.pick(False, False, False, True):
            return self.define(f"pto.addptr {base}, {self.index(scale=self.cols)} : {POINTER} -> {POINTER}")
        return base

    def view(self):
        if (known := self.in_scope(self.view_type)) and self.pick(True, False):
            return self.pick(*known[:3])
        width = self.pick(self.cols, 2 * self.cols)
        pitch = self.constant(width)
        if self.pick(False, False, False, False, True):
            pitch = self._arithmetic("addi", self.index(2, scale=width), width)
        layout = f"shape = [{self.constant(1024)}, {self.constant(width)}], strides = [{pitch}, {self.constant(1)}]"
        tensor = self.define(f"pto.make_tensor_view {self.pointer()}, {layout} : {TENSOR}")
        row = self.index(scale=self.rows // self.pick(1, 2))
        column = self.constant(0) if width == self.cols else self.index(3, scale=self.cols // 2)
        part = f"offsets = [{row}, {column}], sizes = [{self.constant(self.rows)}, {self.constant(self.cols)}]"
        return self.define(f"pto.partition_view {tensor}, {part} : {TENSOR} -> {self.view_type}", self.view_type)

    def tile_op(self, name, *operands):
        """The last operand is the output."""
        *inputs, output = operands
        types = ", ".join(self.scope.get(each, "f32") for each in inputs)
        self.write(f"pto.{name} ins({', '.join(inputs)} : {types}) outs({output} : {self.scope[output]})")

    def scalar(self):
        return self.constant(1.0, "f32")

    def keep_alive(self, scalar):
        array = self.define("pto.declare_local_array -> !pto.local_array<1xf32>")
        self.write(f"pto.local_array_set {array}[{self.constant(0)}], {scalar} : !pto.local_array<1xf32>, f32")

    def _element(self):
        return f"{self.pointer()}[{self.index(scale=self.pick(1, self.cols, self.rows * self.cols))}]"

    def load_scalar(self):
        self.keep_alive(self.define(f"pto.load_scalar {self._element()} : {POINTER} -> f32"))

    def store_scalar(self):
        self.write(f"pto.store_scalar {self.scalar()}, {self._element()} : {POINTER}, f32")

    def load(self):
        self.tile_op("tload", self.view(), self.tile(self.SPACES[0]))

    def store(self):
        self.tile_op("tstore", self.tile(self.SPACES[-1]), self.view())

    def barrier(self):
        self.write(f"pto.barrier <PIPE_{self.pick('ALL', 'MTE2', 'MTE3', *self.other_barriers())}>")

    def call(self):
        arguments = ", ".join([*self._operands([POINTER, POINTER, "index"]), self.tile(type(self).SPACES[0])])
        self.write(f"func.call {self.pick(*self.callees)}({arguments}) : ({', '.join(self.helper_types)}) -> ()")


class _VectorFunction(_Function):
    SPACES = ("vec",)
    SCALAR_STATEMENTS = (*_Function.SCALAR_STATEMENTS, "get_value", "set_value")
    TILE_STATEMENTS = (*_Function.TILE_STATEMENTS, "add", "add_scalar", "copy", "broadcast", "put", "burst")

    def other_barriers(self):
        return ["V"] if self.arch == "a3" else []

    def new_tile(self, space):
        if space != "vec" or self._style == "ringed" or self.number(0, 5) < 5:
            return super().new_tile(space)
        whole, window = self.tile_type(space, scale=2), self.tile_type(space)
        address = self.constant(self.pick(0, self.tile_bytes), "i64")
        parent = self.define(f"pto.alloc_tile addr = {address} : {whole}")
        offsets = f"{self.index(3, scale=self.rows // 2)}, {self.index(3, scale=self.cols // 2)}"
        return self.define(
            f"pto.subview {parent}[{offsets}] sizes [{self.rows}, {self.cols}] : {whole} -> {window}", window
        )

    def add(self):
        self.tile_op("tadd", self.tile("vec"), self.tile("vec"), self.tile("vec"))

    def add_scalar(self):
        self.tile_op("tadds", self.tile("vec"), self.scalar(), self.tile("vec"))

    def copy(self):
        self.tile_op("tmov", self.tile("vec"), self.tile("vec"))

    def broadcast(self):
        self.tile_op("texpands", self.scalar(), self.tile("vec"))

    def get_value(self):
        tile, offset = self.tile("vec"), self.index(self.cols)
        self.keep_alive(self.define(f"pto.tgetval ins({tile}, {offset} : {self.scope[tile]}, index) outs : f32"))

    def set_value(self):
        tile, offset = self.tile("vec"), self.index(self.cols)
        self.write(f"pto.tsetval ins({offset}, {self.scalar()} : index, f32) outs({tile} : {self.scope[tile]})")

    def put(self):
        staging = [self.tile("vec") for _ in range(self.number(1, 2))]
        operands = f"{self.view()}, {self.view()}, buf({', '.join(staging)})"
        types = ", ".join([self.view_type] * 2 + [self.scope[tile] for tile in staging])
        self.write(f"pto.comm.tput({operands} : {types})")

    def burst(self):
        """Fills about as many tiles as there are event ids before it uses the first."""
        view, tile_type = self.view(), self.tile_type("vec")
        first = self.pick(0, 16)
        addresses = [self.constant((first + slot) * self.tile_bytes, "i64") for slot in range(self.number(7, 10))]
        tiles = [self.define(f"pto.alloc_tile addr = {address} : {tile_type}", tile_type) for address in addresses]
        stages = {
            "load": lambda tile: self.tile_op("tload", view, tile),
            "compute": lambda tile: self.tile_op("tadds", tile, self.scalar(), tile),
            "store": lambda tile: self.tile_op("tstore", tile, view),
        }
        produce, consume = self.pick(("load", "compute"), ("compute", "store"), ("load", "store"))
        for tile in tiles:
            stages[produce](tile)
        if self._budget > 0 and self.pick(False, True):
            self.statement()
        for tile in tiles:
            stages[consume](tile)


class _CubeFunction(_Function):
    SPACES = ("mat", "left", "right", "acc")
    TILE_STATEMENTS = (*_Function.TILE_STATEMENTS, "move", "move", "multiply", "accumulate")

    def other_barriers(self):
        return ["M", "MTE1", "FIX"]

    def store(self):
        self.tile_op("tstore", self.tile(self.pick("acc", "acc", "mat") if self.arch == "a3" else "acc"), self.view())

    def move(self):
        # a3 cannot move f32 from acc to mat.
        source, target = self.pick(("mat", "left"), ("mat", "right"), *[("acc", "mat")] * (self.arch == "a5"))
        self.tile_op("tmov", self.tile(source), self.tile(target))

    def multiply(self):
        self.tile_op("tmatmul", self.tile("left"), self.tile("right"), self.tile("acc"))

    def accumulate(self):
        self.tile_op("tmatmul.acc", self.tile("acc"), self.tile("left"), self.tile("right"), self.tile("acc"))


class _TwoCoreFunction(_VectorFunction, _CubeFunction):
    """Loops and branches stand both around and inside sections. Both cores run loads and stores outside them."""

    TILE_STATEMENTS = (*_VectorFunction.TILE_STATEMENTS, *_CubeFunction.TILE_STATEMENTS)
    _KINDS = (("vector", _VectorFunction), ("cube", _CubeFunction))
    _section = None

    def write_statement(self, kind):
        """Opens a section if the statement needs one, and at times if not. In the wrong section, loads instead."""
        is_common = kind in ("load", "store", *_Function.SCALAR_STATEMENTS, "call") or kind.startswith("random_")
        able = [
            (name, core)
            for name, core in self._KINDS
            if is_common or kind in core.SCALAR_STATEMENTS + core.TILE_STATEMENTS
        ]
        if self._section or (is_common and self.pick(True, False)):
            super().write_statement(kind if is_common or self._section in dict(able).values() else "load")
            return
        name, self._section = self.pick(*able)
        self.SPACES = self._section.SPACES
        self.write(f"pto.section.{name} {{")
        with self._inside():
            super().write_statement(kind)
            if self._budget > 0 and self.pick(True, False):
                self.statements()
        self.write("}")
        self._section, self.SPACES = None, _VectorFunction.SPACES

    def other_barriers(self):
        return self._section.other_barriers(self)

    def store(self):
        (self._section or _VectorFunction).store(self)


# 16x64 elements are just enough for a3's streaming exemption.
_CORES = {
    "vector": (_VectorFunction, (4, 16)),
    "wide vector": (_VectorFunction, (16, 64)),
    "cube": (_CubeFunction, (16, 16)),
    "both": (_TwoCoreFunction, (16, 16)),
}


@st.composite
def programs(draw, arch=None, core=None, menu=None, style=None, helpers=None, event_ids=None):
    """Whatever is not given is drawn. `menu` names the kinds of statement besides loops, branches and calls."""
    arch = arch or draw(st.sampled_from(["a3", "a5"]))
    kind, shape = _CORES[core or draw(st.sampled_from(list(_CORES)))]
    count = draw(st.sampled_from([0, 0, 0, 1, 2])) if helpers is None else helpers
    names, texts = [f"@helper{number}" for number in range(count)], []
    for number, name in enumerate([*names, "@kernel"]):
        function = kind(draw, arch, shape, names[:number], is_helper=name in names)
        function.fill(menu, style)
        texts.append(function.text(f"private {name}" if name in names else name))
    return Program(arch, "".join(texts), event_ids or draw(st.sampled_from([8, 8, 8, 1, 2, 3])))
