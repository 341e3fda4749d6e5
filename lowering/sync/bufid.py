from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass


class InsertBufIdSync(ModulePass):
    name = "pto-insert-bufid-sync"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        pass
