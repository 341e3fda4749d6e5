"""The call graph of a module."""

from graphlib import CycleError, TopologicalSorter

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import CallOp, FuncOp

from ptoas.dialects.diagnostics import CompileError, op_error
from ptoas.dialects.pto.base import functions


class CallGraph:
    def __init__(self, module: ModuleOp) -> None:
        self._by_name = {function.sym_name.data: function for function in functions(module)}
        self.callees = {
            function: [self.callee(op) for op in function.walk() if isinstance(op, CallOp)]
            for function in self._by_name.values()
        }
        self.callers: dict[FuncOp, list[FuncOp]] = {function: [] for function in self.callees}
        for function, callees in self.callees.items():
            for callee in dict.fromkeys(callees):
                self.callers[callee].append(function)
        self.called = {function for function, callers in self.callers.items() if callers}
        try:
            self.callees_first = list(TopologicalSorter(self.callees).static_order())
        except CycleError as error:
            raise self._recursion_error(error.args[1][:0:-1]) from None

    def _recursion_error(self, cycle: list[FuncOp]) -> CompileError:
        """At the function of the cycle that comes first in the input."""
        members = set(cycle)
        start = cycle.index(next(function for function in self.callees if function in members))
        path = " -> ".join(f"@{function.sym_name.data}" for function in cycle[start:] + cycle[: start + 1])
        return op_error(cycle[start], f"calls itself ({path}), but recursive function calls are not supported")

    def callee(self, call: CallOp) -> FuncOp:
        return self._by_name[call.callee.root_reference.data]

    def joined_with(self, function: FuncOp) -> list[FuncOp]:
        """The functions that can run in one launch with this one: all that it or its callers reach."""
        return _reached(_reached([function], self.callers), self.callees)


def _reached(starts: list[FuncOp], edges: dict[FuncOp, list[FuncOp]]) -> list[FuncOp]:
    found, seen = list(starts), set(starts)
    for function in found:
        found += (new := [other for other in dict.fromkeys(edges[function]) if other not in seen])
        seen.update(new)
    return found
