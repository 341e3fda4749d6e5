"""Times whole-process compiles against the import of xDSL, which no compile can avoid.

Usage: python benchmarks/compile_time.py [FOLDER] [--every N] [-O2]

Each `.pto` file under FOLDER (default: samples/) is compiled as PyPTO would, or planned if it gives no addresses.
The import is timed between the compiles, so that both see the same load.
Times are CPU seconds, user and system together.

Each is compiled once more with the proof switched off, imports included, which shows what the proof adds,
and twice with a cache, the second of which is a hit. An editable install slows Python's start, so time a real one.
With -O2, each is also compiled with that flag, which gives its cost as a ratio.
"""

import argparse
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

PTOAS = Path(sysconfig.get_path("scripts"), "ptoas")
IMPORT = "import xdsl.parser, xdsl.printer, xdsl.dialects.func, xdsl.dialects.arith, xdsl.dialects.scf"
WITHOUT_PROOF = """
import gc
gc.disable()
from ptoas.cli.startup import import_xdsl
import_xdsl()
from ptoas.cli import run
from ptoas.lowering.proof.prove import ProveSync
ProveSync.apply = lambda *_: None
run()
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def measure(command: list[str | Path], cache: str = "") -> Cost:
    process = subprocess.Popen(command, env=os.environ | {"PTOAS_CACHE_DIR": cache}, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(usage.ru_utime + usage.ru_stime, peak_bytes / 1e6)


def compile_cost(kernel: Path, command: Sequence[str | Path] = (PTOAS,), cache: str = "") -> Cost:
    text = kernel.read_text()
    level = "level2" if "pto.alloc_" in text and not re.search(r"\baddr\s*=", text) else "level3"
    with tempfile.TemporaryDirectory() as out:
        flags = "-o", Path(out, "kernel.cpp"), "--enable-insert-sync", f"--pto-level={level}"
        return measure([*command, kernel, *flags], cache)


def hit_seconds(kernel: Path) -> float:
    with tempfile.TemporaryDirectory() as cache:
        compile_cost(kernel, cache=cache)
        return compile_cost(kernel, cache=cache).seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path, default=Path(__file__).parents[1] / "samples")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="only every Nth file, and the largest")
    parser.add_argument("-O2", dest="tunes", action="store_true", help="also time each compile with -O2")
    options = parser.parse_args()
    files = sorted(options.folder.rglob("*.pto"))
    if not files:
        parser.error(f"no .pto file under {options.folder}")
    largest = max(files, key=lambda file: file.stat().st_size)
    # pip compiles a package's bytecode when it installs it, but not for an editable install.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    compile_cost(files[0], [PTOAS, "-O2"] if options.tunes else [PTOAS])
    imports, costs, unproved, hits, tuned = [], {}, {}, {}, {}
    for kernel in dict.fromkeys([*files[:: options.every], largest]):
        imports.append(measure([sys.executable, "-c", IMPORT]).seconds)
        costs[kernel] = compile_cost(kernel)
        unproved[kernel] = compile_cost(kernel, [sys.executable, "-P", "-c", WITHOUT_PROOF]).seconds
        hits[kernel] = hit_seconds(kernel)
        if options.tunes:
            tuned[kernel] = compile_cost(kernel, [PTOAS, "-O2"]).seconds
    baseline, typical = median(imports), median(cost.seconds for cost in costs.values())
    slowest = max(costs, key=costs.__getitem__)
    print(f"importing xDSL: {baseline:.3f} s (median of {len(imports)})")
    print(f"median compile: {typical:.3f} s (of {len(costs)}), {typical / baseline:.2f} times the import")
    for label, hit in (("median", median(hits.values())), ("largest", hits[largest])):
        print(f"{label} cache hit: {hit:.3f} s, {hit / baseline:.3f} times the import")
    added = {kernel: cost.seconds / unproved[kernel] - 1 for kernel, cost in costs.items()}
    print(f"the proof adds: {median(added.values()):.0%} to the median compile, {added[largest]:.0%} to the largest")
    for label, kernel in (("largest", largest), ("slowest", slowest)):
        seconds, megabytes = costs[kernel]
        print(f"{label} compile: {seconds:.2f} s, {megabytes:.0f} MB ({kernel.relative_to(options.folder)})")
    if tuned:
        ratios = {kernel: seconds / costs[kernel].seconds for kernel, seconds in tuned.items()}
        middle, worst = median(tuned.values()), max(ratios, key=ratios.__getitem__)
        print(f"median compile with -O2: {middle:.3f} s, {middle / typical:.2f} times that without")
        print(f"largest compile with -O2: {tuned[largest]:.2f} s, {ratios[largest]:.2f} times that without")
        print(f"highest ratio with -O2: {ratios[worst]:.2f} ({worst.relative_to(options.folder)})")


if __name__ == "__main__":
    main()
