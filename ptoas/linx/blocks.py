"""Groups words into blocks, and holds them to the rules that span several words."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TypeVar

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
    TileName,
    TileStart,
)
from ptoas.dialects.linx.operations import tile_operations
from ptoas.dialects.linx.releases import HANDS
from ptoas.linx.program import Program, Word

_MOST_TILE_WORDS = 4
_LIMITS = {
    LocalTiles: (_MOST_TILE_WORDS, "four B.IOT"),
    SharedTile: (_MOST_TILE_WORDS, "four B.IOS"),
    Registers: (1, "one B.IOR"),
    DataAttributes: (1, "one B.DATR"),
    MatrixAttributes: (1, "one B.FPATR"),
}
_Record = TypeVar("_Record")


class Block:
    def __init__(self, first: Word, start: TileStart | ScalarStart) -> None:
        self.address, self.start = first.address, start
        self.words: list[Word] = []
        """Those between the start and the stop."""
        self.end = first.end

    def each(self, record: type[_Record]) -> list[tuple[int, _Record]]:
        """The words of one kind, with their addresses."""
        return [(word.address, word.instruction) for word in self.words if isinstance(word.instruction, record)]

    def tile_words(self) -> list[tuple[int, LocalTiles | SharedTile]]:
        return [(address, each) for address, _, each in self.words if isinstance(each, LocalTiles | SharedTile)]


def checked_words(program: Program) -> list[Word]:
    """All the words. Outside a function they stand alone, unless a BSTOP or a BSTART commits their block."""
    words = list(program.words())
    first_function = min(program.functions.values(), default=len(program.code))
    loose = [word for word in words if word.address < first_function]
    starts = [index for index, word in enumerate(loose) if isinstance(word.instruction, TileStart | ScalarStart)]
    stops = [index for index, word in enumerate(loose) if isinstance(word.instruction, Stop)]
    whole = loose[starts[0] : stops[-1] + 1] if starts and stops else []
    checked_blocks(program, whole + words[len(loose) :])
    for start, end in pairwise([*starts, *[len(loose)] * (len(loose) < len(words))]):
        opening = loose[start].instruction
        # A BSTART with no header is a word on its own.
        if isinstance(opening, TileStart) and end > start + 1 and not (stops and start < stops[-1]):
            (block,) = _grouped(program, loose[start:end])
            _check_header(program, block)
            _check_operands(program, block, opening)
    return words


def checked_blocks(program: Program, words: Sequence[Word]) -> dict[int, Block]:
    """By address."""
    blocks = {block.address: block for block in _grouped(program, words)}
    for name, address in program.functions.items():
        if address not in blocks:
            raise program.error(address, f"the function '{name}' must begin with a BSTART")
    for block in blocks.values():
        if isinstance(block.start, TileStart):
            _check_header(program, block)
            _check_operands(program, block, block.start)
        else:
            _check_body(program, block, block.start)
            if isinstance(block.start.target, int) and block.address + block.start.target not in blocks:
                raise program.error(block.address, "a branch must land on the start of a block")
    return blocks


def _grouped(program: Program, words: Sequence[Word]) -> Iterator[Block]:
    block = None
    for word in words:
        if isinstance(word.instruction, TileStart | ScalarStart):
            yield (block := Block(word, word.instruction))
        elif block is None:
            raise program.error(word.address, "this is outside any block; a BSTART must come first")
        else:
            block.end = word.end
            if isinstance(word.instruction, Stop):
                block = None
            else:
                block.words.append(word)


def _check_body(program: Program, block: Block, start: ScalarStart) -> None:
    has_condition = False
    for address, _, instruction in block.words:
        if not isinstance(instruction, ScalarOp):
            raise program.error(address, "a header word belongs in a tile block")
        if instruction.mnemonic == "ssrget" and not start.system:
            raise program.error(address, "ssrget belongs in a SYS block")
        if instruction.mnemonic.startswith("setc."):
            if start.exit != "COND" or has_condition:
                raise program.error(address, "a setc belongs in a COND block, which takes only one")
            has_condition = True


def _check_header(program: Program, block: Block) -> None:
    for address, _ in block.each(ScalarOp):
        raise program.error(address, "a tile block has no body; start a STD block for scalar instructions")
    for record, (most, limit) in _LIMITS.items():
        for address, _ in block.each(record)[most:]:
            raise program.error(address, f"a block takes at most {limit}")
    named = [(address, f"lb{each.slot}") for address, each in block.each(Dimension)]
    named += [(address, f"S{each.number}") for address, each in block.each(SharedTile)]
    seen = set()
    for address, name in named:
        if name in seen:
            raise program.error(address, f"this block has named {name} already")
        seen.add(name)
    local = block.each(LocalTiles)
    masks = [(address, each.mask) for address, each in block.tile_words()]
    for address, mask in masks:
        if mask != masks[0][1]:
            raise program.error(address, f"a block has one PE mask, but this is {mask} after {masks[0][1]}")
    for address, each in local:
        if each.ends_list != (address == local[-1][0]):
            raise program.error(address, "'last' must be on the final B.IOT of a block, and on no other")


def _check_operands(program: Program, block: Block, start: TileStart) -> None:
    operation = tile_operations()[start.operation]
    local, shared = ([each for _, each in block.each(LocalTiles)], [each for _, each in block.each(SharedTile)])
    sources = [name for each in local for name, _ in each.sources]
    hands = [each.hand for each in local if each.hand]
    written = sum(each.size is not None for each in shared)
    found = f"{'L' * len(sources)}{'S' * (len(shared) - written)}>{'L' * len(hands)}{'S' * written}"
    # Post-processing brings tiles of its own.
    if found not in operation.operands and not any(each.post_processes for _, each in block.each(MatrixAttributes)):
        wanted = "; or ".join(map(_described, operation.operands))
        raise program.error(block.address, f"{operation.name} takes {wanted}. This block has {_described(found)}")
    if bool(block.each(MatrixAttributes)) != (operation.unit == "CUBE"):
        raise program.error(block.address, "a CUBE block takes one B.FPATR, and no other block does")
    # The ISA compares the accumulator's selector with the number of the destination's hand.
    accumulates = operation.name.endswith(".ACC") and not program.release.old_layout
    if accumulates and sources and hands and sources[0] == TileName(HANDS[0], HANDS.index(hands[0]) + 1):
        message = f"{operation.name} cannot read its accumulator from {sources[0]} and write to {hands[0]}"
        raise program.error(block.each(LocalTiles)[0][0], message)


def _described(operands: str) -> str:
    parts = [
        f"{count} {kind} {role}{'s' * (count > 1)}"
        for role, letters in zip(("source", "destination"), operands.split(">"), strict=True)
        for kind in ("Local", "Shared")
        if (count := letters.count(kind[0]))
    ]
    return " and ".join(parts) or "no tiles"
