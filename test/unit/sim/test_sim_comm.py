"""Transfers and signals between devices, as one device runs them."""

import numpy as np
import pytest

from ptoas.sim.launch import Settings
from support.simulating import run_error, run_text

TILE = "!pto.tile_buf<vec, 2x8xi32>"
A, B = np.arange(32, dtype=np.int32).reshape(4, 8), np.arange(32, dtype=np.int32)[::-1].reshape(4, 8) - 9


def kernel(body, arrays):
    """%a is a view of the array named a, and `$a` its type."""
    parameters, views = [], ""
    for name, array in arrays.items():
        rows, cols = array.shape
        kind = f"!pto.tensor_view<{rows}x{cols}xi32>"
        parameters.append(f"%{name}.ptr: !pto.ptr<i32>")
        views += f"""
          %{name}.rows = arith.constant {rows} : index
          %{name}.cols = arith.constant {cols} : index
          %{name} = pto.make_tensor_view %{name}.ptr, shape = [%{name}.rows, %{name}.cols],
              strides = [%{name}.cols, %c1] : {kind}"""
        body = body.replace(f"${name}", kind)
    return f"""
      func.func @k({", ".join(parameters)}) attributes {{pto.kernel_kind = #pto.kernel_kind<vector>}} {{
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %two = arith.constant 2 : i32
        %ping = pto.alloc_tile : {TILE}
        %pong = pto.alloc_tile : {TILE}
        {views}
        {body.replace("$T", TILE)}
        return
      }}"""


def after(body, blocks=1, **arrays):
    arrays = {name: np.array(array, np.int32) for name, array in arrays.items()}
    settings = Settings(blocks, races=True)
    assert run_text(kernel(body, arrays), *arrays.values(), insert_sync=True, settings=settings) == []
    return [array.tolist() for array in arrays.values()]


@pytest.mark.parametrize(
    ("op", "wanted"),
    [
        ("tget(%b, %a, buf(%ping) : $b, $a, $T)", A),
        ("tput(%b, %a, buf(%ping, %pong) : $b, $a, $T, $T)", A),
        ("tput(%b, %a, buf(%ping) : $b, $a, $T) {atomicType = #pto<atomic_type atomic_add>}", A + B),
    ],
)
def test_a_copy_moves_more_than_its_staging_tile_holds(op, wanted):
    assert after(f"pto.comm.{op}", a=A, b=B) == [A.tolist(), wanted.tolist()]


def test_a_static_staging_tile_cannot_move_a_shorter_last_piece():
    text = kernel("pto.comm.tget(%b, %a, buf(%ping) : $b, $a, $T)", {"a": A[:3], "b": B[:3]})
    assert "moves 3 rows in pieces of 2" in run_error(text, None, None).message


def collective(name):
    return f"pto.comm.{name}(%own, recv(%ping), group(%a, %b) : $own, $T, $a, $b) {{root = 1 : i32}}"


def test_collectives_share_out_rows():
    both, zeros = np.vstack([A, B]), np.zeros_like(A)
    assert after(collective("tbroadcast"), own=A, a=zeros, b=zeros) == [A.tolist()] * 3
    assert after(collective("tscatter"), own=both, a=zeros, b=zeros)[1:] == [A.tolist(), B.tolist()]
    assert after(collective("tgather"), own=0 * both, a=A, b=B)[0] == both.tolist()
    text = kernel(collective("tgather"), {"own": A, "a": A, "b": B})
    assert "4x8 elements from row 4 of a 4x8 view" in run_error(text, None, None, None).message


@pytest.mark.parametrize(("name", "wanted"), [("sum", A + B), ("max", np.maximum(A, B)), ("min", np.minimum(A, B))])
def test_treduce(name, wanted):
    op = "pto.comm.treduce(%own, %pong, recv(%ping), group(%a, %b) : $own, $T, $T, $a, $b)"
    attributes = f"{{root = 1 : i32, reduceOp = #pto<reduce_op {name}>}}"
    assert after(f"{op} {attributes}", own=0 * A, a=A, b=B)[0] == wanted.tolist()


def signal_op(name, attribute, value="two"):
    return f"pto.comm.{name}(%s, %{value} : $s, i32) {{{attribute}}}"


def store_bit(name):
    return f"%bit = arith.extui %{name} : i1 to i32\n pto.store_scalar %bit, %out.ptr[%c0] : !pto.ptr<i32>, i32"


@pytest.mark.parametrize(("how", "wanted"), [("set", 2), ("atomic_add", 11)])
def test_tnotify_changes_the_first_element(how, wanted):
    assert after(signal_op("tnotify", f"notifyOp = #pto<notify_op {how}>"), blocks=3, s=[[5, 5]]) == [[[wanted, 5]]]


@pytest.mark.parametrize(
    ("cmp", "holds", "fails"),
    [("eq", 2, 3), ("ne", 1, 2), ("gt", 3, 2), ("ge", 2, 1), ("lt", 1, 2), ("le", 2, 3)],
)
def test_ttest_asks_of_every_element(cmp, holds, fails):
    body = f"%met = {signal_op('ttest', f'cmp = #pto<wait_cmp {cmp}>')} -> i1\n {store_bit('met')}"
    assert [after(body, s=[[holds, second]], out=[[9]])[1] for second in (holds, fails)] == [[[1]], [[0]]]


def test_twait_is_met_by_another_block_and_follows_its_stores():
    body = f"""
      %block = pto.get_block_idx
      %b = arith.index_cast %block : i64 to index
      %is_first = arith.cmpi eq, %b, %c0 : index
      scf.if %is_first {{
        {signal_op("twait", "cmp = #pto<wait_cmp eq>")}
        pto.comm.tget(%z, %y, buf(%ping) : $z, $y, $T)
      }} else {{
        pto.comm.tput(%y, %x, buf(%ping) : $y, $x, $T)
        {signal_op("tnotify", "notifyOp = #pto<notify_op set>")}
      }}"""
    assert after(body, blocks=2, s=[[0]], x=A, y=B, z=B)[3] == A.tolist()


POLL = f"""
  scf.while : () -> () {{
    %waits = {signal_op("ttest", "cmp = #pto<wait_cmp ne>")} -> i1
    scf.condition(%waits)
  }} do {{
    scf.yield
  }}"""


@pytest.mark.parametrize("wait", [signal_op("twait", "cmp = #pto<wait_cmp eq>"), POLL])
def test_a_wait_that_no_core_meets_is_for_another_device(wait):
    error = run_error(kernel(wait, {"s": A}), None, settings=Settings(2))
    assert "waits for another device" in error.message and error.position


@pytest.mark.parametrize(("copy", "finish", "skipped"), [("tput", "wait", 0), ("tget", "test", 2)])
def test_a_copy_by_the_dma_engine_starts_at_its_sessions_offset(copy, finish, skipped):
    body = f"""
      %whole = arith.constant 4 : index
      %src = pto.partition_view %a, offsets = [%c0, %c0], sizes = [%c1, %whole] : $a -> $P
      %dst = pto.partition_view %b, offsets = [%c0, %c0], sizes = [%c1, %whole] : $b -> $P
      %session = pto.comm.build_async_session(%ping, %out.ptr : $T, !pto.ptr<i32>)
          {{comm_block_offset = {4 * skipped} : i64}} -> !pto.async_session
      %event = pto.comm.{copy}_async(%dst, %src, %session : $P, $P, !pto.async_session) -> !pto.async_event
      %done = pto.comm.{finish}_async_event(%event, %session : !pto.async_event, !pto.async_session) -> i1
      {store_bit("done")}""".replace("$P", "!pto.partition_tensor_view<1x4xi32>")
    wanted = B[:1].copy()
    wanted[:, skipped : skipped + 4] = A[:1, skipped : skipped + 4]
    arrays = {"a": A[:1], "b": B[:1].copy(), "out": np.zeros((1, 1), np.int32)}
    warnings = run_text(kernel(body, arrays), *arrays.values())
    assert (arrays["b"].tolist(), arrays["out"].item()) == (wanted.tolist(), 1)
    assert ["past its end" in each for each in warnings] == [True] * bool(skipped)


def test_a_prefetch_completes_and_changes_nothing():
    context = "!pto.prefetch_async_context"
    body = f"""
      %context = pto.make_prefetch_async_context(%out.ptr : !pto.ptr<i32>) -> {context}
      %session = pto.get_prefetch_async_session %context : {context} -> !pto.async_session
      %event = pto.tprefetch_async(%a, %context : $a, {context}) -> !pto.async_event
      %done = pto.comm.wait_async_event(%event, %session : !pto.async_event, !pto.async_session) -> i1
      {store_bit("done")}"""
    assert after(body, a=A[:1], out=[[0]]) == [A[:1].tolist(), [[1]]]
