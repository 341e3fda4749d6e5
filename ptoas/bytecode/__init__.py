"""PTO-BC v0, the binary form of a module. Importing this file alone costs nothing."""

MAGIC = b"PTOBC\0"
_LONGEST_MESSAGE = 1000


class BytecodeError(Exception):
    """The bytes are not a module that can be read."""

    def __init__(self, offset: int, message: str) -> None:
        shown = "".join(character if character.isprintable() else " " for character in message[:_LONGEST_MESSAGE])
        super().__init__(f"at byte {offset}: {shown}")
        self.offset = offset
