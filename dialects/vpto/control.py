"""The control registers, which later instructions consult."""

from typing import ClassVar

from xdsl.dialects.builtin import i64
from xdsl.irdl import operand_def, result_def, traits_def
from xdsl.traits import Pure

from ptoas.dialects.vpto.base import VPTOOp


class SetRegisterOp(VPTOOp):
    """Its operands stay in a register of the core until the same op runs again."""


class SetWordOp(SetRegisterOp):
    value = operand_def(i64)
    SYNTAX: ClassVar[str] = "$value attr-dict `:` type($value)"


class SetPairOp(SetRegisterOp):
    first = operand_def(i64)
    second = operand_def(i64)
    SYNTAX: ClassVar[str] = "$first `,` $second attr-dict `:` type($first) `,` type($second)"


class GetCtrlOp(VPTOOp):
    """The register CTRL, which holds the modes of atomic stores, saturation and the cube."""

    name = "pto.get_ctrl"
    result = result_def(i64)
    SYNTAX: ClassVar = "attr-dict `:` type($result)"
    ONLY_YIELDS: ClassVar = True


class SetCtrlOp(SetWordOp):
    """Sets the whole of CTRL."""

    name = "pto.set_ctrl"


class SetStoreAtomicCfgOp(SetWordOp):
    """Sets the mode of the scalar unit's atomic stores. Copies to gm do not consult it."""

    name = "pto.set_store_atomic_cfg"


class BitSetOp(VPTOOp):
    first = operand_def(i64)
    second = operand_def(i64)
    result = result_def(i64)
    traits = traits_def(Pure())
    SYNTAX: ClassVar[str] = "$first `,` $second attr-dict `:` type($first) `,` type($second) `->` type($result)"
    BIT: ClassVar[int]


class Sbitset0Op(BitSetOp):
    """result = first & ~(1 << second)"""

    name = "pto.sbitset0"
    BIT: ClassVar = 0


class Sbitset1Op(BitSetOp):
    """result = first | 1 << second"""

    name = "pto.sbitset1"
    BIT: ClassVar = 1


class AtomicOperationOp(VPTOOp):
    SYNTAX: ClassVar[str] = "attr-dict"
    OPERATION: ClassVar[str]


class AtomicTypeOp(VPTOOp):
    SYNTAX: ClassVar[str] = "attr-dict"
    DTYPE: ClassVar[str | None]


class SetAtomicAddOp(AtomicOperationOp):
    """Makes atomic copies to gm add to what is there."""

    name = "pto.set_atomic_add"
    OPERATION: ClassVar = "add"


class SetAtomicMaxOp(AtomicOperationOp):
    """Makes atomic copies to gm keep the greater element."""

    name = "pto.set_atomic_max"
    OPERATION: ClassVar = "max"


class SetAtomicMinOp(AtomicOperationOp):
    """Makes atomic copies to gm keep the lesser element."""

    name = "pto.set_atomic_min"
    OPERATION: ClassVar = "min"


class SetAtomicNoneOp(AtomicTypeOp):
    """Makes copies to gm plain stores again."""

    name = "pto.set_atomic_none"
    DTYPE: ClassVar = None


class SetAtomicF32Op(AtomicTypeOp):
    """Makes copies to gm atomic, on elements of f32."""

    name = "pto.set_atomic_f32"
    DTYPE: ClassVar = "f32"


class SetAtomicF16Op(AtomicTypeOp):
    """Makes copies to gm atomic, on elements of f16."""

    name = "pto.set_atomic_f16"
    DTYPE: ClassVar = "f16"


class SetAtomicBF16Op(AtomicTypeOp):
    """Makes copies to gm atomic, on elements of bf16."""

    name = "pto.set_atomic_bf16"
    DTYPE: ClassVar = "bf16"


class SetAtomicS32Op(AtomicTypeOp):
    """Makes copies to gm atomic, on elements of i32."""

    name = "pto.set_atomic_s32"
    DTYPE: ClassVar = "i32"


class SetAtomicS16Op(AtomicTypeOp):
    """Makes copies to gm atomic, on elements of i16."""

    name = "pto.set_atomic_s16"
    DTYPE: ClassVar = "i16"


class SetAtomicS8Op(AtomicTypeOp):
    """Makes copies to gm atomic, on elements of i8."""

    name = "pto.set_atomic_s8"
    DTYPE: ClassVar = "i8"
