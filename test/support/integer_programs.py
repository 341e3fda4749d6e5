"""Random functions of integer arithmetic, loops and branches, with values at the ends of their types."""

from hypothesis import strategies as st

from support.interpreter import PREDICATES, signed
from support.ir_text import FunctionText

WIDTHS = {"index": 64, "i8": 8, "i32": 32, "i64": 64, "i1": 1}
_WITH_CONSTANT = ("addi", "subi", "muli", "divsi", "divui", "remsi", "remui", "andi", "shli", "maxsi", "minsi")
_WITH_VARIABLE = ("addi", "addi", "subi", "subi", "muli", "maxsi", "minsi", "andi", "xori", "minui")


def _numbers(width):
    top = 1 << (width - 1)
    extremes = st.sampled_from([top - 1, top - 2, -top, 1 - top, top // 2, 127, 128, 255, 256, 2**31, 2**32 - 1])
    return st.one_of(st.integers(-4, 8), extremes).map(lambda number: signed(number, width))


ARGUMENTS = st.tuples(*map(_numbers, WIDTHS.values()))
"""For the parameters after the pointer."""


class _Function(FunctionText):
    def __init__(self, draw):
        super().__init__(draw, {"%out": "!pto.ptr<i64>"} | {f"%{each}_argument": each for each in WIDTHS})

    def block(self):
        for _ in range(self.number(1, 3)):
            nested = (self.random_loop, self.random_branch) if self.depth < 2 else ()
            self.pick(self.store_chain, self.store_chain, *nested)()

    def store_chain(self):
        """Stores the last of some values that build on each other."""
        value = self._variable(self.pick(*WIDTHS))
        for _ in range(self.number(1, 6)):
            value = self.pick(*[self._with_constant] * 3, self._with_variable, self._cast, self._choice)(value)
        if self.scope[value] != "i64":
            value = self._cast(value, "i64")
        self.write(f"pto.store_scalar {value}, %out[{self.constant(0)}] : !pto.ptr<i64>, i64")

    def random_loop(self):
        integer = self.pick("index", "i32", "i8")
        lower = self.pick(self._variable, self._literal)(integer)
        # The end may wrap, but is never far above the start.
        span = self._binary("andi", self._variable(integer), self.constant(7, integer))
        upper = self._binary("addi", lower, self.pick(span, self.constant(self.number(0, 5), integer)), integer)
        some_step = self._binary("maxsi", span, self.constant(1, integer))
        step = self.pick(self.constant(self.number(1, 3), integer), some_step)
        self.loop((lower, upper, step), integer, [self._variable(integer)], [integer], lambda _: self._yields(integer))

    def random_branch(self):
        integer = self.pick(*WIDTHS)
        self.branch(self._comparison(self._variable(integer)), [integer], lambda: self._yields(integer))

    def _yields(self, integer):
        self.block()
        return [self._variable(integer)]

    def _variable(self, integer):
        return self.pick(*self.in_scope(integer)[:4])

    def _literal(self, integer):
        return self.constant(self._draw(_numbers(WIDTHS[integer])), integer)

    def _operand(self, integer):
        return self.pick(self._variable, self._literal)(integer)

    def _binary(self, name, lhs, rhs, integer=None):
        integer = integer or self.scope[lhs]
        return self.define(f"arith.{name} {lhs}, {rhs} : {integer}", integer)

    def _with_constant(self, value):
        name, integer = self.pick(*_WITH_CONSTANT), self.scope[value]
        if integer == "i1" or name in ("addi", "subi", "muli", "andi", "maxsi", "minsi"):
            name = "addi" if integer == "i1" else name
            return self._binary(name, self.pick(value, value, self._literal(integer)), self._literal(integer), integer)
        return self._binary(name, value, self.constant(self.pick(2, 3, 4, 1, 7), integer))

    def _with_variable(self, value):
        return self._binary(self.pick(*_WITH_VARIABLE), value, self._variable(self.scope[value]))

    def _comparison(self, value):
        integer = self.scope[value]
        return self.define(f"arith.cmpi {self.pick(*PREDICATES)}, {value}, {self._operand(integer)} : {integer}", "i1")

    def _choice(self, value):
        condition, integer = self._comparison(value), self.scope[value]
        return self.define(f"arith.select {condition}, {value}, {self._operand(integer)} : {integer}", integer)

    def _cast(self, value, target=None):
        source = self.scope[value]
        target = target or self.pick(*(each for each in WIDTHS if each != source))
        if "index" in (source, target):
            name = self.pick("index_cast", "index_castui")
        else:
            name = "trunci" if WIDTHS[target] < WIDTHS[source] else self.pick("extsi", "extui")
        return self.define(f"arith.{name} {value} : {source} to {target}", target)


@st.composite
def integer_programs(draw):
    function = _Function(draw)
    function.block()
    return function.text("@kernel")
