"""The table of expansions."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from xdsl.ir import Operation, SSAValue

from ptoas.lowering.vpto.builder import Builder

OpT = TypeVar("OpT", bound=Operation)
Expansion = Callable[[Builder, OpT], Sequence[SSAValue] | None]
"""Writes what replaces the op, and gives the values for its results."""

EXPANSIONS: dict[type[Operation], Expansion[Any]] = {}


def expands(*op_types: type[OpT]) -> Callable[[Expansion[OpT]], Expansion[OpT]]:
    """Registers an expansion for ops or whole families. The most specific one wins."""

    def register(expansion: Expansion[OpT]) -> Expansion[OpT]:
        EXPANSIONS.update(dict.fromkeys(op_types, expansion))
        return expansion

    return register


def expansion_for(op_type: type[Operation]) -> Expansion[Any] | None:
    return next((EXPANSIONS[base] for base in op_type.__mro__ if base in EXPANSIONS), None)
