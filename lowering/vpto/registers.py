"""Masks, loads and stores, as nearly every vector expansion writes them."""

from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue

from ptoas.dialects.pto.dtypes import family
from ptoas.dialects.pto.types import pointer_of
from ptoas.dialects.vpto.types import REGISTER_BYTES, AlignType, MaskType, VRegType, vreg_of
from ptoas.lowering.vpto.builder import Builder, Int
from ptoas.lowering.vpto.scalar_casts import as_element


def all_lanes(builder: Builder, dtype: str) -> SSAValue:
    mask = MaskType.of(dtype)
    return builder.value(f"pset_b{8 * mask.data}", result=mask, pattern="PAT_ALL")


def first_lanes(builder: Builder, count: Int | int, dtype: str) -> SSAValue:
    """All lanes if there are fewer than `count`, which is not negative."""
    mask, count = MaskType.of(dtype), builder.index(count)
    if count.known is not None and count.known >= REGISTER_BYTES // mask.data:
        return all_lanes(builder, dtype)
    return builder.emit(f"plt_b{8 * mask.data}", count.to(i32), results=[mask, i32])[0]


def load(builder: Builder, pointer: SSAValue, offset: Int | int, dist: str | None = None) -> SSAValue:
    register = VRegType.of(pointer_of(pointer).dtype)
    return builder.value("vlds", pointer, builder.index(offset).to(), result=register, dist=dist)


def store(
    builder: Builder, register: SSAValue, pointer: SSAValue, offset: Int | int, mask: SSAValue, dist: str | None = None
) -> None:
    builder.emit("vsts", register, pointer, builder.index(offset).to(), mask, dist=dist)


def load_unaligned(builder: Builder, pointer: SSAValue) -> SSAValue:
    carried = builder.value("vldas", pointer, result=AlignType())
    return builder.emit("vldus", pointer, carried, results=[VRegType.of(pointer_of(pointer).dtype), AlignType()])[0]


def store_unaligned(builder: Builder, register: SSAValue, pointer: SSAValue, count: Int) -> None:
    """The first `count` lanes, or all if there are fewer."""
    stored = count.at_most(vreg_of(register).lanes).to(i32)
    carried = builder.value("vstus", builder.value("init_align", result=AlignType()), stored, register, pointer)
    builder.emit("vstas", carried, pointer, stored)


def broadcast(builder: Builder, scalar: SSAValue | float, dtype: str) -> SSAValue:
    """A scalar of any type, converted, in every lane."""
    return builder.value("vbr", as_element(builder, scalar, dtype), result=VRegType.of(dtype))


def counting(builder: Builder, start: Int | int, dtype: str) -> SSAValue:
    """Integers that rise by one from lane to lane."""
    first = as_element(builder, builder.index(start).to(), family(dtype))
    return viewed(builder, builder.value("vci", first, result=VRegType.of(f"s{family(dtype)}")), dtype)


def viewed(builder: Builder, register: SSAValue, dtype: str) -> SSAValue:
    """The bits of a register or a mask, for lanes of `dtype`."""
    name, wanted = (
        ("pbitcast", MaskType.of(dtype)) if isinstance(register.type, MaskType) else ("vbitcast", VRegType.of(dtype))
    )
    return register if register.type == wanted else builder.value(name, register, result=wanted)
