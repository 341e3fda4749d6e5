"""The expansion of tquant.mx gives what the tile op gives."""

import numpy as np
import pytest

from ptoas.dialects.diagnostics import CompileError
from ptoas.sim.elements import numpy_dtype
from support.tile_kernels import Vec, run_ops

NV, DOWN = ", quantScaleAlg = #pto<quant_scale_alg nv>", ", grpAxis = #pto<mx_group_axis axis0>"


def source(dtype, shape, axis):
    """Groups of all sizes that the type has, among them zeros, an infinity and a NaN."""
    rng, reach = np.random.default_rng(1), 11 if dtype == "f16" else 124
    grouped = shape[::-1] if axis == 0 else shape
    groups = rng.normal(size=(grouped[0] * grouped[1] // 32, 32))
    groups *= 2.0 ** rng.integers(-reach - 10, reach, (len(groups), 1))
    groups[0], groups[1, 3], groups[2, 5], groups[3] = 0, -np.inf, np.nan, groups[3] / abs(groups[3]).max() * 2.0**-119
    values = groups.reshape(grouped).astype(numpy_dtype(dtype))
    return values.T.copy() if axis == 0 else values


def check(dtype, shape, valid, kind, more, **outputs):
    """Each output is a shape and a valid shape. One that is not given is like `max`."""
    pack, held = 1 if kind == "MXFP8" else 2, numpy_dtype(dtype)
    tiles = {
        "src": Vec(source(dtype, shape, 0 if DOWN in more else 1), valid),
        "dst": Vec(
            np.ones((shape[0], shape[1] // pack), np.uint8),
            (valid[0], -(-valid[1] // pack)),
            dtype="ui8" if pack == 1 else "!pto.f4E2M1x2",
        ),
    }
    for name in dict.fromkeys(("exp", "max", "scaling", *outputs)):
        whole, part = outputs.get(name, outputs["max"])
        tiles[name] = Vec(np.ones(whole, np.uint8 if "exp" in name else held), part)
    outs = list(tiles)[1:]
    body = (
        f"pto.tquant.mx ins(%src : $src) outs(%{', %'.join(outs)} : ${', $'.join(outs)}) "
        f"{{quant_type = #pto<quant_type {kind}>{more}}}"
    )
    found, wanted = (
        run_ops(body, expanded=True, warnings=[], **tiles),
        run_ops(body, backend="vpto", warnings=[], **tiles),
    )
    for name in tiles:
        assert found[name].tobytes() == wanted[name].tobytes(), name


FORMS = [("f32", "MXFP8"), ("f16", "MXFP8"), ("bf16", "MXFP8"), ("f16", "MXFP4_E2M1"), ("bf16", "MXFP4_E2M1")]


@pytest.mark.parametrize("scaling", ["", NV])
@pytest.mark.parametrize(("dtype", "kind"), FORMS)
def test_groups_of_rows(dtype, kind, scaling):
    check(dtype, (64, 128), (64, 71), kind, DOWN + scaling, max=((2, 128), (2, 71)))


def test_rows_of_less_than_a_block():
    check("bf16", (64, 32), (64, 32), "MXFP4_E2M1", DOWN, max=((2, 32), (2, 32)))


def test_interleaved_exponents():
    more = f"{DOWN}, interleave = true"
    check("f16", (128, 96), (128, 96), "MXFP8", more, max=((4, 96), (4, 96)), exp=((2, 192), (2, 192)))


@pytest.mark.parametrize(("dtype", "kind"), FORMS)
def test_groups_of_columns(dtype, kind):
    check(dtype, (24, 96), (23, 96), kind, "", max=((1, 128), (1, 69)))


@pytest.mark.parametrize("scaling", ["", NV])
def test_a_row_of_exponents_for_each_row(scaling):
    check("f32", (8, 128), (8, 96), "MXFP8", scaling, max=((1, 32), (1, 24)), exp=((8, 32), (8, 3)))


@pytest.mark.parametrize("exp", [((1, 128), (1, 128)), ((32, 32), (32, 4))])
def test_exponents_in_boxes(exp):
    outputs = {"max": ((1, 256), (1, 128)), "exp": exp, "exp_zz": ((1, 128), (1, 128))}
    check("f32", (32, 128), (32, 128), "MXFP8", ", storeMode = #pto<vec_store_mode nz>", **outputs)


@pytest.mark.parametrize(("mode", "message"), [("nd", "only for storeMode nz"), ("nz", "not whole boxes")])
def test_boxes_that_are_not_defined(mode, message):
    flat = (1, 64), (1, 16)
    with pytest.raises(CompileError, match=message):
        check("f32", (8, 64), (8, 64), "MXFP8", f", storeMode = #pto<vec_store_mode {mode}>", max=flat, exp_zz=flat)
