"""Prints IR the way MLIR does, so that upstream's tools read it too."""

from collections.abc import Mapping
from io import StringIO

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.scf import ExecuteRegionOp
from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.printer import Printer

_SHORT_NAMES = {ModuleOp.name: "module", func.ReturnOp.name: "return"}


class PTOPrinter(Printer):
    def print_op(self, op: Operation) -> None:
        if self.print_generic_format or op.name not in _SHORT_NAMES:
            super().print_op(op)
        else:
            self.print_string(_SHORT_NAMES[op.name])
            op.print(self)

    def print_region(
        self,
        region: Region,
        print_entry_block_args: bool = True,
        print_empty_block: bool = True,
        print_block_terminators: bool = True,
    ) -> None:
        """xDSL leaves out an empty yield of `scf.execute_region`, which no parser puts back."""
        print_block_terminators |= isinstance(region.parent, ExecuteRegionOp)
        super().print_region(region, print_entry_block_args, print_empty_block, print_block_terminators)

    def print_attr_dict(self, attr_dict: Mapping[str, Attribute]) -> None:
        super().print_attr_dict(dict(sorted(attr_dict.items())))

    def print_ssa_value(self, value: SSAValue) -> str:
        """Keeps names apart even when one already ends like a suffix, as `%t_1` does."""
        if value not in self._ssa_values and (hint := value.name_hint):
            name = hint
            while name in self.ssa_names:
                self.ssa_names[hint] += 1
                name = f"{hint}_{self.ssa_names[hint]}"
            self.ssa_names[name] = 0
            self._ssa_values[value] = name
        return super().print_ssa_value(value)


def print_module(module: ModuleOp, *, generic: bool = False) -> str:
    stream = StringIO()
    PTOPrinter(stream, print_generic_format=generic).print_op(module)
    return stream.getvalue() + "\n"
