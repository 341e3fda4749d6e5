"""Mutates valid kernels, and takes them through the commands under varied flags."""

import gc
from functools import partial
from io import StringIO
from pathlib import Path
from random import Random

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from fuzz.findings import Findings
from fuzz.restructuring import Restructurer
from fuzz.seeds import Seeds
from ptoas.cli import main
from ptoas.cli.request import options_from
from ptoas.dialects.pto.allocations import AllocOp
from ptoas.dialects.pto.base import arch_of
from ptoas.dialects.pto.dtypes import is_scalar
from ptoas.dialects.pto.target import Arch
from ptoas.dialects.verify import verify_module
from ptoas.passes import PASSES
from ptoas.pipeline import Compilation
from ptoas.running import runner
from ptoas.sim.arguments import Argument
from ptoas.sim.launch import Settings
from ptoas.text.printer import print_module
from ptoas.text.source import Source

_SYNC = ("", "--enable-insert-sync", "--enable-insert-sync -O2", "--enable-inject-barrier-all-sync")
_FEW_IDS = "--enable-graph-sync-solver --graph-sync-solver-event-id-max=1"
_EXTRAS = ("--plan-memory-impl=compact", "--disable-infer-layout", "--remarks")
_LINX_EXTRAS = ("", "", "--linx-pes=4", "--linx-no-last-use", "--dump-tile-liveness")


class KernelFuzzer:
    def __init__(self, seeds: Seeds, findings: Findings, random: Random, scratch: Path) -> None:
        self._seeds, self._findings, self._random, self._path = seeds, findings, random, scratch / "kernel.pto"

    def step(self) -> None:
        module = self._seeds.kernel()
        for _ in range(self._random.choice((2, 4, 6, 12))):
            Restructurer(mutant := module.clone(), self._seeds, self._random).mutate()
            if self._is_valid(mutant):
                module = mutant
        self._path.write_text(text := print_module(module, generic=True))
        functions = [op for op in module.walk() if isinstance(op, FuncOp) and op.body.blocks]
        for command in self._random.choices(("", "check", "report", "opt", "run"), (4, 1, 1, 1, 5), k=3):
            flags = self._flags(module, may_be_linx=command in ("", "run"))
            if command == "run" and functions:
                entry, seed = self._random.choice(functions), self._random.randrange(1000)
                note = f"run {' '.join(flags)} --entry {entry.sym_name.data}, with the arguments of seed {seed}"
                is_taken = self._findings.passes(text.encode, partial(simulate, text, flags, entry, seed), note)
            else:
                words = self._command(command, flags)
                is_taken = self._findings.passes(text.encode, partial(main, words), " ".join(words))
            if not is_taken and self._random.random() < 0.5:
                break
        # The simulator's memories hang in cycles, and are too few objects to start a collection.
        gc.unfreeze()
        if self._random.random() < 0.05:
            gc.collect()

    def _is_valid(self, module: ModuleOp) -> bool:
        def verify() -> None:
            verify_module(module)

        return self._findings.passes(lambda: print_module(module, generic=True).encode(), verify, "opt")

    def _flags(self, module: ModuleOp, *, may_be_linx: bool) -> list[str]:
        random, is_a5 = self._random, arch_of(module) is Arch.A5
        is_vpto = any(type(op).__module__.startswith("ptoas.dialects.vpto") for op in module.walk())
        backend = (
            "vpto" if is_vpto else random.choice(("emitc", "emitc", *["linx"] * may_be_linx, *["vpto"] * 3 * is_a5))
        )
        has_addresses = any(isinstance(op, AllocOp) and op.addr for op in module.walk())
        levels = ("--pto-level=level3",) * 2 if has_addresses else ("--pto-level=level2", "--pto-level=level1")
        flags = [f"--pto-backend={backend}", random.choice((*levels * 2, "--pto-level=level2 --allow-fixed-addresses"))]
        if backend == "linx":
            flags.append(random.choice(_LINX_EXTRAS))
        else:
            flags.append(random.choice((*_SYNC * 2, _FEW_IDS, *["--enable-bufid_sync"] * is_a5)))
            flags += [each for each in (*_EXTRAS, *["--enable-op-fusion"] * is_a5) if random.random() < 0.25]
        return " ".join(flags).split()

    def _command(self, command: str, flags: list[str]) -> list[str]:
        path, random = str(self._path), self._random
        if command == "opt":
            return ["opt", path, "-p", ",".join(random.sample(list(PASSES), random.randint(1, 3)))]
        if command == "report":
            return ["report", path, *flags, "-o", f"{path}.html", "--trace", f"{path}.json"]
        if command == "check":
            return ["check", path, *flags]
        output = ["--emit-vpto"] * ("--pto-backend=vpto" in flags)
        return [path, *flags, *(["--emit-pto-ir"] if random.random() < 0.1 else output)]


def simulate(text: str, flags: list[str], entry: FuncOp, seed: int) -> None:
    random, compilation = Random(seed), Compilation(Source("kernel.pto", text), options_from(flags))
    numbers = (0, 1, 1, 2, 4, 16, 64, -1, 127, (1 << 31) - 1)
    data = random.choice((None, None, bytes(1 << 18), random.randbytes(1 << 18), bytes(100)))
    arguments: list[Argument] = [
        random.choice(numbers) if is_scalar(each.type) else None if data is None else bytearray(data)
        for each in entry.args
    ]
    launch = runner(compilation, entry.sym_name.data)
    races = compilation.backend != "linx" and random.random() < 0.5
    launch(arguments, Settings(random.choice((1, 1, 2)), compilation.backend, races, StringIO()))
