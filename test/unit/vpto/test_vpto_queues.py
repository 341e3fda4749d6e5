"""Queues as VPTO: counters, copies and semaphores."""

from collections import Counter

import numpy as np
import pytest

from ptoas.options import Options
from ptoas.pipeline import Compilation
from ptoas.sim.arguments import find_entry
from ptoas.sim.events import Observer
from ptoas.sim.launch import Settings
from ptoas.sim.run import simulate
from ptoas.text.source import Source
from support.compiling import compile_text

NZ = "blayout=col_major, slayout=row_major"
MAT, LEFT = (f"!pto.tile_buf<{space}, 32x32xf16, {NZ}>" for space in ("mat", "left"))
RIGHT, ACC = "!pto.tile_buf<right, 32x32xf16, slayout=col_major>", f"!pto.tile_buf<acc, 32x32xf32, {NZ}, fractal=1024>"
SHAPES = {0: (32, 32), 1: (16, 32), 2: (32, 16)}


class Semaphores(Observer):
    """For each id, the sets less the waits."""

    def __init__(self):
        self.left = Counter()

    def on_post(self, signal):
        if signal.op.name == "pto.set_intra_block":
            self.left[signal.op.event % 16] += 1

    def on_await(self, core, op, pipe, signal):
        if op.name == "pto.wait_intra_block":
            self.left[op.event % 16] -= 1


def part(name, pointer, dtype, at, rows, cols):
    whole, cut = f"!pto.tensor_view<?x?x{dtype}>", f"!pto.partition_tensor_view<{rows}x{cols}x{dtype}>"
    return (
        f"""
      %{name}.all = pto.make_tensor_view {pointer}, shape = [%height, %c32], strides = [%c32, %c1] : {whole}
      %{name} = pto.partition_view %{name}.all, offsets = [{at}], sizes = [%c{rows}, %c{cols}] : {whole} -> {cut}
    """,
        f"%{name} : {cut}",
    )


def squares(split, slots, *, both_ways, through_gm=False, frees=True):
    """y = x @ x for each 32 rows. The cube core pushes the product, and with `both_ways` it pops x too."""
    rows, cols = SHAPES[split]
    corner = {0: "%row, %c0", 1: "%lower, %c0", 2: "%row, %shift"}[split]
    got, sent = f"!pto.tile_buf<vec, {rows}x{cols}xf32>", f"!pto.tile_buf<vec, {rows}x{cols}xf16>"
    boxed, setting = sent.replace(">", f", {NZ}>"), f"{{split = {split}}}"
    (make_x, x), (make_y, y) = (
        part("in", "%x", "f16", "%row, %c0", 32, 32),
        part("out", "%y", "f32", corner, rows, cols),
    )
    fetch, send = f"{make_x} %mat = pto.alloc_tile : {MAT}\npto.tload ins({x}) outs(%mat : {MAT})", ""
    if both_ways:
        make_x, x = part("in", "%x", "f16", corner, rows, cols)
        fetch = f"%mat = pto.tpop_from_aiv {setting} -> {MAT}"
        send = f"""{make_x}
          %sent = pto.alloc_tile : {sent}
          %boxed = pto.alloc_tile : {boxed}
          pto.tload ins({x}) outs(%sent : {sent})
          pto.tmov ins(%sent : {sent}) outs(%boxed : {boxed})
          pto.tpush_to_aic(%boxed : {boxed}) {setting}"""
    cube = f"""{fetch}
      %left = pto.alloc_tile : {LEFT}
      %right = pto.alloc_tile : {RIGHT}
      %acc = pto.alloc_tile : {ACC}
      pto.tmov ins(%mat : {MAT}) outs(%left : {LEFT})
      pto.tmov ins(%mat : {MAT}) outs(%right : {RIGHT})
      {f"pto.tfree_from_aiv {setting}" * both_ways}
      pto.tmatmul ins(%left, %right : {LEFT}, {RIGHT}) outs(%acc : {ACC})
      pto.tpush_to_aiv(%acc : {ACC}) {setting}"""
    half = """
      %core = pto.get_subblock_idx
      %half = arith.index_cast %core : i64 to index
      %shift = arith.muli %half, %c16 : index
      %lower = arith.addi %row, %shift : index"""
    vector = f"""{half * bool(split)} {send} {make_y}
      %got = pto.tpop_from_aic {setting} -> {got}
      pto.tstore ins(%got : {got}) outs({y})
      {f"pto.tfree_from_aic {setting}" * frees}"""
    text = ""
    for kind, peer, body in (("cube", "vector", cube), ("vector", "cube", vector)):
        head = "".join(f"%c{each} = arith.constant {each} : index\n" for each in (0, 1, 16, 32))
        operands = []
        if through_gm:
            view = "!pto.tensor_view<32x32xf32>"
            head += f"%slot = pto.make_tensor_view %ring, shape = [%c32, %c32], strides = [%c32, %c1] : {view}\n"
            operands.append(f"gm_slot_tensor = %slot : {view}")
        for way, owner, space in [("c2v", "vector", "vec"), ("v2c", "cube", "mat")][: 1 + both_ways]:
            own = f"size = {4096 * slots}, location = #pto.address_space<{space}>, auto = true"
            op, rest = ("reserve", own) if kind == owner else ("import_reserved", f"peer_func = @{peer}")
            head += f'%{way} = pto.{op}_buffer {{name = "{way}", {rest}}} -> i32\n'
            operands.append(f"{way}_consumer_buf = %{way} : i32")
        text += f"""
          func.func @{kind}(%x: !pto.ptr<f16>, %y: !pto.ptr<f32>, %ring: !pto.ptr<f32>, %height: index)
              attributes {{pto.kernel_kind = #pto.kernel_kind<{kind}>}} {{
            {head}
            pto.ai{kind[0]}_initialize_pipe {{dir_mask = {1 + 2 * both_ways}, slot_size = 4096, slot_num = {slots}}}
                ({", ".join(operands)})
            scf.for %row = %c0 to %height step %c32 {{ {body} }}
            return
          }}"""
    return text


@pytest.mark.parametrize(
    ("text", "rounds"),
    [
        pytest.param(squares(0, 1, both_ways=False), [0, 3], id="one slot"),
        pytest.param(squares(1, 4, both_ways=False), [1, 4, 5, 11], id="rows"),
        pytest.param(squares(2, 5, both_ways=False), [12], id="columns, in an odd number of slots"),
        pytest.param(squares(1, 2, both_ways=True), [5], id="rows both ways"),
        pytest.param(squares(2, 2, both_ways=True), [4], id="columns both ways"),
        pytest.param(squares(2, 2, both_ways=False, through_gm=True), [5], id="through gm"),
        pytest.param(squares(1, 4, both_ways=False, frees=False), [4], id="never freed"),
    ],
)
def test_entries_arrive_with_no_race_and_no_semaphore_is_left_set(text, rounds):
    printed = compile_text(text, arch="a5", backend="vpto", level="level2", insert_sync=True, emit_vpto=True)
    entry = find_entry(Compilation(Source("printed.pto", printed), Options()).lower(), None)
    for count in rounds:
        x = np.random.default_rng(count).integers(-4, 5, (12, 32, 32)).astype(np.float16)
        y, semaphores = np.zeros(x.shape, np.float32), Semaphores()
        simulate(entry, [x, y, None, 32 * count], Settings(backend="vpto", races=True), warnings := [], [semaphores])
        assert warnings == []
        np.testing.assert_array_equal(y[:count], (x.astype(int) @ x.astype(int))[:count])
        assert not any(semaphores.left.values()) and bool(semaphores.left) == bool(count)
