"""What is computed, and what is said, when tiles or pointers share bytes."""

import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ptoas
from ptoas.lowering.proof.verdicts import Outcome, verdicts
from ptoas.options import Options
from ptoas.pipeline import Compilation
from ptoas.sim.arguments import find_entry
from ptoas.sim.launch import Settings
from ptoas.sim.run import simulate
from ptoas.text.source import Source
from support.compiling import compile_text, error_of
from support.proving import purposes, verdict_of

A5 = "--pto-arch=a5 --enable-insert-sync"
VPTO = f"{A5} --pto-backend=vpto"
UB, REGISTER, WHOLE = "!pto.ptr<f32, ub>", "!pto.vreg<64xf32>", "!pto.tile_buf<vec, 8x128xf32, pad=zero>"


def on_a_tile(body):
    """Loads `%t`, at address 0, and stores it after the body."""
    constants = "\n".join(f"%c{each} = arith.constant {each} : index" for each in (0, 1, 8, 128))
    return f"""!T = {WHOLE}
    !V = !pto.tensor_view<?x?xf32>
    !P = !pto.partition_tensor_view<8x128xf32>
    func.func @k(%p: !pto.ptr<f32>, %n: index) attributes {{pto.kernel_kind = #pto.kernel_kind<vector>}} {{
      {constants}
      %zero = arith.constant 0 : i64
      %all = pto.make_tensor_view %p, shape = [%c8, %c128], strides = [%c128, %c1] : !V
      %part = pto.partition_view %all, offsets = [%c0, %c0], sizes = [%c8, %c128] : !V -> !P
      %t = pto.alloc_tile addr = %zero : !T
      pto.tload ins(%part : !P) outs(%t : !T)
      {body}
      pto.tstore ins(%t : !T) outs(%part : !P)
      return
    }}"""


def expanding(pitch, cols, address="%zero"):
    src = f"!pto.tile_buf<vec, 8x{pitch}xf32, valid=7x{cols}>"
    return on_a_tile(f"""%given = arith.index_cast %n : index to i64
      %src = pto.alloc_tile addr = {address} : {src}
      pto.tfillpad ins(%src : {src}) outs(%t : !T)""")


def counting():
    return np.arange(1024, dtype=np.float32).reshape(8, 128)


def warnings_of(text, **options):
    compilation = Compilation(Source("test.pto", text), Options(level=None, arch="a5", **options))
    compilation.lower()
    return [each.message for each in compilation.diagnostics if each.severity == "warning"]


@pytest.mark.parametrize("expand", [True, False])
@pytest.mark.parametrize(("pitch", "cols", "address"), [(32, 7, "%zero"), (120, 117, "%zero"), (120, 120, "%given")])
def test_fillpad_expands_on_its_own_bytes(pitch, cols, address, expand):
    found, expected = counting(), np.zeros((8, 128), np.float32)
    expected[:7, :cols] = found.ravel()[: 7 * pitch].reshape(7, pitch)[:, :cols]
    options = Options(level=None, arch="a5", backend="vpto", insert_sync=True, expand=expand)
    module = Compilation(Source("test.pto", expanding(pitch, cols, address)), options).lower()
    simulate(find_entry(module, None), [found, 0], Settings(backend="vpto", races=True), [])
    assert_array_equal(found, expected)


def test_only_the_library_cannot_expand_in_place():
    assert any("expands src on its own bytes" in each for each in warnings_of(expanding(32, 7)))
    assert warnings_of(expanding(32, 7), backend="vpto") == []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        ptoas.run(expanding(32, 7, "%given"), counting(), 0, flags=A5)
    assert any("has a dst on src's bytes" in str(each.message) for each in caught)


@pytest.mark.parametrize(
    ("corner", "cols", "message"),
    [
        ("%n, %c0", 128, "'pto.tabs' op has a read-after-write race .* a dst overlaps a source"),
        ("%c0, %n", 16, "'pto.tabs' op expands to 'pto.vsts', which needs an address that is a multiple of 32"),
    ],
)
def test_an_error_in_an_expansion_names_the_tile_op(corner, cols, message):
    window = f"!pto.tile_buf<vec, 4x{cols}xf32, pad=zero>"
    text = on_a_tile(f"""%x = pto.subview %t[%c0, %c0] sizes [4, {cols}] : !T -> {window}
      %y = pto.subview %t[{corner}] sizes [4, {cols}] : !T -> {window}
      pto.tabs ins(%x : {window}) outs(%y : {window})""")
    with pytest.raises(ptoas.KernelError, match=message):
        ptoas.run(text, counting(), 1, flags=VPTO, races=True)


def in_a_scope(body, start=0, more=""):
    constants = "\n".join(f"%c{each} = arith.constant {each} : index" for each in (0, 8, 64, 128, 256))
    return f"""func.func @k(%n: index, %again: i1) {{
      {constants}
      %start = arith.constant {start} : i64
      %u = pto.castptr %start : i64 -> {UB}
      {more}
      pto.vecscope {{
        %all = pto.pset_b32 "PAT_ALL" : !pto.mask<b32>
        {body}
      }}
      pto.barrier <PIPE_ALL>
      return
    }}"""


def copy(source, target, name="%r", pointer="%u"):
    return f"""{name} = pto.vlds {pointer}[{source}] : {UB} -> {REGISTER}
      pto.vsts {name}, {pointer}[{target}], %all : {REGISTER}, {UB}, !pto.mask<b32>
    """


def loop(body, step="%c64"):
    return f"scf.for %i = %c0 to %c256 step {step} {{\n{body}}}\n"


def repeated(body):
    return f"scf.while : () -> () {{ scf.condition(%again) }} do {{\n{body}scf.yield }}\n"


BARRIER = 'pto.mem_bar "VST_VLD"\n'


@pytest.mark.parametrize(
    ("body", "is_proved"),
    [
        (copy("%c0", "%c64") + copy("%c64", "%c128", "%s"), False),
        (copy("%c0", "%c64") + BARRIER + copy("%c64", "%c128", "%s"), True),
        (copy("%c0", "%c64") + 'pto.mem_bar "VLD_VST"\n' + copy("%c64", "%c128", "%s"), False),
        (copy("%c0", "%c64") + f"scf.if %again {{ {BARRIER} }}\n" + copy("%c64", "%c128", "%s"), False),
        (copy("%c0", "%c64") + copy("%c128", "%c256", "%s"), True),
        (copy("%c0", "%c64") + copy("%n", "%c256", "%s"), False),
        (loop(copy("%i", "%i")), True),
        (loop(copy("%i", "%i"), "%c8"), False),
        (loop(copy("%c0", "%c0")), False),
        (loop(copy("%c0", "%c0") + BARRIER), True),
        (repeated(copy("%c0", "%c0")), False),
        (repeated(copy("%c0", "%c0") + BARRIER), True),
    ],
)
def test_a_scope_is_proved_only_with_its_barriers(body, is_proved):
    assert verdict_of(in_a_scope(body), "a5").outcome is (Outcome.PROVED if is_proved else Outcome.UNDECIDED)


def test_the_pointer_of_a_tile_is_followed_in_a_scope():
    more = f"%t = pto.alloc_tile addr = %start : {WHOLE}\n%p = pto.tile_buf_addr %t : {WHOLE} -> {UB}"
    assert verdict_of(in_a_scope(loop(copy("%i", "%i", pointer="%p")), more=more), "a5").outcome is Outcome.PROVED


def test_no_flag_of_emitted_vpto_is_called_needless():
    sample = (Path(__file__).parents[3] / "samples" / "softmax.pto").read_text()
    text = compile_text(sample, arch="a5", level=None, insert_sync=True, backend="vpto", emit_vpto=True)
    module = Compilation(Source("test.pto", text), Options(level=None, arch="a5")).lower(is_proved=False)
    assert [each.outcome for each in verdicts(module)] == [Outcome.PROVED]
    flags = [purpose for op, purpose in purposes(module).items() if "_flag" in op.name]
    assert flags
    assert all(purpose.is_needed for purpose in flags)


@pytest.mark.parametrize(("start", "count"), [(0, 1), (4064, 1), (4096, 0)])
def test_a_tile_that_is_planned_under_a_constant_pointer_is_warned_of(start, count):
    more = f"""%t = pto.alloc_tile : {WHOLE}
      %one = arith.constant 1.0 : f32
      pto.texpands ins(%one : f32) outs(%t : {WHOLE})"""
    found = warnings_of(in_a_scope(copy("%c0", "%c0"), start, more), backend="vpto")
    assert sum("take the pointer from a tile with pto.tile_buf_addr" in each for each in found) == count


def test_a_register_of_the_wrong_size_is_named():
    assert "as in 64xf32, not 32xf32" in error_of("func.func private @f(!pto.vreg<32xf32>)", arch="a5").message
