from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass


class InsertBarriers(ModulePass):
    name = "pto-insert-barriers"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        pass
