"""The call graph of a module."""

from collections.abc import Callable, Iterable
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Operation

from ptoas.dialects.diagnostics import CompileError, op_error
from ptoas.dialects.pto.base import functions_by_name
from ptoas.lowering.analysis.graphs import reached

_Held = TypeVar("_Held")


class CallGraph:
    def __init__(self, module: ModuleOp) -> None:
        self._by_name = functions_by_name(module)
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
        return reached(reached([function], self.callers), self.callees)

    def held_by_callers(self, held_by: Callable[[Operation], Iterable[_Held]]) -> dict[FuncOp, frozenset[_Held]]:
        """For each function, what the ops of its direct and indirect callers may hold while it runs."""
        held: dict[FuncOp, frozenset[_Held]] = dict.fromkeys(self.callees_first, frozenset())
        for function in reversed(self.callees_first):
            if callees := self.callees[function]:
                own = held[function].union(*map(held_by, function.walk()))
                held |= {callee: held[callee] | own for callee in callees}
        return held
