"""What a compile gives, in a form that can be stored or sent to another process."""

CACHE_VARIABLE = "PTOAS_CACHE_DIR"
INPUT_NAME = "\u2039the input\u203a"
"""Stands for the input's name in messages, so that an outcome holds for the same bytes under any name."""


class Outcome:
    def __init__(self, output: bytes | None, suffix: str, messages: str) -> None:
        self.output = output
        """None if the compile failed."""
        self.suffix = suffix
        """The usual one for a file of this output."""
        self.messages = messages


def named(messages: str, name: str) -> str:
    return messages.replace(INPUT_NAME, "".join(each if each.isprintable() else " " for each in name))
