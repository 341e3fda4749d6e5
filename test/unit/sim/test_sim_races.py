"""Flags, buffer ids, and each rule of the race check."""

import re

import numpy as np
import pytest

from ptoas.dialects.diagnostics import CompileError
from ptoas.dialects.pto.scalars import TSetValOp
from ptoas.dialects.pto.transfers import TStoreOp
from ptoas.sim.core import Core
from ptoas.sim.launch import Settings
from support.simulating import run_error, run_text

RACES = Settings(races=True)
NZ = "blayout=col_major, slayout=row_major"
ALL = "pto.barrier <PIPE_ALL>"
ATOMIC = "{atomicType = #pto<atomic_type atomic_add>}"
# name: (type, address). x and y overlap nothing, and xy has half of each.
TILES = {
    "x": ("vec, 8x8xf32", 0),
    "y": ("vec, 8x8xf32", 256),
    "xy": ("vec, 8x8xf32", 128),
    "long": ("vec, 16x64xf32", 4096),
    "other": ("vec, 16x64xf32", 8192),
    "shifted": ("vec, 16x64xf32", 4096 + 256),
    "left": ("left, 16x16xf32, slayout=row_major", 0),
    "right": ("right, 16x16xf32, slayout=col_major", 0),
    "acc": (f"acc, 16x16xf32, {NZ}, fractal=1024", 0),
}
# name: (pointer, row, column, size), in matrices 32 wide.
VIEWS = {
    "a": ("p", "c0", "c0", 8),
    "beside": ("p", "c0", "c8", 8),
    "across": ("p", "c4", "c4", 8),
    "b": ("q", "c0", "c0", 8),
    "square": ("q", "c0", "c0", 16),
    "own": ("q", "own_row", "c0", 8),
    "slid": ("q", "block", "c0", 8),
    "source": ("p", "own_row", "c0", 8),
    "slid_source": ("p", "block", "c0", 8),
}
TYPES = {name: f"!pto.tile_buf<{fields}>" for name, (fields, _) in TILES.items()}
TYPES |= {name: f"!pto.partition_tensor_view<{size}x{size}xf32>" for name, (*_, size) in VIEWS.items()} | {"one": "f32"}


def statement(text):
    """`tadds x one -> y` is a tile op, `set MTE2 V 0` and `wait MTE2 V 0` are flags, and `MTE2>V` is the two."""
    if match := re.fullmatch(r"(t[\w.]+) (.*) -> (\w+)(.*)", text):
        name, inputs, output, rest = match.groups()
        names, types = (", ".join(map(spell, inputs.split())) for spell in ("%{}".format, TYPES.get))
        return f"pto.{name} ins({names} : {types}) outs(%{output} : {TYPES[output]}){rest}"
    if match := re.fullmatch(r"(\w+)>(\w+)", text):
        return " ".join(statement(f"{verb} {match[1]} {match[2]} 5") for verb in ("set", "wait"))
    if match := re.fullmatch(r"(set|wait) (\w+) (\w+) (\d)", text):
        return "pto.{}_flag[<PIPE_{}>, <PIPE_{}>, <EVENT_ID{}>]".format(*match.groups())
    if match := re.fullmatch(r"(get|rls) (\w+) (.*)", text):
        return f'pto.{match[1]}_buf{"_dyn" * ("%" in text)} "PIPE_{match[2]}", {match[3]}'
    return re.sub(r"^barrier (\w+)", r"pto.barrier <PIPE_\1>", text)


def kernel(*statements, end=ALL, attributes=""):
    """The nth statement is on line n + 1."""
    head = [f"func.func @kernel(%p: !pto.ptr<f32>, %q: !pto.ptr<f32>) attributes {{{attributes}}} {{"]
    head += [f"%c{number} = arith.constant {number} : index" for number in (0, 1, 2, 4, 8, 16, 32, 1 << 20)]
    head += ["%one = arith.constant 1.0 : f32", "%number = pto.get_block_idx"]
    head += ["%block = arith.index_cast %number : i64 to index", "%own_row = arith.muli %block, %c8 : index"]
    for name, (_, address) in TILES.items():
        head += [f"%{name}.at = arith.constant {address} : i64"]
        head += [f"%{name} = pto.alloc_tile addr = %{name}.at : {TYPES[name]}"]
    matrix = "!pto.tensor_view<?x?xf32>"
    head += [
        f"%{p}.m = pto.make_tensor_view %{p}, shape = [%c1048576, %c32], strides = [%c32, %c1] : {matrix}" for p in "pq"
    ]
    for name, (pointer, row, column, size) in VIEWS.items():
        part = f"offsets = [%{row}, %{column}], sizes = [%c{size}, %c{size}]"
        head += [f"%{name} = pto.partition_view %{pointer}.m, {part} : {matrix} -> {TYPES[name]}"]
    return "\n".join([" ".join(head), *map(statement, statements), end, "return }"])


def fault(*statements, arch="a3", blocks=1, data=None, **keywords):
    """The message of the error, if there is one."""
    try:
        run_text(kernel(*statements, **keywords), data, None, arch=arch, settings=RACES._replace(blocks=blocks))
    except CompileError as error:
        return error.diagnostic.message
    return None


LOAD, STORE, ADD = "tload a -> x", "tstore x -> b", "tadds x one -> y"
MULTIPLY = "tmatmul left right -> acc"
STREAM = "tadds other one -> long"
GET = f"%got = pto.tgetval ins(%x, %c0 : {TYPES['x']}, index) outs : f32"
GET += " pto.store_scalar %got, %q[%c32] : !pto.ptr<f32>, f32"
PUT = f"pto.comm.tput(%b, %a, buf(%x) : {TYPES['b']}, {TYPES['a']}, {TYPES['x']})"


def test_a_race_names_both_ops_the_bytes_and_the_cure():
    error = run_error(kernel("tload a -> xy", "barrier MTE2", ADD), None, None, settings=RACES)
    assert error.message == (
        "'pto.tadds' op has a read-after-write race: it reads bytes 128 to 255 of vec on PIPE_V, which 'pto.tload' at "
        "line 2 writes on PIPE_MTE2; a flag from PIPE_MTE2 to PIPE_V between them would order them"
    )
    assert (error.position.line, error.notes[0].position.line) == (4, 2)


@pytest.mark.parametrize(
    ("first", "cure", "second", "words"),
    [
        (LOAD, "MTE2>V", ADD, "read-after-write"),
        (ADD, "V>MTE2", LOAD, "write-after-read"),
        (ADD, "V>MTE2", "tload a -> y", "write-after-write"),
        (LOAD, ALL, STORE, "flag from PIPE_MTE2 to PIPE_MTE3"),
        (LOAD, "MTE2>S", GET, "flag from PIPE_MTE2 to PIPE_S"),
        (GET, "S>MTE2", LOAD, "flag from PIPE_S to PIPE_MTE2"),
        (ADD, "barrier V", "tadds y one -> y", "pto.barrier <PIPE_V>"),
        (STORE, "barrier MTE3", "tstore y -> b", "pto.barrier <PIPE_MTE3>"),
        (STORE, "pto.barrier_sync[<TSTORE_VEC>]", f"tstore y -> b {ATOMIC}", "write-after-write"),
        ("tstore y -> across", "MTE3>MTE2", LOAD, "bytes 528 to 927 of argument 0 (%p)"),
        (MULTIPLY, "barrier M", "tmatmul.acc acc left right -> acc", "pto.barrier <PIPE_M>"),
        (STREAM, "barrier V", "tadds shifted one -> shifted", "pto.barrier <PIPE_V>"),
        (STREAM, "barrier V", "tadds long one -> other", "write-after-read"),
        (STREAM, "barrier V", "texpands one -> long", "write-after-write"),
        (PUT, "MTE3>V", "texpands one -> x", "'pto.comm.tput'"),
    ],
)
def test_a_hazard_races_until_it_is_ordered(first, cure, second, words):
    assert words in fault(first, second)
    assert fault(first, cure, second) is None


@pytest.mark.parametrize(
    ("arch", "statements"),
    [
        ("a3", [LOAD, "tload b -> xy"]),
        ("a3", [LOAD, "tstore y -> beside"]),
        ("a3", [ADD, STORE]),
        ("a5", [ADD, "tadds y one -> x"]),
        ("a3", [STREAM, "tadds long one -> long"]),
        ("a3", [f"{STORE} {ATOMIC}", f"tstore y -> b {ATOMIC}"]),
        ("a3", [LOAD, "MTE2>V", "V>MTE3", STORE]),
        ("a3", [LOAD, "MTE2>S", STORE]),
        ("a3", [PUT, "tload b -> x"]),
        ("a3", [LOAD, "pto.record_event[<TLOAD>, <TVEC>, <EVENT_ID1>]", "wait MTE2 V 1", ADD]),
        ("a5", ["get MTE2 3", LOAD, "rls MTE2 3", "get V %c2", "get V 3", ADD, "rls V 3", "rls V %c2"]),
    ],
)
def test_what_needs_no_more_order(arch, statements):
    assert fault(*statements, arch=arch) is None


@pytest.mark.parametrize(
    "statements",
    [
        ["set MTE2 V 0", LOAD, "wait MTE2 V 0", ADD],
        [LOAD, "set MTE2 V 0", ADD, "wait MTE2 V 0"],
        [LOAD, "V>MTE3", "MTE2>V", STORE],
        ["get MTE2 3", LOAD, "rls MTE2 3", "get V 4", ADD, "rls V 4"],
        ["get MTE2 3", LOAD, "rls MTE2 3", "get V 3, 1", ADD, "rls V 3"],
    ],
)
def test_sync_in_the_wrong_place_orders_nothing(statements):
    assert "read-after-write race" in fault(*statements, arch="a5")


def test_two_reads_of_acc_conflict_only_across_pipes(monkeypatch):
    """Each op that reads acc on M also writes it, so one is made to read alone."""
    monkeypatch.setattr(Core, "write", lambda *_: None)
    store, accumulate = "tstore acc -> square", "tmatmul.acc acc left right -> acc"
    assert "read-after-read race" in fault(store, accumulate)
    assert fault(store, "FIX>M", accumulate) is None
    assert fault(accumulate, accumulate) is None


def test_streaming_does_not_cross_a_back_edge():
    body = ["tadds long one -> long"] * 2
    assert fault("scf.for %i = %c0 to %c2 step %c1 {", *body, "barrier V", "}") is None
    assert "pto.barrier <PIPE_V>" in fault("scf.for %i = %c0 to %c2 step %c1 {", *body, "}")


def test_stores_must_be_complete_at_the_end():
    assert "is still in flight on PIPE_MTE3 when the kernel returns at line 4" in fault(
        STORE, end=statement("barrier MTE3")
    )
    assert fault(STORE, end=statement("MTE3>S")) is None
    assert fault(LOAD, end="") is None
    assert fault(STORE, end="pto.store_scalar %one, %p[%c0] : !pto.ptr<f32>, f32") is None


def test_stores_must_be_complete_at_a_cube_cores_fence():
    store, fence = "tstore acc -> square", "pto.fence.barrier_all <gm>"
    cube = "pto.kernel_kind = #pto.kernel_kind<cube>"
    assert "in flight on PIPE_FIX when other cores are told of it at line 3" in fault(store, fence, attributes=cube)
    assert fault(store, "FIX>S", fence, attributes=cube) is None
    assert fault(store, fence, end="") is None


def test_only_the_steps_that_a_write_covers_are_forgotten():
    def each_element(tile, count):
        return (
            f"%n.{tile} = arith.constant {count} : index scf.for %i = %c0 to %n.{tile} step %c1 {{ "
            f"pto.tsetval ins(%i, %one : index, f32) outs(%{tile} : {TYPES[tile]}) }}"
        )

    start = [each_element("x", 64), "S>V", "texpands one -> xy", each_element("long", 1024)]
    assert "bytes 0 to 3 of vec on PIPE_MTE2, which 'pto.tsetval' at line 2 writes" in fault(*start, LOAD)
    assert "which 'pto.texpands' at line 4 writes" in fault(*start, "S>MTE2", LOAD)
    assert fault(*start, "V>MTE3", STORE) is None


def counting():
    return np.arange(32 * 32, dtype=np.float32)


def test_blocks_race_in_global_memory():
    load = ["tload source -> x", "MTE2>MTE3"]
    assert fault(*load, "tstore x -> own", blocks=3, data=counting()) is None
    assert fault(*load, f"{STORE} {ATOMIC}", blocks=3, data=counting()) is None
    message = fault(*load, "tstore x -> slid", blocks=3, data=counting())
    assert "write-after-write race: it writes bytes 128 to 927 of argument 1 (%q) on PIPE_MTE3 of" in message
    assert "block 1" in message and "block 0" in message
    assert "read-after-write" in fault("tload slid -> x", "MTE2>MTE3", "tstore x -> own", blocks=2)


def test_cores_may_store_the_same_values_and_read_them_back():
    assert fault("tload slid_source -> x", "MTE2>MTE3", "tstore x -> slid", blocks=3, data=counting()) is None
    read_back = [LOAD, "MTE2>MTE3", STORE, "MTE3>MTE2", "tload b -> y"]
    assert fault(*read_back, blocks=3, data=counting()) is None
    assert "race" in fault("tload b -> y", *read_back, blocks=2, data=counting())


def test_syncall_orders_blocks():
    store, load = ["texpands one -> x", "V>MTE3", "tstore x -> own"], "tload slid -> y"
    barrier = "pto.syncall() mode = #pto.sync_all_mode<hard>, core_type = #pto.sync_core_type<aiv_only>"
    assert fault(*store, barrier, load, blocks=3) is None
    assert "race" in fault(*store, ALL, load, blocks=3)


@pytest.mark.parametrize(
    ("statements", "line", "words"),
    [
        (["wait MTE2 V 0", "set MTE2 V 0"], 2, "deadlock: it waits for the flag [PIPE_MTE2, PIPE_V, EVENT_ID0]"),
        (["MTE2>V", "wait MTE2 V 5"], 3, "deadlock"),
        (["set V MTE2 0", "wait MTE2 V 0"], 3, "deadlock"),
        (["pto.set_flag_dyn[<PIPE_V>, <PIPE_MTE2>, %c8]"], 2, "has the event id 8"),
        (["get V 1", "get V 1"], 3, "deadlock: it waits for the buffer id 1, which PIPE_V has not released"),
        (["get V %c32"], 2, "has the buffer id 32"),
    ],
)
def test_faults_that_stop_every_run(statements, line, words):
    error = run_error(kernel(*statements), None, None, arch="a5")
    assert words in error.message and error.position.line == line


@pytest.mark.parametrize(
    ("statements", "words"),
    [
        (["set MTE2 V 0"] * 2 + ["wait MTE2 V 0"] * 2, "sets the flag [PIPE_MTE2, PIPE_V, EVENT_ID0] twice"),
        (["set MTE2 V 0"], "set at the end of the kernel"),
        (["set MTE2 MTE3 0", PUT, "wait MTE2 MTE3 0"], "inside the library, but that flag is pending"),
        (["get V 1"], "leaves the buffer id 1 held"),
        (["get V 1", "get MTE2 1", "rls V 1", "rls MTE2 1"], "takes the buffer id 1, which PIPE_V still holds"),
        (["rls V 1"], "which PIPE_V does not hold"),
    ],
)
def test_faults_that_are_errors_only_when_races_are_sought(statements, words):
    (warning,) = run_text(kernel(*statements), None, None, arch="a5")
    assert words in warning and fault(*statements, arch="a5") == warning


def test_event_ids_come_from_an_array():
    array = "!pto.eventid_array<2>"
    start = [f"%ids = pto.declare_eventid_array -> {array}", f"pto.eventid_array_set %ids[%c1], %c4 : {array}"]

    def flagged(index, event):
        picked = f"%id = pto.eventid_array_get %ids[{index}] : {array}"
        return fault(*start, picked, "pto.set_flag_dyn[<PIPE_V>, <PIPE_MTE2>, %id]", f"wait V MTE2 {event}")

    assert flagged("%c1", 4) is None and flagged("%c0", 0) is None
    assert "deadlock" in flagged("%c1", 0)
    assert "index 2 of an array of 2" in flagged("%c2", 0)


def test_the_tests_notice_an_access_that_an_op_does_not_declare(monkeypatch):
    declared = TStoreOp.accesses
    monkeypatch.setattr(TStoreOp, "accesses", lambda op, arch: declared(op, arch)[:1])
    with pytest.raises(AssertionError, match=r"pto\.tstore writes byte 0 of argument 1"):
        run_text(kernel(STORE), None, None)


def test_the_tests_notice_an_op_that_does_not_fill_its_tile_as_it_claims(monkeypatch):
    monkeypatch.setattr(TSetValOp, "fills", lambda op, arch: True)
    with pytest.raises(AssertionError, match=r"pto\.tsetval claims to fill its tile, but leaves byte 4"):
        run_text(kernel(f"pto.tsetval ins(%c0, %one : index, f32) outs(%x : {TYPES['x']})"), None, None)
