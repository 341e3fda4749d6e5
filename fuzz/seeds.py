"""Small valid kernels, cut out of the files in some folders."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from random import Random

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Operation
from xdsl.traits import IsTerminator

from ptoas.dialects.diagnostics import CompileError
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
        if random.random() < 0.9:
            self._cut(module)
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
            wanted = set(effects[max(start - random.choice((2, 4, 8, 30)), 0) : start + 1])
            for op in reversed(ops):
                is_used = any(result.first_use for result in op.results) or op.has_trait(IsTerminator)
                if not is_used and wanted.isdisjoint(op.walk()):
                    remove(op)


def remove(op: Operation) -> None:
    op.detach()
    op.erase(safe_erase=False)


def _small_files(folder: Path, pattern: str) -> list[Path]:
    return sorted(path for path in folder.rglob(pattern) if path.stat().st_size <= _LARGEST_FILE)
