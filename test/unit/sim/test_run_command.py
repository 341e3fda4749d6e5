"""`ptoas run` and `ptoas.run`, as a user calls them."""

import os
import pty
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import ptoas
from ptoas.cli import main, progress

ADD = Path(__file__).parents[3] / "samples" / "vector_add.pto"
A, B = np.random.default_rng(0).standard_normal((2, 32, 64), np.float32)

PUT = """
func.func @put(%to: !pto.ptr<TYPE>, %value: TYPE) {
  %block = pto.get_block_idx
  %at = arith.index_cast %block : i64 to index
  pto.store_scalar %value, %to[%at] : !pto.ptr<TYPE>, TYPE
  return
}
"""

JUNK = """
!tile = !pto.tile_buf<vec, 1x8xf32>
!part = !pto.partition_tensor_view<8xf32>
func.func @k(%out: !pto.ptr<f32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %zero = arith.constant 0.0 : f32
  %view = pto.make_tensor_view %out, shape = [%c8], strides = [%c1] : !pto.tensor_view<8xf32>
  %part = pto.partition_view %view, offsets = [%c0], sizes = [%c8] : !pto.tensor_view<8xf32> -> !part
  %at = arith.constant 0 : i64
  %t = pto.alloc_tile addr = %at : !tile
  pto.tmuls ins(%t, %zero : !tile, f32) outs(%t : !tile)
  // MEND
  pto.tstore ins(%t : !tile) outs(%part : !part)
  return
}
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", np.asfortranarray(A))
    B.tofile("b.bin")
    np.save("zeros.npy", np.zeros_like(A))


def run(*words):
    return main(["run", *map(str, words), "--out", "out"])


def test_each_pointer_gets_its_final_bytes():
    assert run(ADD, "a.npy", "--enable-insert-sync", "b.bin", "--races", "zeros.npy") == 0
    assert sorted(os.listdir("out")) == ["arg0.bin", "arg0.npy", "arg1.bin", "arg2.bin", "arg2.npy"]
    assert np.array_equal(np.load("out/arg2.npy"), A + B)
    assert Path("out/arg2.bin").read_bytes() == (A + B).tobytes()
    assert not np.load("zeros.npy").any()


def test_an_array_left_from_an_earlier_run_is_warned_of(capfd):
    assert run(ADD, "a.npy", "a.npy", "zeros.npy") == run(ADD, "a.npy", "b.bin", "zeros.npy") == 0
    assert "arg1.npy: warning: this is not from this run" in capfd.readouterr().err


def test_a_race_stops_the_run_and_nothing_is_written(capfd):
    assert run(ADD, "a.npy", "b.bin", "zeros.npy", "--races") == 1
    assert "race" in capfd.readouterr().err
    assert not os.path.exists("out")


@pytest.mark.parametrize(
    ("dtype", "word", "expected"),
    [
        ("f32", "-2.4e+38", np.float32(-2.4e38)),
        ("f32", "-inf", np.float32("-inf")),
        ("f16", "3", np.float16(3)),
        ("bf16", "-.5", ml_dtypes.bfloat16(-0.5)),
        ("i32", "4294967295", np.int32(-1)),
        ("i8", "-0x80", np.int8(-128)),
    ],
)
def test_a_scalar_is_read_as_its_parameter_holds_it(dtype, word, expected):
    Path("k.pto").write_text(PUT.replace("TYPE", dtype))
    Path("to.bin").write_bytes(bytes(3 * expected.itemsize))
    assert run("k.pto", "--blocks", 2, "to.bin", word) == 0
    assert Path("out/arg0.bin").read_bytes() == 2 * expected.tobytes() + bytes(expected.itemsize)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("ints.npy", "@put takes 2 arguments (%to: !pto.ptr<i8, gm>, %value: i8), not 1"),
        ("a.npy 1", "argument 0 (%to) is a pointer to i8, but the array holds float32"),
        ("1 1", "argument 0 (%to) is a pointer to i8, so it takes an array, not 1"),
        ("ints.npy 1.5", "argument 1 (%value) is i8, so it takes an integer, not 1.5"),
        ("ints.npy 256", "argument 1 (%value) is i8, which cannot hold 256"),
        ("ints.npy b.bin", "so it takes an integer, not an array"),
        ("missing.npy 1", "missing.npy: error: cannot read the argument: No such file"),
        ("damaged.npy 1", "damaged.npy: error: cannot read the array"),
        ("objects.npy 1", "objects.npy: error: cannot read the array"),
        ("ints.npy 1 --entry pot", "there is no function 'pot'"),
        ("ints.npy 1 --blocks 0", "--blocks takes a number from 1 to 65535, not '0'"),
        ("ints.npy 1 --blocks 3", "k.pto:5:3: error: 'pto.store_scalar' op writes out of bounds: bytes 2 to 2 of"),
    ],
)
def test_a_wrong_launch_is_refused(words, message, capfd):
    Path("k.pto").write_text(PUT.replace("TYPE", "i8"))
    np.save("ints.npy", np.zeros(2, np.uint8))
    np.save("objects.npy", np.array([None]))
    Path("damaged.npy").write_bytes(Path("a.npy").read_bytes()[:200])
    assert run("k.pto", *words.split()) == 1
    assert message in capfd.readouterr().err


def test_progress_shows_on_a_terminal_and_is_wiped(monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    reader, writer = pty.openpty()
    with open(writer, "w") as terminal:
        monkeypatch.setattr(sys, "stderr", terminal)
        with progress.progress_line(4) as show:
            show(1234, 1)
        terminal.flush()
        shown = b""
        while not shown.endswith(b" s\r\x1b[K"):
            shown += os.read(reader, 1000)
    os.close(reader)
    assert b"simulating: 1,234 ops, 1 of 4 blocks done" in shown


@pytest.mark.parametrize("kernel", [ADD, str(ADD), "\ufeff" + ADD.read_text().replace("\n", "\r\n")], ids="pst")
def test_python_changes_its_arrays_in_place(kernel):
    total = A.copy()
    ptoas.run(kernel, total, B, total, flags="--enable-insert-sync", races=True)
    assert np.array_equal(total, A + B)


def test_python_gets_the_error_that_the_command_prints():
    with pytest.raises(ptoas.KernelError, match=r"vector_add.pto:\d+:3: error: 'pto.tload' op reads out of bounds"):
        ptoas.run(ADD, A[:31], B, A.copy())
    with pytest.raises(ValueError, match="did you mean '--enable-insert-sync'"):
        ptoas.run(ADD, A, B, A.copy(), flags="--enable-insert-snyc")


def test_junk_is_warned_of_only_if_it_reaches_an_output():
    out = np.ones(8, np.float32)
    with pytest.warns(ptoas.KernelWarning, match=r"(?s)15:3: warning: .* never written reach 32 bytes.*13:3: note"):
        ptoas.run(JUNK, out)
    assert not out.any()
    ptoas.run(JUNK.replace("// MEND", "pto.texpands ins(%zero : f32) outs(%t : !tile)"), out)


def test_a_compile_does_without_numpy():
    script = f"import sys, ptoas.cli; ptoas.cli.main([{str(ADD)!r}, '--pto-level=level3', '--enable-insert-sync'])"
    subprocess.run([sys.executable, "-c", f"{script}; sys.exit('numpy' in sys.modules)"], check=True)


PAD = """
module attributes {pto.target_arch = "a5" BACKEND} {
  func.func @k(%out: !pto.ptr<f32>) {
    %c0 = arith.constant 0 : index
    %c7 = arith.constant 7 : index
    %at = arith.constant 0 : i64
    %short = pto.alloc_tile addr = %at : !pto.tile_buf<vec, 1x8xf32, valid=1x7>
    %padded = pto.alloc_tile addr = %at : !pto.tile_buf<vec, 1x8xf32, pad=2>
    pto.tfillpad ins(%short : !pto.tile_buf<vec, 1x8xf32, valid=1x7>) outs(%padded : !pto.tile_buf<vec, 1x8xf32, pad=2>)
    %pad = pto.tgetval ins(%padded, %c7 : !pto.tile_buf<vec, 1x8xf32, pad=2>, index) outs : f32
    pto.store_scalar %pad, %out[%c0] : !pto.ptr<f32>, f32
    return
  }
}
"""


@pytest.mark.parametrize(
    ("named", "flags", "is_infinite"),
    [("", "", True), ("", "--pto-backend=vpto", False), ("vpto", "", False), ("vpto", "--pto-backend=emitc", True)],
)
def test_a_run_follows_the_chosen_back_end(named, flags, is_infinite):
    out = np.zeros(1, np.float32)
    ptoas.run(PAD.replace("BACKEND", named and f', pto.backend = "{named}"'), out, flags=flags)
    assert out[0] == (np.inf if is_infinite else np.finfo(np.float32).max)
