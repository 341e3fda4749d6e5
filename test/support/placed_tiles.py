"""Kernels on a5 whose tiles have given addresses, in a short notation."""

import re

BLOCK = "!pto.tile_buf<vec, 4x128xf32>"
BLOCK_BYTES = 4 * 128 * 4


def placed_kernel(body, head="func.func @kernel", **places):
    """`d = tadd a b` is an op on blocks, and `load a` and `store a` are transfers. Other lines stay as they are.

    A place is the number of a block, or a byte's address and a type.
    """
    tiles = {name: (place * BLOCK_BYTES, BLOCK) if isinstance(place, int) else place for name, place in places.items()}

    def typed(names):
        types = (tiles[name][1] if name in tiles else "f32" for name in names)
        return f"{', '.join(f'%{name}' for name in names)} : {', '.join(types)}"

    def line(text):
        if found := re.fullmatch(r"(\w+) = (\w+) (.*)", text):
            return f"pto.{found[2]} ins({typed(found[3].split())}) outs({typed([found[1]])})"
        if found := re.fullmatch(r"(load|store) (\w+)", text):
            rows = re.search(r"vec, (\d)x", tiles[found[2]][1])[1]
            ends = (f"%part{rows} : !pto.partition_tensor_view<{rows}x128xf32>", typed([found[2]]))
            return "pto.t{} ins({}) outs({})".format(found[1], *(ends if found[1] == "load" else ends[::-1]))
        return text

    return "\n".join(
        [
            f"{head}(%data: !pto.ptr<f32>, %n: index, %s: f32) {{",
            *(f"%c{number} = arith.constant {number} : index" for number in (0, 1, 2, 4, 128)),
            "%view = pto.make_tensor_view %data, shape = [%c4, %c128], strides = [%c128, %c1]",
            "  : !pto.tensor_view<?x?xf32>",
            *(
                f"%part{rows} = pto.partition_view %view, offsets = [%c0, %c0], sizes = [%c{rows}, %c128]"
                f" : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<{rows}x128xf32>"
                for rows in (2, 4)
            ),
            *(f"%{name}.at = arith.constant {address} : i64" for name, (address, _) in tiles.items()),
            *(
                f"%{name} = pto.alloc_tile addr = %{name}.at {'valid_row = %n' * ('?' in kind)} : {kind}"
                for name, (_, kind) in tiles.items()
            ),
            *(line(each.strip()) for each in body.split(";")),
            "return }",
        ]
    )
