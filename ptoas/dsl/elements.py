"""`tile[row, col]`: the place of an element, which only `scalar.load` and `scalar.store` take."""

from typing import NoReturn

from ptoas.dsl.trace import TraceError
from ptoas.dsl.values import Value


class Element:
    __array_ufunc__ = None

    def __init__(self, tile: Value, offset: object) -> None:
        self.tile, self.offset = tile, offset

    def _refuse(self, *_: object) -> NoReturn:
        raise TraceError("tile[row, col] is a place, not a number; read it with scalar.load(tile[row, col])")

    __bool__ = __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __index__ = __neg__ = __abs__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _refuse

    def __repr__(self) -> str:
        return "a tile[row, col] that scalar.load has not read"
