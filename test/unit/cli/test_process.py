"""Signals, full disks, closed pipes and a lack of memory: no traceback, and no part of a file."""

import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from support.commands import COMMAND, WITH_WARNING, command, kernel, patched

LEVEL3 = "--pto-level=level3"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.pto").write_text(kernel())
    Path("out").write_text("old")


def is_untouched():
    return sorted(os.listdir()) == ["k.pto", "out"] and Path("out").read_text() == "old"


def small_disk():
    """Python ignores the signal, so a write past this size fails as on a full disk."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_in_the_middle_of_writing(number):
    patch = f"signal.signal({number}, signal.SIG_DFL); os.replace = lambda *_: signal.raise_signal({number})"
    run = patched(patch, "migrate", "k.pto", "-o", "out")
    assert (run.returncode, run.stderr) == (-number, "")
    assert is_untouched()


def test_an_interrupt_in_the_middle_of_an_import():
    patch = "sys.addaudithook(lambda event, it: event == 'import' and it[0] == 'xdsl.irdl' and signal.raise_signal(2))"
    run = patched(f"signal.signal(2, signal.SIG_DFL); {patch}", "k.pto", "-o", "out", LEVEL3)
    assert (run.returncode, run.stderr) == (-signal.SIGINT, "")
    assert is_untouched()


def test_a_signal_that_the_caller_ignores_stays_ignored():
    patch = "signal.signal(signal.SIGHUP, signal.SIG_IGN); os.chmod = lambda *_: signal.raise_signal(signal.SIGHUP)"
    assert patched(patch, "migrate", "k.pto", "-o", "out").returncode == 0
    assert Path("out").read_text() == kernel()


@pytest.mark.parametrize("line", [f"k.pto {LEVEL3}", "report k.pto --enable-insert-sync 1", "migrate k.pto"])
def test_a_full_disk(line):
    run = command(*line.split(), "-o", "out", preexec_fn=small_disk, env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"})
    assert (run.returncode, run.stderr) == (1, "out: error: cannot write the output: File too large\n")
    assert is_untouched()


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_standard_output_that_takes_only_a_part(unbuffered):
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered, "PYTHONDONTWRITEBYTECODE": "1"}
    with open("out", "w") as out:
        run = subprocess.run([*COMMAND, "-h"], stdout=out, stderr=-1, preexec_fn=small_disk, env=environment)
    assert (run.returncode, run.stderr) == (1, b"<stdout>: error: cannot write the output: File too large\n")


@pytest.fixture
def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    yield writing
    os.close(writing)


@pytest.mark.parametrize("line", [f"k.pto {LEVEL3}", "check k.pto --enable-insert-sync"])
def test_a_closed_pipe(closed_pipe, line):
    run = subprocess.run([*COMMAND, *line.split()], stdout=closed_pipe, stderr=subprocess.PIPE, text=True)
    assert (run.returncode, run.stderr) == (1, "<stdout>: error: cannot write the output: Broken pipe\n")


def test_a_warning_that_nobody_reads_costs_no_output(closed_pipe):
    Path("k.pto").write_text(WITH_WARNING)
    assert subprocess.run([*COMMAND, "k.pto", "-o", "out", LEVEL3], stderr=closed_pipe).returncode == 0
    assert "TABS(" in Path("out").read_text()


@pytest.mark.parametrize(
    ("redirection", "status", "errors"),
    [(">&-", 1, "<stdout>: error: cannot write the output: it is closed\n"), ("2>&-", 0, "")],
)
def test_a_closed_stream(redirection, status, errors):
    run = subprocess.run(["sh", "-c", f'"$@" {redirection}', "sh", *COMMAND, "-h"], capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (status, errors)


def test_a_lack_of_memory():
    run = patched("import ptoas.cli.job; ptoas.cli.job.import_xdsl = lambda: bytes(1 << 60)", "k.pto", "-o", "out")
    assert (run.returncode, run.stderr) == (1, "ptoas: error: there is not enough memory\n")
    assert is_untouched()


def test_outputs_that_belong_together_are_all_written_or_none():
    os.mkdir("folder")
    run = command("report", "k.pto", "--enable-insert-sync", "1", "-o", "out", "--trace", "folder")
    os.rmdir("folder")
    assert (run.returncode, run.stderr) == (1, "folder: error: cannot write the output: Is a directory\n")
    assert is_untouched()


def test_a_working_folder_that_is_gone(tmp_path):
    run = patched("os.mkdir('gone'); os.chdir('gone'); os.rmdir('../gone')", "build", ".", "-o", "built")
    assert (run.returncode, run.stderr) == (1, "ptoas: error: No such file or directory\n")
