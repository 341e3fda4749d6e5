"""Queues between a cube core and its vector cores, in the form that back ends see."""

from collections.abc import Iterator
from math import prod
from typing import ClassVar, Self

from xdsl.dialects.builtin import I32, DenseArrayBase, IndexType, IntegerAttr, IntegerType, MemRefType, StringAttr, i64
from xdsl.ir import SSAValue
from xdsl.irdl import AnyOf, operand_def, opt_operand_def, opt_prop_def, result_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto import rules
from ptoas.dialects.pto.allocations import DeclareTileOp
from ptoas.dialects.pto.base import SEGMENTED, PTOOp, is_parameter
from ptoas.dialects.pto.dps import parse_typed_operand, print_typed_operands
from ptoas.dialects.pto.effects import Access, Kind, Phase, Reserved, Role, Slots
from ptoas.dialects.pto.queue_ends import Direction, QueueEndOp
from ptoas.dialects.pto.queue_transfers import ENTRY, Move, TransferOp
from ptoas.dialects.pto.target import CROSS_CORE_FLAGS, Arch, Pipe, Space
from ptoas.dialects.pto.types import PipeType, PtrType, TensorViewType, ViewType, array_of, tile_of
from ptoas.dialects.pto.views import MAX_RANK

FRONTEND_ID = "__pto.frontend_id"
"""The id by which `pto.set_quant_scalar` and `pto.set_quant_vector` go on naming a lowered queue."""
POPPED_DTYPE = "pto.popped_dtype"
"""On a producer's end with an epilogue: the element type that the consumer pops."""
_GIVEN_STRIDES = "__pto.globaltensor_strides"
"""On a `pto.declare_global`: the strides of the entry."""

_ADDRESS = AnyOf.get(IntegerType, IndexType)


class InitializePipeOp(QueueEndOp):
    flag_base = opt_prop_def(IntegerAttr[I32])
    queue = result_def(PipeType)
    SETTINGS: ClassVar[tuple[str, ...]] = (
        "dir_mask",
        "slot_size",
        "slot_num",
        "local_slot_num",
        "flag_base",
        "nosplit",
    )

    @property
    def queue_id(self) -> int | None:
        return self.number(FRONTEND_ID)

    @property
    def ring(self) -> SSAValue | None:
        return self.operand("gm_addr")

    @property
    def popped_dtype(self) -> str | None:
        dtype = self.attributes.get(POPPED_DTYPE)
        return dtype.data if isinstance(dtype, StringAttr) else None

    @property
    def free_period(self) -> int:
        """The library frees slots, and waits for them, this many at a time."""
        return self.slots if self.slots <= 2 else self.slots // 2

    def is_second(self, way: Direction) -> bool:
        """With both ways, the ring and the flags of the way to the cube core come after the other's."""
        return self.direction is Direction.DIR_BOTH and way is Direction.DIR_V2C

    def full_flag(self, way: Direction) -> int:
        """The cross-core flag which says that a slot is full. The one after it says that slots are free."""
        return (self.number("flag_base") or 0) + 2 * self.is_second(way)

    def wires(self, flag: int, *, is_cube: bool) -> list[int]:
        """On a5 the cube core has a flag for each vector core."""
        return [flag, flag + CROSS_CORE_FLAGS] if is_cube and not self.nosplit else [flag]

    def consumer_base(self, space: Space) -> SSAValue | None:
        if self.direction is Direction.DIR_BOTH:
            return self.operand("local_addr" if space is Space.VEC else "peer_local_addr")
        return self.operand("local_addr") if space is self.direction.consumer_space else None

    def reserved_bytes(self) -> Iterator[Reserved]:
        for space in (Space.VEC, Space.MAT):
            if base := self.consumer_base(space):
                yield Reserved(space, base, self.local_slots * self.slot_size.value.data)

    def check(self, arch: Arch) -> None:
        super().check(arch)
        local, peer = self.operand("local_addr"), self.operand("peer_local_addr")
        rules.require(
            bool(local and self.direction is Direction.DIR_BOTH) == bool(peer),
            "takes a second local address exactly when it has a first and dir_mask = 3",
        )
        rules.require(local or self.number("local_slot_num") is None, "takes local_slot_num only with a local address")
        base, last = self.number("flag_base") or 0, CROSS_CORE_FLAGS - self.direction.flag_count
        rules.require(0 <= base <= last, f"expects flag_base to be 0 to {last}")
        if POPPED_DTYPE in self.attributes:
            rules.require(
                self.epilogue and self.popped_dtype in self.epilogue.conversion.results,
                f"expects {POPPED_DTYPE} to name an element type that its acc_push_epilogue gives",
            )

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        settings = cls.parse_settings(parser)
        position = parser.pos
        values = parser.parse_comma_separated_list(parser.Delimiter.PAREN, lambda: parse_typed_operand(parser))
        first, *others = names = [name for name, _ in cls.get_irdl_definition().operands]
        if not 1 <= len(values) <= len(names):
            parser.raise_error(f"expected the operands {first} and perhaps {', '.join(others)}", position)
        attributes = parser.parse_optional_attr_dict() | settings
        parser.parse_punctuation("->")
        return cls.make(dict(zip(names, values, strict=False)), [parser.parse_type()], attributes)

    def print(self, printer: Printer) -> None:
        self.print_settings(printer)
        with printer.delimited(" (", ")"):
            printer.print_list(self.operands, lambda value: print_typed_operands(printer, [value]))
        self.print_other_attributes(printer)
        printer.print_string(f" -> {self.queue.type}")


class InitializeL2LPipeOp(InitializePipeOp):
    """A queue whose producer writes straight into the consumer's memory, as on a5."""

    name = "pto.initialize_l2l_pipe"
    local_addr = operand_def(_ADDRESS)
    peer_local_addr = opt_operand_def(_ADDRESS)
    SETTINGS: ClassVar = ("dir_mask", "slot_size", "slot_num", "flag_base", "nosplit")

    def doubts(self, arch: Arch) -> Iterator[str]:
        if arch is not Arch.A5:
            yield "has no ring in gm, which every queue needs on a2 and a3; use pto.initialize_l2g2l_pipe"


class InitializeL2G2LPipeOp(InitializePipeOp):
    """A queue that passes through a ring in global memory. Without local addresses it carries only views of that."""

    name = "pto.initialize_l2g2l_pipe"
    gm_addr = operand_def()
    local_addr = opt_operand_def(_ADDRESS)
    peer_local_addr = opt_operand_def(_ADDRESS)
    local_slot_num = opt_prop_def(IntegerAttr[I32])
    irdl_options = SEGMENTED

    def check(self, arch: Arch) -> None:
        super().check(arch)
        ring = self.gm_addr.type
        rules.require(
            ring.data.space is Space.GM
            if isinstance(ring, PtrType)
            else isinstance(ring, ViewType | MemRefType | IntegerType | IndexType),
            f"expects gm_addr to be a pointer, memref, view or address in gm, not {ring}",
        )


class DeclareGlobalOp(PTOOp):
    """Declares a view that `pto.talloc` or `pto.tpop` points at a slot. It has the strides of the queue's slots."""

    name = "pto.declare_global"
    entry = result_def(TensorViewType)
    SYNTAX: ClassVar = "attr-dict `->` type($entry)"
    ONLY_YIELDS: ClassVar = True

    @property
    def queues(self) -> list[InitializePipeOp]:
        """Those that give the view an address."""
        users = (use.operation for use in self.entry.uses)
        owners = (user.pipe_handle.owner for user in users if isinstance(user, TAllocOp | TPopOp))
        return [owner for owner in owners if isinstance(owner, InitializePipeOp)]

    @property
    def slot_views(self) -> list[SSAValue]:
        """The views that describe its queues' slots, and give the entry its strides unless the op does."""
        rings = (queue.ring for queue in self.queues if _GIVEN_STRIDES not in self.attributes)
        return [ring for ring in rings if ring and isinstance(ring.type, ViewType)]

    def own_layout(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The sizes and strides of an entry with no `slot_views`. It has no gaps, unless the op gives its strides."""
        typed = array_of(self.entry).shape
        if len(sizes := tuple(size for size in typed if size is not None)) < len(typed):
            raise op_error(self, "needs a static shape, since no view of its queue's slots gives the sizes")
        if (given := self.attributes.get(_GIVEN_STRIDES)) is None:
            return sizes, tuple(prod(sizes[axis + 1 :]) for axis in range(len(sizes)))
        if not isa(given, DenseArrayBase[IntegerType]) or len(given) != len(sizes) or min(given.get_values()) < 0:
            raise op_error(
                self, f"expects {_GIVEN_STRIDES} to be an array of {len(sizes)} strides that are not negative"
            )
        return sizes, tuple(given.get_values())

    def check(self, arch: Arch) -> None:
        rank = len(array_of(self.entry).shape)
        rules.require(rank <= MAX_RANK, f"expects at most {MAX_RANK} dimensions, not {rank}")


class HandleOp(TransferOp):
    """A transfer that has its queue as an operand."""

    SETTINGS: ClassVar[tuple[str, ...]] = ("split",)

    @property
    def initializer(self) -> InitializePipeOp:
        handle = self.operand("pipe_handle")
        if handle is None or not isinstance(handle.owner, InitializePipeOp):
            raise VerifyException("expects a queue from this function")
        return handle.owner


def _handshake(pipe_handle: SSAValue, space: Space) -> Phase:
    """a5's wait for a slot, or its release, which holds only for the pipe that usually reads it."""
    pipe = Pipe.V if space is Space.VEC else Pipe.MTE1
    return Phase(pipe, (Access(Slots(pipe_handle, space), Role.WRITE),), Kind.SIGNAL)


class TAllocOp(HandleOp):
    """Waits for a free slot in a queue's ring, and points `entry` at it."""

    name = "pto.talloc"
    entry = operand_def(TensorViewType)
    pipe_handle = operand_def(PipeType)
    MOVE: ClassVar = Move.ALLOC
    BINDS: ClassVar = ("entry",)


class TPushOp(HandleOp):
    """Sends a tile to the other side of a queue, or hands over the slot that a view got from `pto.talloc`."""

    name = "pto.tpush"
    tile = operand_def(ENTRY)
    pipe_handle = operand_def(PipeType)
    aiv_subblockid = opt_operand_def(i64)
    MOVE: ClassVar = Move.PUSH
    READS: ClassVar = ("tile",)


class TPopOp(HandleOp):
    """Waits for the next entry of a queue, and gives `tile`, a tile or a view, its address."""

    name = "pto.tpop"
    tile = operand_def(ENTRY)
    pipe_handle = operand_def(PipeType)
    aiv_subblockid = opt_operand_def(i64)
    MOVE: ClassVar = Move.POP
    BINDS: ClassVar = ("tile",)

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        if not isinstance(self.tile.owner, DeclareTileOp | DeclareGlobalOp) and not is_parameter(self.tile):
            declare = "pto.declare_tile" if self.carried_tile else "pto.declare_global"
            yield f"moves an entry that already has an address, which sync may not follow; take it from {declare}"

    def phases(self, arch: Arch) -> tuple[Phase, ...]:
        if self.carried_view:
            return super().phases(arch)
        written = (Access(self.tile, Role.WRITE),)
        if self.initializer.ring:
            return (Phase(Pipe.MTE2, written),)
        wait = _handshake(self.pipe_handle, tile_of(self.tile).space)
        is_declared = isinstance(self.tile.owner, DeclareTileOp)
        return (wait if is_declared else wait._replace(accesses=wait.accesses + written),)


class TFreeOp(HandleOp):
    """Gives the oldest popped slot back to the producer."""

    name = "pto.tfree"
    entry = opt_operand_def(ENTRY)
    pipe_handle = operand_def(PipeType)
    MOVE: ClassVar = Move.FREE

    def phases(self, arch: Arch) -> tuple[Phase, ...]:
        if self.initializer.ring:
            return super().phases(arch)
        spaces = (way.consumer_space for way in self.ways)
        return tuple(_handshake(self.pipe_handle, space) for space in spaces if self.initializer.consumer_base(space))
