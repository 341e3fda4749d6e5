"""Turns one instruction into its word or its text, and back. Each function raises `IsaError` for an illegal form."""

import re
from collections import defaultdict
from functools import cache

from ptoas.dialects.diagnostics import suggestion
from ptoas.dialects.linx.encodings import RETIRED, forms
from ptoas.dialects.linx.forms import Form, word_bytes
from ptoas.dialects.linx.instructions import Instruction, TileStart
from ptoas.dialects.linx.operations import tile_operations
from ptoas.dialects.linx.releases import IsaError, Release

_MOST_SHOWN = 3


@cache
def _grouped(release: Release) -> dict[str | type, list[Form]]:
    """By mnemonic, and by record."""
    groups: dict[str | type, list[Form]] = defaultdict(list)
    for form in forms(release):
        groups[form.mnemonic.upper()].append(form)
        groups[form.record].append(form)
    return dict(groups)


def form_of(instruction: Instruction, release: Release) -> Form:
    for form in _grouped(release)[type(instruction)]:
        if form.fits(instruction):
            return form
    raise IsaError(f"{release.name} cannot encode {instruction}")


def encode(instruction: Instruction, release: Release) -> int:
    return form_of(instruction, release).encode(instruction)


def text_of(instruction: Instruction, release: Release) -> str:
    return form_of(instruction, release).text(instruction)


def word_text(word: int) -> str:
    return f"0x{word:0{2 * word_bytes(word)}x}"


def decode(word: int, release: Release) -> Instruction:
    reason = ""
    for form in forms(release):
        if word & form.fixed_bits == form.base:
            try:
                return form.decode(word)
            except IsaError as error:
                reason = reason or f": {error}"
    raise IsaError(f"{word_text(word)} is no instruction that we know in {release.name}{reason}")


def parse(text: str, release: Release) -> Instruction:
    """`text` has no label, comment or outer space."""
    mnemonic = re.split(r"[\s\[]", text, maxsplit=1)[0]
    key, groups = mnemonic.upper(), _grouped(release)
    if key in RETIRED:
        raise IsaError(f"{key} is retired; use {RETIRED[key]}")
    for form in groups.get(key, ()):
        if (instruction := form.parse(text)) is not None:
            return instruction
    operands = text[len(mnemonic) :].lstrip()
    column = len(text) - len(operands)
    named = operands.partition(",")[0].strip()
    operation = tile_operations().get(key.removeprefix("BSTART.")) or tile_operations().get(named)
    if operation and operation.only_old_layout and not release.old_layout:
        raise IsaError(f"{operation.name} has an encoding in 0.58.1 only, not in {release.name}")
    if key not in groups:
        known = [form.mnemonic for form in forms(release)]
        raise IsaError(f"unknown instruction '{mnemonic:.40}'{suggestion(mnemonic[:40], known)}")
    if groups[key][0].record is TileStart and len(groups[key]) > 1:
        known = [form.fixed["operation"] for form in groups[key]]
        if named not in known:
            raise IsaError(f"{key} has no operation '{named:.40}'{suggestion(named[:40], known)}", column)
    if re.search(r"->[^,]*\.reuse", operands):
        raise IsaError("a destination cannot be '.reuse'", text.rindex(".reuse"))
    raise IsaError(f"expected {_nearest(text, groups[key])}", column)


def _nearest(text: str, candidates: list[Form]) -> str:
    from difflib import get_close_matches

    spellings = [re.sub(r"\{(\w+)\?\}", r"[, \1]", form.syntax).replace("ends_list", "last") for form in candidates]
    return " or ".join(f"'{each}'" for each in get_close_matches(text[:200], spellings, _MOST_SHOWN, cutoff=0))
