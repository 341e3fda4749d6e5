"""Copies out of acc, through the fixpipe: it scales, applies a ReLU, clips, converts, and changes the layout."""

from typing import ClassVar, Self

from xdsl.dialects.builtin import i64
from xdsl.irdl import operand_def, opt_operand_def, opt_prop_def, prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from ptoas.dialects.pto.attributes import ReluPreMode, ReluPreModeAttr
from ptoas.dialects.pto.base import SEGMENTED, constant_of
from ptoas.dialects.pto.dtypes import dtype_of, family
from ptoas.dialects.pto.effects import Access, Role
from ptoas.dialects.pto.pointers import as_pointer
from ptoas.dialects.pto.rules import require
from ptoas.dialects.pto.target import Arch, Pipe, Space
from ptoas.dialects.pto.tile import BOX_LINES
from ptoas.dialects.vpto import cube_base
from ptoas.dialects.vpto import writeback_modes as modes
from ptoas.dialects.vpto.cube_base import bits, given, strip_width
from ptoas.dialects.vpto.staging import CubeCopyOp
from ptoas.dialects.vpto.writeback_modes import QUANTISINGS, Destinations, StoreLayout, UnitFlag
from ptoas.dialects.vpto.writeback_syntax import LOOP3, Clauses, print_clauses

SPLIT_UNITS = {Destinations.SplitM: ("m", 2), Destinations.SplitN: ("n", 32)}
"""The size that two destinations share, and what it must be a multiple of."""
_PAYLOADS = ("f16", "bf16", "f32")
_SIGNED_CLIPS = ("i4", "i8", "i16", "si4", "si8", "si16")
_CLIPS = {"f16": ("f16",), "ui8": ("ui16", "i16"), **dict.fromkeys(_SIGNED_CLIPS, _SIGNED_CLIPS)}


def written_strip_width(dtype: str, *, splits_channels: bool = False) -> int:
    """Of a copy that keeps its boxes."""
    return strip_width(dtype) if splits_channels else max(strip_width(dtype), BOX_LINES)


class WritebackOp(CubeCopyOp):
    """`src_stride` counts the rows of a strip of acc, and `dst_stride` the elements of a line or a strip."""

    mode = opt_prop_def(modes.StoreLayoutAttr)
    unit_flag = opt_prop_def(modes.UnitFlagAttr)
    pre_quant_mode = opt_prop_def(modes.QuantModeAttr)
    pre_relu_mode = opt_prop_def(ReluPreModeAttr)
    sat_mode = opt_prop_def(modes.SaturationAttr)
    atomic_type = opt_prop_def(modes.AtomicElementAttr)
    atomic_op = opt_prop_def(modes.AtomicCombiningAttr)
    irdl_options = SEGMENTED
    PIPE: ClassVar[Pipe | None] = Pipe.FIX
    LEADING: ClassVar[tuple[str, ...]] = ("source", "destination", "m", "n", "src_stride", "dst_stride")
    FIELDS: ClassVar = {
        **dict.fromkeys(("m", "src_stride", "loop0_src_stride", *LOOP3[:2]), bits(16)),
        **{"n": bits(12), "dst_stride": bits(32), "loop3_dst_stride": bits(32)},
        **{"sid": bits(2), "l2_cache_ctrl": bits(4), "sub_blockid": bits(1), "split": bits(1)},
    }

    @property
    def layout(self) -> StoreLayout | None:
        return self.mode.data if self.mode else None

    @property
    def relu(self) -> ReluPreMode:
        return self.pre_relu_mode.data if self.pre_relu_mode else ReluPreMode.NoRelu

    def accesses(self, arch: Arch) -> list[Access]:
        tables = (value for value in given(self, ("pre_quant", "pre_relu")) if as_pointer(value.type))
        return [*super().accesses(arch), *(Access(table, Role.READ) for table in tables)]

    def check(self, arch: Arch) -> None:
        super().check(arch)
        self._check_quantising()
        self._check_activation()
        self._check_layout()
        require(bool(self.atomic_type) == bool(self.atomic_op), "expects atomic to have both a type and an op")
        require(not self.atomic_op or self.SPACES["destination"] is Space.GM, "takes atomic only for a copy to gm")

    def _check_payload(self, name: str, mode: str, *, is_table: bool) -> None:
        wanted = f"expects {mode} to have {'a pointer into fb to' if is_table else 'a scalar of'} f16, bf16 or f32"
        require(value := self.operand(name), wanted)
        assert value is not None
        pointer = as_pointer(value.type)
        dtype = pointer and pointer.space is Space.SCALING and pointer.dtype if is_table else dtype_of(value.type)
        require(dtype in _PAYLOADS, f"{wanted}, not {value.type}")

    def _check_quantising(self) -> None:
        mode = self.pre_quant_mode.data if self.pre_quant_mode else None
        require(bool(mode) == bool(self.operand("pre_quant")), "expects pre_quant to have both a payload and a mode")
        if mode:
            self._check_payload("pre_quant", mode, is_table=mode.endswith("_vec"))
            src, dst = (self.buffer(name).dtype for name in self.SPACES)
            wanted = QUANTISINGS[mode] if mode != "no_convert" else (family(src), family(src))
            require((family(src), family(dst)) == wanted, f"cannot turn {src} into {dst} with the mode {mode}")

    def _check_activation(self) -> None:
        require(self.relu is not ReluPreMode.Pwl, "asks for pwl, which a5's fixpipe does not have")
        if self.relu in (ReluPreMode.ScalarRelu, ReluPreMode.VectorRelu):
            self._check_payload("pre_relu", self.relu, is_table=self.relu is ReluPreMode.VectorRelu)
        else:
            require(not self.operand("pre_relu"), f"takes no payload for {self.relu}")
        if clip := self.operand("clip_value"):
            dst = self.buffer("destination").dtype
            require(self.pre_relu_mode, "takes clip only inside pre_relu")
            require(dst in _CLIPS, f"can clip only f16, ui8 and signed integers of up to 16 bits, not {dst}")
            require(
                dtype_of(clip.type) in _CLIPS[dst], f"expects clip to be {_CLIPS[dst][-1]} for {dst}, not {clip.type}"
            )

    def _check_layout(self) -> None:
        layout, step, loop = self.layout, self.operand("loop0_src_stride"), given(self, LOOP3)
        require(len(loop) in (0, len(LOOP3)), "expects loop3 to have a count and two strides")
        require(bool(step) == (layout is StoreLayout.Nz2dn), "expects loop0_src_stride with nz2dn, and only with it")
        require(layout is StoreLayout.Nz2nz or not self.operand("split"), "takes split only with nz2nz")
        if self.unit_flag and self.unit_flag.data is not UnitFlag.Off:
            require(constant_of(step) in (None, 1), "takes no unit_flag unless nz2dn's loop0_src_stride is 1")
        if layout is StoreLayout.Nz2nz:
            dst = self.buffer("destination").dtype
            require(dst == "f32", f"takes nz2nz only for f32, not for {dst}; with no layout, a copy keeps its boxes")
            require(not loop, "takes no loop3 with nz2nz")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position, leading = parser.pos, cube_base.parse_named(parser, cls.LEADING)
        clauses = Clauses(parser)
        if ("dst_mode" in clauses.attributes) != (cls.SPACES["destination"] is Space.VEC):
            parser.raise_error("expected dst_mode(...) for a copy to ub, and for no other", position)
        attributes = clauses.attributes | parser.parse_optional_attr_dict()
        return cls.make(cube_base.parse_types(parser, leading | clauses.operands), attributes=attributes)

    def print(self, printer: Printer) -> None:
        cube_base.print_values(printer, " ", leading := given(self, self.LEADING))
        others = print_clauses(printer, self)
        self.print_attributes(printer, *self.properties)
        cube_base.print_types(printer, leading + others)


class MteL0cL1Op(WritebackOp):
    """Copies m x n elements from acc to mat, through the fixpipe."""

    name = "pto.mte_l0c_l1"
    source = operand_def()
    destination = operand_def()
    m = operand_def(i64)
    n = operand_def(i64)
    src_stride = operand_def(i64)
    dst_stride = operand_def(i64)
    pre_quant = opt_operand_def()
    pre_relu = opt_operand_def()
    clip_value = opt_operand_def()
    split = opt_operand_def(i64)
    loop0_src_stride = opt_operand_def(i64)
    loop3_count = opt_operand_def(i64)
    loop3_src_stride = opt_operand_def(i64)
    loop3_dst_stride = opt_operand_def(i64)
    SPACES: ClassVar = {"source": Space.ACC, "destination": Space.MAT}


class MteL0cGmOp(WritebackOp):
    """Copies m x n elements from acc to gm, through the fixpipe, or combines them with gm's."""

    name = "pto.mte_l0c_gm"
    source = operand_def()
    destination = operand_def()
    m = operand_def(i64)
    n = operand_def(i64)
    src_stride = operand_def(i64)
    dst_stride = operand_def(i64)
    pre_quant = opt_operand_def()
    pre_relu = opt_operand_def()
    clip_value = opt_operand_def()
    sid = operand_def(i64)
    l2_cache_ctrl = operand_def(i64)
    split = opt_operand_def(i64)
    loop0_src_stride = opt_operand_def(i64)
    loop3_count = opt_operand_def(i64)
    loop3_src_stride = opt_operand_def(i64)
    loop3_dst_stride = opt_operand_def(i64)
    SPACES: ClassVar = {"source": Space.ACC, "destination": Space.GM}
    LEADING: ClassVar = (*WritebackOp.LEADING, "sid", "l2_cache_ctrl")


class MteL0cUbOp(WritebackOp):
    """Copies m x n elements from acc, through the fixpipe, to one vector core's vec, or half to each."""

    name = "pto.mte_l0c_ub"
    source = operand_def()
    destination = operand_def()
    m = operand_def(i64)
    n = operand_def(i64)
    src_stride = operand_def(i64)
    dst_stride = operand_def(i64)
    pre_quant = opt_operand_def()
    pre_relu = opt_operand_def()
    clip_value = opt_operand_def()
    sub_blockid = opt_operand_def(i64)
    split = opt_operand_def(i64)
    loop0_src_stride = opt_operand_def(i64)
    loop3_count = opt_operand_def(i64)
    loop3_src_stride = opt_operand_def(i64)
    loop3_dst_stride = opt_operand_def(i64)
    dst_mode = prop_def(modes.DestinationsAttr)
    SPACES: ClassVar = {"source": Space.ACC, "destination": Space.VEC}

    def check(self, arch: Arch) -> None:
        super().check(arch)
        mode = self.dst_mode.data
        require(bool(self.sub_blockid) == (mode is Destinations.Single), "expects either sub_blockid or a split")
        if mode in SPLIT_UNITS:
            is_plain = self.layout in (None, StoreLayout.Nz2nd) and not given(self, ("pre_quant", "clip_value", *LOOP3))
            require(
                is_plain and self.relu is ReluPreMode.NoRelu,
                f"takes no pre_quant, pre_relu, nz2dn, nz2nz or loop3 with {mode}",
            )
            name, unit = SPLIT_UNITS[mode]
            size = constant_of(self.operand(name)) or 0
            require(size % unit == 0, f"expects {name} to be a multiple of {unit} for {mode}, not {size}")
