"""Puts a recording into one HTML file. All that comes from the user travels as JSON, which the script shows as text."""

import json
import os
from base64 import b64encode
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from importlib.resources import files
from string import Template

from xdsl.ir import BlockArgument, Operation

from ptoas.dialects.diagnostics import Diagnostic, about
from ptoas.dialects.pto.dtypes import is_scalar
from ptoas.dialects.pto.target import Pipe
from ptoas.lowering.analysis.costs import COSTS
from ptoas.report.charts import MOST_STEPS, Charts, Data, Numbering
from ptoas.report.labels import line_of, op_label, pipe_label
from ptoas.report.recording import Recording
from ptoas.report.sync import Judgement, sync_rows
from ptoas.sim.timeline import Activity, Spent, Stretch

MOST_ROWS = 1000
MOST_LINES = 10_000
MOST_SOURCE_CHARACTERS = 2_000_000
_LONGEST_TEXT = 2000
_MOST_NOTES = 20
_MOST_REMARKS = 200
_SCRIPTS = ("model.js", "charts.js", "timeline.js", "memory.js", "panels.js", "main.js")


def page_text(recording: Recording, judgement: Judgement, warnings: Sequence[Diagnostic] = ()) -> str:
    """`warnings` are the compile's, with its remarks among them."""

    def asset(name: str) -> str:
        return files(__package__).joinpath(name).read_text(encoding="utf-8")

    script = "\n".join(map(asset, _SCRIPTS))
    data = json.dumps(page_data(recording, judgement, warnings), separators=(",", ":"))
    return Template(asset("page.html")).substitute(
        style=asset("page.css"),
        script=script,
        digest=b64encode(sha256(script.encode()).digest()).decode(),
        data=data.replace("<", "\\u003c"),
    )


def page_data(recording: Recording, judgement: Judgement, warnings: Sequence[Diagnostic] = ()) -> Data:
    timeline, sites = recording.timeline, Numbering[Operation]()
    path = timeline.critical_path()
    charts, costly, sync = Charts(timeline, path, sites), _costly_ops(recording, path), sync_rows(recording, judgement)
    drawn = charts.data()
    costly_rows = [row | {"site": sites[op]} for op, row in costly[:MOST_ROWS]]
    sync_table = [row.data | {"sites": [sites[op] for op in row.ops]} for row in sync[:MOST_ROWS]]
    notices = list(_notices(recording, judgement, warnings))
    wanted = [line for notice in notices for line in notice["lines"]]
    wanted += [
        line_of(op) for op in (*(op for op, _ in costly[:MOST_ROWS]), *sites, *(n.declared for n in charts.tiles))
    ]
    lines, line_count = _source_lines(recording, wanted)
    cuts = list(_cuts(charts, len(costly), len(sync), len(lines), line_count))
    return drawn | {
        "kernel": _clipped(recording.entry.sym_name.data),
        "file": os.path.basename(recording.source.name),
        "firstLine": line_of(recording.entry),
        "arch": str(timeline.arch),
        "blocks": recording.blocks,
        "cycles": timeline.cycles,
        "cyclesPerMicrosecond": COSTS[timeline.arch].cycles_per_microsecond,
        "ops": sum(step.activity is Activity.WORK for step in timeline.steps),
        "stopped": recording.fault is not None,
        "arguments": [_argument(recording, parameter) for parameter in recording.entry.args],
        "verdict": judgement.verdict,
        "notices": notices + [_notice("note", text) for text in cuts],
        "shares": _shares(path),
        "costly": costly_rows,
        "sync": sync_table,
        "sites": [_site(op) for op in sites],
        "tiles": [(_clipped(name.text, 100), line_of(name.declared)) for name in charts.tiles],
        "source": lines,
    }


def _clipped(text: str, most: int = _LONGEST_TEXT) -> str:
    return text if len(text) <= most else text[:most] + "…"


def _site(op: Operation) -> tuple[str, int, str]:
    origin = about(op, "note", "").origin
    return op_label(op), line_of(op), _clipped(f"{os.path.basename(origin.file)}:{origin.line}", 60) if origin else ""


def _argument(recording: Recording, parameter: BlockArgument) -> Data:
    value = recording.arguments[parameter.index]
    is_number = is_scalar(parameter.type)
    return {
        "name": _clipped(f"%{parameter.name_hint or f'arg{parameter.index}'}", 100),
        "value": str(value) if is_number else "zeros" if value is None else "from a file",
        "scalar": is_number,
        "assumed": parameter in recording.assumed,
    }


def _shares(path: Sequence[Stretch]) -> list[tuple[str, int]]:
    """The critical path by pipe, then its latency and its overhead."""
    shares = Counter[str]()
    for step, spent, start, end in path:
        shares[pipe_label(step.pipe) if spent is Spent.WORKING else spent.name.lower()] += end - start
    return shares.most_common()


def _costly_ops(recording: Recording, path: Sequence[Stretch]) -> list[tuple[Operation, Data]]:
    """The ops whose work is on the critical path, the longest there first."""
    spent_by: dict[tuple[Operation, Pipe], Counter[Spent]] = defaultdict(Counter)
    for step, spent, start, end in path:
        if spent is not Spent.OVERHEAD:
            spent_by[step.op, step.pipe][spent] += end - start
    times = Counter((each.step.op, each.step.pipe) for each in path if each.spent is Spent.WORKING)
    return [
        (
            op,
            {
                "pipe": pipe_label(pipe),
                "times": times[op, pipe],
                "work": spent[Spent.WORKING],
                "latency": spent[Spent.LANDING],
            },
        )
        for (op, pipe), spent in sorted(spent_by.items(), key=lambda item: -item[1].total())
    ]


def _notice(kind: str, lead: str, diagnostics: Sequence[Diagnostic] = (), most: int = _MOST_NOTES) -> Data:
    """The first diagnostic follows the lead, and the others are folded away under it."""
    parts = [(each.position.line if each.position else 0, each.message) for each in diagnostics[:most]]
    first, *notes = [_clipped(f"line {line}: " * bool(line) + message) for line, message in parts] or [""]
    notes += [f"{len(diagnostics) - most:,} more are left out."] * (len(diagnostics) > most)
    return {"kind": kind, "text": f"{lead} {first}".strip(), "notes": notes, "lines": [line for line, _ in parts]}


def _notices(recording: Recording, judgement: Judgement, warnings: Sequence[Diagnostic]) -> Iterator[Data]:
    if fault := recording.fault:
        yield _notice("error", "The run stopped early, and this page shows what ran. At", (fault, *fault.notes))
    elif not any(step.activity is Activity.WORK for step in recording.timeline.steps):
        yield _notice("warning", "With these arguments, no op did any work.")
    if judgement.hint:
        yield _notice("warning", judgement.hint)
    for finding in judgement.findings[:_MOST_NOTES]:
        yield _notice(finding.severity, "The prover, at", (finding, *finding.notes))
    if others := [each for each in (*warnings, *recording.warnings) if each.severity == "warning"]:
        yield _notice("warning", "A warning, at" if len(others) == 1 else f"{len(others):,} warnings, first at", others)
    if remarks := _tuning_remarks(recording, warnings):
        yield _notice("note", "Tuning, at", remarks, _MOST_REMARKS)


def _tuning_remarks(recording: Recording, diagnostics: Sequence[Diagnostic]) -> list[Diagnostic]:
    """Those of -O2 and of the passes after it, the entry's first. Earlier ones speak of addresses that are gone."""
    remarks = [each for each in diagnostics if each.severity == "remark"]
    summaries = [at for at, each in enumerate(remarks) if "-O2" in each.message]
    if not summaries:
        return []
    entry = about(recording.entry, "remark", "").position
    first = next((at for at in summaries if remarks[at].position == entry), summaries[0])
    return remarks[first:] + remarks[summaries[0] : first]


def _source_lines(recording: Recording, wanted: Iterable[int]) -> tuple[list[tuple[int, str]], int]:
    """As many lines as fit, the wanted ones first, and how many there are."""
    lines = recording.source.text.removesuffix("\n").split("\n")
    kept: dict[int, str] = {}
    room = MOST_SOURCE_CHARACTERS
    for number in dict.fromkeys((*wanted, *range(1, len(lines) + 1))):
        if len(kept) == MOST_LINES or room <= 0:
            break
        if 1 <= number <= len(lines):
            kept[number] = _clipped(lines[number - 1])
            room -= len(kept[number])
    return sorted(kept.items()), len(lines)


def _cuts(charts: Charts, costly: int, sync: int, lines: int, line_count: int) -> Iterator[str]:
    if charts.cut_at is not None:
        yield (
            f"The charts stop at cycle {charts.cut_at:,}, after the first {MOST_STEPS:,} ops, flags and barriers. "
            "The totals and tables cover the whole run, and --trace writes all of it."
        )
    if len(charts.blocks) < charts.block_count:
        yield f"The charts have {len(charts.blocks)} of {charts.block_count:,} blocks, the slowest among them."
    for count, what in ((costly, "ops on the critical path"), (sync, "flags and barriers")):
        if count > MOST_ROWS:
            yield f"Of {count:,} {what}, the table has the {MOST_ROWS:,} that cost most."
    if lines < line_count:
        yield f"The page has {lines:,} of the source's {line_count:,} lines."
