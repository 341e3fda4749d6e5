"""The enums that several families of ops share, and their attributes.

A member's value is its spelling in the IR. Its name is its spelling in PTO-ISA.
"""

from xdsl.dialects.utils import EnumAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.utils.str_enum import StrEnum

from ptoas.dialects.pto.enum_syntax import Bracketed, Spaced
from ptoas.dialects.pto.target import Pipe, Space


class BLayout(StrEnum):
    RowMajor = "row_major"
    ColMajor = "col_major"


class SLayout(StrEnum):
    NoneBox = "none_box"
    RowMajor = "row_major"
    ColMajor = "col_major"


class PadValue(StrEnum):
    Null = "null"
    Zero = "zero"
    Max = "max"
    Min = "min"


class CompactMode(StrEnum):
    Null = "null"
    Normal = "normal"
    RowPlusOne = "row_plus_one"


class Layout(StrEnum):
    ND = "nd"
    DN = "dn"
    NZ = "nz"
    MX_A_ZZ = "mx_a_zz"
    MX_B_NN = "mx_b_nn"


class KernelKind(StrEnum):
    Cube = "cube"
    Vector = "vector"

    @property
    def lacking_pipes(self) -> tuple[Pipe, ...]:
        return (Pipe.V,) if self is KernelKind.Cube else (Pipe.M, Pipe.MTE1, Pipe.FIX)

    @staticmethod
    def owning(space: Space) -> "KernelKind":
        """The kind of core that has an on-chip memory."""
        return KernelKind.Vector if space is Space.VEC else KernelKind.Cube


class Event(StrEnum):
    EVENT_ID0 = "EVENT_ID0"
    EVENT_ID1 = "EVENT_ID1"
    EVENT_ID2 = "EVENT_ID2"
    EVENT_ID3 = "EVENT_ID3"
    EVENT_ID4 = "EVENT_ID4"
    EVENT_ID5 = "EVENT_ID5"
    EVENT_ID6 = "EVENT_ID6"
    EVENT_ID7 = "EVENT_ID7"


class FenceScope(StrEnum):
    LocalMemory = "local_memory"
    GM = "gm"
    All = "all"


class SyncAllMode(StrEnum):
    Hard = "hard"
    Soft = "soft"


class SyncCoreType(StrEnum):
    AIVOnly = "aiv_only"
    AICOnly = "aic_only"
    Mix = "mix"


class RoundMode(StrEnum):
    CAST_NONE = "NONE"
    CAST_RINT = "RINT"
    CAST_ROUND = "ROUND"
    CAST_FLOOR = "FLOOR"
    CAST_CEIL = "CEIL"
    CAST_TRUNC = "TRUNC"
    CAST_ODD = "ODD"

    @classmethod
    def _missing_(cls, value: object) -> "RoundMode | None":
        return cls.CAST_RINT if value == "CAST_RINT" else None


class SaturationMode(StrEnum):
    ON = "ON"
    OFF = "OFF"


class Precision(StrEnum):
    DEFAULT = "default"
    HIGH_PRECISION = "high_precision"


class AtomicType(StrEnum):
    AtomicNone = "atomic_none"
    AtomicAdd = "atomic_add"


class STPhase(StrEnum):
    Unspecified = "unspecified"
    Partial = "partial"
    Final = "final"


class AccPhase(StrEnum):
    Unspecified = "unspecified"
    Partial = "partial"
    Final = "final"


class ReluPreMode(StrEnum):
    NoRelu = "no_relu"
    NormalRelu = "normal_relu"
    ScalarRelu = "scalar_relu"
    VectorRelu = "vector_relu"
    Pwl = "pwl"


class AccToVecMode(StrEnum):
    SingleModeVec0 = "single_mode_vec0"
    SingleModeVec1 = "single_mode_vec1"
    DualModeSplitM = "dual_mode_split_m"
    DualModeSplitN = "dual_mode_split_n"


class TFillPadMode(StrEnum):
    Normal = "normal"
    InPlace = "in_place"
    Expand = "expand"


class NotifyOp(StrEnum):
    AtomicAdd = "atomic_add"
    Set = "set"


class WaitCmp(StrEnum):
    EQ = "eq"
    NE = "ne"
    GT = "gt"
    GE = "ge"
    LT = "lt"
    LE = "le"


@irdl_attr_definition
class AddressSpaceAttr(Bracketed, EnumAttribute[Space]):
    name = "pto.address_space"


@irdl_attr_definition
class PipeAttr(Bracketed, EnumAttribute[Pipe]):
    name = "pto.pipe"


@irdl_attr_definition
class EventAttr(Bracketed, EnumAttribute[Event]):
    name = "pto.event"


@irdl_attr_definition
class LayoutAttr(Bracketed, EnumAttribute[Layout]):
    name = "pto.layout"


@irdl_attr_definition
class PadValueAttr(Bracketed, EnumAttribute[PadValue]):
    name = "pto.pad_value"


@irdl_attr_definition
class KernelKindAttr(Bracketed, EnumAttribute[KernelKind]):
    name = "pto.kernel_kind"


@irdl_attr_definition
class FenceScopeAttr(Bracketed, EnumAttribute[FenceScope]):
    name = "pto.fence_scope"


@irdl_attr_definition
class SyncAllModeAttr(Bracketed, EnumAttribute[SyncAllMode]):
    name = "pto.sync_all_mode"


@irdl_attr_definition
class SyncCoreTypeAttr(Bracketed, EnumAttribute[SyncCoreType]):
    name = "pto.sync_core_type"


@irdl_attr_definition
class AccToVecModeAttr(Bracketed, EnumAttribute[AccToVecMode]):
    name = "pto.acc_to_vec_mode"


@irdl_attr_definition
class RoundModeAttr(Spaced, EnumAttribute[RoundMode]):
    name = "pto.round_mode"


@irdl_attr_definition
class SaturationModeAttr(Spaced, EnumAttribute[SaturationMode]):
    name = "pto.saturation_mode"


@irdl_attr_definition
class AtomicTypeAttr(Spaced, EnumAttribute[AtomicType]):
    name = "pto.atomic_type"


@irdl_attr_definition
class STPhaseAttr(Spaced, EnumAttribute[STPhase]):
    name = "pto.st_phase"


@irdl_attr_definition
class AccPhaseAttr(Spaced, EnumAttribute[AccPhase]):
    name = "pto.acc_phase"


@irdl_attr_definition
class ReluPreModeAttr(Spaced, EnumAttribute[ReluPreMode]):
    name = "pto.relu_pre_mode"


@irdl_attr_definition
class NotifyOpAttr(Spaced, EnumAttribute[NotifyOp]):
    name = "pto.notify_op"


@irdl_attr_definition
class WaitCmpAttr(Spaced, EnumAttribute[WaitCmp]):
    name = "pto.wait_cmp"


@irdl_attr_definition
class DivPrecisionAttr(Spaced, EnumAttribute[Precision]):
    name = "pto.div_precision"


@irdl_attr_definition
class ExpPrecisionAttr(Spaced, EnumAttribute[Precision]):
    name = "pto.exp_precision"


@irdl_attr_definition
class LogPrecisionAttr(Spaced, EnumAttribute[Precision]):
    name = "pto.log_precision"


@irdl_attr_definition
class RecipPrecisionAttr(Spaced, EnumAttribute[Precision]):
    name = "pto.recip_precision"


@irdl_attr_definition
class RsqrtPrecisionAttr(Spaced, EnumAttribute[Precision]):
    name = "pto.rsqrt_precision"


@irdl_attr_definition
class SqrtPrecisionAttr(Spaced, EnumAttribute[Precision]):
    name = "pto.sqrt_precision"
