"""The rules of modules, functions and the standard dialects."""

import pytest

from ptoas.options import Options
from ptoas.pipeline import Compilation
from ptoas.text.source import Source
from support.compiling import error_of
from support.terse import (
    assert_refused,
    kernel,
)

REFUSED = [
    ("scf.for %j = $n to $n step %c0 {}", "a positive step, not 0"),
    ("scf.if $flag -> (i32) { scf.yield $i : i32 }", "needs an else"),
    ("scf.if $flag -> (i32) { scf.yield $x : f32 } else { scf.yield $i : i32 }", "(i32), but a region yields (f32)"),
    ('"scf.if"($flag) ({^entry(%j: index): scf.yield}, {}) : (i1) -> ()', "takes no block arguments"),
    ("scf.yield", "must be the last"),
    ("func.call @absent() : () -> ()", "'@absent' could not be found"),
    ("func.func private @inner()", "must be directly in the module"),
    ("arith.constant dense<1> : tensor<2xi32>", "not supported on tensor<2xi32>"),
    (f"arith.constant {1 << 64} : index", "does not fit in 64 bits"),
    ('"arith.cmpi"($i, $i) <{predicate = 10}> : (i32, i32) -> i1', "predicate to be 0 to 9"),
    ('"arith.cmpf"($x, $x) <{predicate = -1}> : (f32, f32) -> i1', "predicate to be 0 to 15"),
    ("arith.index_castui $i : i32 to i64", "between index and an integer type"),
    ("arith.addf $i, $i : i32", "cannot take i32"),
]


@pytest.mark.parametrize(("case", "message"), REFUSED)
def test_refused(case, message):
    assert_refused(case, message)


@pytest.mark.parametrize(
    ("second_line", "message"),
    [
        ("func.func private @first()", "redefines @first"),
        ("%c0 = arith.constant 0 : index", "not supported directly in a module"),
        ("func.func private @f() -> i32 attributes {pto.entry}", "is an entry, so it must return nothing"),
        ('func.func private @f() attributes {pto.kernel_kind = "cube"}', "to be a #pto.kernel_kind"),
        ("func.func @f() { pto.barrier <PIPE_V> }", "must end with a return"),
        ("func.func @f() { return ^next: return }", "has several blocks"),
    ],
)
def test_refused_in_a_module(second_line, message):
    error = error_of(f"func.func private @first()\n{second_line}")
    assert message in error.message
    assert error.position.line == 2


def test_an_attribute_without_meaning_draws_a_warning():
    text, _ = kernel("tabs t -> t {note = 1, front_end.note = 2}")
    compilation = Compilation(Source("test.pto", text), Options(level="level3"))
    assert "TABS(" in compilation.run(dump=print)
    assert [(each.severity, each.message, each.position.line) for each in compilation.diagnostics] == [
        ("warning", "'pto.tabs' op ignores the attribute 'note'", 2)
    ]
