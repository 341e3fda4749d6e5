"""Finds what the author calls the tile behind some bytes of a run."""

import re
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from ptoas.dialects.diagnostics import about
from ptoas.dialects.pto.base import parent_of
from ptoas.dialects.pto.effects import Element, Role
from ptoas.sim.core import Core
from ptoas.sim.events import Touch, Work
from ptoas.sim.handles import Pointer, TileRef
from ptoas.text.source import Source

_RESULT = re.compile(r"(%[\w$.-]+)\s*=\s*$")
_LONGEST_NAME = 200


class Name(NamedTuple):
    text: str
    declared: Operation | None = None


class Names:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._names: dict[SSAValue, Name] = {}

    def of(self, core: Core, work: Work, touch: Touch) -> Name:
        """Of the operands that start at or before the bytes, the nearest."""
        region, found = touch.region, []
        for access in work.phase.accesses:
            value = access.target.pointer if isinstance(access.target, Element) else access.value
            if value is not None and access.role is touch.role and isinstance(held := core[value], TileRef | Pointer):
                start = held.address if isinstance(held, TileRef) else held.offset
                if held.memory is region.memory and start is not None and start <= region.start:
                    found.append((start, value))
        if not found:
            return Name("(library scratch)" if touch.role is Role.SCRATCH else f"(bytes of {work.op.name})", work.op)
        _, value = max(found, key=lambda each: each[0])
        if value not in self._names:
            self._names[value] = self._name(value)
        return self._names[value]

    def _name(self, value: SSAValue) -> Name:
        """A subview goes by its parent's name. The source has the spelling, since xDSL drops numbers from names."""
        while parent := parent_of(value):
            value = parent
        owner = value.owner if isinstance(value.owner, Operation) else value.owner.parent_op()
        if owner and tuple(owner.results) == (value,) and (position := about(owner, "note", "").position):
            before_op = self._source.line(position.line)[: position.column - 1]
            if match := _RESULT.search(before_op[-_LONGEST_NAME:]):
                return Name(match[1], owner)
        return Name(f"%{value.name_hint}" if value.name_hint else "(unnamed tile)", owner)
