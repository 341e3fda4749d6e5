"""The table of expansions."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from xdsl.ir import Operation, SSAValue

from ptoas.lowering.dispatch import most_specific, registering
from ptoas.lowering.vpto.builder import Builder

OpT = TypeVar("OpT", bound=Operation)
Expansion = Callable[[Builder, OpT], Sequence[SSAValue] | None]
"""Writes what replaces the op, and gives the values for its results."""

EXPANSIONS: dict[type[Operation], Expansion[Any]] = {}


def expands(*op_types: type[OpT]) -> Callable[[Expansion[OpT]], Expansion[OpT]]:
    """Registers an expansion for ops or whole families. The most specific one wins."""
    return registering(EXPANSIONS, op_types)


def expansion_for(op_type: type[Operation]) -> Expansion[Any] | None:
    return most_specific(EXPANSIONS, op_type)
