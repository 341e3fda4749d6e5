"""Kernels of register ops in a short notation, whose vec starts as known bytes and is copied out at the end.

In a body, `#12` is an index and `#12:i32` another integer. `%p` points to vec's first byte, as the type `P`.
`V` is a register of that element type, `M` its mask, and `A` a `!pto.align`. `%all` is a mask of all lanes.
"""

import re

import numpy as np
from xdsl.context import Context

from ptoas.dialects.pto.dtypes import DTYPE_BYTES
from ptoas.lowering.vpto.scopes import InferVectorScopes
from ptoas.sim.arguments import find_entry
from ptoas.sim.launch import Settings
from ptoas.sim.run import simulate
from support.compiling import parse

SIZE = 2048
BEFORE = np.random.default_rng(0).integers(1, 256, SIZE, np.uint8)


def kernel(body, dtype="ui8", scoped=True):
    width = DTYPE_BYTES[dtype]
    body = f'%all = pto.pset_b{8 * width} "PAT_ALL" : M\n{body}'
    text = f"""
      %p = pto.castptr #0:i64 : i64 -> P
      %vec = pto.castptr #0:i64 : i64 -> !pto.ptr<ui8, ub>
      pto.mte_gm_ub %gm, %vec, #0:i64, #{SIZE}:i64 nburst(#1:i64, #0:i64, #0:i64)
        : !pto.ptr<ui8, gm>, !pto.ptr<ui8, ub>, i64, i64, i64, i64, i64
      pto.barrier <PIPE_ALL>
      {"pto.vecscope {" * scoped}
      {body}
      {"}" * scoped}
      pto.barrier <PIPE_ALL>
      pto.mte_ub_gm %vec, %gm, #{SIZE}:i64 nburst(#1:i64, #0:i64, #0:i64)
        : !pto.ptr<ui8, ub>, !pto.ptr<ui8, gm>, i64, i64, i64, i64
      pto.barrier <PIPE_ALL>"""
    types = {
        "P": f"!pto.ptr<{dtype}, ub>",
        "V": f"!pto.vreg<{256 // width}x{dtype}>",
        "M": f"!pto.mask<b{8 * width}>",
        "A": "!pto.align",
    }
    constants = {}

    def constant(match):
        name = f"%c{match[1]}{match[2] or ''}"
        constants[name] = f"{name} = arith.constant {match[1]} : {match[2] or 'index'}"
        return name

    text = re.sub(r"#(-?\d+)(?::(\w+))?", constant, re.sub(r"\b[PVMA]\b", lambda match: types[match[0]], text))
    head = "func.func @k(%gm: !pto.ptr<ui8, gm>) attributes {pto.kernel} {"
    return f"{head} {' '.join(constants.values())} {text}\nreturn }}"


class Run:
    def __init__(self, body, dtype="ui8", before=BEFORE, races=False, scoped=True, observers=()):
        self.module = parse(kernel(body, dtype, scoped), "a5")
        InferVectorScopes().apply(Context(), self.module)
        self.after, warnings = before.copy(), []
        settings = Settings(backend="vpto", races=races)
        self.counts = simulate(find_entry(self.module, None), [self.after], settings, warnings, observers)
        self.warnings = [each.message for each in warnings]


def with_bytes(*changes, before=BEFORE):
    """Each change is a byte's address and the array that lies there."""
    after = before.copy()
    for at, values in changes:
        after[at : at + values.nbytes] = np.ascontiguousarray(values).ravel().view(np.uint8)
    return after
