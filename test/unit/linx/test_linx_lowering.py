"""Kernels compiled for Linx give NumPy's results in the simulator, within the queues and the pool."""

import random
import re
from pathlib import Path

import numpy as np
import pytest

from ptoas.dialects.diagnostics import CompileError
from ptoas.linx.compiled import assembled
from ptoas.lowering.linx import compile as steps
from ptoas.options import LinxOptions, Options
from ptoas.pipeline import Compilation
from ptoas.sim.launch import Settings
from ptoas.sim.linx.launch import run_listing
from ptoas.text.source import Source

MATMUL = (Path(__file__).parents[3] / "samples/linx/matmul.pto").read_text()
LOAD = 0x08011181


def compilation(text, **linx):
    return Compilation(Source("k.pto", text), Options(arch="a5", backend="linx", linx=LinxOptions(**linx)))


def listing_of(text, **linx):
    compiled = compilation(text, **linx)
    return compiled.linx_listing(compiled.lower())


def run(text, *arguments, **linx):
    return run_listing(listing_of(text, **linx), None, arguments, Settings())


def check_product(text, size, **linx):
    a, b = np.random.default_rng(0).integers(-4, 5, (2, size, size)).astype(np.float32)
    usage = run(text, a, b, c := np.zeros_like(a), **linx)
    assert np.array_equal(c, a @ b)
    return usage


@pytest.mark.parametrize(
    ("release", "expected"),
    [
        ("0.58.7", [LOAD, 0x00049813, LOAD, 0x00149813, 0x08031181, 0x04001E13, 0x04101E13, 0x000B6E13]),
        ("0.58.1", [LOAD, 0x00009E13, LOAD, 0x00109E13, 0x08031181, 0x00079013, 0x00179013, 0x000FEC13]),
    ],
)
def test_the_four_pe_product_has_the_reference_words(release, expected):
    words = assembled(listing_of(MATMUL, release=release, pes=4)).words()
    kinds = ("TileStart", "SharedTile", "LocalTiles")
    assert [word.bits for word in words if type(word.instruction).__name__ in kinds][:8] == expected
    check_product(MATMUL, 256, release=release, pes=4)


def test_one_pe_multiplies_in_strips():
    check_product(MATMUL, 256)


def test_last_uses_keep_a_long_product_within_the_pool():
    short, long = (MATMUL.replace("256", size) for size in ("256", "1024"))
    short, long = (re.sub(r"(?<![a-z\d])64|(?<=x)64", "128", text) for text in (short, long))
    peaks = [str(check_product(text, size, pes=4)).partition("peak")[2] for text, size in ((short, 256), (long, 1024))]
    assert peaks[0] == peaks[1] != ""
    with pytest.raises(CompileError, match="pool"):
        check_product(long, 1024, pes=4, marks_last_uses=False)


def kernel(count, rows, body):
    """Loads `count` tiles, runs `body`, and stores them back."""
    parts = "".join(
        f"%r{n} = arith.constant {n * rows} : index\n%t{n} = pto.alloc_tile : !t\n"
        f"%p{n} = pto.partition_view %v, offsets = [%r{n}, %c0], sizes = [%rows, %cols] : !v -> !p\n"
        f"pto.tload ins(%p{n} : !p) outs(%t{n} : !t)\n"
        for n in range(count)
    )
    stores = "".join(f"pto.tstore ins(%t{n} : !t) outs(%p{n} : !p)\n" for n in range(count))
    sizes = {"c0": 0, "c1": 1, "rows": rows, "cols": 64, "all": count * rows}
    constants = "".join(f"%{name} = arith.constant {size} : index\n" for name, size in sizes.items())
    return f"""!t = !pto.tile_buf<vec, {rows}x64xi32>
    !v = !pto.tensor_view<?x?xi32>
    !p = !pto.partition_tensor_view<{rows}x64xi32>
    func.func @k(%x: !pto.ptr<i32>, %n: index) {{
    {constants}%v = pto.make_tensor_view %x, shape = [%all, %cols], strides = [%cols, %c1] : !v
    {parts}{body}\n{stores}return }}"""


def random_body(rng, count, depth):
    """Its text, and a function that does the same to an array of tiles."""
    texts, actions = [], []
    for _ in range(rng.randint(2, 7)):
        (a, b, c), name, kind = rng.choices(range(count), k=3), rng.getrandbits(40), rng.randrange(6 if depth else 4)
        if kind < 3:
            texts.append(f"pto.tsub ins(%t{a}, %t{b} : !t, !t) outs(%t{c} : !t)")
            actions.append(lambda x, n, a=a, b=b, c=c: np.subtract(x[a], x[b], out=x[c]))
        elif kind == 3:
            texts.append(f"pto.tmov ins(%t{a} : !t) outs(%t{c} : !t)")
            actions.append(lambda x, n, a=a, c=c: np.copyto(x[c], x[a]))
        elif kind == 4:
            text, act = random_body(rng, count, depth - 1)
            texts.append(f"scf.for %i{name} = %c0 to %n step %c1 {{\n{text}\n}}")
            actions.append(lambda x, n, act=act: [act(x, n) for _ in range(n)])
        else:
            (one, first), (other, second) = (random_body(rng, count, depth - 1) for _ in range(2))
            texts.append(
                f"%b{name} = arith.cmpi sgt, %n, %c1 : index\nscf.if %b{name} {{\n{one}\n}} else {{\n{other}\n}}"
            )
            actions.append(lambda x, n, first=first, second=second: (first if n > 1 else second)(x, n))
    return "\n".join(texts), lambda x, n: [act(x, n) for act in actions]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("count", "rows"), [(3, 1), (20, 1), (40, 1), (6, 256), (9, 128)])
def test_random_control_flow_keeps_every_tile(count, rows, seed):
    body, act = random_body(random.Random(seed * 100 + count), count, 2)
    listing = listing_of(kernel(count, rows, body))
    for trips in (0, 2):
        tiles = np.random.default_rng(seed).integers(-99, 99, (count, rows, 64), np.int32)
        act(expected := tiles.copy(), trips)
        run_listing(listing, None, [tiles, trips], Settings())
        assert np.array_equal(tiles, expected)


@pytest.mark.parametrize(("trips", "sums"), [(0, (2, 1)), (3, (34, 21))])
def test_a_while_loop_carries_tiles_through_both_regions(trips, sums):
    body = """%end = scf.while (%i = %c0) : (index) -> index {
      pto.tadd ins(%t0, %t1 : !t, !t) outs(%t0 : !t)
      %more = arith.cmpi slt, %i, %n : index
      scf.condition(%more) %i : index
    } do { ^bb0(%j: index):
      pto.tadd ins(%t0, %t1 : !t, !t) outs(%t1 : !t)
      %next = arith.addi %j, %c1 : index
      scf.yield %next : index
    }"""
    run(kernel(2, 1, body), tiles := np.ones((2, 64), np.int32), trips)
    assert tiles.tolist() == [[each] * 64 for each in sums]


def test_a_spill_is_remarked_on():
    (compiled := compilation(kernel(5, 256, ""))).run()
    assert any(each.severity == "remark" and "spilled" in each.message for each in compiled.diagnostics)


def test_the_replay_refuses_a_mark_that_is_too_early(monkeypatch):
    def mark_all(program):
        for step in program.steps():
            step.last_uses = frozenset(step.tiles)

    monkeypatch.setattr(steps, "mark_last_uses", mark_all)
    with pytest.raises(CompileError, match="wrong or freed tile"):
        listing_of(kernel(2, 1, "pto.tneg ins(%t0 : !t) outs(%t1 : !t)"))


def negation(source, operands):
    lines = ["BSTART.TEPL TNEG, S32", "C.B.DIMI 64, ->lb0", "C.B.DIMI 1, ->lb1", "C.B.DIMI 64, ->lb2"]
    text = "\\n".join([*lines, f"B.IOT {source}, mask=1000, last, ->%1<%Z1>"])
    return kernel(2, 1, f'linx.asm "{text}" ins({operands} : !t) outs(%t1 : !t)')


def test_inline_assembly_runs():
    run(negation("%R0", "%t1"), tiles := np.ones((2, 64), np.int32), 0)
    assert tiles[:, 0].tolist() == [1, -1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (negation("%K0", "%t0"), "read again"),
        (negation("%K0", "%t1"), "no pure input"),
        (negation("%R0", "%t0"), "also the output"),
        (negation("%S0", "%t0"), "is Local"),
        (kernel(2, 1, "pto.tpartadd ins(%t0, %t1 : !t, !t) outs(%t1 : !t)"), "not supported by the Linx"),
    ],
    ids=range(5),
)
def test_refusals_are_located(text, message):
    with pytest.raises(CompileError, match=message) as raised:
        listing_of(text)
    assert raised.value.diagnostic.position


@pytest.mark.parametrize(("modifier", "printed"), [("S", "B.IOS S0.reuse, mask=1000"), ("K", "B.IOS S0, mask=1000")])
def test_inline_assembly_frees_a_shared_tile_only_if_asked(modifier, printed):
    text = rf"BSTART.TLSU TSTORE, FP32\nB.IOS %{modifier}0, mask=1000\nB.IOR [%1],[]"
    store = f'linx.asm "{text}" ins(%a_block, %c : !left, !pto.ptr<f32>)\n'
    source = MATMUL.replace("      }\n      %c_part", f"{store}      }}\n      %c_part")
    assert printed in listing_of(source, pes=4).text


def test_a_dynamic_valid_shape_may_be_empty():
    text = kernel(2, 4, "pto.tneg ins(%t0 : !t) outs(%t1 : !t)").replace("4x64xi32>", "4x64xi32, valid=?x64>", 1)
    listing = listing_of(text.replace("alloc_tile :", "alloc_tile valid_row = %n :"))
    for rows in (0, 3):
        run_listing(listing, None, [tiles := np.ones((2, 4, 64), np.int32), rows], Settings())
        assert tiles[1, :, 0].tolist() == [-1] * rows + [1] * (4 - rows)


def test_more_scalars_than_registers():
    count = 30
    parameters = "".join(f", %s{n}: i32" for n in range(count))
    additions = "".join(f"pto.tadds ins(%t0, %s{n} : !t, i32) outs(%t0 : !t)\n" for n in range(count))
    text = kernel(1, 1, additions).replace("%n: index", f"%n: index{parameters}")
    run(text, tiles := np.zeros(64, np.int32), 0, *(n * n - 9 for n in range(count)))
    assert (tiles == sum(n * n - 9 for n in range(count))).all()


@pytest.mark.parametrize("rows", [0, 3, 4])
@pytest.mark.parametrize("op", ["tload ins(%q : !q) outs(%t1 : !t)", "tstore ins(%t1 : !t) outs(%q : !q)"])
def test_a_transfer_moves_only_the_rows_that_its_view_has_at_run_time(op, rows):
    view = "%q = pto.partition_view %v, offsets = [%c0, %c0], sizes = [%n, %cols] : !v -> !q"
    text = kernel(2, 4, f"{view}\npto.{op}\npto.tload ins(%p0 : !p) outs(%t0 : !t)")
    tiles = np.arange(512, dtype=np.int32).reshape(2, 4, 64)
    expected, written = tiles.copy(), int("tload" in op)
    expected[written, :rows] = tiles[1 - written, :rows]
    run(text.replace("!q", "!pto.partition_tensor_view<?x?xi32>"), tiles, rows)
    assert np.array_equal(tiles, expected)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("B.IOT %0, mask=1000, last, ->t<256B>", "writes t,"),
        ("B.IOS mask=1000, ->S3<256B>", "writes S3"),
        ("B.IOT t#1, mask=1000, last", "names t#1"),
        ("B.IOS S0, mask=1000", "names S0"),
        ("addi zero, 0, ->a1", "writes a1"),
        ("addi zero, 0, ->%1", "writes %1"),
        ("B.IOR [zero],[%1]", "writes %1"),
        ("B.IOR [a0],[]", "names a0"),
        ("C.BSTART.STD RET", "branches"),
    ],
)
def test_inline_assembly_reaches_registers_only_through_operands(line, message):
    with pytest.raises(CompileError, match=message):
        listing_of(kernel(1, 1, f'linx.asm "{line}" ins(%t0, %n : !t, index)'))


def test_inline_assembly_gives_its_output_the_true_size():
    with pytest.raises(CompileError, match="256B output the size 4KB"):
        listing_of(negation("%R0", "%t1").replace("%Z1", "4KB"))


@pytest.mark.parametrize(
    ("text", "linx", "message"),
    [
        (MATMUL.replace("64", "32"), {"pes": 4}, "64 or 128 valid rows.*not 32"),
        (MATMUL.replace("128", "256"), {"pes": 4, "release": "0.58.1"}, "64x256xf32 tile that Linx cannot hold"),
        (MATMUL, {"release": "0.58.1"}, "for a 64x128 mat tile"),
    ],
    ids=range(3),
)
def test_a_product_is_refused_at_its_tile(text, linx, message):
    with pytest.raises(CompileError, match=f"'pto.alloc_tile' op .*{message}"):
        listing_of(text, **linx)


@pytest.mark.parametrize(("number", "quotient"), [(0, 0), (14, 2), (15, 3), (-1, 613566757)])
def test_an_unsigned_quotient_is_rounded_up(number, quotient):
    body = """%a = arith.index_cast %n : index to i32
    %b = arith.constant 7 : i32
    %q = arith.ceildivui %a, %b : i32
    pto.texpands ins(%q : i32) outs(%t0 : !t)"""
    run(kernel(1, 1, body), tiles := np.ones(64, np.int32), number)
    assert (tiles == quotient).all()


def remarks_on(text):
    (compiled := compilation(text)).run()
    return "\n".join(each.message for each in compiled.diagnostics if each.severity == "remark")


def test_a_tile_that_a_path_leaves_unread_is_freed():
    body = """%spare = pto.alloc_tile : !t
    scf.for %i = %c0 to %n step %c1 {
      pto.tneg ins(%t0 : !t) outs(%spare : !t)
      %is_second = arith.cmpi eq, %i, %c1 : index
      scf.if %is_second { pto.tadd ins(%spare, %spare : !t, !t) outs(%t0 : !t) }
    }"""
    text = kernel(1, 64, body)
    assert "the 16KB tile of %spare has no last reader" in remarks_on(text)
    assert re.search(r"TSTORE, S32\s+C.B.DIMI 1, ->lb0\s+C.B.DIMI 1, ->lb1", listing_of(text).text)
    run(text, tiles := np.ones((64, 64), np.int32), 40)
    assert (tiles == -2).all()


def test_a_spill_for_inline_assembly_says_so():
    text = (
        negation("%R0", "%t1").replace("1x64", "64x64").replace("linx.asm", "scf.for %i = %c0 to %n step %c1 {linx.asm")
    )
    text = text.replace("outs(%t1 : !t)\npto.tstore", "outs(%t1 : !t)}\npto.tstore").replace(
        "%rows = arith.constant 1 ", "%rows = arith.constant 64 "
    )
    assert "inline assembly keeps the value" in remarks_on(
        text.replace("%all = arith.constant 2 ", "%all = arith.constant 128 ")
    )
