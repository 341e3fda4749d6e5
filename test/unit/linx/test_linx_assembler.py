"""Whole blocks, labels and functions."""

import pytest

from ptoas.dialects.diagnostics import CompileError
from ptoas.dialects.linx.releases import RELEASES
from ptoas.linx.assembler import assemble
from ptoas.linx.disassembler import disassemble, read_words

OLD, _, NEW = RELEASES.values()
LOAD, RESULT = "BSTART.TLOAD FP32", "B.IOT mask=1111, last, ->t<128B>"
FPATR = "B.FPATR 0, 0, 0, 0, 0, 0, 0, 0, 0"

LOOPS = """\
.globl count  // two functions
.type other, @function
count: C.BSTART.STD FALL
  addi zero, 0, ->x0
head:
  C.BSTART COND, head  # backwards
  addi x0, 1, ->x0
  setc.lt x0, a0
  BSTART.STD DIRECT, other
other:
  C.BSTART.STD RET
  c.setc.tgt ra
  C.BSTOP
"""


def test_labels_become_distances_and_come_back():
    program = assemble(LOOPS)
    assert program.functions == {"count": 0, "other": 20}
    assert [word.bits for word in program.words() if word.address in (6, 16)] == [0x0004, 0x00012001]
    again = assemble(disassemble(program))
    assert (again.code, again.functions) == (program.code, program.functions)


def test_the_text_can_name_its_release():
    assert assemble(".isa 0.58.1\nB.IOS S0, mask=1111").code == bytes.fromhex("13900700")


def test_words_outside_a_function_stand_alone():
    assert len(assemble(f"B.IOT t#1, mask=1111\n{LOAD}\nadd a0, a1, ->a2").code) == 12


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([LOAD, "!B.IOT mask=1111, ->t<128B>"], "'last' must be on the final"),
        (["BSTART.TEPL TFMA, FP32", "!B.IOT t#1, t#2, mask=1111, last", RESULT], "'last' must be on the final"),
        (["BSTART.TEPL TABS, FP32", "B.IOT t#1, mask=1000", f"!{RESULT}"], "one PE mask"),
        ([LOAD, *["B.IOT t#1, mask=1111"] * 4, f"!{RESULT}"], "at most four B.IOT"),
        ([LOAD, "B.IOR [a0],[]", "!B.IOR [a0],[]"], "at most one B.IOR"),
        ([LOAD, "C.B.DIMI 1, ->lb1", "!B.DIM a0, 0, ->lb1"], "named lb1 already"),
        ([LOAD, "B.IOS S1, mask=1111", "!B.IOS S1, mask=1111"], "named S1 already"),
        ([LOAD, RESULT, "!add a0, a0, ->a0"], "no body"),
        (["!BSTART.TEPL TADD, FP32", RESULT], "TADD takes 2 Local sources and 1 Local destination"),
        (["!BSTART.TMATMUL FP32", "B.IOT t#1, t#2, mask=1111, last, ->t<128B>"], "one B.FPATR"),
        ([f"!{LOAD}", FPATR, RESULT], "one B.FPATR"),
        (
            ["BSTART.TMATMUL.ACC FP32", FPATR, "!B.IOT t#1, u#1, mask=1111", "B.IOT u#2, mask=1111, last, ->t<128B>"],
            "accumulator from t#1",
        ),
        (["C.BSTART.STD FALL", f"!{RESULT}"], "belongs in a tile block"),
        (["C.BSTART.STD FALL", "!ssrget 0x26, ->a0"], "SYS block"),
        (["a: C.BSTART COND, a", "setc.eq a0, a1", "!setc.ne a0, a1"], "only one"),
        (["!C.BSTART DIRECT, a", "a: add a0, a0, ->a0"], "land on the start of a block"),
        (["!C.BSTART DIRECT, nowhere"], "no label 'nowhere'"),
        (["!C.BSTART DIRECT, far", *["add a0, a0, ->a0"] * 1024, "far: C.BSTART.STD FALL"], "to 4094 bytes, not 4098"),
        (["a: C.BSTART.STD FALL", "!a:"], "defined twice"),
        (["C.BSTART.STD FALL", "BSTOP", "!add a0, a0, ->a0"], "outside any block"),
        ([".globl f", "!f: add a0, a0, ->a0"], "outside any block"),
        (["!.globl f"], "needs a label"),
        (["!.isa 0.58.1"], "this text is for 0.58.1"),
        (["!.word 1"], "expected .text"),
    ],
)
def test_the_marked_line_is_refused(lines, message):
    with pytest.raises(CompileError, match=message) as caught:
        assemble("\n".join([*lines, "BSTOP"]).replace("!", ""), NEW)
    assert lines[caught.value.diagnostic.position.line - 1].startswith("!")


@pytest.mark.parametrize("operation", ["TLOAD", "TMOV.L2S.INSERT", "TMOV.L2S.PUBLISH"])
def test_one_size_check_serves_each_form_that_makes_a_shared_tile(operation):
    def block(size):
        source = "B.IOT t#1, mask=1111, last\n" * (operation != "TLOAD")
        return f"BSTART.TLSU {operation}, FP32\nB.IOS mask=1111, ->S0<{size}>\n{source}BSTOP"

    assert assemble(block("32KB"), OLD).code[4:8] == bytes.fromhex("139e0700")
    with pytest.raises(CompileError, match=r"a Shared tile of 256B is too small; the sizes in 0\.58\.1 are 512B"):
        assemble(block("256B"), OLD)


def test_the_disassembler_holds_blocks_to_the_same_rules():
    with pytest.raises(CompileError, match="'last' must be") as caught:
        disassemble(read_words("08011181\n0x0000ee13 0000", NEW, "words"))
    assert caught.value.diagnostic.position == ("words", 2, 1)


def test_a_late_release_is_told_to_come_first():
    with pytest.raises(CompileError, match="must come first"):
        assemble("B.IOS S1, mask=1111\n.isa 0.58.1")


def test_the_next_start_commits_a_block():
    with pytest.raises(CompileError, match="'last' must be"):
        assemble(f"{LOAD}\nB.IOT mask=1111, ->t<1KB>\n{LOAD}")
    assert len(assemble(f"{LOAD}\n{LOAD}\nB.IOT mask=1111, ->t<1KB>").code) == 12
