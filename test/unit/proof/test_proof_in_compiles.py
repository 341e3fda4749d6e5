"""The proof as the last pass of a compile, and the hazards that it names for flags."""

import pytest

from ptoas.cli import main
from ptoas.dialects.pto.target import Pipe, Space
from ptoas.lowering.proof.findings import HazardKind
from ptoas.lowering.sync import barriers, bufid, hazards
from support.compiling import SAMPLES, compile_text, parse
from support.proving import purposes

KERNEL = """
!tile = !pto.tile_buf<vec, 1x8xf32>
!part = !pto.partition_tensor_view<1x8xf32>
func.func @kernel(%x: !pto.ptr<f32>, %n: index) {
  %at = arith.constant 64 : i64
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %tile = pto.alloc_tile addr = %at : !tile
  %all = pto.make_tensor_view %x, shape = [%c1, %c8], strides = [%c8, %c1] : !pto.tensor_view<?x?xf32>
  %row = pto.partition_view %all, offsets = [%c0, %c0], sizes = [%c1, %c8] : !pto.tensor_view<?x?xf32> -> !part
  scf.for %i = %c0 to %n step %c1 {
    pto.tload ins(%row : !part) outs(%tile : !tile)
    pto.texp ins(%tile : !tile) outs(%tile : !tile)
  }
  return
}"""

LATE_DEADLOCK = """
func.func @kernel() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %last = arith.constant 2999 : index
  %end = arith.constant 3000 : index
  scf.for %i = %c0 to %end step %c1 {
    %is_last = arith.cmpi eq, %i, %last : index
    scf.if %is_last {
      pto.wait_flag[<PIPE_MTE2>, <PIPE_V>, <EVENT_ID0>]
    }
  }
  return
}"""

# flag: what to break in its pass, and with what
BROKEN = {
    "--enable-insert-sync": (hazards.Hazards, "across_iterations", lambda *_: False),
    "--enable-bufid_sync": (bufid, "_bracket", lambda *_: None),
    "--enable-inject-barrier-all-sync": (barriers, "_to_guard", lambda *_: []),
}


@pytest.mark.parametrize("flag", BROKEN)
def test_a_fault_in_inserted_sync_stops_the_compile(flag, monkeypatch, tmp_path, capfd):
    (source := tmp_path / "kernel.pto").write_text(KERNEL)
    monkeypatch.setattr(*BROKEN[flag])
    assert main([str(source), "-o", str(tmp_path / "kernel.cpp"), flag, "--pto-level=level3", "--pto-arch=a5"]) == 1
    assert " race on vec, bytes 64 to 95" in capfd.readouterr().err
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)
def test_each_sample_is_proved_once_it_has_sync(sample, capfd):
    assert main(["check", str(sample), "--enable-insert-sync"]) == 0
    assert capfd.readouterr().out.endswith(": proved\n")


def test_a_compile_leaves_a_long_search_to_check(tmp_path, capfd):
    (source := tmp_path / "kernel.pto").write_text(LATE_DEADLOCK)
    assert main([str(source), "-o", str(tmp_path / "kernel.cpp"), "--enable-insert-sync", "--remarks"]) == 0
    errors = capfd.readouterr().err
    assert "remark: the synchronisation of @kernel is not decided" in errors
    assert "`ptoas check` tries harder" in errors
    assert main(["check", str(source)]) == 1
    assert "in iteration 2999 of the loop" in capfd.readouterr().err


def test_each_wait_has_the_hazard_that_it_is_for():
    module = parse(compile_text(KERNEL, arch="a5", insert_sync=True, emit_ir=True), "a5")
    found = purposes(module)
    back, forth, drain, closing = (found[op] for op in module.walk() if op in found)
    hazard = forth.hazard
    assert (hazard.kind, hazard.earlier.name, hazard.later.name) == (HazardKind.RAW, "pto.tload", "pto.texp")
    assert (hazard.memory, hazard.bytes, hazard.is_carried) == (Space.VEC, (64, 95), False)
    assert (back.hazard.source, back.hazard.target, back.hazard.is_carried) == (Pipe.V, Pipe.MTE2, True)
    assert drain.hazard == back.hazard
    assert len(back.partners) == 3
    assert closing.is_needed
