"""The rules of queues between cores."""

import pytest

from support.terse import assert_doubted, assert_refused, initialize, queue, reserve

TYPES = {
    "slot": "!pto.tensor_view<4x4xf32>",
    "wide_slot": "!pto.tensor_view<4x8xf32>",
    "int_slot": "!pto.tensor_view<4x4xi32>",
    "scales": "!pto.tile_buf<scaling, 1x16xf16>",
    "packed": "!pto.tile_buf<scaling, 1x16xui64>",
    "local": "!pto.ptr<f32, ub>",
    "core": "i64",
}
RING = "gm_slot_buffer = $p : !p"
SLOT = "gm_slot_tensor = $slot : !slot"
DOWN, UP = "c2v_consumer_buf = $i : i32", "v2c_consumer_buf = $i : i32"


def vector(op, operands=f"{RING}, {DOWN}", settings="dir_mask = 1, slot_size = 64"):
    return f"vector: {initialize(settings, operands)}; {op}"


def cube(*arguments):
    return vector(*arguments).replace("vector: ", "cube: ").replace("aiv_init", "aic_init")


def fixpipe(quant, *ops, settings="dir_mask = 1, nosplit = true", buffer="%b"):
    epilogue = f"acc_push_epilogue = #pto.acc_push_epilogue<layout = nz2nd, quant = {quant}, relu = no_relu>"
    end = f"pto.aic_initialize_pipe {{slot_size = 64, {settings}, {epilogue}}} (c2v_consumer_buf = {buffer} : i32)"
    return "; ".join(["cube: %b = " + reserve("size = 64, location = <vec>, auto = true"), end, *ops])


def through_gm(operands="$p : !p", settings="dir_mask = 1"):
    return f"%q = pto.initialize_l2g2l_pipe {{slot_size = 64, {settings}}} ({operands}) -> !queue"


def push(tile, split=0):
    return f"pto.tpush_to_aiv(${tile} : !{tile}) {{split = {split}}}"


SCALAR = "pto.set_quant_scalar($x : f32) {id = 0}"
REFUSED = [
    (reserve("size = 0, location = <vec>, auto = true"), "size to be greater than 0"),
    (reserve("size = 64, location = <acc>, auto = true"), "location to be vec or mat"),
    (reserve("size = 64, location = <vec>, auto = false"), "a base exactly when auto = false"),
    (reserve("size = 64, location = <vec>, auto = false, base = -32"), "base not to be negative"),
    (reserve("size = 64, size = 64"), "'size' is given twice"),
    ("cube: " + initialize(), "must be inside a vector kernel function or section"),
    ("vector: " + initialize("id = -1, dir_mask = 1, slot_size = 64"), "id not to be negative"),
    ("vector: " + initialize("dir_mask = 4, slot_size = 64"), "dir_mask to be 1, 2 or 3"),
    ("vector: " + initialize("dir_mask = 1, slot_size = 0"), "slot_size to be greater than 0"),
    ("vector: " + initialize("dir_mask = 1, slot_size = 64, local_slot_num = 9"), "at most slot_num, 8"),
    ("vector: " + initialize("dir_mask = 3, slot_size = 64"), "a consumer buffer for each direction"),
    ("a5: vector: " + initialize("dir_mask = 1, slot_size = 64, local_slot_num = 1"), "no local_slot_num on a5"),
    ("vector: " + initialize(operands=f"{RING}, {SLOT}"), "not both"),
    ("vector: " + initialize("dir_mask = 2, slot_size = 64", f"{SLOT}, {UP}"), "gm_slot_tensor alone"),
    ("vector: " + initialize("dir_mask = 1, slot_size = 64, local_slot_num = 1", SLOT), "only with a consumer buffer"),
    (vector(initialize()), "id 0 a second time"),
    (vector("pto.tfree_from_aic {id = 1, split = 0}"), "id 1 to be initialized before it"),
    (f"vector: scf.if $flag {{ {initialize()} }}; pto.tfree_from_aic {{split = 0}}", "to be initialized before it"),
    (vector("pto.tpush_to_aic($t : !t) {split = 0}"), "goes against its queue's dir_mask = 1"),
    (vector("pto.tfree_from_aic {split = 5}"), "split to be 0, 1, 2, 3 or 4"),
    (vector("pto.tfree_from_aic {split = 0} {stPhase = 1}"), "'stPhase', which is not supported"),
    (vector("pto.tpop_from_aic($n, $n) {split = 0} -> !t"), "valid sizes only for a ?x? tile"),
    (vector("pto.tpop_from_aic {split = 0} -> !acc"), "vec or mat address space"),
    (vector("pto.tpop_from_aic {split = 0} aiv_subblockid($core) -> !t"), "only when split is 1, 2, 3 or 4"),
    (vector("pto.tpop_from_aic {split = 1} aiv_subblockid($core) -> !slot", SLOT), "only with a tile"),
    # Views
    (vector("pto.tpop_from_aic {split = 0} -> !slot"), "only on a queue with gm_slot_tensor"),
    ("a5: " + vector("pto.tpop_from_aic {split = 0} -> !slot"), "only on a queue through gm"),
    (cube("pto.talloc_to_aiv {split = 0} -> !int_slot", SLOT), "element type and rank"),
    (cube("pto.talloc_to_aiv {split = 0} -> !wide_slot", SLOT), "dimension 1 to match the slot's 4, but it is 8"),
    (cube("pto.talloc_to_aiv {split = 0} -> !slot", SLOT, "dir_mask = 1, slot_size = 128"), "it has 64 bytes"),
    ("pto.declare_global -> !pto.tensor_view<1x1x1x1x1x1xf32>", "at most 5 dimensions"),
    # Odd splits
    (cube(push("acc", 3)), "only for a one-way C2V queue"),
    (cube("pto.talloc_to_aiv {split = 3} -> !slot", f"{SLOT}, {DOWN}"), "only for tile entries"),
    (cube(push("acc", 4), f"{SLOT}, {DOWN}"), "an odd number of valid columns for split = 4, not 16"),
    (vector("pto.tpop_from_aic {split = 3} -> !t", f"{SLOT}, {DOWN}"), "each core's own valid_row"),
    # Epilogues
    (fixpipe("f32_f16", settings="dir_mask = 3, nosplit = true"), "dir_mask = 1 (C2V)"),
    (fixpipe("f32_f16", settings="dir_mask = 1"), "nosplit = true"),
    (fixpipe("f32_f16", buffer="$i"), "to come from pto.reserve_buffer"),
    (fixpipe("f32_f16").replace("no_relu", "pwl"), "no_relu, normal_relu"),
    (fixpipe("qf322fp8_pre_scalar"), "only on a5"),
    (fixpipe("f32_f16", push("acc", 1)), "split = 0 on a queue with acc_push_epilogue"),
    (fixpipe("f32_f16", push("slot")), "expects a tile on a queue with acc_push_epilogue"),
    (fixpipe("f32_f16", push("t")), "acc address space"),
    (fixpipe("f32_f16", push("acc_ints")), "source element type to be f32"),
    (fixpipe("req8_vec", push("acc_ints")), "a preceding pto.set_quant_vector with id = 0"),
    (fixpipe("req8_scalar", f"scf.if $flag {{ {SCALAR} }}", push("acc_ints")), "in the same block"),
    (fixpipe("req8_vec", SCALAR), "a scalar quantization mode, but it has quant = req8_vec"),
    (cube(SCALAR), "it has no acc_push_epilogue"),
    (vector(SCALAR), "must be inside a cube kernel"),
    (fixpipe("req8_vec", "pto.set_quant_vector($t : !t) {id = 0}"), "scaling address space"),
    (fixpipe("req8_vec", "pto.set_quant_vector($scales : !scales) {id = 0}"), "i64 on a3"),
    ("a5: " + fixpipe("req8_vec", "pto.set_quant_vector($packed : !packed) {id = 0}"), "f16, bf16 or f32 on a5"),
    # The lowered form
    (queue("dir_mask = 3"), "second local address"),
    (queue("dir_mask = 1, flag_base = 15"), "flag_base to be 0 to 14"),
    (queue().replace("->", '{pto.popped_dtype = "f16"} ->'), "an element type that its acc_push_epilogue gives"),
    (through_gm(settings="dir_mask = 1, local_slot_num = 1"), "only with a local address"),
    (through_gm("$local : !local"), "address in gm"),
    ("pto.tfree($queue : !queue) {split = 0}", "a queue from this function"),
    (queue() + "; pto.tpush(%q : !queue) {split = 0}", "expected the operands (tile, pipe_handle)"),
    (queue() + "; pto.tpush($flat, %q : !flat, !queue) {split = 0}", "acc or vec address space"),
]

TILES = through_gm("$p : !p, $i : i32")
DOUBTED = [
    (queue(), "has no ring in gm"),
    ("a5: " + queue(), None),
    (cube(push("acc")), None),
    (cube(push("t")), "takes this queue's from acc"),
    (vector("pto.tpop_from_aic {split = 0} -> !mat"), "pops into mat"),
    (vector("pto.tpop_from_aic {split = 0} -> !t", SLOT), "pops into vec"),
    (
        cube(push("slot").replace("$slot", "%v"), SLOT).replace("; ", "; %v = pto.declare_global -> !slot; "),
        "no talloc",
    ),
    (vector("pto.tpop_from_aic {split = 1} -> !view", SLOT), "dynamic shape"),
    (f"vector: {TILES}; pto.tpush($t, %q : !t, !queue) {{split = 0}}", "goes against its queue's dir_mask"),
    (f"{TILES}; pto.tpop($t, %q : !t, !queue) {{split = 0}}", None),
    (f"{TILES}; %a = pto.alloc_tile : !t; pto.tpop(%a, %q : !t, !queue) {{split = 0}}", "already has an address"),
]


@pytest.mark.parametrize(("case", "message"), REFUSED)
def test_refused(case, message):
    assert_refused(case, message, TYPES)


@pytest.mark.parametrize(("case", "message"), DOUBTED)
def test_doubted(case, message):
    assert_doubted(case, message, TYPES)
