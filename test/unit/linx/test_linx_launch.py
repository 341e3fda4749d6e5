"""Compiled kernels in the simulator: their arguments, and where their faults are reported."""

from pathlib import Path

import numpy as np
import pytest

import ptoas
from ptoas.cli import main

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
