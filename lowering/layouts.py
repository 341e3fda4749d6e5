from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass


class InferLayout(ModulePass):
    name = "pto-infer-layout"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        pass
