"""The `pto` types and attributes that have parameters of their own. The others are derived in `pto.py`."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Self

from xdsl.dialects.builtin import DYNAMIC_INDEX

from ptoas.dialects.pto import attributes, descriptors, structs, types
from ptoas.dialects.pto.dtypes import DTYPE_BYTES, dtype_of
from ptoas.dialects.pto.target import Space
from ptoas.dialects.pto.tile import ACC_FRACTAL, SCALE_FRACTAL, Tile
from ptoas.mlir.attributes import Attribute, IntegerAttr
from ptoas.mlir.context import Context, expect
from ptoas.mlir.enums import member_of
from ptoas.mlir.types import Type, xdsl_type, xdsl_types


class TileConfig:
    """The sizes of a fractal, in bytes."""

    fractalABSize: ClassVar[int] = Tile._field_defaults["fractal"]
    fractalCSize = ACC_FRACTAL
    fractalMxSize = SCALE_FRACTAL


def _dtype(element_type: Type) -> str:
    if (dtype := dtype_of(xdsl_type(element_type, "the element type"))) not in DTYPE_BYTES:
        raise ValueError(f"'{dtype}' is not a supported element type")
    return dtype


def _sizes(shape: Iterable[int]) -> tuple[int | None, ...]:
    """A negative size is known only at run time."""
    return tuple(None if size < 0 else size for size in map(operator.index, shape))


def _shape(sizes: Iterable[int | None], dynamic: int = DYNAMIC_INDEX) -> list[int]:
    return [dynamic if size is None else size for size in sizes]


class TileBufConfigAttr(Attribute):
    XDSL = descriptors.TileBufConfigAttr

    @classmethod
    def get(
        cls,
        blayout: object,
        slayout: object,
        s_fractal_size: int | IntegerAttr,
        pad: object,
        context: Context | None = None,
        compact_mode: object = None,
    ) -> Self:
        config = descriptors.TileBufConfig(
            member_of(attributes.BLayout, blayout),
            member_of(attributes.SLayout, slayout),
            operator.index(s_fractal_size),
            member_of(attributes.PadValue, pad),
            member_of(attributes.CompactMode, 0 if compact_mode is None else compact_mode),
        )
        return cls._of(cls.XDSL(config))

    @classmethod
    def get_default(cls, context: Context | None = None) -> Self:
        return cls._of(cls.XDSL(descriptors.TileBufConfig(*Tile._field_defaults.values())))


class _Elements:
    xdsl: Any

    @property
    def element_type(self) -> Any:
        return Type.parse(self.xdsl.data.dtype)


class _InMemory(_Elements):
    @property
    def memory_space(self) -> Any:
        return Attribute.wrap(attributes.AddressSpaceAttr(self.xdsl.data.space))


class _Shaped(_Elements):
    @property
    def shape(self) -> list[int]:
        return _shape(self.xdsl.data.shape)

    @property
    def rank(self) -> int:
        return len(self.shape)


class PtrType(Type, _InMemory):
    XDSL = types.PtrType

    @classmethod
    def get(cls, element_type: Type, memory_space: object = None, context: Context | None = None) -> Self:
        """The context may come second."""
        space = Space.GM if isinstance(memory_space, Context | None) else member_of(Space, memory_space)
        return cls._of(cls.XDSL(types.Pointer(_dtype(element_type), space)))


class ArrayType(Type, _Shaped):
    """The base of the views, and of the other types that are a shape and an element type."""

    XDSL: ClassVar[Any] = types.ArrayType

    @classmethod
    def get(cls, shape: int | Sequence[int], element_type: Type, context: Context | None = None) -> Self:
        """A number is a rank, with sizes that are all known only at run time."""
        if not (sizes := (None,) * shape if isinstance(shape, int) else _sizes(shape)):
            raise ValueError(f"a {cls.__name__} has at least one dimension")
        return cls._of(cls.XDSL(types.Array(sizes, _dtype(element_type))))


class TileBufType(Type, _Shaped, _InMemory):
    XDSL = types.TileBufType

    @classmethod
    def get(
        cls,
        shape: Sequence[int],
        element_type: Type,
        memory_space: object,
        valid_shape: Sequence[int] | None = None,
        config: TileBufConfigAttr | None = None,
        context: Context | None = None,
    ) -> Self:
        sizes: Any = _sizes(shape)
        valid = sizes if valid_shape is None else _sizes(-1 if size is None else size for size in valid_shape)
        if len(sizes) != 2 or len(valid) != 2 or not all(sizes):
            raise ValueError(f"a tile has two positive sizes and two valid sizes, not {shape} and {valid_shape}")
        layout = () if config is None else TileBufConfigAttr(config).xdsl.data
        return cls._of(cls.XDSL(Tile(member_of(Space, memory_space), _dtype(element_type), *sizes, *valid, *layout)))

    @property
    def valid_shape(self) -> list[int]:
        return _shape(self.xdsl.data.valid_shape, -1)

    @property
    def config(self) -> TileBufConfigAttr:
        tile = self.xdsl.data
        return TileBufConfigAttr.get(tile.blayout, tile.slayout, tile.fractal, tile.pad, compact_mode=tile.compact)


class MultiTileBufType(Type):
    XDSL = types.MultiTileBufType

    @classmethod
    def get(cls, slot_type: Type, count: int, context: Context | None = None) -> Self:
        return cls._of(cls.XDSL(types.MultiTile(TileBufType(slot_type).xdsl.data, expect(count, int, "count"))))


class StructType(Type):
    XDSL = structs.StructType

    @classmethod
    def get(cls, field_types: Iterable[Type], context: Context | None = None) -> Self:
        return cls._of(cls.XDSL(tuple(xdsl_types(field_types))))

    @property
    def field_types(self) -> list[Type]:
        return list(map(Type.wrap, self.xdsl.data))


class ByText:
    """Any other type or attribute, whose `get` takes its parameters in the order of its text."""

    XDSL: ClassVar[Any]

    @classmethod
    def get(cls, *parameters: object, context: Context | None = None) -> Any:
        listed = ", ".join(str(each) for each in parameters if not isinstance(each, Context | None))
        text = cls.XDSL.name + (f"<{listed}>" if listed else "")
        return Type.parse(f"!{text}") if issubclass(cls, Type) else Attribute.parse(f"#{text}")
