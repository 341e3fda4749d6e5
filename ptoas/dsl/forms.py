"""How the versions of a variable, one for each path, become values of the IR."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from xdsl.ir import Attribute, SSAValue

from ptoas.dialects.pto.dtypes import dtype_of, is_scalar
from ptoas.dialects.pto.types import PartitionTensorViewType, TensorViewType
from ptoas.dsl.numbers import common_dtype, convert, is_number
from ptoas.dsl.values import Value, type_named, wrap


def same(one: object, other: object) -> bool:
    if one is other or type(one) is not type(other):
        return one is other
    if isinstance(one, tuple) and isinstance(other, tuple):
        return len(one) == len(other) and all(map(same, one, other))
    return isinstance(one, int | float | str) and repr(one) == repr(other)


class Fixed(NamedTuple):
    """The part of a tuple that is the same in each version."""

    value: object


Form = Attribute | Fixed | list["Form"]
"""The type of a merged value, or the forms of a tuple's parts."""


def form_of(versions: Sequence[Any]) -> Form | None:
    """None if no run-time value can stand for all the versions."""
    first = versions[0]
    if all(same(first, version) for version in versions):
        return Fixed(first)
    if all(map(is_number, versions)):
        return type_named(common_dtype(*versions))
    if all(isinstance(version, Value) and version.type == first.type for version in versions):
        # A view's strides are part of its C++ type, so no variable can hold two views.
        return None if isinstance(first.type, TensorViewType | PartitionTensorViewType) else first.type
    if all(type(version) is tuple and len(version) == len(first) for version in versions):
        forms = [form for parts in zip(*versions, strict=True) if (form := form_of(parts)) is not None]
        return forms if len(forms) == len(first) else None
    return None


def types_in(form: Form) -> list[Attribute]:
    if isinstance(form, list):
        return [each for part in form for each in types_in(part)]
    return [] if isinstance(form, Fixed) else [form]


def flattened(value: Any, form: Form) -> list[SSAValue]:
    if isinstance(form, list):
        return [each for part, inner in zip(value, form, strict=True) for each in flattened(part, inner)]
    if isinstance(form, Fixed):
        return []
    return [convert(value, dtype_of(form)).ssa if is_scalar(form) else value.ssa]


def rebuilt(values: Iterator[SSAValue], form: Form) -> Any:
    if isinstance(form, list):
        return tuple(rebuilt(values, part) for part in form)
    return form.value if isinstance(form, Fixed) else wrap(next(values))
