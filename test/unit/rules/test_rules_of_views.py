"""The rules of pointers, views, scalars and communication."""

import pytest

from support.terse import (
    assert_doubted,
    assert_refused,
    partition,
    tensor_view,
    tput,
    twait,
)

REFUSED = [
    ("pto.addptr $p, $n : !p -> !pto.ptr<f16>", "result to have the pointer's type"),
    (tensor_view("$n", "?x?xf32"), "expects 2 sizes and 2 strides"),
    (tensor_view("$n, " * 5 + "$n", "?x" * 6 + "f32"), "at most 5 dimensions, not 6"),
    (tensor_view("%c_1", "?xf32"), "shape[0] not to be negative"),
    (tensor_view("%c8", "4xf32"), "has 8 for shape[0], but the result type has 4"),
    (partition("$n", "!part"), "expects 2 offsets and 2 sizes"),
    (partition("$n, $n", "!part_i8"), "same element type, not f32 and i8"),
    (partition("$n, %c8", "!part"), "has 8 for sizes[1], but the result type has 64"),
    ("pto.load_scalar $p[$n] : !p -> i32", "same element type, not f32 and i32"),
    ("pto.store_scalar $t, $p[$n] : !p, !t", "value to be an integer or a float"),
    ("pto.tgetval ins($flat, $n : !flat, index) outs : f32", "vec address space"),
    ("tsetval n i -> t", "same element type"),
    ("pto.declare_local_array -> !pto.local_array<?xf32>", "positive static sizes"),
    ("pto.local_array_get $array[$n, $n] : !array -> f32", "expects 1 indices, not 2"),
    ("pto.local_array_set $array[%c8], $x : !array, f32", "index 8 for a dimension of 8"),
    (tput("part", "part", "flat"), "ping in the vec address space"),
    (tput("part", "part", "half"), "same element type"),
    (tput("part", "nothing", "t"), "same shape"),
    (tput("nothing", "nothing", "t"), "dst's static sizes to be positive"),
    (tput("part", "part", "t", "row"), "ping and pong to have the same type"),
    (twait("part"), "signal's element type to be i32"),
    (twait("any_signal"), "signal to have a static shape"),
    (twait("no_signal"), "signal's static sizes to be positive"),
]

DOUBTED = [
    *(
        (
            f"%v = {tensor_view('%c16', '16xf32')}; pto.partition_view %v, offsets = [{start}], sizes = [%c8]"
            " : !pto.tensor_view<16xf32>",
            message,
        )
        for start, message in (("%c9", "covers 9 to 17 in dimension 0, where the view has 16"), ("%c8", None))
    ),
]


@pytest.mark.parametrize(("case", "message"), REFUSED)
def test_refused(case, message):
    assert_refused(case, message)


@pytest.mark.parametrize(("case", "message"), DOUBTED)
def test_doubted(case, message):
    assert_doubted(case, message)
