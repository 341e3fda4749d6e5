"""The simulator, on hand-written blocks."""

import numpy as np
import pytest

from ptoas.dialects.diagnostics import CompileError
from ptoas.dialects.linx.operations import tile_operations
from ptoas.dialects.linx.releases import RELEASES
from ptoas.linx.assembler import assemble
from ptoas.linx.disassembler import read_words
from ptoas.sim.launch import Settings
from ptoas.sim.linx.launch import run_program
from ptoas.sim.linx.machine import Machine

OLD, MIDDLE, NEW = RELEASES.values()
FPATR = "B.FPATR 0, 0, 0, 0, 0, 0, 0, 0, 0"


def run(text, *arguments, release=NEW, blocks=1):
    """In `text`, a bar ends a line too."""
    return run_program(assemble(text.replace("|", "\n"), release), None, arguments, Settings(blocks))


def dims(*sizes):
    return "|".join(f"B.DIM zero, {size}, ->lb{slot}" for slot, size in enumerate(sizes))


def load(pointer, dtype, rows, columns, into="t<1KB>"):
    return f"BSTART.TLOAD {dtype}|{dims(columns, rows)}|B.IOT mask=1000, last, ->{into}|B.IOR [{pointer},x3],[]\n"


def fill(value="zero", into="t<128B>"):
    return f"BSTART.TEPL TEXPANDS, S32|{dims(1)}|B.IOT mask=1000, last, ->{into}|B.IOR [{value}],[]\n"


def store(tile, pointer="a0", dtype="S32"):
    return f"BSTART.TSTORE {dtype}|B.IOT {tile}, mask=1000, last|B.IOR [{pointer},x3],[]\n"


def failure(text, *arguments, **options):
    with pytest.raises(CompileError) as caught:
        run(text, *arguments, **options)
    return caught.value.diagnostic


@pytest.mark.parametrize("release", [MIDDLE, NEW])
def test_the_public_program_that_doubles_a_number(release):
    units = ["c8011181 {} 00008013 000aee13", "c8019181 {} 000ace13", "c8111181 {} 00008013 00085e13", "0000"]
    machine = Machine(read_words(" ".join(units).replace("{}", "007c 407c 807c"), release, "words"))
    machine.call(0, [0] * 8 + [25])
    for pe in machine.pes:
        slot = machine.space.region(pe.registers["sp"], 4, (), ())
        assert slot.memory.fetch(slot, np.dtype("u4")) == 50


def test_the_public_program_that_accumulates_a_product():
    def load_cells(pointer, layout):
        header = f"B.DATR {layout}, DTYPE_NONE, Null|{dims(1, 1)}"
        return f"BSTART.TLOAD FP32|{header}|B.IOT mask=1111, last, ->t<128B>|B.IOR [{pointer}],[]\n"

    a, b, c, d = (np.array([value], np.float32) for value in (2, 3, 5, 0))
    run(
        f"""{load_cells("a2", "ND2M16")}{load_cells("a0", "ND2M16")}{load_cells("a1", "ND2N8")}
        BSTART.TMATMUL.ACC FP32|{FPATR}|B.IOT t#3, t#2, mask=1111|B.IOT t#1, mask=1111, last, ->t<128B>
        BSTART.TSTORE FP32|B.DATR M162ND, DTYPE_NONE, Null|{dims(1, 1)}|B.IOT t#1, mask=1111, last|B.IOR [a3],[]""",
        *(a, b, c, d),
    )
    assert d.view(np.uint32)[0] == 0x41300000


def test_a_consumed_tile_keeps_its_place():
    out = np.zeros(1, np.int32)
    run(fill("a1") + fill() + store("t#1") + store("t#2"), out, 7)
    assert out[0] == 7


def test_a_read_after_the_last_use_shows_both_lines():
    found = failure(fill() + store("t#1") + store("t#1"), np.zeros(1, np.int32))
    assert found.message == "TSTORE reads t#1 after its last use"
    assert (found.position.line, found.notes[0].position.line) == (8, 6)


@pytest.mark.parametrize(("second", "is_kept"), [("t#1", False), ("t#1.reuse", True)])
def test_a_tile_named_twice_is_freed_only_if_both_are_bare(second, is_kept):
    text = f"{fill()}BSTART.TEPL TADD, S32|{dims(1)}|B.IOT t#1, {second}, mask=1000, last, ->u<128B>\n{fill()}"
    assert run(text).local_peak == 128 * (2 + is_kept)


def test_the_pool_holds_four_of_the_largest_tiles_and_last_use_returns_them():
    out, large = np.zeros(1, np.int32), fill(into="t<64KB>")
    assert run((large + store("t#1")) * 9, out).local_peak == 64 << 10
    found = failure((large + store("t#1.reuse")) * 9, out)
    assert found.message.startswith("TEXPANDS exhausts the Local pool of PE0: it needs 64KB, and 256KB of 256KB")
    assert found.position.line == 4 * 7 + 1


def test_a_tile_that_leaves_the_window_returns_its_bytes():
    assert run(fill(into="t<8KB>") * 40).local_peak == 17 * 8192


def test_the_shared_pool_is_its_own():
    def shared(number):
        return f"BSTART.TLOAD S32|{dims(1)}|B.IOS mask=0001, ->S{number}<128KB>|B.IOR [a0],[]\n"

    out, consume = np.zeros(1, np.int32), "BSTART.TSTORE S32|B.IOS S0, mask=1111|B.IOR [a0],[]\n"
    assert run(shared(0) + shared(1) + shared(1) + consume + shared(2), out)[1:] == (0, 256 << 10)
    assert "exhausts the Shared pool" in failure(shared(0) + shared(1) + shared(2), out).message
    assert "reads S0 after its last use" in failure(shared(0) + consume + consume, out).message


@pytest.mark.parametrize("release", RELEASES.values(), ids=RELEASES)
def test_four_pes_share_a_product(release):
    a, b = (np.random.default_rng(0).integers(-9, 9, shape).astype(np.float32) for shape in ((64, 8), (8, 16)))
    c, item = np.zeros((64, 16), np.float32), 1 if release is OLD else 4
    attributes = "B.FPATR 0, 0, 0, 0, 0, 0, 0" + {OLD: "", MIDDLE: ", 0, 0", NEW: ", 0, 1"}[release]
    usage = run(
        f"""BSTART.SYS FALL|ssrget 0x26, ->x0|C.BSTART.STD FALL|add a2, x0<<10, ->a2
        BSTART.TLOAD FP32|{dims(8, 64)}|B.IOS mask=0001, ->S0<2KB>|B.IOR [a0,a3],[]
        BSTART.TLOAD FP32|{dims(16, 8)}|B.IOS mask=0001, ->S1<512B>|B.IOR [a1,a4],[]
        BSTART.TMATMUL FP32|{attributes}|{dims(16 if release is OLD else 64, 16, 8)}
        B.IOS S0, mask=1111|B.IOS S1, mask=1111|B.IOT mask=1111, last, ->t<1KB>
        BSTART.TSTORE FP32|{"" if release is OLD else "B.DATR M162ND, DTYPE_NONE, Null"}|{dims(16, 16)}
        B.IOT t#1, mask=1111, last|B.IOR [a2,a4],[]""",
        *(a, b, c, 8 * item, 16 * item),
        release=release,
    )
    assert (c == a @ b).all()
    assert usage == (4, 1024, 2560)


def test_a_partial_store_writes_the_quarters_of_its_mask():
    source, out = np.arange(1, 129, dtype=np.int32), np.zeros(128, np.int32)
    text = f"""BSTART.TLOAD S32|{dims(128)}|B.IOS mask=0001, ->S0<512B>|B.IOR [a0],[]
        BSTART.TSTORE.SPART S32|B.IOS S0, mask=0101|B.IOR [a1],[]"""
    run(text, source, out, release=OLD)
    assert (out.reshape(4, 32) == source.reshape(4, 32) * [[0], [1], [0], [1]]).all()


def test_pes_may_loop_for_different_counts_and_blocks_know_their_index():
    out = np.zeros((2, 4), np.int64)
    text = """BSTART.SYS FALL|ssrget 0x26, ->x0
        head: C.BSTART COND, head|addi x1, 1, ->x1|add x2, a2, ->x2|setc.ge x0, x1
        C.BSTART.STD FALL|add a0, a1<<5, ->a0|add a0, x0<<3, ->a0|add x2, a1, ->x2|sdi x2, [a0, 0]"""
    run(text, out, blocks=2)
    assert out.tolist() == [[2, 4, 6, 8], [3, 5, 7, 9]]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("div a1, a2", -3),
        ("rem a1, a2", -1),
        ("divu a1, a2", 2**63 - 4),
        ("remu a1, a2", 1),
        ("mul a1, a2", -14),
        ("srai a1, 1", -4),
        ("srli a1, 60", 15),
        ("slli a1, 63", -(2**63)),
        ("subi a1, 4095", -4102),
        ("lui 0x80000", -(2**31)),
        ("ldi [sp, 1]", 99),
    ],
)
def test_scalar_arithmetic(line, expected):
    out = np.zeros(1, np.int64)
    run(f"C.BSTART.STD FALL|{line}, ->x0|sdi x0, [a0, 0]", out, -7, 2, *[0] * 6, 99)
    assert out[0] == expected


BINARY = {
    **{"ADD": np.add, "SUB": np.subtract, "MUL": np.multiply, "DIV": np.divide, "REM": np.mod},
    **{"MAX": np.maximum, "MIN": np.minimum, "AND": np.bitwise_and, "OR": np.bitwise_or, "XOR": np.bitwise_xor},
    **{"SHL": lambda a, b: a << b % 32, "SHR": lambda a, b: a >> b % 32, "EXPDIF": lambda a, b: np.exp(a - b)},
}
OTHERS = {
    **{"ABS": np.abs, "NOT": np.invert, "NEG": np.negative, "EXP": np.exp, "LOG": np.log, "SQRT": np.sqrt},
    **{"RECIP": np.reciprocal, "RSQRT": lambda a: a**-0.5, "RELU": lambda a: a.clip(0), "CVT": lambda a: a},
    **{"FMA": lambda a, b, c: a * b + c, "EXPANDS": lambda: np.full((4, 8), 3)},
}


def expected_of(name, tiles):
    if name[:3] in ("ROW", "COL"):
        axis = int(name[:3] == "ROW")
        if "EXPAND" not in name:
            return getattr(np, name[3:].lower())(tiles[0], axis=axis, keepdims=True)
        line = np.broadcast_to(tiles[-1].take([0], axis), (4, 8))
        return BINARY[name[9:]](tiles[0], line) if name[9:] else line
    return (BINARY | OTHERS)[name](*tiles) if name in BINARY | OTHERS else BINARY[name[:-1]](tiles[0], 3)


@pytest.mark.parametrize(
    "name",
    [name for name, each in tile_operations().items() if each.unit == "TEPL" and name[1:4] not in ("CMP", "SEL")],
)
def test_each_vector_operation(name):
    count = tile_operations()[name].operands[0].index(">")
    is_bitwise = name.startswith(("TAND", "TOR", "TXOR", "TSH", "TNOT"))
    dtype, held = ("S32", np.int32) if is_bitwise else ("FP32", np.float32)
    tiles = list(np.random.default_rng(1).uniform(-40 if is_bitwise else -4, 40, (3, 4, 8)).astype(held))
    with np.errstate(invalid="ignore"):
        expected = expected_of(name[1:], tiles[:count])
    is_by_row = name.startswith("TROWEXPAND")
    shapes = [(4, 8)] * (count - 1) + [(4, 1) if is_by_row else (1, 8) if name.startswith("TCOLEXPAND") else (4, 8)]
    text = "C.BSTART.STD FALL|addi zero, 32, ->x3\n"
    text += "".join(load(f"a{index}", dtype, *shapes[index]) for index in reversed(range(count)))
    sources = ["", "t#1, ", "t#1, t#2, ", "t#1, t#2, mask=1000|B.IOT t#3, "][count]
    text += f"BSTART.TEPL {name}, {dtype}|{dims(8, 4)}|B.IOT {sources}mask=1000, last, ->u<1KB>|B.IOR [a4],[]\n"
    out = np.zeros((4, 8), np.int32 if "ARG" in name else held)
    run(text + store("u#1", "a3", "S32" if "ARG" in name else dtype), *tiles, out, held(3))
    np.testing.assert_allclose(out[: len(expected), : expected.shape[1]], expected, rtol=0 if is_bitwise else 1e-5)


@pytest.mark.parametrize(
    ("compare", "select", "expected"),
    [
        ("TCMP, S32|B.IOT t#2.reuse, t#1.reuse", "TSEL, S32|B.IOT u#1, t#2, mask=1000|B.IOT t#1", [1, 2, 2, 1]),
        ("TCMPS, S32|B.IOR [a2],[]|B.IOT t#1.reuse", "TSELS, S32|B.IOR [a2],[]|B.IOT u#1, t#1", [3, 3, 2, 1]),
    ],
)
def test_a_comparison_selects(compare, select, expected):
    a, b = np.array([[1, 2, 3, 4], [4, 3, 2, 1]], np.int32)
    tail = f", mask=1000, last, ->u<128B>|{dims(4)}"
    text = f"BSTART.TEPL {compare}{tail}|B.DATR NORM, DTYPE_NONE, Null, LT|BSTART.TEPL {select}{tail}\n"
    run(load("a0", "S32", 1, 4) + load("a1", "S32", 1, 4) + text + store("u#1"), a, b, 3)
    assert a.tolist() == expected


@pytest.mark.parametrize(
    ("mode", "expected"),
    [("", [2, -2, 3, 44]), (", RNE", [2, -2, 4, 44]), (", RNA", [3, -3, 4, 44]), (", RTM, sat", [2, -3, 3, 127])],
)
def test_a_conversion_rounds_as_it_is_told(mode, expected):
    out = np.zeros(4, np.int8)
    text = f"BSTART.TEPL TCVT, FP32|B.DATR NORM, S8, Null{mode}|{dims(4)}|B.IOT t#1, mask=1000, last, ->t<128B>\n"
    run(load("a0", "FP32", 1, 4) + text + store("t#1", "a1", "S8"), np.array([2.5, -2.5, 3.5, 300], np.float32), out)
    assert out.tolist() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (store("t#1"), "reads t#1, which PE0 has not written"),
        (fill() + store("t#1", dtype="FP32"), "reads a tile of S32 as FP32"),
        (load("a0", "S32", 1, 8), "reads out of bounds: bytes 0 to 31 of argument 0"),
        (load("a0", "S32", 1, 3), "needs a power of two"),
        (load("a0", "S32", 16, 4, "t<128B>"), "cannot hold 16x4 elements"),
        (f"{load('a0', 'S32', 1, 4)}BSTART.VEC TABS, S32|{dims(2)}|B.IOT t#1, mask=1000, last, ->t<1KB>", "1x4 in 4"),
        (load("a0", "S32", 17, 1) + "B.DATR ND2M16, DTYPE_NONE, Null", "an M16 tile holds at most 16"),
        (load("a0", "TF32", 1, 1), "which the simulator does not support"),
        (f"BSTART.TLOAD S32|{dims(1)}|B.IOS mask=1111, ->S0<128B>", "one PE alone"),
        (f"{fill()}BSTART.MSCATTER S32|B.IOT t#1, t#1, mask=1000, last", "is not supported"),
        ("BSTART.TPREFETCH S32", "is not supported"),
        ("C.BSTART.STD FALL|div a0, zero, ->a0", "divides by zero"),
        (".globl f|f: C.BSTART.STD FALL", "goes on to 0x2, where none starts"),
    ],
    ids=range(13),
)
def test_faults(text, message):
    assert message in failure(text, np.zeros(4, np.int32)).message
