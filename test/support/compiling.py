"""Compiles text in this process, which is far quicker than starting `ptoas`."""

from pathlib import Path

import pytest
from xdsl.dialects.builtin import StringAttr

from ptoas.dialects.context import PTOContext
from ptoas.dialects.diagnostics import CompileError
from ptoas.dialects.pto.base import TARGET_ARCH
from ptoas.dialects.pto.target import Arch
from ptoas.dialects.verify import verify_module
from ptoas.options import Options
from ptoas.pipeline import Compilation
from ptoas.text.parser import parse_module
from ptoas.text.source import Source

SAMPLES = sorted((Path(__file__).parents[2] / "samples").glob("*.pto"))


def compile_text(text, **options):
    """The output, at level3 unless told otherwise."""
    return Compilation(Source("test.pto", text), Options(**{"level": "level3", **options})).run()


def error_of(text, **options):
    """The diagnostic with which the text is refused."""
    with pytest.raises(CompileError) as raised:
        compile_text(text, **options)
    return raised.value.diagnostic


def warnings_of(text, **options):
    """The messages of the warnings with which the text compiles."""
    compilation = Compilation(Source("test.pto", text), Options(**{"level": "level3", **options}))
    compilation.run()
    return [each.message for each in compilation.diagnostics if each.severity == "warning"]


def parse(text, arch="a3"):
    """The verified module."""
    module = parse_module(PTOContext(Arch(arch)), Source("test.pto", text))
    module.attributes[TARGET_ARCH] = StringAttr(arch)
    verify_module(module)
    return module
