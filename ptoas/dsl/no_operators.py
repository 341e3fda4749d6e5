"""A tile is no NumPy array. What one would do with an array is answered with the op that does it."""

from collections.abc import Callable
from typing import Any, NoReturn

from ptoas.dialects.diagnostics import suggestion
from ptoas.dsl.numbers import is_number
from ptoas.dsl.trace import TraceError


def _instead(on_tiles: str, on_number: str = "") -> Callable[..., NoReturn]:
    def refuse(tile: object, other: object = None) -> NoReturn:
        raise TraceError(f"tiles have no operators; use pto.tile.{(is_number(other) and on_number) or on_tiles}")

    return refuse


def _binary(name: str) -> Callable[..., NoReturn]:
    return _instead(f"{name}(a, b, dst)", f"{name}s(tile, number, dst)")


def similar_ops(name: str) -> str:
    from ptoas.dsl import tile

    return suggestion(name, [f"tile.{each}" for each in dir(tile)]).replace("'tile.", "'pto.tile.")


class NoOperators:
    __slots__ = ()

    __add__ = __radd__ = _binary("add")
    __sub__ = __rsub__ = _binary("sub")
    __mul__ = __rmul__ = _binary("mul")
    __truediv__ = __rtruediv__ = _binary("div")
    __pow__ = _binary("pow")
    __lt__ = __le__ = __gt__ = __ge__ = _binary("cmp")
    __matmul__ = _instead("matmul(left, right, acc)")
    __neg__ = _instead("neg(src, dst)")
    __abs__ = _instead("abs(src, dst)")

    def __array_ufunc__(self, function: Any, *_: object, **__: object) -> NoReturn:
        raise TraceError(f"NumPy cannot compute on a tile, but the ops of pto.tile can{similar_ops(function.__name__)}")

    def __array_function__(self, function: Any, *_: object) -> NoReturn:
        self.__array_ufunc__(function)
