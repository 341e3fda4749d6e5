"""Transfers and signals between two devices."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from xdsl.dialects.builtin import IntegerType, Signedness, i1
from xdsl.ir import SSAValue
from xdsl.irdl import operand_def, opt_operand_def, opt_prop_def, prop_def, result_def

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.attributes import AtomicType, AtomicTypeAttr, NotifyOpAttr, WaitCmpAttr
from ptoas.dialects.pto.base import PTOOp
from ptoas.dialects.pto.dtypes import DTypes
from ptoas.dialects.pto.effects import Access, FlagId, Kind, Phase, Role
from ptoas.dialects.pto.target import Arch, Pipe, Space
from ptoas.dialects.pto.types import PartitionTensorViewType, TileBufType, ViewType, array_of, tile_of


def check_static(op: PTOOp, name: str) -> None:
    if view := op.operand(name):
        rules.require(None not in array_of(view).shape, f"expects {name} to have a static shape, not {view.type}")
        rules.positive_sizes(op, name)


def each_as(role: Role, values: Sequence[SSAValue]) -> tuple[Access, ...]:
    return tuple(Access(value, role) for value in values)


class StagedOp(PTOOp):
    """Moves global memory to global memory, a piece at a time, through the vec tiles `ping` and `pong`."""

    @property
    def staging(self) -> list[SSAValue]:
        return [tile for name in ("ping", "pong") if (tile := self.operand(name))]

    def ends(self) -> tuple[Sequence[SSAValue], Sequence[SSAValue]]:
        """The views that are read, and those that are written."""
        raise NotImplementedError

    def check_staging(self, view: str) -> None:
        rules.in_space(self, Space.VEC, "acc", "ping", "pong")
        rules.same_dtype(self, view, "acc", "ping", "pong")
        rules.require(len({tile.type for tile in self.staging}) == 1, "expects ping and pong to have the same type")
        for name, tile in rules.tiles(self, "acc", "ping"):
            rules.require(0 not in tile.valid_shape, f"expects {name}'s valid sizes to be positive")

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        sizes = (1, *array_of(self.ends()[0][0]).shape)[-2:]
        for noun, size, piece in zip(("rows", "columns"), sizes, tile_of(self.staging[0]).valid_shape, strict=True):
            if size and piece and size > piece and size % piece:
                yield f"moves {size} {noun} in pieces of {piece}; a shorter last piece needs a tile with valid=?x?"

    def phases(self, arch: Arch) -> tuple[Phase, ...]:
        sources, targets = self.ends()
        load = each_as(Role.READ, sources) + each_as(Role.WRITE, self.staging)
        store = each_as(Role.WRITE, targets) + each_as(Role.READ, self.staging)
        return Phase(Pipe.MTE2, load, awaited_by=Pipe.MTE3), Phase(Pipe.MTE3, store, awaited_by=Pipe.MTE2)

    def library_flags(self, arch: Arch) -> frozenset[FlagId]:
        pairs = (Pipe.MTE2, Pipe.MTE3), (Pipe.MTE3, Pipe.MTE2)
        return frozenset(FlagId(*pair, event) for pair in pairs for event in range(len(self.staging)))


class RemoteCopyOp(StagedOp):
    dst = operand_def(ViewType)
    src = operand_def(ViewType)
    ping = operand_def(TileBufType)
    pong = opt_operand_def(TileBufType)
    SYNTAX: ClassVar[str] = (
        "`(` $dst `,` $src `,` `buf` `(` $ping (`,` $pong^)? `)` "
        "`:` type($dst) `,` type($src) `,` type($ping) (`,` type($pong)^)? `)` attr-dict"
    )

    def ends(self) -> tuple[Sequence[SSAValue], Sequence[SSAValue]]:
        return [self.src], [self.dst]

    def check(self, arch: Arch) -> None:
        for name, view in (("dst", self.dst), ("src", self.src)):
            rules.require(
                isinstance(view.type, PartitionTensorViewType) or None not in array_of(view).shape,
                f"allows dynamic dimensions on {name} only for partition_tensor_view; take a pto.partition_view of it",
            )
        rules.same_dtype(self, "src", "dst")
        rules.require(
            array_of(self.src).shape == array_of(self.dst).shape, "expects src and dst to have the same shape"
        )
        rules.positive_sizes(self, "dst")
        self.check_staging("src")


class TPutOp(RemoteCopyOp):
    """Copies a view of this device's memory to one of another's, through one or two staging tiles."""

    name = "pto.comm.tput"
    atomicType = opt_prop_def(AtomicTypeAttr, default_value=AtomicTypeAttr(AtomicType.AtomicNone))


class TGetOp(RemoteCopyOp):
    """Copies a view of another device's memory to one of this one's, through one or two staging tiles."""

    name = "pto.comm.tget"


class SignalOp(PTOOp):
    signal = operand_def(ViewType)
    value = operand_def(IntegerType)
    SYNTAX: ClassVar[str] = "`(` $signal `,` $value `:` type($signal) `,` type($value) `)` attr-dict"
    PIPE: ClassVar[Pipe | None] = Pipe.S

    def check(self, arch: Arch) -> None:
        rules.dtype_in(self, DTypes("i32"), arch, "signal")
        check_static(self, "signal")
        is_signless = isinstance(kind := self.value.type, IntegerType) and kind.signedness.data is Signedness.SIGNLESS
        rules.require(is_signless, f"expects value to be a signless integer, not {kind}")


class TNotifyOp(SignalOp):
    """Sets, or adds to, a signal in another device's memory, once all earlier work is complete."""

    name = "pto.comm.tnotify"
    notifyOp = prop_def(NotifyOpAttr)
    WRITES: ClassVar = ("signal",)

    def phases(self, arch: Arch) -> tuple[Phase, ...]:
        drain = Phase(Pipe.ALL, kind=Kind.BARRIER)
        return drain, *super().phases(arch), drain


class SignalTestOp(SignalOp):
    cmp = prop_def(WaitCmpAttr)
    READS: ClassVar[tuple[str, ...]] = ("signal",)


class TWaitOp(SignalTestOp):
    """Waits until a signal compares to the value as `cmp` says."""

    name = "pto.comm.twait"


class TTestOp(SignalTestOp):
    """Whether every element of a signal now compares to the value as `cmp` says."""

    name = "pto.comm.ttest"
    result = result_def(i1)
    SYNTAX: ClassVar = f"{SignalOp.SYNTAX} `->` type($result)"
