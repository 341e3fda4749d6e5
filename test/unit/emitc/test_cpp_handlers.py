"""Every op is written, lowered beforehand or refused."""

import pytest
from xdsl.dialects import arith, func, scf
from xdsl.dialects.builtin import UnrealizedConversionCastOp

from ptoas.dialects.arith_extras import IndexCastUIOp
from ptoas.dialects.pto import PTO, frontend_queues, sections, simt
from ptoas.lowering.emitc.writer import handler_for
from support.compiling import compile_text, error_of

TWO_RESULTS = {
    arith.AddUIExtendedOp: "arith.addui_extended %x, %x : i32, i1",
    arith.MulSIExtendedOp: "arith.mulsi_extended %x, %x : i32",
    arith.MulUIExtendedOp: "arith.mului_extended %x, %x : i32",
}
STRUCTURE = [
    func.CallOp,
    func.ReturnOp,
    scf.ForOp,
    scf.IfOp,
    scf.YieldOp,
    scf.WhileOp,
    scf.ConditionOp,
    UnrealizedConversionCastOp,
]
TILE = "!pto.tile_buf<vec, 8x16xf32, valid=?x?>"


def test_every_op_has_a_handler_or_is_lowered_first():
    ops = {*PTO.operations, *arith.Arith.operations, IndexCastUIOp, *STRUCTURE}
    lowered = {op for op in ops if op.__module__ == frontend_queues.__name__} - {frontend_queues.ReserveBufferOp}
    lowered |= {sections.FusionRegionOp, sections.YieldOp}
    refused = {simt.SectionSimtOp, simt.SimtLaunchOp, simt.SyncThreadsOp, *TWO_RESULTS}
    assert {op for op in ops if handler_for(op) is None} == lowered | refused


@pytest.mark.parametrize("op", TWO_RESULTS.values())
def test_arithmetic_with_two_results_is_refused(op):
    assert "is not supported" in error_of(f"func.func @f(%x: i32) {{ %a, %b = {op} return }}").message


def test_a_function_with_two_results_is_refused():
    text = "func.func @f(%x: i32) -> (i32, i32) { return %x, %x : i32, i32 }"
    assert "returns several values" in error_of(text).message


@pytest.mark.parametrize("parameter", ["tensor<4xf32>", "memref<4xf32, strided<[2]>>", "!pto.tile<8x8xf32>"])
def test_a_type_that_the_library_lacks_is_refused(parameter):
    assert "cannot pass a" in error_of(f"func.func @f(%x: {parameter}) {{ return }}").message


def test_a_session_is_never_copied():
    session = "!pto.async_session"
    text = f"""func.func @f(%c: i1, %a: {session}, %b: {session}, %event: !pto.async_event) {{
      %0 = arith.select %c, %a, %b : {session}
      %1 = pto.comm.wait_async_event(%event, %0 : !pto.async_event, {session}) -> i1
      return
    }}"""
    assert "copy would go stale" in error_of(text).message


def test_a_transfer_between_layouts_is_refused():
    view, tile = "!pto.tensor_view<8x8xf32>", "!pto.tile_buf<vec, 8x8xf32>"
    text = f"""func.func @f(%p: !pto.ptr<f32>, %rows: {view}, %tile: {tile}) {{
      %c1 = arith.constant 1 : index
      %c8 = arith.constant 8 : index
      %columns = pto.make_tensor_view %p, shape = [%c8, %c8], strides = [%c1, %c8] : {view}
      pto.comm.tput(%rows, %columns, buf(%tile) : {view}, {view}, {tile})
      return
    }}"""
    assert "one layout, not dn and nd" in error_of(text).message


def test_a_narrow_subview_is_not_passed_as_a_plain_tile():
    wide, narrow = "!pto.tile_buf<vec, 8x16xf32>", "!pto.tile_buf<vec, 8x8xf32>"
    text = f"""func.func private @g({narrow})
    func.func @f(%tile: {wide}) {{
      %c0 = arith.constant 0 : index
      %left = pto.subview %tile[%c0, %c0] sizes [8, 8] : {wide} -> {narrow}
      func.call @g(%left) : ({narrow}) -> ()
      return
    }}"""
    assert "narrower than its parent" in error_of(text).message


def test_a_tile_that_neither_a_copy_nor_a_pointer_can_carry_is_refused():
    text = f"""func.func @f(%c: i1, %outer: {TILE}, %at: i64, %n: index) {{
      %chosen = scf.if %c -> {TILE} {{
        %inner = pto.alloc_tile addr = %at valid_row = %n valid_col = %n : {TILE}
        scf.yield %inner : {TILE}
      }} else {{
        scf.yield %outer : {TILE}
      }}
      pto.set_validshape %chosen, %n, %n : {TILE}
      return
    }}"""
    assert "may change under another name" in error_of(text).message


def test_a_function_does_not_use_up_the_names_of_the_next():
    cpp = compile_text("func.func @f(%x: i32) { return } func.func @g(%x: i32) { return }")
    assert "f(int32_t x)" in cpp
    assert "g(int32_t x)" in cpp
