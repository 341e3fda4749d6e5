"""A function means on the device what it means in Python."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest

from ptoas.dsl import pto, scalar

PAIRS = list(product((-7, -2, 0, 1, 6), (-3, -1, 2, 5)))


def division(a, b):
    return a // b * 100 + a % b + 1000 * (9 % b) + 10000 * (a % 4)


def bits(a, b):
    return (a & b) + 3 * (a | 4) + 5 * (a ^ b) + (a << 2) + (a >> 1) + ~b + abs(a) ** 3


def wide(a, b):
    return a * (1 << 33) // (1 << 31) + b


def floats(a, b):
    return int(a / b * 4 + 0.25) + int(max(float(a), 0.5) * 2) + (a < 0.5)


def logic(a, b):
    return (a and b // a) + 10 * (a or b) + 100 * (not a) + 1000 * (-3 < a <= b) + (min(a, b, 1) if a != 1 else 7)


def ranges(a, b):
    total, i = 0, 99
    for i in range(a, 3, b):
        total = total * 2 + i
    for j in range(5, a, -2):
        total += j % 3
    return total * 100 + i


def swaps(a, b):
    x, y, z = 0, 1, 1
    for _ in range(a):
        x, y, z = y, z, x + y + b
    return x


def late_change(a, b):
    first, second, third = 0, 0, 0
    for _ in range(a):
        third = second
        second = first
        first = b
    return third


def widening(a, b):
    total = 0
    for _ in range(a):
        total += b / 4
    return int(total * 4)


def branches(a, b):
    kept = 5
    if a > b:
        pair = (a, "same", 1)
    elif a == 0:
        pair, kept = (7, "same", b), 6
    else:
        pair = (b, "same", 3)
    return pair[0] * 100 + pair[2] * 10 + kept + len(pair[1])


def collatz(a, b):
    n, steps = abs(a * b) + 1, 0
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    else:
        steps += 1000
    return steps


def while_that_starts_plain(a, b):
    n = 0
    while n < 9:
        n += abs(a) + 1
    return n


def containers(a, b):
    counts, box = [0, 0], SimpleNamespace(by={"b": 1})
    alias = counts
    for i in range(a):
        if i % 2:
            alias[1] += i
        else:
            box.by["b"] += b
    return counts[1] * 100 + box.by["b"]


def closures(a, b):
    calls = 0

    def count(n):
        nonlocal calls
        for _ in range(n):
            calls += 1

    for i in range(a):
        count(i + b)
    return calls


def unrolled(a, b):
    total = 0
    for i in pto.static_range(9):
        if i == 1:
            continue
        if i == 4:
            break
        if a > i:
            total += [1, 10, 100, 1000][i]
    return total + i


def search(a, b):
    i, total = -1, 0
    for i in range(6, a, -1):
        if i == 4:
            continue
        if i % 3 == 0:
            if i < b:
                break
            total += 100
        total += i
    else:
        total += 1000
    return total * 10 + i


def early_exit(a, b):
    i = 0
    for i in range(1 << 60):
        if i > a:
            break
    for i in range(i, b):  # noqa: B007, B020
        break
    return i


def nested_jumps(a, b):
    total = 0
    for i in range(4):
        for j in range(b):
            if j == i:
                continue
            if j > a:
                break
            total += j
        else:
            if i == 2:
                break
            continue
        total += 100
    return total


def while_jumps(a, b):
    total = 0
    while True:
        a += 1
        if a % 2:
            continue
        if a > b:
            break
        total += a
    while 12 // (b + 4):
        b -= 1
        if b == -4 or b == a:
            break
        if b == 3:
            b = 20
    else:
        total += 1000
    return total * 100 + b


def unrolled_jumps(a, b):
    total = 0
    for number, word in enumerate(("one", "three", "eleven")):
        if number == b:
            continue
        if number >= a:
            break
        total += len(word)
    else:
        total += 100
    return total * 10 + number


def plain_jumps(a, b):
    items = iter([1, 2, 3, 4])
    for item in items:
        if item == 2:
            break
    while item := next(items):
        try:
            break
        finally:
            a += item
    for _ in range(b):
        if item == 9:
            break
        a += 1
    return a


@pytest.mark.parametrize(
    "function",
    [
        *(division, bits, wide, floats, logic, ranges, swaps, late_change, widening, branches, collatz),
        *(while_that_starts_plain, containers, closures, unrolled),
        *(search, early_exit, nested_jumps, while_jumps, unrolled_jumps, plain_jumps),
    ],
)
def test_the_device_agrees_with_python(function):
    helper = pto.func(function)

    @pto.jit
    def kernel(pairs: pto.ptr(pto.i32), out: pto.ptr(pto.i64)):
        for n in range(len(PAIRS)):
            scalar.store(helper(scalar.load(pairs, 2 * n), scalar.load(pairs + 1, 2 * n)), out, n)

    out = np.zeros(len(PAIRS), np.int64)
    kernel(np.array(PAIRS, np.int32), out)
    assert out.tolist() == [function(a, b) for a, b in PAIRS]
    assert "for (" in kernel.output()


def test_unsigned_scalars_are_not_negative():
    @pto.jit
    def kernel(out: pto.ptr(pto.ui32), n: pto.ui8):
        scalar.store(n // 3 + (n > 127) + pto.ui32(0xF0000000), out)

    kernel(out := np.zeros(1, np.uint32), 200)
    assert out[0] == 0xF0000000 + 67


def test_explicit_control_flow():
    @pto.jit
    def kernel(out: pto.ptr(pto.i32), n: pto.i32):
        loop = pto.for_(0, n, step=2).carry(total=pto.i32(1))
        with loop as i:
            with pto.if_(i > 2) as branch:
                with branch.then_:
                    branch.assign(step=i)
                with branch.else_:
                    branch.assign(step=100)
            loop.update(total=loop.total + branch.step)
        scalar.store(loop.final("total"), out)

    kernel(out := np.zeros(1, np.int32), 7)
    assert out[0] == 1 + 100 + 100 + 4 + 6


@pytest.mark.parametrize("trips", [0, 3])
def test_tiles_are_carried(trips):
    @pto.jit
    def kernel(out: pto.ptr(pto.f32), n: pto.i32):
        old, new = pto.alloc_tile([8], pto.f32), pto.alloc_tile([8], pto.f32)
        old.fill(1)
        for i in range(n):
            pto.tile.muls(old, i + 2, new)
            old, new = new, old
        pto.tile.store(old, pto.make_tensor_view(out, [8]))

    kernel(out := np.zeros(8, np.float32), trips, races=True)
    assert out.tolist() == [24 if trips else 1] * 8


@pytest.mark.parametrize("last", [0, 2, 9])
def test_jumps_among_tile_ops_are_synchronised(last):
    @pto.jit
    def kernel(x: pto.ptr(pto.f32), last: pto.i32):
        view, tile = pto.make_tensor_view(x, [4, 8]), pto.alloc_tile([1, 8], pto.f32)
        for row in range(4):
            pto.tile.load(view, tile, offsets=[row, 0])
            if row == 1:
                continue
            pto.tile.adds(tile, 1, tile)
            if row > last:
                break
            pto.tile.store(tile, view, offsets=[row, 0])

    kernel.check()
    kernel(x := np.zeros((4, 8), np.float32), last, races=True)
    assert x[:, 0].tolist() == [row != 1 and row <= last for row in range(4)]


def test_a_valid_shape_that_is_assigned_later_is_read_at_run_time():
    @pto.jit
    def kernel(out: pto.ptr(pto.f32)):
        tile = pto.alloc_tile([1, 8], pto.f32)
        tile.fill(1)
        for row in range(3):
            pto.tile.store(tile, pto.make_tensor_view(out, [3, 8]), offsets=[row, 0])
            tile.valid_shape = [1, tile.valid_shape[1] - 3]
            if row == 1:
                tile.valid_shape = [3]

    kernel(out := np.zeros((3, 8), np.float32), races=True)
    assert out.sum(1).tolist() == [8, 5, 3]


def test_only_what_is_read_again_is_carried():
    @pto.jit
    def kernel(out: pto.ptr(pto.i32), n: pto.i32):
        value = 0
        for i in range(n):
            value = i * 2
            scalar.store(value, out, i)

    assert "iter_args" not in str(kernel)
