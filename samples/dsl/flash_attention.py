"""out = softmax(q @ k.T / sqrt(DIM)) @ v, for the few queries of a decoding step and any number of keys.

Keys come BLOCK at a time, and the softmax is kept up to date as they do. The last block is ragged: `fillpad` pads
its scores with -inf, so that they weigh nothing, and its values with 0. So few queries would leave the cube idle,
so a vector core does the products too.
"""

from ptoas.dsl import pto

QUERIES = 8


def tile(rows, cols, **options):
    return pto.alloc_tile([rows, cols], pto.f32, **options)


def as_row(column):
    """Elementwise ops work along rows."""
    return pto.tile.reshape(column, [1, column.shape[0]])


def row_of(matrix, row):
    return pto.tile.subview(matrix, [row, 0], [1, matrix.shape[1]])


@pto.func
def product(a, b, result):
    """result = a @ b: each row is a sum of b's rows, weighted by a row of a."""
    terms, weights = tile(*b.shape, valid_shape=b.valid_shape), tile(1, b.shape[0])
    for row in range(QUERIES):
        pto.tile.mov(row_of(a, row), weights)
        pto.tile.rowexpandmul(b, pto.tile.reshape(weights, [b.shape[0], 1]), terms)
        pto.tile.colsum(terms, pto.tile.subview(result, [row, 0], [1, b.shape[1]], [1, b.valid_shape[1]]))


@pto.jit(target="a3")
def flash_attention(
    q: pto.ptr(pto.f32),
    k_transposed: pto.ptr(pto.f32),
    v: pto.ptr(pto.f32),
    out: pto.ptr(pto.f32),
    length: pto.i32,
    *,
    DIM: pto.const_expr = 64,
    BLOCK: pto.const_expr = 32,
):
    queries, result, part = (tile(QUERIES, DIM) for _ in range(3))
    highest, new_highest, fade, total, block_total = (tile(QUERIES, 1) for _ in range(5))
    pto.tile.load(pto.make_tensor_view(q, [QUERIES, DIM]), queries)
    pto.tile.muls(queries, DIM**-0.5, queries)
    as_row(highest).fill(float("-inf"))
    as_row(total).fill(0)
    result.fill(0)

    for start in range(0, length, BLOCK):
        count = min(BLOCK, length - start)
        keys, scores = tile(DIM, BLOCK, valid_shape=[DIM, count]), tile(QUERIES, BLOCK, valid_shape=[QUERIES, count])
        values = tile(BLOCK, DIM, valid_shape=[count, DIM])
        pto.tile.load(pto.make_tensor_view(k_transposed, [DIM, length]), keys, offsets=[0, start])
        pto.tile.load(pto.make_tensor_view(v, [length, DIM]), values, offsets=[start, 0])
        product(queries, keys, scores)
        weights, padded_values = tile(QUERIES, BLOCK, pad="min"), tile(BLOCK, DIM, pad="zero")
        pto.tile.fillpad(scores, weights)
        pto.tile.fillpad(values, padded_values)

        # What was summed against the old maximum fades by exp(old - new).
        pto.tile.rowmax(weights, new_highest)
        pto.tile.max(as_row(new_highest), as_row(highest), as_row(new_highest))
        pto.tile.sub(as_row(highest), as_row(new_highest), as_row(fade))
        pto.tile.exp(as_row(fade), as_row(fade))
        pto.tile.mov(as_row(new_highest), as_row(highest))

        pto.tile.rowexpandsub(weights, highest, weights)
        pto.tile.exp(weights, weights)
        pto.tile.rowsum(weights, block_total)
        pto.tile.mul(as_row(total), as_row(fade), as_row(total))
        pto.tile.add(as_row(total), as_row(block_total), as_row(total))
        product(weights, padded_values, part)
        pto.tile.rowexpandmul(result, fade, result)
        pto.tile.add(result, part, result)

    pto.tile.rowexpanddiv(result, total, result)
    pto.tile.store(result, pto.make_tensor_view(out, [QUERIES, DIM]))


if __name__ == "__main__":
    print(flash_attention.output())
