"""Runs that meet the edges of the host: its memory, its stack, its files and its output."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ptoas
from ptoas.cli import main
from ptoas.sim.handles import Pointer
from ptoas.sim.memory import Buffer, Memory

ROOT = Path(__file__).parents[3]

PUT = """
func.func @put(%to: !pto.ptr<f32>, %value: f32) {
  %c0 = arith.constant 0 : index
  pto.store_scalar %value, %to[%c0] : !pto.ptr<f32>, f32
  return
}
"""

LOAD = """
!part = !pto.partition_tensor_view<?x8xf32>
func.func @k(%from: !pto.ptr<f32>, %rows: index, %stride: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %view = pto.make_tensor_view %from, shape = [%rows, %c8], strides = [%stride, %c1] : !pto.tensor_view<?x?xf32>
  %part = pto.partition_view %view, offsets = [%c0, %c0], sizes = [%rows, %c8] : !pto.tensor_view<?x?xf32> -> !part
  %t = pto.alloc_tile : !pto.tile_buf<vec, 8x8xf32>
  pto.tload ins(%part : !part) outs(%t : !pto.tile_buf<vec, 8x8xf32>)
  return
}
"""

PRINT = r"""
func.func @k() {
  %seven = arith.constant 7 : i32
  pto.print ins("got %d\n", %seven : i32)
  pto.trap
  return
}
"""


def zeros():
    return np.zeros(64, np.float32)


@pytest.mark.parametrize(
    ("rows", "stride", "message"),
    [(2**40, 0, "goes out of bounds: 1099511627776x8 elements"), (1, 2**62, "do not fit in 64 bits")],
)
def test_a_huge_view_within_its_buffer_is_an_error(rows, stride, message):
    with pytest.raises(ptoas.KernelError, match=f":10:3: error: 'pto.tload' op .*{message}"):
        ptoas.run(LOAD, zeros(), rows, stride)


def test_running_out_of_memory_is_an_error_at_the_op(monkeypatch):
    monkeypatch.setattr(Memory, "fetch", lambda *_: np.empty(2**62, np.uint8))
    with pytest.raises(ptoas.KernelError, match=r":10:3: error: 'pto.tload' op needs more memory"):
        ptoas.run(LOAD, zeros(), 8, 8)


def test_too_long_a_chain_of_calls_is_an_error():
    count = sys.getrecursionlimit() // 3
    calls = [f"func.func private @f{at}() {{ func.call @f{at + 1}() : () -> ()\n return }}" for at in range(count)]
    with pytest.raises(ptoas.KernelError, match="is nested too deeply"):
        ptoas.run("\n".join([*calls, f"func.func private @f{count}() {{ return }}"]))


def test_a_buffer_of_zeros_keeps_what_was_written_as_it_grows():
    buffer, places = Buffer("zeros", None), [5, (1 << 20) - 1, 3 << 20, 20 << 20]
    for place in places:
        buffer.put(Pointer(buffer, place, "ui8").region(), np.ones((), np.uint8))
    assert np.flatnonzero(buffer.data).tolist() == places


def test_an_integer_beyond_every_float_is_an_infinity():
    ptoas.run(PUT, result := zeros(), -(10**400))
    assert result[0] == -np.inf


def test_a_scalar_of_the_wrong_kind_is_named():
    with pytest.raises(ptoas.KernelError, match="takes a number, not '1'"):
        ptoas.run(PUT, zeros(), "1")


def test_two_views_of_the_same_bytes_are_one_buffer():
    text = """
    func.func @k(%a: !pto.ptr<f32>, %b: !pto.ptr<f32>) {
      %c0 = arith.constant 0 : index
      %one = arith.constant 1.0 : f32
      %old = pto.load_scalar %a[%c0] : !pto.ptr<f32> -> f32
      %new = arith.addf %old, %one : f32
      pto.store_scalar %new, %b[%c0] : !pto.ptr<f32>, f32
      return
    }"""
    ptoas.run(text, zeros(), zeros(), blocks=2, races=True)
    with pytest.raises(ptoas.KernelError, match="race"):
        ptoas.run(text, both := zeros(), both.reshape(8, 8), blocks=2, races=True)


@pytest.mark.parametrize("rest", ["(4,", f"({10**30},)}}", "(4,), [1]: 2}"])
def test_a_broken_npy_header_is_an_error(rest, tmp_path, capsys):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {rest}".encode()
    (path := tmp_path / "bad.npy").write_bytes(b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header)
    assert main(["run", "k.pto", "--out", str(tmp_path), str(path), "1"]) == 1
    assert "bad.npy: error: cannot read the array" in capsys.readouterr().err


def test_prints_reach_a_pipe_even_if_the_run_then_fails(tmp_path):
    (tmp_path / "k.pto").write_text(PRINT)
    command = [sys.executable, "-c", "from ptoas.cli import run; run()", "run", "k.pto", "--out", "out"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, env=os.environ | {"PYTHONUNBUFFERED": ""})
    assert (done.returncode, done.stdout) == (1, b"got 7\n")


def test_a_print_that_cannot_be_written_is_an_error(monkeypatch):
    with open(os.devnull) as unwritable, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", unwritable)
        with pytest.raises(ptoas.KernelError, match=r":4:3: error: 'pto.print' op cannot print"):
            ptoas.run(PRINT)


def test_python_gets_the_dumps_that_its_flags_ask_for(capsys):
    ptoas.run(PUT, zeros(), 1, flags="--mlir-print-ir-after-all")
    assert "IR Dump After" in capsys.readouterr().err


def test_the_example_in_the_manual_runs(monkeypatch):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.DOTALL)
    monkeypatch.chdir(ROOT)
    exec(example, names := {})
    assert (names["total"] == 2).all()
