"""Gathers from, and scatters to, a table in global memory."""

import numpy as np
import pytest

from ptoas.sim.events import Observer
from ptoas.sim.launch import Settings
from support.simulating import run_error, run_text

NZ = "blayout=col_major, slayout=row_major, fractal=512"


def view(name, rows, cols, dtype, stride=None):
    """Gives the lines that make %NAME from the pointer %NAME.ptr, and its type."""
    kind = f"!pto.partition_tensor_view<{rows}x{cols}x{dtype}>"
    sizes = {"rows": rows, "cols": cols, "stride": stride or cols, "zero": 0, "one": 1}
    lines = [f"%{name}.{key} = arith.constant {size} : index" for key, size in sizes.items()]
    shape = f"[%{name}.rows, %{name}.cols]"
    lines.append(f"""
      %{name}.whole = pto.make_tensor_view %{name}.ptr, shape = {shape}, strides = [%{name}.stride, %{name}.one]
        : !pto.tensor_view<?x?x{dtype}>
      %{name} = pto.partition_view %{name}.whole, offsets = [%{name}.zero, %{name}.zero], sizes = {shape}
        : !pto.tensor_view<?x?x{dtype}> -> {kind}""")
    return "\n".join(lines), kind


def kernel(op, mode, attributes="", stride=8):
    """A table of 5 rows of 8, and a tile of 8 such rows."""
    index_rows = 1 if mode == "row" else 8
    views = view("table", 5, 8, "f32", stride), view("idx", index_rows, 8, "i32"), view("data", 8, 8, "f32")
    (_, table), (_, idx), (_, data) = views
    tile, indices = "!pto.tile_buf<vec, 8x8xf32>", f"!pto.tile_buf<vec, {index_rows}x8xi32>"
    attributes = f"{{coalesce = #pto<coalesce {mode}>{attributes and ', '}{attributes}}}"
    work = {
        "gather": f"""pto.mgather ins(%table, %i : {table}, {indices}) outs(%t : {tile}) {attributes}
                      pto.tstore ins(%t : {tile}) outs(%data : {data})""",
        "scatter": f"""pto.tload ins(%data : {data}) outs(%t : {tile})
                       pto.mscatter ins(%t, %i : {tile}, {indices}) outs(%table : {table}) {attributes}""",
    }
    return f"""func.func @k(%table.ptr: !pto.ptr<f32>, %idx.ptr: !pto.ptr<i32>, %data.ptr: !pto.ptr<f32>) {{
      {" ".join(lines for lines, _ in views)}
      %t = pto.alloc_tile : {tile}
      %i = pto.alloc_tile : {indices}
      pto.tload ins(%idx : {idx}) outs(%i : {indices})
      {work[op]}
      return
    }}"""


def run(text, *arrays, **keywords):
    return run_text(text, *arrays, insert_sync=True, settings=Settings(races=True), **keywords)


def numbers(rows, cols):
    return np.arange(1, 1 + rows * cols, dtype=np.float32).reshape(rows, cols)


ROWS = [4, 0, 0, 2, 5, 7, -1, 3]


@pytest.mark.parametrize("arch", ["a3", "a5"])
@pytest.mark.parametrize(
    ("policy", "rows"),
    [("clamp", [4, 0, 0, 2, 4, 4, 4, 3]), ("wrap", [4, 0, 0, 2, 0, 2, 0, 3]), ("zero", [4, 0, 0, 2, 5, 5, 5, 3])],
)
def test_gather_of_rows(arch, policy, rows):
    out, text = numbers(8, 8), kernel("gather", "row", f"gatherOob = #pto<gather_oob {policy}>")
    assert run(text, numbers(5, 8), np.int32(ROWS), out, arch=arch) == []
    assert (out == np.vstack([numbers(5, 8), np.zeros(8)])[rows]).all()


@pytest.mark.parametrize("arch", ["a3", "a5"])
def test_gather_of_elements(arch):
    idx, out = np.int32(np.arange(64) * 7 % 40), numbers(8, 8)
    run(kernel("gather", "elem"), numbers(5, 8), idx, out, arch=arch)
    assert (out.ravel() == idx + 1).all()


@pytest.mark.parametrize("op", ["gather", "scatter"])
def test_an_index_outside_the_table_stops_the_run_though_the_buffer_goes_on(op):
    error = run_error(kernel(op, "row"), numbers(9, 8), np.int32([0] * 7 + [5]), numbers(8, 8))
    assert "row 5 of the table, which has 5" in error.message


def test_only_a3_heeds_the_stride_of_the_table():
    text, idx, out = kernel("gather", "row", stride=16), np.int32([1] * 8), numbers(8, 8)
    assert (run(text, numbers(5, 16), idx, out, arch="a3"), out[0, 0]) == ([], 17)
    assert "8 elements apart" in run(text, numbers(5, 16), idx, out, arch="a5")[0]
    assert out[0, 0] == 9


@pytest.mark.parametrize(
    ("arch", "conflict", "warns"),
    [("a3", "", 0), ("a5", "", 1), ("a5", ", scatterConflict = #pto<scatter_conflict last>", 0)],
)
def test_scatter_of_rows_keeps_the_last(arch, conflict, warns):
    table, data = np.zeros((5, 8), np.float32), numbers(8, 8)
    text = kernel("scatter", "row", f"scatterOob = #pto<scatter_oob skip>{conflict}")
    assert len(run(text, table, np.int32(ROWS), data, arch=arch)) == warns
    assert (table == [data[2], np.zeros(8), data[3], data[7], data[0]]).all()


@pytest.mark.parametrize(("name", "combine"), [("add", lambda a, b: a + b), ("max", max), ("min", min)])
def test_atomic_scatter_of_elements(name, combine):
    table, idx, expected = np.full(40, 30, np.float32), np.int32(np.arange(64) * 2 % 52), [30] * 40
    for value, index in enumerate(idx % 40, 1):
        expected[index] = combine(expected[index], value)
    attributes = f"scatterAtomicOp = #pto<scatter_atomic_op {name}>, scatterOob = #pto<scatter_oob wrap>"
    assert run(kernel("scatter", "elem", attributes), table, idx, numbers(8, 8), arch="a5") == []
    assert table.tolist() == expected


class TableBytes(Observer):
    def __init__(self):
        self.touched = np.zeros(160, np.uint8)

    def on_work(self, work):
        for region, _ in work.touches:
            if "table" in region.memory.name:
                region.within(self.touched)[...] = 1


@pytest.mark.parametrize("arch", ["a3", "a5"])
@pytest.mark.parametrize("op", ["gather", "scatter"])
def test_only_the_indexed_rows_are_touched(arch, op):
    seen = TableBytes()
    run(kernel(op, "row"), numbers(5, 8), np.int32([0, 3, 4, 3] * 2), numbers(8, 8), arch=arch, observers=[seen])
    assert seen.touched.view(np.uint32).tolist() == np.repeat([1, 0, 0, 1, 1], 8).tolist()


@pytest.mark.parametrize("mode", ["row", "elem"])
def test_gather_into_mat(mode):
    shapes = {"table": (5, 16), "idx": (1 if mode == "row" else 16, 16), "scratch": (16, 16), "out": (16, 16)}
    views = {name: view(name, *shape, "i32" if name == "idx" else "f32") for name, shape in shapes.items()}
    inputs = ["table", "idx", *["scratch"] * (mode == "elem")]
    tile = f"!pto.tile_buf<mat, 16x16xf32, {NZ}>"
    text = f"""func.func @k(%table.ptr: !pto.ptr<f32>, %idx.ptr: !pto.ptr<i32>, %scratch.ptr: !pto.ptr<f32>,
                            %out.ptr: !pto.ptr<f32>) {{
      {" ".join(lines for lines, _ in views.values())}
      %t = pto.alloc_tile : {tile}
      pto.mgather ins({", ".join(f"%{name}" for name in inputs)} : {", ".join(views[name][1] for name in inputs)})
        outs(%t : {tile}) {{coalesce = #pto<coalesce {mode}>, gatherOob = #pto<gather_oob zero>}}
      pto.tprint ins(%t, %out : {tile}, {views["out"][1]})
      return
    }}"""
    table, scratch, out = numbers(5, 16), np.zeros(256, np.float32), np.zeros(256, np.float32)
    idx = np.int32(np.arange(16) % 6 if mode == "row" else np.arange(256) % 96)
    run(text, table, idx, scratch, out, arch="a3")
    expected = np.vstack([table, np.zeros(16)])[np.arange(16) % 6]
    in_boxes = np.concatenate([expected[:, :8], expected[:, 8:]]).ravel()
    assert (out == in_boxes).all()
    assert (scratch == in_boxes * (mode == "elem")).all()


def test_the_race_check_sees_the_elements_that_a_gather_into_mat_reads():
    views = {name: view(name, 16, 16, "i32" if name == "idx" else "f32") for name in ("table", "idx", "scratch")}
    (_, table), mat, vec = views["table"], f"!pto.tile_buf<mat, 16x16xf32, {NZ}>", "!pto.tile_buf<vec, 16x16xf32>"
    text = f"""func.func @k(%table.ptr: !pto.ptr<f32>, %idx.ptr: !pto.ptr<i32>, %scratch.ptr: !pto.ptr<f32>) {{
      {" ".join(lines for lines, _ in views.values())}
      %t = pto.alloc_tile : {mat}
      %new = pto.alloc_tile : {vec}
      pto.tstore ins(%new : {vec}) outs(%table : {table})
      // MEND
      pto.mgather ins(%table, %idx, %scratch : {", ".join(kind for _, kind in views.values())})
        outs(%t : {mat}) {{coalesce = #pto<coalesce elem>}}
      pto.barrier <PIPE_ALL>
      return
    }}"""
    how = {"arch": "a3", "settings": Settings(races=True)}
    assert "read-after-write race" in run_error(text, None, None, None, **how).message
    assert run_text(text.replace("// MEND", "pto.barrier <PIPE_ALL>"), None, None, None, **how) == []
