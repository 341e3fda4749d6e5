"""The builtin attributes."""

import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

from xdsl import ir
from xdsl.dialects import builtin
from xdsl.dialects.utils import EnumAttribute
from xdsl.utils.exceptions import VerifyException

from ptoas.mlir.context import Context, Location, expect, parsed
from ptoas.mlir.enums import member_of, number_of
from ptoas.mlir.types import Castable, FloatType, IndexType, IntegerType, ShapedType, Singleton, Type, xdsl_type


class Attribute(Castable):
    XDSL: ClassVar[Any] = ir.Attribute

    @staticmethod
    def parse(asm: str, context: Context | None = None) -> Any:
        return Attribute.wrap(parsed(asm, lambda parser: parser.parse_attribute()))

    @property
    def type(self) -> Any:
        return Type.wrap(getattr(self.xdsl, "type", builtin.NoneType()))


class NamedAttribute(NamedTuple):
    name: str
    attr: Any


def xdsl_attribute(given: object, role: str = "the attribute") -> Any:
    return expect(given, Attribute, role).xdsl


class UnitAttr(Attribute, Singleton):
    XDSL = builtin.UnitAttr


class IntegerAttr(Attribute):
    XDSL = builtin.IntegerAttr

    @classmethod
    def get(cls, type: Type, value: int) -> Self:
        if not IntegerType.isinstance(type) and not IndexType.isinstance(type):
            raise TypeError(f"an integer needs an integer or index type, not {type}")
        try:
            return cls._of(builtin.IntegerAttr(operator.index(value), type.xdsl))
        except VerifyException:
            raise ValueError(f"{value} does not fit in {type}") from None

    @property
    def value(self) -> int:
        number: int = self.xdsl.value.data
        return bool(number) if self.xdsl.type == builtin.i1 else number

    def __int__(self) -> int:
        return int(self.value)

    __index__ = __int__


class BoolAttr(IntegerAttr):
    @classmethod
    def _holds(cls, held: ir.Attribute) -> bool:
        return isinstance(held, builtin.IntegerAttr) and held.type == builtin.i1

    @classmethod
    def get(cls, value: bool, context: Context | None = None) -> Self:  # type: ignore[override]
        return cls._of(builtin.IntegerAttr.from_bool(bool(value)))

    def __bool__(self) -> bool:
        return bool(self.value)


class FloatAttr(Attribute):
    XDSL = builtin.FloatAttr

    @classmethod
    def get(cls, type: Type, value: float, loc: Location | None = None) -> Self:
        if not FloatType.isinstance(type):
            raise TypeError(f"a float needs a float type, not {type}")
        try:
            return cls._of(builtin.FloatAttr(float(value), type.xdsl))
        except OverflowError:
            return cls.get(type, value * float("inf"))

    @classmethod
    def get_f32(cls, value: float, context: Context | None = None) -> Self:
        return cls.get(Type.wrap(builtin.f32), value)

    @classmethod
    def get_f64(cls, value: float, context: Context | None = None) -> Self:
        return cls.get(Type.wrap(builtin.f64), value)

    @property
    def value(self) -> float:
        return float(self.xdsl.value.data)

    def __float__(self) -> float:
        return self.value


class StringAttr(Attribute):
    XDSL = builtin.StringAttr

    @classmethod
    def get(cls, value: str, context: Context | None = None) -> Self:
        return cls._of(builtin.StringAttr(expect(value, str, "the value")))

    @property
    def value(self) -> str:
        return str(self.xdsl.data)


class TypeAttr(Attribute):
    XDSL = ir.TypeAttribute

    @classmethod
    def get(cls, value: Type, context: Context | None = None) -> Self:
        return cls._of(xdsl_type(value))

    @property
    def value(self) -> Any:
        return Type.wrap(self.xdsl)


class SymbolRefAttr(Attribute):
    XDSL = builtin.SymbolRefAttr

    @classmethod
    def get(cls, symbols: str | Sequence[str], context: Context | None = None) -> Self:
        root, *nested = [symbols] if isinstance(symbols, str) else symbols
        return cls._of(builtin.SymbolRefAttr(root, nested))

    @property
    def value(self) -> str | list[str]:
        return [name.data for name in (self.xdsl.root_reference, *self.xdsl.nested_references)]


class FlatSymbolRefAttr(SymbolRefAttr):
    @classmethod
    def _holds(cls, held: ir.Attribute) -> bool:
        return isinstance(held, builtin.SymbolRefAttr) and not held.nested_references.data

    @property
    def value(self) -> str:
        return str(self.xdsl.root_reference.data)


class ArrayAttr(Attribute):
    XDSL = builtin.ArrayAttr

    @classmethod
    def get(cls, attributes: Iterable[Attribute], context: Context | None = None) -> Self:
        return cls._of(builtin.ArrayAttr([xdsl_attribute(each, "each element") for each in attributes]))

    def __len__(self) -> int:
        return len(self.xdsl.data)

    def __getitem__(self, index: int) -> Any:
        return Attribute.wrap(self.xdsl.data[index])


class DictAttr(Attribute):
    XDSL = builtin.DictionaryAttr

    @classmethod
    def get(cls, value: Mapping[str, Attribute] = {}, context: Context | None = None) -> Self:
        return cls._of(builtin.DictionaryAttr({name: xdsl_attribute(each, name) for name, each in value.items()}))

    def __len__(self) -> int:
        return len(self.xdsl.data)

    def __contains__(self, name: str) -> bool:
        return name in self.xdsl.data

    def __getitem__(self, key: str | int) -> Any:
        if isinstance(key, str):
            return Attribute.wrap(self.xdsl.data[key])
        return NamedAttribute(name := sorted(self.xdsl.data)[key], self[name])


class _DenseArray(Attribute):
    XDSL = builtin.DenseArrayBase
    ELEMENT: ClassVar[Any] = None

    @classmethod
    def _holds(cls, held: ir.Attribute) -> bool:
        return isinstance(held, builtin.DenseArrayBase) and cls.ELEMENT in (None, held.elt_type)

    @classmethod
    def get(cls, values: Sequence[int], context: Context | None = None) -> Self:
        return cls._of(builtin.DenseArrayBase.from_list(cls.ELEMENT, list(values)))

    def __len__(self) -> int:
        return len(self.xdsl)

    def __iter__(self) -> Iterator[int]:
        yield from self.xdsl.get_values()

    def __getitem__(self, index: int) -> Any:
        return self.xdsl.get_values()[index]


class DenseI32ArrayAttr(_DenseArray):
    ELEMENT = builtin.i32


class DenseI64ArrayAttr(_DenseArray):
    ELEMENT = builtin.i64


class DenseElementsAttr(Attribute):
    XDSL = builtin.DenseIntOrFPElementsAttr

    @classmethod
    def get_splat(cls, shaped_type: Type, element_attr: IntegerAttr | FloatAttr) -> Self:
        return cls._of(cls.XDSL.from_list(ShapedType(shaped_type).xdsl, [element_attr.value]))


class EnumAttr(Attribute):
    """The base of a dialect's classes, such as `pto.PipeAttr`."""

    XDSL: ClassVar[Any] = EnumAttribute

    @classmethod
    def get(cls, value: object, context: object = None) -> Self:
        """Some of upstream's classes take the context first."""
        member = context if isinstance(value, Context) else value
        return cls._of(cls.XDSL(member_of(cls.XDSL.enum_type, member)))

    @property
    def value(self) -> int:
        return number_of(self.xdsl.data)
