"""-O2: its flag, its estimate, the orders that it finds and keeps, and what it says."""

import re

import numpy as np
import pytest

from ptoas.cli.flags import add_compile_flags, compile_options
from ptoas.cli.syntax import Parser
from ptoas.dialects.diagnostics import CompileError
from ptoas.dialects.pto.base import functions
from ptoas.dialects.pto.target import Arch
from ptoas.lowering.analysis.footprints import Footprints
from ptoas.lowering.analysis.values import Values
from ptoas.lowering.proof.verdicts import Outcome, Verdict
from ptoas.lowering.schedule import search
from ptoas.lowering.schedule.dependences import Dependences
from ptoas.lowering.schedule.estimate import Estimator
from ptoas.lowering.schedule.outline import Outline
from ptoas.lowering.schedule.reorder import reorder
from ptoas.lowering.schedule.webs import find_webs
from ptoas.options import Options
from ptoas.pipeline import Compilation
from ptoas.sim.launch import Settings
from ptoas.sim.timeline import Timeline
from ptoas.text.source import Source
from support.compiling import SAMPLES, compile_text, parse
from support.simulating import run_text

SAMPLE = {path.stem: path.read_text() for path in SAMPLES}
TILE, PART = "!pto.tile_buf<vec, 8x64xf32>", "!pto.partition_tensor_view<8x64xf32>"
WHOLE, COLUMN = "!pto.tensor_view<8x64xf32>", "!pto.partition_tensor_view<8x1xf32>"


def kernel(*lines):
    """Has the tiles %a to %d, each at its own address, and the views %x and %y of two buffers."""
    head = ["%c0 = arith.constant 0 : index", "%c1 = arith.constant 1 : index", "%one = arith.constant 1.0 : f32"]
    head += ["%c8 = arith.constant 8 : index", "%c64 = arith.constant 64 : index"]
    for number, name in enumerate("abcd"):
        head += [f"%at_{name} = arith.constant {number * 2048} : i64"]
        head += [f"%{name} = pto.alloc_tile addr = %at_{name} : {TILE}"]
    for name in "xy":
        head += [f"%{name}s = pto.make_tensor_view %p{name}, shape = [%c8, %c64], strides = [%c64, %c1] : {WHOLE}"]
        head += [
            f"%{name} = pto.partition_view %{name}s, offsets = [%c0, %c0], sizes = [%c8, %c64] : {WHOLE} -> {PART}"
        ]
    signature = "func.func @k(%px: !pto.ptr<f32>, %py: !pto.ptr<f32>, %n: index) {"
    return "\n".join([signature, *head, *lines, "return", "}"])


def op(name, source, target):
    source_type, target_type = (PART if each in "xy" else TILE for each in (source, target))
    return f"pto.{name} ins(%{source} : {source_type}) outs(%{target} : {target_type})"


def order_of(*lines):
    """Each op with a tile, as its name and the name of its last operand."""
    (function,) = functions(parse(kernel(*lines), "a3"))
    reorder(function)
    ops = (each for each in function.walk() if each.name.startswith("pto.t") and each.operands)
    return [f"{each.name[4:]} {each.operands[-1].name_hint}" for each in ops]


def lowered(text, **options):
    compilation = Compilation(Source("test.pto", text), Options(level=None, insert_sync=True, **options))
    return compilation.lower(), [each.message for each in compilation.diagnostics]


def simulated_cycles(text, *arguments, arch="a3", **options):
    timeline = Timeline(Arch.named(arch))
    checked = Settings(races=True)
    run_text(text, *arguments, observers=[timeline], settings=checked, arch=arch, insert_sync=True, **options)
    return timeline.cycles


def matrices():
    a, b = (np.random.default_rng(seed).random(128 * 256).astype(np.float16) for seed in (1, 2))
    return a, b, np.zeros(128 * 128, np.float32)


@pytest.mark.parametrize("arch", ["a3", "a5"])
def test_a_plain_matmul_comes_within_5_percent_of_ping_pong_buffers(arch):
    plain, tuned, by_hand = matrices(), matrices(), matrices()
    target = 1.05 * simulated_cycles(SAMPLE["matmul_ping_pong"], *by_hand, arch=arch)
    assert simulated_cycles(SAMPLE["matmul"], *plain, arch=arch) > 1.4 * target
    assert simulated_cycles(SAMPLE["matmul"], *tuned, arch=arch, tune=True) <= target
    assert plain[2].any()
    assert plain[2].tobytes() == tuned[2].tobytes() == by_hand[2].tobytes()


@pytest.mark.parametrize("name", ["matmul", "matmul_ping_pong", "ping_pong", "softmax", "vector_add"])
def test_the_estimate_is_close_to_the_simulated_cycles(name):
    (function,) = functions(lowered(SAMPLE[name])[0])
    simulated = simulated_cycles(SAMPLE[name], *[None] * len(function.args))
    assert Estimator(function).cycles() == pytest.approx(simulated, rel=0.03)


@pytest.mark.parametrize("trips", [0, 1, 9, 10, 100])
def test_the_estimate_follows_a_trip_count(trips):
    text = kernel("scf.for %i = %c0 to %n step %c1 {", op("tload", "x", "a"), op("tstore", "a", "y"), "}")
    (function,) = functions(lowered(text)[0])
    assert Estimator(function).cycles(trips) == pytest.approx(
        simulated_cycles(text, None, None, trips), rel=0.02, abs=2
    )


def test_independent_chains_share_their_barriers():
    chains = [op("texp", "a", "a"), op("tabs", "a", "a"), op("texp", "b", "b"), op("tabs", "b", "b")]
    assert order_of(*chains) == ["texp a", "texp b", "tabs a", "tabs b"]


BLOCKED_THEN_READY = op("tload", "x", "a"), op("texp", "a", "b"), op("tabs", "c", "d")


def test_a_ready_op_passes_one_that_waits():
    order = order_of(*BLOCKED_THEN_READY)
    assert order.index("tabs d") < order.index("texp b")


@pytest.mark.parametrize("fence", ["pto.barrier <PIPE_ALL>", "pto.fence.barrier_all #pto.fence_scope<gm>"])
def test_nothing_passes_a_fence(fence):
    load, blocked, ready = BLOCKED_THEN_READY
    assert order_of(load, blocked, fence, ready) == ["tload a", "texp b", "tabs d"]


def last_follows_first(*lines):
    (function,) = functions(parse(kernel(*lines), "a3"))
    ops = list(function.body.block.ops)[-1 - len(lines) : -1]
    return 0 in Dependences(Arch.A3, Footprints(function, Values())).among(ops)[-1]


def test_a_load_follows_a_store_only_to_its_own_buffer():
    assert last_follows_first(op("tstore", "a", "y"), op("tload", "y", "b"))
    assert not last_follows_first(op("tstore", "a", "y"), op("tload", "x", "b"))


def test_an_op_follows_a_change_of_its_valid_shape():
    dynamic = "!pto.tile_buf<vec, 8x64xf32, valid=?x?>"
    tile = f"%e = pto.alloc_tile addr = %at_a valid_row = %c8 valid_col = %c64 : {dynamic}"
    lines = tile, f"pto.set_validshape %e, %c1, %c8 : {dynamic}", f"pto.texpands ins(%one : f32) outs(%e : {dynamic})"
    (function,) = functions(parse(kernel(*lines), "a3"))
    assert Dependences(Arch.A3, Footprints(function, Values())).among(list(function.body.block.ops)[-3:-1]) == [
        set(),
        {0},
    ]


def test_a_function_with_its_own_flags_is_left_alone():
    text = compile_text(SAMPLE["matmul"], insert_sync=True, emit_ir=True)
    assert compile_text(text, insert_sync=True, tune=True) == compile_text(text, insert_sync=True)
    assert any("-O2 leaves it as it is" in message for message in lowered(text, tune=True)[1])


@pytest.mark.parametrize("options", [{}, {"insert_sync": True, "sync_form": "barriers"}])
def test_it_needs_automatic_flags(options):
    with pytest.raises(CompileError) as raised:
        compile_text(SAMPLE["matmul"], tune=True, **options)
    assert raised.value.diagnostic.message == "-O2 requires --enable-insert-sync"


def test_the_remarks_say_what_was_done():
    summary, *others = lowered(SAMPLE["matmul"], tune=True)[1]
    before, after = map(int, re.fullmatch(r"-O2 takes it from (\d+) to (\d+) estimated cycles.*", summary).groups())
    assert after < 0.7 * before
    assert any("rotates through" in message for message in others)


def test_a_kernel_that_cannot_gain_stays_as_it_is():
    text = kernel(op("tload", "x", "c"), op("tstore", "c", "y"))
    assert compile_text(text, insert_sync=True, tune=True) == compile_text(text, insert_sync=True)
    assert lowered(text, tune=True)[1] == ["-O2 found nothing faster, and leaves it as it is"]


def test_a_caller_and_its_callee_are_both_reordered():
    chains = [op("texp", "a", "a"), op("tabs", "a", "a"), op("texp", "b", "b"), op("tabs", "b", "b")]
    call = "func.call @callee(%px, %py, %n) : (!pto.ptr<f32>, !pto.ptr<f32>, index) -> ()"
    text = kernel(*chains).replace("@k(", "private @callee(") + "\n" + kernel(*chains, call)
    assert [message.startswith("-O2 takes it") for message in lowered(text, tune=True)[1]] == [True, True]


@pytest.mark.parametrize(
    ("flags", "tunes"), [([], False), (["-O2"], True), (["--O2"], True), (["-O1"], False), (["-O2", "-O0"], False)]
)
def test_the_last_level_on_the_command_line_counts(flags, tunes):
    add_compile_flags(parser := Parser("", ""))
    assert compile_options(parser.read(flags)).tune is tunes


def test_a_remark_names_stores_that_may_alias():
    text = kernel("scf.for %i = %c0 to %n step %c1 {", op("tload", "x", "a"), op("tstore", "a", "y"), "}")
    assert "may write the same bytes" in lowered(text, tune=True)[1][-1]


def copying_loop(start="%c0", step=1, rounds=64, source_row="%i", helper=""):
    """Copies one short row in each iteration, so that latency is all that it waits for."""
    row, whole, part = (
        "!pto.tile_buf<vec, 1x64xf32>",
        "!pto.tensor_view<?x?xf32>",
        "!pto.partition_tensor_view<1x64xf32>",
    )
    call = "%j = func.call @helper(%i) : (index) -> index" if helper else ""
    return f"""{helper}
    func.func @k(%px: !pto.ptr<f32>, %py: !pto.ptr<f32>, %m: index, %n: index) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c64 = arith.constant 64 : index
      %rows = arith.constant 512 : index
      %step = arith.constant {step} : index
      %end = arith.constant {rounds * step} : index
      %at = arith.constant 0 : i64
      %xs = pto.make_tensor_view %px, shape = [%rows, %c64], strides = [%c64, %c1] : {whole}
      %ys = pto.make_tensor_view %py, shape = [%rows, %c64], strides = [%c64, %c1] : {whole}
      scf.for %i = {start} to {"%end" if start == "%c0" else "%n"} step %step {{
        {call}
        %t = pto.alloc_tile addr = %at : {row}
        %x = pto.partition_view %xs, offsets = [{source_row}, %c0], sizes = [%c1, %c64] : {whole} -> {part}
        %y = pto.partition_view %ys, offsets = [%i, %c0], sizes = [%c1, %c64] : {whole} -> {part}
        pto.tload ins(%x : {part}) outs(%t : {row})
        pto.tstore ins(%t : {row}) outs(%y : {part})
      }}
      return
    }}"""


def speed_up(text, *scalars):
    """Also checks that the tuned kernel is proved, has no race, and gives the same bits."""
    source = np.random.default_rng(0).random(512 * 64, np.float32)
    plain, tuned = np.zeros_like(source), np.zeros_like(source)
    ratio = simulated_cycles(text, source, plain, *scalars) / simulated_cycles(text, source, tuned, *scalars, tune=True)
    assert plain.any()
    assert plain.tobytes() == tuned.tobytes()
    compilation = Compilation(Source("test.pto", text), Options(level=None, insert_sync=True, tune=True))
    compilation.lower()
    assert {each.severity for each in compilation.diagnostics} == {"remark"}
    return ratio


def test_a_loop_that_waits_for_latency_gets_eight_slots():
    module, remarks = lowered(text := copying_loop(), tune=True)
    assert any("rotates through 8 slots" in each for each in remarks)
    assert speed_up(text, 0, 0) > 5
    simulated = simulated_cycles(text, None, None, 0, 0, tune=True)
    assert Estimator(functions(module)[0]).cycles() == pytest.approx(simulated, rel=0.1)
    assert "pto.runs_ahead" not in functions(module)[0].attributes


@pytest.mark.parametrize("step", [2, 3, 6, 8])
def test_a_loop_rotates_from_a_start_that_only_a_run_gives(step):
    assert speed_up(copying_loop("%m", step), 5, 500) > 2


def test_tiles_move_around_a_call_only_if_it_is_scalar():
    helper = (
        "func.func private @helper(%i: index) -> index {\n%j = arith.addi %i, %i : index\nWORK\nreturn %j : index\n}"
    )
    assert speed_up(copying_loop(source_row="%j", helper=helper.replace("WORK", "")), 0, 0) > 2
    scalar_write = f"""%at = arith.constant 512 : i64
        %one = arith.constant 1.0 : f32
        %t = pto.alloc_tile addr = %at : {TILE}
        pto.tsetval ins(%i, %one : index, f32) outs(%t : {TILE})"""
    remarks = lowered(copying_loop(source_row="%j", helper=helper.replace("WORK", scalar_write)), tune=True)[1]
    assert "tiles stay where they are: the function calls another, whose tiles are out of sight" in remarks


def test_a_reduction_of_fewer_rows_keeps_the_others():
    some, column = "!pto.tile_buf<vec, 8x64xf32, valid=?x64>", "!pto.tile_buf<vec, 8x64xf32, valid=8x1>"
    text = kernel(
        f"%some = pto.alloc_tile addr = %at_a valid_row = %n : {some}",
        f"%column = pto.alloc_tile addr = %at_b : {column}",
        "scf.for %i = %c0 to %c8 step %c1 {",
        op("tload", "x", "a"),
        op("tload", "x", "b"),
        f"pto.trowmax ins(%some, %c : {some}, {TILE}) outs(%column : {column})",
        f"%first = pto.partition_view %ys, offsets = [%c0, %i], sizes = [%c8, %c1] : {WHOLE} -> {COLUMN}",
        f"pto.tstore ins(%column : {column}) outs(%first : {COLUMN})",
        "}",
    )
    source, result = np.random.default_rng(0).random((8, 64), np.float32), np.zeros((8, 64), np.float32)
    simulated_cycles(text, source.ravel(), result.ravel(), 3, tune=True)
    assert ([*source[:3].max(axis=1), *source[3:, 0]] == result[:, :8].T).all()


def test_an_unsigned_remainder_is_below_its_divisor_whatever_the_dividend():
    (function,) = functions(parse(kernel("%turn = arith.remui %n, %c8 : index"), "a3"))
    assert Values().range(function.body.block.last_op.prev_op.result) == (0, 7)


def test_a_version_that_is_not_proved_is_dropped(monkeypatch):
    def doubting_rotation(module, **_):
        rotates = any(each.name == "arith.andi" for each in module.walk())
        return [Verdict(functions(module)[0], Outcome.UNDECIDED if rotates else Outcome.PROVED)]

    monkeypatch.setattr(search, "verdicts", doubting_rotation)
    assert not any("rotates" in each for each in lowered(copying_loop(), tune=True)[1])


def test_a_remark_blames_the_memory_only_if_it_is_full():
    assert any("acc has room for more slots" in each for each in lowered(SAMPLE["matmul"], tune=True)[1])
    filling = copying_loop().replace("vec, 1x64xf32", "vec, 400x64xf32, valid=1x64")
    assert any("vec has no room for more slots" in each for each in lowered(filling, tune=True)[1])


def test_a_remark_names_a_step_that_only_a_run_gives():
    text = copying_loop().replace("step %step", "step %m")
    assert any("the loop's step is not a constant" in each for each in lowered(text, tune=True)[1])


def test_an_op_of_one_row_reads_what_lies_under_an_input_with_no_valid_row():
    some, row = "!pto.tile_buf<vec, 8x64xf32, valid=?x64>", "!pto.tile_buf<vec, 8x64xf32, valid=1x64>"
    text = kernel(
        "%rows = arith.remui %n, %c8 : index",
        f"%some = pto.alloc_tile addr = %at_a valid_row = %rows : {some}",
        f"%row = pto.alloc_tile addr = %at_b : {row}",
        op("tload", "x", "a"),
        f"pto.texpands ins(%one : f32) outs(%some : {some})",
        f"pto.tabs ins(%some : {some}) outs(%row : {row})",
    )
    first, _ = find_webs(Outline(functions(parse(text, "a3"))[0], Arch.A3), splits_in_place=True)
    assert [touch.op.name for touch in first.touches] == ["pto.tload", "pto.texpands", "pto.tabs"]
