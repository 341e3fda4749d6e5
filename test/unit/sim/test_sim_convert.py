"""tcvt, tquant, tdequant and tquant.mx, against values worked out by hand."""

import numpy as np
import pytest
from ml_dtypes import bfloat16, float4_e2m1fn, float8_e4m3fn

from ptoas.dialects.diagnostics import CompileError
from ptoas.sim.elements import numpy_dtype
from support.tile_kernels import Vec, column, run_ops

INF, NAN, FP4 = np.inf, np.nan, "!pto.f4E2M1x2"
SCRATCH = "!pto.tile_buf<vec, 1x64xi32>"


def tcvt(numbers, source, target, rmode=None, satmode=None, **keywords):
    """Converts the valid start of a row, and checks that nothing else changes."""
    src, count = np.ones((2, 32), numpy_dtype(source)), len(numbers)
    src[0, :count] = numbers
    dst = np.full((2, 32), 7, numpy_dtype(target))
    modes = [rmode and f"rmode = #pto<round_mode {rmode}>", satmode and f"satmode = #pto<saturation_mode {satmode}>"]
    tiles = {"src": Vec(src, (1, count), dtype=source), "dst": Vec(dst, (1, count), dtype=target)}
    inputs = f"%src, %tmp {{{', '.join(filter(None, modes))}}} : $src, {SCRATCH}"
    body = f"""%far = arith.constant 4096 : i64
        %tmp = pto.alloc_tile addr = %far : {SCRATCH}
        pto.tcvt ins({inputs}) outs(%dst : $dst)"""
    after = run_ops(body, **tiles, **keywords)["dst"].ravel()
    assert (after[count:] == 7).all()
    return after[:count].astype(np.float64)


@pytest.mark.parametrize("target", ["i32", "f32"])
@pytest.mark.parametrize(
    ("rmode", "wanted"),
    [
        (None, [2, -2, 2, 0]),
        ("ROUND", [3, -3, 2, 0]),
        ("FLOOR", [2, -3, 1, -1]),
        ("CEIL", [3, -2, 2, 0]),
        ("TRUNC", [2, -2, 1, 0]),
    ],
)
def test_rounding_to_whole_numbers(target, rmode, wanted):
    assert tcvt([2.5, -2.5, 1.75, -0.25], "f32", target, rmode).tolist() == wanted


@pytest.mark.parametrize(
    ("numbers", "source", "target", "modes", "wanted"),
    [
        ([1.75, -1.75], "f32", "i32", {"rmode": "NONE"}, [1, -1]),
        ([2049, 2051], "f32", "f16", {"rmode": "NONE"}, [2048, 2052]),
        ([2048.5, 2051, 2052], "f32", "f16", {"rmode": "ODD"}, [2050, 2050, 2052]),
        ([257, -257], "f32", "bf16", {"rmode": "ROUND"}, [258, -258]),
        ([2**62 + 2**38 + 1], "i64", "f32", {}, [2**62 + 2**39]),
        ([1e6, -INF, NAN], "f32", "f16", {}, [INF, -INF, NAN]),
        ([1e6, -INF, NAN], "f32", "f16", {"satmode": "ON"}, [65504, -65504, 0]),
        ([1e6], "f32", "f16", {"arch": "a3"}, [INF]),
        ([300, -200, INF, -INF, NAN], "f16", "i8", {}, [44, 56, -1, 0, 0]),
        ([300, -200, INF, -INF, NAN], "f16", "i8", {"satmode": "ON"}, [127, -128, 127, -128, 0]),
        ([300, -200], "f16", "i8", {"backend": "vpto"}, [44, 56]),
        ([40000, 2**32 + 512], "f32", "i16", {}, [-25536, 512]),
        ([40000, 2**32 + 512], "f32", "i16", {"arch": "a3"}, [-25536, -1]),
        ([2**32 + 512, INF], "f32", "i32", {}, [512, 2**31 - 1]),
        ([2**32 + 512], "f32", "i32", {"arch": "a3"}, [2**31 - 1]),
        ([-1, 300], "i16", "ui8", {}, [255, 44]),
        ([-1, 300], "i16", "ui8", {"backend": "vpto"}, [0, 255]),
        ([-1, 300], "i16", "ui32", {}, [0, 300]),
        ([1.0625, 1000, NAN], "f32", "f8E4M3FN", {}, [1, 448, 0]),
        ([1.0625, INF, NAN], "f32", "!pto.hif8", {}, [0x09, 0x6F, 0x80]),
        ([0x09, 0x98], "!pto.hif8", "f32", {}, [1.125, -0.5]),
    ],
)
def test_what_each_pair_of_types_does(numbers, source, target, modes, wanted):
    np.testing.assert_array_equal(tcvt(numbers, source, target, **modes), np.array(wanted, np.float64))


def test_a_mode_that_the_library_lacks_warns_only_where_it_matters():
    assert tcvt([100], "i32", "f16", "ROUND", arch="a3").tolist() == [100]
    warnings = []
    assert tcvt([2049], "i32", "f16", "ROUND", arch="a3", warnings=warnings).tolist() == [2048]
    assert tcvt([1e6], "f32", "f16", satmode="ON", arch="a3", warnings=warnings).tolist() == [INF]
    assert warnings == [
        "'pto.tcvt' op rounds by RINT, as the library has no ROUND from i32 to f16",
        "'pto.tcvt' op does not saturate, as the library for a3 cannot from f32 to f16",
    ]


def packed(values):
    codes = values.astype(float4_e2m1fn).view(np.uint8)
    return codes[:, ::2] | codes[:, 1::2] << 4


@pytest.mark.parametrize("col_major", [False, True])
def test_fp4_pairs_are_neighbours_in_memory(col_major):
    def tile(data, **more):
        return Vec(data.T if col_major else data, col_major=col_major, **more)

    values = np.random.default_rng(0).uniform(-7, 7, (2, 64)).astype(bfloat16)
    after = run_ops(
        "pto.tcvt ins(%a : $a) outs(%b : $b)\npto.tcvt ins(%b : $b) outs(%c : $c)",
        a=tile(values),
        b=tile(np.zeros((2, 32), np.uint8), dtype=FP4),
        c=tile(np.zeros_like(values)),
    )
    assert (after["b"] == tile(packed(values)).data).all()
    assert (after["c"] == tile(values.astype(float4_e2m1fn).astype(bfloat16)).data).all()


def quantiser_tiles(dtype):
    src = np.resize(np.float32([1, 3, 5, -5, 400, -400, 0, 0]), (2, 32))
    return {"src": Vec(src, (2, 6)), "fp": column(0.5, 2), "dst": Vec(np.full((2, 32), 9, dtype), (2, 6))}


def test_symmetric_quantisation():
    body = "pto.tquant ins(%src, %fp : $src, $fp) outs(%dst : $dst) {quant_type = #pto<quant_type INT8_SYM>}"
    tiles = quantiser_tiles(np.int8)
    after = run_ops(body, **tiles)
    assert after["dst"][:, :7].tolist() == [[0, 2, 2, -2, 127, -128, 9], [2, 6, 10, -10, 127, -128, 9]]
    assert (after["src"] == tiles["src"].data).all()


@pytest.mark.parametrize("arch", ["a3", "a5"])
def test_asymmetric_quantisation_rounds_after_the_offset(arch):
    body = """pto.tquant ins(%src, %fp, %offset : $src, $fp, $offset) outs(%dst, %tmp : $dst, $tmp)
        {quant_type = #pto<quant_type INT8_ASYM>}"""
    tiles, warnings = quantiser_tiles(np.uint8), []
    after = run_ops(body, **tiles, offset=column(1, 100), tmp=tiles["src"], arch=arch, warnings=warnings)
    assert after["dst"][:, :7].tolist() == [[2, 2, 4, 0, 201, 0, 9], [102, 106, 110, 90, 255, 0, 9]]
    assert (after["src"] == tiles["src"].data).all() == (arch == "a5")
    assert bool(warnings) == (arch == "a3")  # What a3 leaves in src and tmp is stored.


@pytest.mark.parametrize("dtype", [np.int8, np.int16])
def test_dequantisation_takes_the_first_column(dtype):
    after = run_ops(
        "pto.tdequant ins(%src, %scale, %offset : $src, $scale, $offset) outs(%dst : $dst)",
        src=Vec(np.resize(dtype([-128, 0, 127, 1]), (2, 32)), (2, 3)),
        scale=np.float32([[0.5, *range(7)], [-2, *range(7)]]),
        offset=np.float32([[1, *range(7)], [0.25, *range(7)]]),
        dst=Vec(np.full((2, 8), 9, np.float32), (2, 3)),
    )
    assert after["dst"][:, :4].tolist() == [[-64.5, -0.5, 63, 9], [256.5, 0.5, -253.5, 9]]


def quantise_mx(src, groups, *attributes, fp4=False, exp=None, valid=None, **more):
    """`groups` is the shape of max and scaling, and then their valid shape."""
    (rows, cols), (_, valid_cols) = src.shape, valid or src.shape
    tiles = {
        "dst": Vec(np.zeros((rows, cols >> fp4), np.uint8), (rows, valid_cols >> fp4), dtype=FP4 if fp4 else "i8"),
        "exp": exp or Vec(np.zeros(groups[0], np.uint8), groups[1]),
        "max": Vec(np.zeros(groups[0], src.dtype), groups[1]),
        "scaling": Vec(np.zeros(groups[0], src.dtype), groups[1]),
    } | more
    outs = f"{', '.join(f'%{name}' for name in tiles)} : {', '.join(f'${name}' for name in tiles)}"
    listed = ", ".join([f"quant_type = #pto<quant_type {'MXFP4_E2M1' if fp4 else 'MXFP8'}>", *attributes])
    return run_ops(f"pto.tquant.mx ins(%src : $src) outs({outs}) {{{listed}}}", src=Vec(src, valid), **tiles)


AXIS0, NV = "grpAxis = #pto<mx_group_axis axis0>", "quantScaleAlg = #pto<quant_scale_alg nv>"


@pytest.mark.parametrize(
    ("rule", "exponents", "firsts"),
    [
        ((), [127, 127, 128, 119, 0, 0, 247, 255], [448, -448, 256, 256, 0, 2**-3, 448, NAN]),
        ((NV,), [127, 128, 128, 119, 0, 0, 254, 255], [448, -256, 256, 256, 0, 2**-3, 448, NAN]),
    ],
)
def test_mx_scale_rules(rule, exponents, firsts):
    src = np.zeros((8, 32), np.float32)
    src[:, 5] = [448, -500, 512, 1, 0, 2**-130, INF, NAN]
    after = quantise_mx(src, ((1, 64), (1, 8)), *rule)
    assert after["exp"][0, :9].tolist() == [*exponents, 0]
    np.testing.assert_array_equal(after["max"][0, :8], abs(src[:, 5]))
    np.testing.assert_array_equal(after["scaling"][0, :8], [*(2.0 ** (127 - e) for e in exponents[:7]), NAN])
    np.testing.assert_array_equal(after["dst"].view(float8_e4m3fn)[:, 5].astype(np.float32), firsts)


@pytest.mark.parametrize("fp4", [False, True])
@pytest.mark.parametrize("dtype", [np.float16, bfloat16])
def test_mx_groups_of_rows_interleaved_and_padded(dtype, fp4):
    chance = np.random.default_rng(1)
    src = (chance.normal(size=(64, 64)) * 2.0 ** chance.integers(-6, 6, (2, 64)).repeat(32, 0)).astype(dtype)
    exp = Vec(np.zeros((1, 128), np.uint8), (1, 96))
    after = quantise_mx(src, ((2, 64), (2, 48)), AXIS0, "interleave = true", fp4=fp4, exp=exp, valid=(64, 48))
    values = src[:, :48].astype(np.float32)
    maxima = np.stack((abs(values[:32]).max(0), abs(values[32:]).max(0)))
    powers = np.floor(np.log2(maxima)) - (2 if fp4 else 8)
    assert (after["exp"][0, :96] == powers.T.ravel() + 127).all()
    assert (after["scaling"].view(bfloat16)[:, :48] == 2**-powers).all()
    assert (after["max"].view(np.uint16)[:, :48] == maxima.view(np.uint32) >> 16).all()
    scaled = values / 2 ** powers.repeat(32, 0)
    wanted = packed(scaled) if fp4 else scaled.clip(-448, 448).astype(float8_e4m3fn).view(np.uint8)
    assert (after["dst"][:, : wanted.shape[1]] == wanted).all()
    assert not after["src"][:, 48:].any()


def test_mx_nv_keeps_an_f16_maximum_and_fp4_has_no_nan():
    src = np.full((32, 64), 6.004, np.float16)
    src[3, 1] = NAN
    after = quantise_mx(src, ((1, 64), None), AXIS0, NV, fp4=True)
    assert after["max"][0, 0] == src[0, 0]
    assert after["exp"][0, :2].tolist() == [128, 255]
    assert after["dst"][:, 0].tolist() == [0x75] * 32


def test_mx_exponents_in_rows():
    src = (2.0 ** np.arange(16)).repeat(32).reshape(2, 256).astype(np.float32)
    after = quantise_mx(src, ((2, 8), None), exp=Vec(np.zeros((2, 32), np.uint8), (2, 8)))
    assert after["exp"][:, :9].tolist() == [[*range(119, 127), 0], [*range(127, 135), 0]]


def quantise_to_boxes(rows, mode="nz", room=64):
    src = (2.0 ** np.arange(rows * 4)).repeat(32).reshape(rows, 128).astype(np.float32)
    boxes = np.zeros((1, room), np.uint8)
    return quantise_mx(src, ((1, 128), (1, rows * 4)), f"storeMode = #pto<vec_store_mode {mode}>", exp_zz=boxes)


def test_mx_exponents_in_boxes():
    wanted = [119 + 4 * row + 2 * box + col for box in range(2) for row in range(16) for col in range(2)]
    assert quantise_to_boxes(16)["exp_zz"][0].tolist() == wanted


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((16, "nd"), "only for storeMode nz"), ((8,), "do not fill"), ((16, "nz", 32), "out of bounds")],
)
def test_mx_boxes_that_cannot_be_written(arguments, message):
    with pytest.raises(CompileError) as raised:
        quantise_to_boxes(*arguments)
    assert message in raised.value.diagnostic.message
