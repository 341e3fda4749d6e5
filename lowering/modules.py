from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass


class FlattenModules(ModulePass):
    name = "pto-flatten-modules"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        pass
