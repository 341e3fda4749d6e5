"""Conversion between element types."""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar, Self

from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import opt_operand_def, opt_prop_def
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from ptoas.dialects.pto import attributes as attrs
from ptoas.dialects.pto import rules
from ptoas.dialects.pto.attributes import RoundMode, SaturationMode
from ptoas.dialects.pto.base import Operands
from ptoas.dialects.pto.buffers import storage_of
from ptoas.dialects.pto.dps import print_types, scratch_tile, tile_operand
from ptoas.dialects.pto.dtypes import DTypes, family
from ptoas.dialects.pto.elementwise import ElementwiseOp
from ptoas.dialects.pto.extents import known_valid_shape
from ptoas.dialects.pto.target import MOST_REPEATS, REPEAT_BYTES, Arch
from ptoas.dialects.pto.tile import Tile, shape_text
from ptoas.dialects.pto.types import TileBufType, element_dtype, tile_of

_CONVERSIONS = {
    "f32": DTypes("f16 bf16 f32 i16 i32 i64", a5_also="f8 hif8"),
    "f16": DTypes("f32 i8 i16 i32", a5_also="hif8"),
    "bf16": DTypes("f32 i32", a5_also="f16 f4"),
    "f8": DTypes("f32"),
    "hif8": DTypes("f32"),
    "f4": DTypes("bf16"),
    "i8": DTypes("f16", a5_also="i16 i32"),
    "i16": DTypes("f16 f32", a5_also="i8 i32"),
    "i32": DTypes("f16 f32 i16 i64", a5_also="i8"),
    "i64": DTypes("f32 i32"),
}
"""For each source, the targets that the library converts to. For any other it leaves dst as it was."""

_MODE_NAMES = {"rmode": "rmode", "satmode": "sat_mode"}
"""For each word of the custom form, the property's name in the generic form."""

_LOW_PRECISION = frozenset({"f8", "hif8", "f4"})
_WORDS_PER_REPEAT = REPEAT_BYTES // 4


class TCvtOp(ElementwiseOp):
    """dst = src in dst's element type, rounded by `rmode` and saturated if `satmode` is ON"""

    name = "pto.tcvt"
    src = tile_operand()
    tmp = opt_operand_def(TileBufType)
    dst = tile_operand()
    rmode = opt_prop_def(attrs.RoundModeAttr, default_value=attrs.RoundModeAttr(RoundMode.CAST_RINT))
    sat_mode = opt_prop_def(attrs.SaturationModeAttr, default_value=attrs.SaturationModeAttr(SaturationMode.OFF))
    INS: ClassVar = ("src", "tmp")
    INNER_ATTRIBUTES: ClassVar = ("rmode", "sat_mode")
    DTYPES: ClassVar = DTypes("i8 i16 i32 i64 f16 bf16 f32", a5_also="f8 hif8 f4")
    ONE_DTYPE: ClassVar = ("src",)

    @classmethod
    def make(
        cls,
        operands: Operands,
        result_types: Sequence[Attribute] = (),
        attributes: Mapping[str, Attribute] = {},
    ) -> Self:
        renamed = {_MODE_NAMES.get(word, word): value for word, value in attributes.items()}
        return super().make(operands, result_types, renamed)

    def bears_in_place(self, arch: Arch) -> bool:
        """A wider dst would overtake the elements that are still to be read."""
        return tile_of(self.dst).element_bytes <= tile_of(self.src).element_bytes

    def may_leave_place(self, source: SSAValue, arch: Arch) -> bool:
        return True

    def print(self, printer: Printer) -> None:
        printer.print_string(" ins(")
        printer.print_list(self.inputs(), printer.print_ssa_value)
        printer.print_op_attributes(
            {word: self.properties[name] for word, name in _MODE_NAMES.items() if name in self.properties}
        )
        print_types(printer, self.inputs())
        printer.print_string(")")
        self.print_outputs(printer)

    def check_form(self, arch: Arch) -> None:
        rules.require("satmode" not in self.attributes, "calls its saturation mode sat_mode in the generic form")
        rules.dtype_in(self, self.DTYPES, arch, "dst")
        source, target = family(element_dtype(self.src)), family(element_dtype(self.dst))
        if not _LOW_PRECISION.isdisjoint((source, target)) and target not in (targets := _CONVERSIONS[source].on(arch)):
            raise VerifyException(
                f"expects a low-precision type pair that the library has: {source} goes to "
                f"{rules.one_of(targets)}, not {target}"
            )
        if "f4" in (source, target):
            self._check_packed(*((self.src, self.dst) if source == "f4" else (self.dst, self.src)))
        else:
            rules.same_valid(self, "src", "dst")
        if self.tmp:
            rows, cols = (1 if size is None else size for size in known_valid_shape(self.dst))
            rules.at_least_bytes(self, "tmp", self._scratch_bytes(arch, rows, cols))

    def _check_packed(self, packed: SSAValue, plain: SSAValue) -> None:
        pairs, singles = tile_of(packed), tile_of(plain)
        factors = (1, 2) if pairs.is_row_major else (2, 1)
        sizes = zip(pairs.valid_shape, singles.valid_shape, factors, strict=True)
        rules.require(
            all(half is None or whole is None or half * factor == whole for half, whole, factor in sizes),
            f"expects src and dst to have compatible shapes, where an element of {pairs.dtype} holds two values, "
            f"not {shape_text(tile_of(self.src).valid_shape)} and {shape_text(tile_of(self.dst).valid_shape)}",
        )

    def is_padded(self, name: str) -> bool:
        return name in self.PADDED

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        source, target = family(element_dtype(self.src)), family(element_dtype(self.dst))
        if target not in (targets := _CONVERSIONS[source].on(arch)):
            yield f"has no form from {source} to {target} in the library for {arch}, only to {rules.one_of(targets)}"

    def _scratch_bytes(self, arch: Arch, rows: int, cols: int) -> int:
        """For this valid shape. a3 wraps around, rather than saturates, only by way of a 32-bit intermediate."""
        pair = element_dtype(self.src), element_dtype(self.dst).lstrip("s")
        if arch is Arch.A5 or self.sat_mode.data is SaturationMode.ON or 0 in (rows, cols):
            return 0
        if pair == ("f32", "i16"):
            # Whole repeats go through the scratch a row at a time; the rest of all rows goes at once.
            repeats, rest = divmod(cols * 4, REPEAT_BYTES)
            all_rests = (min(rows, MOST_REPEATS) - 1) * storage_of(self.src).cols * 4 + rest if rest else 0
            return max(min(repeats, MOST_REPEATS) * REPEAT_BYTES, all_rests)
        if pair in (("f16", "i16"), ("f16", "i8")):
            width = min(cols, _WORDS_PER_REPEAT)
            return max(width * 4, 128 + width * 2 if pair[1] == "i8" else 0)
        return 0

    def missing_scratch(self, arch: Arch) -> Tile | None:
        if self.tmp or not self._scratch_bytes(arch, 1, 1):
            return None
        dst = tile_of(self.dst)
        # Of the widths that an open valid shape allows, one in the last repeat needs the most.
        widths = [dst.valid_cols] if dst.valid_cols else range(dst.cols + 1)[-_WORDS_PER_REPEAT:]
        return scratch_tile("i32", max(self._scratch_bytes(arch, dst.rows, cols) for cols in widths))
