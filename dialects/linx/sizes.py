"""Size codes. One code means different bytes for a Local and a Shared tile, so each kind has its own table."""

from typing import Literal

from ptoas.dialects.linx.releases import IsaError, Release
from ptoas.dialects.pto.target import ceil_div

Kind = Literal["Local", "Shared"]

_OLD_RANGES = {"Local": (128, 8 << 10), "Shared": (512, 32 << 10)}
_RANGES = {"Local": (128, 64 << 10), "Shared": (128, 256 << 10)}

CELL_ROWS = {"M16": 16, "M32": 32}
"""The layouts whose tiles are one row of cells. A cell of the third, N8, has 8 columns."""
_CELL_BYTES = 128


def bytes_in_cells(layout: str, rows: int, cols: int, element_bytes: int) -> int:
    lines, length = (cols, rows) if layout == "N8" else (rows, cols)
    in_cell = CELL_ROWS.get(layout, 8)
    return _CELL_BYTES * ceil_div(lines, in_cell) * ceil_div(length * element_bytes * in_cell, _CELL_BYTES)


def legal_sizes(kind: Kind, release: Release) -> list[int]:
    """The bytes of code 1, code 2, and so on."""
    least, most = (_OLD_RANGES if release.old_layout else _RANGES)[kind]
    return [least << doublings for doublings in range((most // least).bit_length())]


def size_text(size: int) -> str:
    return f"{size >> 10}KB" if size and size % 1024 == 0 else f"{size}B"


def size_code(size: int, kind: Kind, release: Release) -> int:
    """The one check of a tile's capacity, whatever op makes or reads the tile."""
    legal = legal_sizes(kind, release)
    if size in legal:
        return legal.index(size) + 1
    fault = "is too small" if size < legal[0] else "is too large" if size > legal[-1] else "is not a power of two"
    choices = ", ".join(map(size_text, legal))
    raise IsaError(f"a {kind} tile of {size_text(size)} {fault}; the sizes in {release.name} are {choices}")


def size_of(code: int, kind: Kind, release: Release) -> int:
    legal = legal_sizes(kind, release)
    if not 1 <= code <= len(legal):
        raise IsaError(f"a {kind} destination takes a size code from 1 to {len(legal)}, not {code}")
    return legal[code - 1]


def capacity_for(size: int, kind: Kind, release: Release) -> int:
    """The smallest legal capacity that holds `size` bytes."""
    capacity = next((legal for legal in legal_sizes(kind, release) if legal >= size), size)
    size_code(capacity, kind, release)
    return capacity
