"""A function as the allocators see it: steps on virtual registers, each of which may be written many times.

The values that meet in a block argument are one register. They are the states of one tile, so they never overlap.
"""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from xdsl.ir import Block, Operation, Region, SSAValue

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.linx import ops
from ptoas.dialects.linx.operations import per_element
from ptoas.dialects.linx.ops import Form
from ptoas.lowering.linx import headers

Kind = Literal["label", "tile", "template", "copy", "alu", "move", "pe", "jump", "branch", "return"]


class Register:
    """A virtual scalar register."""


class Slot(NamedTuple):
    """The address of some bytes among the tiles on the stack."""

    offset: int


Scalar = Register | Slot | int


class Tile:
    """A virtual tile register."""

    def __init__(self, form: Form, shape: Sequence[Scalar] | None = None) -> None:
        self.form = form
        self.shape = shape or ((Register(), Register()) if form.is_dynamic else (form.rows, form.cols))
        self.place = 0
        """The number of its hand, or of its Shared register."""
        self.is_pinned = form.cells == "BITS"
        """Whether it cannot be spilled: a predicate, or what carries a spilled tile to or from one step."""


class Step:
    def __init__(
        self,
        kind: Kind,
        origin: Operation,
        text: Sequence[str] = (),
        tiles: Sequence[Tile] = (),
        scalars: Sequence[Scalar] = (),
        result: Tile | Register | None = None,
    ) -> None:
        self.kind, self.origin, self.text, self.result = kind, origin, text, result
        self.tiles, self.scalars = list(tiles), list(scalars)
        self.dimensions = 0
        """How many of `scalars` are lb0 to lb2. The others go in B.IOR."""
        self.shape: Sequence[Scalar] = ()
        """The valid shape of a tile result."""
        self.is_tile_operand: Sequence[bool] = ()
        """For each input of a template, whether it is the next of `tiles` or of `scalars`."""
        self.distances: list[int] = []
        self.last_uses: frozenset[Tile] = frozenset()

    @property
    def tile_result(self) -> Tile | None:
        return self.result if isinstance(self.result, Tile) else None


class BasicBlock:
    def __init__(self, number: int) -> None:
        self.number, self.steps, self.successors = number, list[Step](), list[BasicBlock]()


class Program:
    """Blocks are in an order in which only a loop's back edge goes up. Each starts with a label step."""

    def __init__(self, body: Region, origins: dict[Operation, Operation], target: headers.Target) -> None:
        self.target, self.tile_area = target, 0
        self._staging: dict[int, Slot] = {}
        self._scratch: dict[int, Slot] = {}
        self._names: dict[SSAValue, Tile | Scalar] = {}
        self._merged: dict[SSAValue, SSAValue] = {}
        for block in body.blocks:
            if isinstance(branch := block.last_op, ops.BranchOp):
                for value, argument in zip(branch.arguments, branch.target.args, strict=True):
                    if ops.form_of(value) and (root := self._root(value)) is not self._root(argument):
                        self._merged[root] = self._root(argument)
        self.parameters = [self._register(argument) for argument in body.blocks[0].args]
        blocks = {block: BasicBlock(number) for number, block in enumerate(body.blocks)}
        for block, made in blocks.items():
            assert block.last_op
            made.steps = [Step("label", origins[block.last_op])]
            made.steps += (step for op in block.ops for step in self._steps(op, origins[op]))
            made.successors = [blocks[each] for each in block.last_op.successors]
        self.blocks = list(blocks.values())

    def steps(self) -> Iterator[Step]:
        return (step for block in self.blocks for step in block.steps)

    def new_slot(self, size: int) -> Slot:
        slot = Slot(self.tile_area)
        self.tile_area += max(size, headers.FILLER.size)
        return slot

    def scratch_slot(self, size: int, known: dict[int, Slot] | None = None) -> Slot:
        """One that holds nothing for long. Copies may come between the steps of a restage, so those have their own."""
        known = self._scratch if known is None else known
        if size not in known:
            known[size] = self.new_slot(size)
        return known[size]

    def transfer(
        self, origin: Operation, tile: Tile, slot: Slot, *, stores: bool, shape: Sequence[Scalar] = (), stride: int = 0
    ) -> Step:
        form, shape = tile.form, shape or tile.shape
        if form.cells == "BITS":
            raise op_error(origin, "has a predicate that would have to be copied, which no instruction can do")
        stride = (stride or form.cols * form.element_bytes) // self.target.stride_unit(form)
        header, sizes = headers.transfer(form, stores=stores), headers.dimensions(form, shape)
        return _tile_step(origin, header, [tile] * stores, sizes, (slot, stride), None if stores else tile, shape)

    def release(self, origin: Operation, tile: Tile) -> Step:
        """A reader that only frees. A row-major store may take any part of its source, so one element will do."""
        if (form := tile.form).cells == "NORM" and per_element(form.dtype) == 1:
            return self.transfer(origin, tile, self.scratch_slot(form.element_bytes), stores=True, shape=(1, 1))
        return self.transfer(origin, tile, self.scratch_slot(form.size), stores=True)

    def copy(self, origin: Operation, source: Tile, result: Tile, shape: Sequence[Scalar]) -> list[Step]:
        """TMOV takes only row-major tiles, so a matrix operand goes through the stack."""
        if (form := result.form).cells == "NORM":
            sizes = headers.dimensions(form, shape)
            return [_tile_step(origin, headers.move(form), [source], sizes, (), result, shape)]
        slot = self.scratch_slot(form.size)
        pair = ((source, True), (result, False))
        return [self.transfer(origin, tile, slot, stores=stores, shape=shape) for tile, stores in pair]

    def anything(self, origin: Operation, tile: Tile) -> Step:
        """Gives a tile some contents."""
        form, shape = tile.form, (tile.form.rows, tile.form.cols)
        if form.cells != "NORM" or form.is_shared or per_element(form.dtype) > 1:
            return self.transfer(origin, tile, self.scratch_slot(form.size), stores=False, shape=shape)
        header = headers.compute("TEXPANDS", form.dtype)
        return _tile_step(origin, header, (), headers.dimensions(form, shape), (0,), tile, shape)

    def _root(self, value: SSAValue) -> SSAValue:
        path = []
        while value in self._merged:
            path.append(value)
            value = self._merged[value]
        self._merged.update(dict.fromkeys(path, value))
        return value

    def _tile(self, value: SSAValue) -> Tile:
        assert isinstance(value.type, ops.TileType)
        tile = self._names.setdefault(self._root(value), Tile(value.type.data))
        assert isinstance(tile, Tile)
        return tile

    def _register(self, value: SSAValue) -> Register:
        register = self._names.setdefault(value, Register())
        assert isinstance(register, Register)
        return register

    def _scalars(self, values: Sequence[SSAValue]) -> list[Scalar]:
        return [
            owner.value.value.data if isinstance(owner := value.owner, ops.ConstantOp) else self._register(value)
            for value in values
        ]

    def _steps(self, op: Operation, origin: Operation) -> Iterator[Step]:
        tiles = [self._tile(value) for value in op.operands if ops.form_of(value)]
        scalars = self._scalars([value for value in op.operands if not ops.form_of(value)])
        if isinstance(op, ops.TileBlockOp | ops.TemplateOp | ops.CopyOp | ops.UndefinedOp | ops.RestageOp):
            if isinstance(op, ops.RestageOp):
                *stores, step = self._restage(op, origin, tiles, scalars)
                yield from stores
            else:
                step = self._tile_work(op, origin, tiles, scalars)
            yield step
            if (result := step.tile_result) and result.form.is_dynamic:
                for register, size in zip(result.shape, step.shape, strict=True):
                    assert isinstance(register, Register)
                    yield Step("move", origin, scalars=[size], result=register)
        elif isinstance(op, ops.AluOp):
            yield Step("alu", origin, [op.mnemonic.data], (), scalars, self._register(op.result))
        elif isinstance(op, ops.PeIndexOp):
            yield Step("pe", origin, result=self._register(op.result))
        elif isinstance(op, ops.ConditionalBranchOp):
            yield Step("branch", origin, [op.relation.data], (), scalars)
        elif isinstance(op, ops.BranchOp):
            yield from self._moves(origin, scalars, op.target)
            yield Step("jump", origin)
        elif isinstance(op, ops.ReturnOp):
            yield Step("return", origin)

    def _restage(self, op: ops.RestageOp, origin: Operation, tiles: list[Tile], shapes: list[Scalar]) -> Iterator[Step]:
        every, numbers = [*tiles, self._tile(op.result)], [int(number) for number in op.places.get_values()]
        places = list(zip(every, numbers[::2], numbers[1::2], strict=True))
        size = ops.power_of_two(max(offset + tile.form.span(stride) for tile, offset, stride in places))
        start = self.scratch_slot(size, self._staging).offset
        for index, (tile, offset, stride) in enumerate(places):
            shape, stores = shapes[2 * index : 2 * index + 2], index < len(tiles)
            yield self.transfer(origin, tile, Slot(start + offset), stores=stores, shape=shape, stride=stride)

    def _tile_work(self, op: Operation, origin: Operation, tiles: list[Tile], scalars: list[Scalar]) -> Step:
        result = self._tile(op.results[0]) if op.results else None
        if isinstance(op, ops.TileBlockOp):
            sizes, registers, shape = map(self._scalars, (op.dimensions, op.registers, op.shape))
            return _tile_step(origin, [line.data for line in op.header], tiles, sizes, registers, result, shape)
        if isinstance(op, ops.TemplateOp):
            step = Step("template", origin, [op.template.data], tiles, scalars, result)
            step.is_tile_operand = [ops.form_of(value) is not None for value in op.inputs]
            step.shape = (result.form.rows, result.form.cols) if result else ()
            return step
        assert result
        if isinstance(op, ops.UndefinedOp):
            return self.anything(origin, result)
        step = Step("copy", origin, (), tiles, (), result)
        step.shape = scalars
        return step

    def _moves(self, origin: Operation, values: list[Scalar], target: Block) -> Iterator[Step]:
        """As if all at once: a value that is also written goes by way of a new register."""
        registers = [self._register(argument) for argument in target.args if not ops.form_of(argument)]
        moves = {register: value for register, value in zip(registers, values, strict=True) if register is not value}
        for register, value in moves.items():
            if value in moves:
                moves[register] = saved = Register()
                yield Step("move", origin, scalars=[value], result=saved)
        yield from (Step("move", origin, scalars=[value], result=register) for register, value in moves.items())


def _tile_step(
    origin: Operation,
    header: Sequence[str],
    tiles: Sequence[Tile],
    sizes: Sequence[Scalar],
    registers: Sequence[Scalar],
    result: Tile | None,
    shape: Sequence[Scalar],
) -> Step:
    step = Step("tile", origin, header, tiles, (*sizes, *registers), result)
    step.dimensions, step.shape = len(sizes), shape
    return step
