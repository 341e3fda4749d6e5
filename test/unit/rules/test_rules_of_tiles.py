"""The rules of tile types, and of the ops that declare and view tiles."""

import pytest

from support.terse import (
    NZ,
    TILES,
    assert_accepted,
    assert_refused,
    subview,
    through_window,
)

SLOTS = "!pto.multi_tile_buf<!t, count=2>"

REFUSED = [
    *(
        (through_window(*case), "cannot take a subview that is narrower than its parent")
        for case in [
            ("padded", 8, 8, "vec, 8x8xf32, pad=1", "pto.tfillpad ins($small : !small) outs(%w : WINDOW)"),
            ("t", 2, 32, "vec, 2x32xf32", "pto.treshape %w : WINDOW -> !row"),
            ("big_mat", 16, 16, TILES["mat"], "pto.tmov ins(%w : WINDOW) outs($left : !left)"),
            ("tall_acc", 16, 16, TILES["acc"], "pto.tmatmul ins($left, $right : !left, !right) outs(%w : WINDOW)"),
        ]
    ),
    (
        through_window("t", 8, 8, "vec, 8x8xf32", "pto.tfillpad ins(%w : WINDOW) outs($small : !small)"),
        "at least as large as src, not 8x8 for 16x64",
    ),
    ("pto.declare_tile -> !pto.tile_buf<gm, 8x8xf32>", "a tile lives on the chip"),
    ("pto.declare_tile -> !pto.tile_buf<vec, ?x8xf32>", "rows and cols must be positive constants"),
    ("pto.declare_tile -> !pto.tile_buf<vec, 8xf32>", "a tile has two dimensions"),
    ("pto.declare_tile -> !pto.tile_buf<vec, 8x8xi7>", "'i7' is not a supported element type"),
    ("pto.declare_tile -> !pto.tile_buf<vec, 8x8xf32, valid=9x8>", "valid shape 9x8 exceeds the tile's shape 8x8"),
    ("pto.declare_tile -> !pto.tile_buf<vec, 8x8xf32, fractal=7>", "fractal must be 32, 512 or 1024, not 7"),
    ("pto.declare_tile -> !pto.tile_buf<vec, 8x8xf32, pad=4>", "expected 0 to 3"),
    ("pto.declare_tile -> !pto.tile_buf<vec, 8x8xf32, pad=1, pad=1>", "'pad' is given twice"),
    ("pto.declare_tile -> !pto.tile_buf<loc=vec, dtype=f32, rows=8>", "lacks 'cols'"),
    (f"pto.declare_tile -> !pto.tile_buf<vec, {1 << 63}x8xf32>", "does not fit in 64 bits"),
    ("pto.alloc_tile : !crumb", "each row to be a multiple of 32 bytes, not 16"),
    ("pto.alloc_tile : !pto.tile_buf<vec, 7x8xf32, blayout=col_major>", "each column to be a multiple of 32"),
    (f"pto.alloc_tile : !pto.tile_buf<mat, 8x16xf16, {NZ}>", "shape 8x16 to be whole boxes of 16x16"),
    ("pto.alloc_tile valid_row = $n : !open", "needs a valid_col operand"),
    ("pto.alloc_tile valid_row = $n : !t", "takes no valid_row operand"),
    ("pto.alloc_tile valid_row = %c17 valid_col = $n : !open", "valid_row to be 0 to 16, not 17"),
    ("pto.set_validshape $t, $n, $n : !t", "valid shape is ?x?"),
    ("pto.set_validshape $open, $n, %c_1 : !open", "valid_col to be 0 to 64, not -1"),
    ("pto.treshape $t : !t -> !flat", "result in the vec address space, not mat"),
    ("pto.treshape $t : !t -> !half", "same total byte size, not 4096 and 2048"),
    ("pto.treshape $t : !t -> !boxed", "between boxed and non-boxed"),
    (subview("$n", "vec, 8x64xf32"), "two offsets and two sizes"),
    (subview("$n, $n", "vec, 4x64xf32"), "shape to be the sizes, 8x64"),
    (subview("$n, $n", "vec, 8x64xi32"), "keep the source's space, element type and layout"),
    (subview("%c9, $n", "vec, 8x64xf32"), "covers rows 9 to 17, but the source has 16"),
    (subview("%c_1, $n", "vec, 8x64xf32"), "covers rows -1 to 7"),
    (subview("$n, $n", "vec, 32x64xf32, valid=1x1", sizes="32, 64"), "covers rows 0 to 32"),
    (subview("$n, $n", f"vec, 8x64xf32, {NZ}", source="boxed"), "in rows to be multiples of 16"),
    (subview("$n, $n", "vec, 8x64xf32, valid=?x64"), "needs valid [...]"),
    (subview("$n, $n", "vec, 8x64xf32", "valid [%c4, %c64]"), "give the result's 8 valid rows"),
    (subview("$n, $n", "vec, 8x64xf32, valid=?x?", "valid [%c9, $n]"), "valid_row to be 0 to 8, not 9"),
    ("pto.alloc_multi_tile : !pto.multi_tile_buf<vec, 8x8xf32, count=1>", "count must be >= 2"),
    ("pto.alloc_multi_tile : !pto.multi_tile_buf<!t, count=17>", "and <= 16, not 17"),
    ("pto.alloc_multi_tile : !pto.multi_tile_buf<vec, 8x8xf32, compact=2, count=2>", "row_plus_one"),
    (f"pto.alloc_multi_tile {{pto.multi_buffer_addrs = array<i64: 0>}} : {SLOTS}", "not supported"),
    (f"%m = pto.alloc_multi_tile : {SLOTS}; pto.multi_tile_get %m[%c2] : {SLOTS} -> !t", "out of range for count=2"),
    (f"%m = pto.alloc_multi_tile : {SLOTS}; pto.multi_tile_get %m[$n] : {SLOTS} -> !half", "the slots' type"),
    ("pto.bitcast $t : !t -> !t", "another element type"),
    ("pto.bitcast $t : !t -> !upper_ints", "differ only in element type"),
    ("pto.bitcast $half : !half -> !t", "has a result of 4096 bytes, but src has 2048"),
    ("%a = arith.constant 0 : i64; pto.tassign $t, %a : !t -> !half", "the tile's type"),
]

ACCEPTED = [
    through_window("t", 1, 8, "vec, 1x8xf32", "pto.treshape %w : WINDOW -> !block"),
    subview("%c12, %c0", "vec, 8x64xf32, valid=4x64"),
    subview("%c12, %c0", "vec, 8x64xf32, valid=?x?", "valid [$n, $n]"),
]


@pytest.mark.parametrize(("case", "message"), REFUSED)
def test_refused(case, message):
    assert_refused(case, message)


@pytest.mark.parametrize("case", ACCEPTED)
def test_accepted(case):
    assert_accepted(case)
