"""A timeline in Chrome's trace format, which Perfetto opens."""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any

from xdsl.ir import Operation

from ptoas.lowering.analysis.costs import COSTS
from ptoas.report.labels import PIPE_ORDER, core_label, core_order, line_of, op_label, pipe_label
from ptoas.sim.timeline import Activity, Spent, Step, Timeline

Event = dict[str, Any]


def trace_text(timeline: Timeline) -> str:
    events = ",\n".join(map(json.JSONEncoder(separators=(",", ":")).encode, _events(timeline)))
    return f'{{"displayTimeUnit":"ns","traceEvents":[\n{events}\n]}}\n'


def _events(timeline: Timeline) -> Iterator[Event]:
    """A core is a process and a pipe is a thread. Times are microseconds at the cost model's clock."""
    rate = COSTS[timeline.arch].cycles_per_microsecond
    processes = {core: number for number, core in enumerate(sorted(timeline.finishes(), key=core_order), 1)}
    critical = {stretch.step for stretch in timeline.critical_path() if stretch.spent is not Spent.OVERHEAD}

    @cache
    def described(op: Operation) -> tuple[str, int]:
        return op_label(op), line_of(op)

    def nanoseconds(cycle: int) -> int:
        """Perfetto keeps whole ones, and neighbours that were rounded apart would overlap."""
        return cycle * 1000 // rate

    def place(step: Step, cycle: int) -> Event:
        process = processes[step.core]
        thread = process * 10 + PIPE_ORDER.index(step.pipe)
        return {"pid": process, "tid": thread, "ts": nanoseconds(cycle) / 1000}

    for core, process in processes.items():
        name = f"Block {core.block}: {core_label(core)}"
        yield {"ph": "M", "name": "process_name", "pid": process, "args": {"name": name}}
    for step in {(step.core, step.pipe): step for step in timeline.steps}.values():
        yield {"ph": "M", "name": "thread_name", **place(step, 0), "args": {"name": pipe_label(step.pipe)}}
    for number, step in enumerate(timeline.steps):
        name, line = described(step.op)
        details = {"line": line, "start cycle": step.start, "estimated cycles": step.end - step.start}
        if step.activity is Activity.WORK:
            details |= {"latency": step.complete - step.end, "critical": step in critical}
        length = (nanoseconds(step.end) - nanoseconds(step.start)) / 1000
        category = step.activity.name.lower()
        yield {"ph": "X", "name": name, "cat": category, **place(step, step.start), "dur": length, "args": details}
        if step.post:
            arrow = {"name": "flag", "cat": "flag", "id": number}
            yield {"ph": "s", **arrow, **place(step.post, step.post.start)}
            # With no binding point, the arrow ends at the pipe's next slice: the one that the flag lets start.
            yield {"ph": "f", **arrow, **place(step, step.end)}
