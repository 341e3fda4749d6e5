"""How the back end is chosen, what it prints, and what it refuses."""

import re

import numpy as np
import pytest

from ptoas.cli import main
from ptoas.sim.launch import Settings
from support.compiling import compile_text, error_of
from support.simulating import run_text

VPTO = {"arch": "a5", "backend": "vpto", "emit_vpto": True}
ROW, VIEW = "!pto.tile_buf<vec, 1x8xi32>", "!pto.tensor_view<?x?xi32>"
MAT = "!pto.tile_buf<mat, 16x8xi32, blayout=col_major, slayout=row_major>"
NUMBERS = "".join(f"%c{each} = arith.constant {each} : index\n" for each in (0, 1, 3, 5, 8, 16))


def kernel(body, attributes=""):
    head = f"func.func @k(%x: !pto.ptr<i32>, %y: !pto.ptr<i32>, %v: i32) attributes {{{attributes}}}"
    return f"{head} {{\n{body}\nreturn\n}}".replace("{\n", "{ " + NUMBERS.replace("\n", " ") + "\n", 1)


def part(name, pointer, rows, cols):
    """Of a matrix of 16 columns. Gives the ops, and the view with its type."""
    cut = f"!pto.partition_tensor_view<{rows}x{cols}xi32>"
    return (
        f"""
      %{name}.all = pto.make_tensor_view {pointer}, shape = [%c16, %c16], strides = [%c16, %c1] : {VIEW}
      %{name} = pto.partition_view %{name}.all, offsets = [%c0, %c0], sizes = [%c{rows}, %c{cols}] : {VIEW} -> {cut}
    """,
        (f"%{name}", cut),
    )


def ops_in(text):
    return re.findall(r"^ +(?:%\S+ = )?pto\.([\w.]+)", text, re.MULTILINE)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--pto-backend=vpto --emit-vpto", "the VPTO back end requires --pto-arch=a5"),
        ("--pto-arch=a5 --emit-vpto", "--emit-vpto requires --pto-backend=vpto"),
        ("--pto-arch=a5 --pto-backend=vpto", "cannot write a device object"),
    ],
)
def test_flags_that_do_not_fit(tmp_path, capsys, flags, message):
    (path := tmp_path / "k.pto").write_text(kernel(""))
    assert main([str(path), "-o", str(tmp_path / "k.o"), *flags.split()]) == 1
    assert message in capsys.readouterr().err and not (tmp_path / "k.o").exists()


def test_the_module_may_choose_the_back_end_and_the_tile_ops_can_be_kept():
    body = f"%t = pto.alloc_tile : {ROW}\npto.tadds ins(%t, %v : {ROW}, i32) outs(%t : {ROW})"
    text = f'module attributes {{pto.backend = "vpto", pto.target_arch = "a5"}} {{ {kernel(body)} }}'
    assert "vadds" in ops_in(compile_text(text, level="level2", emit_vpto=True))
    assert ops_in(compile_text(text, level="level2", emit_ir=True, expand=False)) == ["alloc_tile", "tadds"]


@pytest.mark.parametrize(
    ("body", "options", "message"),
    [
        ('pto.dsb "DDR"', {"arch": "a5"}, "'pto.dsb' op is VPTO, which has no C++; compile with --pto-backend=vpto"),
        ("%t = pto.get_tid_x : i32", VPTO, "'pto.get_tid_x' op belongs to SIMT, which is not supported"),
        ("%t = pto.vmi.vadd %v, %v", VPTO, "'pto.vmi.vadd' op belongs to VMI"),
        ("%t = pto.castptr %x : !pto.vmi.vreg<8xf32> -> i64", VPTO, "the type '!pto.vmi.vreg' belongs to VMI"),
        ("pto.ub.set_mask_norm", VPTO, "belongs to the VPTO of a2 and a3"),
        ("pto.section.simt<<<1, 1, 1>>> { pto.syncthreads }", VPTO, "belongs to SIMT"),
        ('pto.print ins("%d", %v : i32)', VPTO, "'pto.print' op has no expansion into VPTO"),
    ],
)
def test_refused_on_its_line(body, options, message):
    error = error_of(kernel(body), **options)
    assert message in error.message and error.position.line == 2


def test_a_kernel_of_two_kinds_is_printed_twice_and_runs_as_one():
    body = """
      %core = pto.get_subblock_idx
      %half = arith.index_cast %core : i64 to index
      pto.section.cube { pto.store_scalar %v, %y[%c16] : !pto.ptr<i32>, i32 }
      pto.section.vector { pto.store_scalar %v, %y[%half] : !pto.ptr<i32>, i32 }
      pto.section.vector { pto.store_scalar %v, %x[%half] : !pto.ptr<i32>, i32 }
    """
    printed = compile_text(kernel(body), **VPTO)
    assert re.findall(r"kernel_kind<(\w+)>.*\n.*@k\(.*pto.kernel\b", printed) == ["vector", "cube"]
    flush = ["barrier", "castptr", "dcci", "dsb"]
    assert ops_in(printed) == ["get_subblock_idx", "store_scalar", "store_scalar", *flush, "store_scalar", *flush]
    assert ops_in(compile_text(printed, emit_vpto=True)) == ops_in(printed)
    run_text(printed, x := np.zeros(2, np.int32), y := np.zeros(17, np.int32), 7)
    assert x.tolist() == [7, 7] and np.flatnonzero(y).tolist() == [0, 1, 16]


def test_the_parts_of_a_kernel_take_the_same_parameters():
    text = "\n".join(
        f"module attributes {{pto.kernel_kind = #pto.kernel_kind<{kind}>}} {{ func.func @k({given}) {{ return }} }}"
        for kind, given in (("cube", ""), ("vector", "%n: i32"))
    )
    assert "must take the parameters of its cube part" in error_of(text, **VPTO).message


def test_the_ops_of_a_kernel_that_names_no_kind_choose_its_core():
    make, (view, cut) = part("in", "%x", 16, 8)
    cube = f"{make} %m = pto.alloc_tile : {MAT}\npto.tload ins({view} : {cut}) outs(%m : {MAT})\n"
    vector = f"%t = pto.alloc_tile : {ROW}\npto.tadds ins(%t, %v : {ROW}, i32) outs(%t : {ROW})\n"
    for body, kind in ((cube, "cube"), (vector, "vector")):
        assert re.findall(r"kernel_kind<(\w+)>", compile_text(kernel(body), **VPTO, level="level2")) == [kind]
    assert "has work for both kinds" in error_of(kernel(cube + vector), **VPTO, level="level2").message
    error = error_of(kernel(f"{cube} pto.section.vector {{ {vector} }}"), **VPTO, level="level2")
    assert "needs a cube core, but a vector core would run it" in error.message


def test_sync_takes_the_forms_that_vpto_has():
    body = """
      pto.record_event[#pto.pipe_event_type<TLOAD>, #pto.pipe_event_type<TVEC>, #pto.event<EVENT_ID2>]
      pto.wait_event[#pto.pipe_event_type<TLOAD>, #pto.pipe_event_type<TVEC>, #pto.event<EVENT_ID2>]
      pto.barrier_sync[<TLOAD>]
      pto.cmo.cacheinvalid %x single_cache_line : !pto.ptr<i32>
      pto.fence.barrier_all #pto.fence_scope<gm>
    """
    assert re.findall(r"^ +(pto\..*)", compile_text(kernel(body), **VPTO), re.MULTILINE) == [
        "pto.set_flag[<PIPE_MTE2>, <PIPE_V>, <EVENT_ID2>]",
        "pto.wait_flag[<PIPE_MTE2>, <PIPE_V>, <EVENT_ID2>]",
        "pto.barrier <PIPE_MTE2>",
        'pto.dcci %x "SINGLE_CACHE_LINE" : !pto.ptr<i32, gm>',
        "pto.barrier <PIPE_ALL>",
        'pto.dsb "DDR"',
    ]


def run_expanded(body, number):
    """On 0, 1, 2... and on ones."""
    x, y = np.arange(256, dtype=np.int32).reshape(16, 16), np.ones((16, 16), np.int32)
    options = {"arch": "a5", "backend": "vpto", "insert_sync": True, "settings": Settings(races=True)}
    assert run_text(kernel(body), x, y, number, **options) == []
    return x, y


@pytest.mark.parametrize("adds", [False, True])
def test_a_remote_copy_goes_in_pieces(adds):
    (make_x, (x, cut)), (make_y, (y, _)) = part("in", "%x", 5, 16), part("out", "%y", 5, 16)
    staging, atomic = "!pto.tile_buf<vec, 4x8xi32, valid=?x?>", "atomic_add" if adds else "atomic_none"
    body = f"""{make_x} {make_y}
      %t = pto.alloc_tile valid_row = %c3 valid_col = %c5 : {staging}
      pto.comm.tput({y}, {x}, buf(%t) : {cut}, {cut}, {staging}) {{atomicType = #pto<atomic_type {atomic}>}}"""
    x, y = run_expanded(body, 0)
    np.testing.assert_array_equal(y, np.where(np.arange(16)[:, None] < 5, x + adds, 1))


@pytest.mark.parametrize(("number", "is_met"), [(-2, True), (0, True), (1, False)])
def test_signals(number, is_met):
    (make_x, (x, cut)), (make_y, (y, one)) = part("in", "%x", 3, 5), part("out", "%y", 1, 1)
    body = f"""{make_x} {make_y}
      pto.comm.tnotify({y}, %v : {one}, i32) {{notifyOp = #pto<notify_op set>}}
      pto.comm.twait({y}, %v : {one}, i32) {{cmp = #pto<wait_cmp eq>}}
      %met = pto.comm.ttest({x}, %v : {cut}, i32) {{cmp = #pto<wait_cmp ge>}} -> i1
      %ten = arith.constant 10 : i32
      scf.if %met {{ pto.comm.tnotify({y}, %ten : {one}, i32) {{notifyOp = #pto<notify_op atomic_add>}} }}"""
    assert run_expanded(body, number)[1][0, :2].tolist() == [number + 10 * is_met, 1]


def test_automatic_sync_orders_a_hand_written_helper_with_flags():
    tile, register, pointer = "!pto.tile_buf<vec, 8x8xi32>", "!pto.vreg<64xi32>", "!pto.ptr<i32, ub>"
    (make_x, (x, cut)), (make_y, (y, _)) = part("in", "%x", 8, 8), part("out", "%y", 8, 8)
    body = f"""{make_x} {make_y}
      %t = pto.alloc_tile : {tile}
      pto.tload ins({x} : {cut}) outs(%t : {tile})
      func.call @twice(%t) : ({tile}) -> ()
      pto.tstore ins(%t : {tile}) outs({y} : {cut})"""
    helper = f"""func.func private @twice(%t: {tile}) attributes {{pto.tileop.helper}} {{
      %c0 = arith.constant 0 : index
      %p = pto.tile_buf_addr %t : {tile} -> {pointer}
      %all = pto.pset_b32 "PAT_ALL" : !pto.mask<b32>
      %a = pto.vlds %p[%c0] : {pointer} -> {register}
      %b = pto.vadd %a, %a, %all : {register}, {register}, !pto.mask<b32> -> {register}
      pto.vsts %b, %p[%c0], %all : {register}, {pointer}, !pto.mask<b32>
      return
    }}"""
    printed = compile_text(kernel(body) + helper, **VPTO, level="level2", insert_sync=True)
    assert [each for each in ops_in(printed) if each in ("set_flag", "vecscope", "barrier")] == [
        *("set_flag", "vecscope", "set_flag", "barrier")
    ]
    x, y = np.arange(256, dtype=np.int32).reshape(16, 16), np.zeros((16, 16), np.int32)
    assert run_text(printed, x, y, 0, settings=Settings(races=True)) == []
    np.testing.assert_array_equal(y[:8, :8], 2 * x[:8, :8])


def test_a_strict_scope_reads_back_once_its_integers_are_folded():
    body = """pto.strict_vecscope(%x) { ^bb0(%p: !pto.ptr<i32>):
      %one = arith.constant 1 : i32
      %two = arith.addi %one, %one : i32
      %at = arith.index_cast %two : i32 to index
      pto.store_scalar %two, %p[%at] : !pto.ptr<i32>, i32
    } : (!pto.ptr<i32>) -> ()"""
    printed = compile_text(kernel(body), arch="a5", emit_ir=True)
    assert "addi" not in printed and compile_text(printed, emit_ir=True) == printed


def test_static_handles_read_back_when_a_reshape_is_not_whole_boxes():
    whole, cut = (f"!pto.tile_buf<vec, {shape}xi32, slayout=row_major>" for shape in ("1x64", "16x4"))
    body = f"""%at = arith.constant 0 : i64
      %t = pto.alloc_tile addr = %at : {whole}
      %cut = pto.treshape %t : {whole} -> {cut}
      %p = pto.tile_buf_addr %cut : {cut} -> !pto.ptr<i32, ub>
      pto.store_scalar %v, %p[%c0] : !pto.ptr<i32, ub>, i32"""
    printed = compile_text(kernel(body), arch="a5", passes="pto-make-handles-static", emit_ir=True)
    assert "treshape" not in printed and compile_text(printed, passes="", emit_ir=True) == printed
