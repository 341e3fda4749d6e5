"""Random graphs of blocks do the same before and after `pto-structure-control-flow`, under xDSL's interpreter."""

import operator
import random
from contextlib import suppress

from hypothesis import given, seed, settings
from hypothesis import strategies as st
from xdsl.dialects import arith, cf, func, scf
from xdsl.interpreter import (
    Interpreter,
    InterpreterFunctions,
    ReturnedValues,
    Successor,
    impl,
    impl_external,
    impl_terminator,
    register_impls,
)
from xdsl.interpreters.cf import CfFunctions
from xdsl.interpreters.func import FuncFunctions

from support.compiling import compile_text, error_of, parse
from support.interpreter import PREDICATES

PASS = {"passes": "pto-structure-control-flow", "emit_ir": True}
MOST_STEPS = 60


class OutOfSteps(Exception):
    pass


@register_impls
class Visits(InterpreterFunctions):
    """Records each call of @visit and answers it at random. Also runs the ops that xDSL does not, or not on ints."""

    def __init__(self, answers):
        self.seen = []
        self._answers = random.Random(answers)

    @impl_external("visit")
    def visit(self, interpreter, op, args):
        if len(self.seen) == MOST_STEPS:
            raise OutOfSteps
        self.seen.append(args)
        return (self._answers.randrange(100),)

    @impl(arith.ConstantOp)
    def constant(self, interpreter, op, args):
        return (abs(op.value.value.data),)  # A true i1 is -1 there.

    @impl(arith.AndIOp)
    def both(self, interpreter, op, args):
        return (args[0] & args[1],)

    @impl(arith.OrIOp)
    def either(self, interpreter, op, args):
        return (args[0] | args[1],)

    @impl(arith.XOrIOp)
    def differ(self, interpreter, op, args):
        return (args[0] ^ args[1],)

    @impl(arith.CmpiOp)
    def compare(self, interpreter, op, args):
        return ({"eq": operator.eq, "slt": operator.lt}[PREDICATES[op.predicate.value.data]](*args),)

    @impl_terminator(cf.SwitchOp)
    def switch(self, interpreter, op, args):
        cases = dict(zip(op.case_values.get_values(), zip(op.case_blocks, op.case_operand, strict=True), strict=True))
        block, operands = cases.get(args[0], (op.default_block, op.default_operands))
        return Successor(block, interpreter.get_values(operands)), ()

    @impl(scf.IfOp)
    def branch(self, interpreter, op, args):
        region = op.true_region if args[0] else op.false_region
        return interpreter.run_ssacfg_region(region, ()) if region.blocks else ()

    @impl(scf.WhileOp)
    def loop(self, interpreter, op, args):
        for _ in range(MOST_STEPS + 1):
            goes_on, *passed = interpreter.run_ssacfg_region(op.before_region, args)
            if not goes_on:
                return tuple(passed)
            args = interpreter.run_ssacfg_region(op.after_region, tuple(passed))
        raise AssertionError("an iteration ran no block")

    @impl_terminator(scf.YieldOp)
    def end(self, interpreter, op, args):
        return ReturnedValues(args), ()

    @impl_terminator(scf.ConditionOp)
    def test(self, interpreter, op, args):
        return ReturnedValues(args), ()


def run(module, answers):
    interpreter, visits = Interpreter(module), Visits(answers)
    for functions in (CfFunctions(), FuncFunctions(), visits):
        interpreter.register_implementations(functions)
    with suppress(OutOfSteps):
        visits.seen.append(interpreter.call_op("f", (7,)))
    return visits.seen


def reached(successors, without=None):
    found = [0] * (without != 0)
    for block in found:
        found += (other for other in dict.fromkeys(successors[block]) if other not in found and other != without)
    return found


def random_function(rng, count, forward):
    """Each block reads values of any block that dominates it. `forward` is the share of edges that cannot loop."""
    successors = [
        [
            rng.randrange(block + 1 if rng.random() < forward else 1, count)
            for _ in range(rng.choice([0] * (block > 1) + [1, 1, 2, 2, 2, 2, 3]))
        ]
        if block < count - 1
        else []
        for block in range(count)
    ]
    order = reached(successors)
    arguments = [[f"%a{block}x{n}" for n in range(rng.randrange(3) if block else 1)] for block in range(count)]
    without = {block: reached(successors, block) for block in order}
    lines = ["func.func private @visit(i32, i32, i32) -> i32", "func.func @f(%a0x0: i32) -> i32 {"]
    lines += (f"%c{n} = arith.constant {n} : i32" for n in range(max(count, 4)))
    for block in order + [block for block in range(count) if block not in order]:
        dominators = [other for other in order if block in order and block not in without[other] and other != block]
        known = ["%c0", *arguments[block], *(x for other in dominators for x in (f"%v{other}", *arguments[other]))]
        lines += [f"^b{block}({', '.join(f'{name}: i32' for name in arguments[block])}):"] * (block != 0)
        read = ", ".join(rng.choices(known, k=2))
        lines.append(f"%v{block} = func.call @visit(%c{block}, {read}) : (i32, i32, i32) -> i32")
        known.append(f"%v{block}")
        ways = []
        for target in successors[block]:
            passed = rng.choices(known, k=len(arguments[target]))
            ways.append(f"^b{target}" + f"({', '.join(passed)} : {', '.join(['i32'] * len(passed))})" * bool(passed))
        lines += terminator(block, ways, rng.choice(known))
    return "\n".join([*lines, "}"])


def terminator(block, ways, result):
    bits = f"%bits{block} = arith.andi %v{block}, %c3 : i32"
    match ways:
        case []:
            return [f"return {result} : i32"]
        case [only]:
            return [f"cf.br {only}"]
        case [yes, no]:
            test = f"%is{block} = arith.cmpi slt, %bits{block}, %c2 : i32"
            return [bits, test, f"cf.cond_br %is{block}, {yes}, {no}"]
    return [bits, "cf.switch %bits{} : i32, [default: {}, 0: {}, 2: {}]".format(block, *ways)]


def assert_structured_alike(text):
    # Reading the output again shows that each value is in scope where it is used.
    before, after = parse(text), parse(compile_text(text, **PASS))
    assert not any(op.successors for op in after.walk())
    calls = [op for op in after.walk() if isinstance(op, func.CallOp)]
    assert len({call.arguments[0] for call in calls}) == len(calls), "a block was copied"
    for answers in range(6):
        assert run(after, answers) == run(before, answers)


@seed(3)
@settings(max_examples=80, deadline=None, database=None)
@given(st.integers(0, 1 << 32), st.integers(2, 10), st.sampled_from([0.3, 0.7, 0.85, 1]))
def test_any_graph_does_the_same(graph, count, forward):
    assert_structured_alike(random_function(random.Random(graph), count, forward))


def test_a_long_chain_of_early_returns_does_not_nest_too_deep_to_read():
    lines = ["func.func private @visit(i32, i32, i32) -> i32", "func.func @f(%x: i32) -> i32 {", "cf.br ^b0"]
    for n in range(80):
        lines += [
            f"^b{n}: %c{n} = arith.constant {n} : i32",
            f"%v{n} = func.call @visit(%c{n}, %c0, {f'%v{n - 1}' if n else '%x'}) : (i32, i32, i32) -> i32",
            f"%is{n} = arith.cmpi eq, %v{n}, %c{n} : i32",
            f"cf.cond_br %is{n}, ^out(%v{n} : i32), ^b{n + 1}",
        ]
    assert_structured_alike("\n".join([*lines, "^b80: return %x : i32", "^out(%r: i32): return %r : i32 }"]))


def test_a_view_that_only_some_paths_can_make_is_refused():
    view = "!pto.tensor_view<?xf32>"
    error = error_of(f"""func.func private @size() -> index
    func.func @f(%c: i1, %d: i1, %p: !pto.ptr<f32>, %other: {view}) {{
      cf.cond_br %c, ^test, ^join(%other : {view})
    ^test: cf.cond_br %d, ^out, ^make
    ^make: %n = func.call @size() : () -> index
      %own = pto.make_tensor_view %p, shape = [%n], strides = [%n] : {view}
      cf.br ^join(%own : {view})
    ^join(%view: {view}): pto.cmo.cacheinvalid %view single_cache_line : {view}
      return
    ^out: return
    }}""")
    assert "on only some of the paths" in error.message
    assert error.position.line == 6


def test_loops_that_nest_too_deep_are_refused():
    heads = [f"^head{n}: cf.br ^head{n + 1}" for n in range(70)]
    latches = [f"^latch{n + 1}: cf.cond_br %c, ^head{n}, ^latch{n}" for n in range(70)]
    ends = ["^head70: cf.br ^latch70", "^latch0: return }"]
    assert (
        "nested more than"
        in error_of("\n".join(["func.func @f(%c: i1) { cf.br ^head0", *heads, *latches, *ends])).message
    )
