"""The manual keeps up with the code."""

import re
import runpy
from pathlib import Path

from ptoas.cli import main
from ptoas.dialects.pto import PTO
from ptoas.dialects.vpto import VPTO
from ptoas.lowering.vpto import passes
from ptoas.passes import PASSES

DOCS = Path(__file__).parents[2] / "docs"


def test_the_op_reference_is_what_its_generator_writes():
    pages = runpy.run_path(str(DOCS / "generate_ops.py"))["pages"]()
    assert [path.name for path, text in pages.items() if path.read_text() == text] == ["ops.md", "vpto_ops.md"]


def test_each_op_says_what_it_means():
    assert [op.name for op in (*PTO.operations, *VPTO.operations) if not op.__doc__] == []


def test_each_pass_and_flag_is_described(capfd):
    manual = (DOCS / "cli.md").read_text() + (DOCS / "migrating.md").read_text()
    main(["--help"])
    flags = re.findall(r"^  (--(?!mlir)[\w-]+)", capfd.readouterr().out, re.MULTILINE)
    assert len(flags) > 10
    assert [name for name in (*PASSES, *(each.name for each in passes.PASSES), *flags) if name not in manual] == []


def test_the_example_in_the_readme_runs(tmp_path, capfd):
    (example,) = re.findall(r"```python\n(.*?)```", (DOCS.parent / "README.md").read_text(), re.DOTALL)
    (script := tmp_path / "example.py").write_text(example)
    runpy.run_path(str(script))
    assert "TEXP(" in capfd.readouterr().out
