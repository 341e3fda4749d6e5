"""Files that hold one value each, and that read as missing once they are damaged."""

from __future__ import annotations

import marshal
from _blake2 import blake2b  # This is hashlib's, whose import would load OpenSSL: a tenth of a cached compile.

from ptoas.cli.files import write_output

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_DIGEST_LENGTH = 40


def digest(*parts: object) -> str:
    """Of values that are the same when their `repr` is."""
    state = blake2b(digest_size=_DIGEST_LENGTH // 2)
    for part in parts:
        data = part if isinstance(part, bytes) else ascii(part).encode()
        state.update(b"%d:" % len(data))
        state.update(data)
    return state.hexdigest()


def read_record(path: str, key: str) -> Any:
    """None unless the file is whole, and was written with this key."""
    try:
        with open(path, "rb") as file:
            check, data = file.read(_DIGEST_LENGTH), file.read()
    except OSError:
        return None
    return marshal.loads(data) if check == digest(key, data).encode() else None


def write_record(path: str, key: str, value: Any) -> None:
    """Raises `FileError`. Readers see the old record or the new one, so they need no lock."""
    data = marshal.dumps(value)
    write_output(path, digest(key, data).encode() + data, make_directory=True)
