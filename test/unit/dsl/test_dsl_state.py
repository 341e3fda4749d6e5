"""Python state that a device loop changes is carried, wherever it is kept."""

from collections import deque
from dataclasses import dataclass
from functools import partial, wraps
from types import ModuleType

import numpy as np
import pytest

from ptoas.dsl import pto, scalar

COUNTS = [0]


def in_slots():
    @dataclass(slots=True)
    class Box:
        count: int = 0

    box = Box()
    return lambda step: setattr(box, "count", box.count + step) or box.count


def in_a_class():
    class Base:
        count = 0

        @classmethod
        def add(cls, step):
            Base.count += step
            return Base.count

    class Derived(Base):
        pass

    return Derived.add


def behind_a_method():
    count = 0

    class Counter:
        def __call__(self, step):
            nonlocal count
            count += step
            return count

    return Counter()


def add_to(counts, step):
    counts[0] += step
    return counts[0]


def in_a_deque():
    counts = deque([0])
    return lambda step: add_to(counts, step)


def in_a_partial():
    return partial(add_to, [0])


def in_a_default():
    return lambda step, counts=[0]: add_to(counts, step)


def in_a_module():
    module = ModuleType("counters")
    module.counts = [0]
    return lambda step: add_to(module.counts, step)


def in_a_global_of_an_inner_function():
    COUNTS[0] = 0
    return lambda step: (lambda: add_to(COUNTS, step))()


def in_a_decorator():
    counts = [0]
    return wraps(add_to)(lambda step: add_to(counts, step))


def behind_a_kernel():
    counts = [0]
    return pto.jit(lambda step: add_to(counts, step), entry=False)


@pytest.mark.parametrize(
    "make",
    [
        *(in_slots, in_a_class, behind_a_method, in_a_deque, in_a_partial, in_a_default, in_a_module),
        *(in_a_global_of_an_inner_function, in_a_decorator, behind_a_kernel),
    ],
)
def test_a_count_is_carried(make):
    @pto.jit
    def kernel(out: pto.ptr(pto.i32), n: pto.i32):
        add = make()
        for _ in range(n):
            add(2)
        scalar.store(add(0), out)

    kernel(out := np.zeros(1, np.int32), 5)
    assert out[0] == 10


@pytest.mark.parametrize("method", ["output", "check"])
def test_a_call_traces_once(method):
    traces = []

    @pto.jit
    def kernel(out: pto.ptr(pto.i32)):
        traces.append(out)

    getattr(kernel, method)()
    assert len(traces) == 1


def test_min_and_max_treat_nan_as_python_does():
    @pto.jit
    def kernel(out: pto.ptr(pto.f32), a: pto.f32, b: pto.f32):
        for place, value in enumerate((min(a, b), min(b, a), max(a, b), max(b, a), scalar.max(a, b))):
            scalar.store(value, out, place)

    a, b = 1.0, float("nan")
    kernel(out := np.zeros(5, np.float32), a, b)
    np.testing.assert_array_equal(out, [min(a, b), min(b, a), max(a, b), max(b, a), b])


def test_an_unsigned_constant_keeps_its_value():
    @pto.jit
    def kernel(out: pto.ptr(pto.f32)):
        tile = pto.alloc_tile([256], pto.f32, valid_shape=[pto.ui8(200)])
        tile.fill(1)
        pto.tile.store(tile, pto.make_tensor_view(out, [256]))

    kernel(out := np.zeros(256, np.float32))
    assert out.sum() == 200
