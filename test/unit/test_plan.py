"""What the planner keeps clear of, and what it says when it cannot."""

import re

import pytest

from support.compiling import compile_text, error_of, warnings_of

PLANNED = {"level": "level2", "insert_sync": True}


def tile(kib, space="vec"):
    return f"!pto.tile_buf<{space}, {kib}x256xf32>"


def kernel(*lines, parameters="%x: f32"):
    return "\n".join([f"func.func @f({parameters}) {{", *lines, "return }"])


def filled(name, kind, address=""):
    return f"%{name} = pto.alloc_tile {address} : {kind} pto.texpands ins(%x : f32) outs(%{name} : {kind})"


def added(first, second, kind):
    return f"pto.tadd ins(%{first}, %{second} : {kind}, {kind}) outs(%{first} : {kind})"


def addresses(text, **options):
    cpp = compile_text(text, **PLANNED | options)
    return {name: int(address) for name, address in re.findall(r"TASSIGN\((\w+), (\d+)\)", cpp)}


def test_an_overflow_names_the_space_the_bytes_and_the_live_tiles():
    text = kernel(filled("dead", tile(64)), filled("a", tile(100)), filled("b", tile(100)), added("a", "b", tile(100)))
    error = error_of(text, **PLANNED)
    assert "vec overflow: 204800 bytes are needed, but 196608 are available on a3" in error.message
    assert [(note.message.split()[0], note.position.line) for note in error.notes] == [("%a", 3), ("%b", 4)]
    assert sorted(addresses(text, arch="a5").values())[-1] <= (248 - 64) << 10


def test_a5_keeps_its_last_eight_kib():
    assert addresses(kernel(filled("a", tile(248))), arch="a5") == {"a": 0}
    assert "253952 are available" in error_of(kernel(filled("a", tile(249))), arch="a5", **PLANNED).message


def test_a_scratch_tile_that_a5_leaves_alone_takes_no_bytes():
    big, sums = tile(128), "!pto.tile_buf<vec, 128x1xf32, blayout=col_major>"
    text = kernel(
        filled("a", big),
        f"%tmp = pto.alloc_tile : {tile(512)} %sums = pto.alloc_tile : {sums}",
        f"pto.trowsum ins(%a, %tmp : {big}, {tile(512)}) outs(%sums : {sums})",
    )
    assert addresses(text, arch="a5")["sums"] == 128 << 10
    assert "TROWSUM" in compile_text(compile_text(text, arch="a5", emit_ir=True, **PLANNED))
    assert "vec overflow" in error_of(text, arch="a3", **PLANNED).message


@pytest.mark.parametrize(("space", "second"), [("left", 512), ("bias", 32), ("scaling", 128), ("mat", 32)])
def test_each_memory_has_its_alignment(space, second):
    kind = f"!pto.tile_buf<{space}, 1x8xf32>"
    text = f"func.func private @g({kind}, {kind})" + kernel(
        f"%a = pto.alloc_tile : {kind} %b = pto.alloc_tile : {kind} func.call @g(%a, %b) : ({kind}, {kind}) -> ()"
    )
    assert addresses(text) == {"a": 0, "b": second}


@pytest.mark.parametrize(("level", "address"), [("level2", ""), ("level3", "addr = %zero")])
@pytest.mark.parametrize(("space", "upstreams_kib"), [("bias", 64), ("scaling", 192)])
def test_past_the_librarys_limit_is_a_warning_up_to_upstreams(space, upstreams_kib, level, address):
    def text(kib):
        kind = tile(kib, space)
        body = (
            f"%zero = arith.constant 0 : i64 %a = pto.alloc_tile {address} : {kind} func.call @g(%a) : ({kind}) -> ()"
        )
        return f"func.func private @g({kind})" + kernel(body)

    assert warnings_of(text(1), level=level) == []
    assert [space in warning for warning in warnings_of(text(upstreams_kib), level=level)] == [True]
    assert space in error_of(text(upstreams_kib + 1), level=level).message


def test_given_addresses_stand_among_planned_ones_only_if_asked():
    text = kernel("%at = arith.constant 512 : i64", filled("fixed", tile(1), "addr = %at"), filled("planned", tile(1)))
    assert "--allow-fixed-addresses" in error_of(text, **PLANNED).message
    assert addresses(text, fixed_addresses=True) == {"fixed": 512, "planned": 1536}


def test_nothing_is_planned_beside_an_address_with_no_bounds():
    text = kernel(filled("fixed", tile(1), "addr = %at"), filled("planned", tile(1)), parameters="%x: f32, %at: i64")
    assert "no known bounds" in error_of(text, fixed_addresses=True, **PLANNED).message


def test_a_callees_reservation_is_kept_from_its_callers():
    reserve = '%r = pto.reserve_buffer {name = "slots", size = 4096, location = <vec>, auto = true} -> i32'
    text = f"func.func private @g() {{ {reserve} return }}" + kernel(filled("a", tile(1)), "func.call @g() : () -> ()")
    assert addresses(text) == {"a": 4096}
    assert "auto = false, base = 0" in compile_text(text, emit_ir=True, **PLANNED)


def row_broadcast(rows):
    wide, column = tile(rows), f"!pto.tile_buf<vec, {rows}x1xf32, blayout=col_major>"
    return kernel(
        f"{filled('a', wide)} %column = pto.alloc_tile : {column}",
        f"pto.trowexpandmul ins(%a, %column : {wide}, {column}) outs(%a : {wide})",
    )


def test_hidden_scratch_is_kept_clear_or_replaced():
    assert "TROWEXPANDMUL(a, a, column);" in compile_text(row_broadcast(176), **PLANNED)
    text = row_broadcast(184).replace("184", "185").replace("185x1xf32", "192x1xf32, valid=185x1")
    assert "TROWEXPANDMUL(a, a, column, scratch);" in compile_text(text, **PLANNED)


def test_a_tile_carried_for_a_varying_time_is_refused():
    kind = tile(1)
    text = kernel(
        f"%c1 = arith.constant 1 : index {filled('first', kind)}",
        f"%last = scf.for %i = %c1 to %n step %c1 iter_args(%best = %first) -> ({kind}) {{",
        filled("new", kind),
        f"%kept = arith.select %flag, %new, %best : {kind} scf.yield %kept : {kind} }}",
        added("last", "last", kind),
        parameters="%x: f32, %n: index, %flag: i1",
    )
    error = error_of(text, **PLANNED)
    assert "may still carry an older one" in error.message
    assert error.position.line == 4


@pytest.mark.parametrize(
    ("op", "offset", "message"),
    [
        ("pto.texp ins(%a : T) outs(%b : T)", 0, None),
        ("pto.texp ins(%a : T) outs(%b : T)", 32, "expects dst and src to share no byte"),
        ("pto.texp ins(%a : T) outs(%b : T)", 4096, None),
        ("pto.ttrans ins(%a : T) outs(%b : T)", 0, "expects dst and src to share no byte"),
        ("pto.trsqrt ins(%a, %b : T, T) outs(%a : T)", 0, "to share no byte"),
    ],
)
def test_given_addresses_that_overlap_wrongly_draw_a_warning(op, offset, message):
    text = kernel(
        f"%zero = arith.constant 0 : i64 %at = arith.constant {offset} : i64",
        f"%a = pto.alloc_tile addr = %zero : T %b = pto.alloc_tile addr = %at : T {op}",
    )
    found = warnings_of(text.replace("T", "!pto.tile_buf<vec, 32x32xf32>"))
    assert [message in each for each in found] == [True] * bool(message)
