"""Copies of boxes from mat to left and right, and of their MX scales."""

from collections.abc import Mapping
from typing import ClassVar, Self

from xdsl.dialects.builtin import BoolAttr, i64
from xdsl.ir import SSAValue
from xdsl.irdl import operand_def, opt_operand_def, opt_prop_def
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer

from ptoas.dialects.pto.base import SEGMENTED, constant_of
from ptoas.dialects.pto.dtypes import DTYPE_BYTES, family
from ptoas.dialects.pto.mx_matmul import BYTES_PER_SCALE_ADDRESS
from ptoas.dialects.pto.pointers import CastPtrOp
from ptoas.dialects.pto.rules import require
from ptoas.dialects.pto.target import BLOCK_BYTES, Arch, Pipe, Space
from ptoas.dialects.pto.types import PtrType, pointer_of
from ptoas.dialects.pto.views import AddPtrOp
from ptoas.dialects.vpto import cube_base
from ptoas.dialects.vpto.cube_base import bits
from ptoas.dialects.vpto.staging import CubeCopyOp

TO_LEFT = {"source": Space.MAT, "destination": Space.LEFT}
TO_RIGHT = {"source": Space.MAT, "destination": Space.RIGHT}
_LEFT_SHAPE, _RIGHT_SHAPE = ("m", "k", "start_row", "start_col"), ("k", "n", "start_row", "start_col")
_SHAPE_FIELDS = {**dict.fromkeys("mnk", bits(16, 1)), "start_row": bits(16), "start_col": bits(16)}


class FeedOp(CubeCopyOp):
    """It has the six `CONTROLS`, or four numbers from which they follow."""

    PIPE: ClassVar[Pipe | None] = Pipe.MTE1
    CONTROLS: ClassVar[tuple[str, ...]]
    SHAPE: ClassVar[tuple[str, ...]] = ()


class BoxFeedOp(FeedOp):
    """A box is 16 lines of 32 bytes. `m` counts boxes down a strip, `k` strips, and a stride a strip's boxes."""

    CONTROLS: ClassVar = ("m_start", "k_start", "m_step", "k_step", "src_stride", "dst_stride")
    FIELDS: ClassVar[Mapping[str, range]] = {
        **_SHAPE_FIELDS,
        **dict(zip(CONTROLS, (bits(16), bits(16), bits(8, 1), bits(8, 1), bits(16, 1), bits(16, 1)), strict=True)),
    }

    def check(self, arch: Arch) -> None:
        super().check(arch)
        src, dst = (self.buffer(name).dtype for name in self.SPACES)
        if "f4" in (family(src), family(dst)):
            require(src == dst, f"expects source and destination to hold the same 4-bit floats, not {src} and {dst}")


class ScaleFeedOp(FeedOp):
    """A box is two scales for each of 16 lines. `x` counts lines by 16, `y` pairs, and a stride the boxes of an `x`."""

    CONTROLS: ClassVar[tuple[str, ...]] = ("x_start", "y_start", "x_step", "y_step", "src_stride", "dst_stride")
    FIELDS: ClassVar = {
        **_SHAPE_FIELDS,
        **dict.fromkeys(("x_start", "y_start", "x_start_position", "y_start_position"), bits(16)),
        **{"x_step": bits(8), "y_step": bits(8), "src_stride": bits(16), "dst_stride": bits(16)},
    }

    def check(self, arch: Arch) -> None:
        super().check(arch)
        for name, unit in (("source", BLOCK_BYTES), ("destination", BYTES_PER_SCALE_ADDRESS)):
            if (address := known_address(getattr(self, name))) is not None:
                require(address % unit == 0, f"expects {name} to be at a multiple of {unit} bytes, not at {address}")


def known_address(pointer: SSAValue) -> int | None:
    op = pointer.owner
    if isinstance(op, CastPtrOp):
        source = op.operands[0]
        return known_address(source) if isinstance(source.type, PtrType) else constant_of(source)
    if isinstance(op, AddPtrOp):
        start, offset = known_address(op.operands[0]), constant_of(op.operands[1])
        return None if start is None or offset is None else start + offset * DTYPE_BYTES[pointer_of(pointer).dtype]
    return None


class _TwoFormsOp(FeedOp):
    """The numbers are written in order, or each as `name(%value)`."""

    irdl_options = SEGMENTED

    def check(self, arch: Arch) -> None:
        super().check(arch)
        found = tuple(name for name in (*self.SHAPE, *self.CONTROLS) if self.operand(name))
        forms = " or ".join(f"({', '.join(names)})" for names in (self.SHAPE, self.CONTROLS))
        require(found in (self.SHAPE, self.CONTROLS), f"expects the operands {forms}, not ({', '.join(found)})")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position, operands = parser.pos, cube_base.parse_named(parser, cls.SPACES)
        in_order: list[UnresolvedOperand] = []
        while parser.parse_optional_punctuation(","):
            unused = [name for name in (*cls.SHAPE, *cls.CONTROLS) if name not in operands]
            if not in_order and (name := parser.parse_optional_keyword_in(unused)):
                with parser.in_parens():
                    operands[name] = parser.parse_unresolved_operand()
            else:
                in_order.append(parser.parse_unresolved_operand())
        if in_order:
            names = cls.SHAPE if len(in_order) == len(cls.SHAPE) else cls.CONTROLS
            if len(in_order) != len(names) or len(operands) > len(cls.SPACES):
                parser.raise_error("expected four operands for a shape, or six controls, after the pointers", position)
            operands |= zip(names, in_order, strict=True)
        attributes = parser.parse_optional_attr_dict()
        return cls.make(cube_base.parse_types(parser, operands), attributes=attributes)

    def print(self, printer: Printer) -> None:
        cube_base.print_values(printer, " ", self.operands)
        self.print_attributes(printer)
        cube_base.print_types(printer, self.operands)


class MteL1L0aOp(_TwoFormsOp, BoxFeedOp):
    """Copies the boxes of an m x k matrix from mat to left. With `transpose`, mat holds it as k x m."""

    name = "pto.mte_l1_l0a"
    source = operand_def()
    destination = operand_def()
    m = opt_operand_def(i64)
    k = opt_operand_def(i64)
    start_row = opt_operand_def(i64)
    start_col = opt_operand_def(i64)
    m_start = opt_operand_def(i64)
    k_start = opt_operand_def(i64)
    m_step = opt_operand_def(i64)
    k_step = opt_operand_def(i64)
    src_stride = opt_operand_def(i64)
    dst_stride = opt_operand_def(i64)
    transpose = opt_prop_def(BoolAttr)
    SPACES: ClassVar = TO_LEFT
    SHAPE: ClassVar = _LEFT_SHAPE


class MteL1L0bOp(_TwoFormsOp, BoxFeedOp):
    """Copies the boxes of a k x n matrix from mat to right. Without `transpose`, mat holds it as n x k."""

    name = "pto.mte_l1_l0b"
    source = operand_def()
    destination = operand_def()
    k = opt_operand_def(i64)
    n = opt_operand_def(i64)
    start_row = opt_operand_def(i64)
    start_col = opt_operand_def(i64)
    m_start = opt_operand_def(i64)
    k_start = opt_operand_def(i64)
    m_step = opt_operand_def(i64)
    k_step = opt_operand_def(i64)
    src_stride = opt_operand_def(i64)
    dst_stride = opt_operand_def(i64)
    transpose = opt_prop_def(BoolAttr)
    SPACES: ClassVar = TO_RIGHT
    SHAPE: ClassVar = _RIGHT_SHAPE


class MteL1L0aMxOp(_TwoFormsOp, ScaleFeedOp):
    """Loads from mat the MX scales of the m x k matrix at `destination`."""

    name = "pto.mte_l1_l0a_mx"
    source = operand_def()
    destination = operand_def()
    m = opt_operand_def(i64)
    k = opt_operand_def(i64)
    start_row = opt_operand_def(i64)
    start_col = opt_operand_def(i64)
    x_start = opt_operand_def(i64)
    y_start = opt_operand_def(i64)
    x_step = opt_operand_def(i64)
    y_step = opt_operand_def(i64)
    src_stride = opt_operand_def(i64)
    dst_stride = opt_operand_def(i64)
    SPACES: ClassVar = TO_LEFT
    SHAPE: ClassVar = _LEFT_SHAPE


class MteL1L0bMxOp(_TwoFormsOp, ScaleFeedOp):
    """Loads from mat the MX scales of the k x n matrix at `destination`."""

    name = "pto.mte_l1_l0b_mx"
    source = operand_def()
    destination = operand_def()
    k = opt_operand_def(i64)
    n = opt_operand_def(i64)
    start_row = opt_operand_def(i64)
    start_col = opt_operand_def(i64)
    x_start = opt_operand_def(i64)
    y_start = opt_operand_def(i64)
    x_step = opt_operand_def(i64)
    y_step = opt_operand_def(i64)
    src_stride = opt_operand_def(i64)
    dst_stride = opt_operand_def(i64)
    SPACES: ClassVar = TO_RIGHT
    SHAPE: ClassVar = _RIGHT_SHAPE
