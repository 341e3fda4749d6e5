"""Shows how compile time grows with the kernel, on generated kernels that are hard in different ways.

Usage: python benchmarks/scaling.py [--size N] [--planned]

Each kernel is compiled at a size and at ten times that size. A ratio near 10 is linear.
"""

import argparse
import gc
import re
import time
from collections.abc import Callable, Iterator

from ptoas.options import Options
from ptoas.pipeline import Compilation
from ptoas.text.source import Source

TILE = "!pto.tile_buf<vec, 1x8xf32>"
VIEW = "!pto.partition_tensor_view<1x8xf32>"
MOST_TILES = 6000


def kernel(body: Iterator[str]) -> str:
    lines = "\n".join(body)
    return f"""
func.func @kernel(%in: !pto.ptr<f32>, %out: !pto.ptr<f32>, %n: index, %flag: i1) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %src = pto.make_tensor_view %in, shape = [%n, %c8], strides = [%c8, %c1] : !pto.tensor_view<?x?xf32>
  %dst = pto.make_tensor_view %out, shape = [%n, %c8], strides = [%c8, %c1] : !pto.tensor_view<?x?xf32>
  {lines}
  return
}}"""


def tile(k: int) -> str:
    return f"%a{k} = arith.constant {k % MOST_TILES * 32} : i64\n%t{k} = pto.alloc_tile addr = %a{k} : {TILE}"


def _row(name: str, view: str, k: int) -> str:
    return (
        f"%{name}_at{k} = arith.constant {k} : index\n"
        f"%{name}{k} = pto.partition_view {view}, offsets = [%{name}_at{k}, %c0], sizes = [%c1, %c8]"
        f" : !pto.tensor_view<?x?xf32> -> {VIEW}\n"
    )


def load(k: int, into: int) -> str:
    return _row("x", "%src", k) + f"pto.tload ins(%x{k} : {VIEW}) outs(%t{into} : {TILE})"


def store(k: int, source: int) -> str:
    return _row("y", "%dst", k) + f"pto.tstore ins(%t{source} : {TILE}) outs(%y{k} : {VIEW})"


def compute(k: int) -> str:
    return f"pto.texp ins(%t{k} : {TILE}) outs(%t{k} : {TILE})"


def many_tiles(size: int) -> Iterator[str]:
    for k in range(size):
        yield from (tile(k), load(k, k), compute(k), store(k, k))


def one_tile(size: int) -> Iterator[str]:
    yield tile(0)
    for k in range(size):
        yield from (load(k, 0), compute(0), compute(0), store(k, 0))


def all_loads_first(size: int) -> Iterator[str]:
    yield from (f"{tile(k)}\n{load(k, k)}" for k in range(size))
    yield from map(compute, range(size))
    yield from (store(k, k) for k in range(size))


def many_loops(size: int) -> Iterator[str]:
    for k in range(size):
        yield from (tile(k), f"scf.for %i{k} = %c0 to %n step %c1 {{", load(k, k), compute(k), store(k, k), "}")


def one_long_loop(size: int) -> Iterator[str]:
    yield from ("scf.for %i = %c0 to %n step %c1 {", *many_tiles(size), "}")


def branches_in_a_loop(size: int) -> Iterator[str]:
    yield "scf.for %i = %c0 to %n step %c1 {"
    for k in range(size):
        yield from (tile(k), "scf.if %flag {", load(k, k), compute(k), store(k, k), "}")
    yield "}"


def loops_over_one_tile(size: int) -> Iterator[str]:
    yield tile(0)
    for k in range(size):
        yield from (f"scf.for %i{k} = %c0 to %n step %c1 {{", load(k, 0), compute(0), store(k, 0), "}")


def one_open_tile(size: int) -> Iterator[str]:
    open_tile = "!pto.tile_buf<vec, 8x8xf32, valid=?x?>"
    yield f"{tile(0)}\n%open = pto.alloc_tile addr = %a0 valid_row = %c8 valid_col = %c8 : {open_tile}"
    yield from [f"pto.texp ins(%open : {open_tile}) outs(%open : {open_tile})"] * (5 * size)


def missing_scratch(size: int) -> Iterator[str]:
    total = "!pto.tile_buf<vec, 1x8xf32, valid=1x1>"
    yield f"{tile(0)}\n%sum = pto.alloc_tile addr = %a0 : {total}"
    for k in range(1, size):
        yield from (tile(k), f"pto.trowsum ins(%t{k} : {TILE}) outs(%sum : {total})")


def chain_of_selects(size: int) -> Iterator[str]:
    yield tile(0)
    for k in range(2, 2 * size, 2):
        yield from (tile(k - 1), f"%t{k} = arith.select %flag, %t{k - 2}, %t{k - 1} : {TILE}", compute(k))


SHAPES = (
    *(many_tiles, one_tile, one_open_tile, all_loads_first, missing_scratch, chain_of_selects),
    *(many_loops, loops_over_one_tile, one_long_loop, branches_in_a_loop),
)


def seconds(shape: Callable[[int], Iterator[str]], size: int, *, planned: bool) -> float:
    text = kernel(shape(size))
    source = Source("generated.pto", re.sub(r"addr = %\w+ ", "", text) if planned else text)
    gc.collect()
    start = time.process_time()
    Compilation(source, Options(level="level2" if planned else "level3", insert_sync=True)).run()
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", type=int, default=200, metavar="N", help="loads in the smaller kernel")
    parser.add_argument("--planned", action="store_true", help="leave the addresses to the compiler")
    given = parser.parse_args()
    gc.disable()  # as the command does
    for shape in SHAPES:
        small, large = (seconds(shape, factor * given.size, planned=given.planned) for factor in (1, 10))
        print(f"{shape.__name__:20} {small:6.2f} s {large:6.2f} s  x{large / small:.1f}")


if __name__ == "__main__":
    main()
