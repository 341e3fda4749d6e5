"""Tiles, views and arrays that change, or that control flow chooses, give as VPTO what they give as tile ops."""

from itertools import count

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.compiling import compile_text, error_of
from support.simulating import run_text
from support.tile_kernels import run_ops

T = "!pto.tile_buf<vec, 4x8xf32, valid=?x?>"
VIEW, PART = "!pto.tensor_view<?x?xi32>", "!pto.partition_tensor_view<1x8xi32>"
ROW = "!pto.tile_buf<vec, 1x8xi32>"
NUMBERS = "\n".join(f"%n{each} = arith.constant {each} : index" for each in (0, 1, 2, 3, 4, 8))
VPTO = {"arch": "a5", "backend": "vpto", "emit_vpto": True}


class Program:
    """Random uses of tiles that lie in %m, at the bidding of the numbers in %k. A mark adds its own power of two."""

    def __init__(self, draw):
        self._draw, self._numbers, self._marks = draw, count(), count()

    def pick(self, choices):
        return self._draw(st.sampled_from(choices))

    def name(self):
        return f"%v{next(self._numbers)}"

    def number(self, lines, counters, below):
        """It differs from trip to trip, and from place to place."""
        names = [self.name() for _ in range(6)]
        offset, place, loaded, index, limit, result = names
        lines += [
            f"{offset} = arith.constant {next(self._numbers) % 24} : index",
            f"{place} = arith.addi {offset}, {self.pick(counters)} : index",
            f"{loaded} = pto.tgetval ins(%k, {place} : $k, index) outs : i32",
            f"{index} = arith.index_cast {loaded} : i32 to index",
            f"{limit} = arith.constant {below} : index",
            f"{result} = arith.remui {index}, {limit} : index",
        ]
        return result

    def address(self, lines, counters):
        slot, size, start, result = self.number(lines, counters, 6), self.name(), self.name(), self.name()
        lines += [
            f"{size} = arith.constant 128 : index",
            f"{start} = arith.muli {slot}, {size} : index",
            f"{result} = arith.index_cast {start} : index to i64",
        ]
        return result

    def mark(self, lines, tile):
        value = self.name()
        lines += [
            f"{value} = arith.constant {float(1 << next(self._marks) % 16)} : f32",
            f"pto.tadds ins({tile}, {value} : {T}, f32) outs({tile} : {T})",
        ]

    def block(self, tiles, counters, depth, results=0, first=()):
        lines, tiles = [], list(tiles)
        kinds = ["new", "resize", "move", "select", "query", *["if", "for", "while"] * (depth < 2)]
        for kind in [*first, *self._draw(st.lists(st.sampled_from(kinds), max_size=4))]:
            tiles += self.statement(kind, lines, tiles, counters, depth)
            self.mark(lines, self.pick(tiles))
        for tile in tiles if first else ():
            self.mark(lines, tile)
        return "\n".join(lines), ", ".join(self.pick(tiles) for _ in range(results))

    def statement(self, kind, lines, tiles, counters, depth):
        new, a, b, i = (self.name() for _ in range(4))
        rows, cols = self.number(lines, counters, 5), self.number(lines, counters, 9)
        lines.append(f"{new}.c = arith.cmpi slt, {rows}, %n2 : index")
        if kind == "new":
            address = self.address(lines, counters)
            lines.append(f"{new} = pto.alloc_tile addr = {address} valid_row = {rows} valid_col = {cols} : {T}")
            return [new]
        one, other = self.pick(tiles), self.pick(tiles)
        if kind == "resize":
            lines.append(f"pto.set_validshape {one}, {rows}, {cols} : {T}")
        elif kind == "query":
            lines.append(f"{a}, {b} = pto.get_validshape {one} : {T}\npto.set_validshape {other}, {a}, {b} : {T}")
        elif kind == "move":
            lines.append(f"{new} = pto.tassign {one}, {self.address(lines, counters)} : {T} -> {T}")
            return [new]
        elif kind == "select":
            lines.append(f"{new} = arith.select {new}.c, {one}, {other} : {T}")
            return [new]
        elif kind == "if":
            arms = ["{}\nscf.yield {} : ".format(*self.block(tiles, counters, depth + 1, 1)) + T for _ in range(2)]
            lines.append(f"{new} = scf.if {new}.c -> ({T}) {{ {arms[0]} }} else {{ {arms[1]} }}")
            return [new]
        elif kind == "for":
            body, handed = self.block([*tiles, a, b], [*counters, i], depth + 1, 2)
            head = f"scf.for {i} = %n0 to {rows} step %n1 iter_args({a} = {one}, {b} = {other}) -> ({T}, {T})"
            lines.append(f"{new}:2 = {head} {{ {body}\nscf.yield {handed} : {T}, {T} }}")
            return [f"{new}#0", f"{new}#1"]
        else:
            test, passed = self.block([*tiles, a], [*counters, i], depth + 1, 1)
            body, handed = self.block([*tiles, b], counters, depth + 1, 1)
            lines.append(f"""
              {new}:2 = scf.while ({a} = {one}, {i} = %n0) : ({T}, index) -> (index, {T}) {{
                {test}
                {i}.more = arith.cmpi slt, {i}, {rows} : index
                scf.condition({i}.more) {i}, {passed} : index, {T}
              }} do {{
              ^bb0({i}.now: index, {b}: {T}):
                {body}
                {i}.next = arith.addi {i}.now, %n1 : index
                scf.yield {handed}, {i}.next : {T}, index
              }}""")
            return [f"{new}#1"]
        return []


def assert_alike(body, **tiles):
    wanted = run_ops(body, backend="vpto", **tiles)
    for name, found in run_ops(body, expanded=True, **tiles).items():
        np.testing.assert_array_equal(found, wanted[name])
    return wanted


@settings(max_examples=8)
@given(st.data(), st.integers(0, 99))
def test_every_name_of_a_tile_sees_its_changes(data, seed):
    body, _ = Program(data.draw).block([], ["%n0"], 0, first=("new", "new"))
    numbers = np.random.default_rng(seed).integers(0, 270, (4, 8), np.int32)
    assert_alike(f"{NUMBERS}\n{body}", m=np.zeros((24, 8), np.float32), k=numbers)


def test_windows_reshapes_and_slots():
    window, inner = "!pto.tile_buf<vec, 4x16xi32>", "!pto.tile_buf<vec, 2x8xi32, valid=2x3>"
    slot, shorts = "!pto.tile_buf<vec, 1x32xi32>", "!pto.tile_buf<vec, 1x32xi16>"
    body = f"""{NUMBERS}
      %seven = arith.constant 7 : i32
      %short = arith.constant 9 : i16
      %start = arith.constant 768 : i64
      %slots = pto.alloc_multi_tile addr = %start : !pto.multi_tile_buf<{slot}, count=2>
      scf.for %i = %n0 to %n2 step %n1 {{
        %window = pto.subview %m[%i, %n8] sizes [4, 16] : $m -> {window}
        %inner = pto.subview %window[%n1, %n8] sizes [2, 8] : {window} -> {inner}
        pto.tadds ins(%inner, %seven : {inner}, i32) outs(%inner : {inner})
        %slot = pto.multi_tile_get %slots[%i] : !pto.multi_tile_buf<{slot}, count=2> -> {slot}
        %shorts = pto.bitcast %slot : {slot} -> {shorts}
        pto.tsetval ins(%i, %short : index, i16) outs(%shorts : {shorts})
        %folded = pto.treshape %slot : {slot} -> !pto.tile_buf<vec, 4x8xi32, valid=2x1>
        pto.tadds ins(%folded, %seven : !pto.tile_buf<vec, 4x8xi32, valid=2x1>, i32)
          outs(%folded : !pto.tile_buf<vec, 4x8xi32, valid=2x1>)
      }}"""
    found = assert_alike(body, m=np.zeros((8, 32), np.int32))["m"]
    assert found[1:4, 16].tolist() == [7, 14, 7]
    assert found[6:, [0, 8]].tolist() == [[16, 7], [(9 << 16) + 7, 7]]


def kernel(body, *others):
    return "\n".join(
        [f"func.func @k(%x: !pto.ptr<i32>, %y: !pto.ptr<i32>, %n: index) {{{NUMBERS}{body} return }}", *others]
    )


def run_printed(text, n):
    """Runs the VPTO as it is read back, on 0, 1, 2... Gives the output's rows."""
    printed = compile_text(text, **VPTO, level="level2", insert_sync=True)
    assert "tile_buf" not in printed and "_view" not in printed and "_array" not in printed
    run_text(printed, np.arange(64, dtype=np.int32), y := np.zeros((8, 8), np.int32), n, entry="k")
    return y


@pytest.mark.parametrize(("n", "first"), [(0, 8), (1, 48), (2, 8)])
def test_a_loop_swaps_views_that_a_function_takes(n, first):
    body = f"""
      %n16 = arith.constant 16 : index
      %dense = pto.make_tensor_view %x, shape = [%n8, %n8], strides = [%n8, %n1] : {VIEW}
      %later = pto.addptr %x, %n16 : !pto.ptr<i32> -> !pto.ptr<i32>
      %sparse = pto.make_tensor_view %later, shape = [%n3, %n8], strides = [%n16, %n1] : {VIEW}
      %view:2 = scf.for %i = %n0 to %n step %n1 iter_args(%a = %dense, %b = %sparse) -> ({VIEW}, {VIEW}) {{
        scf.yield %b, %a : {VIEW}, {VIEW}
      }}
      %stride = pto.get_tensor_view_stride %view#0, %n0 : {VIEW} -> index
      %row = arith.divui %stride, %n8 : index
      %from = pto.partition_view %view#0, offsets = [%row, %n0], sizes = [%n1, %n8] : {VIEW} -> {PART}
      %out = pto.make_tensor_view %y, shape = [%n8, %n8], strides = [%n8, %n1] : {VIEW}
      %to = pto.partition_view %out, offsets = [%n0, %n0], sizes = [%n1, %n8] : {VIEW} -> {PART}
      %t = pto.alloc_tile : {ROW}
      func.call @copy(%from, %t, %to) : ({PART}, {ROW}, {PART}) -> ()
    """
    copy = f"""func.func private @copy(%from: {PART}, %t: {ROW}, %to: {PART}) {{
      pto.tload ins(%from : {PART}) outs(%t : {ROW})
      pto.tstore ins(%t : {ROW}) outs(%to : {PART})
      return
    }}"""
    assert run_printed(kernel(body, copy), n)[0].tolist() == list(range(first, first + 8))


@pytest.mark.parametrize("n", [0, 3])
def test_a_local_array_becomes_values(n):
    array = "!pto.local_array<2x2xi32>"
    body = f"""
      %array = pto.declare_local_array -> {array}
      scf.for %i = %n0 to %n4 step %n1 {{
        %row = arith.divui %i, %n2 : index
        %col = arith.remui %i, %n2 : index
        %at = arith.addi %i, %n8 : index
        %value = pto.load_scalar %x[%at] : !pto.ptr<i32> -> i32
        pto.local_array_set %array[%col, %row], %value : {array}, i32
      }}
      %odd = arith.remui %n, %n2 : index
      %read = pto.local_array_get %array[%n1, %odd] : {array} -> i32
      pto.store_scalar %read, %y[%n0] : !pto.ptr<i32>, i32
    """
    assert run_printed(kernel(body), n)[0, 0] == 9 + 2 * (n % 2)


def test_a_function_that_nothing_calls_takes_its_tile_as_a_pointer():
    text = f"func.func @f(%t: {T}, %s: f32) {{ pto.tadds ins(%t, %s : {T}, f32) outs(%t : {T}) return }}"
    head = next(line for line in compile_text(text, **VPTO).splitlines() if "func.func" in line)
    assert [each.partition(":")[2].strip(") {") for each in head.split(" %")] == [
        *("!pto.ptr<f32, ub>,", "index,", "index,", "f32")
    ]


@pytest.mark.parametrize(
    ("body", "others", "message"),
    [
        (f"%t = pto.declare_tile -> {ROW}\npto.tnot ins(%t : {ROW}) outs(%t : {ROW})", "", "never gets an address"),
        (
            f"%t = pto.alloc_tile : {ROW}\nfunc.call @f(%t) : ({ROW}) -> ()",
            f"func.func private @f({ROW})",
            "passes a tile, a view or an array to another file",
        ),
        (
            """%a = pto.declare_local_array -> !pto.local_array<300xi32>
            %v = pto.local_array_get %a[%n] : !pto.local_array<300xi32> -> i32
            pto.store_scalar %v, %y[%n0] : !pto.ptr<i32>, i32""",
            "",
            "chooses among 300 elements at run time",
        ),
        (
            f"""%wide = pto.alloc_tile : !pto.tile_buf<vec, 2x16xi32>
            %own = pto.alloc_tile : {ROW}
            %window = pto.subview %wide[%n1, %n0] sizes [1, 8] : !pto.tile_buf<vec, 2x16xi32> -> {ROW}
            %c = arith.cmpi eq, %n, %n0 : index
            %t = arith.select %c, %window, %own : {ROW}
            pto.tnot ins(%t : {ROW}) outs(%t : {ROW})""",
            "",
            "whose lines lie differently",
        ),
    ],
)
def test_refused(body, others, message):
    error = error_of(kernel(f"\n{body}\n", others), **VPTO, level="level2")
    assert message in error.message and error.position
