"""y = x / sqrt(mean(x * x) + epsilon) * weight along each row. The blocks of a launch share the rows."""

from ptoas.dsl import pto

ROWS = 8


@pto.jit(target="a3")
def rms_norm(
    x: pto.ptr(pto.f32),
    weight: pto.ptr(pto.f32),
    y: pto.ptr(pto.f32),
    rows: pto.i32,
    epsilon: pto.f32,
    *,
    COLS: pto.const_expr = 256,
):
    xs, ys = pto.make_tensor_view(x, [rows, COLS]), pto.make_tensor_view(y, [rows, COLS])
    weights = pto.alloc_tile([1, COLS], pto.f32)
    pto.tile.load(pto.make_tensor_view(weight, [1, COLS]), weights)

    for row in range(pto.get_block_idx() * ROWS, rows, pto.get_block_num() * ROWS):
        height = min(ROWS, rows - row)
        block, squares = (pto.alloc_tile([ROWS, COLS], pto.f32, valid_shape=[height, COLS]) for _ in range(2))
        column = pto.alloc_tile([ROWS, 1], pto.f32, valid_shape=[height, 1])
        pto.tile.load(xs, block, offsets=[row, 0])
        pto.tile.mul(block, block, squares)
        pto.tile.rowsum(squares, column)

        # Elementwise ops work along rows, so they get the column's bytes as one.
        line = pto.tile.reshape(column, [1, ROWS])
        pto.tile.muls(line, 1 / COLS, line)
        pto.tile.adds(line, epsilon, line)
        pto.tile.sqrt(line, line)

        pto.tile.rowexpanddiv(block, column, block)
        pto.tile.colexpandmul(block, weights, block)
        pto.tile.store(block, ys, offsets=[row, 0])


if __name__ == "__main__":
    print(rms_norm.output())
