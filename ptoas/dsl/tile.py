"""`pto.tile`: each op `pto.tNAME` of the dialect, as `NAME`."""

import keyword as _keyword
from typing import Any

from ptoas.dsl import ops as _ops
from ptoas.dsl.memory import reshape, subview
from ptoas.dsl.trace import dialects as _dialects
from ptoas.dsl.transfers import load, store
from ptoas.dsl.values import no_such as _no_such

__all__ = ["load", "reshape", "store", "subview"]


def _names() -> dict[str, str]:
    return {key[1:]: name for key, name in _ops.op_names(_dialects()).items() if key[0] == "t"} | _ops.TILE_ALIASES


def __dir__() -> list[str]:
    return sorted({*__all__, *_names()}.difference(_keyword.kwlist))


def __getattr__(name: str) -> Any:
    if name.startswith("_") or not (found := _names().get(name) or _ops.find(f"t{name}")):
        from ptoas.dsl import pto

        if name in pto.__all__:
            raise AttributeError(f"pto.tile has no '{name}'; did you mean 'pto.{name}'?")
        raise AttributeError(_no_such("pto.tile has no", name, __dir__()))
    return globals().setdefault(name, _ops.function(found, _dialects()))
