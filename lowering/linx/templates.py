"""Fills in the operands of inline assembly."""

import re
from collections.abc import Iterator

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.linx.inline_asm import PLACEHOLDER, in_later_blocks
from ptoas.dialects.linx.releases import HANDS, Release
from ptoas.dialects.linx.sizes import size_text
from ptoas.lowering.linx.program import Step, Tile


def source_names(step: Step) -> list[str]:
    return [
        f"S{tile.place}" if tile.form.is_shared else f"{HANDS[tile.place]}#{distance}"
        for tile, distance in zip(step.tiles, step.distances, strict=True)
    ]


def _tile_inputs(step: Step) -> dict[int, Tile]:
    numbers = (number for number, is_tile in enumerate(step.is_tile_operand) if is_tile)
    return dict(zip(numbers, step.tiles, strict=True))


def asked_last_uses(step: Step) -> Iterator[Tile]:
    """The inputs that %K frees. `step.last_uses` must hold those that die here."""
    (text,), inputs = step.text, _tile_inputs(step)
    for match in PLACEHOLDER.finditer(text):
        if match[1] == "K":
            tile = inputs[int(match[2])]
            if tile not in step.last_uses:
                raise op_error(step.origin, f"has {match[0]}, but that tile is read again after this op")
            if any(inputs.get(number) is tile and kind != "Z" for kind, number in in_later_blocks(text, match.end())):
                raise op_error(step.origin, f"has {match[0]}, but a later block of its text reads that tile")
            # A block frees a tile that it names twice only if neither name keeps it.
            start = text.upper().rfind("BSTART", 0, match.start())
            block = text[max(start, 0) : match.end()] + re.split("(?i)BSTART", text[match.end() :])[0]
            if all(kind in "KZ" and kind for kind, at in PLACEHOLDER.findall(block) if inputs.get(int(at)) is tile):
                yield tile


def expand_template(step: Step, registers: list[str], release: Release) -> str:
    names, scalars, inputs = iter(source_names(step)), iter(registers), _tile_inputs(step)
    spelt = [next(names if is_tile else scalars) for is_tile in step.is_tile_operand]

    def operand(match: re.Match[str]) -> str:
        modifier, number = match[1], int(match[2])
        if (tile := inputs.get(number) if number < len(spelt) else step.tile_result) is None:
            return spelt[number]
        if tile.form.is_shared and modifier == "Z":
            raise op_error(step.origin, f"has {match[0]}, but %Z is a Local size; %S prints a Shared output's size")
        if modifier == "S" and not tile.form.is_shared:
            raise op_error(step.origin, f"has {match[0]}, but that tile is Local")
        if modifier == "Z":
            return size_text(tile.form.size)
        if number == len(spelt):
            given = re.match(r"\s*<\s*(\w+)\s*>", match.string[match.end() :])
            if given and given[1].upper() != size_text(tile.form.size):
                raise op_error(step.origin, f"gives its {size_text(tile.form.size)} output the size {given[1]}")
            return f"S{tile.place}<{size_text(tile.form.size)}>" if tile.form.is_shared else HANDS[tile.place]
        is_bare = release.old_layout or (modifier == "K" and tile in step.last_uses)
        return spelt[number] + ".reuse" * (not is_bare)

    return PLACEHOLDER.sub(operand, step.text[0])
