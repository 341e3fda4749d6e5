"""Compiled kernels in the simulator: their arguments, and where their faults are reported."""

from pathlib import Path

import numpy as np
import pytest

import ptoas
from ptoas.cli import main
from ptoas.cli.ptobc import main as ptobc
from ptoas.dsl import pto

VECTOR_ADD = Path(__file__).parents[3] / "samples" / "vector_add.pto"
LINX = "--pto-backend=linx"


def test_a_kernel_runs_from_python():
    a, b, c = np.random.default_rng(0).random((3, 4096), np.float32)
    expected = c.copy()
    ptoas.run(VECTOR_ADD, a, b, expected)
    ptoas.run(VECTOR_ADD, a, b, c, flags=LINX)
    assert (c == expected).all()


def test_a_fault_is_at_the_op_that_its_word_comes_from():
    whole = np.zeros(4096, np.float32)
    with pytest.raises(ptoas.KernelError, match=r"TSTORE writes out of bounds: .* argument 2.*\n *pto\.tstore"):
        ptoas.run(VECTOR_ADD, whole, whole, np.zeros(8, np.float32), flags=LINX)


def test_what_needs_pipes_is_refused(tmp_path, capfd):
    with pytest.raises(ptoas.KernelError, match="--races is not supported on Linx"):
        ptoas.run(VECTOR_ADD, None, None, None, races=True, flags=LINX)
    assert main(["report", str(VECTOR_ADD), LINX, "-o", str(tmp_path / "page.html")]) == 1
    assert "Linx has no pipes" in capfd.readouterr().err
    with pytest.raises(ptoas.KernelError, match="Linx has no pipes"):
        ptoas.check(VECTOR_ADD, LINX)


def test_a_run_lowers_only_its_entry():
    text = "func.func @good() { return }\nfunc.func @calling() { func.call @good() : () -> ()\nreturn }"
    ptoas.run(text, entry="good", flags=LINX)
    with pytest.raises(ptoas.KernelError, match="not supported by the Linx"):
        ptoas.run(text, entry="calling", flags=LINX)
    with pytest.raises(ptoas.KernelError, match="not supported by the Linx"):
        ptoas.compile(text, LINX)


def test_a_module_and_bytecode_compile_as_their_text_does(tmp_path):
    expected = ptoas.compile(VECTOR_ADD, LINX)
    assert ptoas.compile(ptoas.parse(VECTOR_ADD), LINX) == expected
    assert ptobc(["encode", str(VECTOR_ADD), "-o", str(encoded := tmp_path / "k.ptobc")]) == 0
    assert ptoas.compile(encoded, LINX) == expected


def test_a_kernel_of_the_dsl_runs():
    @pto.jit(target="a5", backend="linx")
    def negate(x: pto.ptr(pto.f32)):
        view, tile = pto.make_tensor_view(x, [8, 64]), pto.alloc_tile([8, 64], pto.f32)
        pto.tile.load(view, tile, offsets=[0, 0])
        pto.tile.neg(tile, tile)
        pto.tile.store(tile, view, offsets=[0, 0])

    negate(x := np.ones((8, 64), np.float32))
    assert (x == -1).all()
    assert "BSTART.TEPL TNEG, FP32" in negate.output()


def test_a_module_may_name_the_back_end(tmp_path):
    (source := tmp_path / "k.pto").write_text('module attributes {pto.backend = "linx"} { func.func @k() { return } }')
    assert ptoas.compile(source, "--linx-isa=0.58.5").startswith(".isa 0.58.5")
    assert main([str(source), "-o", str(output := tmp_path / "k.o")]) == 0
    assert output.read_bytes().startswith(b"\x7fELF")
    with pytest.raises(ptoas.KernelError, match="require --pto-backend=linx"):
        ptoas.compile(source, "--linx-isa=0.58.5 --pto-backend=emitc")


def test_inline_assembly_is_checked_from_python_too():
    with pytest.raises(ptoas.KernelError, match="does not assemble"):
        ptoas.compile('func.func @k() { linx.asm "B.IOD 0"\nreturn }', LINX)


@pytest.mark.parametrize("flags", ["", "--pto-arch=a5 --pto-backend=vpto --emit-vpto"])
def test_the_other_back_ends_refuse_inline_assembly(flags):
    with pytest.raises(ptoas.KernelError, match=r"'linx\.asm' op is not supported"):
        ptoas.compile('func.func @k() { linx.asm "BSTOP"\nreturn }', flags)
