"""Defining and launching kernels."""

import numpy as np
import pytest

import ptoas
from ptoas.dsl import pto, scalar
from ptoas.text.printer import print_module


@pto.jit(target="a3")
def member(out: pto.ptr(pto.i32), n: pto.i32):
    scalar.store((n in (1, 5)) + 2 * (n not in {5, 7}) + 4 * (7 in [0, n]), out)


@pytest.mark.parametrize(("n", "wanted"), [(0, 2), (1, 3), (5, 1), (7, 4)])
def test_membership_with_parameters_by_name(n, wanted):
    one, other = np.zeros((2, 1), np.int32)
    member(n=n, out=one)
    member.compile()(other, n=n)
    assert one[0] == other[0] == wanted


@pytest.mark.parametrize(
    ("arguments", "named", "message"),
    [((), {}, "takes 2"), ((1, 2), {}, "an array"), ((1,), {"out": 1}, "twice"), ((), {"n": 1}, "lacks 'out'")],
)
def test_a_wrong_argument_is_reported_at_the_call(arguments, named, message):
    with pytest.raises(ptoas.KernelError, match=message) as caught:
        member(*arguments, **named)
    assert "member(*arguments, **named)" in str(caught.value)


def test_a_name_beyond_ascii():
    @pto.jit(target="a3", name="求和")
    def kernel(out: pto.ptr(pto.i32)):
        scalar.store(3, out)

    kernel(out := np.zeros(1, np.int32))
    assert out[0] == 3
    with pytest.warns(ptoas.KernelWarning, match="cannot stand in the C"):
        assert kernel.output() == ptoas.compile(kernel.mlir_text(), "--enable-insert-sync")


def test_a_with_loop_may_reuse_a_name():
    @pto.jit(target="a3")
    def kernel(out: pto.ptr(pto.i32)):
        value = 9
        scalar.store(value, out)
        with pto.for_(1, 3) as i:
            value = i * 2
            scalar.store(value, out, i)

    kernel(out := np.zeros(3, np.int32))
    assert list(out) == [9, 2, 4]


def test_a_with_loop_refuses_a_counter_without_the_source():
    @pto.jit(ast_rewrite=False)
    def kernel(out: pto.ptr(pto.i32)):
        row = 0
        with pto.for_(0, 3) as i:
            scalar.store(i, out, row)
            row += 1

    with pytest.raises(ptoas.KernelError, match=r"'row' changes.*carry"):
        kernel.verify()


def test_a_kernel_without_source_says_so():
    names = {"pto": pto, "__name__": "typed"}
    exec("@pto.jit\ndef kernel(n: pto.i32):\n    for i in range(n): pass", names)
    with pytest.raises(ptoas.KernelError, match=r"source is unavailable.*put it in a file"):
        names["kernel"].verify()


def test_an_empty_yield_of_execute_region_is_printed():
    text = "module { func.func @f() { scf.execute_region { scf.yield }\n return } }"
    assert "scf.yield" in print_module(ptoas.parse(text))
