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


def test_an_overflow_names_what_the_tiles_had_to_keep_clear_of():
    reserve = '%r = pto.reserve_buffer {name = "slots", size = 4096, location = <vec>, auto = true} -> i32'
    callee = f"func.func private @g(%x: f32) {{ {filled('own', tile(100))} return }}"
    text = callee + kernel(
        reserve, filled("a", tile(100)), "func.call @g(%x) : (f32) -> ()", added("a", "a", tile(100))
    )
    assert [(note.message, note.position.line) for note in error_of(text, **PLANNED).notes] == [
        ("%a is live at the peak, with 102400 bytes", 3),
        ("bytes 0 to 106496 are kept for the callee's tiles", 4),
        ("bytes 0 to 4096 are kept for this", 2),
    ]


def test_an_overflow_says_which_tile_the_compiler_made():
    sums = "!pto.tile_buf<vec, 128x1xf32, blayout=col_major>"
    row_sums = f"%sums = pto.alloc_tile : {sums} pto.trowsum ins(%a : {tile(128)}) outs(%sums : {sums})"
    notes = error_of(kernel(filled("a", tile(128)), row_sums), **PLANNED).notes
    assert sum("that the compiler adds" in note.message for note in notes) == 1


LEFT, RIGHT = "!pto.tile_buf<left, 32x32xf16, slayout=row_major>", "!pto.tile_buf<right, 32x32xf16, slayout=col_major>"
ACC = "!pto.tile_buf<acc, 32x32xf32, blayout=col_major, slayout=row_major, fractal=1024>"
CUBE = f"%l: {LEFT}, %r: {RIGHT}, %given: {ACC}, %g: !pto.partition_tensor_view<32x32xf32>"


def product(name, lhs="%l", kind=LEFT):
    return f"pto.tmatmul ins({lhs}, %r : {kind}, {RIGHT}) outs(%{name} : {ACC})"


def stored(name):
    return f"pto.tstore ins(%{name} : {ACC}) outs(%g : !pto.partition_tensor_view<32x32xf32>)"


@pytest.mark.parametrize(("source", "reason"), [("first", "live at the same time"), ("given", "may be a parameter")])
def test_an_accumulator_that_cannot_have_its_inputs_address_is_refused(source, reason):
    text = kernel(
        f"%first = pto.alloc_tile : {ACC} %second = pto.alloc_tile : {ACC} {product('first')}",
        f"pto.tmatmul.acc ins(%{source}, %l, %r : {ACC}, {LEFT}, {RIGHT}) outs(%second : {ACC})",
        stored("first"),
        parameters=CUBE,
    )
    error = error_of(text, **PLANNED)
    assert reason in error.message
    assert error.position.line == 3


@pytest.mark.parametrize(("valid_rows", "address"), [(32, 0), (16, 4096)])
def test_a_product_of_fewer_rows_keeps_the_rest_of_its_accumulator(valid_rows, address):
    lhs = LEFT.replace("f16,", f"f16, valid={valid_rows}x32,")
    text = kernel(
        f"%a = pto.alloc_tile : {ACC} %b = pto.alloc_tile : {ACC}",
        *(product("a"), product("b"), stored("b"), product("a", "%few", lhs), stored("a")),
        parameters=f"{CUBE}, %few: {lhs}",
    )
    assert addresses(text, compact_memory=True) == {"a": 0, "b": address}


def test_a_carried_tile_cannot_be_followed_through_a_call():
    kind = tile(1)
    text = f"func.func private @g({kind}) -> {kind}" + kernel(
        f"%c1 = arith.constant 1 : index {filled('first', kind)}",
        f"%last = scf.for %i = %c1 to %n step %c1 iter_args(%old = %first) -> ({kind}) {{",
        filled("new", kind),
        added("old", "new", kind),
        f"%kept = func.call @g(%new) : ({kind}) -> {kind} scf.yield %kept : {kind} }}",
        parameters="%x: f32, %n: index",
    )
    error = error_of(text, **PLANNED)
    assert "cannot be followed" in error.message
    assert (error.position.line, error.notes[0].position.line) == (4, 6)


def test_a_callee_cannot_return_its_own_tile():
    callee = f"func.func private @g(%x: f32) -> {tile(1)} {{ {filled('own', tile(1))} return %own : {tile(1)} }}"
    text = callee + kernel(f"%a = func.call @g(%x) : (f32) -> {tile(1)}")
    assert "may outlive its function's call" in error_of(text, **PLANNED).message


@pytest.mark.parametrize("in_callee", [False, True])
def test_a_tile_whose_address_is_taken_stays_live(in_callee):
    pointer = "!pto.ptr<f32, ub>"
    taken = f"%p = pto.tile_buf_addr %a : {tile(1)} -> {pointer}"
    text = f"func.func private @g(%a: {tile(1)}) -> {pointer} {{ {taken} return %p : {pointer} }}" + kernel(
        filled("a", tile(1)),
        f"%p = func.call @g(%a) : ({tile(1)}) -> {pointer}" if in_callee else taken,
        filled("b", tile(1)),
        f"%c0 = arith.constant 0 : index pto.store_scalar %x, %p[%c0] : {pointer}, f32",
    )
    assert addresses(text, compact_memory=True) == {"a": 0, "b": 1024}


def test_the_slots_of_a_queue_at_a_given_address_are_kept_clear():
    def text(base):
        settings = "dir_mask = 1, slot_size = 1024, slot_num = 4, flag_base = 0"
        queue = (
            f"%zero = arith.constant 0 : i32 %q = pto.initialize_l2l_pipe {{{settings}}} ({base} : i32) -> !pto.pipe"
        )
        return kernel(queue, filled("a", tile(1)), parameters="%x: f32, %any: i32")

    assert addresses(text("%zero"), arch="a5") == {"a": 4096}
    assert ["no known address" in each for each in warnings_of(text("%any"), arch="a5", **PLANNED)] == [True]


def test_a_window_that_overhangs_its_tile_gets_the_bytes_that_it_pads():
    window = "!pto.tile_buf<vec, 2x256xf32, valid=1x256, pad=1>"
    text = kernel(
        f"%c0 = arith.constant 0 : index %c1 = arith.constant 1 : index {filled('b', tile(1))}",
        f"%a = pto.alloc_tile : {tile(2)[:-1]}, pad=1>",
        f"%w = pto.subview %a[%c1, %c0] sizes [2, 256] : {tile(2)[:-1]}, pad=1> -> {window}",
        f"pto.tfillpad ins(%b : {tile(1)}) outs(%w : {window})",
    )
    assert addresses(text, compact_memory=True)["b"] == 3072


def test_mx_scales_keep_their_tile_live_only_as_long_as_themselves():
    left = "!pto.tile_buf<left, 128x256xf8E4M3FN, slayout=row_major>"
    scales = "!pto.tile_buf<scaling, 128x8x!pto.f8E8M0, slayout=row_major, fractal=32>"

    def bound(k):
        allocations = f"%l{k} = pto.alloc_tile : {left} %s{k} = pto.alloc_tile : {scales}"
        return f"{allocations} pto.tget_scale_addr ins(%l{k} : {left}) outs(%s{k} : {scales})"

    def used(k):
        return f"func.call @g(%s{k}) : ({scales}) -> ()"

    text = f"func.func private @g({scales})" + kernel(bound(0), bound(1), used(0), used(1), used(0), bound(2), used(2))
    found = addresses(text, arch="a5", compact_memory=True)
    assert [found[name] for name in ("l0", "l1", "l2")] == [0, 32768, 0]


def test_without_automatic_sync_a_callees_use_of_shared_bytes_is_waited_for():
    call = f"func.call @g(%a) : ({tile(100)}) -> ()"
    text = f"func.func private @g({tile(100)})" + kernel(filled("a", tile(100)), call, filled("b", tile(100)))
    assert re.search(r"PIPE_ALL\);\s*TEXPANDS\(b", compile_text(text, arch="a5", level="level2", compact_memory=True))


def test_a_read_that_no_write_can_reach_draws_a_warning():
    unwritten = f"%a = pto.alloc_tile : {tile(1)}"
    assert warnings_of(kernel(unwritten, added("a", "a", tile(1))), **PLANNED) == [
        "'pto.tadd' op reads a tile that nothing has written"
    ]
    assert warnings_of(kernel(filled("a", tile(1)), added("a", "a", tile(1))), **PLANNED) == []


@pytest.mark.parametrize("name", ["pto-plan-memory", "pto-insert-sync"])
def test_a_pass_that_needs_structure_says_so(name):
    text = kernel("cf.br ^next", "^next:")
    assert "pto-structure-control-flow" in error_of(text, passes=name, emit_ir=True).message


@pytest.mark.parametrize(
    ("op", "offset", "message"),
    [
        ("pto.texp ins(%a : T) outs(%b : T)", 0, None),
        ("pto.texp ins(%a : T) outs(%b : T)", 32, "expects dst and src to share no byte"),
        ("pto.texp ins(%a : T) outs(%b : T)", 4096, None),
        ("pto.trecip ins(%a : T) outs(%a : T)", 0, "expects dst and src to share no byte"),
        ("pto.tdivs ins(%x, %a : f32, T) outs(%b : T)", 0, "expects dst and rhs to share no byte"),
        ("pto.tdivs ins(%a, %x : T, f32) outs(%b : T)", 0, None),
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


@pytest.mark.parametrize("has_sections", [False, True])
@pytest.mark.parametrize("move", ["tmov ins(%sum : {acc})", "textract ins(%sum, %c0, %c0 : {acc}, index, index)"])
def test_a_move_to_one_vector_core_leaves_the_others_tile_alive(move, has_sections):
    vec = "!pto.tile_buf<vec, 16x16xf32>"
    acc = "!pto.tile_buf<acc, 16x16xf32, blayout=col_major, slayout=row_major, fractal=1024>"
    mode = "{accToVecMode = #pto.acc_to_vec_mode<single_mode_vec1>}"
    parts = [
        ("vector", f"pto.texpands ins(%x : f32) outs(%kept : {vec}) {filled('all_of_vec', tile(248))}"),
        ("cube", f"pto.{move.format(acc=acc)} outs(%kept : {vec}) {mode}"),
        ("vector", added("kept", "kept", vec)),
    ]
    text = kernel(
        f"%c0 = arith.constant 0 : index %sum = pto.alloc_tile : {acc} %kept = pto.alloc_tile : {vec}",
        *(f"pto.section.{kind} {{ {ops} }}" if has_sections else ops for kind, ops in parts),
    )
    assert "vec overflow" in error_of(text, **PLANNED, arch="a5").message


def test_a_tile_keeps_off_joined_tiles_if_it_is_live_with_one_and_an_input_of_another():
    kind = tile(1)

    def made(name):
        return f"{filled(name, kind)} scf.yield %{name} : {kind}"

    def either(name, first, second):
        return f"%{name} = scf.if %c -> {kind} {{ {first} }} else {{ {second} }}"

    rival = f"{filled('rival', kind)} {added('rival', 'p', kind)} scf.yield %rival : {kind}"
    heir = f"%heir = pto.alloc_tile : {kind} pto.tabs ins(%p : {kind}) outs(%heir : {kind}) scf.yield %heir : {kind}"
    body = f"{filled('p', kind)} {either('r0', rival, heir)}"
    # With more than eight tiles behind one name, the planner joins them.
    for n in range(1, 8):
        body = either(f"r{n}", made(f"t{n}"), f"{body} scf.yield %r{n - 1} : {kind}")
    found = addresses(kernel(body, added("r7", "r7", kind), parameters="%x: f32, %c: i1"), compact_memory=True)
    assert found["rival"] == found["heir"] != found["p"]
