"""The command in a process of its own, and small inputs for it."""

import subprocess
import sys

COMMAND = [sys.executable, "-m", "ptoas"]
TILE = "!pto.tile_buf<vec, 16x64xf32>"


def kernel(op=f"pto.tabs ins(%t : {TILE}) outs(%t : {TILE})", address=0):
    """The op is on line 4."""
    return (
        f"func.func @k(%i: i32) {{\n  %a = arith.constant {address} : i64\n"
        f"  %t = pto.alloc_tile addr = %a : {TILE}\n  {op}\n  return\n}}\n"
    )


WITH_WARNING = kernel(f"pto.tabs ins(%t : {TILE}) outs(%t : {TILE}) {{colour = 1}}")


def command(*arguments, **options):
    return subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, timeout=120, **options)


def patched(patch, *arguments):
    """The command, after some Python that makes things go wrong."""
    script = f"import os, signal, sys; from ptoas.cli import run\n{patch}\nrun()"
    return subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
