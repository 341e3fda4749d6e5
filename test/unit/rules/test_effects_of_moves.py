"""What the copies and the products tell sync and the planner."""

import pytest

from ptoas.dialects.pto.target import Pipe
from support.compiling import compile_text, error_of
from support.terse import NZ, kernel, last_op, partition

SCALES = "16x2x!pto.f8E8M0, slayout=row_major, fractal=32"
TILES = {
    "fp": "scaling, 1x16xui64",
    "staged_fp": "mat, 1x16xui64",
    "scales": f"scaling, {SCALES}",
    "staged_scales": f"mat, {SCALES}",
    "a": f"left, 16x64xf8E4M3FN, {NZ}",
    "square": "vec, 16x16xf32",
    "e": "vec, 16x32xui8",
    "tmp": "vec, 1x96xui8",
    "z": "vec, 16x32xui8, slayout=row_major",
}
VIEWS = {"upper_part": "8x64xf32", "tall_part": "32x16xf32", "deep_part": "1x2x8x64xf32", "any_part": "?x?xf32"}
OWN = {
    **{name: f"!pto.tile_buf<{text}>" for name, text in TILES.items()},
    **{name: f"!pto.partition_tensor_view<{text}>" for name, text in VIEWS.items()},
    "m": "index",
}
REPACK = "a5: pto.tmov ins($e : !e, $tmp : !tmp) outs($z : !z)"


def load(sizes, between=""):
    """Into a tile whose valid shape is %n x %m."""
    tile = "%d = pto.alloc_tile valid_row = $n valid_col = $m : !open"
    return f"%g = {partition(sizes, '!any_part')}; {tile}; {between}pto.tload ins(%g : !any_part) outs(%d : !open)"


@pytest.mark.parametrize(
    ("case", "fills"),
    [
        ("tload part -> t", True),
        ("tload part -> open", True),
        ("tload deep_part -> t", True),
        ("tload upper_part -> upper", True),
        ("tload upper_part -> t", False),
        ("tload upper_part -> open", False),
        ("tload tall_part -> narrow", False),
        ("tload any_part -> t", False),
        (load("$n, $m"), True),
        (load("$n, %c64"), True),
        (load("$m, $n"), False),
        (load("$n, $m", "pto.set_validshape %d, $m, $m : !open; "), False),
        ("tprefetch part -> t", False),
        ("tmov t -> upper", True),
        ("tmov upper -> t", False),
        ("tmov open -> t", False),
        ("tmov mat -> left", True),
        ("a5: tmov acc -> square {accToVecMode = #pto.acc_to_vec_mode<dual_mode_split_n>}", False),
        ("textract t n n -> small", True),
        ("tinsert small n n -> t", False),
        ("tfillpad upper -> padded", True),
        ("tfillpad mat -> mat", False),
    ],
)
def test_fills_only_what_is_surely_overwritten(case, fills):
    op, arch = last_op(case, OWN)
    assert op.fills(arch) is fills


@pytest.mark.parametrize(
    ("case", "pipe", "accesses"),
    [
        ("tprefetch part -> t", Pipe.MTE2, "read part, write t"),
        ("tmov staged_fp -> fp", Pipe.FIX, "read staged_fp, write fp"),
        ("a5: tmov staged_scales -> scales", Pipe.MTE1, "read staged_scales, write scales"),
        ("textract staged_fp n n -> fp", Pipe.MTE1, "read staged_fp, write fp"),
        ("tinsert small n n -> t", Pipe.V, "read small, write t"),
        ("tinsert acc n n -> mat", Pipe.FIX, "read acc, write mat"),
        ("a5: tinsert t n n -> flat", Pipe.MTE3, "read t, write flat"),
        (
            "pto.tstore ins($acc : !acc fp $fp : !fp) outs($part_i8 : !part_i8)",
            Pipe.FIX,
            "read acc, read fp, write part_i8",
        ),
        (REPACK, Pipe.V, "read e, write z, write e, scratch tmp"),
        (REPACK + " {grpAxis = #pto<mx_group_axis axis0>}", Pipe.V, "read e, write z"),
        ("a5: tget_scale_addr a -> scales", Pipe.S, ""),
        ("tfillpad mat -> mat", Pipe.MTE2, "read mat, write mat"),
    ],
)
def test_pipes_and_accesses(case, pipe, accesses):
    op, arch = last_op(case, OWN)
    (phase,) = op.phases(arch)
    found = (f"{role.name.lower()} {getattr(target, 'tile', target).name_hint}" for target, role in phase.accesses)
    assert (phase.pipe, ", ".join(found)) == (pipe, accesses)


@pytest.mark.parametrize(
    ("case", "tied"),
    [("tfillpad mat -> mat", "src"), ("tfillpad t -> padded", ""), ("tmatmul.acc acc left right -> acc", "acc_in")],
)
def test_what_the_library_takes_to_be_at_the_address_of_dst(case, tied):
    assert tied == last_op(case, OWN)[0].tied_input()


def repack_at(**addresses):
    tiles = (
        f"%{name}_at = arith.constant {at} : i64; %{name} = pto.alloc_tile addr = %{name}_at : !{name}; "
        for name, at in addresses.items()
    )
    return kernel("".join(tiles) + REPACK.removeprefix("a5: ").replace("$", "%"), OWN)[0]


def test_the_tiles_of_a_repack_share_no_bytes():
    assert "TMOV(z, e, tmp);" in compile_text(repack_at(e=0, z=512, tmp=1024), arch="a5")
    assert "src and dst to share no byte" in error_of(repack_at(e=0, z=480, tmp=1024), arch="a5").message
    assert "dst and fp to share no byte" in error_of(repack_at(e=0, z=512, tmp=992), arch="a5").message
