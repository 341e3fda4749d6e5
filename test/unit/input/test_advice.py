"""A slip in the text gets a message that leads to the fix."""

import pytest

from ptoas.cli import main
from ptoas.dialects.pto import PTO
from ptoas.dialects.spelling import meant
from ptoas.dialects.vpto import VPTO
from support.compiling import SAMPLES, error_of, warnings_of

KERNEL = """\
!tile = !pto.tile_buf<loc=vec, dtype=f32, rows=8, cols=8, blayout=row_major>
module attributes {pto.target_arch = "a2a3"} {
func.func @scale(%x: !pto.ptr<f32>, %n: index) attributes {pto.entry, pto.kernel_kind = #pto.kernel_kind<vector>} {
  %one = arith.constant 1 : index
  %two = arith.constant 2.0 : f32
  %view = pto.make_tensor_view %x, shape = [%n], strides = [%one] {layout = #pto.layout<nd>} : !pto.tensor_view<?xf32>
  %tile = pto.alloc_tile : !tile
  pto.texpands ins(%two : f32) outs(%tile : !tile)
  pto.barrier <PIPE_ALL>
  pto.tmuls ins(%tile, %two : !tile, f32) outs(%tile : !tile)
  pto.tcvt ins(%tile {rmode = #pto<round_mode ROUND>} : !tile) outs(%tile : !tile)
  %less = arith.cmpi slt, %one, %n : index
  %same = arith.cmpf oeq, %two, %two : f32
  func.call @helper() : () -> ()
  return
}
func.func private @helper() attributes {pto.visibility = "external", vendor.mark}
}
"""


def test_the_kernel_is_right():
    assert warnings_of(KERNEL, level="level2") == []


@pytest.mark.parametrize(
    ("right", "wrong", "advice"),
    [
        ("pto.tmuls", "pto.tmulz", "did you mean 'pto.tmul' or 'pto.tmuls'?"),
        ("pto.tmuls", "TMULS", "did you mean 'pto.tmuls'?"),
        ("pto.tmuls", "pto.vaddd", "did you mean 'pto.vadd'?"),
        ("pto.tmuls", "linx.ams", "did you mean 'linx.asm'?"),
        ("arith.constant", "arith.const", "did you mean 'arith.constant'?"),
        ("return", "retrun", "did you mean 'func.return'?"),
        ("tile_buf", "tilebuf", "did you mean 'pto.tile_buf'?"),
        ("!pto.ptr", "pto.ptr", "did you mean '!pto.ptr'?"),
        ("<f32>", "<float>", "did you mean 'f32'?"),
        ("<f32>", "<bfloat16>", "did you mean 'bf16'?"),
        ("%n: index", "%n: uint32_t", "did you mean 'ui32'?"),
        (": !tile", ": !tiel", "did you mean '!tile'?"),
        ("loc=", "lok=", "did you mean 'loc'?"),
        ("blayout=", "blayot=", "did you mean 'blayout'?"),
        ("row_major", "RowMajor", "did you mean 'row_major'?"),
        ("loc=vec", "16x16xf32", "scaling, not '16'"),
        ("#pto.layout", "#pto.layot", "did you mean 'pto.layout'?"),
        ("ROUND", "ROND", "did you mean 'ROUND'?"),
        ("rmode", "rmod", "did you mean 'rmode'?"),
        ("PIPE_ALL", "MTE2", "did you mean 'PIPE_MTE2'?"),
        ("slt", "lt", "did you mean 'slt' or 'ult'?"),
        ("oeq", "eq", "did you mean 'oeq' or 'ueq'?"),
        ("call @helper", "call @hepler", "did you mean '@helper'?"),
        ("%tile, %two", "%tile, 2.0", "arith.constant"),
        ("%tile, %two : !tile, f32", "%tile : !tile, %two : f32", "ins(%a, %b : A, B)"),
        ("pto.tmuls", "%twice = pto.tmuls", "writes into its outs(...)"),
    ],
)
def test_an_error(right, wrong, advice):
    assert error_of(KERNEL.replace(right, wrong, 1), level="level2").message.endswith(advice)


@pytest.mark.parametrize(
    ("right", "wrong", "advice"),
    [
        ("pto.kernel_kind =", "pto.kernel_knd =", "did you mean 'pto.kernel_kind'?"),
        ("pto.entry", "pto.entyr", "did you mean 'pto.entry'?"),
        ("pto.target_arch", "pto.arch", "did you mean 'pto.target_arch'?"),
        ("a2a3", "a55", "is none of a2, a3, a2a3, a5; the target is a3"),
        ("external", "extern", 'it can be "external"'),
        ("rmode", "round_mode", "it has rmode, sat_mode"),
        ("rmode", "pto.rmode", "it has rmode, sat_mode"),
    ],
)
def test_an_attribute_that_upstream_would_pass_over_is_a_warning(right, wrong, advice):
    (warning,) = warnings_of(KERNEL.replace(right, wrong, 1), level="level2")
    assert warning.endswith(advice)


def test_a_word_in_a_string_of_vpto():
    text = """func.func @f(%at: !pto.ptr<f32, ub>, %n: index) {
      pto.vecscope { %v = pto.vlds %at[%n] {dist = "BRC_32"} : !pto.ptr<f32, ub> -> !pto.vreg<64xf32> }
      return
    }"""
    assert error_of(text, arch="a5").message.endswith("did you mean 'BRC_B32'?")


def test_level3_without_addresses_names_the_level_that_plans_them():
    assert "--pto-level=level2" in error_of(KERNEL).message


def test_each_op_is_found_with_a_letter_doubled():
    names = [op.name for op in (*PTO.operations, *VPTO.operations)]
    assert [name for name in names[::10] if name not in meant(name + name[-1], names)] == []


@pytest.mark.parametrize(
    ("word", "choices"), [("banana", ["pto.tadd", "pto.band"]), ("ID", [f"ID{digit}" for digit in range(8)])]
)
def test_no_guess_is_better_than_a_wild_one(word, choices):
    assert meant(word, choices) == []


def test_a_check_of_a_kernel_without_flags_names_the_flag_that_adds_them(capfd):
    assert main(["check", str(SAMPLES[0].with_name("vector_add.pto"))]) == 1
    assert "note: the kernel has no flags; --enable-insert-sync adds them" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("k.pto --arch=a5", "did you mean '--pto-arch'?"),
        ("k.pto --output k.cpp", "did you mean '-o'?"),
        ("k.pto -o2", "did you mean '-O2'?"),
        ("-v", "did you mean '--version'?"),
        ("k.pto --vpto-schedular=on", "did you mean '--vpto-scheduler'?"),
        ("k.pto --vpto-scheduler=analyse", "did you mean 'analyze'?"),
        ("k.pto --pto-backend=vtpo", "did you mean 'vpto'?"),
        ("k.pto k.cpp", "'k.cpp' is one argument too many; the usage is: ptoas [INPUT] [-o OUTPUT] [options]"),
        ("run k.pto -o results", "did you mean '--out'?"),
        ("run k.pto --out results rows=8", "arguments go by position, without their names"),
        ("linx diss k.o", "did you mean 'dis'?"),
    ],
)
def test_a_command_line(capfd, command, advice):
    assert main(command.split()) == 1
    assert capfd.readouterr().err.rstrip().endswith(advice)
