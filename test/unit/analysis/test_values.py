"""What the analysis says of integers, and what folding does with it, against concrete runs."""

from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xdsl.dialects import arith

from ptoas.lowering.analysis.linear import Range
from ptoas.lowering.analysis.values import Values
from support.compiling import compile_text, parse
from support.integer_programs import ARGUMENTS, integer_programs
from support.interpreter import Interpreter, Undefined, signed


class Run(Interpreter):
    """Records what the function stores."""

    def __init__(self, module):
        super().__init__(module)
        self.stored = []

    def execute_pto(self, op, operands):
        self.stored.append(operands[-1])
        return []

    def completes(self, numbers):
        try:
            self.call("kernel", [None, *numbers])
        except Undefined:
            return False
        return True


class CheckedRun(Run):
    """Holds each claim of the analysis against the values, whenever the function stores one."""

    def __init__(self, module, analysis):
        super().__init__(module)
        self._analysis = analysis

    def finished_loop(self, loop, count):
        assert contains(self._analysis.trips(loop).iterations, count)

    def execute_pto(self, op, operands):
        analysis, live = self._analysis, {value: self.values[value] for value in integers_defined_before(op)}
        for value, number in live.items():
            assert contains(analysis.range(value), number), value
            assert analysis.of(value).value in (None, number), value
            if isinstance(value.owner, arith.AddiOp) and not analysis.may_overflow(value.owner):
                assert number == sum(self.values[operand] for operand in value.owner.operands), value
        for lhs, rhs in combinations(live, 2):
            assert contains(analysis.difference(lhs, rhs), live[lhs] - live[rhs]), (lhs, rhs)
            if (gap := (analysis.of(lhs) - analysis.of(rhs)).with_remainders_paired()).range == (0, 0):
                assert signed(live[lhs] - live[rhs] - gap.constant, 64) == 0, (lhs, rhs)
        return super().execute_pto(op, operands)


def contains(bounds, number):
    return bounds.low <= number <= bounds.high


def integers_defined_before(op):
    """Those since the previous store, and the arguments of the block."""
    found = [argument for argument in op.parent.args if argument.type.name != "pto.ptr"]
    while (op := op.prev_op) and op.name != "pto.store_scalar":
        found += op.results
    return found


@settings(max_examples=60)
@given(integer_programs(), st.lists(ARGUMENTS, min_size=4, max_size=4))
def test_claims_hold_in_every_run(text, runs):
    module, analysis = parse(text), Values()
    for numbers in runs:
        CheckedRun(module, analysis).completes(numbers)


@settings(max_examples=60)
@given(integer_programs(), st.lists(ARGUMENTS, min_size=4, max_size=4))
def test_folding_keeps_what_is_stored(text, runs):
    module, folded = parse(text), parse(compile_text(text, passes="pto-simplify", emit_ir=True))
    for numbers in runs:
        before, after = Run(module), Run(folded)
        if before.completes(numbers):
            assert after.completes(numbers)
            assert after.stored == before.stored


def analyse(body):
    """The analysis of a function with this body, and its values by name."""
    module = parse(f"func.func @f(%n: index, %byte: i8, %word: i32, %flag: i1) {{\n{body}\nreturn\n}}")
    blocks = [block for op in module.walk() for region in op.regions for block in region.blocks]
    defined = [value for op in module.walk() for value in op.results] + [x for block in blocks for x in block.args]
    return Values(), {value.name_hint: value for value in defined}


@pytest.mark.parametrize(
    ("integer", "op", "lhs", "rhs", "expected"),
    [
        ("i8", "addi", 127, 1, -128),
        ("i8", "muli", 16, 17, 16),
        ("i32", "subi", -(2**31), 1, 2**31 - 1),
        ("i64", "shli", 3, 63, -(2**63)),
        ("index", "addi", 2**63 - 1, 2, 1 - 2**63),
        ("i32", "divsi", -7, 2, -3),
        ("i32", "remsi", -7, 2, -1),
        ("i32", "andi", -3, 7, 5),
        ("i1", "addi", 1, 1, 0),
        ("i8", "maxsi", 200, 3, 3),
    ],
)
def test_constants_fold_as_their_type_wraps(integer, op, lhs, rhs, expected):
    values, named = analyse(f"""
        %lhs = arith.constant {lhs} : {integer}
        %rhs = arith.constant {rhs} : {integer}
        %result = arith.{op} %lhs, %rhs : {integer}""")
    assert values.of(named["result"]).value == expected


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        ("arith.extui %byte : i8 to i32", Range(0, 255)),
        ("arith.extsi %byte : i8 to i32", Range(-128, 127)),
        ("arith.extui %flag : i1 to i32", Range(0, 1)),
        ("arith.extsi %flag : i1 to i32", Range(-1, 0)),
        ("arith.remsi %word, %three : i32", Range(-2, 2)),
        ("arith.andi %word, %three : i32", Range(0, 3)),
        ("arith.maxsi %word, %three : i32", Range(3, 2**31 - 1)),
        ("arith.addi %word, %three : i32", Range(-(2**31), 2**31 - 1)),
    ],
)
def test_ranges_are_tight(op, expected):
    values, named = analyse(f"%three = arith.constant 3 : i32\n%result = {op}")
    assert values.range(named["result"]) == expected


def test_a_loop_from_an_unknown_start_has_known_trips():
    values, named = analyse("""
        %three = arith.constant 3 : index
        %ten = arith.constant 10 : index
        %start = arith.index_cast %word : i32 to index
        %end = arith.addi %start, %ten : index
        scf.for %i = %start to %end step %three {
        }""")
    assert values.trips(named["i"].block.parent_op()).iterations == Range(4, 4)
    assert values.difference(named["i"], named["start"]) == Range(0, 9)


def test_a_while_is_a_loop_in_both_its_regions():
    values, named = analyse("""
        %last = scf.while (%tested = %word) : (i32) -> i32 {
          scf.condition(%flag) %tested : i32
        } do {
        ^body(%passed: i32):
          scf.yield %passed : i32
        }""")
    assert [values.of(named[name]).depth for name in ("tested", "passed", "last")] == [1, 1, 0]
