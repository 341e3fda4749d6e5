"""Each vector op in a kernel, against values worked out element by element."""

import math
import operator

import numpy as np
import pytest
from ml_dtypes import bfloat16

from ptoas.dialects.diagnostics import CompileError
from support.tile_kernels import Vec, plain_elementwise_ops, run_ops

SHAPE, VALID, OLD = (8, 32), (5, 19), 99
SPELLINGS = {np.float32: "f32", np.float16: "f16", bfloat16: "bf16", np.int32: "i32", np.int16: "i16", np.int8: "i8"}


def numbers(seed, dtype=np.float32, shape=SHAPE, choices=(-7, -3, -2, -1, 1, 2, 5, 9)):
    return np.random.default_rng(seed).choice(choices, shape).astype(dtype)


def old(dtype=np.float32, shape=SHAPE):
    return np.full(shape, OLD, dtype)


def line(op, ins, outs="d", scalar=None, inner="", after=""):
    """The input `s` is the scalar, given as its text and its type."""
    before = f"%s = arith.constant {scalar[0]} : {scalar[1]}\n" if scalar else ""
    names, types = ", ".join(f"%{n}" for n in ins), ", ".join(scalar[1] if n == "s" else f"${n}" for n in ins)
    results = f"{', '.join(f'%{n}' for n in outs)} : {', '.join(f'${n}' for n in outs)}"
    return f"{before}pto.{op} ins({names} {inner} : {types}) outs({results}) {after}"


def assert_tile(found, valid, element):
    """The valid region has `element(i, j)`, and the rest is as it was."""
    expected = old(found.dtype, found.shape)
    for i, j in np.ndindex(valid):
        expected[i, j] = element(i, j)
    np.testing.assert_array_equal(found.astype(np.float64), expected.astype(np.float64))


ELEMENTWISE = [
    ("tabs", "a", np.float16, abs),
    ("tneg", "a", np.int16, operator.neg),
    ("texp", "a", np.float16, math.exp),
    ("tlog", "a", np.float32, lambda a: math.log(a) if a > 0 else math.nan),
    ("tsqrt", "a", np.float32, lambda a: math.sqrt(a) if a > 0 else math.nan),
    ("trsqrt", "a", np.float32, lambda a: a**-0.5 if a > 0 else math.nan),
    ("trecip", "a", np.float16, lambda a: 1 / a),
    ("tadd", "ab", bfloat16, operator.add),
    ("tsub", "ab", np.int8, operator.sub),
    ("tmul", "ab", np.float16, operator.mul),
    ("tdiv", "ab", np.int32, lambda a, b: int(a / b)),
    ("tmax", "ab", np.float32, max),
    ("tmin", "ab", np.int16, min),
    ("tadds", "as", np.int32, operator.add),
    ("tsubs", "as", bfloat16, operator.sub),
    ("tmuls", "as", np.float32, operator.mul),
    ("tdivs", "as", np.float32, operator.truediv),
    ("tdivs", "sa", np.int16, lambda a, b: int(a / b)),
    ("tmaxs", "as", np.float16, max),
    ("tmins", "as", np.int8, min),
    ("tnot", "a", np.int8, operator.invert),
    ("tand", "ab", np.int8, operator.and_),
    ("tor", "ab", np.int16, operator.or_),
    ("txor", "ab", np.int32, operator.xor),
    ("tands", "as", np.int32, operator.and_),
    ("tors", "as", np.int8, operator.or_),
    ("txors", "as", np.int16, operator.xor),
    ("tshl", "an", np.int32, operator.lshift),
    ("tshr", "an", np.int8, operator.rshift),
    ("tshls", "as", np.int16, operator.lshift),
    ("tshrs", "as", np.int32, operator.rshift),
    ("taddc", "abn", np.float32, lambda a, b, c: a + b + c),
    ("tsubc", "abn", np.int16, lambda a, b, c: a - b + c),
    ("taddsc", "asb", np.float16, lambda a, b, c: a + b + c),
    ("tsubsc", "asb", np.int32, lambda a, b, c: a - b + c),
    ("taxpy", "as", np.float32, lambda a, b: OLD + a * b),
    ("taddrelu", "ab", np.int16, lambda a, b: max(a + b, 0)),
    ("trelu", "a", np.float16, lambda a: max(a, 0)),
    ("tlrelu", "as", np.float32, lambda a, b: a if a > 0 else a * b),
    ("tprelu", "ab", np.float16, lambda a, b: a if a > 0 else a * b),
    ("tpow", "an", np.int32, operator.pow),
    ("tpows", "as", np.float32, operator.pow),
    ("tfmod", "ab", np.float16, math.fmod),
    ("tfmods", "as", np.int32, math.fmod),
    ("trem", "ab", np.float32, operator.mod),
    ("trems", "as", np.int16, operator.mod),
]


def test_each_elementwise_op_has_a_case():
    assert plain_elementwise_ops() - {case[0] for case in ELEMENTWISE} == set()


@pytest.mark.parametrize(("op", "ins", "dtype", "function"), ELEMENTWISE, ids=[case[0] for case in ELEMENTWISE])
def test_elementwise(op, ins, dtype, function):
    data = {"a": numbers(1, dtype), "b": numbers(2, dtype), "n": numbers(3, dtype, choices=range(5)), "d": old(dtype)}
    number = int if np.issubdtype(dtype, np.integer) else float
    tiles = {name: Vec(data[name], VALID) for name in data if name in f"{ins}d"}
    body = line(op, ins, scalar=(number(3), SPELLINGS[dtype]))
    found = run_ops(body, arch="a3" if op == "taddrelu" else "a5", **tiles)["d"]
    assert_tile(found, VALID, lambda i, j: function(*(3 if n == "s" else number(data[n][i, j]) for n in ins)))


def row(values, dtype=np.float32):
    return np.resize(np.array(values, dtype), (1, 32))


def test_a_sum_of_three_terms_is_rounded_twice():
    tiles = {"a": row(2048, np.float16), "b": row(1, np.float16), "d": row(0, np.float16)}
    assert run_ops(line("taddc", "abb"), **tiles)["d"][0, 0] == 2048


def test_axpy_multiplies_halves_in_the_precision_of_dst():
    tiles = {"a": row(2047, np.float16), "d": row(0.5)}
    assert run_ops(line("taxpy", "as", scalar=(2047.0, "f16")), **tiles)["d"][0, 0] == 2047 * 2047 + 0.5


def test_a_signless_scalar_takes_the_signedness_of_the_tile():
    tiles = {"a": row(7, np.uint16), "d": row(0, np.uint16)}
    assert run_ops(line("tmaxs", "as", scalar=(-2, "i16")), **tiles)["d"][0, 0] == 65534


@pytest.mark.parametrize(("arch", "factor"), [("a3", float(np.float32(1 / 3))), ("a5", 1 / 3)])
def test_only_a3_divides_in_place_by_multiplying(arch, factor):
    found = run_ops(line("tdivs", "ds", scalar=(3.0, "f32")), arch=arch, d=row(5))["d"]
    assert found[0, 0] == np.float32(5 * factor)


@pytest.mark.parametrize(("op", "precision"), [("tfmod", "fmod_precision"), ("trem", "rem_precision")])
def test_high_precision_makes_a_remainder_exact(op, precision):
    tiles = {"a": row(1e9), "b": row(7), "d": row(0)}
    # In f32 the quotient is 142857136, and 7 times that is 999999936.
    assert run_ops(line(op, "ab"), **tiles)["d"][0, 0] == 64
    exact = line(op, "ab", after=f"{{precisionType = #pto<{precision} high_precision>}}")
    assert run_ops(exact, **tiles)["d"][0, 0] == 10**9 % 7


def test_a3_rounds_the_sources_of_an_integer_remainder():
    tiles, said = {"a": row([2**24 + 1, -7], np.int32), "t": row(0, np.int32), "d": row(0, np.int32)}, []
    found = run_ops(line("trems", "ast", scalar=(10, "i32")), arch="a3", warnings=said, **tiles)
    assert (found["a"][0, :2].tolist(), found["d"][0, :2].tolist()) == ([2**24, -7], [6, 3])
    assert "beyond 2^24" in said[0]


@pytest.mark.parametrize(
    ("op", "second", "warning"),
    [("tdiv", 0, "divides an integer by zero"), ("trem", 0, "by zero"), ("tshl", 32, "shifts 32-bit elements by 32")],
)
def test_undefined_integer_results_are_warned_of(op, second, warning):
    tiles, said = {"a": row(5, np.int32), "b": row([1, second], np.int32), "d": row(OLD, np.int32)}, []
    assert run_ops(line(op, "ab"), warnings=said, **tiles)["d"][0, 1] == 0
    assert warning in said[0]


def test_an_infinite_scalar_for_an_integer_tile_is_an_error():
    with pytest.raises(CompileError) as raised:
        run_ops(line("texpands", "s", scalar=("0x7F800000", "f32")), d=row(0, np.int32))
    assert "the scalar inf, which i32 cannot hold" in raised.value.diagnostic.message


@pytest.mark.parametrize("valid", [(0, 19), (5, 0)])
def test_no_valid_elements_means_no_change(valid):
    ops = [line("tdiv", "aa"), line("tshl", "aa"), line("tsel", "maa"), line("tpartmax", "aa"), line("tcmp", "aa", "m")]
    tiles = {"a": Vec(np.zeros(SHAPE, np.int32), valid), "d": Vec(old(np.int32), valid), "m": old(np.uint8)}
    found = run_ops("\n".join(ops), **tiles)
    assert (found["d"] == OLD).all() and (found["m"] == OLD).all()


FOLDS = {
    "sum": sum,
    "prod": math.prod,
    "max": max,
    "min": min,
    "argmax": lambda values: values.index(max(values)),
    "argmin": lambda values: values.index(min(values)),
}


@pytest.mark.parametrize("name", FOLDS)
def test_folds(name):
    a = numbers(4, choices=(-2, -1, 0.5, 1, 2, 4))
    dtype = np.int32 if "arg" in name else np.float32
    tiles = {"d": Vec(old(dtype, (8, 1)), (5, 1), col_major=True), "e": Vec(old(dtype), (1, 19))}
    found = run_ops(f"{line(f'trow{name}', 'a')}\n{line(f'tcol{name}', 'a', 'e')}", a=Vec(a, VALID), **tiles)
    assert_tile(found["d"], (5, 1), lambda i, _: FOLDS[name](a[i, :19].tolist()))
    assert_tile(found["e"], (1, 19), lambda _, j: FOLDS[name](a[:5, j].tolist()))


@pytest.mark.parametrize(("is_binary", "excess"), [("false", 0), ("true", 2)])
def test_a_binary_column_sum_adds_pairs_first(is_binary, excess):
    a = np.vstack([row(2**24), row(1), row(1), row(1)])
    body = line("tcolsum", "at", inner=f"{{isBinary = {is_binary}}}")
    assert run_ops(body, a=a, t=a, d=row(0), warnings=[])["d"][0, 0] == 2**24 + excess


def test_spreads():
    a, tiles = numbers(5), {name: Vec(old(), VALID) for name in "def"}
    body = [line("trowexpand", "a"), line("tcolexpand", "a", "e"), line("texpands", "s", "f", (2.5, "f32"))]
    found = run_ops("\n".join(body), a=Vec(a, VALID), **tiles)
    assert_tile(found["d"], VALID, lambda i, _: a[i, 0])
    assert_tile(found["e"], VALID, lambda _, j: a[0, j])
    assert_tile(found["f"], VALID, lambda *_: 2.5)


COMBINATIONS = {
    "add": operator.add,
    "mul": operator.mul,
    "max": max,
    "min": min,
    "sub": operator.sub,
    "div": operator.truediv,
    "expdif": lambda a, b: math.exp(a - b),
}


@pytest.mark.parametrize("name", COMBINATIONS)
def test_spreads_combined_with_a_tile(name):
    a, column, top, function = numbers(6), numbers(7, shape=(8, 1)), numbers(8, shape=(1, 32)), COMBINATIONS[name]
    body = [line(f"trowexpand{name}", "ac"), line(f"trowexpand{name}", "ca", "e"), line(f"tcolexpand{name}", "at", "f")]
    tiles = {"a": Vec(a, VALID), "c": Vec(column, (5, 1), col_major=True), "t": Vec(top, (1, 19))}
    found = run_ops("\n".join(body), **tiles, **{name: Vec(old(), VALID) for name in "def"})
    assert_tile(found["d"], VALID, lambda i, j: function(a[i, j], column[i, 0]))
    assert_tile(found["e"], VALID, lambda i, j: function(column[i, 0], a[i, j]))
    assert_tile(found["f"], VALID, lambda i, j: function(a[i, j], top[0, j]))


@pytest.mark.parametrize("cols", [8, 16])
def test_a_block_repeats_along_its_row_and_blocks_follow_each_other(cols):
    a, blocks, said = numbers(9), numbers(10, shape=(8, cols)), []
    tiles = {"a": Vec(a, VALID), "b": Vec(blocks, (5, 8)), "d": Vec(old(), VALID)}
    found = run_ops(line("trowexpandsub", "ab"), warnings=said, **tiles)["d"]
    assert_tile(found, VALID, lambda i, j: a[i, j] - blocks.flat[8 * i + j % 8])
    assert ["32 bytes apart" in message for message in said] == [True] * (cols == 16)


@pytest.mark.parametrize("is_uniform", [False, True])
def test_with_no_back_end_a_block_that_would_matter_is_warned_of(is_uniform):
    a, blocks, said = numbers(9), numbers(10, shape=(8, 8)), []
    blocks = blocks[:, :1].repeat(8, axis=1) if is_uniform else blocks
    found = run_ops(line("trowexpandsub", "ab"), backend=None, warnings=said, a=a, b=blocks, d=old())["d"]
    assert_tile(found, SHAPE, lambda i, j: a[i, j] - blocks[i, 0])
    assert ["--pto-backend=emitc" in message for message in said] == [True] * (not is_uniform)


def test_vpto_takes_only_the_first_element_of_a_block():
    a, blocks = numbers(9), numbers(10, shape=(8, 8))
    found = run_ops(line("trowexpandsub", "ab"), backend="vpto", a=a, b=blocks, d=old())["d"]
    assert_tile(found, SHAPE, lambda i, j: a[i, j] - blocks[i, 0])


@pytest.mark.parametrize(("dtype", "step"), [(np.float32, 19), (np.float16, 128)])
def test_vpto_packs_the_rows_of_tcmps_end_to_end(dtype, step):
    a, body = numbers(11, dtype), line("tcmps", "as", scalar=(2.0, SPELLINGS[dtype]))
    mask = run_ops(body, backend="vpto", a=Vec(a, VALID), d=Vec(old(np.uint8), (5, 3)))["d"].reshape(1, -1)
    assert all(bit(mask, 0, i * step + j) == (a[i, j] == 2) for i, j in np.ndindex(VALID))


def bit(mask, i, j):
    return int(mask.view(np.uint8)[i, j // 8]) >> j % 8 & 1


@pytest.mark.parametrize("mode", ["eq", "ne", "lt", "le", "gt", "ge"])
def test_comparisons(mode):
    a, b = (numbers(seed, choices=(1, 2, 3, math.nan)) for seed in (11, 12))
    inner, relation = f"{{cmpMode = #pto<cmp {mode}>}}", getattr(operator, mode)
    body = f"{line('tcmp', 'ab', inner=inner)}\n{line('tcmps', 'as', 'e', (2.0, 'f32'), inner)}"
    found = run_ops(body, a=Vec(a, VALID), b=Vec(b, VALID), **{name: Vec(old(np.uint8), (5, 3)) for name in "de"})
    for mask, rhs in ((found["d"], b), (found["e"], np.full(SHAPE, 2))):
        assert all(bit(mask, i, j) == (j < 19 and relation(a[i, j], rhs[i, j])) for i, j in np.ndindex(5, 128))
        assert (mask[:, 16:] == OLD).all() and (mask[5:] == OLD).all()


@pytest.mark.parametrize(("arch", "bits"), [("a5", 0b00010001), ("a3", 0b00100010)])
def test_a3_compares_words_only_for_equality(arch, bits):
    body = line("tcmps", "as", scalar=(2, "i32"), inner="{cmpMode = #pto<cmp lt>}")
    assert run_ops(body, arch=arch, a=row([1, 2, 3, 4], np.int32), d=row(0, np.uint8), warnings=[])["d"][0, 0] == bits


@pytest.mark.parametrize("mask_type", [np.uint8, np.int32])
def test_selections(mask_type):
    a, b, mask = numbers(13, np.float16), numbers(14, np.float16), numbers(15, np.uint8, choices=range(256))
    body = f"{line('tsel', 'mab')}\n{line('tsels', 'mas', 'e', (0.5, 'f16'))}"
    tiles = {"a": Vec(a, VALID), "b": Vec(b, VALID), **{name: Vec(old(np.float16), VALID) for name in "de"}}
    found = run_ops(body, m=mask.view(mask_type), **tiles)
    assert_tile(found["d"], VALID, lambda i, j: a[i, j] if bit(mask, i, j) else b[i, j])
    assert_tile(found["e"], VALID, lambda i, j: a[i, j] if bit(mask, i, j) else 0.5)


def test_a_mask_with_too_few_bits_is_an_error():
    with pytest.raises(CompileError) as raised:
        run_ops(line("tsel", "maa"), m=row(0, np.uint8), a=old(), d=old())
    assert "8x32 elements need a bit each, and the mask has 1x256 bits" in raised.value.diagnostic.message


@pytest.mark.parametrize("name", ["add", "mul", "max", "min"])
def test_partial_ops(name):
    a, b = numbers(16), numbers(17)
    body = f"{line(f'tpart{name}', 'ab')}\n{line(f'tpart{name}', 'ba', 'e')}"
    found = run_ops(body, a=Vec(a, VALID), b=Vec(b, (3, 7)), d=Vec(old(), VALID), e=Vec(old(), VALID))
    for dst in "de":
        assert_tile(
            found[dst], VALID, lambda i, j: COMBINATIONS[name](a[i, j], b[i, j]) if i < 3 and j < 7 else a[i, j]
        )


@pytest.mark.parametrize(
    ("name", "backend", "corner", "warns"),
    [
        ("max", "vpto", -65504, False),
        ("min", "vpto", 65504, False),
        ("max", "emitc", -65504, True),
        ("add", "vpto", OLD, True),
    ],
)
def test_where_neither_source_is_valid(name, backend, corner, warns):
    a, b, said = numbers(18, np.float16), numbers(19, np.float16), []
    tiles = {"a": Vec(a, (5, 7)), "b": Vec(b, (3, 19)), "d": Vec(old(np.float16), VALID)}
    found = run_ops(line(f"tpart{name}", "ab"), backend=backend, warnings=said, **tiles)["d"]
    assert (found[4, 0], found[0, 18], found[4, 18], bool(said)) == (a[4, 0], b[0, 18], corner, warns)


@pytest.mark.parametrize("arch", ["a3", "a5"])
@pytest.mark.parametrize(("name", "beats"), [("max", operator.gt), ("min", operator.lt)])
def test_indices_go_with_the_chosen_values_and_ties_to_src0(name, beats, arch):
    a, b, places = numbers(20), numbers(21), np.arange(256, dtype=np.int32).reshape(SHAPE)
    tiles = {"a": Vec(a, (3, 19)), "i": Vec(places, (3, 19)), "b": Vec(b, VALID), "j": Vec(-places, VALID)}
    body = line(f"tpartarg{name}", "abij", "de")
    found = run_ops(body, arch=arch, **tiles, d=Vec(old(), VALID), e=Vec(old(np.int32), VALID))
    assert_tile(found["d"], VALID, lambda i, j: b[i, j] if i >= 3 or beats(b[i, j], a[i, j]) else a[i, j])
    assert_tile(found["e"], VALID, lambda i, j: places[i, j] * (-1 if i >= 3 or beats(b[i, j], a[i, j]) else 1))
