"""Times `ptoas build` from cold, with nothing changed, and from the cache into a new folder.

Usage: python benchmarks/build.py [FOLDER] [FLAG...]

The default is samples/planned, with --enable-insert-sync. CPU time is that of all the build's processes.
"""

import os
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

PTOAS = Path(sysconfig.get_path("scripts"), "ptoas")


def cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def main() -> None:
    folder = sys.argv[1] if sys.argv[1:] else Path(__file__).parents[1] / "samples" / "planned"
    flags = sys.argv[2:] or ["--enable-insert-sync"]
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PTOAS_CACHE_DIR"] = os.path.join(scratch, "cache")
        for label, out in (("cold", "first"), ("unchanged", "first"), ("from the cache", "second")):
            cpu, clock = cpu_seconds(), time.monotonic()
            run = subprocess.run([PTOAS, "build", folder, "-o", Path(scratch, out), *flags], capture_output=True)
            if run.returncode:
                sys.exit(run.stderr.decode())
            costs = f"{cpu_seconds() - cpu:.2f} s of CPU, {time.monotonic() - clock:.2f} s on the clock"
            print(f"{label}: {costs} ({run.stderr.decode().splitlines()[-1].rpartition(', in')[0]})")


if __name__ == "__main__":
    main()
