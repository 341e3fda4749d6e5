"""Small kernels with times that can be worked out by hand, and their reports."""

from ptoas.options import Options
from ptoas.pipeline import Compilation
from ptoas.report.page import page_data
from ptoas.report.recording import record
from ptoas.report.sync import judge
from ptoas.sim.arguments import find_entry
from ptoas.sim.launch import Settings
from ptoas.text.source import Source

LOAD = "pto.tload ins(%from : !part) outs(%a : !tile)"
"""8192 bytes: 140 cycles, and 214 of latency."""
ADD = "pto.tadd ins(%a, %a : !tile, !tile) outs(%b_1 : !tile)"
"""32 repeats: 64 cycles, and 24 of latency."""
STORE = "pto.tstore ins(%b_1 : !tile) outs(%to : !part)"
"""75 cycles, and 107 of latency."""
FIRST_LINE = 19
"""Where the first of `kernel`'s ops stands."""


def flag(source, target, event=0):
    return [f"pto.{verb}_flag[<PIPE_{source}>, <PIPE_{target}>, <EVENT_ID{event}>]" for verb in ("set", "wait")]


def loop(*ops, end="%n"):
    return [f"scf.for %i = %c0 to {end} step %c1 {{", *ops, "}"]


def kernel(*ops):
    body = "\n  ".join(ops)
    return f"""!tile = !pto.tile_buf<vec, 16x128xf32>
!array = !pto.tensor_view<16x128xf32>
!part = !pto.partition_tensor_view<16x128xf32>
func.func @k(%x: !pto.ptr<f32>, %y: !pto.ptr<f32>, %n: index)
    attributes {{pto.kernel_kind = #pto.kernel_kind<vector>}} {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = arith.constant 16 : index
  %cols = arith.constant 128 : index
  %xs = pto.make_tensor_view %x, shape = [%rows, %cols], strides = [%cols, %c1] : !array
  %ys = pto.make_tensor_view %y, shape = [%rows, %cols], strides = [%cols, %c1] : !array
  %from = pto.partition_view %xs, offsets = [%c0, %c0], sizes = [%rows, %cols] : !array -> !part
  %to = pto.partition_view %ys, offsets = [%c0, %c0], sizes = [%rows, %cols] : !array -> !part
  %low = arith.constant 0 : i64
  %high = arith.constant 8192 : i64
  %a = pto.alloc_tile addr = %low : !tile
  %b_1 = pto.alloc_tile addr = %high : !tile

  {body}
  return
}}
"""


def recorded(text, *arguments, blocks=1, **options):
    source = Source("test.pto", text)
    module = Compilation(source, Options(level=None, **options)).lower(is_proved=False)
    return record(source, find_entry(module, None), arguments, Settings(blocks))


def reported(text, *arguments, **keywords):
    """The data of the page."""
    recording = recorded(text, *arguments, **keywords)
    return page_data(recording, judge(recording.entry.parent_op(), recording))
