"""Every op prints and parses back, and no damage to a kernel's text gets past the diagnostics."""

import random
import re
from pathlib import Path

import pytest

from ptoas.dialects.arith_extras import IndexCastUIOp
from ptoas.dialects.diagnostics import CompileError
from ptoas.dialects.pto import PTO
from ptoas.dialects.syntax import LazyFormatOp, format_program
from ptoas.dialects.vpto import VPTO
from support.compiling import SAMPLES, compile_text, parse

CATALOGUE = sorted((Path(__file__).parents[2] / "lit" / "dialect").glob("*.pto"))
OPS = [*PTO.operations, *VPTO.operations]
FORMATTED = [op for op in (*OPS, IndexCastUIOp) if op.parse.__func__ is LazyFormatOp.parse.__func__]

TOKEN = re.compile(r'"[^"\n]*"|[%!#@^]?[A-Za-z_][\w.]*|%?\d+|->|\S')
STRANGERS = ["", "0", "-1", "9" * 30, "1.5", '"', "{}", "()", "?", "i1", "f64", "tensor<4xf32>", "^1", "@f", "\u00b2"]


def archs_of(path):
    """A file's name ends in its arch if it has only one."""
    return [arch for arch in ("a3", "a5") if path.stem.endswith(f"_{arch}")] or ["a3", "a5"]


def printed(text, **options):
    return compile_text(text, passes="", emit_ir=True, **options)


def parse_for_its_arch(path):
    arch = archs_of(path)[0]
    return parse(printed(path.read_text(), arch=arch), arch)


@pytest.mark.parametrize("op", FORMATTED, ids=lambda op: op.name)
def test_each_lazy_format_compiles(op):
    assert format_program(op).stmts


def test_no_op_inherits_the_definition_of_another():
    assert [op for op in OPS if op.__subclasses__()] == []
    assert all(op.get_irdl_definition().name == op.name for op in OPS)


def test_the_lit_tests_hold_every_op():
    used = {op.name for path in CATALOGUE for op in parse_for_its_arch(path).walk()}
    assert {op.name for op in OPS} - used == set()


@pytest.mark.parametrize("generic", [False, True], ids=["custom", "generic"])
@pytest.mark.parametrize(
    ("path", "arch"),
    [pytest.param(path, arch, id=f"{path.stem}-{arch}") for path in CATALOGUE for arch in archs_of(path)],
)
def test_printed_ir_reads_back_as_the_same_ir(path, arch, generic):
    text = printed(path.read_text(), arch=arch, generic_ir=generic)
    assert ('"func.func"' in text) == generic
    assert printed(text, generic_ir=True) == printed(path.read_text(), arch=arch, generic_ir=True)


def damaged(text, rng):
    """The text with one token dropped, replaced, or swapped with a later one."""
    first, second = sorted(rng.sample(list(TOKEN.finditer(text)), 2), key=re.Match.start)
    before, between, after = text[: first.start()], text[first.end() : second.start()], text[second.end() :]
    alike = [token for token in TOKEN.findall(text) if token[0] == first[0][0]]
    if rng.random() < 0.1:
        return before + second[0] + between + first[0] + after
    return before + rng.choice(rng.choice([alike, alike, STRANGERS])) + text[first.end() :]


@pytest.mark.parametrize("generic", [False, True], ids=["custom", "generic"])
@pytest.mark.parametrize("path", [*SAMPLES, *CATALOGUE], ids=lambda path: path.stem)
def test_a_damaged_kernel_compiles_or_gets_a_located_error(path, generic):
    text = printed(path.read_text(), arch=archs_of(path)[0], generic_ir=generic)
    rng, errors = random.Random(path.name), []
    for _ in range(12):
        try:
            compile_text(damaged(text, rng), insert_sync=True)
        except CompileError as error:
            errors.append(error.diagnostic)
    assert errors
    assert all(error.position for error in errors)
