"""Transfers and signals between devices."""

from typing import ClassVar

from xdsl.dialects.builtin import IntegerType
from xdsl.irdl import irdl_op_definition, operand_def, opt_operand_def, opt_prop_def, prop_def

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.attributes import AtomicType, AtomicTypeAttr, NotifyOpAttr, WaitCmpAttr
from ptoas.dialects.pto.base import PTOOp
from ptoas.dialects.pto.dtypes import DTypes
from ptoas.dialects.pto.effects import Access, FlagId, Phase, Role
from ptoas.dialects.pto.sync import barrier_phase
from ptoas.dialects.pto.target import Arch, Pipe, Space
from ptoas.dialects.pto.types import TileBufType, ViewType, array_of


@irdl_op_definition
class TPutOp(PTOOp):
    """Copies a view of this device's memory to one of another's, through one or two staging tiles."""

    name = "pto.comm.tput"
    dst = operand_def(ViewType)
    src = operand_def(ViewType)
    ping = operand_def(TileBufType)
    pong = opt_operand_def(TileBufType)
    atomicType = opt_prop_def(AtomicTypeAttr, default_value=AtomicTypeAttr(AtomicType.AtomicNone))
    SYNTAX: ClassVar = (
        "`(` $dst `,` $src `,` `buf` `(` $ping (`,` $pong^)? `)` "
        "`:` type($dst) `,` type($src) `,` type($ping) (`,` type($pong)^)? `)` attr-dict"
    )

    def check(self, arch: Arch) -> None:
        rules.in_space(self, Space.VEC, "ping", "pong")
        rules.same_dtype(self, "src", "dst", "ping", "pong")
        rules.require(
            array_of(self.src).shape == array_of(self.dst).shape, "expects src and dst to have the same shape"
        )
        rules.positive_sizes(self, "dst")
        rules.require(not self.pong or self.pong.type == self.ping.type, "expects ping and pong to have the same type")

    def phases(self, arch: Arch) -> tuple[Phase, ...]:
        staging = [tile for tile in (self.ping, self.pong) if tile]
        load = Access(self.src, Role.READ), *(Access(tile, Role.WRITE) for tile in staging)
        store = Access(self.dst, Role.WRITE), *(Access(tile, Role.READ) for tile in staging)
        return Phase(Pipe.MTE2, load, awaited_by=Pipe.MTE3), Phase(Pipe.MTE3, store, awaited_by=Pipe.MTE2)

    def library_flags(self, arch: Arch) -> frozenset[FlagId]:
        pairs = (Pipe.MTE2, Pipe.MTE3), (Pipe.MTE3, Pipe.MTE2)
        return frozenset(FlagId(*pair, event) for pair in pairs for event in range(2 if self.pong else 1))


class SignalOp(PTOOp):
    signal = operand_def(ViewType)
    value = operand_def(IntegerType)
    SYNTAX: ClassVar[str] = "`(` $signal `,` $value `:` type($signal) `,` type($value) `)` attr-dict"
    PIPE: ClassVar[Pipe | None] = Pipe.S

    def check(self, arch: Arch) -> None:
        rules.dtype_in(self, DTypes("i32"), arch, "signal")
        rules.require(None not in array_of(self.signal).shape, "expects signal to have a static shape")
        rules.positive_sizes(self, "signal")


@irdl_op_definition
class TNotifyOp(SignalOp):
    """Sets, or adds to, a signal in another device's memory, once all earlier work is complete."""

    name = "pto.comm.tnotify"
    notifyOp = prop_def(NotifyOpAttr)
    WRITES: ClassVar = ("signal",)

    def phases(self, arch: Arch) -> tuple[Phase, ...]:
        return barrier_phase(Pipe.ALL), *super().phases(arch), barrier_phase(Pipe.ALL)


@irdl_op_definition
class TWaitOp(SignalOp):
    """Waits until a signal compares to the value as `cmp` says."""

    name = "pto.comm.twait"
    cmp = prop_def(WaitCmpAttr)
    READS: ClassVar = ("signal",)
