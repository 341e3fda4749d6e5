"""The top of the IR."""

import os
from pathlib import Path
from typing import Any, Self

from xdsl.dialects.builtin import ModuleOp

from ptoas.mlir import text
from ptoas.mlir.context import Context, Handle, Location, expect, location_of_new_op
from ptoas.mlir.operations import Block, Operation


class Module(Handle[ModuleOp]):
    """`ptoas.compile`, `ptoas.check` and `ptoas.run` take one as their kernel."""

    @classmethod
    def create(cls, loc: Location | None = None) -> Self:
        module = ModuleOp([])
        module.location = location_of_new_op(loc)
        return cls._of(module)

    @classmethod
    def parse(cls, asm: str | bytes, context: Context | None = None) -> Self:
        return cls._of(text.read(asm.decode() if isinstance(asm, bytes) else expect(asm, str, "the text"), "<text>"))

    @classmethod
    def parseFile(cls, path: str | os.PathLike[str], context: Context | None = None) -> Self:
        return cls._of(text.read(Path(path).read_text(encoding="utf-8"), os.fspath(path)))

    @property
    def operation(self) -> Any:
        return Operation.wrap(self.xdsl)

    @property
    def body(self) -> Block:
        return Block._of(self.xdsl.body.block)

    def __str__(self) -> str:
        return str(self.operation)
