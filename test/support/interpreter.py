"""Runs integer arithmetic, loops, branches and calls on concrete values, as MLIR defines them."""

import itertools
import operator

from xdsl.dialects.builtin import IntegerType

PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")


class Undefined(Exception):
    """The run has no meaning, as after a division by zero."""


def width_of(value):
    return value.type.width.data if isinstance(value.type, IntegerType) else 64


def signed(number, width):
    half = 1 << (width - 1)
    return (number + half) % (2 * half) - half


def _quotient(lhs, rhs):
    if rhs == 0:
        raise Undefined
    return abs(lhs) // abs(rhs) * (1 if (lhs < 0) == (rhs < 0) else -1)


def _remainder(lhs, rhs):
    return lhs - _quotient(lhs, rhs) * rhs


_ON_SIGNED = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.divsi": _quotient,
    "arith.remsi": _remainder,
    "arith.andi": operator.and_,
    "arith.ori": operator.or_,
    "arith.xori": operator.xor,
    "arith.maxsi": max,
    "arith.minsi": min,
    "arith.select": lambda condition, if_true, if_false: if_true if condition else if_false,
    **dict.fromkeys(("arith.extsi", "arith.trunci", "arith.index_cast"), int),
}
_ON_UNSIGNED = {
    "arith.divui": _quotient,
    "arith.remui": _remainder,
    "arith.maxui": max,
    "arith.minui": min,
    "arith.shli": operator.lshift,
    "arith.shrui": operator.rshift,
    **dict.fromkeys(("arith.extui", "arith.index_castui"), int),
}


class Interpreter:
    """Integers are held as signed. A subclass gives meaning to the `pto` ops."""

    def __init__(self, module):
        self._functions = {op.sym_name.data: op for op in module.ops}
        self.values = {}
        self.iterations = {}
        """The current iteration of each running loop, outermost first, by a key for that one run of the loop."""

    def call(self, name, arguments):
        return self._run(self._functions[name].body.block, arguments)

    def execute_pto(self, op, operands):
        """The op's results."""
        raise NotImplementedError(op.name)

    def finished_loop(self, loop, count):
        """A hook for subclasses."""

    def run_ops(self, ops):
        for op in ops:
            results = self._execute(op, [self.values[operand] for operand in op.operands])
            self.values.update(zip(op.results, results, strict=True))

    def _run(self, block, arguments):
        self.values.update(zip(block.args, arguments, strict=True))
        *body, terminator = block.ops
        self.run_ops(body)
        return [self.values[operand] for operand in terminator.operands]

    def _execute(self, op, operands):
        match op.name:
            case "scf.for":
                return self._loop(op, *operands)
            case "scf.while":
                return self._while(op, operands)
            case "scf.if":
                region = op.true_region if operands[0] else op.false_region
                return self._run(region.block, []) if region.blocks else []
            case "func.call":
                return self.call(op.callee.root_reference.data, operands)
        if op.name.startswith("pto."):
            return self.execute_pto(op, operands)
        result = _arithmetic(op, operands)
        return [signed(result, width_of(op.results[0])) if isinstance(result, int) else result]

    def _loop(self, op, lower, upper, step, *carried):
        if step <= 0:
            raise Undefined
        outer, key, counters = self.iterations, object(), range(lower, upper, step)
        if counters and counters[-1] + step >= 1 << (width_of(op.step) - 1):
            raise Undefined
        for iteration, counter in enumerate(counters):
            self.iterations = outer | {key: iteration}
            carried = self._run(op.body.block, [counter, *carried])
        self.iterations = outer
        self.finished_loop(op, len(counters))
        return carried

    def _while(self, op, carried):
        outer, key = self.iterations, object()
        for iteration in itertools.count():
            self.iterations = outer | {key: iteration}
            goes_on, *passed = self._run(op.before_region.block, carried)
            if not goes_on:
                self.iterations = outer
                return passed
            carried = self._run(op.after_region.block, passed)


def _arithmetic(op, operands):
    if op.name == "arith.constant":
        return op.value.value.data
    if op.name in _ON_SIGNED:
        return _ON_SIGNED[op.name](*operands)
    width = width_of(op.operands[0])
    unsigned = [number % (1 << width) for number in operands]
    if op.name == "arith.cmpi":
        predicate = PREDICATES[op.predicate.value.data]
        return getattr(operator, predicate[-2:])(*(unsigned if predicate[0] == "u" else operands))
    if op.name in ("arith.shli", "arith.shrui") and unsigned[1] >= width:
        raise Undefined
    return _ON_UNSIGNED[op.name](*unsigned)
