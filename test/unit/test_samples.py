"""The samples compile as their comments say, on both archs, and always to the same bytes."""

import os
import re
import subprocess
import sys

import pytest

from ptoas.options import Options
from ptoas.pipeline import Compilation
from ptoas.text.source import Source
from support.compiling import SAMPLES, compile_text, warnings_of

each_sample = pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)
each_arch = pytest.mark.parametrize("arch", ["a3", "a5"])


def test_the_samples_are_found():
    assert {path.stem for path in SAMPLES} >= {"vector_add", "softmax", "matmul", "ping_pong", "cube_vector", "fillpad"}


@each_arch
def test_the_fillpad_sample_shows_each_form(arch):
    (sample,) = (path for path in SAMPLES if path.stem == "fillpad")
    assert [
        line.strip() for line in compile_text(sample.read_text(), arch=arch).splitlines() if "TFILLPAD" in line
    ] == [
        "TFILLPAD(copied_tile, x_tile);",
        "TFILLPAD<pto::TFillPadMode::Expand>(expanded_tile, x_tile);",
        "TFILLPAD<pto::TFillPadMode::InPlace>(padded_tile, x_tile);",
    ]


@each_sample
@each_arch
def test_compiles_with_flags_and_no_remark(sample, arch):
    options = Options(arch=arch, level="level3", insert_sync=True)
    compilation = Compilation(Source(sample.name, sample.read_text()), options)
    cpp = compilation.run()
    assert compilation.diagnostics == []
    assert cpp.count("set_flag(") == cpp.count("wait_flag(") > 0


@each_sample
@each_arch
@pytest.mark.parametrize("sync_first", [True, False], ids=["synchronised", "plain"])
def test_its_ir_compiles_to_the_same_cpp(sample, arch, sync_first):
    text = sample.read_text()
    ir = compile_text(text, arch=arch, insert_sync=sync_first, emit_ir=True)
    assert compile_text(ir, insert_sync=True) == compile_text(text, arch=arch, insert_sync=True)


@each_arch
@pytest.mark.parametrize("compact", [False, True], ids=["default", "compact"])
@pytest.mark.parametrize("sample", [*SAMPLES, *SAMPLES[0].parent.glob("planned/*.pto")], ids=lambda path: path.stem)
def test_its_plan_compiles_at_level3_to_the_same_cpp(sample, arch, compact):
    text = re.sub(r"addr = %\w+ ", "", re.sub(r"auto = false, base = \d+", "auto = true", sample.read_text()))
    options = {"arch": arch, "level": "level2", "compact_memory": compact, "insert_sync": True}
    assert warnings_of(text, **options) == []
    assert compile_text(compile_text(text, emit_ir=True, **options)) == compile_text(text, **options)


@each_sample
def test_the_output_does_not_depend_on_the_hash_seed(sample):
    command = [sys.executable, "-m", "ptoas", sample, "--enable-insert-sync", "--pto-level=level3"]
    expected = compile_text(sample.read_text(), insert_sync=True)
    for seed in ("1", "2"):
        assert subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}, text=True) == expected
