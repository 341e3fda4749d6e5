"""Each mistake is reported at its Python line, which is marked `# here`."""

import re
import runpy
import textwrap

import numpy as np
import pytest

import ptoas
from ptoas.dsl import pto
from ptoas.dsl.trace import TraceError

HEAD = """\
from ptoas.dsl import pto, scalar
def plain(n):
    for _ in range(n): pass
@pto.jit(target="a3", insert_sync={sync})
def kernel(x: pto.ptr(pto.f32), n: pto.i32):
    view, tile = pto.make_tensor_view(x, [8, 8]), pto.alloc_tile([8, 8], pto.f32)
"""


def error_of(tmp_path, body, action, sync=True):
    path = tmp_path / "kernel.py"
    path.write_text(text := HEAD.format(sync=sync) + textwrap.indent(body, "    ") + "\n")
    with pytest.raises(ptoas.KernelError) as caught:
        action(runpy.run_path(str(path))["kernel"])
    number, line = next(each for each in enumerate(text.splitlines(), 1) if "# here" in each[1])
    assert re.search(rf"kernel\.py:{number}:\d+", str(caught.value).splitlines()[0])
    assert not [entry for entry in caught.traceback if "dsl" in entry.path.parts and "test" not in entry.path.parts]
    assert line in str(caught.value) or "(from " in str(caught.value)
    return str(caught.value).splitlines()[0]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("pto.tile.rowsun(tile, tile) # here", "did you mean 'rowsum'"),
        ("pto.tile.ad(tile, tile, tile) # here", "did you mean 'add'"),
        ("pto.aloc_tile([8], pto.f32) # here", "did you mean 'alloc_tile'"),
        ("pto.rowsum(tile, tile) # here", "did you mean 'pto.tile.rowsum'"),
        ("pto.alloc_tile([8], pto.f32, valid_shap=[1]) # here", "did you mean 'valid_shape'"),
        ("pto.tile.cvt(tile, tile, rmode='FLOR') # here", "FLOOR"),
        ("tile.fil(0) # here", "did you mean 'fill'"),
        ("tiel.fill(0) # here", "did you mean 'tile'"),
        ("pto.tile.fillpad(tile, tile, mode='expand') # here", "has no argument 'mode'"),
        ("pto.tile.add(tile, tile) # here", "lacks 'dst'"),
        ("pto.tile.add(tile, 1, tile) # here", "'src1' of pto.tadd: it cannot be 1"),
        ("pto.alloc_tile([n, 8], pto.f32) # here", "compile-time integers"),
        ("pto.alloc_tile([8, 8], pto.f32, valid_shape=[9, 8]) # here", "exceeds"),
        ("pto.partition_view(view, [0.5, 0], [1, 1]) # here", "expected an integer"),
        ("while n:\n    try:\n        continue # here\n    finally:\n        pass", "'continue' cannot leave"),
        ("for i in (1, 2):\n    with pto.for_(0, n):\n        break # here", "the run-time block at line 8"),
        ("with pto.if_(n) as branch, branch.then_:\n    return # here", "'return' cannot leave"),
        ("for i in iter(int, 1): # here\n    if n:\n        break", "cannot stop Python from unrolling"),
        ("for i in range(4):\n    return # here", "'return' cannot leave"),
        ("assert n > 0 # here", "cannot be a Python bool"),
        ("plain(n) # here", "@pto.func"),
        ("for i in range(2):\n    [tile, tile][i].fill(0) # here", "pto.static_range"),
        ("if n:\n    y = 1\ntile.fill(y) # here", "'y' is set only on some paths"),
        ("for i in range(n):\n    pass\ntile.fill(i) # here", "'i' is set only on some paths"),
        ("pad = 'zero'\nfor i in range(n):\n    print(pad) # here\n    pad = 'min'", "'pad' is 'zero' or 'min'"),
        ("seen = []\nfor i in range(n): # here\n    seen.append(i)", "'seen' gains or loses entries"),
        ("with pto.for_(0, n) as i:\n    pass\ntile.fill(i) # here", "has ended"),
        ("while (n := n - 1): # here\n    pass", "cannot assign 'n'"),
        *(
            (f"it = {items}\nfor i in range(n): # here\n    next(it)", "'it' changes in the run-time loop")
            for items in ("iter([1, 2])", "enumerate('ab')", "(k for k in range(9))")
        ),
        ("import numpy\nseen = numpy.zeros(1)\nif n: # here\n    seen[0] += 1", "'seen' changes in the run-time if"),
        *(
            (f"if {test}: # here\n    pass", "scalar.load(tile[row, col])")
            for test in ("tile[0, 0]", "tile[0, 0] == 0.0", "0.0 != tile[0, 0]", "tile[0, 0] > n")
        ),
        ("if tile: # here\n    pass", "is no number"),
        ("if pto.if_(n) == 1: # here\n    pass", "is no number"),
        ("r = 0\nwith pto.for_(0, n): # here\n    r += 1", "'r' changes in the run-time block"),
        ("r = [0]\nwith pto.for_(0, n): # here\n    r[0] = 1", ".carry("),
        ("r = 0\nwith pto.if_(n) as b, b.then_:\n    r = 1\ntile.fill(r) # here", ".assign("),
        ("for i in reversed(range(n)): # here\n    pass", "range(n - 1, -1, -1)"),
        ("for i in enumerate(range(n)): # here\n    pass", "count in a variable"),
        ("import math\nmath.ceil(n / 2) # here", "(n + d - 1) // d"),
        ("any(n > k for k in (1, 2)) # here", "join them with 'or'"),
        ("c = [0] if n else [0] # here", "between Python containers"),
        ("if n:\n    c = [0]\nelse:\n    c = [0]\nc[0] = 1 # here", "between Python containers"),
        ("if n:\n    raise ValueError('big') # here", "traces both branches"),
        ("pto.tile.gather(tile, tile, mask_pattern='P0101') # here", 'axis="row"'),
        ("pto.tile.add(tile, 1.0, tile) # here", "pto.tile.adds"),
        ("pto.tile.load(tile, view) # here", "(view, tile)"),
        ("pto.tile.store(view, tile) # here", "(tile, view)"),
        ("scalar.store(x, 1.0) # here", "(value, ptr, offset)"),
        ("tile += 1 # here", "pto.tile.adds("),
        ("tile[0, 0] = 5.0 # here", "scalar.store(value, tile[row, col])"),
        ("view[0:8, :] # here", "pto.partition_view"),
        ("pto.alloc_tile([8, 64 / 2], pto.f32) # here", "// an integer"),
        ("pto.alloc_tile([8, 8], pto.f32, compact=True) # here", "'null', 'normal', 'row_plus_one'"),
        ("pto.tile.sum(tile, tile) # here", "'rowsum'"),
        ("tile.exp() # here", "did you mean 'pto.tile.exp'"),
        ("import numpy\nnumpy.exp(tile) # here", "did you mean 'pto.tile.exp'"),
        ("import numpy\nnumpy.sum(tile) # here", "'pto.tile.rowsum'"),
        ("-tile # here", "pto.tile.neg("),
        ("tile @ tile # here", "pto.tile.matmul("),
        ("tile > 0 # here", "pto.tile.cmps("),
        ("pto.tile.alloc_tile([8], pto.f32) # here", "did you mean 'pto.alloc_tile'"),
        ("pto.alloc_tile([8], 'float32') # here", "did you mean 'pto.f32'"),
        ("import numpy\npto.alloc_tile([8], numpy.uint8) # here", "did you mean 'pto.ui8'"),
        ("pto.alloc_tile(8, 8, pto.f32) # here", "shape to be a list"),
        ("pto.alloc_tile([8, 8], pto.f32, 'vect') # here", "did you mean 'vec'"),
        ("pto.alloc_tile([8, 50], pto.f32) # here", "allocate 8x56 with the valid shape 8x50"),
        ("pto.alloc_tile([4, 1], pto.f32) # here", "allocate 8x1 with the valid shape 4x1"),
        ("pto.alloc_tile([20, 8], pto.f16, 'mat') # here", "allocate 32x16 with the valid shape 20x8"),
        ("pto.alloc_tile([512, 512], pto.f32).fill(0) # here", "takes 1048576 bytes, but vec has 196608"),
        ("pto.tile.sub(tile, pto.alloc_tile([8, 1], pto.f32), tile) # here", "the rowexpand ops"),
        ("pto.tile.load(x, tile) # here", "pto.make_tensor_view(ptr, shape)"),
        ("pto.tile.load(view, tile, [0, 0]) # here", "load(src, dst, *, offsets=..., sizes=...)"),
        ("pto.tile.load(view, tile, offset=[0, 0]) # here", "did you mean 'offsets'"),
        ("scalar.load(x, ofset=0) # here", "did you mean 'offset'?"),
        ("tile = pto.tile.load(view, tile)\npto.tile.abs(tile, tile) # here", "None, which is what an op gives"),
        ("pto.tile.abs(tile) # here", "writes into one from pto.alloc_tile"),
        ("pto.tile.muls(tile, tile, 0.5) # here", "the op takes (src, scalar, dst)"),
        ("1 // 0 # here", "ZeroDivisionError"),
        ("pto.tile.add(tile, pto.alloc_tile([8, 8], pto.i32), tile) # here", "'pto.tadd' op"),
        ("big = pto.alloc_tile([512, 512], pto.f32) # here\nbig.fill(0)", "vec"),
    ],
)
def test_a_compile_error(tmp_path, body, message):
    assert message in error_of(tmp_path, body, lambda kernel: kernel.output())


def test_a_fault_of_the_proof(tmp_path):
    body = "pto.tile.load(view, tile)\npto.tile.abs(tile, tile) # here"
    assert "pto.tabs" in error_of(tmp_path, body, lambda kernel: kernel.check(), sync=False)


def test_a_fault_of_a_run(tmp_path):
    body = "pto.tile.load(view, tile) # here\npto.tile.store(tile, view)"
    assert "pto.tload" in error_of(tmp_path, body, lambda kernel: kernel(np.zeros(8, np.float32), 0))


def empty(x: pto.ptr(pto.f32)):
    pto.make_tensor_view(x, [8])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: pto.jit("a3"), "as in target='a3'"),
        (lambda: pto.jit(empty, target="a3", backend="vpto"), 'needs target="a5"'),
        (lambda: pto.jit(empty)(np.zeros(8, np.float32), block=2), "did you mean 'blocks'"),
        (lambda: pto.jit(empty)(np.zeros(8, np.float32), blocks=(2,)), "one positive integer, not (2,)"),
    ],
)
def test_a_mistake_outside_the_kernel(mistake, message):
    with pytest.raises(ptoas.KernelError, match=rf"test_dsl_errors\.py:.*{re.escape(message)}"):
        mistake()


def test_a_kernel_without_its_decorator():
    with pytest.raises(TraceError, match=r"inside a @pto\.jit kernel"):
        empty(np.zeros(8, np.float32))
