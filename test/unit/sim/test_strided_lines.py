"""The compiler warns of a transfer whose lines have gaps, which the library does not skip."""

import pytest

from ptoas.options import Options
from ptoas.pipeline import Compilation
from ptoas.text.source import Source

ROWS, COLUMNS = "vec, 16x16xf32", "vec, 16x16xf32, blayout=col_major"
BOXES = "mat, 16x16xf32, blayout=col_major, slayout=row_major, fractal=512"


@pytest.mark.parametrize("copy", ["tload ins({view}) outs({tile})", "tstore ins({tile}) outs({view})"])
@pytest.mark.parametrize(
    ("tile", "strides", "line"),
    [
        (ROWS, "%c64, %c2", "row"),
        (ROWS, "%c64, %c1", None),
        (ROWS, "%c64, %n", None),
        (COLUMNS, "%c2, %c64", "column"),
        (COLUMNS, "%c1, %c64", None),
        (BOXES, "%c64, %c2", "row"),
        (BOXES, "%c1, %c64", None),
    ],
)
def test_a_stride_within_a_line(copy, tile, strides, line):
    part = "!pto.partition_tensor_view<16x16xf32>"
    text = f"""func.func @k(%p: !pto.ptr<f32>, %n: index) {{
      {" ".join(f"%c{number} = arith.constant {number} : index" for number in (0, 1, 2, 16, 64))}
      %view = pto.make_tensor_view %p, shape = [%c16, %c16], strides = [{strides}] : !pto.tensor_view<?x?xf32>
      %part = pto.partition_view %view, offsets = [%c0, %c0], sizes = [%c16, %c16] : !pto.tensor_view<?x?xf32> -> {part}
      %t = pto.alloc_tile : !pto.tile_buf<{tile}>
      pto.{copy.format(view=f"%part : {part}", tile=f"%t : !pto.tile_buf<{tile}>")}
      return
    }}"""
    compilation = Compilation(Source("test.pto", text), Options(level=None, insert_sync=True))
    compilation.lower()
    messages = [each.message for each in compilation.diagnostics if "stride" in each.message]
    said = [message.partition(" op ")[2].partition(";")[0] for message in messages]
    assert said == [f"takes each {line} as contiguous, but the view's stride there is 2"] * bool(line)
