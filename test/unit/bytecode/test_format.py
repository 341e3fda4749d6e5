"""What the bytes mean. A change that fails here breaks users' files."""

import re
from hashlib import sha256

import pytest

from ptoas.bytecode.convert import to_bytecode, to_text
from ptoas.bytecode.opcodes import by_opcode
from ptoas.dialects.diagnostics import CompileError
from ptoas.text.source import Source
from support.bytecode_files import STORED, file_of

ACC = "!pto.tile_buf<acc, 32x32xf32, blayout=col_major, slayout=row_major, fractal=1024>"
FP = "!pto.tile_buf<scaling, 1x32xui64>"
MAT = "!pto.tile_buf<mat, 32x32xi8, blayout=col_major, slayout=row_major>"
PART = "!pto.partition_tensor_view<32x32xi8>"
RAGGED = "!pto.tile_buf<vec, 8x64xf32, valid=8x40>"
PADDED = "!pto.tile_buf<vec, 8x64xf32, pad=1>"
ARGUMENTS = [ACC, FP, "index", "index", MAT, PART, RAGGED, PADDED]


def encoded(text, **switches):
    return to_bytecode(Source("stored.pto", text), **switches)


def kernel(body):
    return f"func.func @f({', '.join(f'%{i}: {type}' for i, type in enumerate(ARGUMENTS))}) {{\n{body}\nreturn\n}}"


def test_the_stored_file_is_what_its_text_encodes_to():
    text = STORED.with_suffix(".pto").read_text()
    assert encoded(text, allow_generic=True, debug_info=True) == STORED.read_bytes()


@pytest.mark.parametrize("switches", [{}, {"generic": True}, {"float_bits": True}])
def test_the_stored_file_decodes_to_its_text(switches):
    text = to_text(STORED.read_bytes(), **switches)
    assert encoded(text, allow_generic=True) == encoded(STORED.with_suffix(".pto").read_text(), allow_generic=True)


def test_names_and_places_survive():
    text = to_text(STORED.read_bytes(), locations=True)
    assert encoded(text, allow_generic=True, debug_info=True) == STORED.read_bytes()


def test_an_empty_yield_that_is_not_implicit_survives():
    data = encoded(kernel("scf.execute_region {\nscf.yield\n}"), allow_generic=True)
    assert encoded(to_text(data), allow_generic=True) == data


def test_no_row_of_the_table_changes():
    rows = [
        (it.opcode, it.variant, it.name, it.operands, it.results, it.regions, it.immediate.name, it.order)
        for _, layouts in sorted(by_opcode().items())
        for it in layouts
    ]
    assert len(by_opcode()) == 181
    assert sha256(repr(rows).encode()).hexdigest()[:16] == "4fb4e325c01f1f70"


@pytest.mark.parametrize(
    ("record", "op", "is_written"),
    [
        ("2210 00 0001020304", "pto.textract ins(%0, %2, %3 fp %1) outs(%4)", True),
        ("2e10 00 0001020304", "pto.tinsert ins(%0, %2, %3 fp %1) outs(%4)", True),
        ("3910 00 000104", "pto.tmov ins(%0, %1) outs(%4)", True),
        ("6610 00 000105", "pto.tstore ins(%0 fp %1) outs(%5)", True),
        ("2410 00 0607", "pto.tfillpad ins(%6) outs(%7)", False),
        ("2510 00 0607", "pto.tfillpad ins(%6) outs(%7)", False),
    ],
)
def test_an_old_opcode_decodes_to_the_unified_op(record, op, is_written):
    data = bytes.fromhex(record)
    text = to_text(file_of(ARGUMENTS, [data]))
    assert re.sub(r" : (!pto\.\w+<[^>]*>|index|, (?!%))+", "", text.splitlines()[2].strip()) == op
    opcode = data[:2] if is_written else bytes.fromhex("2310")
    assert re.search(re.escape(opcode) + b"." + re.escape(data[3:]), encoded(text), re.DOTALL)


def test_a_record_without_segment_sizes_has_its_required_operands():
    text = to_text(file_of(["!pto.partition_tensor_view<8x64xf32>", PADDED], [bytes.fromhex("2f10 00 0001")]))
    assert "pto.tload ins(%0 : " in text


@pytest.mark.parametrize(
    ("type", "entry", "shown"),
    [
        ("i1", "01 02 7f", "true"),
        ("i1", "01 02 01", "true"),
        ("i32", "01 02 ff7e", "-129 : i32"),
        ("i64", "01 02 8080808080808080807f", "-9223372036854775808 : i64"),
        ("i64", "04 02 08 feffffffffffffff", "-2 : i64"),
        ("f16", "02 02 02 00fc", "0xFC00 : f16"),
        ("bf16", "02 02 02 803f", "0x3F80 : bf16"),
    ],
)
def test_constants(type, entry, shown):
    text = to_text(file_of([type], [bytes.fromhex("0320 00 00 02")], constants=[bytes.fromhex(entry)]), float_bits=True)
    assert f"arith.constant {shown}\n" in text
    assert to_text(encoded(text), float_bits=True) == text


def test_attributes_are_spelt_as_mlir_prints_them():
    data = encoded('module attributes {z.b = [1, 2 : i32], "z-a", z.c = {y = 1, x = true}} {}')
    assert b'{"z-a", z.b = [1, 2 : i32], z.c = {x = true, y = 1 : i64}}' in data
    stored = STORED.read_bytes()
    assert b"{precisionType = #pto<exp_precision default>}" in stored
    assert b"{operandSegmentSizes = array<i32: 1, 1, 1>}" in stored


@pytest.mark.parametrize("layout", ["", "blayout=col_major, "])
@pytest.mark.parametrize("arch", ["a2a3", "a5"])
def test_a_left_tile_stays_as_written(arch, layout):
    tile = f"!pto.tile_buf<left, 16x16xf16, {layout}slayout=row_major>"
    text = f'module attributes {{pto.target_arch = "{arch}"}} {{ func.func private @f({tile}) }}'
    assert tile in to_text(encoded(text))


RELU = "{reluPreMode = #pto<relu_pre_mode normal_relu>}"


def test_a_form_that_its_opcode_would_lose_is_generic():
    data = encoded(kernel(f"pto.tmov ins(%0 : {ACC}, %1 : {FP}) outs(%4 : {MAT}) {RELU}"))
    assert b"pto.tmov" in data
    assert RELU in to_text(data)


@pytest.mark.parametrize(
    ("op", "message"),
    [
        ("%q = arith.divsi %2, %3 : index", "not in the v0 opcode table"),
        (f"pto.tstore ins(%0 : {ACC} fp %1 : {FP}) outs(%5 : {PART}) {RELU}", "cannot be represented safely"),
    ],
)
def test_some_generic_records_need_leave(op, message):
    with pytest.raises(CompileError, match=message) as caught:
        encoded(kernel(op))
    assert caught.value.diagnostic.position.line == 2
    assert op in to_text(encoded(kernel(op), allow_generic=True, debug_info=True))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("module { module {} }", "only functions"),
        ("func.func @f() {\ncf.br ^end\n^end:\nreturn\n}", "no branches"),
        (kernel(f"pto.tabs ins(%0 : {ACC}) outs(%0 : {ACC})"), "vec"),
    ],
)
def test_what_cannot_be_stored_is_refused(text, message):
    with pytest.raises(CompileError, match=message):
        encoded(text, allow_generic=True)
