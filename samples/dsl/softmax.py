"""Softmax along each row of an array of f32, 8 rows at a time."""

from ptoas.dsl import pto


@pto.jit(target="a3")
def softmax(x: pto.ptr(pto.f32), y: pto.ptr(pto.f32), rows: pto.i32, *, COLS: pto.const_expr = 128):
    xs, ys = pto.make_tensor_view(x, [rows, COLS]), pto.make_tensor_view(y, [rows, COLS])
    for row in range(0, rows, 8):
        height = min(8, rows - row)
        block = pto.alloc_tile([8, COLS], pto.f32, valid_shape=[height, COLS])
        column = pto.alloc_tile([8, 1], pto.f32, valid_shape=[height, 1])
        pto.tile.load(xs, block, offsets=[row, 0])
        pto.tile.rowmax(block, column)
        pto.tile.rowexpandsub(block, column, block)
        pto.tile.exp(block, block)
        pto.tile.rowsum(block, column)
        pto.tile.rowexpanddiv(block, column, block)
        pto.tile.store(block, ys, offsets=[row, 0])


if __name__ == "__main__":
    print(softmax.output())
