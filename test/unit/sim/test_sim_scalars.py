"""The scalar unit's memory, and prints."""

import ctypes
import io
from itertools import product

import numpy as np
import pytest

from ptoas.dialects.pto.debugging import Conversion
from ptoas.sim.launch import Settings
from ptoas.sim.printf import formatted
from support.simulating import run_error, run_text
from support.tile_kernels import Vec, run_ops, tile_kernel


@pytest.mark.parametrize(("dtype", "held", "value"), [("i8", "i1", -3), ("ui32", "u4", 2**32 - 1), ("f16", "f2", 1.5)])
def test_load_and_store(dtype, held, value):
    text = f"""func.func @k(%p: !pto.ptr<{dtype}>, %from: index, %to: index) {{
      %v = pto.load_scalar %p[%from] : !pto.ptr<{dtype}> -> {dtype}
      pto.store_scalar %v, %p[%to] : !pto.ptr<{dtype}>, {dtype}
      return
    }}"""
    run_text(text, data := np.array([0, value, 0], held), 1, 2)
    assert data.tolist() == [0, value, value]
    assert "reads out of bounds" in run_error(text, data, -1, 0).message
    assert "writes out of bounds" in run_error(text, data, 0, 3).message


def test_elements_of_a_tile_count_in_the_order_of_storage():
    body = """%v = pto.tgetval ins(%a, %c1 : $a, index) outs : f32
              pto.tsetval ins(%c32, %v : index, f32) outs(%b : $b)"""
    a = Vec(np.arange(16, dtype=np.float32).reshape(8, 2), col_major=True)
    b = run_ops(body, a=a, b=Vec(np.zeros((5, 8), np.float32), (1, 1)))["b"]
    assert (b[4, 0], b.sum()) == (2, 2)


def test_an_element_outside_its_tile_stops_the_run():
    text = """func.func @k(%at: index, %v: f32) {
      %t = pto.alloc_tile : !pto.tile_buf<vec, 1x8xf32>
      pto.tsetval ins(%at, %v : index, f32) outs(%t : !pto.tile_buf<vec, 1x8xf32>)
      return
    }"""
    assert "element 8 of a tile that has 8" in run_error(text, 8, 1.0).message


ARRAY = """func.func @k(%p: !pto.ptr<i32>, %i: index, %j: index, %v: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %a = pto.declare_local_array -> !pto.local_array<2x3xi32>
  pto.local_array_set %a[%c1, %c0], %v : !pto.local_array<2x3xi32>, i32
  %got = pto.local_array_get %a[%i, %j] : !pto.local_array<2x3xi32> -> i32
  pto.store_scalar %got, %p[%c0] : !pto.ptr<i32>, i32
  return
}"""


def test_local_array():
    out = np.int32([9])
    assert (run_text(ARRAY, out, 1, 0, -5), out[0]) == ([], -5)
    assert "element [0, 1], which was never set" in run_text(ARRAY, out, 0, 1, -5)[0]
    assert "index 3 of a dimension of 3" in run_error(ARRAY, out, 0, 3, -5).message


@pytest.mark.parametrize(("path", "expected", "warnings"), [("1, 0", 2.5, 0), ("0", 0, 1)])
def test_struct(path, expected, warnings):
    struct = "!pto.struct<f32, !pto.struct<f32, i8>>"
    text = f"""func.func @k(%p: !pto.ptr<f32>, %at: index, %v: f32) {{
      %s = pto.declare_struct -> {struct}
      pto.struct_set %s[1, 0], %v : {struct}, f32
      %got = pto.struct_get %s[{path}] : {struct} -> f32
      pto.store_scalar %got, %p[%at] : !pto.ptr<f32>, f32
      return
    }}"""
    assert len(run_text(text, out := np.float32([9]), 0, 2.5)) == warnings
    assert out[0] == expected


def test_trap():
    error = run_error("func.func @k() {\n pto.trap\n return\n}")
    assert (error.position.line, error.message) == (2, "'pto.trap' op stops the kernel")


def printed(text, *arguments):
    run_text(text, *arguments, settings=Settings(printed=(stream := io.StringIO())))
    return stream.getvalue()


@pytest.mark.parametrize(
    ("form", "dtype", "value", "expected"),
    [("%%d %d%%\\n", "i32", -4, "%d -4%\n"), ("%d", "i1", 1, "1"), ("%.2f", "bf16", 1.5, "1.50"), ("-", "i8", 0, "-")],
)
def test_print(form, dtype, value, expected):
    text = f'func.func @k(%v: {dtype}) {{\n pto.print ins("{form}", %v : {dtype})\n return\n}}'
    assert printed(text, value) == expected


@pytest.mark.parametrize(
    ("kinds", "c_type", "values"),
    [
        (["d", "u", "x", "X", "o", "hhd", "hu"], ctypes.c_int, [0, 200, -70000]),
        (["lld", "lx", "zu"], ctypes.c_longlong, [-1, 2**40]),
        (["f", "e", "G", "a", "A"], ctypes.c_double, [0.0, -0.0, 1.97, -123456789.5, 1e-7, np.inf, np.nan]),
    ],
)
def test_conversions_agree_with_the_c_library(kinds, c_type, values):
    library, room = ctypes.CDLL(None), ctypes.create_string_buffer(64)
    for flags, size, kind, value in product(["", "-", "+0", " ", "#0"], ["", "12", ".0", "9.3"], kinds, values):
        library.snprintf(room, len(room), (text := f"%{flags}{size}{kind}").encode(), c_type(value))
        assert formatted(Conversion(text, kind[:-1], kind[-1]), value) == room.value.decode(), text


def test_print_of_a_tile_marks_its_valid_region():
    data = np.arange(16, dtype=np.float32).reshape(2, 8) / 4
    body = "pto.tprint ins(%a : $a) {printFormat = #pto<print_format width8_precision2>}"
    assert printed(tile_kernel(body, {"a": Vec(data, (1, 2))}), bytearray(data.tobytes())).splitlines() == [
        "=== [TPRINT Tile] Data Type: float32, Layout: ND, TileType: Vec ===",
        "  Shape: [2, 8], Valid Shape: [1, 2]",
        "    0.00     0.25|     0.50     0.75     1.00     1.25     1.50     1.75",
        "-------- --------| -------- -------- -------- -------- -------- --------",
        "    2.00     2.25|     2.50     2.75     3.00     3.25     3.50     3.75",
    ]


def test_print_of_a_view():
    text = """func.func @k(%p: !pto.ptr<i16>) {
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %c3 = arith.constant 3 : index
      %whole = pto.make_tensor_view %p, shape = [%c3, %c3], strides = [%c3, %c1] : !pto.tensor_view<?x?xi16>
      %part = pto.partition_view %whole, offsets = [%c1, %c1], sizes = [%c2, %c2]
        : !pto.tensor_view<?x?xi16> -> !pto.partition_tensor_view<2x2xi16>
      pto.tprint ins(%part : !pto.partition_tensor_view<2x2xi16>)
      return
    }"""
    assert printed(text, -np.arange(9, dtype=np.int16)).splitlines() == [
        "=== [TPRINT GlobalTensor] Data Type: int16, Layout: ND ===",
        "  Shape: [1, 1, 1, 2, 2]",
        "  Batch [0, 0, 0]:",
        "      -4       -5",
        "      -7       -8",
    ]
