"""LLVM's option syntax, which upstream's callers use."""

import argparse
import re
from collections.abc import Iterable, Iterator, Sequence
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
        given, extra = self.parse_known_args(sorted(words[:end], key=_is_positional) + words[end:])
        if extra:
            refuse(f"'{extra[0]}' is one argument too many; the usage is: {self.usage}")
        return given

    def _check_value(self, action: argparse.Action, value: object) -> None:
        if action.choices is not None and value not in action.choices:
            choices = [str(choice) for choice in action.choices]
            found = f"invalid choice: '{value}' (choose from {', '.join(choices)})"
            refuse(f"{action.option_strings[0]}: {found}{did_you_mean(str(value), choices)}")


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
            refuse(f"{flag} takes one of {', '.join(choices)}, not '{value}'{did_you_mean(value, choices)}")
    elif name in upstream.REFUSED_SWITCHES:
        if _is_on(flag, given):
            refuse(f"{flag} is not supported; {upstream.REFUSED_SWITCHES[name]}")
    elif name in upstream.REFUSED_VALUES:
        refuse(f"{flag} is not supported; {upstream.REFUSED_VALUES[name]}")
    else:
        refuse(f"unknown option '{typed}'" + (_similar_flags(name, parser, upstream.NAMES) or "; see --help"))


def _similar_flags(name: str, parser: Parser, others: Sequence[str]) -> str:
    from ptoas.dialects.spelling import asking, meant, near

    own = {flag: action for flag, action in parser._option_string_actions.items() if not flag.startswith("--no-")}
    flags = near(name, [*own, *(f"--{other}" for other in others)]) or meant(name, own)
    # Other tools say --output for our -o, and -v for our --version.
    flags = flags or [flag for flag, action in own.items() if name == action.dest]
    flags = flags or [flag for flag in own if len(name) == 1 and flag.startswith(f"--{name}")]
    return asking(dict.fromkeys(own[flag].option_strings[0] if flag in own else flag for flag in flags[:3]))


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    from ptoas.dialects.spelling import asking, meant

    return asking(meant(word, choices))
