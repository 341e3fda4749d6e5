"""`[[pto::last_use(...)]]` in the C++, under --enable-op-fusion."""

import re

import pytest

from support.compiling import compile_text
from support.placed_tiles import placed_kernel

LOOP = "scf.for %i = %c0 to %n step %c1 {"


def marks(text, **options):
    cpp = compile_text(text, **{"arch": "a5", "op_fusion": True, **options})
    return re.findall(r"\[\[pto::last_use\((.*)\)\]\] T", cpp)


@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        ("b = tadds a s; c = tadd b a; store c", ["0, 0", "0, 1, 1"]),
        ("b = texpands s; c = tmul b b; store c", ["0", "0, 1, 1"]),
        ("b = texp a; c = tneg b; store other", ["0, 1", "0, 0"]),
        ("b = texp a; c = tneg b; load other; store other", ["0, 1", "0, 1"]),
        ("b = texp a; other = tneg b; store other", ["0, 1", "0, 0"]),
        (f"{LOOP}; b = texp a; c = tneg b; store c; }}", ["0, 0", "0, 1"]),
        ("b = texp a; store b; c = tneg b; store c", []),
    ],
    ids=["scalar", "twice", "another name", "overwritten", "in place", "next iteration", "no chain"],
)
def test_an_input_is_marked_if_nothing_reads_its_bytes_again(body, wanted):
    assert marks(placed_kernel(f"load a; {body}", a=0, b=1, other=1, c=2)) == wanted


def test_a_caller_may_read_given_addresses_but_not_planned_ones():
    text = placed_kernel("load a; b = texp a; c = tmul a b; store c", "func.func private @kernel", a=0, b=1, c=2)
    assert marks(text) == ["0, 0", "0, 0, 0"]
    assert marks(re.sub(r"addr = \S+", "", text), level="level2") == ["0, 0", "0, 1, 1"]


def test_nothing_is_marked_without_the_flag():
    assert marks(placed_kernel("load a; b = texp a; c = tneg b", a=0, b=1, c=2), op_fusion=False) == []
