"""Shows what ten times the ops, tiles or loops of the largest real kernel cost, in each stage of each pipeline.

Each shape of kernel is compiled at its size and at ten times that, each time in a new process. A ratio near 10 is
linear, and the status is 1 if any is above 15. Time is CPU time. Memory is the most that the process has gained by
the end of a stage.

Times are noisy, so a kernel with a ratio above the limit is measured again, and its best times count. A stage that
is too quick to time at the smaller size is judged by its function calls, which a profiler counts.
"""

import argparse
import multiprocessing
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from shapes import SHAPES
from stages import PIPELINES, Meter, UnsupportedError, measure

FACTOR, LIMIT = 10, 15
MOST_TRIES = 3
SHORTEST_SECONDS = 0.01


class Ratio(NamedTuple):
    value: float
    where: str
    is_of_calls: bool = False

    def __str__(self) -> str:
        return f"{self.value:5.1f}{'c' if self.is_of_calls else ' '} {self.where}"


def run(shape: str, pipeline: str, size: int, counted: Collection[str] = ()) -> Meter:
    text = SHAPES[shape].text
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(measure, (pipeline, text(2), text(size), counted))


def ratios(shape: str, pipeline: str, size: int) -> Iterator[tuple[str, Ratio, Ratio]]:
    """For each stage, those of time and of memory."""
    small = [run(shape, pipeline, size)]
    quick = [stage for stage, seconds in small[0].seconds.items() if seconds < SHORTEST_SECONDS]
    small.append(run(shape, pipeline, size, quick))
    calls = small[1].calls
    large: list[Meter] = []

    def time(stage: str) -> float:
        if stage in quick:
            return large[0].calls[stage] / calls[stage]
        return min(each.seconds[stage] for each in large) / min(each.seconds[stage] for each in small)

    large.append(run(shape, pipeline, FACTOR * size, quick))
    while len(large) < MOST_TRIES and any(time(stage) > LIMIT for stage in calls if stage not in quick):
        large.append(run(shape, pipeline, FACTOR * size))
    where = f"{shape}, {pipeline}"
    for stage, peak in small[0].peaks.items():
        yield stage, Ratio(time(stage), where, stage in quick), Ratio(large[0].peaks[stage] / peak, where)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES, metavar="S", help=", ".join(SHAPES))
    parser.add_argument(
        "--pipelines",
        nargs="+",
        choices=PIPELINES,
        metavar="P",
        help=f"{', '.join(PIPELINES)} (default: those for which each shape is hardest)",
    )
    given = parser.parse_args()
    found: dict[str, list[tuple[Ratio, Ratio]]] = defaultdict(list)
    for shape in given.shapes:
        for pipeline in given.pipelines or SHAPES[shape].pipelines:
            try:
                measured = list(ratios(shape, pipeline, SHAPES[shape].size))
            except UnsupportedError as error:
                print(f"       {shape}, {pipeline}: {error}")
                continue
            for stage, time, memory in measured:
                found[stage].append((time, memory))
            stage, time, _ = max(measured, key=lambda each: each[1])
            print(f"{time!s:42} {stage:28} memory {max(each[2].value for each in measured):4.1f}", flush=True)
    print(f"\n{'Worst of each stage':28} {'Time (c: calls)':42} Memory")
    worst = {stage: tuple(map(max, zip(*each, strict=True))) for stage, each in found.items()}
    for stage, (time, memory) in worst.items():
        print(f"{stage:28} {time!s:42} {memory}")
    return int(any(ratio.value > LIMIT for pair in worst.values() for ratio in pair))


if __name__ == "__main__":
    sys.exit(main())
