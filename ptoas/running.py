"""Lowers a kernel for the simulator that its back end needs."""

from collections.abc import Callable, Sequence
from functools import partial

from ptoas.pipeline import Compilation
from ptoas.sim.arguments import Argument, find_entry
from ptoas.sim.launch import Settings


def runner(compilation: Compilation, entry: str | None) -> Callable[[Sequence[Argument], Settings], object]:
    """A run changes the arrays in place, and gives its counts to print. Both steps raise `CompileError`."""
    module = compilation.lower()
    function = find_entry(module, entry)
    if compilation.backend == "linx":
        from ptoas.sim.linx.launch import run_listing

        # Linx has no calls, so the other functions cannot matter, even if it would refuse them.
        return partial(run_listing, compilation.linx_listing(module, function), function.sym_name.data)
    from ptoas.sim.run import simulate

    return partial(simulate, function, warnings=compilation.diagnostics)
