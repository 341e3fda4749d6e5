"""The instructions that compute on registers: their results, and their rules."""

import numpy as np
import pytest

from ptoas.dialects.diagnostics import CompileError
from ptoas.dialects.vpto.types import lanes_of
from ptoas.sim.elements import numpy_dtype
from support.compiling import error_of
from support.tile_kernels import Vec, run_ops

COUNT = 37
"""The lanes that are active."""
MASKS = {word: f"!pto.mask<{word}>" for word in ("b8", "b16", "b32")}
SPELLINGS = {numpy_dtype(dtype): dtype for dtype in ("f16", "f32", "si8", "ui8", "si16", "ui16", "si32", "ui32")}


def vreg(dtype):
    return f"!pto.vreg<{lanes_of(dtype)}x{dtype}>"


def mask(dtype):
    return f"!pto.mask<b{2048 // lanes_of(dtype)}>"


def run(line, results, warnings=None, **inputs):
    """The results of a line, which are %r0, %r1 and so on: registers of these dtypes, or masks as bools.

    `%m` has the first lanes of the first input, and `$m` is its type. `$v` is that input's.
    """
    dtypes = {name: SPELLINGS[values.dtype] for name, values in inputs.items()}
    first = next(iter(dtypes.values()))
    results = results.split()
    dtypes |= {f"r{i}": first if kind == "mask" else kind for i, kind in enumerate(results)}
    tiles, lines, stores = {}, [], []
    for name, dtype in dtypes.items():
        values = inputs[name] if name in inputs else np.full(lanes_of(dtype), 99, numpy_dtype(dtype))
        tiles[f"{name}_tile"], pointer = Vec(values[None]), f"!pto.ptr<{dtype}, ub>"
        lines.append(f"%{name}.p = pto.castptr %{name}_tile.at : i64 -> {pointer}")
        if name in inputs:
            lines.append(f"%{name} = pto.vlds %{name}.p[%c0] : {pointer} -> {vreg(dtype)}")
            continue
        stores.append(f'%{name}.all = pto.pset_b{2048 // lanes_of(dtype)} "PAT_ALL" : {mask(dtype)}')
        if results[int(name[1:])] == "mask":
            stores.append(f"%{name}.same = pto.vxor %a, %a, %{name} : $v, $v, $m -> $v")
            stores.append(f"pto.vsts %{name}.same, %{name}.p[%c0], %{name} : $v, {pointer}, $m")
        else:
            stores.append(f"pto.vsts %{name}, %{name}.p[%c0], %{name}.all : {vreg(dtype)}, {pointer}, {mask(dtype)}")
    head = f"%n = arith.constant {COUNT} : i32\n%m, %rest = pto.plt_b{2048 // lanes_of(first)} %n : i32 -> $m, i32"
    body = "\n".join(("pto.vecscope {", head, *lines, line, *stores, "}"))
    after = run_ops(
        body.replace("$v", vreg(first)).replace("$m", mask(first)), expanded=True, warnings=warnings, **tiles
    )
    found = [after[f"r{i}_tile"][0] for i in range(len(results))]
    return [values == 0 if kind == "mask" else values for values, kind in zip(found, results, strict=True)]


def numbers(dtype, seed=0):
    """Floats are small and whole, so that their sums are exact."""
    rng, held = np.random.default_rng(seed), numpy_dtype(dtype)
    if held.kind == "f":
        return rng.integers(-9, 9, lanes_of(dtype)).astype(held)
    return rng.integers(0, 256, 256, np.uint8).view(held)


def masked(values, other=0):
    return np.where(np.arange(len(values)) < COUNT, values, other)


def padded(values, like):
    return np.concatenate((np.ravel(values), np.zeros(len(like) - np.size(values))))


@pytest.mark.parametrize(
    ("line", "dtype", "function"),
    [
        ("vabs %a, %m : $v, $m", "si16", lambda a, b, c: abs(a)),
        ("vnot %a, %m : $v, $m", "ui8", lambda a, b, c: ~a),
        ("vsub %a, %b, %m : $v, $v, $m", "si8", lambda a, b, c: a - b),
        ("vor %a, %b, %m : $v, $v, $m", "f16", lambda a, b, c: (a.view("u2") | b.view("u2")).view("f2")),
        ("vadds %a, %n, %m : $v, i32, $m", "ui32", lambda a, b, c: a + COUNT),
        ("vprelu %a, %b, %m : $v, $v, $m", "f32", lambda a, b, c: np.where(a >= 0, a, a * b)),
        ("vmadd %a, %b, %c, %m : $v, $v, $v, $m", "f32", lambda a, b, c: a * b + c),
        ("vmula %a, %b, %c, %m : $v, $v, $v, $m", "si16", lambda a, b, c: a + b * c),
        ("vcpadd %a, %m : $v, $m", "f32", lambda a, b, c: a.cumsum()),
    ],
)
def test_lanes_outside_the_mask_become_zero(line, dtype, function):
    a, b, c = (numbers(dtype, seed) for seed in range(3))
    np.testing.assert_array_equal(run(f"%r0 = pto.{line} -> $v", dtype, a=a, b=b, c=c)[0], masked(function(a, b, c)))


def test_a_multiply_add_rounds_once():
    a = np.full(64, 1 + 2.0**-13, np.float32)
    (found,) = run("%r0 = pto.vmula %b, %a, %a, %m : $v, $v, $v, $m -> $v", "f32", a=a, b=-(a * a))
    assert found[0] == 2.0**-26


@pytest.mark.parametrize(("part", "start"), [("EVEN", 0), ("ODD", 1)])
def test_vexpdif_takes_every_other_lane_of_f16(part, start):
    a, b = numbers("f16"), numbers("f16", 1)
    (found,) = run(f'%r0 = pto.vexpdif %a, %b, %m, "{part}" : $v, $v, $m -> {vreg("f32")}', "f32", a=a, b=b)
    np.testing.assert_allclose(found, masked(np.exp(a.astype(float) - b))[start::2], 1e-7)


@pytest.mark.parametrize("dtype", ["si32", "ui32"])
def test_vmull(dtype):
    a, b = numbers(dtype), numbers(dtype, 1)
    low, high = run("%r0, %r1 = pto.vmull %a, %b, %m : $v, $v, $m -> $v, $v", f"{dtype} {dtype}", a=a, b=b)
    assert list(high.astype(object) * 2**32 + low.view("u4")) == list(masked(a.astype(object) * b.astype(object)))


@pytest.mark.parametrize("name", ["vaddc", "vsubc", "vaddcs", "vsubcs"])
def test_carries(name):
    a, b = numbers("si32"), numbers("si32", 1)
    b[:8], b[8:16] = a[:8], ~a[8:16]
    lhs, rhs = (values.view("u4").astype(int) for values in (a, b))
    has_input = name.endswith("s")
    carry_in = lhs < rhs if has_input else "sub" in name
    total = lhs + rhs + carry_in if "add" in name else lhs - rhs - (1 - carry_in)
    lines = f"""
      %a.u = pto.vbitcast %a : $v -> {vreg("ui32")}
      %b.u = pto.vbitcast %b : $v -> {vreg("ui32")}
      %in = pto.vcmp %a.u, %b.u, %m, "lt" : {vreg("ui32")}, {vreg("ui32")}, $m -> $m
      %r0, %r1 = pto.{name} %a, %b, {"%in, " * has_input}%m : $v, $v, {"$m, " * has_input}$m -> $v, $m"""
    result, carry = run(lines, "si32 mask", a=a, b=b)
    np.testing.assert_array_equal(result, masked(total.astype(np.int32)))
    np.testing.assert_array_equal(carry, masked(total >= 2**32 if "add" in name else total >= 0))


@pytest.mark.parametrize(("dtype", "wide"), [("si8", "si16"), ("ui16", "ui32"), ("f16", "f16")])
def test_vcadd_widens_narrow_integers(dtype, wide):
    a = numbers(dtype)
    (found,) = run(f"%r0 = pto.vcadd %a, %m : $v, $m -> {vreg(wide)}", wide, a=a)
    np.testing.assert_array_equal(found, padded(a[:COUNT].astype(int).sum(), found))


@pytest.mark.parametrize("dtype", ["f32", "si16"])
@pytest.mark.parametrize(("name", "sign"), [("max", 1), ("min", -1)])
def test_extremes(name, sign, dtype):
    a = numbers(dtype)
    best = getattr(a[:COUNT], name)()
    a[COUNT - 1], a[COUNT] = best, best + sign
    lines = f"""
      %r0 = pto.vc{name} %a, %m : $v, $m -> $v
      %r1 = pto.vcg{name} %a, %m : $v, $m -> $v
      %r2, %r3 = pto.vcb{name} %a, %m : $v, $m -> $v, $m"""
    placed, groups, value, marks = run(lines, f"{dtype} {dtype} {dtype} mask", a=a)
    assert (placed[0], placed.view(f"u{a.itemsize}")[1], placed[2:].any()) == (best, list(a).index(best), False)
    loser = -sign * np.inf if dtype == "f32" else {1: -32768, -1: 32767}[sign]
    np.testing.assert_array_equal(groups, padded(getattr(masked(a, loser).reshape(8, -1), name)(axis=1), a))
    np.testing.assert_array_equal(value, padded(best, a))
    np.testing.assert_array_equal(marks, masked(a == best))


def test_vcgadd():
    (found,) = run("%r0 = pto.vcgadd %a, %m : $v, $m -> $v", "f16", a=(a := numbers("f16")))
    np.testing.assert_array_equal(found, padded(masked(a).reshape(8, -1).sum(axis=1), a))


def histogram(name, half):
    acc = vreg("ui16")
    return f"%h = arith.constant {half} : i32\n%r0 = pto.{name} %b, %a, %m, %h : {acc}, $v, $m, i32 -> {acc}"


@pytest.mark.parametrize("half", [0, 1])
@pytest.mark.parametrize(("name", "relation"), [("chistv2", np.less_equal), ("dhistv2", np.equal)])
def test_histograms(name, relation, half):
    a, b = numbers("ui8"), np.arange(128, dtype=np.uint16)
    counts = relation(a[:COUNT, None], 128 * half + b).sum(axis=0)
    np.testing.assert_array_equal(run(histogram(name, half), "ui16", a=a, b=b)[0], b + counts)


def test_a_histogram_has_two_halves():
    with pytest.raises(CompileError, match="expects bin to be 0 or 1, not 2"):
        run(histogram("dhistv2", 2), "ui16", a=numbers("ui8"), b=numbers("ui16"))


def test_vci_counts_down():
    (found,) = run('%r0 = pto.vci %n {order = "DESC"} : i32 -> $v', "si32", a=numbers("si32"))
    np.testing.assert_array_equal(found, COUNT - np.arange(64))


@pytest.mark.parametrize(("name", "bad", "text"), [("vdiv", 0, "divides an integer by zero"), ("vshl", 32, "by 32")])
@pytest.mark.parametrize("lane", [COUNT - 1, COUNT])
def test_what_is_undefined_in_an_active_lane_is_warned_of(name, bad, text, lane):
    b, warnings = np.ones(64, np.int32), []
    b[lane] = bad
    run(f"%r0 = pto.{name} %a, %b, %m : $v, $v, $m -> $v", "si32", warnings, a=numbers("si32"), b=b)
    assert [text in warning for warning in warnings] == [True] * (lane < COUNT)


@pytest.mark.parametrize(
    ("name", "operands", "results", "more", "message"),
    [
        ("vexp", "vi32 b32", "vi32", "", "lanes of input to be one of f16, f32"),
        ("vmul", "vi8 vi8 b8", "vi8", "", "not i8"),
        ("vadd", "vf8E5M2 vf8E5M2 b8", "vf8E5M2", "", "not f8E5M2"),
        ("vdiv", "vui16 vui16 b16", "vui16", "", "signed or signless"),
        ("vadd", "vf32 vi32 b32", "vf32", "", "rhs to have the type of lhs"),
        ("vadd", "vf32 vf32 b16", "vf32", "", "mask to be a !pto.mask<b32>"),
        ("vshr", "vui32 vi32 b32", "vui32", "", "counts in rhs to be si32"),
        ("vshls", "vi32 i32 b32", "vi32", "", "to be an i16"),
        ("vadds", "vsi16 ui16 b16", "vsi16", "", "scalar to have the lanes' type si16"),
        ("vaxpy", "vf32 vf32 f16 b32", "vf32", "", "alpha to have the lanes' type f32"),
        ("vaddc", "vi32 vi32 b32", "vi32 b8", "", "carry to be a !pto.mask<b32>"),
        ("vexpdif", "vf16 vf16 b16", "vf16", ', "ODD"', "lanes of result to be one of f32"),
        ("vexpdif", "vf32 vf32 b32", "vf32", ', "BOTH"', "EVEN or ODD"),
        ("vcmp", "vf32 vf32 b32", "b32", ', "less"', "cmp_mode to be eq, ne"),
        ("vcmps", "vf32 i32 b32", "b32", ', "lt"', "scalar to have the lanes' type f32"),
        ("vcadd", "vi16 b16", "vi16", "", "lanes of result to be i32"),
        ("vci", "i16", "vsi32", "", "index to have the lanes' type si32"),
        ("vci", "bf16", "vbf16", "", "not bf16"),
        ("vci", "i32", "vsi32", ' {order = "UP"}', "ASC or DESC"),
    ],
)
def test_rules(name, operands, results, more, message):
    ins, outs = (
        [vreg(word[1:]) if word[0] == "v" else MASKS.get(word, word) for word in words.split()]
        for words in (operands, results)
    )
    parameters = ", ".join(f"%a{i}: {kind}" for i, kind in enumerate(ins))
    values = ", ".join(f"%a{i}" for i in range(len(ins)))
    line = f"%r:{len(outs)} = pto.{name} {values}{more} : {', '.join(ins)} -> {', '.join(outs)}"
    assert message in error_of(f"func.func @f({parameters}) {{ pto.vecscope {{ {line} }}\nreturn }}", arch="a5").message
