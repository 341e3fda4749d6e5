"""Instructions as records. Registers, types and masks are held by their names in assembly, and sizes in bytes."""

from typing import Literal, NamedTuple


class TileName(NamedTuple):
    hand: str
    distance: int

    def __str__(self) -> str:
        return f"{self.hand}#{self.distance}"


class TileStart(NamedTuple):
    """BSTART.TLSU, BSTART.CUBE or BSTART.TEPL"""

    operation: str
    dtype: str


class ScalarStart(NamedTuple):
    """BSTART.STD, BSTART.SYS or C.BSTART"""

    exit: Literal["FALL", "DIRECT", "COND", "RET"]
    target: str | int | None = None
    """A label, or the distance in bytes from this word."""
    compact: bool = False
    system: bool = False


class Stop(NamedTuple):
    """BSTOP or C.BSTOP"""

    compact: bool = False


class LocalTiles(NamedTuple):
    """B.IOT"""

    mask: str
    first: TileName | None = None
    second: TileName | None = None
    keeps_first: bool = True
    keeps_second: bool = True
    ends_list: bool = False
    """Written `last`. It says nothing about lifetimes."""
    hand: str | None = None
    size: int | None = None

    @property
    def sources(self) -> list[tuple[TileName, bool]]:
        """Each with whether it is kept."""
        pairs = (self.first, self.keeps_first), (self.second, self.keeps_second)
        return [(name, keeps) for name, keeps in pairs if name]


class SharedTile(NamedTuple):
    """B.IOS. A destination has a size, and a source has none."""

    mask: str
    number: int
    keeps: bool = True
    size: int | None = None


class Registers(NamedTuple):
    """B.IOR"""

    first: str = "zero"
    second: str = "zero"
    third: str = "zero"
    result: str = "zero"


class Dimension(NamedTuple):
    """B.DIM or C.B.DIMI"""

    slot: int
    immediate: int
    register: str = "zero"
    compact: bool = False


class DataAttributes(NamedTuple):
    """B.DATR. The defaults are what holds without one."""

    layout: str = "NORM"
    dtype: str = "DTYPE_NONE"
    pad: str = "Null"
    rounding: str = "default"
    comparison: str = "EQ"
    saturates: bool = False
    canonicalizes: bool = False


class MatrixAttributes(NamedTuple):
    """B.FPATR"""

    pre_quant: int = 0
    relu: int = 0
    group_n: int = 0
    row_max: int = 0
    group_max: int = 0
    row_max_init: int = 0
    max_abs: int = 0
    transposes_a: int = 0
    transposes_b: int = 0

    @property
    def post_processes(self) -> bool:
        return self._replace(transposes_a=0, transposes_b=0) != MatrixAttributes()


class ScalarOp(NamedTuple):
    mnemonic: str
    result: str | None = None
    left: str | None = None
    right: str | None = None
    immediate: int = 0
    """For add, sub, and and or: how far `right` is shifted left."""


Header = LocalTiles | SharedTile | Registers | Dimension | DataAttributes | MatrixAttributes
Instruction = TileStart | ScalarStart | Stop | Header | ScalarOp
