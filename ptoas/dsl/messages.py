"""What a user is told of an exception that left a kernel function."""

import dis
import linecache
import re
from collections.abc import Iterator
from types import TracebackType
from typing import Any

from ptoas.dialects.diagnostics import suggestion
from ptoas.dsl.no_operators import NoOperators, similar_ops
from ptoas.dsl.trace import NotKnownError, Site, Trace, TraceError, is_users


def frames(traceback: TracebackType | None) -> Iterator[tuple[Any, int]]:
    while traceback is not None:
        yield traceback.tb_frame, traceback.tb_lasti
        traceback = traceback.tb_next


def message(error: Exception, trace: Trace, site: Site) -> str:
    text, (frame, offset) = str(error), list(frames(error.__traceback__))[-1]
    if isinstance(error, NotKnownError) and not linecache.getlines(site[0].file):
        return (
            f"{text.partition(';')[0]}; the function's source is unavailable, as under python -c or standard input, "
            "so its control flow is plain Python: put it in a file, or use pto.for_ and pto.if_"
        )
    is_raise = frame.f_code.co_code[offset] == dis.opmap["RAISE_VARARGS"] and is_users(frame.f_globals.get("__name__"))
    if is_raise and len(trace.blocks) > 1:
        return (
            f"{type(error).__name__}: {text}; a kernel cannot raise at run time: Python traces both branches of a "
            "run-time if, and the body of a loop, whatever the values; check before the launch"
        )
    if isinstance(error, NameError) and (quoted := re.search(r"'(\w+)'", text)):
        if reason := trace.lost.get(quoted[1]):
            return f"'{quoted[1]}' {reason}"
        return f"'{quoted[1]}' is not defined" + suggestion(quoted[1], [*frame.f_locals, *frame.f_globals])
    if isinstance(error, AttributeError) and error.name and "has no attribute" in text:
        is_tile = isinstance(error.obj, NoOperators)
        public = [name for name in dir(error.obj) if name[0] != "_" or error.name[0] == "_"]
        return text + (suggestion(error.name, public) or (similar_ops(error.name) if is_tile else ""))
    return text if isinstance(error, TraceError | AttributeError) else f"{type(error).__name__}: {text}"
