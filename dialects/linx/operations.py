"""The tile operations that a block can start, and the codes of the names in its header."""

from collections.abc import Iterator
from functools import cache
from typing import Literal, NamedTuple

REGISTERS = (
    *("zero", "sp"),
    *(f"a{number}" for number in range(8)),
    "ra",
    *(f"s{number}" for number in range(9)),
    *(f"x{number}" for number in range(4)),
)
ARGUMENT_REGISTERS = REGISTERS[2:10]
THREAD_ID = 0x26


def per_element(dtype: str) -> int:
    """We hold 4-bit numbers as pairs of one byte, as PTO does, but a block's dimensions count the numbers."""
    return 2 if dtype.endswith("X2") else 1


def numbered(names: str, first: int = 0) -> dict[str, int]:
    return {name: code for code, name in enumerate(names.split(), first) if name != "-"}


NO_DTYPE = "DTYPE_NONE"
DTYPES = {
    **numbered("FP64 FP32 TF32 HF32 FP16 BF16 HiF8 E4M3 E5M2 E3M2 E2M3 E2M1X2 E1M2X2 E8M0 HiF4X2"),
    **numbered("S64 S32 S16 S8 S4X2 - - - U64 U32 U16 U8 U4X2", 16),
}
CELL_LAYOUTS = numbered("ND2M32 ND2M16 ND2N8 M322ND M162ND N82ND", 21)
PADS = numbered("Zero Max Min Null")
ROUNDINGS = numbered("default RNE RTZ RTM RTP RNA RTO RHB")
COMPARISONS = numbered("EQ NE LT GT LE GE")
PE_MODES = numbered("0000 1000 0100 0010 0001 1100 1110 1111")

Unit = Literal["TLSU", "CUBE", "TEPL"]


class TileOperation(NamedTuple):
    name: str
    unit: Unit
    code: int
    operands: tuple[str, ...]
    """Each legal list of tiles: L or S for each Local or Shared source, `>`, then the same for the destination."""
    only_old_layout: bool = False


def _memory_operations() -> Iterator[TileOperation]:
    yield TileOperation("TLOAD", "TLSU", 0, (">L", ">S"))
    yield TileOperation("TSTORE", "TLSU", 1, ("L>", "S>"))
    yield TileOperation("TMOV", "TLSU", 2, ("L>L",))
    yield TileOperation("TPREFETCH", "TLSU", 3, (">",))
    yield TileOperation("MGATHER", "TLSU", 4, ("L>L",))
    yield TileOperation("MSCATTER", "TLSU", 5, ("LL>",))
    # These are from the catalog of 0.58.1, and we have no catalog of the later releases to confirm them.
    yield TileOperation("TMOV.L2S.INSERT", "TLSU", 9, ("L>S",), only_old_layout=True)
    yield TileOperation("TMOV.L2S.PUBLISH", "TLSU", 10, ("L>S",), only_old_layout=True)
    yield TileOperation("TSTORE.SPART", "TLSU", 14, ("S>",), only_old_layout=True)


def _matrix_operations() -> Iterator[TileOperation]:
    for stem, first, factors in (("TMATMUL", 0, ("LL", "LS", "SS")), ("TGEMV", 16, ("LL",))):
        for name, code in numbered(f"{stem} {stem}.BIAS {stem}.ACC", first).items():
            yield TileOperation(name, "CUBE", code, tuple(f"{'L' * (name != stem)}{pair}>L" for pair in factors))


def _vector_operations() -> Iterator[TileOperation]:
    def family(codes: dict[str, int], sources: int) -> Iterator[TileOperation]:
        return (TileOperation(name, "TEPL", code, (f"{'L' * sources}>L",)) for name, code in codes.items())

    binary = numbered("TADD TSUB TMUL TDIV TREM - TAND TOR TXOR TSHL TSHR TMAX TMIN TCMP")
    yield from family(binary, 2)
    yield from family({f"{name}S": code + 0x20 for name, code in binary.items()}, 1)
    yield from family(numbered("TABS TNOT TNEG TEXP TLOG TRECIP TSQRT TRSQRT TRELU - - - TCVT", 0x0F), 1)
    yield from family({"TSEL": 0x1A, "TFMA": 0x1C}, 3)
    yield from family({"TSELS": 0x3A}, 2)
    yield from family({"TEXPANDS": 0x3B}, 0)
    for axis, first in (("TROW", 0x40), ("TCOL", 0x50)):
        single = numbered("SUM MAX MIN PROD EXPAND - - - - - - - ARGMAX ARGMIN", first)
        yield from family({f"{axis}{name}": code for name, code in single.items()}, 1)
        combining = numbered("ADD SUB MUL DIV MAX MIN EXPDIF", first + 5)
        yield from family({f"{axis}EXPAND{name}": code for name, code in combining.items()}, 2)


@cache
def tile_operations() -> dict[str, TileOperation]:
    return {each.name: each for each in (*_memory_operations(), *_matrix_operations(), *_vector_operations())}
