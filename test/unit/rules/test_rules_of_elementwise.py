"""The rules of elementwise ops."""

import pytest

from support.terse import (
    assert_accepted,
    assert_doubted,
    assert_refused,
)

REFUSED = [
    ("tadd t -> t", "takes ins(src0, src1), but has 1 here"),
    ("tadd t flat -> t", "src1 in the vec address space, not mat"),
    ("tadd t half -> t", "src0 and src1 to have the same element type, not f32 and f16"),
    ("tadd brain brain -> brain", "i16, i32, f16 or f32 on a3, not bf16"),
    ("a5: tmul bytes bytes -> bytes", "on a5, not i8"),
    ("tdiv ints ints -> ints", "f16 or f32 on a3, not i32"),
    ("tadd t turned -> t", "src1 to use the row_major blayout"),
    ("tadd t upper -> t", "same valid rows, not 16 and 8"),
    ("texp ints -> ints", "f16 or f32"),
    ("texp turned -> t", "src to use the row_major blayout"),
    ("texp narrow -> t", "same valid columns, not 32 and 64"),
    ("trsqrt t crumb -> t", "tmp to hold at least 32 bytes, not 16"),
    ("tadds t t -> t", "scalar to be an integer or a float"),
    ("tadds upper x -> t", "same valid rows"),
    ("tdivs x x -> t", "one tile and one scalar"),
    ("tdivs x upper -> t", "same valid rows"),
    ("tcvt t -> tiny", "on a3, not f8E5M2"),
    ("a5: tcvt half -> tiny", "8-bit floats only from and to f32"),
    ("tcvt upper -> half", "same valid rows"),
    ("tcvt t block -> shorts", "tmp to hold at least 256 bytes, not 32"),
    ("tcvt narrow row -> narrow_shorts", "tmp to hold at least 3968 bytes, not 256"),
    ("tcvt half block -> bytes", "tmp to hold at least 256 bytes"),
]

ACCEPTED = [
    "a5: tadd brain brain -> brain",
    "tadd open upper -> open",
    "a5: tcvt t -> tiny",
    "tcvt t row -> shorts",
    "tcvt open row -> open_shorts",
]

DOUBTED = [
    ("tcvt t -> bytes", "no form from f32 to i8 in the library for a3, only to f16,"),
    ("tcvt bytes -> ints", "no form from i8 to i32"),
    ("a5: tcvt bytes -> ints", None),
]


@pytest.mark.parametrize(("case", "message"), REFUSED)
def test_refused(case, message):
    assert_refused(case, message)


@pytest.mark.parametrize("case", ACCEPTED)
def test_accepted(case):
    assert_accepted(case)


@pytest.mark.parametrize(("case", "message"), DOUBTED)
def test_doubted(case, message):
    assert_doubted(case, message)
