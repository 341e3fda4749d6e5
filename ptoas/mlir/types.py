"""Types, and the casts that they share with attributes."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Self

from xdsl import ir
from xdsl.dialects import builtin

from ptoas.mlir.context import Context, Handle, Location, expect, parsed


class Castable(Handle[Any]):
    """`IntegerType(t)` is a checked cast. A handle that we give out is already of its most exact class."""

    XDSL: ClassVar[Any]

    def __init__(self, cast_from: "Castable") -> None:
        if not self.isinstance(cast_from):
            raise ValueError(f"cannot cast {cast_from!r} to {type(self).__name__}")
        self.xdsl = cast_from.xdsl

    @classmethod
    def _holds(cls, held: ir.Attribute) -> bool:
        return isinstance(held, cls.XDSL)

    @classmethod
    def wrap(cls, held: ir.Attribute) -> Any:
        """The handle for an xDSL type or attribute."""
        exact = next((subclass for subclass in cls.__subclasses__() if subclass._holds(held)), None)
        return exact.wrap(held) if exact else cls._of(held)

    def maybe_downcast(self) -> Any:
        return self.wrap(self.xdsl)

    @classmethod
    def isinstance(cls, other: object) -> bool:
        return isinstance(other, Castable) and cls._holds(other.xdsl)


class Type(Castable):
    XDSL: ClassVar[Any] = ir.TypeAttribute

    @staticmethod
    def parse(asm: str, context: Context | None = None) -> Any:
        return Type.wrap(parsed(asm, lambda parser: parser.parse_type()))


def xdsl_type(given: object, role: str = "the type") -> Any:
    return expect(given, Type, role).xdsl


def xdsl_types(given: Iterable[object], role: str = "each type") -> list[Any]:
    return [xdsl_type(each, role) for each in given]


class Singleton(Castable):
    """Has no parameters."""

    XDSL: ClassVar[Any] = ()

    @classmethod
    def get(cls, context: Context | None = None) -> Self:
        return cls._of(cls.XDSL())


class IndexType(Type, Singleton):
    XDSL = builtin.IndexType


class NoneType(Type, Singleton):
    XDSL = builtin.NoneType


class FloatType(Type):
    XDSL: ClassVar[Any] = builtin.AnyFloat

    @property
    def width(self) -> int:
        return int(self.xdsl.bitwidth)


class F16Type(FloatType, Singleton):
    XDSL = builtin.Float16Type


class BF16Type(FloatType, Singleton):
    XDSL = builtin.BFloat16Type


class F32Type(FloatType, Singleton):
    XDSL = builtin.Float32Type


class F64Type(FloatType, Singleton):
    XDSL = builtin.Float64Type


class Float8E4M3Type(FloatType, Singleton):
    XDSL = builtin.Float8E4M3Type


class Float8E4M3FNType(FloatType, Singleton):
    XDSL = builtin.Float8E4M3FNType


class Float8E5M2Type(FloatType, Singleton):
    XDSL = builtin.Float8E5M2Type


class IntegerType(Type):
    XDSL = builtin.IntegerType

    @classmethod
    def _get(cls, width: int, signedness: builtin.Signedness) -> Self:
        if expect(width, int, "the width") < 0:
            raise ValueError(f"an integer type cannot be {width} bits wide")
        return cls._of(builtin.IntegerType(width, signedness))

    @classmethod
    def get_signless(cls, width: int, context: Context | None = None) -> Self:
        return cls._get(width, builtin.Signedness.SIGNLESS)

    @classmethod
    def get_signed(cls, width: int, context: Context | None = None) -> Self:
        return cls._get(width, builtin.Signedness.SIGNED)

    @classmethod
    def get_unsigned(cls, width: int, context: Context | None = None) -> Self:
        return cls._get(width, builtin.Signedness.UNSIGNED)

    @property
    def width(self) -> int:
        return int(self.xdsl.width.data)

    @property
    def is_signless(self) -> bool:
        return self.xdsl.signedness.data is builtin.Signedness.SIGNLESS

    @property
    def is_signed(self) -> bool:
        return self.xdsl.signedness.data is builtin.Signedness.SIGNED

    @property
    def is_unsigned(self) -> bool:
        return self.xdsl.signedness.data is builtin.Signedness.UNSIGNED


class FunctionType(Type):
    XDSL = builtin.FunctionType

    @classmethod
    def get(cls, inputs: Iterable[Type], results: Iterable[Type], context: Context | None = None) -> Self:
        return cls._of(builtin.FunctionType.from_lists(xdsl_types(inputs), xdsl_types(results)))

    @property
    def inputs(self) -> list[Type]:
        return list(map(Type.wrap, self.xdsl.inputs))

    @property
    def results(self) -> list[Type]:
        return list(map(Type.wrap, self.xdsl.outputs))


class ShapedType(Type):
    XDSL: ClassVar[Any] = builtin.ShapedType

    @staticmethod
    def get_dynamic_size() -> int:
        return builtin.DYNAMIC_INDEX

    @staticmethod
    def is_dynamic_size(dim_size: int) -> bool:
        return dim_size == builtin.DYNAMIC_INDEX

    @property
    def element_type(self) -> Any:
        return Type.wrap(self.xdsl.element_type)

    @property
    def shape(self) -> list[int]:
        return list(self.xdsl.get_shape())

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def has_static_shape(self) -> bool:
        return builtin.DYNAMIC_INDEX not in self.shape

    def get_dim_size(self, dim: int) -> int:
        return self.shape[dim]

    def is_dynamic_dim(self, dim: int) -> bool:
        return self.is_dynamic_size(self.shape[dim])


class VectorType(ShapedType):
    XDSL = builtin.VectorType

    @classmethod
    def get(cls, shape: Sequence[int], element_type: Type, *, loc: Location | None = None) -> Self:
        return cls._of(builtin.VectorType(xdsl_type(element_type), shape))


class RankedTensorType(ShapedType):
    XDSL = builtin.TensorType

    @classmethod
    def get(cls, shape: Sequence[int], element_type: Type, *, loc: Location | None = None) -> Self:
        return cls._of(builtin.TensorType(xdsl_type(element_type), shape))


class MemRefType(ShapedType):
    XDSL = builtin.MemRefType

    @classmethod
    def get(
        cls,
        shape: Sequence[int],
        element_type: Type,
        layout: Castable | None = None,
        memory_space: Castable | None = None,
        loc: Location | None = None,
    ) -> Self:
        extras: list[Any] = [builtin.NoneAttr() if each is None else each.xdsl for each in (layout, memory_space)]
        return cls._of(builtin.MemRefType(xdsl_type(element_type), shape, *extras))

    @property
    def memory_space(self) -> Any:
        from ptoas.mlir.attributes import Attribute

        space = self.xdsl.memory_space
        return None if isinstance(space, builtin.NoneAttr) else Attribute.wrap(space)
