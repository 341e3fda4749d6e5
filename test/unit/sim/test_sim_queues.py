"""Queues between a cube core and its vector cores."""

from pathlib import Path

import numpy as np
import pytest

from ptoas.sim.launch import Settings
from support.simulating import run_error, run_text

ARCHES = pytest.mark.parametrize("arch", ["a3", "a5"])
SIZE, ROUNDS = 32, 7
NZ = "blayout=col_major, slayout=row_major"
MAT, ACC = f"!pto.tile_buf<mat, 32x32xf32, {NZ}>", f"!pto.tile_buf<acc, 32x32xf32, {NZ}, fractal=1024>"
RIGHT = "!pto.tile_buf<right, 32x32xf32, slayout=col_major>"
X = np.arange(ROUNDS * SIZE * SIZE, dtype=np.float32).reshape(-1, SIZE) % 251 - 100


def part(name, pointer, shape=(SIZE, SIZE), at="%row, %c0", dtype="f32"):
    """Gives the ops that make the view, and the view with its type."""
    whole, cut = f"!pto.tensor_view<?x?x{dtype}>", f"!pto.partition_tensor_view<{shape[0]}x{shape[1]}x{dtype}>"
    text = f"""
      %{name}.rows = arith.constant {shape[0]} : index
      %{name}.cols = arith.constant {shape[1]} : index
      %{name}.all = pto.make_tensor_view {pointer}, shape = [%height, %size], strides = [%size, %c1] : {whole}
      %{name} = pto.partition_view %{name}.all, offsets = [{at}], sizes = [%{name}.rows, %{name}.cols]
          : {whole} -> {cut}
    """
    return text, f"%{name} : {cut}"


def load(tile, kind, pointer, *arguments):
    text, view = part(f"{tile}.part", pointer, *arguments)
    return f"{text} %{tile} = pto.alloc_tile : {kind}\n pto.tload ins({view}) outs(%{tile} : {kind})\n"


def store(tile, kind, *arguments):
    text, view = part(f"{tile}.out", "%y", *arguments)
    return f"{text} pto.tstore ins(%{tile} : {kind}) outs({view})\n"


def product(arch):
    """%acc = %mat times the identity."""
    left = f"!pto.tile_buf<left, 32x32xf32, {NZ if arch == 'a5' else 'slayout=row_major'}>"
    return f"""
      {load("eye", MAT, "%identity", (SIZE, SIZE), "%c0, %c0")}
      %left = pto.alloc_tile : {left}
      %right = pto.alloc_tile : {RIGHT}
      %acc = pto.alloc_tile : {ACC}
      pto.tmov ins(%mat : {MAT}) outs(%left : {left})
      pto.tmov ins(%eye : {MAT}) outs(%right : {RIGHT})
      pto.tmatmul ins(%left, %right : {left}, {RIGHT}) outs(%acc : {ACC})
    """


def group(arch, cube, vector, *, mask=1, slots=2, more="", reserved=None, dtype="f32", rounds=(ROUNDS, ROUNDS)):
    """Two functions with one queue. Each runs its ops once a round, for the rows of x and y from %row on."""
    text = ""
    for kind, peer, body, count in (("cube", "vector", cube, rounds[0]), ("vector", "cube", vector, rounds[1])):
        buffers, operands = "", ["gm_slot_buffer = %ring : !pto.ptr<f32>"] * (arch == "a3")
        for way, bit, owner, space in (("c2v", 1, "vector", "vec"), ("v2c", 2, "cube", "mat")):
            if mask & bit:
                own = f"size = {reserved or 4096 * slots}, location = #pto.address_space<{space}>, auto = true"
                op, rest = ("reserve", own) if kind == owner else ("import_reserved", f"peer_func = @{peer}")
                buffers += f'%{way} = pto.{op}_buffer {{name = "{way}", {rest}}} -> i32\n'
                operands.append(f"{way}_consumer_buf = %{way} : i32")
        text += f"""
          func.func @{kind}(%x: !pto.ptr<f32>, %y: !pto.ptr<{dtype}>, %identity: !pto.ptr<f32>, %ring: !pto.ptr<f32>)
              attributes {{pto.kernel_kind = #pto.kernel_kind<{kind}>}} {{
            %c0 = arith.constant 0 : index
            %c1 = arith.constant 1 : index
            %size = arith.constant {SIZE} : index
            %height = arith.constant {ROUNDS * SIZE} : index
            %end = arith.constant {count * SIZE} : index
            {buffers}
            pto.ai{kind[0]}_initialize_pipe {{dir_mask = {mask}, slot_size = 4096, slot_num = {slots}{more}}}
                ({", ".join(operands)})
            scf.for %row = %c0 to %end step %size {{
              {body}
            }}
            return
          }}"""
    return text


def halves(split):
    """The ops that find a vector core's corner, its shape, and that corner."""
    if not split:
        return "", (SIZE, SIZE), "%row, %c0"
    text = """
      %core = pto.get_subblock_idx
      %half = arith.index_cast %core : i64 to index
      %c16 = arith.constant 16 : index
      %shift = arith.muli %half, %c16 : index
      %lower = arith.addi %row, %shift : index
    """
    return (text, (16, SIZE), "%lower, %c0") if split == 1 else (text, (SIZE, 16), "%row, %shift")


def vec(shape, more="", dtype="f32"):
    return f"!pto.tile_buf<vec, {shape[0]}x{shape[1]}x{dtype}{more}>"


def cube_sends(arch, split):
    return load("mat", MAT, "%x") + product(arch) + f"pto.tpush_to_aiv(%acc : {ACC}) {{split = {split}}}\n"


def vector_stores(split, dtype="f32", frees_first=False):
    text, shape, at = halves(split)
    kind, free = vec(shape, dtype=dtype), f"pto.tfree_from_aic {{split = {split}}}\n"
    steps = [store("got", kind, shape, at, dtype), free]
    return f"{text} %got = pto.tpop_from_aic {{split = {split}}} -> {kind}\n" + "".join(
        steps[:: -1 if frees_first else 1]
    )


def vector_pushes(arch, split, shape):
    """a5 wants the tile in boxes."""
    if arch == "a3":
        return f"pto.tpush_to_aic(%sent : {vec(shape)}) {{split = {split}}}\n"
    boxed = vec(shape, f", {NZ}")
    return f"""
      %boxed = pto.alloc_tile : {boxed}
      pto.tmov ins(%sent : {vec(shape)}) outs(%boxed : {boxed})
      pto.tpush_to_aic(%boxed : {boxed}) {{split = {split}}}
    """


def cube_stores(arch, split):
    pop, free = f"%mat = pto.tpop_from_aiv {{split = {split}}} -> {MAT}\n", f"pto.tfree_from_aiv {{split = {split}}}\n"
    return pop + product(arch) + free + store("acc", ACC)


def arguments(dtype=np.float32):
    return X, np.zeros(X.shape, dtype), np.eye(SIZE, dtype=np.float32), np.zeros(16 * SIZE * SIZE, np.float32)


def run(text, arch, dtype=np.float32):
    """Gives y and the ring."""
    _, y, _, ring = given = arguments(dtype)
    assert run_text(text, *given, arch=arch, insert_sync=True, settings=Settings(races=True)) == []
    return y, ring.reshape(-1, SIZE, SIZE)


@ARCHES
def test_the_sample_matches_numpy(arch):
    a, b = np.random.default_rng(0).integers(-4, 5, (2, 64, 64)).astype(np.float16)
    text, y = (Path(__file__).parents[3] / "samples/cube_vector.pto").read_text(), np.zeros((64, 64), np.float32)
    assert run_text(text, a, b, y, None, arch=arch, insert_sync=True, settings=Settings(races=True)) == []
    np.testing.assert_array_equal(y, np.maximum(a.astype(int) @ b.astype(int), 0))


@ARCHES
@pytest.mark.parametrize(("split", "slots"), [(0, 1), (1, 2), (2, 4)])
def test_more_tiles_than_slots_reach_the_vector_cores(arch, split, slots):
    y, ring = run(group(arch, cube_sends(arch, split), vector_stores(split), slots=slots), arch)
    np.testing.assert_array_equal(y, X)
    np.testing.assert_array_equal(ring[(ROUNDS - 1) % slots], X[-SIZE:] * (arch == "a3"))


@ARCHES
@pytest.mark.parametrize("split", [0, 1, 2])
def test_halves_reach_the_cube_core_as_one_tile(arch, split):
    text, shape, at = halves(split)
    vector = text + load("sent", vec(shape), "%x", shape, at) + vector_pushes(arch, split, shape)
    np.testing.assert_array_equal(run(group(arch, cube_stores(arch, split), vector, mask=2), arch)[0], X)


@ARCHES
def test_one_queue_runs_both_ways(arch):
    kind = vec(shape := (16, SIZE))
    vector = f"""
      %got = pto.tpop_from_aic {{split = 1}} -> {kind}
      %sent = pto.alloc_tile : {kind}
      pto.tadd ins(%got, %got : {kind}, {kind}) outs(%sent : {kind})
      pto.tfree_from_aic {{split = 1}}
      {vector_pushes(arch, 1, shape)}"""
    cube = f"scf.for %once = %c0 to %c1 step %c1 {{ {cube_sends(arch, 1)} }}\n" + cube_stores(arch, 1)
    y, ring = run(group(arch, cube, vector, mask=3), arch)
    np.testing.assert_array_equal(y, 2 * X)
    if arch == "a3":
        np.testing.assert_array_equal(ring[[0, 2]], [X[-SIZE:], 2 * X[-SIZE:]])


@pytest.mark.parametrize("split", [3, 4])
def test_of_an_odd_number_the_first_vector_core_gets_more(split):
    odd = ACC.replace("f32,", "f32, valid=?x?,")
    sizes = ("%c31, %size", "%mine, %size") if split == 3 else ("%size, %c31", "%size, %mine")
    cube = cube_sends("a3", split).replace(ACC, odd)
    cube = cube.replace("%acc = pto.alloc_tile", "%acc = pto.alloc_tile valid_row = %size valid_col = %size")
    cube = cube.replace(
        "pto.tpush", f"%c31 = arith.constant 31 : index\n pto.set_validshape %acc, {sizes[0]} : {odd}\n pto.tpush"
    )
    text, shape, at = halves(split - 2)
    popped, whole = vec(shape, ", valid=?x?"), "!pto.tensor_view<?x?xf32>"
    vector = f"""{text}
      %mine = arith.subi %c16, %half : index
      %got = pto.tpop_from_aic({sizes[1]}) {{split = {split}}} -> {popped}
      %all = pto.make_tensor_view %y, shape = [%height, %size], strides = [%size, %c1] : {whole}
      %out = pto.partition_view %all, offsets = [{at}], sizes = [{sizes[1]}]
          : {whole} -> !pto.partition_tensor_view<?x?xf32>
      pto.tstore ins(%got : {popped}) outs(%out : !pto.partition_tensor_view<?x?xf32>)
      pto.tfree_from_aic {{split = {split}}}"""
    wanted = X.reshape(-1, SIZE, SIZE).copy()
    wanted[np.s_[:, -1] if split == 3 else np.s_[..., -1]] = 0
    slot = f"%slot = pto.make_tensor_view %ring, shape = [%size, %size], strides = [%size, %c1] : {whole}\n"
    kernel = group("a3", cube, vector).replace(
        "gm_slot_buffer = %ring : !pto.ptr<f32>", f"gm_slot_tensor = %slot : {whole}"
    )
    np.testing.assert_array_equal(run(kernel.replace("%end =", slot + "%end ="), "a3")[0], wanted.reshape(X.shape))


@ARCHES
@pytest.mark.parametrize(
    ("quant", "relu", "dtype", "wanted"),
    [
        ("f32_f16", "normal_relu", "f16", np.maximum(X, 0).astype(np.float16)),
        ("qf322b8_pre_scalar", "no_relu", "si8", np.clip(2 * X, -128, 127).astype(np.int8)),
        ("qf322b8_pre_scalar", "no_relu", "ui8", np.clip(2 * X, 0, 255).astype(np.uint8)),
    ],
)
def test_a_push_applies_its_queues_epilogue(arch, quant, relu, dtype, wanted):
    epilogue = f"#pto.acc_push_epilogue<layout = nz2nd, quant = {quant}, relu = {relu}>"
    scale = "%two = arith.constant 2.0 : f32\n pto.set_quant_scalar(%two : f32) {id = 0}\n" * ("scalar" in quant)
    more = f", nosplit = true, acc_push_epilogue = {epilogue}"
    text = group(arch, scale + cube_sends(arch, 0), vector_stores(0, dtype), more=more, dtype=dtype)
    np.testing.assert_array_equal(run(text, arch, wanted.dtype)[0], wanted)


def test_a_push_scales_each_column_by_a_tile():
    staged, scales = (f"!pto.tile_buf<{space}, 1x32xi64>" for space in ("mat", "scaling"))
    cube = f"""
      %words = pto.castptr %ring : !pto.ptr<f32> -> !pto.ptr<i64>
      {load("staged", staged, "%words", (1, SIZE), "%size, %c0", "i64")}
      %scales = pto.alloc_tile : {scales}
      pto.tmov ins(%staged : {staged}) outs(%scales : {scales})
      pto.set_quant_vector(%scales : {scales}) {{id = 0}}
    """
    epilogue = "#pto.acc_push_epilogue<layout = nz2nd, quant = qf322b8_pre_vec, relu = no_relu>"
    more = f", nosplit = true, acc_push_epilogue = {epilogue}"
    text = group("a3", cube + cube_sends("a3", 0), vector_stores(0, "si8"), more=more, dtype="si8")
    x, y, identity, ring = arguments(np.int8)
    factors = np.arange(SIZE, dtype=np.float32) % 3
    ring.view(np.int64)[SIZE * SIZE :][:SIZE] = factors.view(np.int32).astype(np.int64) | 1 << 46
    run_text(text, x, y, identity, ring, insert_sync=True)
    np.testing.assert_array_equal(y, np.clip(X * factors, -128, 127))


@ARCHES
def test_a_slot_is_spoilt_by_its_tfree_only_if_the_tile_lies_in_it(arch):
    given = arguments()
    warnings = run_text(group(arch, cube_sends(arch, 1), vector_stores(1, frees_first=True)), *given, arch=arch)
    assert np.array_equal(given[1], X) == (arch == "a3") == (not warnings)


def test_slots_that_outgrow_their_buffer_land_on_other_tiles():
    text, shape, at = halves(1)
    kind = vec(shape)
    vector = f"""{text} {load("own", kind, "%y", shape, at)}
      %got = pto.tpop_from_aic {{split = 1}} -> {kind}
      {store("got", kind, shape, at)}
      pto.tfree_from_aic {{split = 1}}"""
    for reserved, is_right in ((8192, True), (4096, False)):
        # The planner puts the buffer after the tile, so the buffer is placed by hand.
        kernel = group("a5", cube_sends("a5", 1), vector, reserved=reserved)
        kernel = kernel.replace("auto = true", "auto = false, base = 0")
        kernel = kernel.replace(
            "%own = pto.alloc_tile", f"%at = arith.constant {reserved} : i64\n %own = pto.alloc_tile addr = %at"
        )
        given = arguments()
        run_text(kernel, *given, arch="a5", level="level2", fixed_addresses=True)
        assert np.array_equal(given[1], X) == is_right


@ARCHES
def test_too_few_pops_or_pushes_are_a_deadlock(arch):
    def error(rounds):
        return run_error(group(arch, cube_sends(arch, 1), vector_stores(1), rounds=rounds), *arguments(), arch=arch)

    assert "'pto.tpush' op is in a deadlock: cube core of block 0 waits for a free slot" in error((5, 2)).message
    assert "'pto.tpop' op is in a deadlock: vector core 0 of block 0 waits for entry 2" in error((2, 3)).message


def test_on_a3_a_producer_waits_for_its_consumer_before_it_returns():
    error = run_error(group("a3", cube_sends("a3", 1), vector_stores(1), rounds=(2, 1)), *arguments())
    assert "before it closes this queue" in error.message


def test_on_a5_an_unsplit_queue_misses_the_second_vector_core():
    vector = halves(1)[0] + vector_stores(0).replace("[%row,", "[%lower,")
    error = run_error(group("a5", cube_sends("a5", 0), vector, rounds=(1, 1)), *arguments(), arch="a5")
    assert "vector core 1" in error.message and "reaches only vector core 0" in error.message


def test_on_a5_a_pop_holds_back_only_the_vector_pipe():
    barriers = (
        cube_sends("a5", 1)
        .replace("pto.t", "pto.barrier <PIPE_ALL>\n pto.t")
        .replace("!pto.barrier <PIPE_ALL>\n ", "!")
    )
    kernel = group("a5", barriers + "pto.barrier <PIPE_ALL>", vector_stores(1), rounds=(1, 1))
    error = run_error(kernel, *arguments(), arch="a5", settings=Settings(races=True))
    assert "'pto.tstore' op has a read-after-write race" in error.message and "pto.tpush" in error.message


def test_a_free_needs_a_pop():
    vector = vector_stores(1) + "pto.tfree_from_aic {split = 1}"
    assert (
        "none has been popped" in run_error(group("a5", cube_sends("a5", 1), vector), *arguments(), arch="a5").message
    )


@ARCHES
def test_a_queue_of_views_lends_its_slots(arch):
    def entry(name, rows):
        view, cut = f"!pto.tensor_view<{rows}x32xf32>", f"!pto.partition_tensor_view<{rows}x32xf32>"
        sizes = f"[%c{rows}, %size]"
        slot = f"%c{rows} = arith.constant {rows} : index\n"
        slot += f"%slot = pto.make_tensor_view %ring, shape = {sizes}, strides = [%size, %c1] : {view}\n"
        return (
            view,
            cut,
            slot,
            f"%cut = pto.partition_view %{name}, offsets = [%c0, %c0], sizes = {sizes} : {view} -> {cut}",
        )

    view, cut, cube_slot, cutting = entry("lent", 32)
    cube = f"""{load("mat", MAT, "%x")} {product(arch)}
      %lent = pto.talloc_to_aiv {{split = 1}} -> {view}
      {cutting}
      pto.tstore ins(%acc : {ACC}) outs(%cut : {cut})
      pto.tpush_to_aiv(%lent : {view}) {{split = 1}}"""
    (half_view, cut, vector_slot, cutting), (text, shape, at) = entry("lent", 16), halves(1)
    vector = f"""{text.replace("%c16 = arith.constant 16 : index", "")}
      %lent = pto.tpop_from_aic {{split = 1}} -> {half_view}
      {cutting}
      %got = pto.alloc_tile : {vec(shape)}
      pto.tload ins(%cut : {cut}) outs(%got : {vec(shape)})
      pto.tfree_from_aic(%lent : {half_view}) {{split = 1}}
      {store("got", vec(shape), shape, at)}"""
    kernel = group("a5", cube, vector, mask=0).replace("dir_mask = 0", "dir_mask = 1")
    for op, slot, kind in (("pto.aic_init", cube_slot, view), ("pto.aiv_init", vector_slot, half_view)):
        kernel = kernel.replace(op, slot + op).replace(" ()", f" (gm_slot_tensor = %slot : {kind})", 1)
    y, ring = run(kernel, arch)
    np.testing.assert_array_equal(y, X)
    np.testing.assert_array_equal(ring[1], X[-2 * SIZE : -SIZE])
