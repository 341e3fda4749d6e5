"""The syntax, rules and effects that the front ends' and the back ends' pushes, pops and frees share."""

from collections.abc import Iterator
from enum import Enum, IntEnum, auto
from math import prod
from typing import ClassVar, Self

from xdsl.dialects.builtin import I8, IntegerAttr, i64
from xdsl.ir import SSAValue
from xdsl.irdl import AnyOf, prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.attributes import KernelKind
from ptoas.dialects.pto.base import kernel_kind
from ptoas.dialects.pto.dps import parse_typed_operands, print_typed_operands
from ptoas.dialects.pto.dtypes import DTYPE_BYTES, family
from ptoas.dialects.pto.effects import Access, Kind, Phase, Role
from ptoas.dialects.pto.queue_ends import Direction, QueueEndOp, QueueOp
from ptoas.dialects.pto.queue_epilogues import Epilogue
from ptoas.dialects.pto.queue_scales import SetQuantOp, SetQuantVectorOp
from ptoas.dialects.pto.target import Arch, Pipe, Space
from ptoas.dialects.pto.tile import Tile
from ptoas.dialects.pto.types import TensorViewType, TileBufType, ViewType, array_of

ENTRY = AnyOf.get(TileBufType, TensorViewType)
"""What a queue carries: a tile, which it moves, or a view of a slot in global memory, which it only lends."""


class TileSplitAxis(IntEnum):
    TILE_NO_SPLIT = 0
    TILE_UP_DOWN = 1
    TILE_LEFT_RIGHT = 2
    TILE_UP_DOWN_ODD = 3
    TILE_LEFT_RIGHT_ODD = 4


_ODD_AXES = {TileSplitAxis.TILE_UP_DOWN_ODD: rules.ROWS, TileSplitAxis.TILE_LEFT_RIGHT_ODD: rules.COLS}


class Move(Enum):
    """The stages of a slot's round, in order."""

    ALLOC = auto()
    PUSH = auto()
    POP = auto()
    FREE = auto()


class TransferOp(QueueOp):
    """An op that moves a queue on."""

    split = prop_def(IntegerAttr[I8])
    MOVE: ClassVar[Move]

    @property
    def initializer(self) -> QueueEndOp:
        raise NotImplementedError

    @property
    def axis(self) -> TileSplitAxis:
        return TileSplitAxis(self.split.value.data)

    @property
    def is_odd(self) -> bool:
        return self.axis in _ODD_AXES

    @property
    def carried(self) -> SSAValue | None:
        return self.operand("tile") or self.operand("entry")

    @property
    def carried_tile(self) -> Tile | None:
        return value.type.data if (value := self.carried) and isinstance(value.type, TileBufType) else None

    @property
    def carried_view(self) -> SSAValue | None:
        return value if (value := self.carried) and isinstance(value.type, ViewType) else None

    @property
    def ways(self) -> tuple[Direction, ...]:
        """The way that the op serves, or those that it may serve if its core is not known."""
        if (kind := kernel_kind(self)) is None:
            return self.initializer.direction.ways
        produces = self.MOVE in (Move.ALLOC, Move.PUSH)
        return (Direction.DIR_C2V if (kind is KernelKind.Cube) == produces else Direction.DIR_V2C,)

    def scale_setter(self) -> SetQuantOp | None:
        """For a push that takes a scale, the last op before it in its block to give one."""
        end = self.initializer
        if self.MOVE is not Move.PUSH or not (end.epilogue and end.epilogue.conversion.scale):
            return None
        op = self.prev_op
        while op is not None and not (isinstance(op, SetQuantOp) and op.queue_id == end.queue_id):
            op = op.prev_op
        return op

    def check(self, arch: Arch) -> None:
        super().check(arch)
        rules.require(self.split.value.data in list(TileSplitAxis), "expects split to be 0, 1, 2, 3 or 4")
        if self.MOVE in (Move.PUSH, Move.POP):
            rules.in_space(self, (Space.ACC, Space.VEC) if self.MOVE is Move.PUSH else (Space.VEC, Space.MAT), "tile")
        if self.operand("aiv_subblockid"):
            rules.require(self.axis, "expects aiv_subblockid only when split is 1, 2, 3 or 4")
            rules.require(self.carried_tile, "takes aiv_subblockid only with a tile")
        end = self.initializer
        if end.epilogue:
            self._check_epilogue(end.epilogue)
        if self.is_odd:
            self._check_odd_split(end)
        if view := self.carried_view:
            self._check_view(view, end)

    def _check_epilogue(self, epilogue: Epilogue) -> None:
        rules.require(not self.axis, f"expects split = 0 on a queue with acc_push_epilogue, not {self.axis.value}")
        rules.require(not self.carried_view, "expects a tile on a queue with acc_push_epilogue")
        if self.MOVE is Move.PUSH and (tile := self.carried_tile):
            rules.in_space(self, Space.ACC, "tile")
            sources, scale = epilogue.conversion.sources, epilogue.conversion.scale
            rules.require(
                family(tile.dtype) in sources,
                f"expects the source element type to be {rules.one_of(list(sources))} "
                f"for acc_push_epilogue's quant = {epilogue.quant}, not {tile.dtype}",
            )
            setter = f"pto.set_quant_{scale} with id = {self.initializer.queue_id or 0}"
            rules.require(scale is None or self.scale_setter(), f"expects a preceding {setter} in the same block")

    def _check_odd_split(self, end: QueueEndOp) -> None:
        rules.require(not self.carried_view, "supports odd split modes (split = 3 or 4) only for tile entries")
        rules.require(
            self.allows_odd_split(end),
            "supports odd split modes (split = 3 or 4) only for a one-way C2V queue of tiles through gm, "
            "such as one with gm_slot_tensor and c2v_consumer_buf",
        )
        if self.MOVE is Move.PUSH and (tile := self.carried_tile):
            axis = _ODD_AXES[self.axis]
            size, noun = tile.valid_shape[axis], "rows" if axis == rules.ROWS else "columns"
            rules.require(
                size is None or size % 2,
                f"expects an odd number of valid {noun} for split = {self.axis.value}, not {size}",
            )

    def allows_odd_split(self, end: QueueEndOp) -> bool:
        return bool(end.direction is Direction.DIR_C2V and end.ring and end.consumer_base(Space.VEC))

    def _check_view(self, view: SSAValue, end: QueueEndOp) -> None:
        rules.require(end.ring, "takes a tensor_view only on a queue through gm, such as one with gm_slot_tensor")
        entry, slot_size = array_of(view), end.slot_size.value.data
        if end.ring and isinstance(end.ring.type, ViewType):
            slot = end.ring.type.data
            rules.require(
                (entry.dtype, len(entry.shape)) == (slot.dtype, len(slot.shape)),
                f"expects the entry's element type and rank to match the queue's slot, a {end.ring.type}",
            )
            for axis, (size, wanted) in enumerate(zip(entry.shape, slot.shape, strict=True)):
                rules.require(
                    None in (size, wanted) or size == wanted,
                    f"expects pipe entry dimension {axis} to match the slot's {wanted}, but it is {size}",
                )
        if None not in entry.shape:
            size = prod(filter(None, entry.shape)) * DTYPE_BYTES[entry.dtype]
            rules.require(
                slot_size in (size, 2 * size if self.axis else size),
                f"expects the entry to fill slot_size = {slot_size}{' or half of it' * bool(self.axis)}, "
                f"but it has {size} bytes",
            )

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        end, tile = self.initializer, self.carried_tile
        if not any(way & end.direction for way in self.ways):
            yield f"goes against its queue's dir_mask = {end.direction.value}"
        elif tile and self.MOVE is Move.PUSH:
            spaces = [Space.ACC if way is Direction.DIR_C2V else Space.VEC for way in self.ways]
            if tile.space not in spaces:
                yield f"pushes a tile in {tile.space}, but the library takes this queue's from {spaces[0]}"
        elif tile and self.MOVE is Move.POP:
            spaces = [way.consumer_space for way in self.ways]
            if tile.space not in spaces or not end.consumer_base(tile.space):
                yield f"pops into {tile.space}, where the queue has no slots for this core"
        if (view := self.carried_view) and self.axis and self.MOVE in (Move.ALLOC, Move.POP):
            needed = array_of(view).shape[-2 if self.axis is TileSplitAxis.TILE_UP_DOWN else -1 :]
            if None in needed and kernel_kind(self) is not KernelKind.Cube:
                yield "splits an entry of dynamic shape, but the library finds each core's half from the static shape"

    def phases(self, arch: Arch) -> tuple[Phase, ...]:
        if view := self.carried_view:
            access = Access(view, Role.READ if self.MOVE is Move.PUSH else Role.WRITE)
            pipes = dict.fromkeys(_signalling_pipe(self.MOVE, way, arch) for way in self.ways)
            return tuple(Phase(pipe, (access,), Kind.SIGNAL) for pipe in pipes if pipe)
        return super().phases(arch)

    def pipe(self, arch: Arch) -> Pipe | None:
        if self.MOVE is Move.PUSH and (tile := self.carried_tile):
            return Pipe.FIX if tile.space is Space.ACC else Pipe.MTE3
        return None

    def accesses(self, arch: Arch) -> list[Access]:
        setter = self.scale_setter()
        scales = [Access(setter.scaling_tile, Role.READ)] if isinstance(setter, SetQuantVectorOp) else []
        return super().accesses(arch) + scales

    @classmethod
    def parse_operands(cls, parser: Parser) -> dict[str, SSAValue]:
        """`(%a, %b : A, B)`, or nothing. A free's entry, which comes first, may be left out."""
        names = [name for name, _ in cls.get_irdl_definition().operands if name != "aiv_subblockid"]
        position, values = parser.pos, []
        if parser.parse_optional_punctuation("("):
            values = parse_typed_operands(parser)
            parser.parse_punctuation(")")
        if not len(names) - (cls.MOVE is Move.FREE) <= len(values) <= len(names):
            parser.raise_error(f"expected the operands ({', '.join(names)})", position)
        return dict(zip(reversed(names), reversed(values), strict=False))

    def print_operands(self, printer: Printer, values: list[SSAValue]) -> None:
        print_typed_operands(printer, values)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        definition = cls.get_irdl_definition()
        operands, settings = cls.parse_operands(parser), cls.parse_settings(parser)
        if "aiv_subblockid" in dict(definition.operands) and parser.parse_optional_keyword("aiv_subblockid"):
            with parser.in_parens():
                operands["aiv_subblockid"] = parser.parse_operand(i64)
        attributes = parser.parse_optional_attr_dict() | settings
        if not definition.results:
            return cls.make(operands, attributes=attributes)
        parser.parse_punctuation("->")
        return cls.make(operands, [parser.parse_type()], attributes)

    def print(self, printer: Printer) -> None:
        core = self.operand("aiv_subblockid")
        if values := list(self.operands[:-1] if core else self.operands):
            with printer.in_parens():
                self.print_operands(printer, values)
        self.print_settings(printer)
        if core:
            with printer.delimited(" aiv_subblockid(", ")"):
                printer.print_ssa_value(core)
        self.print_other_attributes(printer)
        for result in self.results:
            printer.print_string(f" -> {result.type}")


def _signalling_pipe(move: Move, way: Direction, arch: Arch) -> Pipe | None:
    """The one pipe that waits for, or signals, a slot in global memory. On a3 a wait holds back all later work."""
    if move in (Move.ALLOC, Move.POP) and arch is not Arch.A5:
        return None
    if move in (Move.ALLOC, Move.PUSH):
        return Pipe.FIX if way is Direction.DIR_C2V else Pipe.MTE3
    return Pipe.MTE1 if (move, way, arch) == (Move.FREE, Direction.DIR_V2C, Arch.A5) else Pipe.MTE2
