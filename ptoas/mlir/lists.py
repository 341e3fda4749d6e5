"""Views of an op's or a block's parts, which follow changes to the IR."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

from xdsl import ir
from xdsl.irdl import IRDLOperation

from ptoas.mlir.attributes import Attribute, NamedAttribute, xdsl_attribute


class LiveList(Sequence[Any]):
    def __init__(self, held: Callable[[], Any], wrap: Callable[[Any], Any]) -> None:
        self._held, self._wrap = held, wrap

    def __len__(self) -> int:
        return len(self._held())

    def __iter__(self) -> Iterator[Any]:
        return map(self._wrap, list(self._held()))

    def __getitem__(self, index: int | slice) -> Any:
        held = self._held()
        found = (held if isinstance(held, tuple) else list(held))[index]
        return type(self)._slice(found, self._wrap) if isinstance(index, slice) else self._wrap(found)

    @staticmethod
    def _slice(held: Sequence[Any], wrap: Callable[[Any], Any]) -> "LiveList":
        return LiveList(lambda: held, wrap)

    def __add__(self, other: Sequence[Any]) -> list[Any]:
        return [*self, *other]

    def __repr__(self) -> str:
        return repr(list(self))


class ValueList(LiveList):
    def __init__(
        self, held: Callable[[], Any], wrap: Callable[[Any], Any], unwrap: Callable[[Any], Any] | None = None
    ) -> None:
        super().__init__(held, wrap)
        self._unwrap = unwrap

    @staticmethod
    def _slice(held: Sequence[Any], wrap: Callable[[Any], Any]) -> LiveList:
        return ValueList(lambda: held, wrap)

    @property
    def types(self) -> list[Any]:
        return [value.type for value in self]

    def __setitem__(self, index: int, value: object) -> None:
        if self._unwrap is None:
            raise TypeError("only an op's operands can be replaced")
        self._held()[range(len(self))[index]] = self._unwrap(value)


def properties_of(op_type: type[ir.Operation]) -> Collection[str]:
    return op_type.get_irdl_definition().properties if issubclass(op_type, IRDLOperation) else ()


class AttributeMap:
    """An op's properties and attributes as one. As in MLIR, a number picks a `NamedAttribute`."""

    def __init__(self, op: ir.Operation) -> None:
        self._op = op

    def _home(self, name: str) -> dict[str, ir.Attribute]:
        return self._op.properties if name in properties_of(type(self._op)) else self._op.attributes

    def keys(self) -> list[str]:
        return sorted(self._op.properties | self._op.attributes)

    def items(self) -> list[NamedAttribute]:
        return [NamedAttribute(name, self[name]) for name in self.keys()]

    def get(self, name: str, default: object = None) -> Any:
        return Attribute.wrap(self._home(name)[name]) if name in self else default

    def __len__(self) -> int:
        return len(self.keys())

    def __contains__(self, name: str) -> bool:
        return name in self._home(name)

    def __getitem__(self, key: str | int) -> Any:
        return self.items()[key] if isinstance(key, int) else Attribute.wrap(self._home(key)[key])

    def __setitem__(self, name: str, value: Attribute) -> None:
        self._home(name)[name] = xdsl_attribute(value, f"the attribute '{name}'")

    def __delitem__(self, name: str) -> None:
        del self._home(name)[name]
