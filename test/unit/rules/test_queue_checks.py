"""What only both ends of a queue together show. Each case edits a right program."""

import re

import pytest

from support.compiling import SAMPLES, compile_text, error_of, warnings_of

SAMPLE = next(path for path in SAMPLES if path.stem == "cube_vector").read_text()
PAIR = """
!acc = !pto.tile_buf<acc, 16x32xi32, blayout=col_major, slayout=row_major, fractal=1024>
!vec = !pto.tile_buf<vec, 16x32xf16>
!scales = !pto.tile_buf<scaling, 1x64xf16>
func.func @producer(%acc: !acc, %scale: f32, %other: i32) attributes {pto.kernel_kind = #pto.kernel_kind<cube>} {
  %theirs = pto.import_reserved_buffer {name = "slots", peer_func = @consumer} -> i32
  pto.aic_initialize_pipe {dir_mask = 1, slot_size = 2048} (c2v_consumer_buf = %theirs : i32)
  pto.tpush_to_aiv(%acc : !acc) {split = 0}
  return
}
func.func @consumer(%out: !vec) attributes {pto.kernel_kind = #pto.kernel_kind<vector>} {
  %mine = pto.reserve_buffer {name = "slots", size = 16384, location = <vec>, auto = false, base = 0} -> i32
  pto.aiv_initialize_pipe {slot_size = 2048, dir_mask = 1} (c2v_consumer_buf = %mine : i32)
  %tile = pto.tpop_from_aic {split = 0} -> !vec
  pto.tabs ins(%tile : !vec) outs(%out : !vec)
  pto.tfree_from_aic {split = 0}
  return
}
"""
IMPORT, CUBE_END, PUSH, RESERVE, VECTOR_END, POP, USE, FREE = re.findall(r"^  ((?:%|pto).*)", PAIR, re.M)
NEXT = POP.replace("%tile", "%next")


def edited(text, *replacements):
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    return text


def line_of(diagnostic, text):
    return text.splitlines()[diagnostic.position.line - 1]


def with_epilogue(quant):
    epilogue = f"#pto.acc_push_epilogue<layout = nz2nd, quant = {quant}, relu = no_relu>"
    return edited(PAIR, ("} (c2v", f", nosplit = true, acc_push_epilogue = {epilogue}}} (c2v"))


SCALED = edited(with_epilogue("deqf16_scalar"), (PUSH, f"pto.set_quant_scalar(%scale : f32) {{id = 0}}\n{PUSH}"))


def lowered(name, settings="", address="%theirs"):
    shape = "dir_mask = 1, slot_size = 2048, slot_num = 8"
    return f"%{name} = pto.initialize_l2l_pipe {{{shape}{settings}}} ({address} : i32) -> !pto.pipe\n"


def on_cube(*ops):
    return [(CUBE_END, CUBE_END + "\n" + "".join(ops))]


@pytest.mark.parametrize(
    ("replacements", "op", "message"),
    [
        ([('"slots", peer', '"slot", peer')], "import", "finds no pto.reserve_buffer named 'slot'"),
        ([(IMPORT, f"{IMPORT}\n{IMPORT.replace('theirs', 'again')}")], "%again", "from @consumer a second time"),
        ([(RESERVE, f"{RESERVE}\n{RESERVE.replace('mine', 'again')}")], "%again", "reserves 'slots' a second time"),
        ([("slot_size = 2048,", "slot_size = 1024,")], "aic_init", "agree on dir_mask, slot_size and slot_num"),
        (on_cube(CUBE_END.replace("{", "{id = 1, ")), "pipe {dir", "shares its slots with another queue"),
        ([(CUBE_END, ""), (PUSH, "")], "aiv_init", "no other end uses its reserved buffer"),
        ([("= %theirs", "= %other")], "aic_init", "to come from pto.reserve_buffer"),
        ([(PUSH, PUSH.replace("0", "1"))], "aiv_init", "conflicting split usage"),
        ([(FREE, FREE.replace("0", "1"))], "aiv_init", "conflicting split usage"),
        ([("2048}", "2048, nosplit = false}")], "aic_init", "conflicting split usage"),
        (
            on_cube(*(lowered(f"q{at}", f", flag_base = {at}", "%other") for at in range(0, 16, 2))),
            "aic_init",
            "16 hardware flag ids in all",
        ),
        (
            on_cube(lowered("a", ", flag_base = 4", "%other"), lowered("b", ", flag_base = 5", "%other")),
            "%b",
            "another queue uses flag 5",
        ),
        (
            [
                *((op, "") for op in (PUSH, POP, USE, FREE)),
                (CUBE_END, lowered("a", ", flag_base = 4")),
                (VECTOR_END, lowered("b", ", flag_base = 6", "%mine")),
            ],
            "%b",
            "the queue's other end has 4",
        ),
    ],
)
def test_ends_that_cannot_be_joined(replacements, op, message):
    text = edited(PAIR, *replacements)
    error = error_of(text, arch="a5")
    assert message in error.message
    assert op in line_of(error, text)


def test_a3_needs_a_ring():
    assert "needs gm_slot_buffer" in error_of(PAIR, arch="a3").message


def test_both_ends_count_the_same_local_slots():
    text = SAMPLE.replace("slot_num = 2", "slot_num = 2, local_slot_num = 1", 1)
    assert "agree on local_slot_num, not 1 and 2" in error_of(text).message


@pytest.mark.parametrize(
    ("text", "op", "message"),
    [
        (
            edited(SCALED, ("no_relu>} (c2v_consumer_buf = %m", "normal_relu>} (c2v_consumer_buf = %m")),
            "aic_",
            "relu =",
        ),
        (re.sub("pto.aiv_init.*", VECTOR_END, SCALED), "aic_", "its peer to have acc_push_epilogue too"),
        (re.sub("(pto.aiv_init|%tile =|pto.tabs|pto.tfree).*", "", SCALED), "aic_", "expects a peer"),
        (edited(SCALED, (POP, ""), (USE, "")), "aiv_", "at least one pop"),
        (edited(SCALED, (USE, NEXT.replace("!vec", "!pto.tile_buf<vec, 8x32xf16>"))), "aiv_", "same tile"),
        (edited(SCALED, ("32xf16", "32xf32")), "aiv_", "which gives f16, not f32"),
        (edited(SCALED, ("nz2nd", "nz2dn")), "aiv_", "blayout=col_major, slayout=none_box"),
        (edited(SCALED, ("2048", "512")), "aiv_", "expects slot_size to be at least the popped 1024 bytes"),
        (edited(SCALED, ("1, slot_size = 2048", "1, slot_size = 512")), "aiv_", "its peer's slot_size"),
        (edited(with_epilogue("no_convert"), ("32xf16", "32xf32")), "aiv_", "pops f32, but i32 is pushed"),
        (edited(SCALED, ("deqf16", "req8"), ("32xf16", "32xi8"), (USE, "")), "aiv_", "gives si8 or ui8, not i8"),
    ],
    ids=lambda value: value if len(value) < 60 else "",
)
def test_ends_that_break_their_epilogue(text, op, message):
    error = error_of(text, arch="a5")
    assert message in error.message
    assert op in line_of(error, text)


def test_a_slot_need_only_hold_the_converted_tile():
    assert warnings_of(edited(SCALED, ("2048", "1024")), arch="a5") == []


def test_a_lone_producer_must_say_whether_its_bytes_have_a_sign():
    text = edited(SCALED, ("deqf16", "req8"), ("32xf16", "32xui8"), (USE, ""))
    ir = edited(compile_text(text, arch="a5", emit_ir=True), (', pto.popped_dtype = "ui8"', ""))
    assert 'set pto.popped_dtype = "si8" or "ui8"' in error_of(ir, arch="a5").message
    named = edited(ir, ("__pto.fr", '__pto.peer_owner_func = @consumer, __pto.peer_reserve_name = "slots", __pto.fr'))
    assert "SET_QUANT_SCALAR<uint8_t>(scale)" in compile_text(named, arch="a5")


def test_a_push_reads_its_tile_of_scales():
    """The second tile is filled between the naming of the first and its push, which then waits for the first."""
    mat = "!pto.tile_buf<mat, 1x64xf16>"
    fill = f"pto.tmov ins(%mat : {mat}) outs(%NAME : !scales)"
    ops = [
        f"%mat = pto.alloc_tile : {mat}",
        *(f"%{name} = pto.alloc_tile : !scales" for name in ("first", "second")),
        fill.replace("NAME", "first"),
        "pto.set_quant_vector(%first : !scales) {id = 0}",
        fill.replace("NAME", "second"),
        PUSH,
    ]
    text = edited(with_epilogue("deqf16_vec"), (PUSH, "\n".join(ops)), ("auto = false, base = 0", "auto = true"))
    cpp = compile_text(text, arch="a5", level="level2", insert_sync=True)
    addresses = re.findall(r"TASSIGN\((?:first|second), (.*)\);", cpp)
    assert len(set(addresses)) == 2
    assert re.search(r"TMOV\(second, mat\);\s+pipe_barrier\(PIPE_FIX\);\s+SET_QUANT_VECTOR\(first\);\s+TPUSH<", cpp)


@pytest.mark.parametrize(
    ("replacement", "message"),
    [
        (("slot_num = 2", "slot_num = 4"), "4 slots of 16384 bytes do not fit their buffer of 32768 bytes"),
        (("slot_size = 16384", "slot_size = 8192"), "a tile of 16384 bytes does not fit the queue's slot_size = 8192"),
        (("slot_num = 2", "slot_num = 13"), "13 slots of 16384 bytes end past the 196608 bytes of vec"),
        (
            ("address_space<vec>", "address_space<mat>"),
            "delivers its tiles to vec, but their buffer is reserved in mat",
        ),
    ],
)
def test_slots_of_the_wrong_size_or_place(replacement, message):
    (warning,) = warnings_of(edited(SAMPLE, replacement))
    assert message in warning


VIEW = "%view = pto.treshape %tile : !vec -> !vec"


@pytest.mark.parametrize(
    ("ops", "is_late"),
    [
        ([USE, FREE], False),
        ([FREE, USE], True),
        ([VIEW, FREE, USE.replace("%tile", "%view")], True),
        ([NEXT, FREE, USE.replace("%tile", "%next")], False),
        ([NEXT, FREE, USE], True),
    ],
)
def test_use_after_free(ops, is_late):
    found = warnings_of(edited(PAIR, (FREE, ""), (USE, "\n".join(ops))), arch="a5")
    assert ["after its tfree" in each for each in found] == [True] * is_late


def test_a3_pops_a_copy_that_outlives_its_slot():
    ring = [("(c2v", "(gm_slot_buffer = %ring : !pto.ptr<f32>, c2v"), ("er(%", "er(%ring: !pto.ptr<f32>, %")]
    assert warnings_of(edited(PAIR, *ring, (FREE, ""), (USE, f"{FREE}\n{USE}")), arch="a3") == []


def test_a5_warns_that_it_keeps_the_second_vector_core_from_a_syncall():
    syncall = "pto.syncall() mode = #pto.sync_all_mode<hard>, core_type = #pto.sync_core_type<mix>"
    (warning,) = warnings_of(edited(PAIR, (FREE, f"{syncall}\n{FREE}")), arch="a5")
    assert "must test pto.get_subblock_idx itself" in warning


def test_the_generic_form_has_upstreams_names():
    assert "autoAlloc = false" in compile_text(PAIR, arch="a5", emit_ir=True, generic_ir=True)


SLOT = "!pto.tensor_view<8x8xf32>"


def view_queue(name):
    shape = "dir_mask = 1, slot_size = 256"
    return f"%on_{name} = pto.initialize_l2g2l_pipe {{{shape}}} (%{name} : {SLOT}) -> !pto.pipe"


def talloc(name):
    return f"pto.talloc(%entry, %on_{name} : {SLOT}, !pto.pipe) {{split = 0}}"


ENTRY = f"%entry = pto.declare_global -> {SLOT}"
LATE_SLOT = f"%c = pto.make_tensor_view %p, shape = [%n, %n], strides = [%n, %n] : {SLOT}"


@pytest.mark.parametrize(
    ("ops", "message"),
    [
        ([ENTRY, LATE_SLOT, view_queue("c"), talloc("c")], "must come after the view"),
        ([ENTRY, view_queue("a"), view_queue("b"), talloc("a"), talloc("b")], "may differ in shape or strides"),
        ([ENTRY.replace("->", "{__pto.globaltensor_strides = 1} ->"), view_queue("a"), talloc("a")], "array of 2"),
    ],
)
def test_entries_whose_strides_are_not_known(ops, message):
    text = f"func.func @f(%a: {SLOT}, %b: {SLOT}, %p: !pto.ptr<f32>, %n: index) {{ {' '.join(ops)} return }}"
    assert message in error_of(text).message
