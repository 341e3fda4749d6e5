"""LLVM's option syntax, which upstream's callers use."""

import argparse
import re
from collections.abc import Iterator, Sequence
from typing import NoReturn

from ptoas.cli.errors import Answered, UsageError

_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_NEGATIVE_NUMBER = re.compile(r"-(\.?\d.*|inf|nan)", re.IGNORECASE)


def refuse(message: str) -> NoReturn:
    raise UsageError(f"ptoas: error: {message}")


class Parser(argparse.ArgumentParser):
    def __init__(self, usage: str, description: str, epilog: str | None = None) -> None:
        super().__init__(
            usage=usage,
            description=description,
            epilog=epilog,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
            add_help=False,
        )
        self._negative_number_matcher = _NEGATIVE_NUMBER
        self.add_argument("-h", "--help", action="store_true", help="print this text")

    def error(self, message: str) -> NoReturn:
        refuse(message)

    def switch(self, name: str, help: str) -> None:
        add = self.add_argument
        add(f"--{name}", action="store_true", help=help)
        add(f"--no-{name}", dest=name.replace("-", "_"), action="store_false", default=False, help=argparse.SUPPRESS)

    def read(self, arguments: Sequence[str]) -> argparse.Namespace:
        words = list(_respelled(arguments, self))
        # argparse wants its positional arguments together, and each flag is one word by now.
        end = words.index("--") if "--" in words else len(words)
        if not {"-h", "--help"}.isdisjoint(words[:end]):
            raise Answered(self.format_help())
        return self.parse_args(sorted(words[:end], key=_is_positional) + words[end:])


def _is_positional(word: str) -> bool:
    return not word.startswith("-") or word == "-" or bool(_NEGATIVE_NUMBER.fullmatch(word))


def _respelled(arguments: Sequence[str], parser: Parser) -> Iterator[str]:
    """The arguments as argparse takes them."""
    actions = parser._option_string_actions
    words = iter(arguments)
    for word in words:
        if word == "--":
            yield from (word, *words)
        elif _is_positional(word):
            yield word
        else:
            name, has_value, value = word.lstrip("-").partition("=")
            given, flag = value if has_value else None, f"{'-' if len(name) == 1 else '--'}{name}"
            if flag not in actions or name.startswith("no-"):
                _pass_over(word.partition("=")[0], given, words, parser)
            elif actions[flag].nargs != 0:
                yield f"{flag}={_value(flag, given, words)}"
            elif _is_on(flag, given):
                yield flag
            elif f"--no-{name}" in actions:
                yield f"--no-{name}"


def _value(flag: str, given: str | None, words: Iterator[str]) -> str:
    value = next(words, "") if given is None else given
    if value in ("", "--"):
        refuse(f"{flag} needs a value")
    return value


def _is_on(flag: str, given: str | None) -> bool:
    if given is not None and given.lower() not in _BOOLEANS:
        refuse(f"{flag} takes true or false, not '{given}'")
    return given is None or _BOOLEANS[given.lower()]


def _pass_over(typed: str, given: str | None, words: Iterator[str], parser: Parser) -> None:
    """Consumes a flag that is not ours, if it is one of upstream's and changes nothing."""
    from ptoas.cli import upstream_flags as upstream

    name = typed.lstrip("-")
    flag = f"--{name}"
    if name in upstream.IGNORED_SWITCHES:
        _is_on(flag, given)
    elif name in upstream.IGNORED_VALUES:
        value, choices = _value(flag, given, words), upstream.IGNORED_VALUES[name]
        if choices and value not in choices:
            refuse(f"{flag} takes one of {', '.join(choices)}, not '{value}'")
    elif name in upstream.REFUSED_SWITCHES:
        if _is_on(flag, given):
            refuse(f"{flag} is not supported; {upstream.REFUSED_SWITCHES[name]}")
    elif name in upstream.REFUSED_VALUES:
        refuse(f"{flag} is not supported; {upstream.REFUSED_VALUES[name]}")
    else:
        from difflib import get_close_matches

        own = [known.lstrip("-") for known in parser._option_string_actions if not known.startswith("--no-")]
        matches = get_close_matches(name, [*own, *upstream.NAMES], n=1, cutoff=0.75)
        refuse(f"unknown option '{typed}'; " + (f"did you mean '--{matches[0]}'?" if matches else "see --help"))
