"""Finds planned tiles on bytes that the kernel also reaches by a plain number."""

from collections.abc import Iterator, Mapping, Sequence

from xdsl.dialects.func import FuncOp

from ptoas.dialects.diagnostics import Diagnostic, about
from ptoas.dialects.pto.allocations import AllocOp
from ptoas.dialects.pto.base import constant_of
from ptoas.dialects.pto.pointers import CastPtrOp
from ptoas.dialects.pto.target import Space
from ptoas.dialects.pto.types import PtrType, pointer_of
from ptoas.lowering.analysis.footprints import Footprints
from ptoas.lowering.analysis.linear import Range
from ptoas.lowering.analysis.values import Values


def pointer_clashes(
    functions: Sequence[FuncOp], planned: Sequence[AllocOp], taken: Mapping[Space, list[Range]]
) -> Iterator[Diagnostic]:
    """One warning for each memory. A pointer into `taken` bytes is that of a tile or a buffer with a given address."""
    spaces = {op.tile.space for op in planned}
    for function in functions:
        footprints = None
        for op in function.walk():
            if not (isinstance(op, CastPtrOp) and isinstance(op.result.type, PtrType) and op.result.uses):
                continue
            space, start = pointer_of(op.result).space, constant_of(op.input)
            if start is None or space not in spaces or any(low <= start <= high for low, high in taken.get(space, ())):
                continue
            footprints = footprints or Footprints(function, Values())
            reach = max(each.hull.high for each in footprints.of(op.result))
            for tile in (each for each in planned if each.tile.space is space and each.addr):
                assert tile.addr is not None
                low, high = footprints.values.range(tile.addr)
                if low <= reach and start < high + tile.size_bytes:
                    message = (
                        f"'{op.name}' op points at byte {start} of {space}, and may reach a tile that is planned at "
                        f"byte {low}; take the pointer from a tile with pto.tile_buf_addr, or give each tile an addr"
                    )
                    yield about(op, "warning", message, about(tile, "note", "the tile is here"))
                    spaces.remove(space)
                    break
