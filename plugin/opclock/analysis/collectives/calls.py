"""One row for each collective that a rank took part in."""

from dataclasses import dataclass
from typing import NamedTuple, get_args

import numpy as np

from opclock.analysis.ledger.host_communication import host_collectives
from opclock.columns.arrays import (
    NONE,
    Ints,
    Mask,
    latest_before,
    look_up,
    max_by,
    min_by,
    number_groups,
    sum_by,
)
from opclock.columns.hierarchy import nearest_above
from opclock.memo import stored
from opclock.model.arguments import NO_ARGUMENTS, Arguments, Tensor, Value
from opclock.model.collectives import CollectiveType, collective_type, is_backend_call, stated_name
from opclock.model.events import HOST_WORK, Flag, Kind
from opclock.model.recording import Interner
from opclock.model.trace import Trace

TYPES: tuple[CollectiveType, ...] = get_args(CollectiveType)


class Message(NamedTuple):
    """What a collective call was asked to do. None and the empty string: not recorded."""

    type: CollectiveType
    input_bytes: int | None
    output_bytes: int | None
    group: str
    group_size: int | None
    is_barrier: bool


@dataclass
class CollectiveCalls:
    """Parallel columns. A call's events are its kernels, or else its one event on the host."""

    event: Ints
    """The first of its events."""
    message: Ints
    """Index into ``messages``."""
    rank: Ints
    place: Ints
    """Index into ``places``."""
    start: Ints
    end: Ints
    duration: Ints
    """The sum over its events."""
    on_host: Mask
    is_split: Mask
    """Only its start and its completion were recorded, not the transfer between them."""
    messages: list[Message]
    places: list[tuple[int, str]]
    """Each rank and device. One process may drive several devices, as JAX does."""
    members: Ints
    """The events of all calls."""
    member_call: Ints

    def __len__(self) -> int:
        return len(self.event)


@stored
def collective_calls(trace: Trace) -> CollectiveCalls:
    events = trace.events
    on_host = host_collectives(trace)
    outermost = on_host & (nearest_above(events.parent, on_host) == NONE)
    rows = np.flatnonzero(outermost | events.of_kind(Kind.COLLECTIVE))
    rows = rows[np.argsort(events.start[rows], kind="stable")]
    is_call = events.flagged(Flag.COMMUNICATES) & events.of_kind(*HOST_WORK)
    launcher = np.where(look_up(is_call, events.call[rows], False), events.call[rows], NONE)
    message, messages = _messages(trace, rows, launcher, nearest_above(events.parent, is_call))

    places: Interner[tuple[int, str]] = Interner()
    devices = np.array([places[lane.rank, lane.device] for lane in trace.lanes], np.int32)
    device = devices[events.lane[rows]]
    types = np.array([TYPES.index(known.type) for known in messages], np.int32)[message]
    opener = _openers(trace, rows, number_groups(device, types)[0])
    owner = np.where(launcher == NONE, rows, launcher)[opener]
    call, first = number_groups(owner, device)
    count, start = len(first), events.start[rows]
    return CollectiveCalls(
        event=rows[first],
        message=message[first],
        rank=np.array(trace.rank_of(rows[first])),
        place=device[first],
        start=min_by(call, start, count),
        end=max_by(call, start + events.duration[rows], count, np.iinfo(np.int64).min),
        duration=sum_by(call, events.duration[rows], count),
        on_host=on_host[rows[first]],
        is_split=sum_by(call, opener != np.arange(len(rows)), count) > 0,
        messages=messages,
        places=list(places),
        members=rows,
        member_call=call,
    )


def _openers(trace: Trace, rows: Ints, queue: Ints) -> Ints:
    """Each event's own position; for XLA's ``-done``, that of the last ``-start`` in its queue."""
    ops, op = np.unique(trace.events.op[rows], return_inverse=True)
    names = [stated_name(trace.operators[index]) for index in ops.tolist()]
    starts, dones = (
        np.flatnonzero(np.array([word in name for name in names], np.bool_)[op])
        for word in ("-start", "-done")
    )
    opener = np.arange(len(rows))
    if len(starts) and len(dones):
        found = look_up(starts, latest_before(queue[starts], starts, queue[dones], dones))
        opener[dones] = np.where(found == NONE, dones, found)
    return opener


def _messages(trace: Trace, rows: Ints, launcher: Ints, above: Ints) -> tuple[Ints, list[Message]]:
    """Describe each event. PyTorch records the message on the kernel, or on the enclosing call."""
    events = trace.events
    launched_by = np.where(events.flagged(Flag.COMMUNICATES)[rows], events.op[rows], NONE)
    keys = (
        events.name[rows],
        launched_by,
        events.arguments[rows],
        look_up(events.arguments, launcher, 0),
        look_up(events.arguments, look_up(above, launcher), 0),
    )
    alike, first = number_groups(*keys)
    messages: Interner[Message] = Interner()
    # gloo's calls name no group, but then there may be only one that they can be of.
    whole_job = trace.world_size if trace.ranks_with_one_group >= set(trace.ranks) else None
    described = [
        messages[
            _describe(
                whole_job,
                trace.strings[name],
                "" if op == NONE else stated_name(trace.operators[op]),
                *(trace.arguments[index] for index in arguments),
            )
        ]
        for name, op, *arguments in zip(*(key[first].tolist() for key in keys), strict=True)
    ]
    return np.array(described, np.int32)[alike], list(messages)


def _describe(
    usual_group_size: int | None,
    kernel: str,
    operator: str,
    own: Arguments,
    of_launcher: Arguments,
    around: Arguments,
) -> Message:
    """The kernel's name comes last: NCCL runs an all-to-all, for one, as ``SendRecv``."""
    recorded = next((one for one in (own, of_launcher, around) if one.collective), NO_ARGUMENTS)
    names = (recorded.collective, operator, kernel)
    found = next(filter(None, map(collective_type, names)), None)
    is_barrier = any("barrier" in name.lower() for name in names[:2])
    size = recorded.message_bytes
    if size is None:
        size = _input_bytes(operator, of_launcher.inputs or own.inputs)
    return Message(
        found or "other",
        0 if is_barrier else size,
        recorded.result_bytes,
        recorded.group,
        recorded.group_size or usual_group_size,
        is_barrier,
    )


def _input_bytes(operator: str, inputs: tuple[Value, ...]) -> int | None:
    """A backend's mark and XLA list just the message. Other operators list it first."""
    if not operator or operator.startswith("c10d::"):  # These may list their output first.
        return None
    tensors = _tensors(inputs)
    if not is_backend_call(operator) and "-" not in operator:
        tensors = tensors[:1]
    sizes = [size for tensor in tensors if (size := tensor.size_bytes) is not None]
    return sum(sizes) if tensors and len(sizes) == len(tensors) else None


def _tensors(value: Value) -> list[Tensor]:
    if isinstance(value, tuple):
        return [tensor for part in value for tensor in _tensors(part)]
    return [value] if isinstance(value, Tensor) else []
