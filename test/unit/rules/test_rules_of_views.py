"""The rules of pointers, views, scalars and communication."""

import pytest

from support.compiling import error_of
from support.terse import (
    assert_doubted,
    assert_refused,
    partition,
    tensor_view,
    tput,
    twait,
)

TYPES = {
    "line": "!pto.partition_tensor_view<64xf32>",
    "short_line": "!pto.partition_tensor_view<32xf32>",
    "any_line": "!pto.partition_tensor_view<?xf32>",
    "pair": "!pto.struct<f32, !pto.struct<i8>>",
    "session": "!pto.async_session",
    "context": "!pto.prefetch_async_context",
    "local": "!pto.ptr<f32, ub>",
    "buffer": "memref<4xf32>",
    "address": "i64",
    "unsigned": "ui32",
    "odd": "!pto.tile_buf<vec, 6x64xf32>",
    "pinch": "!pto.tile_buf<vec, 1x4xi8>",
}
STRUCT = "%s = pto.declare_struct -> !pair; "


def collective(name, view, tile, *group, root=0):
    types = ", ".join(f"!{each}" for each in (view, tile, *group))
    members = ", ".join(f"${each}" for each in group)
    return f"pto.comm.{name}(${view}, recv(${tile}), group({members}) : {types}) {{root = {root} : i32}}"


def put_async(dst, src):
    return f"pto.comm.tput_async(${dst}, ${src}, $session : !{dst}, !{src}, !session) -> !pto.async_event"


def build_session(scratch="t", workspace="p", settings=""):
    operands = f"${scratch}, ${workspace} : !{scratch}, !{workspace}"
    return f"pto.comm.build_async_session({operands}) {{{settings}}} -> !session"


REFUSED = [
    ("pto.get_tensor_view_dim $view, %c2 : !view -> index", "dimension 2 of a view that has 2"),
    ("pto.inttoptr $i : i32 -> !p", "must be i64, not i32"),
    ("pto.castptr $i : i32 -> i64", "an integer to an integer"),
    ("pto.castptr $view : !view -> !p", "expects an integer, a pointer or a memref"),
    ("pto.castptr $p : !p -> f32", "gives an integer or a pointer"),
    ("pto.castptr $buffer : !buffer -> i64", "cast it to a pointer first"),
    ("pto.castptr $p : !p -> !local", "one memory, not go from gm to vec"),
    ("pto.declare_struct -> !pto.struct<f32, i1>", "i1 is not scalar-storable"),
    (STRUCT + "pto.struct_get %s[2] : !pair -> f32", "out of range"),
    (STRUCT + "pto.struct_get %s[0, 0] : !pair -> f32", "past a field of type f32"),
    (STRUCT + "pto.struct_get %s[1] : !pair -> i8", "end at a scalar field"),
    (STRUCT + "pto.struct_set %s[1, 0], $x : !pair, f32", "the field's type i8, not f32"),
    (STRUCT + "arith.select $flag, %s, %s : !pair", "only 'pto.declare_struct' may produce"),
    ('pto.print ins("%f", $t : !t)', "expects an integer, or a float"),
    ('pto.print ins("%d %d", $i : i32)', "one value, but 2 conversions"),
    ('pto.print ins("%d", $x : f32)', "cannot print f32 with '%d'"),
    ('pto.print ins("%s", $i : i32)', "cannot print i32 with '%s'"),
    ('pto.print ins("%*d", $i : i32)', "cannot print i32 with '%*'"),
    ('pto.print ins("100%", $i : i32)', "cannot print i32 with '%'"),
    ('pto.print ins("a\\00%d", $i : i32)', "no zero byte"),
    ("pto.tprint ins($brain : !brain)", "element type to be i8, i16, i32, f16 or f32"),
    ("pto.tprint ins($acc : !acc)", "unless it has a tmp view"),
    ("pto.tprint ins($part, $part : !part, !part)", "tmp only when src is a tile_buf"),
    ("a5: pto.tprint ins($flat, $part : !flat, !part)", "vec or acc address space"),
    ("pto.tprint ins($t, $part_i8 : !t, !part_i8)", "same element type"),
    (tput("view", "view", "t"), "dynamic dimensions on dst only for partition_tensor_view"),
    (tput("part", "part", "hollow"), "ping's valid sizes to be positive"),
    ("pto.comm.ttest($signal, $unsigned : !signal, ui32) {cmp = #pto<wait_cmp eq>} -> i1", "a signless integer"),
    (collective("tgather", "any_line", "t", "line"), "dst to have a static shape"),
    (collective("tgather", "line", "flat", "line"), "ping in the vec address space"),
    (collective("tgather", "line", "t"), "at least one view"),
    (collective("tgather", "line", "t", "line", "short_line"), "all views of its group to have one type"),
    (collective("tgather", "line", "t", "any_line"), "group's views to have positive static sizes"),
    (collective("tscatter", "line", "t", "part_i8"), "one element type, not f32 and i8"),
    (collective("tscatter", "line", "t", "line", root=1), "root to be 0 to 0, not 1"),
    (collective("tbroadcast", "line", "t", "short_line"), "src to have the group's type"),
    (put_async("any_line", "line"), "dst to have a static shape"),
    (put_async("line", "part"), "src to be a static flat contiguous"),
    (put_async("line", "short_line"), "same shape"),
    (put_async("line", "signal"), "same element type"),
    (
        f"%v = {tensor_view('%c8', '8xf32')}; pto.tprefetch_async(%v, $context : !pto.tensor_view<8xf32>, !context)"
        " -> !pto.async_event",
        "with a stride of 1",
    ),
    (build_session(scratch="flat"), "scratch in the vec address space"),
    (build_session(scratch="pinch"), "at least 8 bytes"),
    (build_session(workspace="local"), "workspace to point into gm"),
    (build_session(settings="sync_id = 8 : i32"), "sync_id to be at most 7"),
    (build_session(settings="queue_num = 0 : i32"), "queue_num to be at least 1"),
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

ESCAPES = [
    ("func.func private @f(!pto.struct<i8>)", "must not be a function argument"),
    ("func.func private @f() -> !pto.struct<i8>", "must not be returned"),
    (
        "func.func @f() -> !pto.struct<i8> { %s = pto.declare_struct -> !pto.struct<i8> return %s : !pto.struct<i8> }",
        "must not escape the scope that declares it",
    ),
    (
        "func.func @f(%a: i64) -> !pto.ptr<i8> { %p = pto.inttoptr %a : i64 -> !pto.ptr<i8> return %p : !pto.ptr<i8> }",
        "may only be used as the pointer operand",
    ),
]

DOUBTED = [
    ('pto.print ins("%d", $address : i64)', "only the low bits"),
    ('pto.print ins("%ld%%", $address : i64)', None),
    (tput("part", "part", "upper"), None),
    (tput("part", "part", "odd"), "moves 16 rows in pieces of 6"),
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
    assert_refused(case, message, TYPES)


@pytest.mark.parametrize(("case", "message"), DOUBTED)
def test_doubted(case, message):
    assert_doubted(case, message, TYPES)


@pytest.mark.parametrize(("text", "message"), ESCAPES)
def test_escapes(text, message):
    assert message in error_of(text).message
