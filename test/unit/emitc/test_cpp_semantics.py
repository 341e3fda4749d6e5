"""Builds the C++ of random scalar programs, runs it, and compares it with MLIR's semantics computed here.

An integer is held as a signed Python int, so a true `i1` is -1.
"""

import ctypes
import math
import operator
import random
import shutil
import struct
import subprocess
from contextlib import suppress
from functools import partial

import pytest

from support.compiling import compile_text

BITS = {"i1": 1, "i8": 8, "i16": 16, "i32": 32, "i64": 64, "index": 64}
FLOATS = {"f32": ("f", "I"), "f64": ("d", "Q")}
TYPES = [*BITS, *FLOATS]
SAME_WIDTH = {"f32": "i32", "f64": "i64"}

HEADER = r"""
#include <cstdio>
#define AICORE
namespace pto {}
static void show(int64_t x) { std::printf("%lld ", (long long)x); }
static void show(double x) { x != x ? (void)std::printf("nan ") : show(__builtin_bit_cast(int64_t, x)); }
extern "C" {
void show_i1(bool x) { show(-(int64_t)x); }
void show_i8(int8_t x) { show((int64_t)x); }
void show_i16(int16_t x) { show((int64_t)x); }
void show_i32(int32_t x) { show((int64_t)x); }
void show_i64(int64_t x) { show(x); }
void show_index(int64_t x) { show(x); }
void show_f32(float x) { show((double)x); }
void show_f64(double x) { show(x); }
}
"""

# These are about the program, such as `x == x`, and not about its translation.
SILENCED = ["unused-parameter", "type-limits", "bool-compare", "tautological-compare", "div-by-zero", "overflow"]
SILENCED += ["shift-count-overflow", "shift-count-negative"]


class Undefined(Exception):
    """MLIR leaves the result open for these inputs."""


def defined(condition):
    if not condition:
        raise Undefined


def unsigned(x, kind):
    return x % (1 << BITS[kind])


def fitted(x, kind):
    if kind in FLOATS:
        return ctypes.c_float(x).value if kind == "f32" else x
    half = 1 << BITS[kind] - 1
    return (x + half) % (2 * half) - half


def float_bits(x, kind):
    return struct.unpack(FLOATS[kind][1], struct.pack(FLOATS[kind][0], x))[0]


def exact(function, kind, a, b):
    # The back end trusts an index not to overflow.
    defined(kind != "index" or fitted(function(a, b), kind) == function(a, b))
    return function(a, b)


def divided(function, kind, a, b):
    defined(b != 0 and fitted(a // b, kind) == a // b)
    return function(a, b)


def divided_unsigned(function, kind, a, b):
    defined(b != 0)
    return function(unsigned(a, kind), unsigned(b, kind))


def shifted(function, read, kind, a, b):
    defined(unsigned(b, kind) < BITS[kind])
    return function(read(a, kind), b)


def truncated_quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def float_quotient(kind, a, b):
    return a / b if b else a * math.copysign(math.inf, b)


def extreme(pick, kind, a, b):
    return math.nan if math.isnan(a) or math.isnan(b) else pick(a, b, key=lambda x: (x, math.copysign(1, x)))


def extreme_number(pick, kind, a, b):
    defined(a != 0 or b != 0)
    return b if math.isnan(a) else a if math.isnan(b) else pick(a, b)


INTEGER_OPS = {
    "addi": partial(exact, operator.add),
    "subi": partial(exact, operator.sub),
    "muli": partial(exact, operator.mul),
    "andi": partial(exact, operator.and_),
    "ori": partial(exact, operator.or_),
    "xori": partial(exact, operator.xor),
    "maxsi": partial(exact, max),
    "minsi": partial(exact, min),
    "maxui": lambda kind, a, b: max(unsigned(a, kind), unsigned(b, kind)),
    "minui": lambda kind, a, b: min(unsigned(a, kind), unsigned(b, kind)),
    "divsi": partial(divided, truncated_quotient),
    "remsi": partial(divided, lambda a, b: a - b * truncated_quotient(a, b)),
    "floordivsi": partial(divided, operator.floordiv),
    "ceildivsi": partial(divided, lambda a, b: -(-a // b)),
    "divui": partial(divided_unsigned, operator.floordiv),
    "remui": partial(divided_unsigned, operator.mod),
    "ceildivui": partial(divided_unsigned, lambda a, b: -(-a // b)),
    "shli": partial(shifted, operator.lshift, fitted),
    "shrsi": partial(shifted, operator.rshift, fitted),
    "shrui": partial(shifted, operator.rshift, unsigned),
}
FLOAT_OPS = {
    "addf": partial(exact, operator.add),
    "subf": partial(exact, operator.sub),
    "mulf": partial(exact, operator.mul),
    "divf": float_quotient,
    "maximumf": partial(extreme, max),
    "minimumf": partial(extreme, min),
    "maxnumf": partial(extreme_number, max),
    "minnumf": partial(extreme_number, min),
}
ORDERS = ["lt", "le", "gt", "ge"]
INTEGER_PREDICATES = ["eq", "ne", *(sign + order for sign in "su" for order in ORDERS)]
FLOAT_PREDICATES = ["false", "true", "ord", "uno", *(x + order for x in "ou" for order in ["eq", "ne", *ORDERS])]


def compare(predicate, kind, a, b):
    if kind in BITS:
        a, b = (unsigned(x, kind) if predicate[0] == "u" else x for x in (a, b))
        return getattr(operator, predicate[-2:])(a, b)
    unordered = math.isnan(a) or math.isnan(b)
    fixed = {"false": False, "true": True, "ord": not unordered, "uno": unordered}
    if predicate in fixed:
        return fixed[predicate]
    return predicate[0] == "u" if unordered else getattr(operator, predicate[1:])(a, b)


def to_float(x, target):
    # Rounds to odd first, so that a float is not rounded twice.
    excess = max(abs(x).bit_length() - 53, 0) if target == "f32" else 0
    return math.copysign((abs(x) >> excess | bool(abs(x) % (1 << excess))) << excess, x)


def to_integer(read, target, x):
    defined(math.isfinite(x) and read(int(x), target) == int(x))
    return int(x)


def reinterpreted(source, x):
    defined(not math.isnan(x))
    return float_bits(x, source)


def casts(source, target):
    """The ops that lead from one type to another, with their meaning."""
    same, zero_extended = (lambda x: x), partial(unsigned, kind=source)
    if source == target:
        return {}
    if source in FLOATS and target in FLOATS:
        return {"extf" if target == "f64" else "truncf": same}
    if "index" in (source, target):
        return {"index_cast": same, "index_castui": zero_extended} if {source, target} <= set(BITS) else {}
    if source in FLOATS:
        found = {"fptosi": partial(to_integer, fitted, target), "fptoui": partial(to_integer, unsigned, target)}
        return found | ({"bitcast": partial(reinterpreted, source)} if SAME_WIDTH[source] == target else {})
    if target in FLOATS:
        return {"sitofp": lambda x: to_float(x, target), "uitofp": lambda x: to_float(zero_extended(x), target)}
    return {"extsi": same, "extui": zero_extended} if BITS[source] < BITS[target] else {"trunci": same}


def sample(rng, kind):
    if kind in FLOATS:
        special = rng.choice([0.0, -0.0, 1.0, -0.5, math.inf, -math.inf, math.nan, 1e-40, 3e38])
        return fitted(rng.choice([special, rng.uniform(-2, 2), rng.uniform(0, 200)]), kind)
    edge = (1 << rng.choice([6, 7, 15, 30, 31, 32, 63])) * rng.choice([1, -1]) - rng.randrange(2)
    return fitted(rng.choice([rng.randint(-9, 9), rng.randint(1, 7), edge, rng.getrandbits(rng.randint(1, 64))]), kind)


class Program:
    """A random function, as text and as steps that update a dictionary of values."""

    def __init__(self, rng, name):
        self.rng, self.name, self.count = rng, name, 0
        self.lines, self.steps = [], []
        self.kinds = rng.sample(TYPES, rng.randint(1, 3))
        self.parameters = [(f"%p{number}", kind) for number, kind in enumerate(self.kinds * 2)]
        self.visible = list(self.parameters)
        for _ in range(3):
            self.show(rng.choice(self.kinds), 3)

    def text(self):
        parameters = ", ".join(f"{name}: {kind}" for name, kind in self.parameters)
        return "\n".join([f"func.func @{self.name}({parameters}) {{", *self.lines, "return", "}"])

    def run(self, arguments):
        values = {name: argument for (name, _), argument in zip(self.parameters, arguments, strict=True)}
        values["shown"] = []
        run_steps(self.steps, values)
        return values["shown"]

    def fresh(self):
        self.count += 1
        return f"%n{self.count}" if self.rng.random() < 0.15 else f"%{self.count}"

    def show(self, kind, depth):
        value = self.value(kind, depth)
        self.lines.append(f"func.call @show_{kind}({value}) : ({kind}) -> ()")
        self.steps.append(lambda values: values["shown"].append(shown(values[value])))

    def op(self, kind, text, meaning, *operands):
        name = self.fresh()
        self.lines.append(f"{name} = arith.{text}")
        self.steps.append(lambda values: values.update({name: fitted(meaning(*map(values.get, operands)), kind)}))
        self.visible.append((name, kind))
        return name

    def constant(self, kind, x):
        literal = hex(float_bits(x, kind)) if kind in FLOATS else x
        return self.op(kind, f"constant {literal} : {kind}", lambda: x)

    def value(self, kind, depth):
        if depth > 0 and self.rng.random() < 0.9:
            makers = [self.binary] * 7 + [self.cast] * 3 + [self.select, self.branch, self.loop, self.while_loop]
            makers += [self.comparison] * 16 * (kind == "i1") + [self.negation] * (kind in FLOATS)
            return self.rng.choice(makers)(kind, depth - 1)
        known = [name for name, each in self.visible if each == kind]
        if known and self.rng.random() < 0.65:
            return self.rng.choice([self.rng.choice(known), known[0], known[-1]])
        return self.constant(kind, sample(self.rng, kind))

    def binary(self, kind, depth):
        ops = FLOAT_OPS if kind in FLOATS else INTEGER_OPS
        name = self.rng.choice(list(ops))
        a, b = self.value(kind, depth), self.value(kind, depth)
        if name.startswith("sh"):
            mask = self.constant(kind, BITS[kind] - 1)
            b = self.op(kind, f"andi {b}, {mask} : {kind}", operator.and_, b, mask)
        return self.op(kind, f"{name} {a}, {b} : {kind}", partial(ops[name], kind), a, b)

    def negation(self, kind, depth):
        a = self.value(kind, depth)
        return self.op(kind, f"negf {a} : {kind}", operator.neg, a)

    def comparison(self, _, depth):
        kind = self.rng.choice(self.kinds)
        name, predicates = ("cmpf", FLOAT_PREDICATES) if kind in FLOATS else ("cmpi", INTEGER_PREDICATES)
        predicate, a, b = self.rng.choice(predicates), self.value(kind, depth), self.value(kind, depth)
        return self.op("i1", f"{name} {predicate}, {a}, {b} : {kind}", partial(compare, predicate, kind), a, b)

    def cast(self, kind, depth):
        possible = [source for source in TYPES if casts(source, kind)]
        source = self.rng.choice([each for each in self.kinds if each in possible] or possible)
        (name, meaning), a = self.rng.choice(list(casts(source, kind).items())), self.value(source, depth)
        return self.op(kind, f"{name} {a} : {source} to {kind}", meaning, a)

    def select(self, kind, depth):
        operands = self.value("i1", depth), self.value(kind, depth), self.value(kind, depth)
        return self.op(kind, f"select {', '.join(operands)} : {kind}", lambda c, a, b: a if c else b, *operands)

    def region(self, kind, depth, arguments, count):
        """Writes a region that yields `count` values, and gives the function that runs it."""
        outer = self.steps, self.visible
        self.steps, self.visible = [], [*((name, kind) for name in arguments), *self.visible]
        yielded = [self.value(kind, depth) for _ in range(count)]
        if arguments and self.rng.random() < 0.6:
            yielded[-1] = arguments[0]
        self.lines.append(f"scf.yield {', '.join(yielded)} : {', '.join([kind] * count)}")
        steps, (self.steps, self.visible) = self.steps, outer
        return lambda values: run_steps(steps, values) or [values[name] for name in yielded]

    def branch(self, kind, depth):
        condition, result = self.value("i1", depth), self.fresh()
        self.lines.append(f"{result} = scf.if {condition} -> {kind} {{")
        then = self.region(kind, depth, [], 1)
        self.lines.append("} else {")
        otherwise = self.region(kind, depth, [], 1)
        self.lines.append("}")
        self.steps.append(lambda values: values.update({result: (then if values[condition] else otherwise)(values)[0]}))
        return result

    def loop(self, kind, depth):
        initial = [self.value(kind, 0) for _ in range(self.rng.randint(2, 3))]
        carried, results = ([self.fresh() for _ in initial] for _ in range(2))
        low, step, mask = (self.constant("index", self.rng.randint(*ends)) for ends in ((-1, 1), (1, 2), (3, 5)))
        wide, counter = self.value("index", min(depth, 1)), self.fresh()
        high = self.op("index", f"andi {wide}, {mask} : index", operator.and_, wide, mask)
        pairs = ", ".join(f"{name} = {value}" for name, value in zip(carried, initial, strict=True))
        head = f"scf.for {counter} = {low} to {high} step {step} iter_args({pairs})"
        self.lines.append(f"{', '.join(results)} = {head} -> ({', '.join([kind] * len(initial))}) {{")
        self.visible.append((counter, "index"))
        body = self.region(kind, depth, carried, len(carried))
        self.visible.pop()
        self.lines.append("}")

        def run(values):
            current = [values[name] for name in initial]
            for number in range(values[low], values[high], values[step]):
                values[counter] = number
                values.update(zip(carried, current, strict=True))
                current = body(values)
            values.update(zip(results, current, strict=True))

        self.steps.append(run)
        self.visible += [(name, kind) for name in results]
        return self.rng.choice(results)

    def while_loop(self, kind, depth):
        """Its condition passes on a mix of its variables, in any order, and of new values."""
        initial = [self.value(kind, 0) for _ in range(2)]
        before, after, results = ([self.fresh() for _ in range(count)] for count in (3, 4, 4))
        trips, zero, one = (self.constant("index", x) for x in (self.rng.randrange(4), 0, 1))
        pairs = ", ".join(f"{name} = {value}" for name, value in zip(before, [trips, *initial], strict=True))
        carried_types, passed_types = (", ".join(["index", *[kind] * count]) for count in (2, 3))
        self.lines.append(f"{', '.join(results)} = scf.while ({pairs}) : ({carried_types}) -> ({passed_types}) {{")
        outer = self.steps, self.visible
        self.steps, self.visible = [], [*((name, kind) for name in before[1:]), *self.visible]
        goes_on = self.op("i1", f"cmpi sgt, {before[0]}, {zero} : index", operator.gt, before[0], zero)
        left = self.op("index", f"subi {before[0]}, {one} : index", operator.sub, before[0], one)
        passed = [left, *(self.rng.choice([*before[1:], self.value(kind, depth)]) for _ in range(3))]
        self.lines.append(f"scf.condition({goes_on}) {', '.join(passed)} : {passed_types}")
        test, (self.steps, self.visible) = self.steps, outer
        self.lines.append(f"}} do {{ ^body({after[0]}: index, {', '.join(f'{name}: {kind}' for name in after[1:])}):")
        body = self.region(kind, depth, after[1:], 2)
        self.lines[-1] = self.lines[-1].replace("yield ", f"yield {after[0]}, ").replace(": ", ": index, ") + " }"

        def run(values):
            values.update(zip(before, [values[name] for name in (trips, *initial)], strict=True))
            while not run_steps(test, values) and values[goes_on]:
                values.update(zip(after, [values[name] for name in passed], strict=True))
                values.update(zip(before, [values[after[0]], *body(values)], strict=True))
            values.update(zip(results, [values[name] for name in passed], strict=True))

        self.steps.append(run)
        self.visible += [(name, kind) for name in results[1:]]
        return self.rng.choice(results[1:])


def run_steps(steps, values):
    for step in steps:
        step(values)


def shown(x):
    return str(x) if isinstance(x, int) else "nan" if math.isnan(x) else str(fitted(float_bits(x, "f64"), "i64"))


def cpp_argument(x, kind):
    if kind in FLOATS:
        cpp_type, bits = ("float", "uint32_t") if kind == "f32" else ("double", "uint64_t")
        return f"__builtin_bit_cast({cpp_type}, ({bits}){float_bits(x, kind)}u)"
    return f"(int64_t){unsigned(x, 'i64')}u"


def outputs_of(folder, functions, calls):
    """What each call shows."""
    declarations = [f"func.func private @show_{kind}({kind})" for kind in TYPES]
    main = "".join(f'  {call}; std::puts("");\n' for call in calls)
    (folder / "pto").mkdir()
    (folder / "pto/pto-inst.hpp").write_text(HEADER)
    (folder / "main.cpp").write_text(compile_text("\n".join(declarations + functions)) + f"int main() {{\n{main}}}\n")
    flags = ["-std=c++20", "-Wall", "-Wextra", "-Werror", "-fsanitize=undefined", "-fno-sanitize-recover=all"]
    for command in (["g++", *flags, *(f"-Wno-{name}" for name in SILENCED), "main.cpp", "-o", "main"], ["./main"]):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[:4000]
    return [line.split() for line in done.stdout.splitlines()]


needs_compiler = pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")


def check_random_programs(folder, seed, count):
    rng = random.Random(seed)
    cases = []
    for program in (Program(rng, f"program{number}") for number in range(count)):
        for _ in range(6):
            arguments = [sample(rng, kind) for _, kind in program.parameters]
            texts = [cpp_argument(x, kind) for x, (_, kind) in zip(arguments, program.parameters, strict=True)]
            with suppress(Undefined):
                cases.append((program, f"{program.name}({', '.join(texts)})", program.run(arguments)))
    programs = dict.fromkeys(program for program, _, _ in cases)
    assert len(programs) > count / 2
    outputs = outputs_of(folder, [program.text() for program in programs], [call for _, call, _ in cases])
    for (program, call, expected), output in zip(cases, outputs, strict=True):
        assert output == expected, f"{call}\n{program.text()}"


@needs_compiler
def test_random_programs_compute_what_mlir_does(tmp_path):
    check_random_programs(tmp_path, seed=0, count=300)


@needs_compiler
def test_literals_have_the_width_and_bits_of_their_type(tmp_path):
    function = """
    func.func @corners(%fraction: f32) {
      %big = arith.constant 1073741824 : index
      %four = arith.constant 4 : index
      %0 = arith.ori %big, %four : index
      %1 = arith.muli %0, %four : index
      func.call @show_index(%1) : (index) -> ()
      %2 = arith.maxui %big, %four : index
      %3 = arith.muli %2, %four : index
      func.call @show_index(%3) : (index) -> ()
      %4 = arith.fptosi %fraction : f32 to i1
      func.call @show_i1(%4) : (i1) -> ()
      %5 = arith.constant 0x15AE43FE : f32
      func.call @show_f32(%5) : (f32) -> ()
      return
    }"""
    (hard_to_round,) = struct.unpack("f", struct.pack("I", 0x15AE43FE))
    expected = [str((1 << 32) + 16), str(1 << 32), "0", shown(hard_to_round)]
    assert outputs_of(tmp_path, [function], ["corners(-0.5f)"]) == [expected]
