from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass


class StructureControlFlow(ModulePass):
    name = "pto-structure-control-flow"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        pass
