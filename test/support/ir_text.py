"""Writes the text of random functions, and keeps track of the values in scope."""

from contextlib import contextmanager
from itertools import count

from hypothesis import strategies as st


class FunctionText:
    def __init__(self, draw, parameters):
        self._draw, self._parameters = draw, parameters
        self._numbers = count()
        self._constants, self._lines = {}, []
        self.scope = dict(parameters)
        """The type of each value that later ops may pick."""
        self.depth = 0

    def pick(self, *choices):
        return choices[self.number(0, len(choices) - 1)]

    def number(self, low, high):
        return self._draw(st.integers(low, high))

    def in_scope(self, value_type):
        """Latest first."""
        return [name for name, found in reversed(self.scope.items()) if found == value_type]

    def fresh_name(self):
        return f"%v{next(self._numbers)}"

    def constant(self, number, value_type="index"):
        return self._constants.setdefault(f"{number} : {value_type}", self.fresh_name())

    def write(self, line):
        self._lines.append("  " * (self.depth + 1) + line)

    def define(self, op, offer_as=None):
        name = self.fresh_name()
        self.write(f"{name} = {op}")
        if offer_as:
            self.scope[name] = offer_as
        return name

    def loop(self, bounds, counter_type, initial, types, body):
        """`body` takes the carried values and gives those for the next iteration."""
        counter, carried = self.fresh_name(), [self.fresh_name() for _ in types]
        header = "scf.for {} = {} to {} step {}".format(counter, *bounds)
        if types:
            header += f" iter_args({', '.join(map(' = '.join, zip(carried, initial, strict=True)))})"
        with self._op_with_regions(header, types, "" if counter_type == "index" else f" : {counter_type}"):
            arguments = dict(zip(carried, types, strict=True)) | {counter: counter_type}
            self._region(arguments, types, lambda: body(carried))

    def branch(self, condition, types, arm):
        """`arm` gives the values to yield."""
        with self._op_with_regions(f"scf.if {condition}", types):
            self._region({}, types, arm)
            if types or self.pick(False, True):
                self.write("} else {")
                self._region({}, types, arm)

    def text(self, name):
        parameters = ", ".join(map(": ".join, self._parameters.items()))
        constants = [f"  {value} = arith.constant {literal}" for literal, value in self._constants.items()]
        return "\n".join([f"func.func {name}({parameters}) {{", *constants, *self._lines, "  return", "}", ""])

    @contextmanager
    def _op_with_regions(self, header, types, suffix=""):
        results = [self.fresh_name() for _ in types]
        if types:
            header = f"{', '.join(results)} = {header} -> ({', '.join(types)})"
        self.write(f"{header}{suffix} {{")
        yield
        self.write("}")
        self.scope.update(zip(results, types, strict=True))

    def _region(self, arguments, types, fill):
        outer = self.scope
        self.scope, self.depth = outer | arguments, self.depth + 1
        yielded = fill()
        if types:
            self.write(f"scf.yield {', '.join(yielded)} : {', '.join(types)}")
        self.scope, self.depth = outer, self.depth - 1
