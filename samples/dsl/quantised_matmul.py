"""c = (a @ b) * scales, where a and b are i8 and c is f16. Each column is scaled as it leaves the accumulator.

A scale is a 64-bit word whose low half is an f32, of which the top 19 bits count:
`factors.view(np.uint32).astype(np.uint64)`.
"""

from ptoas.dsl import pto

STEP = 64


@pto.jit(target="a3")
def quantised_matmul(
    a: pto.ptr(pto.i8),
    b: pto.ptr(pto.i8),
    scales: pto.ptr(pto.ui64),
    c: pto.ptr(pto.f16),
    *,
    M: pto.const_expr = 32,
    K: pto.const_expr = 256,
    N: pto.const_expr = 64,
):
    assert K % STEP == 0, f"K must be a multiple of {STEP}"
    a_staged, left = (pto.alloc_tile([M, STEP], pto.i8, space) for space in ("mat", "left"))
    b_staged, right = (pto.alloc_tile([STEP, N], pto.i8, space) for space in ("mat", "right"))
    scales_staged, fp = (pto.alloc_tile([1, N], pto.ui64, space) for space in ("mat", "scaling"))
    total = pto.alloc_tile([M, N], pto.i32, "acc")

    for k in range(0, K, STEP):
        pto.tile.load(pto.make_tensor_view(a, [M, K]), a_staged, offsets=[0, k])
        pto.tile.load(pto.make_tensor_view(b, [K, N]), b_staged, offsets=[k, 0])
        pto.tile.mov(a_staged, left)
        pto.tile.mov(b_staged, right)
        if k == 0:
            pto.tile.matmul(left, right, total)
        else:
            pto.tile.matmul_acc(total, left, right, total)

    pto.tile.load(pto.make_tensor_view(scales, [1, N]), scales_staged)
    pto.tile.mov(scales_staged, fp)
    pto.tile.store(total, pto.make_tensor_view(c, [M, N]), fp=fp)


if __name__ == "__main__":
    print(quantised_matmul.output())
