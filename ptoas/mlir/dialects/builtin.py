"""`builtin.module`. As in MLIR, the names of `ir` are here too."""

from typing import Any

from ptoas.mlir import ir as _ir
from ptoas.mlir.builders import Ip, OpView, dialect_getattr, find_builder
from ptoas.mlir.context import Location
from ptoas.mlir.operations import Block


class ModuleOp(OpView):
    OPERATION_NAME = "builtin.module"

    def __init__(self, *, sym_name: object = None, loc: Location | None = None, ip: Ip = None) -> None:
        super().__init__(sym_name=sym_name, loc=loc, ip=ip)
        self.regions[0].blocks.append()

    @property
    def body(self) -> Block:
        return Block._of(self.xdsl.body.block)


def builder_or_ir_name(dialect: str, name: str) -> Any:
    return getattr(_ir, name) if name in _ir.__all__ else find_builder(dialect, name)


__getattr__ = dialect_getattr(globals(), builder_or_ir_name)
