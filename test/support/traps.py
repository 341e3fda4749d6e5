"""Random control flow around one wait that nothing sets, so that a kernel is right only if no run reaches it."""

from hypothesis import strategies as st

from support.interpreter import PREDICATES
from support.ir_text import FunctionText

TRAP = "pto.wait_flag[<PIPE_MTE2>, <PIPE_V>, <EVENT_ID0>]"
_STEPS = st.sampled_from(["then", "then", "else", "loop", "after a loop", "after a branch"])
_WITH_A_CONSTANT = ("addi", "subi", "addi", "subi", "muli", "remsi", "remsi", "remui", "andi", "xori", "divsi", "maxsi")


class _Function(FunctionText):
    def __init__(self, draw, integer):
        pointer, self._integer = "!pto.ptr<f32>", integer
        super().__init__(draw, {"%a": pointer, "%b": pointer, "%n": integer, "%m": integer})

    def _small(self, low=0):
        return self.constant(self.number(low, 4), self._integer)

    def _variable(self):
        known = self.in_scope(self._integer)
        return self.pick(known[0], known[0], *known)

    def _value(self):
        match self.pick("variable", "variable", "constant", "computed", "computed", "sum"):
            case "variable":
                return self._variable()
            case "constant":
                return self._small()
            case "computed":
                name, operand = self.pick(*_WITH_A_CONSTANT), self._small(1)
            case _:
                name, operand = self.pick("addi", "subi"), self._variable()
        return self.define(f"arith.{name} {self._variable()}, {operand} : {self._integer}", self._integer)

    def _condition(self):
        predicate = self.pick(*PREDICATES[:6], *PREDICATES)
        test = self.define(f"arith.cmpi {predicate}, {self._value()}, {self._value()} : {self._integer}")
        if self.number(0, 4):
            return test
        return self.define(f"arith.{self.pick('andi', 'ori', 'xori')} {test}, {self._condition()} : i1")

    def _loop(self, inside):
        def body(_carried):
            inside()
            return [self._value() for _ in types]

        types = [self._integer] * self.number(0, 2)
        end = self.pick("%n", "%m", self._small(), self.constant(14, self._integer))
        if self.pick(False, False, True):
            end = self.define(f"arith.subi {end}, {self._small()} : {self._integer}")
        bounds = [
            self.pick(self._small(), self._small(), "%m"),
            end,
            self.constant(self.pick(1, 1, 2, 3), self._integer),
        ]
        self.loop(bounds, self._integer, [self._small() for _ in types], types, body)

    def nest(self, steps):
        if not steps:
            self.write(TRAP)
            return
        match steps[0]:
            case "loop":
                self._loop(lambda: self.nest(steps[1:]))
            case "after a loop":
                self._loop(lambda: self.write("pto.barrier <PIPE_MTE2>"))
                self.nest(steps[1:])
            case "after a branch":
                self.branch(self._condition(), [self._integer], lambda: [self._value()])
                self.nest(steps[1:])
            case arm:
                self.write(f"scf.if {self._condition()} {{" + "} else {" * (arm == "else"))
                outer = dict(self.scope)
                self.nest(steps[1:])
                self.scope = outer
                self.write("}")


@st.composite
def traps(draw, steps=None):
    """The text of `@kernel`, which takes two pointers and two integers. The steps lead to the trap."""
    function = _Function(draw, draw(st.sampled_from(["index", "index", "i32"])))
    function.nest(steps or draw(st.lists(_STEPS, min_size=3, max_size=6)))
    return function.text("@kernel")
