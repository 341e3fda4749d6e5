"""However three rotating slots are written, and however many buffers have them, they need no full barrier."""

import pytest

from support.compiling import compile_text, parse
from support.kernel_run import run_kernel

SLOTS = range(3)
TILE_BYTES = 1024
TYPES = """
!mat = !pto.tile_buf<mat, 16x16xf32, blayout=col_major, slayout=row_major>
!left = !pto.tile_buf<left, 16x16xf32, blayout=row_major, slayout=row_major>
!right = !pto.tile_buf<right, 16x16xf32, blayout=row_major, slayout=col_major>
!acc = !pto.tile_buf<acc, 16x16xf32, blayout=col_major, slayout=row_major, fractal=1024>
!part = !pto.partition_tensor_view<16x16xf32>
"""


class Gemm:
    """Each product has four buffers: two in mat, which are loaded, and one each in left and right."""

    def __init__(self, products):
        roles = ("a", "mat"), ("b", "mat"), ("l", "left"), ("r", "right")
        self.products = range(products)
        self.spaces = {f"%{role}{product}": space for product in self.products for role, space in roles}

    def address(self, buffer, slot=0):
        return f"%at{(list(self.spaces).index(buffer) * len(SLOTS) + slot) * TILE_BYTES}"

    def product(self, number, suffix):
        a, b, left, right = (f"%{role}{number}{suffix}" for role in "ablr")
        return f"""
            pto.tload ins(%part : !part) outs({a} : !mat)
            pto.tload ins(%part : !part) outs({b} : !mat)
            pto.tmov ins({a} : !mat) outs({left} : !left)
            pto.tmov ins({b} : !mat) outs({right} : !right)
            pto.tmatmul.acc ins(%sum, {left}, {right} : !acc, !left, !right) outs(%sum : !acc)
        """

    def work(self, suffix=""):
        return "".join(self.product(number, suffix) for number in self.products)

    def each_buffer(self, line):
        return "\n".join(line(buffer, f"!{space}") for buffer, space in self.spaces.items())

    def slot_tiles(self):
        return "\n".join(
            f"{buffer}_{slot} = pto.alloc_tile addr = {self.address(buffer, slot)} : !{space}"
            for buffer, space in self.spaces.items()
            for slot in SLOTS
        )

    def kernel(self, form):
        addresses = range(0, len(self.spaces) * len(SLOTS) * TILE_BYTES, TILE_BYTES)
        constants = [f"%at{address} = arith.constant {address} : i64" for address in addresses]
        constants += [f"%c{number} = arith.constant {number} : index" for number in (0, 1, 2, 3, 16)]
        declared = "\n".join(constants)
        return f"""{TYPES}
        func.func @kernel(%x: !pto.ptr<f32>, %y: !pto.ptr<f32>, %n: index) {{
            {declared}
            %array = pto.make_tensor_view %x, shape = [%c16, %c16], strides = [%c16, %c1] : !pto.tensor_view<?x?xf32>
            %part = pto.partition_view %array, offsets = [%c0, %c0], sizes = [%c16, %c16]
                : !pto.tensor_view<?x?xf32> -> !part
            %sum = pto.alloc_tile addr = %at0 : !acc
            {form(self)}
            return
        }}"""


def loop(body):
    return f"scf.for %i = %c0 to %n step %c1 {{\n%slot = arith.remui %i, %c3 : index\n{body}\n}}"


def multi_tiles(gemm):
    def slots(tile):
        return f"!pto.multi_tile_buf<{tile}, count=3>"

    return gemm.each_buffer(
        lambda name, tile: f"{name}_all = pto.alloc_multi_tile addr = {gemm.address(name)} : {slots(tile)}"
    ) + loop(
        gemm.each_buffer(lambda name, tile: f"{name} = pto.multi_tile_get {name}_all[%slot] : {slots(tile)} -> {tile}")
        + gemm.work()
    )


def computed_addresses(gemm):
    offset = f"%wide = arith.index_cast %slot : index to i64\n%offset = arith.muli %wide, %at{TILE_BYTES} : i64\n"
    addresses = gemm.each_buffer(lambda name, _: f"{name}_at = arith.addi {gemm.address(name)}, %offset : i64\n")
    tiles = gemm.each_buffer(lambda name, tile: f"{name} = pto.alloc_tile addr = {name}_at : {tile}")
    return loop(offset + addresses + tiles + gemm.work())


def iter_args(gemm):
    places = [(buffer, slot) for buffer in gemm.spaces for slot in SLOTS]
    initial = ", ".join(f"{buffer}_in{slot} = {buffer}_{slot}" for buffer, slot in places)
    rotated = ", ".join(f"{buffer}_in{(slot + 1) % len(SLOTS)}" for buffer, slot in places)
    types = ", ".join(f"!{gemm.spaces[buffer]}" for buffer, _ in places)
    return f"""{gemm.slot_tiles()}
        %last:{len(places)} = scf.for %i = %c0 to %n step %c1 iter_args({initial}) -> ({types}) {{
            {gemm.work("_in0")}
            scf.yield {rotated} : {types}
        }}"""


def _branches(gemm, body):
    tests = "".join(f"%is{slot} = arith.cmpi eq, %slot, %c{slot} : index\n" for slot in SLOTS)
    return gemm.slot_tiles() + "\n" + loop(tests + body)


def chain_of_branches(gemm):
    first, second, third = (gemm.work(f"_{slot}") for slot in SLOTS)
    return _branches(gemm, f"scf.if %is0 {{{first}}} else {{ scf.if %is1 {{{second}}} else {{{third}}} }}")


def branch_for_each_op(gemm):
    ops = zip(*(filter(str.strip, gemm.work(f"_{slot}").splitlines()) for slot in SLOTS), strict=True)
    return _branches(gemm, "\n".join(f"scf.if %is{slot} {{ {op[slot]} }}" for op in ops for slot in SLOTS))


def unrolled(gemm):
    return gemm.slot_tiles() + "\n" + loop("".join(gemm.work(f"_{slot}") for slot in SLOTS))


@pytest.mark.parametrize("products", [1, 2, 3])
@pytest.mark.parametrize(
    "form", [multi_tiles, computed_addresses, iter_args, chain_of_branches, branch_for_each_op, unrolled]
)
def test_three_slots_need_no_full_barrier(form, products):
    text = compile_text(Gemm(products).kernel(form), insert_sync=True, emit_ir=True)
    assert text.count("<PIPE_ALL>") == text.count("auto_sync_tail_barrier") == 1
    compiled = parse(text)
    for iterations in (0, 1, 2, 3, 4, 8):
        run_kernel(compiled, "a3", [iterations])
