"""What the back end gives."""

from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation


class Listing(NamedTuple):
    text: str
    """Block assembly, in which each kernel starts at a label that is its name."""
    origins: tuple[Operation | None, ...]
    """The op that each line of `text` comes from. Line N is at N - 1."""
    module: ModuleOp
    """The tile-level IR that holds those ops, and the kernels' signatures."""
    release: str
    liveness: str
    """The drawing of the tiles' live ranges, if the options ask for it."""
