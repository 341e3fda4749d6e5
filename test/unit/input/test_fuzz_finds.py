"""One small case of each kind of traceback that the fuzzers in fuzz/ have found."""

from pathlib import Path

import numpy as np
import pytest

import ptoas
from ptoas.dialects.diagnostics import CompileError
from ptoas.linx.assembler import assemble
from ptoas.linx.elf import read_object, write_object
from ptoas.sim.launch import Settings
from ptoas.sim.linx.launch import run_program
from ptoas.sim.memory import Memory
from support.compiling import compile_text, error_of
from support.terse import kernel

VPTO = {"arch": "a5", "backend": "vpto", "emit_vpto": True, "level": None}


def test_a_linx_program_with_no_code():
    with pytest.raises(CompileError, match="there is no code to run"):
        run_program(assemble(""), None, [], Settings())


def test_a_symbol_past_the_end_of_the_code():
    data = write_object(assemble("C.BSTOP")._replace(functions={"f": 2}))
    with pytest.raises(CompileError, match="'f' starts past the end of the code"):
        read_object(data)


def test_a_section_in_one_of_another_kind_is_dropped_from_vpto():
    text, _ = kernel("pto.section.vector { pto.barrier <PIPE_MTE3>; pto.section.cube { pto.barrier <PIPE_M> } }")
    output = compile_text(text.replace("@f()", "@f() attributes {pto.kernel}"), **VPTO)
    assert "PIPE_MTE3" in output
    assert "PIPE_M>" not in output
    text, _ = kernel("cube: pto.section.vector { pto.section.cube { pto.barrier <PIPE_M> } }")
    assert "PIPE_M>" not in compile_text(text, **VPTO)


def test_a_ring_at_a_view_with_no_address():
    text, _ = kernel(
        "cube: %ring = pto.declare_global -> !pto.tensor_view<16x16xf32>; "
        "%q = pto.initialize_l2g2l_pipe {dir_mask = 1, slot_size = 1024, slot_num = 8, flag_base = 0} "
        "(%ring : !pto.tensor_view<16x16xf32>) -> !queue"
    )
    assert "has no address of its own" in error_of(text, **VPTO).message


def test_a_call_with_no_callee():
    assert "callee" in error_of(kernel('"func.call"() : () -> ()')[0]).message


def test_a_name_that_is_only_a_numbered_ending():
    tile = "%_1 : !t"
    text, _ = kernel(f"%_1 = pto.alloc_tile : !t; pto.section.vector {{ pto.tabs ins({tile}) outs({tile}) }}")
    assert "pto.vabs" in compile_text(text, **VPTO)


def test_linx_running_out_of_memory_is_an_error_at_the_op(monkeypatch):
    monkeypatch.setattr(Memory, "put", lambda *_: np.empty(2**62, np.uint8))
    sample = Path(__file__).parents[3] / "samples" / "vector_add.pto"
    with pytest.raises(ptoas.KernelError, match=r":\d+:\d+: error: TSTORE needs more memory"):
        ptoas.run(sample.read_text(), None, None, None, flags="--pto-backend=linx")


def test_a_wrong_op_in_a_region_that_a_warning_looks_into():
    text, _ = kernel("a5: vector: pto.vecscope { pto.tfree_from_aic {id = 0, split = 0} }")
    assert "to be initialized before it" in error_of(text, **VPTO).message


def test_a_negative_offset_into_a_tile():
    text, _ = kernel("%t = pto.alloc_tile : !small; pto.tsetval ins($n, $x : index, f32) outs(%t : !small)")
    with pytest.raises(ptoas.KernelError, match="element -1 of a tile that has 64"):
        ptoas.run(text, -1, 1.0)


@pytest.mark.parametrize("entry", ["cf.br ^twice", "return"])
def test_a_label_given_twice(entry):
    error = error_of(f"func.func @f() {{ {entry}\n^twice: return\n^twice: return }}")
    assert "re-declaration of block 'twice'" in error.message
    assert error.position.line == 3
