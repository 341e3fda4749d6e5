"""Small valid kernels, cut out of the files in some folders."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from random import Random

from xdsl.dialects.arith import ConstantOp
from xdsl.dialects.builtin import FunctionType, IndexType, IntegerAttr, ModuleOp
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import IsTerminator

from ptoas.dialects.diagnostics import CompileError
from ptoas.dialects.pto.allocations import AllocOp, AllocTileOp
from ptoas.dialects.pto.types import TileBufType
from ptoas.options import Options
from ptoas.pipeline import Compilation
from ptoas.text.source import Source

_LARGEST_FILE = 40_000
_KEPT = 12
_DRAWS_PER_FILE = 8


class Seeds:
    """Files are read as they are drawn, since reading all would take minutes."""

    def __init__(self, folders: Sequence[Path], random: Random) -> None:
        self._random = random
        self._groups = [group for folder in folders if (group := _small_files(folder, "*.pto"))]
        self._folders = folders
        self._modules: list[ModuleOp] = []

    def file(self, pattern: str) -> bytes | None:
        paths = _small_files(self._random.choice(self._folders), pattern)
        return self._random.choice(paths).read_bytes() if paths else None

    def kernel(self) -> ModuleOp:
        random = self._random
        while not self._modules or random.randrange(_DRAWS_PER_FILE) == 0:
            path = random.choice(random.choice(self._groups))
            for arch in random.sample(("a3", "a5"), 2):
                with suppress(CompileError):
                    module = Compilation(Source(path.name, path.read_text()), Options(arch)).verified()
                    self._modules = [*self._modules[-_KEPT:], module]
                    break
        module = random.choice(self._modules).clone()
        if random.random() < 0.97:
            self._cut(module)
        if random.random() < 0.7:
            _leave_tiles_to_the_planner(module)
        return module

    def _cut(self, module: ModuleOp) -> None:
        """Leaves one function or two, and in them a few ops with what those need."""
        random = self._random
        functions = [op for op in module.walk() if isinstance(op, FuncOp)]
        kept = random.sample(functions, min(len(functions), random.choice((1, 1, 2))))
        if not any(isinstance(op, CallOp) for function in kept for op in function.walk()):
            for function in (each for each in functions if each not in kept):
                remove(function)
        for function in kept:
            ops = list(function.body.walk())
            effects = [op for op in ops if not op.results and not op.regions]
            start = random.randrange(len(effects) + 1)
            wanted = set(effects[max(start - random.choice((0, 1, 2, 2, 4, 4, 8, 20)), 0) : start + 1])
            for op in reversed(ops):
                is_used = any(result.first_use for result in op.results) or op.has_trait(IsTerminator)
                if not is_used and wanted.isdisjoint(op.walk()):
                    remove(op)


def allocation(kind: TileBufType) -> list[Operation]:
    """The last op gives a tile."""
    tile = kind.data
    open_sizes = zip(("valid_row", "valid_col"), tile.shape, tile.valid_shape, strict=True)
    sizes = {name: ConstantOp(IntegerAttr(size, IndexType())) for name, size, valid in open_sizes if valid is None}
    return [*sizes.values(), AllocTileOp.make({name: each.result for name, each in sizes.items()}, [kind])]


def _leave_tiles_to_the_planner(module: ModuleOp) -> None:
    """Then a tile may change its size, and a function that took tiles can be launched."""
    ops = list(module.walk())
    has_calls = any(isinstance(op, CallOp) for op in ops)
    for op in ops:
        if isinstance(op, AllocOp):
            op.set_operands(op.named_operands() | {"addr": None})
        elif isinstance(op, FuncOp) and op.body.blocks and not has_calls:
            block = op.body.blocks[0]
            for parameter in block.args:
                if parameter.first_use and isinstance(parameter.type, TileBufType):
                    Rewriter.insert_op(made := allocation(parameter.type), InsertPoint.at_start(block))
                    parameter.replace_all_uses_with(made[-1].results[0])
                if not parameter.first_use:
                    block.erase_arg(parameter)
            op.function_type = FunctionType.from_lists(block.arg_types, op.function_type.outputs.data)


def remove(op: Operation) -> None:
    Rewriter.erase_op(op, safe_erase=False)


def _small_files(folder: Path, pattern: str) -> list[Path]:
    return sorted(path for path in folder.rglob(pattern) if path.stat().st_size <= _LARGEST_FILE)
