"""Finds the function to run, and binds arrays and numbers to its parameters."""

import sys
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument

from ptoas.dialects.diagnostics import CompileError, about, suggestion
from ptoas.dialects.pto.base import functions, is_entry
from ptoas.dialects.pto.dtypes import dtype_of, is_scalar
from ptoas.dialects.pto.pointers import as_pointer
from ptoas.dialects.pto.target import Space
from ptoas.sim.elements import Array, Scalar, as_scalar, integer_width, numpy_dtype
from ptoas.sim.groups import Groups
from ptoas.sim.handles import Pointer
from ptoas.sim.memory import Buffer

Argument = Array | bytearray | int | float | np.generic | None
"""For a pointer, an array of its element type or raw bytes. None is as many zeros as the kernel needs."""


class ArgumentError(CompileError):
    """The arguments of a launch do not fit the kernel's parameters."""


def find_entry(module: ModuleOp, name: str | None) -> FuncOp:
    defined = {function.sym_name.data: function for function in functions(module) if not function.is_declaration}
    listed = ", ".join(list(defined)[:12]) + ", ..." * (len(defined) > 12) or "none"
    if name is not None:
        if (name := name.removeprefix("@")) in defined:
            return defined[name]
        message = f"there is no function '{name}'" + (suggestion(name, list(defined)) or f"; there are: {listed}")
    else:
        groups = Groups(module)
        roots = [function for function in defined.values() if function not in groups.calls.called]
        if candidates := [function for function in roots if is_entry(function)] or roots:
            # The cube function of a group comes first, and has no parameter for the number of a vector core.
            members = list(groups.of(candidates[0]).values()) if len(candidates) == 2 else candidates[:1]
            if set(members) == set(candidates):
                return members[0]
        message = f"say which function is the entry; there are: {listed}"
    raise CompileError(about(module, "error", message))


def parameter_name(parameter: BlockArgument) -> str:
    return f"argument {parameter.index}" + (f" (%{parameter.name_hint})" if parameter.name_hint else "")


def bind(entry: FuncOp, arguments: Sequence[Argument]) -> list[Pointer | Scalar]:
    if len(arguments) != len(entry.args):
        wanted = ", ".join(f"%{each.name_hint or each.index}: {each.type}" for each in entry.args)
        counts = f"{len(entry.args)} argument{'s' * (len(entry.args) != 1)} ({wanted}), not {len(arguments)}"
        raise ArgumentError(about(entry, "error", f"@{entry.sym_name.data} takes {counts}"))
    buffers: dict[Hashable, Buffer] = {}
    values = []
    for parameter, argument in zip(entry.args, arguments, strict=True):
        try:
            values.append(_bound(parameter, argument, buffers))
        except ValueError as error:
            raise ArgumentError(about(entry, "error", f"{parameter_name(parameter)} {error}")) from None
    return values


def _bound(parameter: BlockArgument, argument: Argument, buffers: dict[Hashable, Buffer]) -> Pointer | Scalar:
    if is_scalar(parameter.type):
        return _scalar(argument, dtype_of(parameter.type))
    if (pointer := as_pointer(parameter.type)) is None or pointer.space is not Space.GM:
        raise ValueError(f"is a {parameter.type}, but a launch can pass only numbers and pointers to global memory")
    if argument is None:
        return Pointer(Buffer(parameter_name(parameter), None), 0, pointer.dtype)
    data = _bytes_of(argument, pointer.dtype)
    # The same bytes are one buffer, even if they are passed once as `a` and once as `a.ravel()`.
    place = data.ctypes.data, data.size, data.flags.writeable
    buffer = buffers.setdefault(place, Buffer(parameter_name(parameter), data))
    return Pointer(buffer, 0, pointer.dtype)


def _scalar(argument: Argument, dtype: str) -> Scalar:
    if isinstance(argument, np.generic):
        argument = argument.item()
    width = integer_width(dtype)
    if not isinstance(argument, int | float) or (width and isinstance(argument, float)):
        found = "an array" if isinstance(argument, np.ndarray | bytearray) else f"{argument!r:.40}"
        raise ValueError(f"is {dtype}, so it takes {'a number' if width is None else 'an integer'}, not {found}")
    if width is not None and not -1 << (width - 1) <= argument < 1 << width:
        raise ValueError(f"is {dtype}, which cannot hold {argument}")
    if width is None and isinstance(argument, int) and abs(argument) > sys.float_info.max:
        argument = np.inf if argument > 0 else -np.inf
    with np.errstate(over="ignore"):
        return as_scalar(argument if width else float(argument), dtype)


def _bytes_of(argument: Argument, dtype: str) -> Array:
    if isinstance(argument, bytearray):
        return np.frombuffer(argument, np.uint8)
    if not isinstance(argument, np.ndarray):
        raise ValueError(f"is a pointer to {dtype}, so it takes an array, not {argument!r:.40}")
    if not _can_stand_for(argument.dtype, wanted := numpy_dtype(dtype)):
        raise ValueError(f"is a pointer to {dtype}, but the array holds {argument.dtype}; use .astype('{wanted}')")
    if not argument.flags.c_contiguous:
        raise ValueError("takes a contiguous array; use numpy.ascontiguousarray")
    return argument.reshape(-1).view(np.uint8)


def _can_stand_for(found: np.dtype[Any], wanted: np.dtype[Any]) -> bool:
    """A .npy file cannot name the floats of ml_dtypes, so their bits will do. Signedness does not matter."""
    is_bits = found.isbuiltin != 2 and found.kind in "iubV" and found.isnative and found.itemsize == wanted.itemsize
    return found == wanted or (is_bits and not np.issubdtype(wanted, np.floating))
