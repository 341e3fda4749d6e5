"""Finds the ends that make one queue, and settles what they must share: the split and the cross-core flags."""

from collections import defaultdict
from collections.abc import Iterable

from xdsl.dialects.builtin import BoolAttr
from xdsl.ir import Operation
from xdsl.utils.disjoint_set import DisjointSet

from ptoas.dialects.diagnostics import about, op_error
from ptoas.dialects.pto.attributes import KernelKind
from ptoas.dialects.pto.base import function_of, kernel_kind
from ptoas.dialects.pto.queue_ends import QueueEndOp, SettingsOp, setting
from ptoas.dialects.pto.queue_transfers import TransferOp
from ptoas.dialects.pto.target import CROSS_CORE_FLAGS
from ptoas.lowering.queues.buffers import Buffers

Ends = dict[QueueEndOp, list[TransferOp]]
"""Ends in the order of the text, each with its pushes, pops and frees."""

_Core = tuple[Operation | None, KernelKind | None]
_FOLDED_BUFFER = ("__pto.peer_owner_func", "__pto.peer_reserve_name")
"""Upstream's IR names the reserved buffer by these once its address is a constant."""


def transfers_of(ops: Iterable[SettingsOp]) -> Ends:
    ends: Ends = {}
    for op in ops:
        if isinstance(op, QueueEndOp):
            ends[op] = []
        elif isinstance(op, TransferOp):
            ends[op.initializer].append(op)
    return ends


def join_ends(ends: Ends, buffers: Buffers) -> list[Ends]:
    """The queues, in the order of their ids."""
    joined = DisjointSet(list(ends))
    first_with: dict[object, QueueEndOp] = {}
    for end in ends:
        for key in _keys(end, buffers):
            joined.union(first_with.setdefault(key, end), end)
    groups: dict[QueueEndOp, Ends] = defaultdict(dict)
    for end, transfers in ends.items():
        groups[joined.find(end)][end] = transfers
    queues = [queue for group in groups.values() for queue in _told_apart(group)]
    return sorted(queues, key=lambda queue: min(end.queue_id or 0 for end in queue))


def _keys(end: QueueEndOp, buffers: Buffers) -> list[object]:
    """Ends belong together if they share a reserved buffer or, having no local slots, their id and direction."""
    if not (bases := end.consumer_bases()):
        return [] if end.queue_id is None else [(end.queue_id, end.direction)]
    if all(name in end.attributes for name in _FOLDED_BUFFER):
        return [tuple(end.attributes[name] for name in _FOLDED_BUFFER)]
    return [(buffers[base], space) for space, base in bases.items() if base in buffers]


def _told_apart(group: Ends) -> Iterable[Ends]:
    """Several kernels of one file may use one id, and then only the ends' shapes say which are peers."""
    if len(group) <= 2 or next(iter(group)).consumer_bases():
        return [group]
    alike: dict[object, Ends] = defaultdict(dict)
    for end, transfers in group.items():
        alike[_shape(end)][end] = transfers
    return alike.values()


def _shape(end: QueueEndOp) -> tuple[int, int, int]:
    return end.direction, end.slot_size.value.data, end.slots


def _core(end: QueueEndOp) -> _Core:
    return function_of(end), kernel_kind(end)


def check_peers(queue: Ends, buffers: Buffers) -> None:
    first, *others = queue
    for other in others:
        note = about(other, "note", "the other end is here")
        if _shape(first) != _shape(other):
            raise op_error(first, "expects both ends of a queue to agree on dir_mask, slot_size and slot_num", note)
        if first.ring and other.ring and first.local_slots != other.local_slots:
            counts = f"{first.local_slots} and {other.local_slots}"
            raise op_error(first, f"expects both ends of a queue to agree on local_slot_num, not {counts}", note)
    on_core: dict[_Core, QueueEndOp] = {}
    for end in queue:
        if (earlier := on_core.setdefault(_core(end), end)) is not end:
            note = about(end, "note", "the other queue is here")
            raise op_error(earlier, "shares its slots with another queue of this function", note)
    for end in queue:
        is_reserved = [base in buffers for base in end.consumer_bases().values()]
        if end.number("flag_base") is None and not all(is_reserved):
            raise op_error(
                end,
                "expects its local addresses to come from pto.reserve_buffer or pto.import_reserved_buffer, "
                "by which it finds its other end, when flag_base is not explicit",
            )
        if any(is_reserved) and (len(queue) > 2 or (not others and end.number("flag_base") is None)):
            notes = [about(other, "note", "this end uses the buffer too") for other in queue if other is not end]
            found = f"{len(queue)} ends use" if others else "no other end uses"
            raise op_error(end, f"requires a complete peer init pair, but {found} its reserved buffer", *notes)


def agree_on_split(queue: Ends) -> None:
    """Gives every end its `nosplit`."""
    claims: list[tuple[QueueEndOp, Operation, bool]] = []
    for end, transfers in queue.items():
        claims += [] if end.nosplit is None else [(end, end, bool(end.nosplit))]
        claims += [(end, op, not op.axis) for op in transfers]
    unsplit = bool(claims) and claims[0][2]
    for claim in claims:
        if claim[2] != unsplit:
            notes = (about(op, "note", f"the queue is {'not ' * no}split here") for _, op, no in (claims[0], claim))
            message = "has conflicting split usage: one queue cannot mix split = 0 (nosplit) with other splits"
            raise op_error(claim[0], message, *notes)
    for end in queue:
        end.nosplit = BoolAttr.from_bool(unsplit)


def assign_flags(queues: list[Ends]) -> None:
    """Gives every end its `flag_base`. The bases that the input gives are placed first."""
    owners: dict[_Core, dict[int, QueueEndOp]] = defaultdict(dict)
    for queue in sorted(queues, key=lambda queue: _given_base(queue) is None):
        first = next(iter(queue))
        count, taken = first.direction.flag_count, [owners[_core(end)] for end in queue]
        if (base := _given_base(queue)) is None:
            bases = range(0, CROSS_CORE_FLAGS - count + 1, 2)
            free = (at for at in bases if all(flags.keys().isdisjoint(range(at, at + count)) for flags in taken))
            if (base := next(free, None)) is None:
                limit = f"a function's queues have {CROSS_CORE_FLAGS} hardware flag ids in all"
                raise op_error(first, f"does not fit: {limit}")
        for end, flags in zip(queue, taken, strict=True):
            for flag in range(base, base + count):
                if (owner := flags.setdefault(flag, end)) is not end:
                    note = about(owner, "note", "the other queue is here")
                    raise op_error(end, f"has flag_base = {base}, but another queue uses flag {flag}", note)
            end.properties["flag_base"] = setting("flag_base", base)


def _given_base(queue: Ends) -> int | None:
    given = [(end, base) for end in queue if (base := end.number("flag_base")) is not None]
    for end, base in given:
        if base != given[0][1]:
            note = about(given[0][0], "note", "the other end is here")
            raise op_error(end, f"has flag_base = {base}, but the queue's other end has {given[0][1]}", note)
    return given[0][1] if given else None
