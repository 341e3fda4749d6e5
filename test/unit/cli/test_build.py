"""`ptoas build`."""

import os
import pty
import re
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

import ptoas
from ptoas.cli import workers
from support.commands import COMMAND, WITH_WARNING, command, kernel, patched

SAMPLES = Path(__file__).parents[3] / "samples"
SYNC = "--enable-insert-sync"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model/layer 1").mkdir(parents=True)
    Path("model/a.pto").write_text(kernel())
    Path("model/layer 1/b.v2.pto").write_text(WITH_WARNING)


def build(*flags, out="out"):
    """The numbers compiled, from the cache, unchanged and failed; and the lines before them."""
    run = command("build", "model", "-o", out, *flags)
    *lines, summary = run.stderr.splitlines()
    counts = tuple(map(int, re.findall(r"\d+", summary)[:4]))
    assert (run.returncode, run.stdout) == (int(counts[3] > 0), "")
    return counts, lines


def outputs(out="out"):
    return sorted(str(path.relative_to(out)) for path in Path(out).rglob("[!.]*") if path.is_file())


def test_each_output_is_that_of_a_single_compile():
    shutil.rmtree("model")
    shutil.copytree(SAMPLES, "model", ignore=shutil.ignore_patterns("linx"))
    sources = sorted(Path("model").rglob("*.pto"))
    assert build(SYNC, "-j2")[0] == (len(sources), 0, 0, 0)
    for source in sources:
        assert Path("out", *source.parts[1:]).with_suffix(".cpp").read_text() == ptoas.compile(source, SYNC)


def test_only_what_changed_is_compiled():
    counts, warning = build()
    assert (counts, outputs()) == ((2, 0, 0, 0), ["a.cpp", "layer 1/b.v2.cpp"])
    assert warning[0].startswith("model/layer 1/b.v2.pto:4:3: warning: ")
    os.utime("out/a.cpp", (1, 1))
    Path("model/a.pto").touch()
    assert build() == ((0, 0, 2, 0), warning)
    assert os.stat("out/a.cpp").st_mtime == 1
    Path("model/a.pto").write_text(kernel(address=64))
    assert build()[0] == (1, 0, 1, 0)
    good = Path("out/a.cpp").read_text()
    Path("out/a.cpp").write_text("edited")
    assert (build()[0], Path("out/a.cpp").read_text()) == ((1, 0, 1, 0), good)
    assert build(SYNC)[0] == (2, 0, 0, 0)
    Path("out/.ptoas-build").write_text("junk")
    assert build(SYNC)[0] == (2, 0, 0, 0)


def test_bad_kernels_do_not_stop_the_others():
    Path("model/wrong.pto").write_text(kernel("pto.tabz"))
    Path("model/binary.pto").write_bytes(b"\xff")
    Path("model/gone.pto").symlink_to("nowhere")
    Path("model/a.ptobc").write_bytes(b"")
    os.mkfifo("model/pipe.pto")
    Path("model/blocked.pto").write_text(kernel())
    Path("out/blocked.cpp").mkdir(parents=True)
    Path("out/wrong.cpp").write_text("old")
    counts, lines = build("-j", "1")
    assert counts == (2, 0, 0, 6)
    assert sorted(line.partition("; ")[0] for line in lines if " error: " in line) == [
        "model/a.ptobc: error: its output would replace that of a.pto",
        "model/binary.pto:1:1: error: the input is not UTF-8 text",
        "model/gone.pto: error: cannot read the input: No such file or directory",
        "model/pipe.pto: error: this is not a regular file",
        "model/wrong.pto:4:3: error: unknown or unsupported op 'pto.tabz'",
        "out/blocked.cpp: error: cannot write the output: Is a directory",
    ]
    assert lines[-1] == "failed: model/wrong.pto"
    assert Path("out/wrong.cpp").read_text() == "old"
    assert build()[0] == (0, 0, 2, 6)


def test_builds_and_single_compiles_share_the_cache(monkeypatch):
    monkeypatch.setenv("PTOAS_CACHE_DIR", "cache")
    single = command("model/a.pto", "--pto-level=level3")
    first, second = build("--pto-level=level3"), build("--pto-level=level3", out="other")
    assert (first[0], second[0], second[1]) == ((1, 1, 0, 0), (0, 2, 0, 0), first[1])
    assert Path("other/a.cpp").read_text() == single.stdout


def test_links_and_hidden_files():
    Path("model/.git").mkdir()
    Path("model/.git/c.pto").write_text("junk")
    Path("model/._a.pto").write_text("junk")
    Path("model/layer 1/up").symlink_to("..")
    Path("model/layer 2").symlink_to("layer 1")
    assert [build("--emit-pto-ir", out="ir")[0] for _ in range(2)] == [(3, 0, 0, 0), (0, 0, 3, 0)]
    assert outputs("ir") == ["a.pto", "layer 1/b.v2.pto", "layer 2/b.v2.pto"]


@pytest.mark.parametrize(
    ("sample", "flags", "name", "start"),
    [
        ("linx/matmul.pto", "--pto-backend=linx --emit-linx-object", "matmul.o", b"\x7fELF"),
        ("planned/swiglu.pto", "--pto-backend=vpto --emit-vpto --pto-arch=a5", "swiglu.vpto", b"module"),
    ],
)
def test_the_back_end_gives_the_suffix(sample, flags, name, start):
    shutil.rmtree("model")
    os.mkdir("model")
    shutil.copy(SAMPLES / sample, "model")
    build(*flags.split())
    assert Path("out", name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("absent -o out", "absent: error: cannot read the folder: No such file or directory"),
        ("model/a.pto -o out", "compile one kernel with `ptoas KERNEL`"),
        ("empty -o out", "there is no .pto or .ptobc file"),
        ("model -o model/a.pto", "-o takes a folder"),
        ("model -o model/ir --emit-pto-ir", "must lie outside model"),
        ("model -o out -j0", "at least 1"),
        ("model -o out --mlir-print-ir-after-all", "one kernel at a time"),
        ("model", "required: -o"),
    ],
)
def test_refusals(line, message):
    os.mkdir("empty")
    run = command("build", *line.split())
    assert (run.returncode, run.stderr.count("\n"), os.path.exists("out")) == (1, 1, False)
    assert message in run.stderr


def test_a_terminal_gets_a_bar_that_is_wiped():
    ours, theirs = pty.openpty()
    subprocess.run([*COMMAND, "build", "model", "-o", "out"], stderr=theirs, check=True)
    os.close(theirs)
    shown = b""
    with suppress(OSError), open(ours, "rb", buffering=0) as terminal:
        while chunk := terminal.read(4096):
            shown += chunk
    assert b"0/2 kernels [------------------------]" in shown
    assert b"\r\x1b[Kmodel/layer 1/b.v2.pto:4:3: warning" in shown
    assert b"\r\x1b[K2 compiled" in shown


def after_each_kernel(action):
    return f"import ptoas.cli.progress as it; it.Bar.advance = lambda *_: {action}"


def test_an_interrupted_build_keeps_what_it_did():
    patch = "signal.signal(2, signal.SIG_DFL); os.setsid(); " + after_each_kernel("os.killpg(0, signal.SIGINT)")
    run = patched(patch, "build", "model", "-o", "out", "-j2")
    assert (run.returncode, run.stderr) == (-signal.SIGINT, "")
    assert build()[0] == (1, 0, 1, 0)


def test_a_build_during_an_upgrade_is_not_recorded():
    patch = "import ptoas.cli.model as model; " + after_each_kernel("setattr(model, 'compiler_stamp', lambda: 'new')")
    assert patched(patch, "build", "model", "-o", "out").returncode == 0
    assert build()[0] == (2, 0, 0, 0)


def test_no_output_replaces_an_input():
    Path("model/model").mkdir()
    Path("model/model/a.pto").write_text(kernel(address=64))
    counts, lines = build("--emit-pto-ir", out=".")
    assert (counts, Path("model/a.pto").read_text()) == ((2, 0, 0, 1), kernel())
    assert "./model/a.pto: error: the output would replace an input" in lines


def test_a_folder_that_cannot_be_read_fails_alone():
    patch = "real = os.listdir; os.listdir = lambda path: real('absent' if 'layer' in path else path)"
    run = patched(patch, "build", "model", "-o", "out")
    assert (run.returncode, outputs()) == (1, ["a.cpp"])
    assert run.stderr.startswith("model/layer 1: error: cannot read the folder\n")


def test_workers_that_are_spawned_as_on_macos_and_windows():
    run = patched("import ptoas.cli.workers as it; it.FORKS = False", "build", "model", "-o", "out")
    assert run.returncode == 0
    assert Path("out/a.cpp").read_text() == ptoas.compile(kernel())


def test_more_workers_than_the_system_allows():
    for number in range(10):
        Path(f"model/{number}.pto").write_text(kernel())
    patch = "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (20, 20))"
    assert "12 compiled" in patched(patch, "build", "model", "-o", "out", "-j12").stderr


def halve(number):
    if number % 2:
        os.kill(os.getpid(), signal.SIGKILL)
    return number // 2


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_worker_that_is_killed_loses_only_its_task():
    death = workers.Death(-signal.SIGKILL)
    assert dict(workers.results(halve, range(1, 7), 2)) == {1: death, 2: 1, 3: death, 4: 2, 5: death, 6: 3}
