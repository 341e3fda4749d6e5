"""Reachability in a graph that is given as each node's neighbours."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

_Node = TypeVar("_Node")


def reached(starts: list[_Node], edges: Mapping[_Node, Iterable[_Node]]) -> list[_Node]:
    """The starts and all that they lead to, nearest first."""
    found, seen = list(starts), set(starts)
    for node in found:
        found += (new := [other for other in dict.fromkeys(edges[node]) if other not in seen])
        seen.update(new)
    return found
