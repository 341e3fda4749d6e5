"""The manual keeps up with the code."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

import ptoas
from ptoas.cli import COMMANDS, main
from ptoas.dialects.pto import PTO
from ptoas.dialects.vpto import VPTO
from ptoas.dsl import pto, scalar
from ptoas.lowering.vpto import passes
from ptoas.passes import PASSES

DOCS = Path(__file__).parents[2] / "docs"
PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]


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


def test_each_command_and_its_flags_are_described(capfd):
    manual = "".join(page.read_text() for page in PAGES)
    for command in COMMANDS:
        main([command, "--help"])
        flags = re.findall(r"(?m)^  (?:-\w(?: \w+)?, )?(--(?!mlir|help)[\w-]+)", capfd.readouterr().out)
        assert [name for name in (f"ptoas {command}", *flags) if name not in manual] == []


def test_each_public_name_is_described():
    api, dsl = (DOCS / "python.md").read_text(), (DOCS / "dsl.md").read_text()
    assert [name for name in ptoas.__all__ if f"| `{name}" not in api] == []
    names = [*(f"pto.{name}" for name in pto.__all__), *(f"scalar.{name}" for name in scalar.__all__)]
    assert [name for name in names if not re.search(rf"\b{name}\b", dsl)] == []


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / (path or page.name)
        assert target.exists() and (not anchor or anchor in anchors(target)), (path, anchor)


def test_each_compile_of_a_sample_works_as_it_is_written(tmp_path, monkeypatch):
    samples = shutil.copytree(DOCS.parent / "samples", tmp_path / "samples")
    monkeypatch.chdir(tmp_path)
    text = "".join(each.read_text() for each in (*PAGES, *samples.rglob("*.pto"))).replace("\\\n//", "")
    commands = set(re.findall(r"(?m)(?:^|// +|&& )ptoas ((?:check )?samples/.*)", text))
    assert len(commands) > 5
    assert [command for command in commands if main(shlex.split(command, comments=True))] == []


def test_the_example_in_the_readme_runs(tmp_path, capfd):
    (example,) = re.findall(r"```python\n(.*?)```", (DOCS.parent / "README.md").read_text(), re.DOTALL)
    (script := tmp_path / "example.py").write_text(example)
    runpy.run_path(str(script))
    assert "TEXP(" in capfd.readouterr().out
