"""Fuzzes one target for a time, and saves a case of each kind of traceback or hang. The status is 1 if there is any."""

import gc
import os
import resource
import sys
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from types import FunctionType
from typing import NoReturn

from fuzz.findings import Findings

_ROOT = Path(__file__).parents[1]
_GUIDED = {
    "text": ("ptoas.text", "ptoas.dialects"),
    "bytecode": ("ptoas.bytecode",),
    "assembly": ("ptoas.linx", "ptoas.dialects.linx", "ptoas.sim.linx"),
    "object": ("ptoas.linx", "ptoas.dialects.linx", "ptoas.sim.linx"),
}
"""The packages whose coverage guides atheris."""
_LONGEST_INPUT = 16_000
_MEMORY_BYTES = 4 << 30


def _read_command() -> Namespace:
    parser = ArgumentParser("python -m fuzz", description=__doc__)
    parser.add_argument("target", choices=[*_GUIDED, "kernels"])
    parser.add_argument("folders", nargs="*", type=Path, help="more .pto and .ptobc files to start from")
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--seed", type=int, default=int(time.time()))
    parser.add_argument("--out", type=Path, default=Path("build/fuzz"), help="the folder for the finds")
    given = parser.parse_intermixed_args()
    given.folders += [_ROOT / "samples", _ROOT / "test" / "lit"]
    return given


def _finish(given: Namespace, findings: Findings) -> int:
    print(f"{given.target}, seed {given.seed}: {findings.runs} runs, {len(findings.kinds)} kinds of fault")
    for kind, count in findings.kinds.most_common():
        print(f"{count:6} {given.out / kind}.txt")
    sys.stdout.flush()
    return int(bool(findings.kinds))


def _fuzz_kernels(given: Namespace) -> int:
    from fuzz.kernels import KernelFuzzer
    from fuzz.seeds import Seeds

    random, findings, end = Random(given.seed), Findings(given.out), time.monotonic() + given.seconds
    with TemporaryDirectory() as scratch:
        fuzzer = KernelFuzzer(Seeds(given.folders, random), findings, random, Path(scratch))
        while time.monotonic() < end:
            fuzzer.step()
    return _finish(given, findings)


def _fuzz_reader(given: Namespace) -> NoReturn:
    import atheris

    from fuzz.readers import READERS
    from fuzz.seeds import Seeds

    # Its import hook takes only whole top-level packages, which would make each run several times slower.
    for each in gc.get_objects():
        if type(each) is FunctionType and each.__globals__.get("__name__", "").startswith(_GUIDED[given.target]):
            atheris.instrument_func(each)
    random, findings, end = Random(given.seed), Findings(given.out), time.monotonic() + given.seconds
    reader, seeds, fresh = READERS[given.target], Seeds(given.folders, random), b""

    def mutate(data: bytes, longest: int, _: int) -> bytes:
        """Half the time it starts from a valid input, since most of those that atheris keeps are not."""
        nonlocal fresh
        # Both steps call the product, and a fault in them would end atheris.
        with findings.watching(lambda: data, "while mutating"):
            if not fresh or random.random() < 0.05:
                fresh = reader.seed(seeds, random)
            data = random.choice((data, fresh))
            data = reader.mutate(data, random, lambda part: atheris.Mutate(part, longest))
        return data[:longest]

    def test(data: bytes) -> None:
        findings.passes(lambda: data, lambda: reader.read(data))
        if time.monotonic() > end:
            os._exit(_finish(given, findings))  # atheris never returns.

    flags = [f"-seed={given.seed}", f"-max_len={_LONGEST_INPUT}", "-len_control=0", "-verbosity=0", "-rss_limit_mb=0"]
    atheris.Setup([sys.argv[0], *flags], test, custom_mutator=mutate)
    atheris.Fuzz()
    sys.exit(1)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))
    gc.set_threshold(100_000)
    command = _read_command()
    sys.exit(_fuzz_kernels(command) if command.target == "kernels" else _fuzz_reader(command))
