"""C++ that depends on the arch, the kind of core or the memory."""

import pytest

from support.compiling import compile_text
from support.terse import kernel

FENCE = "pto.fence.barrier_all #pto.fence_scope<gm>"


@pytest.mark.parametrize(("prefix", "names_fix"), [("cube: ", True), ("vector: ", False), ("", False)])
def test_a_fence_names_fix_only_where_the_core_surely_has_it(prefix, names_fix):
    cpp = compile_text(kernel(prefix + FENCE)[0])
    assert ("pipe_barrier(PIPE_FIX)" in cpp, "pipe_barrier(PIPE_ALL)" in cpp) == (names_fix, not names_fix)


@pytest.mark.parametrize(("prefix", "flushes"), [("", True), ("a5: ", False)])
def test_a_scatter_on_the_scalar_pipe_flushes_the_cache(prefix, flushes):
    text, arch = kernel(prefix + "mscatter t ints -> part {coalesce = #pto<coalesce elem>}")
    assert ("dcci(" in compile_text(text, arch=arch)) == flushes


@pytest.mark.parametrize(
    ("layout", "role"),
    [
        ("slayout=row_major, fractal=32", "ScaleLeft"),
        ("blayout=col_major, slayout=col_major, fractal=32", "ScaleRight"),
        ("fractal=512", "Scaling"),
    ],
)
def test_mx_scales_are_tiles_of_their_side(layout, role):
    text = f"func.func private @f(!pto.tile_buf<scaling, 32x32x!pto.f8E8M0, {layout}>)"
    assert f"TileType::{role}," in compile_text(text, arch="a5")


@pytest.mark.parametrize(
    ("attributes", "arch"),
    [
        ('"pto.device-spec" = "Ascend950"', "a5"),
        ('"pto.device-spec" = "Ascend910B1"', "a3"),
        ('"pto.device-spec" = "Ascend950", pto.target_arch = "a3"', "a3"),
    ],
)
def test_the_device_gives_the_arch_if_nothing_else_does(attributes, arch):
    assert f'pto.target_arch = "{arch}"' in compile_text(f"module attributes {{{attributes}}} {{}}", emit_ir=True)
