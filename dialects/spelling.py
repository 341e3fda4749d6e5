"""Which of the known words a misspelt one may mean. The command line asks too, so this does without xDSL."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher

_MOST_SHOWN = 3
_LONGEST = 100
_SHORTEST_PART = 3
_LEAST_LIKENESS = 0.75


def near(word: str, choices: Iterable[str]) -> list[str]:
    """The choices that are the fewest slips away, if those are few. Case, `_`, `-` and a dialect cost nothing."""
    costs = {choice: cost for choice in choices if (cost := _slips(word[:_LONGEST], choice[:_LONGEST])) is not None}
    fewest = min(costs.values(), default=None)
    return [choice for choice, cost in costs.items() if cost == fewest]


def meant(word: str, choices: Iterable[str]) -> list[str]:
    """The few choices that are near the word, and then those that have it as a part."""
    choices, dialect = list(choices), word.partition(".")[0]
    found = near(word, choices)
    found = [each for each in found if each.startswith(f"{dialect}.")] or found
    # To add or drop letters is likelier than to change them.
    likely = [each for each in found if _is_part(word, each) or _is_part(each, word)]
    if len(found) > _MOST_SHOWN:
        # So many that are equally near, as EVENT_ID0 to EVENT_ID7 are, say nothing.
        return likely if len(likely) <= _MOST_SHOWN else []
    wholes = [] if likely else [each for each in choices if _is_part(word, each)]
    return [*found, *sorted(wholes, key=len)][:_MOST_SHOWN]


def is_slip_for(word: str, choice: str) -> bool:
    """Stricter than `near`, for which two names that only share a part are enough."""
    return SequenceMatcher(None, word, choice).ratio() >= _LEAST_LIKENESS


def asking(words: Iterable[str]) -> str:
    """The tail of a message, or nothing for no words."""
    listed = " or ".join(f"'{word}'" for word in words)
    return listed and f"; did you mean {listed}?"


def _letters(word: str) -> str:
    return re.sub("[-_]", "", word).lower()


def _stem(word: str) -> str:
    """Without its dialect."""
    return word.split(".", 1)[-1]


def _is_part(word: str, whole: str) -> bool:
    return len(part := _letters(_stem(word))) >= _SHORTEST_PART and part in _letters(_stem(whole))


def _slips(word: str, choice: str) -> int | None:
    """How many letters are wrong, missing, extra or out of place. None if that is over a third of them."""
    allowed = max(len(_letters(_stem(word))), len(_letters(_stem(choice)))) // 3
    typed, right = _letters(word), _letters(choice if "." in word else _stem(choice))
    if abs(len(typed) - len(right)) > allowed:
        return None
    shared = sum(block.size for block in SequenceMatcher(None, typed, right).get_matching_blocks())
    return slips if (slips := max(len(typed), len(right)) - shared) <= allowed else None
