"""Generated kernels of any size, each hard for a compiler in its own way."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

OPS, TILES = 4800, 160
"""The most in any of 526 kernels of Qwen3 and DeepSeek are 4,773 and 157."""
PARTS = 50
"""Loops, functions, blocks or transfers. Those kernels have at most 10 loops and 4 functions, too few to time."""

VIEW = "!pto.partition_tensor_view<1x8xf32>"
TILE_BYTES, MOST_TILES = 32, 5000
PARAMETERS = "%in: !pto.ptr<f32>, %out: !pto.ptr<f32>, %list: !pto.ptr<i32>, %n: index, %flag: i1"
TILE = "!pto.tile_buf<vec, 1x8xf32>"


class Shape(NamedTuple):
    text: Callable[[int], str]
    size: int
    """The one at which it has as many ops or tiles as the largest real kernel, or `PARTS`."""
    pipelines: tuple[str, ...]
    """Those for which it is hardest."""


SHAPES: dict[str, Shape] = {}
Lines = Callable[[int], Iterator[str]]


def module_shape(size: int, *pipelines: str) -> Callable[[Lines], Lines]:
    def add(functions: Lines) -> Lines:
        SHAPES[functions.__name__] = Shape(lambda size: "\n".join(functions(size)), size, pipelines)
        return functions

    return add


def shape(size: int, *pipelines: str) -> Callable[[Lines], Lines]:
    def add(body: Lines) -> Lines:
        SHAPES[body.__name__] = Shape(lambda size: function("@kernel", body(size)), size, pipelines)
        return body

    return add


def function(name: str, body: Iterable[str], core: str = "vector") -> str:
    lines = "\n".join(body)
    return f"""
func.func {name}({PARAMETERS}) attributes {{pto.kernel_kind = #pto.kernel_kind<{core}>}} {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %src = pto.make_tensor_view %in, shape = [%n, %c8], strides = [%c8, %c1] : !pto.tensor_view<?x?xf32>
  %dst = pto.make_tensor_view %out, shape = [%n, %c8], strides = [%c8, %c1] : !pto.tensor_view<?x?xf32>
  {lines}
  return
}}"""


def tile(k: int) -> str:
    return f"%a{k} = arith.constant {k % MOST_TILES * TILE_BYTES} : i64\n%t{k} = pto.alloc_tile addr = %a{k} : {TILE}"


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


def compute(k: int, source: int | None = None) -> str:
    return f"pto.texp ins(%t{k if source is None else source} : {TILE}) outs(%t{k} : {TILE})"


def round_trip(k: int, through: int) -> Iterator[str]:
    yield from (load(k, through), compute(through), store(k, through))


def loop(k: int, body: Iterable[str]) -> Iterator[str]:
    yield from (f"scf.for %i{k} = %c0 to %n step %c1 {{", *body, "}")


@shape(OPS // 15, "level3", "O2")
def scalar_branches(size: int) -> Iterator[str]:
    """The largest real kernel: a few tile ops, then an unrolled loop that appends to a list."""
    yield from (tile(0), *loop(0, round_trip(0, 0)))
    for k in range(size):
        yield f"""%k{k} = arith.constant {k} : index
        %inside{k} = arith.cmpi slt, %k{k}, %n : index
        scf.if %inside{k} {{
          %item = pto.load_scalar %list[%k{k}] : !pto.ptr<i32> -> i32
          %wide = arith.index_cast %item : i32 to index
          %wanted = arith.cmpi slt, %c0, %wide : index
          scf.if %wanted {{
            %count = pto.load_scalar %list[%c0] : !pto.ptr<i32> -> i32
            %number = arith.index_cast %k{k} : index to i32
            %end = arith.index_cast %count : i32 to index
            pto.store_scalar %number, %list[%end] : !pto.ptr<i32>, i32
            %next = arith.addi %end, %c1 : index
            %narrow = arith.index_cast %next : index to i32
            pto.store_scalar %narrow, %list[%c0] : !pto.ptr<i32>, i32
          }}
        }}"""


@shape(OPS // 4, "level3")
def scalar_chain(size: int) -> Iterator[str]:
    """A running sum of loaded numbers, which picks a row at the end."""
    yield "%sum0 = arith.constant 0 : index"
    for k in range(size):
        yield f"""%k{k} = arith.constant {k} : index
        %item{k} = pto.load_scalar %list[%k{k}] : !pto.ptr<i32> -> i32
        %wide{k} = arith.index_cast %item{k} : i32 to index
        %sum{k + 1} = arith.addi %sum{k}, %wide{k} : index"""
    yield from (tile(0), load(0, 0).replace("[%x_at0,", f"[%sum{size},"), compute(0), store(0, 0))


@shape(OPS // 7, "level3")
def one_tile(size: int) -> Iterator[str]:
    yield tile(0)
    for k in range(size):
        yield from round_trip(k, 0)


@shape(5 * TILES, "vpto", "bytecode")
def one_open_tile(size: int) -> Iterator[str]:
    open_tile = "!pto.tile_buf<vec, 8x8xf32, valid=?x?>"
    yield f"{tile(0)}\n%open = pto.alloc_tile addr = %a0 valid_row = %c8 valid_col = %c8 : {open_tile}"
    yield f"%one = arith.constant 1.0 : f32\npto.texpands ins(%one : f32) outs(%open : {open_tile})"
    yield from [f"pto.texp ins(%open : {open_tile}) outs(%open : {open_tile})"] * size


@shape(TILES, "planned", "O2", "fused", "linx")
def chain_of_tiles(size: int) -> Iterator[str]:
    yield from (tile(0), load(0, 0))
    for k in range(1, size):
        yield from (tile(k), compute(k, k - 1))
    yield store(0, size - 1)


@shape(TILES, "compact", "bufid", "barriers", "check", "bytecode")
def many_tiles(size: int) -> Iterator[str]:
    for k in range(size):
        yield from (tile(k), *round_trip(k, k))


@shape(TILES, "planned", "compact", "O2", "linx")
def all_loads_first(size: int) -> Iterator[str]:
    """Half of the tiles are live at any time."""
    half = size // 2
    yield from (f"{tile(k)}\n{load(k, k)}" for k in range(half))
    yield from (f"{tile(half + k)}\n{compute(half + k, k)}" for k in range(half))
    yield from (store(k, half + k) for k in range(half))


@shape(TILES, "level3", "planned", "fused")
def missing_scratch(size: int) -> Iterator[str]:
    total = "!pto.tile_buf<vec, 1x8xf32, valid=1x1>"
    yield f"{tile(0)}\n%sum = pto.alloc_tile addr = %a0 : {total}"
    for k in range(1, size):
        yield from (tile(k), load(k, k), f"pto.trowsum ins(%t{k} : {TILE}) outs(%sum : {total})")


@shape(TILES, "planned", "compact", "vpto")
def chain_of_selects(size: int) -> Iterator[str]:
    yield tile(0)
    for k in range(2, 2 * size, 2):
        yield from (tile(k - 1), f"%t{k} = arith.select %flag, %t{k - 2}, %t{k - 1} : {TILE}", compute(k))


@shape(TILES, "level3", "planned")
def many_warnings(size: int) -> Iterator[str]:
    """With addresses, each output overlaps its input. Without, each input is read before it is written."""
    wide = "!pto.tile_buf<vec, 1x16xf32>"
    yield "%low = arith.constant 0 : i64\n%high = arith.constant 32 : i64"
    for k in range(size // 2):
        yield f"%u{k} = pto.alloc_tile addr = %low : {wide}\n%v{k} = pto.alloc_tile addr = %high : {wide}"
        yield f"pto.texp ins(%u{k} : {wide}) outs(%v{k} : {wide})"


@shape(TILES, "planned", "bufid")
def one_long_loop(size: int) -> Iterator[str]:
    return loop(0, many_tiles(size))


@shape(PARTS, "planned", "bufid", "O2", "vpto", "linx", "check")
def many_loops(size: int) -> Iterator[str]:
    for k in range(size):
        yield from (tile(k), *loop(k, round_trip(k, k)))


@shape(PARTS, "level3", "fused")
def loops_over_one_tile(size: int) -> Iterator[str]:
    yield tile(0)
    for k in range(size):
        yield from loop(k, round_trip(k, 0))


@shape(PARTS, "planned", "check", "linx")
def branches_in_a_loop(size: int) -> Iterator[str]:
    return loop(0, (line for k in range(size) for line in (tile(k), "scf.if %flag {", *round_trip(k, k), "}")))


@shape(PARTS, "level3")
def cf_branches(size: int) -> Iterator[str]:
    for k in range(size):
        yield from (tile(k), f"cf.cond_br %flag, ^work{k}, ^next{k}", f"^work{k}:", *round_trip(k, k))
        yield from (f"cf.br ^next{k}", f"^next{k}:")


@module_shape(PARTS, "level3", "vpto", "bytecode")
def many_kernels(size: int) -> Iterator[str]:
    return (function(f"@kernel{k}", many_tiles(1)) for k in range(size))


@module_shape(PARTS, "planned", "O2", "check")
def many_calls(size: int) -> Iterator[str]:
    types = "(!pto.ptr<f32>, !pto.ptr<f32>, !pto.ptr<i32>, index, i1) -> ()"
    yield from (function(f"private @helper{k}", many_tiles(1)) for k in range(size))
    yield function("@kernel", (f"func.call @helper{k}(%in, %out, %list, %n, %flag) : {types}" for k in range(size)))


@module_shape(PARTS, "planned", "vpto")
def queue_transfers(size: int) -> Iterator[str]:
    acc = "!pto.tile_buf<acc, 16x16xf32, blayout=col_major, slayout=row_major, fractal=1024>"
    half = "!pto.tile_buf<vec, 8x16xf32>"
    pipe = "{dir_mask = 1, slot_size = 1024} (gm_slot_buffer = %out : !pto.ptr<f32>, c2v_consumer_buf = %slots : i32)"
    pushes = [
        '%slots = pto.import_reserved_buffer {name = "slots", peer_func = @pops} -> i32',
        f"pto.aic_initialize_pipe {pipe}\n%start = arith.constant 0 : i64",
    ]
    pops = [
        '%slots = pto.reserve_buffer {name = "slots", size = 8192, location = #pto.address_space<vec>,',
        f"auto = false, base = 0}} -> i32\npto.aiv_initialize_pipe {pipe}\n%start = arith.constant 8192 : i64",
    ]
    for k in range(size):
        pushes.append(f"%t{k} = pto.alloc_tile addr = %start : {acc}\npto.tpush_to_aiv(%t{k} : {acc}) {{split = 1}}")
        pops.append(f"""%t{k} = pto.alloc_tile addr = %start : {half}
        %popped{k} = pto.tpop_from_aic {{split = 1}} -> {half}
        pto.texp ins(%popped{k} : {half}) outs(%t{k} : {half})
        pto.tfree_from_aic {{split = 1}}""")
    yield from (function("@pushes", pushes, "cube"), function("@pops", pops))
