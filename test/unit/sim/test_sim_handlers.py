"""Every op has a meaning in the simulator, and scalar arithmetic has MLIR's."""

import numpy as np
from hypothesis import assume, given
from hypothesis import strategies as st

from ptoas.dialects.pto import PTO
from ptoas.sim import ops  # noqa: F401
from ptoas.sim.core import handler_for
from support.simulating import run_text

LOWERED_AWAY = {
    *("import_reserved_buffer", "aic_initialize_pipe", "aiv_initialize_pipe"),
    *(f"{op}_{core}" for op in ("talloc_to", "tpush_to", "tpop_from", "tfree_from") for core in ("aic", "aiv")),
    *("fusion_region", "yield"),
}
SIMT = {"section.simt", "simt_launch", "syncthreads"}


def test_each_op_has_a_handler_or_is_known_to_lack_one():
    lacking = {op.name.removeprefix("pto.") for op in PTO.operations if handler_for(op) is None}
    assert lacking == LOWERED_AWAY | SIMT


def _unsigned(function):
    return lambda a, b: function(a.view(np.uint8), b.view(np.uint8))


ON_I8 = {
    "addi": np.add,
    "muli": np.multiply,
    "divsi": lambda a, b: np.trunc(a / b),
    "remsi": np.fmod,
    "floordivsi": np.floor_divide,
    "ceildivsi": lambda a, b: np.ceil(a / b),
    "divui": _unsigned(np.floor_divide),
    "remui": _unsigned(np.mod),
    "ceildivui": _unsigned(lambda a, b: np.ceil(a / b)),
    "maxui": _unsigned(np.maximum),
    "minsi": np.minimum,
    "xori": np.bitwise_xor,
    "shli": _unsigned(np.left_shift),
    "shrui": _unsigned(np.right_shift),
    "shrsi": np.right_shift,
}


@given(st.sampled_from(list(ON_I8)), st.integers(-127, 127), st.integers(-128, 127) | st.integers(1, 7))
def test_integer_arithmetic_agrees_with_numpy(name, a, b):
    assume(0 <= b < 8 if name.startswith("sh") else b)
    text = f"""func.func @k(%out: !pto.ptr<i8>, %a: i8, %b: i8) {{
      %c0 = arith.constant 0 : index
      %r = arith.{name} %a, %b : i8
      pto.store_scalar %r, %out[%c0] : !pto.ptr<i8>, i8
      return
    }}"""
    run_text(text, out := np.zeros(1, np.uint8), a, b)
    assert out[0] == int(ON_I8[name](np.array([a], np.int8), np.array([b], np.int8))[0]) % 256
