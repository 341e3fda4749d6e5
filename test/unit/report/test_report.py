"""What `ptoas report` puts in its page and its trace."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ptoas.cli import main
from ptoas.report import charts, page
from ptoas.report.trace import trace_text
from support.reporting import ADD, FIRST_LINE, LOAD, STORE, flag, kernel, loop, recorded, reported

SAMPLES = Path(__file__).parents[3] / "samples"
LOOP = kernel(*loop(LOAD, ADD, STORE))


@pytest.fixture
def report(tmp_path, monkeypatch, capfd):
    """Runs the command on a text. Gives its status, its messages, and the page's data if there is one."""
    monkeypatch.chdir(tmp_path)

    def run(text, *words):
        Path("k.pto").write_text(text)
        status, path = main(["report", "k.pto", *words]), Path("k.html")
        found = re.search(r'application/json">(.*?)</script>', path.read_text()) if path.exists() else None
        return status, capfd.readouterr().err, found and json.loads(found[1])

    return run


def notices(data):
    return "\n".join(notice["text"] for notice in data["notices"])


def stays(text, **options):
    maps = recorded(text, **options).timeline.maps.values()
    return [(each.name.text, each.low, each.high, each.start, each.end) for chart in maps for each in chart.stays]


def test_the_page_says_what_tuning_did_and_what_stopped_it(report):
    status, messages, data = report(LOOP, "--enable-insert-sync", "-O2", "-o", "k.html")
    (notice,) = data["notices"]
    assert (status, messages, data["verdict"]["title"]) == (0, "", "Proved")
    assert re.match(r"Tuning, at line \d+: -O2 takes it from", notice["text"])
    assert any("rotates through" in note for note in notice["notes"])
    assert any("still waits" in note or "wait for each other" in note for note in notice["notes"])


def test_the_file_alone_is_enough(report):
    status, messages, data = report(LOOP, "--enable-insert-sync", "-o", "k.html")
    assert (status, messages, data["ops"], data["verdict"]["title"], data["notices"]) == (0, "", 12, "Proved", [])
    assert [(each["value"], each["assumed"]) for each in data["arguments"]] == [("zeros", True)] * 2 + [("4", True)]


@pytest.mark.parametrize(
    ("words", "first"), [(["2"], "zeros"), (["_", "_", "2"], "zeros"), (["x.npy", "_", "2"], "from a file")]
)
def test_arguments_can_be_given_in_part(report, words, first):
    np.save("x.npy", np.ones(2048, np.float32))
    _, _, data = report(LOOP, "--enable-insert-sync", "-o", "k.html", *words)
    assert (data["ops"], data["arguments"][0]["value"], data["arguments"][2]["assumed"]) == (6, first, False)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "say where the page goes"),
        (["-o", "k.pto"], "the output would replace the input"),
        (["-o", "k.html", "--trace", "./k.pto"], "the output would replace the input"),
        (["-o", "x.bin", "x.bin", "_", "1"], "the output would replace the input"),
        (["-o", "k.html", "--trace", "./k.html"], "the trace would replace the page"),
        (["-o", "k.html", "1", "2"], "takes 3 arguments"),
        (["-o", "k.html", "1.5"], "takes an integer"),
        (["-o", "nowhere/k.html"], "cannot write the output"),
    ],
)
def test_a_wrong_command_writes_nothing(report, words, message):
    Path("x.bin").write_bytes(b"data")
    status, messages, _ = report(LOOP, *words)
    assert status == 1 and message in messages
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"k.pto": LOOP, "x.bin": "data"}


@pytest.mark.parametrize(
    ("ops", "value"),
    [
        ([LOAD], 1),
        (["scf.for %i = %c1 to %n step %rows {", LOAD, "}"], 1 + 4 * 16),
        (["%tiles = arith.divsi %n, %rows : index", *loop(LOAD, end="%tiles")], 64),
        (["scf.for %i = %c0 to %rows step %n {", LOAD, "}"], 1),
    ],
)
def test_a_scalars_default_suits_its_use(ops, value):
    assert recorded(kernel(*ops)).arguments[2] == value


def test_a_run_that_stops_still_gets_its_page(report):
    status, messages, data = report(kernel(LOAD, flag("V", "MTE3")[1], STORE), "-o", "k.html")
    assert (status, data["ops"], data["stopped"]) == (1, 1, True)
    assert f"k.pto:{FIRST_LINE + 1}:3: error" in messages
    assert re.search(f"stopped early.*line {FIRST_LINE + 1}: .*deadlock", notices(data))


def test_only_a_kernel_with_no_sync_gets_the_hint(report):
    status, messages, data = report(LOOP, "-o", "k.html")
    assert status == 0 and "--enable-insert-sync" in messages and "--enable-insert-sync" in notices(data)
    _, messages, data = report(kernel(LOAD, *flag("MTE2", "V"), ADD, STORE), "-o", "k.html")
    assert "--enable-insert-sync" not in messages + notices(data)
    assert data["verdict"]["title"] == "Fault" and f"line {FIRST_LINE + 4}" in notices(data)


def test_each_wait_has_its_hazard_or_is_not_needed():
    data = reported(kernel(LOAD, *flag("MTE2", "V"), ADD, *flag("V", "MTE2"), "pto.barrier <PIPE_ALL>"))
    rows = {data["sites"][row["sites"][0]][0]: row for row in data["sync"]}
    needed, needless = rows["wait_flag MTE2→V #0"], rows["wait_flag V→MTE2 #0"]
    assert (needed["lines"], needed["stalled"], needed["needless"]) == ([FIRST_LINE, FIRST_LINE + 3], 353, False)
    assert needed["purpose"].startswith(f"Read after write: tadd at line {FIRST_LINE + 3} reads what tload")
    assert needless["needless"] and f"set_flag V→MTE2 #0 at line {FIRST_LINE + 4}" in needless["purpose"]


def test_the_shares_of_the_critical_path_add_up():
    data = reported(kernel(LOAD, *flag("MTE2", "V"), ADD))
    assert dict(data["shares"]) == {"MTE2": 140, "V": 64, "landing": 214 + 24, "overhead": 2}
    assert [(data["sites"][row["site"]][1], row["work"], row["latency"]) for row in data["costly"]] == [
        (FIRST_LINE, 140, 214),
        (FIRST_LINE + 3, 64, 24),
    ]


def test_a_value_stays_from_its_write_to_its_last_read():
    assert stays(kernel(LOAD, *flag("MTE2", "V"), ADD, *flag("V", "MTE2"), LOAD)) == [
        ("%a", 0, 8192, 1, 420),
        ("%b_1", 8192, 16384, 356, 420),
        ("%a", 0, 8192, 445, 585),
    ]


def test_work_in_place_prolongs_a_stay_and_another_tile_ends_it():
    other = "%7 = pto.alloc_tile addr = %low : !tile"
    ops = ADD.replace("%b_1", "%a"), other, LOAD.replace("%a", "%7"), STORE.replace("%b_1", "%7")
    first, second = stays(kernel(LOAD, *ops), insert_sync=True)
    assert (first[0], first[3:], second[0]) == ("%a", (1, 420), "%7")


def test_a_push_on_a5_fills_the_memory_of_the_core_that_pops():
    text = (SAMPLES / "cube_vector.pto").read_text()
    text = text.replace("<left, 64x64xf16,", "<left, 64x64xf16, blayout=col_major,")
    maps = recorded(text, arch="a5", insert_sync=True).timeline.maps
    found = {
        (core.subblock, chart.stays[0].name.text, chart.stays[0].first.op.name)
        for (core, space), chart in maps.items()
        if space == "vec"
    }
    assert found == {(0, "%product", "pto.tpush"), (1, "%product", "pto.tpush")}


def test_the_mx_scales_of_each_side_have_a_map_of_their_own():
    ops = []
    for name, shape, layout in (("rows", "16x2", "row_major"), ("cols", "2x16", "col_major")):
        tile = f"{shape}x!pto.f8E8M0, blayout={layout}, slayout={layout}, fractal=32>"
        staged, scales = f"!pto.tile_buf<mat, {tile}", f"!pto.tile_buf<scaling, {tile}"
        ops += [
            f"%{name}_in = pto.alloc_tile addr = %low : {staged}",
            f"%{name}_out = pto.alloc_tile addr = %low : {scales}",
        ]
        ops += [f"pto.tmov ins(%{name}_in : {staged}) outs(%{name}_out : {scales})"]
    data = reported(kernel(*ops).replace("<vector>", "<cube>"), arch="a5", insert_sync=True)
    assert [each["space"] for each in data["memories"]] == ["mat", "left scaling", "right scaling"]


def test_a_long_run_is_cut_in_the_charts_but_not_in_the_totals(monkeypatch):
    monkeypatch.setattr(charts, "MOST_STEPS", 50)
    short, long = (reported(LOOP, trips, insert_sync=True) for trips in (20, 200))
    assert len(short["steps"]) == len(long["steps"]) and long["cutAt"] < long["cycles"] / 20
    assert len(json.dumps(long)) < 1.05 * len(json.dumps(short))
    assert f"stop at cycle {long['cutAt']:,}" in notices(long)
    assert (long["ops"], long["lanes"][0]["busy"]) == (600, 200 * 140)


def test_the_slowest_of_many_blocks_is_drawn():
    own = "%block = pto.get_block_idx", "%trips = arith.index_cast %block : i64 to index"
    data = reported(kernel(*own, LOAD, *loop(LOAD, end="%trips")), blocks=20, insert_sync=True)
    assert data["slowestBlock"] == 19 and [core["block"] for core in data["cores"]] == [*range(15), 19]
    assert "16 of 20 blocks" in notices(data)


def test_of_a_long_source_the_lines_that_ran_are_kept(monkeypatch):
    monkeypatch.setattr(page, "MOST_LINES", 5)
    data = reported(kernel(LOAD), insert_sync=True)
    assert dict(data["source"])[FIRST_LINE].strip() == LOAD and "5 of the source's 21 lines" in notices(data)


def test_the_trace_has_a_slice_for_each_op_and_an_arrow_for_each_flag():
    events = json.loads(trace_text(recorded(kernel(LOAD, *flag("MTE2", "V"), ADD)).timeline))["traceEvents"]
    threads = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    work = [
        (threads[each["tid"]], each["name"], each["ts"], each["dur"]) for each in events if each.get("cat") == "work"
    ]
    assert work == [("MTE2", "tload", 0, 0.076), ("V", "tadd", 0.192, 0.035)]
    start, finish = (event for event in events if event.get("cat") == "flag")
    assert [(each["ph"], threads[each["tid"]]) for each in (start, finish)] == [("s", "MTE2"), ("f", "V")]
    assert start["id"] == finish["id"]


def test_the_same_input_gives_the_same_bytes(tmp_path):
    def outputs(seed):
        command = [sys.executable, "-m", "ptoas", "report", SAMPLES / "cube_vector.pto", "--enable-insert-sync"]
        command += ["--blocks", "2", "-o", "-", "--trace", tmp_path / "k.json"]
        done = subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": seed}, capture_output=True, check=True)
        return done.stdout, (tmp_path / "k.json").read_bytes()

    assert outputs("1") == outputs("2")
