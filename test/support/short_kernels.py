"""Kernels for the prover, in which one short line stands for a copy or a flag."""

import re

TILE, PART, VIEW = "!pto.tile_buf<vec, 8x32xf32>", "!pto.partition_tensor_view<8x32xf32>", "!pto.tensor_view<?x?xf32>"


def short_kernel(body, shape="%c8192, %c32", strides="%c32, %c1"):
    """Knows `load TILE ROW COL`, `store TILE ROW COL`, `tile NAME ADDRESS`, `abs SRC DST` and `set|wait FROM TO ID`.

    %a and %b are two tiles, and %cN is the index N. All that comes before the body is on line 1.
    """
    lines = [_expanded(line, number) for number, line in enumerate(body.strip().splitlines())]
    numbers = sorted({0, 1, 8, 32, 1024, *map(int, re.findall(r"%c(\d+)", f"{body} {shape} {strides}"))})
    start = [
        "func.func @kernel(%x: !pto.ptr<f32>, %n: index, %m: index) {",
        *(f"%c{number} = arith.constant {number} : index" for number in numbers),
        f"%view = pto.make_tensor_view %x, shape = [{shape}], strides = [{strides}] : {VIEW}",
        _expanded("tile %a %c0", "a"),
        _expanded("tile %b %c1024", "b"),
    ]
    return "\n".join([" ".join(start), *lines, "pto.barrier <PIPE_ALL>", "return }"])


def _expanded(line, key):
    match line.split():
        case ["tile", name, address]:
            cast = f"%at{key} = arith.index_cast {address} : index to i64"
            return f"{cast} {name} = pto.alloc_tile addr = %at{key} : {TILE}"
        case ["load" | "store" as action, tile, row, col]:
            part = f"%p{key} = pto.partition_view %view, offsets = [{row}, {col}], sizes = [%c8, %c32]"
            source, target = (f"%p{key} : {PART}", f"{tile} : {TILE}")[:: 1 if action == "load" else -1]
            return f"{part} : {VIEW} -> {PART} pto.t{action} ins({source}) outs({target})"
        case ["abs", source, target]:
            return f"pto.tabs ins({source} : {TILE}) outs({target} : {TILE})"
        case ["set" | "wait" as action, source, target, event]:
            pipes = f"<PIPE_{source}>, <PIPE_{target}>"
            if event.isdigit():
                return f"pto.{action}_flag[{pipes}, <EVENT_ID{event}>]"
            return f"pto.{action}_flag_dyn[{pipes}, {event}]"
    return line
