"""PTO-BC files put together by hand, with none of the product's code."""

import struct
from pathlib import Path

STORED = Path(__file__).parents[1] / "unit" / "bytecode" / "stored.ptobc"
RETURN = bytes.fromhex("0160 00 00")


def leb(*numbers):
    return b"".join(bytes([n]) if n < 128 else bytes([n & 127 | 128]) + leb(n >> 7) for n in numbers)


def file_of(arguments, ops, *, dictionaries=(), constants=()):
    """A module of one function, whose `ops` are followed by a return.

    Argument i is value i, and has type i + 2. The dictionaries are numbered from 1.
    """
    types = [f"({', '.join(arguments)}) -> ()", *arguments]
    strings = [text.encode() for text in ("f", *types, *dictionaries)]

    def table(first, count):
        return leb(count) + b"".join(b"\0\1" + leb(first + index) for index in range(count))

    block = leb(len(arguments), *range(2, len(types) + 1), len(ops) + 1) + b"".join(ops) + RETURN
    sections = {
        1: leb(len(strings)) + b"".join(leb(len(string)) + string for string in strings),
        2: table(1, len(types)),
        3: table(1 + len(types), len(dictionaries)),
        4: leb(len(constants)) + b"".join(constants),
        6: bytes.fromhex("00 40 00 00 01  00 01 00 00  01") + block,
    }
    payload = b"".join(struct.pack("<BI", kind, len(data)) + data for kind, data in sections.items())
    return b"PTOBC\0" + struct.pack("<HHI", 0, 0, len(payload)) + payload
