"""Runs a kernel through one of the pipelines, and measures each stage."""

import cProfile
import gc
import re
import resource
import sys
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ptoas.bytecode.convert import to_bytecode, to_text
from ptoas.dialects.diagnostics import CompileError
from ptoas.lowering.proof.purposes import purposes_in
from ptoas.lowering.proof.verdicts import verdicts
from ptoas.options import Options
from ptoas.pipeline import Compilation
from ptoas.text.source import Source

RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class UnsupportedError(Exception):
    """The pipeline refuses a shape at any size."""


class Meter:
    def __init__(self, counted: Collection[str] = ()) -> None:
        self.seconds: Counter[str] = Counter()
        self.calls: Counter[str] = Counter()
        """Of Python's and built-in functions, in the `counted` stages."""
        self.peaks: dict[str, int] = {}
        """The most bytes that the process has gained at any time until the stage's end."""
        self._counted, self._start = counted, _peak_bytes()

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        profile, start = cProfile.Profile(), time.process_time()
        if name in self._counted:
            profile.enable()
        yield
        profile.disable()
        self.seconds[name] += time.process_time() - start
        self.peaks[name] = _peak_bytes() - self._start
        self.calls[name] += sum(each.callcount for each in profile.getstats())


def _peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * RSS_UNIT


class _Metered(Compilation):
    def __init__(self, text: str, options: Options, meter: Meter) -> None:
        if options.level != "level3":
            text = re.sub(r"addr = %\w+ ", "", text).replace("auto = false, base = 0", "auto = true")
        super().__init__(Source("generated.pto", text), options)
        self._meter, self._lowered = meter, None
        with meter.stage("parse"):
            self._module = super().read()

    def read(self) -> ModuleOp:
        return self._module

    def verified(self) -> ModuleOp:
        with self._meter.stage("verify"):
            return super().verified()

    def _apply(self, each: ModulePass, number: int, module: ModuleOp) -> None:
        with self._meter.stage(each.name):
            super()._apply(each, number, module)

    def lower(self, *, is_proved: bool = True) -> ModuleOp:
        """Only the first call runs the passes."""
        self._lowered = self._lowered or super().lower(is_proved=is_proved)
        return self._lowered


def _compile(options: Options, text: str, meter: Meter) -> None:
    compilation = _Metered(text, options, meter)
    compilation.lower()
    with meter.stage(f"emit {options.backend or 'C++'}"):
        compilation.run()
    with meter.stage("diagnostics"):
        for each in compilation.diagnostics:
            if each.severity != "remark":  # as the command does
                compilation.source.render(each)


def _check(text: str, meter: Meter) -> None:
    module = _Metered(text, _LEVEL3, meter).lower(is_proved=False)
    with meter.stage("check: verdicts"):
        found = verdicts(module)
    with meter.stage("check: needless sync"):
        purposes_in(module, found)


def _bytecode(text: str, meter: Meter) -> None:
    with meter.stage("encode"):
        data = to_bytecode(Source("generated.pto", text), allow_generic=True)
    with meter.stage("decode"):
        to_text(data)


_LEVEL3 = Options(arch="a3", level="level3", insert_sync=True)
_VPTO = _LEVEL3._replace(arch="a5", backend="vpto", emit_vpto=True)

PIPELINES: dict[str, Callable[[str, Meter], None]] = {
    "level3": partial(_compile, _LEVEL3),
    "planned": partial(_compile, _LEVEL3._replace(level="level2")),
    "compact": partial(_compile, Options(arch="a3", compact_memory=True)),
    "bufid": partial(_compile, _LEVEL3._replace(arch="a5", sync_form="bufid")),
    "barriers": partial(_compile, _LEVEL3._replace(sync_form="barriers")),
    "O2": partial(_compile, _LEVEL3._replace(tune=True)),
    "vpto": partial(_compile, _VPTO),
    "fused": partial(_compile, _VPTO._replace(op_fusion=True)),
    "linx": partial(_compile, Options(backend="linx")),
    "check": _check,
    "bytecode": _bytecode,
}


def measure(pipeline: str, sample: str, text: str, counted: Collection[str] = ()) -> Meter:
    """For a process that does nothing else. The tiny `sample` pays for what is done only on first use."""
    gc.disable()  # as the command does
    try:
        PIPELINES[pipeline](sample, Meter())
    except CompileError as error:
        raise UnsupportedError(error.diagnostic.message) from error
    # With the heap's holes filled, all that the compile takes shows in the size of the process.
    ballast = [bytes(size) for size in range(0, 2048, 16) for _ in range(100_000 // (size + 64))]
    PIPELINES[pipeline](text, meter := Meter(counted))
    del ballast
    return meter
