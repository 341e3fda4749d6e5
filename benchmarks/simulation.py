"""Times the whole command `ptoas run` on an f16 matmul in tiles of 128x128x128, and checks it against NumPy.

Usage: python benchmarks/simulation.py [--size N] [--runs N] [--races]

Times are seconds on the clock. They include start-up, the compile with its sync, and reading and writing the files.
"""

import argparse
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np

PTOAS = Path(sysconfig.get_path("scripts"), "ptoas")
TILE = 128
TARGET_SIZE, TARGET_SECONDS = 1024, 3


def kernel(size: int) -> str:
    return f"""
!staged = !pto.tile_buf<mat, {TILE}x{TILE}xf16, blayout=col_major, slayout=row_major>
!left = !pto.tile_buf<left, {TILE}x{TILE}xf16, slayout=row_major>
!right = !pto.tile_buf<right, {TILE}x{TILE}xf16, slayout=col_major>
!acc = !pto.tile_buf<acc, {TILE}x{TILE}xf32, blayout=col_major, slayout=row_major, fractal=1024>
!input = !pto.tensor_view<?x?xf16>
!output = !pto.tensor_view<?x?xf32>
!in_part = !pto.partition_tensor_view<{TILE}x{TILE}xf16>
!out_part = !pto.partition_tensor_view<{TILE}x{TILE}xf32>

func.func @matmul(%a: !pto.ptr<f16>, %b: !pto.ptr<f16>, %c: !pto.ptr<f32>)
    attributes {{pto.kernel_kind = #pto.kernel_kind<cube>}} {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %size = arith.constant {size} : index
  %tile = arith.constant {TILE} : index
  %a_array = pto.make_tensor_view %a, shape = [%size, %size], strides = [%size, %c1] : !input
  %b_array = pto.make_tensor_view %b, shape = [%size, %size], strides = [%size, %c1] : !input
  %c_array = pto.make_tensor_view %c, shape = [%size, %size], strides = [%size, %c1] : !output
  %a_staged = pto.alloc_tile : !staged
  %b_staged = pto.alloc_tile : !staged
  %left = pto.alloc_tile : !left
  %right = pto.alloc_tile : !right
  %sum = pto.alloc_tile : !acc
  scf.for %row = %c0 to %size step %tile {{
    scf.for %col = %c0 to %size step %tile {{
      scf.for %k = %c0 to %size step %tile {{
        %a_part = pto.partition_view %a_array, offsets = [%row, %k], sizes = [%tile, %tile] : !input -> !in_part
        %b_part = pto.partition_view %b_array, offsets = [%k, %col], sizes = [%tile, %tile] : !input -> !in_part
        pto.tload ins(%a_part : !in_part) outs(%a_staged : !staged)
        pto.tload ins(%b_part : !in_part) outs(%b_staged : !staged)
        pto.tmov ins(%a_staged : !staged) outs(%left : !left)
        pto.tmov ins(%b_staged : !staged) outs(%right : !right)
        %is_first = arith.cmpi eq, %k, %c0 : index
        scf.if %is_first {{
          pto.tmatmul ins(%left, %right : !left, !right) outs(%sum : !acc)
        }} else {{
          pto.tmatmul.acc ins(%sum, %left, %right : !acc, !left, !right) outs(%sum : !acc)
        }}
      }}
      %c_part = pto.partition_view %c_array, offsets = [%row, %col], sizes = [%tile, %tile] : !output -> !out_part
      pto.tstore ins(%sum : !acc) outs(%c_part : !out_part)
    }}
  }}
  return
}}"""


def seconds(command: list[str], folder: Path) -> float:
    start = time.perf_counter()
    if subprocess.run([PTOAS, *command], cwd=folder, check=False).returncode:
        sys.exit(f"failed: ptoas {' '.join(command)}")
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", type=int, default=TARGET_SIZE, metavar="N", help="each side of the matrices")
    parser.add_argument("--runs", type=int, default=5, metavar="N", help="how many times to run it")
    parser.add_argument("--races", action="store_true", help="look for races too")
    given = parser.parse_args()
    if given.size <= 0 or given.size % TILE or given.runs <= 0:
        parser.error(f"the size must be a positive multiple of {TILE}, and there must be a run")
    a, b = np.random.default_rng(0).uniform(-1, 1, (2, given.size, given.size)).astype(np.float16)
    arrays = {"a.npy": a, "b.npy": b, "c.npy": np.zeros(a.shape, np.float32)}
    command = ["run", "matmul.pto", "--enable-insert-sync", *["--races"] * given.races, "--out", "out", *arrays]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "matmul.pto").write_text(kernel(given.size))
        for file, array in arrays.items():
            np.save(folder / file, array)
        times = [seconds(command, folder) for _ in range(given.runs)]
        product = np.load(folder / "out" / "arg2.npy")
    expected = a.astype(np.float64) @ b.astype(np.float64)
    error = np.abs(product - expected).max()
    if not np.allclose(product, expected, rtol=1e-4, atol=1e-4):
        sys.exit(f"the product is wrong, by up to {error:.1e}")
    target = f" (target {TARGET_SECONDS} s)" * (given.size == TARGET_SIZE)
    print(f"{given.size}^3 matmul: median {median(times):.2f} s{target}, best {min(times):.2f} s, error {error:.1e}")


if __name__ == "__main__":
    main()
