"""The call graph of a module."""

from graphlib import CycleError, TopologicalSorter

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import CallOp, FuncOp

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto.base import functions


class CallGraph:
    def __init__(self, module: ModuleOp) -> None:
        self._by_name = {function.sym_name.data: function for function in functions(module)}
        callees = {
            function: [self.callee(op) for op in function.walk() if isinstance(op, CallOp)]
            for function in self._by_name.values()
        }
        self.called = {callee for found in callees.values() for callee in found}
        try:
            self.callees_first = list(TopologicalSorter(callees).static_order())
        except CycleError as error:
            raise op_error(error.args[1][0], "calls itself, directly or not; recursion is not supported") from None

    def callee(self, call: CallOp) -> FuncOp:
        return self._by_name[call.callee.root_reference.data]
