"""Bad bytes get an error with their offset, and nothing worse."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ptoas.bytecode import BytecodeError
from ptoas.bytecode.convert import to_bytecode, to_text
from ptoas.bytecode.records import MAX_ENTRIES
from ptoas.text.source import Source
from support.bytecode_files import RETURN, STORED, file_of, leb

VALID = STORED.read_bytes()
TILE = "!pto.tile_buf<vec, 8x64xf32>"


def failure(data):
    with pytest.raises(BytecodeError) as caught:
        to_text(data)
    assert str(caught.value).startswith(f"at byte {caught.value.offset}: ")
    return caught.value


def test_each_truncation_is_noticed():
    assert all(failure(VALID[:size]).offset <= size for size in range(len(VALID)))


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.randoms(use_true_random=True), st.integers(1, 3))
def test_a_mutant_decodes_or_is_refused_at_an_offset(random, changes):
    data = bytearray(VALID)
    for _ in range(changes):
        at = random.randrange(len(data))
        data[at] = random.choice([0, 0x7F, 0xFF, data[at] ^ 1, random.randrange(16), random.randrange(256)])
    try:
        assert to_text(bytes(data), locations=True).startswith("module")
    except BytecodeError as error:
        assert 0 <= error.offset <= len(data)
        assert str(error).isprintable()


@pytest.mark.parametrize(
    ("offset", "replacement", "message"),
    [
        (0, b"X", "not PTO-BC"),
        (6, b"\1", "version 1"),
        (8, b"\1", "flags 1"),
        (10, b"\xff" * 4, "length of 4294967295 bytes"),
        (14, b"\x09", "section 9"),
        (15, b"\xff" * 4, "length of 4294967295 bytes"),
        (19, leb(1 << 60), f"count of {1 << 60}"),
        (19, b"\x80" * 11, "longer than 10 bytes"),
        (23, b"\xff", "not UTF-8"),
    ],
)
def test_a_bad_frame(offset, replacement, message):
    error = failure(VALID[:offset] + replacement + VALID[offset + len(replacement) :])
    assert (error.offset, message in str(error)) == (offset, True)


@pytest.mark.parametrize(
    ("record", "within", "message"),
    [
        ("3412 00", 0, "unknown opcode 0x1234"),
        ("0610 05 0000", 2, "no attribute 5"),
        ("0610 00 0009", 0, "uses value 9"),
        ("0610 00 0001", 0, "'pto.tabs' op"),
        ("0420 00 01 00", 4, "no type 0"),
        ("0320 00 00 02", 3, "no constant 0"),
        ("3210 00 07", 3, "variant 7"),
        ("0510 00 000008", 0, "no event 8"),
        ("6510 00 04 00000000", 0, "cannot have 4 operands"),
        ("2c10 00 0000", 0, "unsupported op 'pto.timg2col'"),
    ],
)
def test_a_bad_record(record, within, message):
    op = bytes.fromhex(record)
    data = file_of([TILE, "index"], [op])
    error = failure(data)
    assert message in str(error)
    assert error.offset == len(data) - len(RETURN) - len(op) + within


def test_a_value_does_not_leave_its_region():
    section, use = bytes.fromhex("0600 00 01 01 00 01  0000 00 02"), bytes.fromhex("0020 00 0101 02")
    assert "uses value 1, which is not defined here" in str(failure(file_of(["i64"], [section, use])))


@pytest.mark.parametrize(("type", "entry"), [("i8", "01 02 8002"), ("f32", "01 02 00"), ("f32", "02 02 02 0000")])
def test_a_constant_must_fit_its_type(type, entry):
    data = file_of([type], [bytes.fromhex("0320 00 00 02")], constants=[bytes.fromhex(entry)])
    assert "does not fit" in str(failure(data))


@pytest.mark.parametrize(
    "text",
    ["{a = ", "i32", "{} {}", "{a = " + "[" * 5000, "{a = dense<0> : tensor<4000000000xi32>}"],
    ids=["cut", "type", "two", "deep", "splat"],
)
def test_a_bad_dictionary(text):
    data = file_of(["f32"], [bytes.fromhex("0000 01 02")], dictionaries=[text])
    assert failure(data).offset == data.index(text.encode())


def test_nesting_has_a_limit():
    def nested(depth):
        outer, innermost, end = map(bytes.fromhex, ("0140 00 00 010002", "0140 00 00 010001", "0240 00 00  00"))
        return file_of(["i1"], [outer * (depth - 1) + innermost + end * depth])

    assert to_bytecode(Source("deepest", to_text(nested(62)))).count(bytes.fromhex("0140 00 00")) == 62
    assert "nested more than 64" in str(failure(nested(63)))
    assert "nested more than 64" in str(failure(nested(5000)))


def test_a_small_file_cannot_stand_for_a_huge_module():
    ops = [bytes.fromhex("0000 01 02")] * 1000
    assert "64 MiB" in str(failure(file_of(["i64"], ops, dictionaries=['{a.b = "' + "x" * 100_000 + '"}'])))
    assert "entries" in str(failure(file_of([], [bytes.fromhex("0160 00") + leb(MAX_ENTRIES) + bytes(MAX_ENTRIES)])))
