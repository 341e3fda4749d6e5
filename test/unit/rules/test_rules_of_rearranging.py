"""The rules of reductions, broadcasts and rearrangements."""

import pytest

from support.terse import (
    assert_accepted,
    assert_refused,
)

REFUSED = [
    ("trowsum turned t -> col", "src to use the row_major blayout"),
    ("trowsum zz t -> col", "src to use the none_box slayout"),
    ("trowsum upper t -> col", "same valid rows"),
    ("trowsum t t -> turned", "col_major dst to have one column"),
    ("trowsum t t -> t", "one valid column, not 64"),
    ("trowmax t t -> no_col", "one valid column, not 0"),
    ("tcolmax turned -> row", "row_major blayout"),
    ("tcolmax zz -> row", "none_box slayout"),
    ("tcolmax narrow -> row", "same valid columns"),
    ("tcolsum t block -> row {isBinary = true}", "tmp to have at least 64 columns"),
    ("texpands x -> acc", "vec or mat address space"),
    ("texpands x -> longs", "not i64"),
    ("texpands t -> t", "scalar to be an integer or a float"),
    ("texpands x -> turned", "row_major blayout"),
    ("trowexpand col -> zz", "none_box slayout"),
    ("trowexpand col -> upper", "same valid rows"),
    ("trowexpand col -> hollow", "valid sizes to be both 0 or neither"),
    ("tcolexpand row -> narrow", "same valid columns"),
    ("trowexpandmul t col -> turned", "dst to use the row_major blayout"),
    ("trowexpandmul upper col -> upper", "src0 and src1 to have the same valid rows"),
    ("tcolexpandmul upper row -> t", "src0 and dst to have the same valid rows"),
    ("tcolexpandmul t block -> t", "src1 and dst to have the same valid columns"),
    ("tci i -> shorts", "start and dst to have the same element type"),
    ("tci i -> col_ints", "more than one column"),
    ("tci i row -> ints", "at least 768 bytes"),
    ("ttrans turned t -> t", "row_major blayout"),
    ("tconcat t upper -> t", "same valid rows"),
    ("tconcat t narrow -> t", "joins 96 valid columns, but dst has only 64"),
    ("a5: tconcat turned t -> t", "row_major blayout"),
    ("tgather t shorts shorts -> t", "indices's element type to be i32"),
    ("tgather t ints t -> t", "indices and tmp to have the same element type"),
    ("tgather t ints upper_ints -> t", "indices and tmp to have the same valid rows"),
    ("tsort32 row row -> row", "idx's element type to be i32"),
    ("tsort32 turned ints -> t", "row_major blayout"),
    ("tmrgsort t i -> t", "src to have one row, not 16"),
    ("%length = arith.constant 32 : i32; tmrgsort row length -> row", "multiple of 64, not 32"),
]

ACCEPTED = [
    "trowsum t t -> empty_col",
    "trowexpand col -> empty",
    "trowexpandmul t col -> empty",
]


@pytest.mark.parametrize(("case", "message"), REFUSED)
def test_refused(case, message):
    assert_refused(case, message)


@pytest.mark.parametrize("case", ACCEPTED)
def test_accepted(case):
    assert_accepted(case)
