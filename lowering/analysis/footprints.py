"""Which bytes an operand may touch. Every question of aliasing is answered here."""

from collections.abc import Iterator, Sequence

from xdsl.dialects import func
from xdsl.dialects.builtin import IntegerType
from xdsl.ir import SSAValue

from ptoas.dialects.pto.allocations import AllocOp, DeclareTileOp, MultiTileGetOp, slot_stride
from ptoas.dialects.pto.attributes import Layout
from ptoas.dialects.pto.base import PTOOp, is_parameter, parent_of
from ptoas.dialects.pto.buffers import ReinterpretOp, SubViewOp, storage_of
from ptoas.dialects.pto.dtypes import DTYPE_BYTES
from ptoas.dialects.pto.effects import Element, FixedBytes, Padded, Slots, Target
from ptoas.dialects.pto.extents import is_reassigned, is_rebound, known_valid_shape
from ptoas.dialects.pto.pointers import CastPtrOp
from ptoas.dialects.pto.queues import InitializePipeOp, TPopOp
from ptoas.dialects.pto.target import Space
from ptoas.dialects.pto.types import MultiTileBufType, PtrType, TileBufType, ViewType, element_dtype, tile_of
from ptoas.dialects.pto.views import AddPtrOp, MakeTensorViewOp, PartitionViewOp, view_sizes
from ptoas.lowering.analysis.byte_sets import Footprint, is_global, strided
from ptoas.lowering.analysis.handovers import handed_to
from ptoas.lowering.analysis.linear import Linear, Range
from ptoas.lowering.analysis.values import Values

_MOST_ALTERNATIVES = 8
_MOST_HANDOVERS = 256
"""A value with more places, or more names on the way to them, counts as anywhere, which keeps the work linear."""


class Footprints:
    """The footprints in one function. A value has several if control flow chooses among tiles or pointers."""

    def __init__(self, function: func.FuncOp, values: Values, *, is_called: bool = False) -> None:
        self.values = values
        self._arguments_may_alias = is_called or function.sym_visibility is not None
        self._addresses: dict[SSAValue, Footprint | None] = {}
        self._exact: dict[SSAValue, Footprint | None] = {}
        self._roots: dict[SSAValue, list[Footprint]] = {}
        self._anywhere: set[SSAValue] = set()
        """The values with too many places, as all that they are handed to then have too."""
        self._extents: dict[SSAValue, int | None] = {}

    def of(self, target: Target) -> list[Footprint]:
        if isinstance(target, FixedBytes):
            return [Footprint(target.space, Linear(target.start), target.size)]
        if isinstance(target, Slots):
            return [self._slots(target.queue, target.space, 0)]
        value = target if isinstance(target, SSAValue) else target[0]
        if (address := self.address(value)) is None:
            overhang = _overhang(value) if isinstance(target, Padded) else 0
            return [root._replace(length=root.length + overhang) for root in self._whole_roots(value)]
        if isinstance(target, Element):
            size = DTYPE_BYTES[element_dtype(value)]
            return [_moved(address, self.values.of(target.index_value) * size)._replace(length=size)]
        if isinstance(value.type, TileBufType):
            return [_tile_footprint(address, value, padded=isinstance(target, Padded))]
        if isinstance(value.type, PtrType) and not is_global(address.memory):
            return self._pointer_footprint(address, value)
        return self._view_footprint(address, value)

    def exact(self, value: SSAValue) -> Footprint | None:
        """A tile's valid bytes, if in every run they are the same one run."""
        if value not in self._exact:
            self._exact[value] = None
            if isinstance(value.type, TileBufType) and (address := self.address(value)):
                storage, (rows, cols) = storage_of(value), known_valid_shape(value)
                if rows is not None and cols is not None and not storage.is_boxed:
                    (runs, pitch, _), size = storage.window(rows, cols), rows * cols * storage.element_bytes
                    self._exact[value] = address._replace(length=size) if runs == 1 or runs * pitch == size else None
        return self._exact[value]

    def valid_part(self, tile: SSAValue) -> Footprint | None:
        """The blocks that hold a tile's valid elements, if it has no boxes and keeps one valid shape."""
        address, storage, (rows, cols) = self.address(tile), storage_of(tile), known_valid_shape(tile)
        if address is None or not rows or not cols or storage.is_boxed:
            return None
        count, pitch, length = storage.window(rows, cols)
        return strided(address, length, [(count, pitch)])

    def buffers(self, value: SSAValue) -> list[Footprint]:
        """All the global memory that can be reached through a value."""
        reached = self._whole_roots(value) if isinstance(value.type, PtrType | ViewType) else []
        return [footprint for footprint in reached if is_global(footprint.memory)]

    def start_alike(self, first: SSAValue, second: SSAValue) -> bool:
        """Whether two values have the same first byte in every run."""
        first, second = _uncast(first), _uncast(second)
        return first is second or (self.address(first) is not None and self.address(first) == self.address(second))

    def surely_start_apart(self, first: SSAValue, second: SSAValue) -> bool:
        return bool(self._distance(first, second))

    def surely_overlap(self, first: SSAValue, second: SSAValue) -> bool:
        """Whether two tiles share a byte in every run."""
        if (distance := self._distance(first, second)) is None:
            return False
        lower, upper = (first, second) if distance >= 0 else (second, first)
        runs, pitch, length = storage_of(lower).window(*tile_of(lower).shape)
        run, offset = divmod(abs(distance), pitch)
        reach = storage_of(upper).window(*tile_of(upper).shape).length
        return run < runs and (offset < length or (run + 1 < runs and offset + reach > pitch))

    def _distance(self, first: SSAValue, second: SSAValue) -> int | None:
        """How many bytes after one tile another starts, if that is the same in every run."""
        if _uncast(first) is _uncast(second):
            return 0
        one, other = self.address(first), self.address(second)
        if one and other and one.memory is other.memory and one.start and other.start:
            return (other.start - one.start).value
        return None

    def address(self, value: SSAValue) -> Footprint | None:
        """The memory and first byte of a tile, view or pointer, if one expression gives them."""
        chain = [value]
        while chain[-1] not in self._addresses and (parent := parent_of(chain[-1])):
            chain.append(parent)
        for link in reversed(chain):
            if link not in self._addresses:
                parent = parent_of(link)
                base = self._addresses[parent] if parent else self._root_address(link)
                offset = self._offset(link) if base and parent else Linear(0)
                self._addresses[link] = _moved(base, offset) if base and offset and not is_rebound(link) else None
        return self._addresses[value]

    def _root_address(self, root: SSAValue) -> Footprint | None:
        if isinstance(root.owner, AllocOp) and root.owner.addr:
            return Footprint(tile_of(root).space, self.values.of(root.owner.addr))
        if is_parameter(root) and isinstance(root.type, PtrType) and root.type.data.space is Space.GM:
            # A caller may pass one buffer twice, which a launch does not.
            return None if self._arguments_may_alias else Footprint(root, Linear(0))
        if isinstance(cast := root.owner, CastPtrOp) and isinstance(cast.input.type, IntegerType):
            return None if is_global(space := _space_of(root)) else Footprint(space, self.values.of(cast.input))
        return None

    def _offset(self, value: SSAValue) -> Linear | None:
        """How many bytes past its parent a derived value starts."""
        op, size = value.owner, DTYPE_BYTES[element_dtype(value)]
        if isinstance(op, AddPtrOp):
            return self.values.of(op.offset) * size
        if isinstance(op, PartitionViewOp):
            strides = self._strides(op.source)
            return None if strides is None else self._dot(op.offsets, strides)
        if isinstance(op, MultiTileGetOp):
            is_bounded = Range(0, op.allocation.slots - 1).holds(self.values.range(op.slot))
            return self.values.of(op.slot) * slot_stride(op.allocation.tile) if is_bounded else None
        if isinstance(op, SubViewOp):
            # An offset with no known bound is taken to stay inside the parent, whose bytes then stand for it.
            rooms = zip(op.offsets, tile_of(op.source).shape, strict=True)
            if not all(Range(0, room).holds(self.values.range(offset)) for offset, room in rooms):
                return None
            return self._dot(op.offsets, list(storage_of(op.source).byte_strides))
        return Linear(0)

    def _dot(self, offsets: Sequence[SSAValue], strides: list[int]) -> Linear:
        return sum(
            (self.values.of(offset) * stride for offset, stride in zip(offsets, strides, strict=True)), Linear(0)
        )

    def _strides(self, view: SSAValue) -> list[int] | None:
        """In bytes, if all are constants."""
        if not isinstance(view.owner, MakeTensorViewOp):
            return None
        if view.owner.layout and view.owner.layout.data in (Layout.MX_A_ZZ, Layout.MX_B_NN):
            return None  # Scales lie in boxes, whatever the strides say.
        strides = [self.values.of(stride) for stride in view.owner.strides]
        size = DTYPE_BYTES[element_dtype(view)]
        return None if any(stride.terms for stride in strides) else [stride.constant * size for stride in strides]

    def _view_footprint(self, address: Footprint, view: SSAValue) -> list[Footprint]:
        op = view.owner
        if isinstance(op, PartitionViewOp):
            sizes, strides = op.sizes, self._strides(op.source)
        elif isinstance(op, MakeTensorViewOp):
            sizes, strides = op.shape, self._strides(view)
        else:
            strides = None
        if strides is None:
            return [Footprint(address.memory)]
        most = (size if isinstance(size, int) else self.values.range(size).high for size in view_sizes(view, sizes))
        counts = [max(count, 1) for count in most]
        return [strided(address, DTYPE_BYTES[element_dtype(view)], list(zip(counts, strides, strict=True)))]

    def _pointer_footprint(self, address: Footprint, pointer: SSAValue) -> list[Footprint]:
        """A pointer into a tile stands for the tile. Another stands for what all its users reach, in all iterations."""
        if all(root.start for root in self._whole_roots(pointer)):
            return self._whole_roots(pointer)
        if pointer not in self._extents:
            self._extents[pointer] = _extent(pointer, self.values)
        if (extent := self._extents[pointer]) is None:
            return [Footprint(address.memory)]
        low, high = address._replace(length=extent).hull
        return [Footprint(address.memory, Linear(low), high - low + 1)]

    def _slots(self, queue: SSAValue, space: Space, tile_bytes: int) -> Footprint:
        """All slots of a queue, since which one a pop gets depends on how many came before."""
        op = queue.owner
        assert isinstance(op, InitializePipeOp)
        base, slot = op.consumer_base(space), op.slot_size.value.data
        return Footprint(
            space, self.values.of(base) if base else None, (op.local_slots - 1) * slot + max(slot, tile_bytes)
        )

    def _whole_roots(self, value: SSAValue) -> list[Footprint]:
        """All of every tile or buffer that `value` may be part of."""
        if value not in self._roots:
            roots = _roots(value, self._anywhere)
            found = list(dict.fromkeys(footprint for root in roots or () for footprint in self._whole(root)))
            if roots is None or len(found) > _MOST_ALTERNATIVES:
                self._anywhere.add(value)
            self._roots[value] = found if 0 < len(found) <= _MOST_ALTERNATIVES else [Footprint(_space_of(value))]
        return self._roots[value]

    def _whole(self, root: SSAValue) -> Iterator[Footprint]:
        address = self.address(root)
        if not isinstance(root.type, TileBufType | MultiTileBufType):
            yield Footprint(address.memory if address else _space_of(root))
            return
        tile = tile_of(root)
        pops = [use.operation for use in root.uses if isinstance(use.operation, TPopOp)]
        if address and isinstance(root.owner, AllocOp):
            places = [address._replace(length=root.owner.size_bytes)]
        elif isinstance(root.owner, DeclareTileOp) and pops:
            places = [self._slots(pop.pipe_handle, tile.space, tile.size_bytes) for pop in pops]
        else:
            places = [Footprint(tile.space)]
        for place in places:
            # The value may come from an earlier iteration, when the unknowns in the address were others.
            low, high = place.hull
            yield place if place.start is None else Footprint(tile.space, Linear(low), high - low + 1)


def _extent(pointer: SSAValue, values: Values) -> int | None:
    """How many bytes from a pointer on its users may touch, if each one says so and none may go backwards."""
    ranges: list[Range] = []

    def most(integer: SSAValue) -> int:
        ranges.append(values.range(integer))
        return ranges[-1].high

    longest = 1
    for user in (use.operation for use in pointer.uses):
        if isinstance(user, PTOOp) and user.parent_value() is pointer:
            continue
        if not isinstance(user, PTOOp) or (extent := user.extent(pointer, most)) is None:
            return None
        longest = max(longest, extent)
    return longest if all(each.low >= 0 for each in ranges) else None


def _moved(footprint: Footprint, offset: Linear) -> Footprint:
    return footprint._replace(start=footprint.start and footprint.start + offset)


def _tile_footprint(address: Footprint, value: SSAValue, *, padded: bool) -> Footprint:
    tile, storage = tile_of(value), storage_of(value)
    if padded or storage.shape == tile.shape:
        return address._replace(length=storage.size_bytes)
    count, pitch, length = storage.window(*tile.shape)
    return strided(address, length, [(count, pitch)])


def _overhang(value: SSAValue) -> int:
    """How far past its parent's end a narrow window's last line can reach, when padded to the parent's width."""
    tile, storage = tile_of(value), storage_of(value)
    lines = storage.window(*tile.shape)
    return lines.pitch - lines.length


def _space_of(value: SSAValue) -> Space:
    return value.type.data.space if isinstance(value.type, TileBufType | PtrType) else Space.GM


def _uncast(value: SSAValue) -> SSAValue:
    while isinstance(value.owner, ReinterpretOp):
        value = value.owner.src
    return value


def _roots(value: SSAValue, anywhere: set[SSAValue]) -> list[SSAValue] | None:
    roots, pending, seen = [], [value], {value}
    while pending and len(seen) <= _MOST_HANDOVERS:
        current = pending.pop()
        if current in anywhere or is_reassigned(current):
            return None
        sources = [parent] if (parent := parent_of(current)) else handed_to(current)
        if not sources:
            roots.append(current)
        pending += [source for source in sources if source not in seen]
        seen.update(sources)
    return None if pending else roots
