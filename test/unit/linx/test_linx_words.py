"""Single words: the public vectors, the size codes, and what is refused."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ptoas.dialects.linx.encodings import forms
from ptoas.dialects.linx.forms import word_bytes
from ptoas.dialects.linx.instructions import Dimension, LocalTiles, TileName
from ptoas.dialects.linx.releases import RELEASES, IsaError
from ptoas.dialects.linx.sizes import capacity_for, size_code
from ptoas.dialects.linx.words import decode, encode, parse, text_of

OLD, MIDDLE, NEW = RELEASES.values()

GOLDEN = {
    "B.IOT t#1, mask=1111": 0x04005E13,
    "B.IOT t#1.reuse, mask=1111": 0x00005E13,
    "B.IOT t#1, u#1, mask=1111": 0x40002E13,
    "B.IOT t#1.reuse, u#1, mask=1111": 0x40003E13,
    "B.IOT t#1, u#1.reuse, mask=1111": 0x40007E13,
    "B.IOT t#1.reuse, u#1.reuse, mask=1111": 0x40004E13,
    "B.IOS S3, mask=1111": 0x04301E13,
    "B.IOS S3.reuse, mask=1111": 0x00301E13,
    "B.IOS mask=1111, ->S3<512B>": 0x00319E13,
    "B.IOT mask=1111, last, ->t<128B>": 0x0008EE13,
    "B.IOT mask=1111, last, ->t<64KB>": 0x000D6E13,
    "B.IOT t#1.reuse, t#2.reuse, mask=1111, last, ->t<2KB>": 0x040ACE13,
    "B.IOS S2.reuse, mask=1000": 0x00201213,
    "B.IOS mask=1000, ->S5<4KB>": 0x00531213,
    "B.IOR [a0,zero,a2],[]": 0x20010013,
    "B.IOR [zero,zero,a2],[]": 0x20000013,
    "BSTART.TLSU TLOAD, U8": 0xD8011181,
    "BSTART.TLSU TSTORE, U8": 0xD8111181,
    "BSTART.CUBE TMATMUL, FP32": 0x08031181,
    "B.DATR ND2M32, DTYPE_NONE, Zero": 0x01F01AA3,
    "B.DATR M322ND, DTYPE_NONE, Null": 0x19F01C23,
    "add a0, a1, ->a2": 0x06310205,
    "sub a0, a1, ->a2": 0x06311205,
    "and a0, a1, ->a2": 0x06312205,
}
IN_BOTH_LAYOUTS = {
    "BSTART.TLSU TLOAD, FP32": (0x08011181, 0x08011181),
    "B.IOS mask=0001, ->S0<32KB>": (0x00049813, 0x00009E13),
    "B.IOR [a1,a4],[]": (0x00618013, 0x00618013),
    "B.IOS mask=0001, ->S1<32KB>": (0x00149813, 0x00109E13),
    "B.IOR [a2,a4],[]": (0x00620013, 0x00620013),
    "BSTART.CUBE TMATMUL, FP32": (0x08031181, 0x08031181),
    "B.IOS S0, mask=1111": (0x04001E13, 0x00079013),
    "B.IOS S1, mask=1111": (0x04101E13, 0x00179013),
    "B.IOT mask=1111, last, ->t<4KB>": (0x000B6E13, 0x000FEC13),
}
OLD_SHARED_FORMS = {
    "BSTART.TLSU TMOV.L2S.INSERT, FP64": 0x00911181,
    "BSTART.TLSU TMOV.L2S.PUBLISH, FP64": 0x00A11181,
    "BSTART.TLSU TSTORE.SPART, FP64": 0x00E11181,
}
WORKED_BY_HAND = {
    "B.DIM a0, 4097, ->lb2": 0x001120C3,
    "C.B.DIMI 1, ->lb2": 0x807C,
    "sdi a0, [sp, -1]": 0xFE113FD9,
    "ldi [sp, -1], ->a0": 0xFFF0B119,
    "lui -1, ->a0": 0xFFFFF117,
    "add a0, a1<<2, ->a2": 0x16310205,
    "C.BSTART COND, .-2": 0xFFF4,
    "BSTART.STD DIRECT, .+4": 0x00012001,
    "BSTART.TEPL TCOLARGMIN, S32": 0x8DD19181,
    "BSTART.TEPL TCVT, FP16": 0x21B19181,
    "B.FPATR 0, 0, 0, 0, 0, 0, 0, 0, 1": 0x00002123,
    "B.DATR NORM, FP16, Zero, RTZ, LT, sat": 0x44411023,
}


@pytest.mark.parametrize(
    ("release", "text", "word"),
    [
        *((NEW, *pair) for pair in (GOLDEN | WORKED_BY_HAND).items()),
        *((NEW, text, new) for text, (new, _) in IN_BOTH_LAYOUTS.items()),
        *((OLD, text, old) for text, (_, old) in IN_BOTH_LAYOUTS.items()),
        *((OLD, *pair) for pair in OLD_SHARED_FORMS.items()),
        (NEW, "B.IOS mask=1111, ->S0<128B>", 0x00009E13),
        (MIDDLE, "B.IOT t#1.reuse, u#1.reuse, mask=1111", 0x40004E13),
    ],
)
def test_golden_words(release, text, word):
    assert encode(parse(text, release), release) == word
    assert text_of(decode(word, release), release) == text


@pytest.mark.parametrize(
    ("release", "alias", "text"),
    [
        (NEW, "BSTART.TLOAD FP32", "BSTART.TLSU TLOAD, FP32"),
        (NEW, "BSTART.TMATMUL.ACC FP16", "BSTART.CUBE TMATMUL.ACC, FP16"),
        (NEW, "BSTART.VEC TADD, U32", "BSTART.TEPL TADD, U32"),
        (NEW, "bstart.sfu  TEXP ,FP32", "BSTART.TEPL TEXP, FP32"),
        (NEW, "B.IOR [a0, zero, zero], ->zero", "B.IOR [a0],[]"),
        (NEW, "B.FPATR 0, 0, 0, 0, 0, 0, 0, 1, 0, 0", "B.FPATR 0, 0, 0, 0, 0, 0, 0, 1, 0"),
        (NEW, "lui 0xfffff, ->a0", "lui -1, ->a0"),
        (MIDDLE, "B.IOT t#1, mask=1111", "B.IOT t#1.reuse, mask=1111"),
        (OLD, "B.IOS S255.reuse, mask=0101", "B.IOS S255, mask=0101"),
    ],
)
def test_aliases(release, alias, text):
    assert text_of(parse(alias, release), release) == text


@pytest.mark.parametrize(
    ("release", "word"),
    [
        *((NEW, word) for word in (0x08005E13, 0x80005E13, 0x04319E13, 0x00006E13, 0x000DEE13, 0x000FEE13, 0x01F01123)),
        *((NEW, 0x00301E13 | 1 << bit) for bit in (7, 8, 19, 27, 28, 31)),
        (NEW, 0x00005E93),  # A hand, but no destination.
        (NEW, 0x00369E13),  # The Shared size code 13.
        (NEW, 0x000C0013),  # B.IOR with the register 24.
        (NEW, 0x00E11181),
        *((release, word) for release in (OLD, MIDDLE) for word in (0x04005E13, 0x40002E13)),
        (MIDDLE, 0x04301E13),
        (OLD, 0x01F01AA3),
        (OLD, 0x00002123),
    ],
)
def test_words_that_must_not_decode(release, word):
    with pytest.raises(IsaError, match="is no instruction"):
        decode(word, release)


@pytest.mark.parametrize(
    ("text", "message", "at"),
    [
        ("C.B.IOS S3", "C.B.IOS is retired; use B.IOS", "C.B"),
        ("B.IOD t#1", "retired", "B.IOD"),
        ("BSTART.PAR TADD, FP32", "retired", "BSTART"),
        ("B.IOT t#17, mask=1111", "#1 to #16", "t#17"),
        ("B.IOT tu#1, mask=1111", "t, u, m or n", "tu#1"),
        ("B.IOT t#1, mask=0101", "no PE mask of 0.58.7; there are 0000, 1000", "0101"),
        ("B.IOT mask=1111, last", "expected 'B.IOT", "mask"),
        ("B.IOT mask=1111, ->t<0B>", "too small", "0B"),
        ("B.IOT mask=1111, ->t<128KB>", "too large", "128KB"),
        ("B.IOS S64, mask=1111", "from 0 to 63", "64"),
        ("B.IOS mask=1000, ->S1.reuse<1KB>", "a destination cannot be '.reuse'", ".reuse"),
        ("BSTART.TLSU TLAOD, FP32", "did you mean 'TLOAD'", "TLAOD"),
        ("BSTART.TSTORE.SPART FP32", "in 0.58.1 only", "BSTART"),
        ("addi a0, -1, ->a0", "from 0 to 4095", "-1"),
        ("C.B.DIMI 1, ->lb3", "from 0 to 2", "3"),
    ],
)
def test_text_that_is_refused(text, message, at):
    with pytest.raises(IsaError, match=message) as caught:
        parse(text, NEW)
    assert caught.value.column == text.index(at)


def test_the_bits_of_the_retired_compact_form_are_a_dimension_now():
    assert decode(0x00FC, NEW) == Dimension(slot=0, immediate=3, compact=True)


@pytest.mark.parametrize("release", [OLD, MIDDLE])
def test_a_release_without_last_use_cannot_encode_one(release):
    with pytest.raises(IsaError, match="cannot encode"):
        encode(LocalTiles("1111", TileName("t", 1), keeps_first=False), release)


def test_each_kind_has_its_own_sizes():
    assert [size_code(512 << step, "Shared", OLD) for step in range(7)] == [1, 2, 3, 4, 5, 6, 7]
    assert [size_code(128 << step, "Local", OLD) for step in range(7)] == [1, 2, 3, 4, 5, 6, 7]
    assert (size_code(8192, "Local", OLD), size_code(8192, "Shared", OLD)) == (7, 5)
    assert (size_code(64 << 10, "Local", NEW), size_code(256 << 10, "Shared", NEW)) == (10, 12)
    assert (capacity_for(4, "Shared", OLD), capacity_for(3000, "Local", NEW)) == (512, 4096)


@pytest.mark.parametrize(("size", "fault"), [(256, "too small"), (65536, "too large"), (3072, "not a power of two")])
def test_an_illegal_size_gives_the_legal_ones(size, fault):
    with pytest.raises(IsaError, match=f"is {fault}; the sizes in 0.58.1 are 512B, 1KB, 2KB, 4KB, 8KB, 16KB, 32KB$"):
        size_code(size, "Shared", OLD)


def legal_value(field, code):
    """The first from `code` on."""
    while True:
        try:
            return field.value(code % (1 << field.width))
        except IsaError:
            code += 1


@pytest.mark.parametrize("release", RELEASES.values(), ids=RELEASES)
@settings(max_examples=12)
@given(codes=st.lists(st.integers(0, 1 << 20), min_size=9, max_size=9))
def test_every_form_goes_round(release, codes):
    for form in forms(release):
        values = {
            name: legal_value(field, code) for (name, field), code in zip(form.fields.items(), codes, strict=False)
        }
        instruction = form.record(**form.fixed, **values)
        word = encode(instruction, release)
        assert word == form.encode(instruction)
        assert word < 1 << 8 * word_bytes(word)
        texts = form.text(instruction), text_of(instruction, release)
        for back in (decode(word, release), *(parse(text, release) for text in texts)):
            assert (type(back), back) == (form.record, instruction)


@settings(max_examples=500)
@given(st.sampled_from(list(RELEASES.values())), st.sampled_from(list(GOLDEN.values())), st.lists(st.integers(0, 31)))
def test_no_bit_of_a_word_is_ignored(release, word, flips):
    for bit in flips:
        word ^= 1 << bit
    try:
        text = text_of(decode(word, release), release)
    except IsaError:
        return
    assert encode(parse(text, release), release) == word
