"""The cube core's instructions: their rules, and what they do."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ptoas.dialects.diagnostics import CompileError
from support.compiling import error_of
from support.cube_kernels import run_on_cube, small

SPACES = {"gm": "gm", "l1": "l1", "a": "l0a", "b": "l0b", "c": "l0c", "bt": "bt", "fb": "fb", "ub": "ub"}
FRAC_TYPES = "shape i64, i64, src_layout(i64), dst_group i64, i64, i64, i64, ctrl i64, i1"


def kernel(*ops):
    """`$l1.f16.512` is a pointer to an address, `$gm.f16.0` the first argument, and `$f32.1.5` and `$7` are numbers."""
    values, parameters, lines = {}, {}, []
    for op in ops:
        for word in re.findall(r"\$([\w.-]+)", op):
            kind, _, rest = word.partition(".")
            if word in values:
                continue
            if kind in SPACES:
                dtype, _, place = rest.partition(".")
                values[word] = f"!pto.ptr<{'!pto.' * dtype.startswith('f4')}{dtype}, {SPACES[kind]}>"
                if kind == "gm":
                    parameters[place] = f"%v{word}: {values[word]}"
                    continue
                lines.append(f"%at{word} = arith.constant {place or 0} : i64")
                lines.append(f"%v{word} = pto.castptr %at{word} : i64 -> {values[word]}")
            else:
                values[word] = kind if rest else "i64"
                lines.append(f"%v{word} = arith.constant {rest or kind} : {values[word]}")
        types = [values[word] for word in re.findall(r"\$([\w.-]+)", op)]
        if mode := re.search(r" (nd2nz|dn2nz)", op):
            types[2:] = mode[1], FRAC_TYPES
        lines.append(f"pto.{op.replace('$', '%v')} : {', '.join(types)}")
    return "\n".join(
        [f"func.func @f({', '.join(parameters[key] for key in sorted(parameters))}) {{", *lines, "return }"]
    )


def frac(dtype, argument, address, rows, cols, small_c0=0):
    shape = f"shape(${rows}, ${cols}), src_layout(${cols * int(dtype[1:]) // 8}), dst_group($1, $1, $16, $0)"
    return f"mte_gm_l1_frac $gm.{dtype}.{argument}, $l1.{dtype}.{address}, nd2nz, {shape}, ctrl($0, $i1.{small_c0})"


def product(dtype="f32", mad="mad {}, $16, $32, $16"):
    """Of the first two arguments, which are 16x16 and 16x32."""
    return (
        frac(dtype, 0, 0, 16, 16),
        frac(dtype, 1, 4096, 16, 32),
        f"mte_l1_l0a $l1.{dtype}.0, $a.{dtype}, $16, $16, $0, $0",
        f"mte_l1_l0b $l1.{dtype}.4096, $b.{dtype}, $16, $32, $0, $0 {{transpose = true}}",
        mad.format(f"$a.{dtype}, $b.{dtype}, $c.f32"),
    )


def store(dtype="f32", clauses="nz2nd", sizes="$16, $32, $16, $32"):
    return f"mte_l0c_gm $c.f32, $gm.{dtype}.2, {sizes}, $0, $0, {clauses}"


def through(values, *ops, out, extra=(), mad="mad {}, $16, $32, $16 nosat"):
    """`out`, after the ops have run on an accumulator of these values."""
    assert run_on_cube(kernel(*product(mad=mad), *ops), np.eye(16, dtype="f4"), values, out, *extra) == []
    return out


VALUES = small(16, 32, dtype=np.float32)
MAD, TO_MAT = "$16, $16, $64", "mte_l0c_l1 $c.f32, $l1.f16, $16, $16, $16, $16"
FILL = "{fill_word_bits = 16 : i64}"


@pytest.mark.parametrize(
    ("op", "message"),
    [
        (f"mad $b.f16, $b.f16, $c.f32, {MAD}", "expects lhs to point to left"),
        (f"mad $a.f16, $b.bf16, $c.f32, {MAD}", "of one kind"),
        (f"mad_mx $a.f16, $b.f16, $c.f32, {MAD}", "of one kind among f8, f4"),
        (f"mad $a.i8, $b.i8, $c.f32, {MAD}", "expects dst to be i32"),
        (f"mad $a.i8, $b.i8, $c.i32, {MAD} sat", "only for floats"),
        (f"mad $a.f16, $b.f16, $c.f32, {MAD} tf32_mode(round_even)", "only for f32"),
        (f"mad_bias $a.f16, $b.f16, $c.f32, $bt.i32, {MAD}", "dst's element type"),
        ("mad $a.f16, $b.f16, $c.f32, $0, $16, $16", "expects m to be from 1 to 4095"),
        (frac("f16", 0, 0, 16, 5, small_c0=1), "at most 4 with smallc0_en"),
        (frac("f16", 0, 0, 16, 16).replace("l1.f16", "l1.f32"), "same element size"),
        ("mte_l1_bt $l1.i32, $bt.f32, $1 nburst($1, $0, $0)", "not i32 to f32"),
        (f"raw_fill_l1 $l1.f16, $8, $i32.0, $1, $1, $0 {FILL}", "a multiple of 32"),
        ("raw_fill_l1 $l1.f16, $0, $i32.0, $1, $1, $0 {fill_word_bits = 8 : i64}", "16 or 32"),
        (f"create_cbuf_matrix $l1.ui32, $i32.0, $1, $1, $0 {FILL}", "point to ui16"),
        ("mte_l1_l0a $l1.f16, $a.f16, m($16), m_start($0)", "not (m, m_start)"),
        ("mte_l1_l0a $l1.f16, $a.f16, $1, $1, $1", "four operands for a shape"),
        ("mte_l1_l0a $l1.f16, $a.f16, $0, $0, $256, $1, $1, $1", "m_step to be from 1 to 255"),
        ("mte_l1_l0b $l1.f4E2M1x2, $b.f4E1M2x2, $64, $16, $0, $0", "the same 4-bit floats"),
        ("mte_l1_l0a_mx $l1.f16.8, $a.f16, $16, $64, $0, $0", "multiple of 32 bytes, not at 8"),
        ("load_cbuf_to_ca $l1.f4E2M1x2, $a.f4E2M1x2, $0, $0, $1, $1, $1, $1", "load_cbuf_to_ca_s4 does"),
        ("load_cbuf_to_cb_s4 $l1.f16, $b.f16, $0, $0, $1, $1, $1, $1, $0", "only 4-bit floats"),
        (f"{TO_MAT}, sat, nosat", "nosat cannot follow sat"),
        (f"{TO_MAT}, pre_quant($fb.f32, mode = req8_vec)", "cannot turn f32 into f16"),
        (f"{TO_MAT}, pre_quant($f32.1.0, mode = qf322f16_pre_vec)", "a pointer into fb"),
        (f"{TO_MAT}, pre_relu(mode = scalar_relu)", "a scalar of f16"),
        (f"{TO_MAT}, pre_relu($f32.1.0, mode = normal_relu)", "takes no payload"),
        (f"{TO_MAT}, pre_relu(mode = pwl)", "does not have"),
        (f"{TO_MAT}, pre_relu(mode = no_relu, clip = $f32.1.0)", "expects clip to be f16"),
        (store(clauses="pre_relu(mode = no_relu, clip = $f32.1.0)"), "can clip only"),
        (f"{TO_MAT}, nz2dn", "expects loop0_src_stride"),
        (f"{TO_MAT}, unit_flag(check_only), nz2dn($2)", "takes no unit_flag"),
        (f"{TO_MAT}, nz2nz", "only for f32"),
        (store(clauses="nz2nz, loop3($1, $0, $0)"), "no loop3 with nz2nz"),
        (f"{TO_MAT}, atomic(type = f16, op = add)", "only for a copy to gm"),
        (f"{TO_MAT}, dst_mode(split_m)", "for a copy to ub, and for no other"),
        ("mte_l0c_ub $c.f32, $ub.f32, $16, $16, $16, $16, dst_mode(split_n)", "n to be a multiple of 32"),
        ("mte_l0c_ub $c.f32, $ub.f32, $16, $16, $16, $16, dst_mode(split_m), nz2dn($1)", "takes no pre_quant"),
    ],
)
def test_refused(op, message):
    assert message in error_of(kernel(op), arch="a5", passes="", emit_ir=True).message


@pytest.mark.parametrize(("mode", "expected"), [("round_even", 1), ("round_away", 1 + 2**-10)])
def test_tf32_rounds_a_tie(mode, expected):
    values, mad = np.full((16, 32), 1 + 2**-11, "f4"), f"mad {{}}, $16, $32, $16 tf32_mode({mode})"
    assert_array_equal(through(values, store(), out=np.zeros_like(values), mad=mad), expected)


def test_a_saturating_product_makes_its_inputs_finite():
    values = VALUES.copy()
    values[0, :2] = np.inf, np.nan
    found = through(values, store(), out=np.zeros_like(values), mad="mad {}, $16, $32, $16 sat")
    assert_array_equal(found, np.nan_to_num(values))


@pytest.mark.parametrize(
    ("clause", "expected"), [("sat", [65504, 0]), ("sat(preserve_nan)", [65504, np.nan]), ("nosat", [np.inf, np.nan])]
)
def test_saturation(clause, expected):
    values = np.tile(np.array([1e6, np.nan], "f4"), (16, 16))
    found = through(
        values, store("f16", f"pre_quant($f32.1.0, mode = f32_f16), nz2nd, {clause}"), out=np.ones((16, 32), "f2")
    )
    assert_array_equal(found[0, :2], expected)


def test_slopes_from_a_table_and_a_clip():
    slopes = np.arange(32, dtype="f4") / 4
    table = (
        "mte_gm_l1 $gm.f32.3, $l1.f32.0, $128 nburst($1, $0, $0)",
        "mte_l1_fb $l1.f32.0, $fb.f32.64, $2 nburst($1, $0, $0)",
    )
    relu = "pre_relu($fb.f32.64, mode = vector_relu, clip = $f16.5.0)"
    clauses = f"pre_quant($f16.2.0, mode = qf322f16_pre_scalar), {relu}, nz2nd"
    found = through(VALUES, *table, store("f16", clauses), out=np.zeros((16, 32), "f2"), extra=[slopes])
    assert_array_equal(found, np.minimum(2 * VALUES * np.where(VALUES < 0, slopes, 1), 5))


def test_loop3_with_swapped_axes_and_an_atomic_maximum():
    op = store(clauses="nz2dn($2), loop3($2, $32, $128), atomic(type = f32, op = max)", sizes="$8, $16, $16, $8")
    assert_array_equal(through(VALUES, op, out=np.ones((32, 8), "f4")), np.maximum(VALUES[::2].T, 1))


def test_raw_instructions():
    mad, word = f"mad_raw {{}}, ${16 | 16 << 12 | 32 << 24 | -1 << 63}", int(np.float32(0.5).view("u4"))
    sizes, modes = 32 << 4 | 16 << 16 | 32 << 32, 16 | 3 << 29 | 2 << 39 | 1 << 43
    ops = (
        f"mad_raw $a.f32, $b.f32, $c.f32, ${16 | 16 << 12 | 32 << 24}",
        f"set_quant_pre ${word}",
        f"set_relu_alpha ${word}",
        f"set_fix_clip_relu ${np.float16(3).view('u2')}",
        "set_loop3_para $1, $0",
        f"copy_matrix_cc_to_gm $c.f32, $gm.f16.2, ${sizes}, ${modes}",
    )
    found = through(VALUES, *ops, out=np.zeros((16, 32), "f2"), mad=mad)
    assert_array_equal(found, np.minimum(np.where(VALUES < 0, VALUES / 2, VALUES), 3))


def mat_after(source, *ops):
    """The first 256 bytes of mat, which were all -1."""
    fill = "create_cbuf_matrix $l1.ui16, $i32.-1, $1, $8, $0 " + FILL
    out, leaving = (
        np.zeros(128, "i2"),
        (
            "copy_cbuf_to_ubuf $l1.i16, $ub.i16, $0, $1, $8, $0, $0",
            "mte_ub_gm $ub.i16, $gm.i16.1, $256 nburst($1, $0, $0)",
        ),
    )
    assert run_on_cube(kernel(fill, *ops, *leaving), source, out) == []
    return out


def test_small_c0_packs_four_elements_a_line():
    source = np.arange(1, 16, dtype="i2").reshape(5, 3)
    found = mat_after(source, frac("i16", 0, 0, 5, 3, small_c0=1))
    assert_array_equal(found[:36].reshape(9, 4), [*np.pad(source, [(0, 3), (0, 1)]), [-1] * 4])


def test_raw_loads_and_fills():
    source = np.arange(64, dtype="i2")
    found = mat_after(
        source,
        f"set_loop_size_outtol1 ${2 | 1 << 21}",
        f"set_loop1_stride_outtol1 ${64 | 32 << 40}",
        "copy_gm_to_cbuf $gm.i16.0, $l1.i16, $1, $32, $0, $0",
        f"set_mte2_nz_para ${1 | 1 << 16}",
        "copy_gm_to_cbuf_multi_dn2nz $gm.i16.0, $l1.i16.64, $0, $4, $0, $2, $16, $0, $i1.0",
        f"raw_fill_l1 $l1.i16, $128, $i32.65543, $2, $1, $1 {FILL}",
    )
    assert_array_equal(
        found.reshape(8, 16), [source[:16], source[32:48], source[:32:2], source[1:32:2], *[[7] * 16, [-1] * 16] * 2]
    )


@pytest.mark.parametrize(
    ("op", "message"),
    [
        ("mte_l1_l0a $l1.f16, $a.f16.32, $16, $16, $0, $0", "not a multiple of 512"),
        ("load_cbuf_to_cb $l1.i8, $b.i8, $0, $0, $1, $1, $1, $1 {transpose = true}", "squares of 32"),
        (f"copy_matrix_cc_to_cbuf $c.f32, $l1.f32, $65552, ${1 << 43}", "needs a pto.set_loop3_para"),
        (f"mad_raw $a.f16, $b.f16, $c.f32, ${1 << 62}", "with a bias"),
        (
            "mte_l0c_l1 $c.f32, $l1.i8, $1, $1, $16, $32, pre_quant($f32.1.0, mode = qf162b8_pre_scalar)",
            "does not give",
        ),
    ],
)
def test_a_run_stops(op, message):
    with pytest.raises(CompileError) as raised:
        run_on_cube(kernel(op))
    assert message in raised.value.diagnostic.message
