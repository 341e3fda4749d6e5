"""Transfers that a DMA engine carries out while the core goes on."""

from collections.abc import Iterator
from typing import ClassVar

from xdsl.dialects.builtin import I32, I64, IntegerAttr, i1
from xdsl.ir import ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import irdl_attr_definition, operand_def, opt_prop_def, result_def, traits_def
from xdsl.traits import Pure

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.base import PTOOp, constant_of
from ptoas.dialects.pto.effects import Access, FixedBytes, FlagId, Role
from ptoas.dialects.pto.target import EVENT_IDS, Arch, Pipe, Space
from ptoas.dialects.pto.types import PtrType, TileBufType, ViewType, array_of, pointer_of
from ptoas.dialects.pto.views import MakeTensorViewOp, PartitionViewOp

_PREFETCH_SCRATCH = FixedBytes(Space.VEC, 0, 256)
"""Where the library puts the scratch tile of a prefetch context."""


@irdl_attr_definition
class AsyncSessionType(ParametrizedAttribute, TypeAttribute):
    name = "pto.async_session"


@irdl_attr_definition
class AsyncEventType(ParametrizedAttribute, TypeAttribute):
    name = "pto.async_event"


@irdl_attr_definition
class PrefetchAsyncContextType(ParametrizedAttribute, TypeAttribute):
    name = "pto.prefetch_async_context"


def _check_workspace(workspace: SSAValue) -> None:
    space = pointer_of(workspace).space
    rules.require(space is Space.GM, f"expects workspace to point into gm, not {space}")


def _check_flat(name: str, view: SSAValue) -> None:
    shape, origin = array_of(view).shape, view.owner
    rules.require(all(shape), f"expects {name} to have a static shape, with positive sizes")
    origin = origin.source.owner if isinstance(origin, PartitionViewOp) else origin
    stride = constant_of(origin.strides[-1]) if isinstance(origin, MakeTensorViewOp) else None
    rules.require(
        all(size == 1 for size in shape[:-1]) and stride in (None, 1),
        f"expects {name} to be a static flat contiguous logical 1D GM view: one row, with a stride of 1",
    )


class BuildAsyncSessionOp(PTOOp):
    """A session for tput_async and tget_async, which keeps the tile `scratch` for itself."""

    name = "pto.comm.build_async_session"
    scratch = operand_def(TileBufType)
    workspace = operand_def(PtrType)
    sync_id = opt_prop_def(IntegerAttr[I32])
    block_bytes = opt_prop_def(IntegerAttr[I64])
    comm_block_offset = opt_prop_def(IntegerAttr[I64])
    queue_num = opt_prop_def(IntegerAttr[I32])
    channel_group_idx = opt_prop_def(IntegerAttr[I64])
    session = result_def(AsyncSessionType)
    SYNTAX: ClassVar = (
        "`(` $scratch `,` $workspace `:` type($scratch) `,` type($workspace) `)` attr-dict `->` type($session)"
    )
    PIPE: ClassVar = Pipe.S
    SCRATCH: ClassVar = ("scratch",)
    HOLDS: ClassVar = ("scratch",)
    SETTINGS: ClassVar = {
        # name: (default, least, most)
        "sync_id": (0, EVENT_IDS[0], EVENT_IDS[-1]),
        "block_bytes": (32768, 1, (1 << 63) - 1),
        "comm_block_offset": (0, 0, (1 << 63) - 1),
        "queue_num": (1, 1, (1 << 31) - 1),
        "channel_group_idx": (-1, -1, (1 << 32) - 1),
    }
    """A channel group of -1 lets the library choose."""

    def setting(self, name: str) -> int:
        given = self.properties.get(name)
        return int(given.value.data) if isinstance(given, IntegerAttr) else self.SETTINGS[name][0]

    def check(self, arch: Arch) -> None:
        rules.in_space(self, Space.VEC, "scratch")
        rules.at_least_bytes(self, "scratch", 8)
        _check_workspace(self.workspace)
        for name, (_, least, most) in self.SETTINGS.items():
            value = self.setting(name)
            rules.require(value >= least, f"expects {name} to be at least {least}, not {value}")
            rules.require(value <= most, f"expects {name} to be at most {most}, not {value}")

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        if self.setting("comm_block_offset"):
            yield "moves each copy past its views by comm_block_offset, which synchronisation does not follow"


class MakePrefetchAsyncContextOp(PTOOp):
    """A context for tprefetch_async, which builds its own session on first use."""

    name = "pto.make_prefetch_async_context"
    workspace = operand_def(PtrType)
    ctx = result_def(PrefetchAsyncContextType)
    SYNTAX: ClassVar = "`(` $workspace `:` type($workspace) `)` attr-dict `->` type($ctx)"
    ONLY_YIELDS: ClassVar = True

    def check(self, arch: Arch) -> None:
        _check_workspace(self.workspace)


class GetPrefetchAsyncSessionOp(PTOOp):
    """The session of a prefetch context, with which to wait for its events."""

    name = "pto.get_prefetch_async_session"
    ctx = operand_def(PrefetchAsyncContextType)
    session = result_def(AsyncSessionType)
    traits = traits_def(Pure())
    SYNTAX: ClassVar = "$ctx attr-dict `:` type($ctx) `->` type($session)"


class SessionOp(PTOOp):
    """The scalar unit talks to the engine through the scratch tile of the session, which is the last operand."""

    PIPE: ClassVar[Pipe | None] = Pipe.S

    @property
    def _is_for_prefetch(self) -> bool:
        handle = self.operands[-1]
        return isinstance(handle.type, PrefetchAsyncContextType) or isinstance(handle.owner, GetPrefetchAsyncSessionOp)

    def accesses(self, arch: Arch) -> list[Access]:
        builder = self.operands[-1].owner
        scratch = [Access(builder.scratch, Role.SCRATCH)] if isinstance(builder, BuildAsyncSessionOp) else []
        return super().accesses(arch) + scratch

    def hidden_scratch(self, arch: Arch) -> FixedBytes | None:
        return _PREFETCH_SCRATCH if self._is_for_prefetch else None

    def library_flags(self, arch: Arch) -> frozenset[FlagId]:
        return frozenset(FlagId(Pipe.MTE3, Pipe.MTE2, event) for event in self._possible_sync_ids())

    def _possible_sync_ids(self) -> Iterator[int]:
        if isinstance(builder := self.operands[-1].owner, BuildAsyncSessionOp):
            yield builder.setting("sync_id")
        else:
            yield from EVENT_IDS[:1] if self._is_for_prefetch else EVENT_IDS


class AsyncCopyOp(SessionOp):
    dst = operand_def(ViewType)
    src = operand_def(ViewType)
    session = operand_def(AsyncSessionType)
    event = result_def(AsyncEventType)
    SYNTAX: ClassVar[str] = (
        "`(` $dst `,` $src `,` $session `:` type($dst) `,` type($src) `,` type($session) `)`"
        " attr-dict `->` type($event)"
    )
    READS: ClassVar[tuple[str, ...]] = ("src",)
    WRITES: ClassVar[tuple[str, ...]] = ("dst",)

    def check(self, arch: Arch) -> None:
        rules.same_dtype(self, "dst", "src")
        _check_flat("dst", self.dst)
        _check_flat("src", self.src)
        rules.require(
            array_of(self.src).shape == array_of(self.dst).shape, "expects src and dst to have the same shape"
        )


class TPutAsyncOp(AsyncCopyOp):
    """Starts a copy of one row of this device's memory to another's."""

    name = "pto.comm.tput_async"


class TGetAsyncOp(AsyncCopyOp):
    """Starts a copy of one row of another device's memory to this one's."""

    name = "pto.comm.tget_async"


class TPrefetchAsyncOp(SessionOp):
    """Starts to bring one row of global memory into the L2 cache."""

    name = "pto.tprefetch_async"
    src = operand_def(ViewType)
    ctx = operand_def(PrefetchAsyncContextType)
    event = result_def(AsyncEventType)
    SYNTAX: ClassVar = "`(` $src `,` $ctx `:` type($src) `,` type($ctx) `)` attr-dict `->` type($event)"
    READS: ClassVar = ("src",)

    def check(self, arch: Arch) -> None:
        _check_flat("src", self.src)


class AsyncEventOp(SessionOp):
    event = operand_def(AsyncEventType)
    session = operand_def(AsyncSessionType)
    completed = result_def(i1)
    SYNTAX: ClassVar[str] = (
        "`(` $event `,` $session `:` type($event) `,` type($session) `)` attr-dict `->` type($completed)"
    )


class WaitAsyncEventOp(AsyncEventOp):
    """Waits for a transfer to end, and says whether it completed."""

    name = "pto.comm.wait_async_event"


class TestAsyncEventOp(AsyncEventOp):
    """Whether a transfer is complete."""

    name = "pto.comm.test_async_event"
