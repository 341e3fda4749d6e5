"""Masks, loads and stores, as nearly every vector expansion writes them."""

from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue

from ptoas.dialects.pto.types import pointer_of
from ptoas.dialects.vpto.types import REGISTER_BYTES, MaskType, VRegType
from ptoas.lowering.vpto.builder import Builder, Int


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
