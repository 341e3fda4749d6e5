"""The layout that a view gets from its shape, its strides and its users."""

import re

import pytest

from support.compiling import compile_text, error_of, warnings_of

NZ = "blayout=col_major, slayout=row_major"
SCALE = "!pto.f8E8M0"


def kernel(shape, strides, tile=None, given=None, dtype="f32"):
    def values(numbers):
        return ", ".join("%n" if number is None else f"%c{number}" for number in numbers)

    sizes = "x".join(map(str, shape))
    view, part = f"!pto.tensor_view<{sizes}x{dtype}>", f"!pto.partition_tensor_view<{sizes}x{dtype}>"
    layout = f"{{layout = #pto.layout<{given}>}}" if given else ""
    tile_type = f"!pto.tile_buf<{tile}>" if tile else "i32"
    lines = [
        f"func.func @f(%p: !pto.ptr<{dtype}>, %n: index, %tile: {tile_type}) {{",
        *(f"%c{number} = arith.constant {number} : index" for number in {0, *shape, *strides} - {None}),
        f"%v = pto.make_tensor_view %p, shape = [{values(shape)}], strides = [{values(strides)}] {layout} : {view}",
        f"%w = pto.partition_view %v, offsets = [{values([0] * len(shape))}], sizes = [{values(shape)}] : {view}",
        f"pto.tload ins(%w : {part}) outs(%tile : {tile_type})" if tile else f"pto.tprint ins(%w : {part})",
        "return }",
    ]
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("text", "layout"),
    [
        (kernel([16, 64], [64, 1]), "nd"),
        (kernel([16, 64], [1, 16]), "dn"),
        (kernel([16, 64], [1, None]), "dn"),
        (kernel([16, 64], [None, None]), "nd"),
        (kernel([16, 64], [None, None], "vec, 16x64xf32, blayout=col_major"), "dn"),
        (kernel([16, 64], [64, 1], "vec, 16x64xf32, blayout=col_major"), "nd"),
        (kernel([16, 1], [1, 1]), "dn"),
        (kernel([16, 1], [1, 1], "vec, 16x8xf32, valid=16x1"), "nd"),
        (kernel([1, 16], [1, 1]), "nd"),
        (kernel([1, 16], [1, 1], given="dn"), "dn"),
        (kernel([1, 2, 1, 16, 8], [256, 128, 128, 8, 1], f"mat, 16x16xf32, {NZ}"), "nz"),
        (kernel([1, 1, 1, 16, 8], [128, 128, 128, 8, 1], f"vec, 16x8xf32, {NZ}"), "nz"),
        (kernel([1, 2, 1, 16, 8], [256, 128, 128, 8, 1], "vec, 32x8xf32"), "nd"),
        (kernel([16, 16], [16, 1], f"mat, 16x16xf32, {NZ}"), "nd"),
        (kernel([16, 4], [4, 1], f"mat, 16x4x{SCALE}, slayout=row_major, fractal=32", dtype=SCALE), "mx_a_zz"),
        (kernel([1, 4], [4, 1], f"mat, 1x4x{SCALE}, slayout=row_major, fractal=32", dtype=SCALE), "nd"),
        (
            kernel(
                [4, 16], [16, 1], f"mat, 4x16x{SCALE}, blayout=col_major, slayout=col_major, fractal=32", None, SCALE
            ),
            "mx_b_nn",
        ),
    ],
    ids=lambda value: value if len(value) < 9 else "",
)
def test_inferred(text, layout):
    printed = compile_text(text, arch="a5", passes="pto-infer-layout", emit_ir=True)
    assert re.findall(r"#pto.layout<(\w+)>", printed) == [layout]


@pytest.mark.parametrize(("strides", "given"), [([1, 16], "nd"), ([64, 1], "dn"), ([64, 1], "nz")])
def test_a_given_layout_must_fit_the_strides_unless_inference_is_off(strides, given):
    text = kernel([16, 64], strides, given=given)
    assert f"layout mismatch: {given} is given" in error_of(text).message
    assert f"Layout::{given.upper()}" in compile_text(text, infer_layout=False)


def test_boxes_that_the_library_would_not_find_draw_a_warning():
    (warning,) = warnings_of(kernel([16, 8, 4], [32, 4, 1], given="nz"))
    assert "in the last two dimensions" in warning


def test_views_of_two_layouts_cannot_share_a_variable():
    view = "!pto.tensor_view<?x?xf32>"
    text = f"""func.func @f(%c: i1, %p: !pto.ptr<f32>, %n: index) {{
      %c1 = arith.constant 1 : index
      %a = pto.make_tensor_view %p, shape = [%n, %n], strides = [%n, %c1] : {view}
      %b = pto.make_tensor_view %p, shape = [%n, %n], strides = [%c1, %n] : {view}
      %0 = arith.select %c, %a, %b : {view}
      pto.tprint ins(%0 : {view})
      return
    }}"""
    assert "has the layout dn, but a branch, a loop or a call mixes" in error_of(text).message
    assert "Layout::ND" not in compile_text(text.replace("[%n, %c1]", "[%n, %n]"))


def test_a_part_of_mx_scales_starts_at_a_box():
    text = kernel([16, 4], [4, 1], f"mat, 16x4x{SCALE}, slayout=row_major, fractal=32", dtype=SCALE)
    assert "starts inside a box" in error_of(text.replace("[%c0, %c0]", "[%c0, %c1]"), arch="a5").message
