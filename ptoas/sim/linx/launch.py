"""Calls a compiled kernel, or a function of an object, once for each block."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from xdsl.ir import Attribute

from ptoas.dialects.diagnostics import CompileError, Diagnostic, about, suggestion
from ptoas.dialects.pto.dtypes import dtype_of
from ptoas.linx.compiled import assembled
from ptoas.linx.program import Program
from ptoas.lowering.linx.listing import Listing
from ptoas.sim.arguments import Argument, bind, find_entry
from ptoas.sim.elements import Scalar, as_scalar, bits_of, integer_width
from ptoas.sim.handles import Pointer
from ptoas.sim.launch import Settings
from ptoas.sim.linx.machine import Machine, Usage
from ptoas.sim.memory import Buffer


def run_listing(listing: Listing, entry: str | None, arguments: Sequence[Argument], settings: Settings) -> Usage:
    """Changes the arrays in place. Raises `CompileError`, at the op that a faulting word comes from."""
    function = find_entry(listing.module, entry)
    values = [_extended(value, each.type) for value, each in zip(bind(function, arguments), function.args, strict=True)]
    program = assembled(listing)

    def locate(address: int, message: str) -> Diagnostic:
        return about(listing.origins[program.positions[address].line - 1] or function, "error", message)

    return _launch(Machine(program, locate), _address_of(program, function.sym_name.data), values, settings)


def run_program(program: Program, entry: str | None, arguments: Sequence[Argument], settings: Settings) -> Usage:
    """Words have no signature: an array is a pointer, an integer is itself, and a Python float is an f32."""
    values = [_untyped(f"argument {index}", argument) for index, argument in enumerate(arguments)]
    return _launch(Machine(program), _address_of(program, entry), values, settings)


def _extended(value: Pointer | Scalar, kind: Attribute) -> Pointer | Scalar:
    """A register holds an i1 as 0 or 1, and any other integer sign-extended."""
    if not isinstance(value, int):
        return value
    width = integer_width(dtype_of(kind))
    return value & 1 if width == 1 else as_scalar(value, f"i{width}")


def _error(message: str) -> CompileError:
    return CompileError(Diagnostic("error", message))


def _address_of(program: Program, entry: str | None) -> int:
    listed = ", ".join(list(program.functions)[:12]) or "none"
    if entry is not None:
        if (address := program.functions.get(entry.removeprefix("@"))) is None:
            raise _error(
                f"there is no function '{entry}'" + (suggestion(entry, program.functions) or f"; there are: {listed}")
            )
        return address
    if len(program.functions) > 1:
        raise _error(f"say which function is the entry; there are: {listed}")
    if not program.code:
        raise _error("there is no code to run")
    return next(iter(program.functions.values()), 0)


def _untyped(name: str, argument: Argument) -> Pointer | Scalar:
    if isinstance(argument, np.ndarray):
        if not argument.flags.c_contiguous or argument.dtype.hasobject:
            raise _error(f"{name} takes a contiguous array of numbers")
        return Pointer(Buffer(name, argument.reshape(-1).view(np.uint8)), 0, "i8")
    if argument is None or isinstance(argument, bytearray):
        return Pointer(Buffer(name, None if argument is None else np.frombuffer(argument, np.uint8)), 0, "i8")
    if isinstance(argument, np.generic):
        return int(argument) if isinstance(argument, np.integer) else argument
    if isinstance(argument, float):
        with np.errstate(over="ignore"):
            return np.float32(argument)
    if not isinstance(argument, int) or not -1 << 63 <= argument < 1 << 64:
        raise _error(f"{name} must be an array, or a number that fits in 64 bits")
    return argument


def _launch(machine: Machine, entry: int, values: Sequence[Pointer | Scalar], settings: Settings) -> Usage:
    if settings.races:
        raise _error("--races is not supported on Linx, whose blocks the simulator runs in order")
    words = [_word(machine, value) for value in values]
    for block in range(settings.blocks):
        progress = partial(_tell, settings.progress, block) if settings.progress else None
        # A kernel that does not ask for the last two never looks at them.
        machine.call(entry, [*words, block, settings.blocks], progress)
    return machine.usage


def _tell(progress: Callable[[int, int], None], finished_blocks: int, tile_blocks: int) -> None:
    progress(tile_blocks, finished_blocks)


def _word(machine: Machine, value: Pointer | Scalar) -> int:
    if isinstance(value, Pointer):
        return machine.space.base_of(value.memory) + value.offset
    return value if isinstance(value, int) else int(bits_of(np.array([value]))[0])
