"""The functions that are derived from the ops, and the manual's examples."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import ptoas
from ptoas.dialects.pto import PTO
from ptoas.dialects.pto.dps import DpsOp
from ptoas.dsl import pto


def test_each_tile_op_has_a_function():
    names = [op.name for op in PTO.operations if issubclass(op, DpsOp) and op.name.startswith("pto.t")]
    assert len(names) > 100
    assert [name for name in names if not getattr(pto.tile, name[5:].replace(".", "_")).__doc__] == []


def test_the_four_copies_take_fp():
    @pto.jit(target="a3")
    def kernel(out: pto.ptr(pto.f16)):
        total, staged = pto.alloc_tile([32, 32], pto.i32, "acc"), pto.alloc_tile([32, 32], pto.i8, "mat")
        fp = pto.alloc_tile([1, 32], pto.ui64, pto.MemorySpace.SCALING)
        pto.tile.mov(total, staged, fp=fp)
        pto.tile.extract(total, staged, 0, 0, fp=fp)
        pto.tile.insert(total, staged, 0, 0, fp=fp)
        pto.tile.store(total, pto.make_tensor_view(out, [32, 32]), fp=fp)

    with pytest.warns(ptoas.KernelWarning, match="nothing has written") as warned:
        text = kernel.output()
    assert warned[0].filename == __file__
    assert re.findall(r"\b(T\w+)_FP\b", text) == ["TMOV", "TEXTRACT", "TINSERT", "TSTORE"]


def test_attributes_take_python_values():
    @pto.jit(mode="explicit")
    def kernel(event: pto.i32):
        a, b = pto.alloc_tile([8, 8], pto.f32, addr=0), pto.alloc_tile([8, 8], pto.i32, addr=256)
        pto.tile.exp(a, a, exp_precision=pto.ExpPrecision.HighPrecision)
        pto.tile.cvt(a, b, rmode=pto.RoundMode.FLOOR)
        pto.tile.bit_shls(b, 2, b)
        pto.tile.tri(0, a, upper_or_lower="upper")
        pto.set_flag("V", pto.Pipe.MTE3, event_id=3)
        pto.wait_flag("V", "MTE3", event_id=event)
        pto.pipe_barrier(pto.Pipe.ALL)

    text = kernel.output("--emit-pto-ir")
    wanted = ("high_precision", "FLOOR", "pto.tshls", "upperOrLower = 1", "EVENT_ID3", "pto.wait_flag_dyn", "PIPE_ALL")
    assert [word for word in wanted if word not in text] == []
    assert text.count("set_flag") == 1


@pto.jit(target="a3")
def reciprocal(x: pto.ptr(pto.f32), *, OF: pto.const_expr = 1):
    view, tile = pto.make_tensor_view(x, [8]), pto.alloc_tile([8], pto.f32)
    pto.tile.load(view, tile)
    pto.tile.divs(OF, tile, result := pto.alloc_tile([8], pto.f32))
    pto.tile.store(result, view)


def test_the_printed_kernel_runs():
    ptoas.run(reciprocal.compile(OF=3).mlir_text(), x := np.full(8, 4, np.float32))
    assert x.tolist() == [0.75] * 8


def test_flags_can_choose_another_sync():
    assert "set_flag(" in reciprocal.output()
    assert "set_flag(" not in reciprocal.output("--enable-inject-barrier-all-sync")


def test_a_misspelt_constant_or_option():
    with pytest.raises(ptoas.KernelError, match="has no constant 'OFF'; did you mean 'OF'"):
        reciprocal.compile(OFF=2)
    with pytest.raises(ptoas.KernelError, match="did you mean 'target'"):
        pto.jit(targte="a3")(lambda: None)


def test_the_manual_runs(tmp_path):
    examples = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[3] / "docs/dsl.md").read_text(), re.DOTALL)
    assert len(examples) > 2
    (script := tmp_path / "manual.py").write_text("\n".join(examples))
    runpy.run_path(str(script))
