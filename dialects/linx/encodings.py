"""The one table of encodings, which the assembler, the disassembler and the simulator all read.

Of several forms that fit an instruction, the first is the one that is printed. The later ones are aliases.
"""

from collections.abc import Iterator
from functools import cache, partial
from itertools import product

from ptoas.dialects.linx import operations as names
from ptoas.dialects.linx.fields import Choice, Field, Flag, Keyword, Number, Selector, Size, Target, UpperImmediate
from ptoas.dialects.linx.forms import Form
from ptoas.dialects.linx.instructions import (
    DataAttributes,
    Dimension,
    LocalTiles,
    MatrixAttributes,
    Registers,
    ScalarOp,
    ScalarStart,
    SharedTile,
    Stop,
    TileStart,
)
from ptoas.dialects.linx.releases import HANDS, Release
from ptoas.dialects.linx.sizes import Kind

RETIRED = {"C.B.IOS": "B.IOS", "B.IOD": "B.IOT", "BSTART.PAR": "BSTART.TEPL, BSTART.TLSU or BSTART.CUBE"}
"""Each with what replaces it."""

_UNITS = {"TLSU": 0x00011181, "CUBE": 0x00031181, "TEPL": 0x00019181}
_TWO_SOURCES = {(False, False): 0b010, (True, False): 0b011, (False, True): 0b111, (True, True): 0b100}
"""The function code, by whether each source is kept."""
_LAST_USE = 1 << 26
_PRE_QUANT_MODES = (*range(6), 12, 13, *range(16, 21), *range(23, 29), *range(32, 40))


@cache
def forms(release: Release) -> tuple[Form, ...]:
    return (
        *_tile_starts(release),
        *_scalar_starts(),
        *_local_tiles(release),
        *_shared_tiles(release),
        *_registers(),
        *_attributes(release),
        *_scalar_ops(),
    )


def _register(bottom: int) -> Field:
    return Choice("register", names.numbered(" ".join(names.REGISTERS)), (bottom + 4, bottom))


def _tile_starts(release: Release) -> Iterator[Form]:
    dtype = Choice("data type", names.DTYPES, (31, 27))
    dtype_or_none = Choice("data type", {**names.DTYPES, names.NO_DTYPE: 31}, (31, 27))
    for name, operation in names.tile_operations().items():
        if operation.only_old_layout and not release.old_layout:
            continue
        base = _UNITS[operation.unit] | operation.code << 20
        aliases = [f"VEC {name},", f"SFU {name},"] if operation.unit == "TEPL" else [name]
        # A move can take its type from its source.
        field = dtype_or_none if name.startswith("TMOV") else dtype
        for spelling in (f"{operation.unit} {name},", *aliases):
            yield Form(TileStart, f"BSTART.{spelling} {{dtype}}", base, operation=name, dtype=field)


def _scalar_starts() -> Iterator[Form]:
    far, near = Target("a branch", (31, 15), signed=True), Target("a branch", (15, 4), signed=True)
    for kind, base, compact_base in (("FALL", 0x1001, 0x0800), ("RET", 0x7001, 0x3800)):
        yield Form(ScalarStart, f"BSTART.STD {kind}", base, exit=kind)
        yield Form(ScalarStart, f"C.BSTART.STD {kind}", compact_base, exit=kind, compact=True)
    for kind, base, compact_base in (("DIRECT", 0x2001, 0x0002), ("COND", 0x3001, 0x0004)):
        yield Form(ScalarStart, f"BSTART.STD {kind}, {{target}}", base, exit=kind, target=far)
        yield Form(ScalarStart, f"C.BSTART {kind}, {{target}}", compact_base, exit=kind, target=near, compact=True)
    yield Form(ScalarStart, "BSTART.SYS FALL", 0x1081, exit="FALL", system=True)
    yield Form(Stop, "BSTOP", 0x00000001)
    yield Form(Stop, "C.BSTOP", 0x0000, compact=True)


def _mask(release: Release) -> Field:
    if release.old_layout:
        return Choice("PE mask of four bits", {f"{code:04b}": code for code in range(16)}, (18, 15))
    return Choice(f"PE mask of {release.name}", names.PE_MODES, (11, 9))


def _size(kind: Kind, release: Release) -> Field:
    return Size(kind, release, (11, 9) if release.old_layout else (18, 15))


def _lifetimes(release: Release) -> list[tuple[str, bool]]:
    """The suffixes of a source, each with whether it keeps the tile. Before last use, either one does."""
    if release.old_layout:
        return [("", True), (".reuse", True)]
    return [(".reuse", True), ("", not release.has_last_use)]


def _local_tiles(release: Release) -> Iterator[Form]:
    form = partial(Form, LocalTiles, mask=_mask(release), ends_list=Flag("last", 19))
    hand = Choice("hand", names.numbered(" ".join(HANDS)), (8, 7))
    destination = {"hand": hand, "size": _size("Local", release)}
    first, second = Selector((25, 20)), Selector((31, 26))
    mask, arrow = "mask={mask}{ends_list?}", ", ->{hand}<{size}>"
    yield form(f"B.IOT {mask}{arrow}", 0x6013, **destination)
    for tail, result in ((mask, {}), (mask + arrow, destination)):
        for suffix, keeps in _lifetimes(release):
            base = 0x5013 | _LAST_USE * (not keeps)
            yield form(f"B.IOT {{first}}{suffix}, {tail}", base, first=first, keeps_first=keeps, **result)
        for (suffix, keeps), (other_suffix, keeps_other) in product(_lifetimes(release), repeat=2):
            syntax = f"B.IOT {{first}}{suffix}, {{second}}{other_suffix}, {tail}"
            base = 0x13 | _TWO_SOURCES[keeps, keeps_other] << 12
            yield form(syntax, base, first=first, second=second, keeps_first=keeps, keeps_second=keeps_other, **result)


def _shared_tiles(release: Release) -> Iterator[Form]:
    number = Number("a Shared tile's number", (18 + release.shared_tiles.bit_length(), 20))
    form = partial(Form, SharedTile, mask=_mask(release), number=number)
    for suffix, keeps in _lifetimes(release):
        yield form(f"B.IOS S{{number}}{suffix}, mask={{mask}}", 0x1013 | _LAST_USE * (not keeps), keeps=keeps)
    yield form("B.IOS mask={mask}, ->S{number}<{size}>", 0x1013, size=_size("Shared", release))


def _registers() -> Iterator[Form]:
    slots = [("first", _register(15)), ("second", _register(20)), ("third", _register(27))]
    result = {"result": _register(7)}
    for (tail, output), count in product(((",[]", {}), (",[{result}]", result), (", ->{result}", result)), range(4)):
        inputs = ",".join(f"{{{name}}}" for name, _ in slots[:count])
        yield Form(Registers, f"B.IOR [{inputs}]{tail}", 0x13, **dict(slots[:count]), **output)


def _attributes(release: Release) -> Iterator[Form]:
    slot = partial(Number, "the number of a dimension", only=range(3))
    immediate = partial(Number, "the immediate")
    wide = {"register": _register(15), "immediate": immediate((31, 20), (11, 7)), "slot": slot((14, 12))}
    yield Form(Dimension, "B.DIM {register}, {immediate}, ->lb{slot}", 0x43, **wide)
    narrow = {"immediate": immediate((13, 6)), "slot": slot((15, 14))}
    yield Form(Dimension, "C.B.DIMI {immediate}, ->lb{slot}", 0x003C, compact=True, **narrow)
    layouts = {"NORM": 0} if release.old_layout else {"NORM": 0, **names.CELL_LAYOUTS}
    yield Form(
        DataAttributes,
        "B.DATR {layout}, {dtype}, {pad}{rounding?}{comparison?}{saturates?}{canonicalizes?}",
        0x1023,
        layout=Choice(f"layout of {release.name}", layouts, (11, 7)),
        dtype=Choice("data type", {**names.DTYPES, names.NO_DTYPE: 31}, (24, 20)),
        pad=Choice("pad value", names.PADS, (28, 27)),
        rounding=Keyword("rounding mode", names.ROUNDINGS, (17, 15)),
        comparison=Keyword("comparison", names.COMPARISONS, (31, 29)),
        saturates=Flag("sat", 26),
        canonicalizes=Flag("canonicalize", 25),
    )
    numbers = {
        "pre_quant": Number("PreQuant", (31, 26), only=_PRE_QUANT_MODES),
        "relu": Number("Relu", (25, 23), only=range(4)),
        "group_n": Number("GroupN", (22, 19), only=range(10)),
        "row_max": Number("RowMaxEn", (18, 18)),
        "group_max": Number("GroupMaxEn", (17, 17)),
        "row_max_init": Number("RowMaxInit", (16, 16)),
        "max_abs": Number("MaxAbsEn", (15, 15)),
    }
    if not release.old_layout:
        numbers |= {"transposes_a": Number("TransA", (7, 7)), "transposes_b": Number("TransB", (8, 8))}
    syntax = "B.FPATR " + ", ".join(f"{{{name}}}" for name in numbers)
    yield Form(MatrixAttributes, syntax, 0x2023, **numbers)
    if not release.old_layout:
        yield Form(MatrixAttributes, f"{syntax}, 0", 0x2023, **numbers)


def _scalar_ops() -> Iterator[Form]:
    def rows(bases: dict[str, int], operands: str, immediate: Field | int = 0) -> Iterator[Form]:
        used = {name: field for name, field in registers.items() if f"{{{name}}}" in operands}
        for name, base in bases.items():
            yield Form(ScalarOp, f"{name} {operands}", base, mnemonic=name, immediate=immediate, **used)

    registers = {"result": _register(7), "left": _register(15), "right": _register(20)}
    number = partial(Number, "the immediate")
    shifting = {"add": 0x06000005, "sub": 0x06001005, "and": 0x06002005, "or": 0x06003005}
    products = {"mul": 0x47, "div": 0x57, "divu": 0x1057, "rem": 0x4057, "remu": 0x5057}
    yield from rows(shifting | products, "{left}, {right}, ->{result}")
    yield from rows(shifting, "{left}, {right}<<{immediate}, ->{result}", number((31, 27)))
    yield from rows({"addi": 0x15, "subi": 0x1015}, "{left}, {immediate}, ->{result}", number((31, 20)))
    shifts = {"slli": 0x7015, "srli": 0x5015, "srai": 0x6015}
    yield from rows(shifts, "{left}, {immediate}, ->{result}", number((25, 20)))
    yield from rows({"lui": 0x17}, "{immediate}, ->{result}", UpperImmediate("the immediate", (31, 12), signed=True))
    yield from rows({"ldi": 0x3019}, "[{left}, {immediate}], ->{result}", number((31, 20), signed=True))
    yield from rows({"sdi": 0x3059}, "{left}, [{right}, {immediate}]", number((31, 25), (11, 7), signed=True))
    conditions = names.numbered("eq ne - - lt ge ltu geu")
    yield from rows({f"setc.{name}": 0x65 | code << 12 for name, code in conditions.items()}, "{left}, {right}")
    yield from rows({"ssrget": 0x3B}, "{immediate}, ->{result}", number((31, 20)))
    yield Form(ScalarOp, "c.setc.tgt {left}", 0x001C, mnemonic="c.setc.tgt", left=_register(6))
