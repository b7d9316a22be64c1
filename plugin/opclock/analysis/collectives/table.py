"""Collectives added up by type, size or group, with their bandwidths."""

from typing import Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from opclock.analysis.collectives.calls import CollectiveCalls, Message, collective_calls
from opclock.analysis.collectives.matching import Matches, match_collectives
from opclock.analysis.ledger.accounts import activities
from opclock.analysis.subset import Subset
from opclock.columns.arrays import NONE, Ints, Mask, look_up, sum_by
from opclock.columns.intervals import union_by, without
from opclock.model.collectives import CollectiveType
from opclock.model.operators import HOST
from opclock.model.recording import Interner
from opclock.model.trace import Trace

CollectivesBy = Literal["type", "size", "group"]


class CollectiveRow(Struct):
    """Sums over the calls of all the ranks covered. None: not recorded, or not for all of them."""

    name: CollectiveType
    message_bytes: int | None
    """Of one call, if all are alike. The same holds for ``group`` and ``group_size``."""
    group: str | None
    group_size: int | None
    calls: float
    bytes: float | None
    total_ns: float
    device_ns: float | None
    host_ns: float | None
    """Of collectives that run on the host. Launches do not count."""
    exposed_ns: float
    algorithm_bytes_per_s: float | None
    bus_bytes_per_s: float | None
    matched_calls: float
    waiting_ns: float | None
    transfer_ns: float | None
    transfer_bus_bytes_per_s: float | None
    last_rank: int | None
    """The rank that the others waited for longest."""
    last_device: str | None


class Arrivals(Struct):
    """One rank's part in the matched collectives, on one device."""

    rank: int
    device: str
    matched_calls: float
    last_in: float
    waiting_ns: float
    awaited_ns: float
    """How long the other ranks, all together, waited in the collectives that it came last to."""


def chosen_collectives(trace: Trace, subset: Subset) -> Mask:
    calls = collective_calls(trace)
    return subset.selects(trace, trace.events.step[calls.event], calls.rank)


def collective_rows(trace: Trace, by: CollectivesBy, subset: Subset) -> list[CollectiveRow]:
    """The most time first."""
    calls, matches = collective_calls(trace), match_collectives(trace)
    keys: Interner[object] = Interner()
    key = np.array([keys[_key(message, by)] for message in calls.messages], np.int32)
    row = np.where(chosen_collectives(trace, subset), key[calls.message], NONE)
    exposed = _exposed(trace, calls, row, len(keys)).tolist()
    sizes = _Sizes(calls.messages)
    chosen = np.flatnonzero(row != NONE)
    chosen = chosen[np.argsort(row[chosen], kind="stable")]
    members = np.split(chosen, np.cumsum(np.bincount(row[chosen], minlength=len(keys)))[:-1])
    rows = [
        _row(calls, matches, sizes, own, exposed_ns, subset.divisor(trace))
        for own, exposed_ns in zip(members, exposed, strict=False)
        if len(own)
    ]
    return sorted(rows, key=lambda found: -found.total_ns)


def arrivals(trace: Trace, subset: Subset) -> list[Arrivals]:
    """For all ranks with matched calls, whichever one is picked. The most awaited first."""
    calls, matches = collective_calls(trace), match_collectives(trace)
    subset = subset._replace(rank=None)
    rows = np.flatnonzero(chosen_collectives(trace, subset) & (matches.match != NONE))
    places, place = np.unique(calls.place[rows], return_inverse=True)
    last, waiting = matches.last[matches.match[rows]], matches.waiting_ns[rows]
    awaited = np.searchsorted(places, calls.place[last])
    sums = (
        np.bincount(place, minlength=len(places)),
        sum_by(place, last == rows, len(places)),
        sum_by(place, waiting, len(places)),
        sum_by(awaited, waiting, len(places)),
    )
    divisor = subset.divisor(trace)
    found = [
        Arrivals(*calls.places[index], *(_divided(value, divisor) for value in values))
        for index, *values in np.column_stack([places, *sums]).tolist()
    ]
    return sorted(found, key=lambda row: -row.awaited_ns)


def algorithm_bytes(message: Message) -> int | None:
    """The size that nccl-tests divides by the time: for an all-gather, the gathered whole."""
    if message.type == "other":
        return None
    if message.type != "all_gather":
        return message.input_bytes
    if message.output_bytes is None and message.input_bytes is not None and message.group_size:
        return message.input_bytes * message.group_size
    return message.output_bytes


def bus_bytes(message: Message) -> float | None:
    """That size, times nccl-tests' factor for how much of it crosses each rank's link."""
    size, ranks = algorithm_bytes(message), message.group_size
    if size is None or message.type in ("broadcast", "send_recv"):
        return size
    if not ranks:
        return None
    return size * (2 if message.type == "all_reduce" else 1) * (ranks - 1) / ranks


class _Sizes:
    """By message. NaN where unknown."""

    def __init__(self, messages: list[Message]) -> None:
        self.algorithm = np.array(list(map(algorithm_bytes, messages)), np.float64)
        self.bus = np.array(list(map(bus_bytes, messages)), np.float64)


def _key(message: Message, by: CollectivesBy) -> object:
    if by == "size":
        return message.type, message.input_bytes
    return (message.type, message.group, message.group_size) if by == "group" else message.type


def _row(
    calls: CollectiveCalls, matches: Matches, sizes: _Sizes, own: Ints, exposed: int, divisor: int
) -> CollectiveRow:
    indexes, counts = np.unique(calls.message[own], return_counts=True)
    messages = [calls.messages[index] for index in indexes.tolist()]
    size, group, group_size = (
        values.pop() if len(values) == 1 else None
        for values in (
            {getattr(message, field) for message in messages}
            for field in ("input_bytes", "group", "group_size")
        )
    )
    parts = [
        message.input_bytes * count
        for message, count in zip(messages, counts.tolist(), strict=True)
        if message.input_bytes is not None
    ]
    whole, matched = own[~calls.is_split[own]], own[matches.match[own] != NONE]
    transfer, waiting = matches.transfer_ns[matches.match[matched]], matches.waiting_ns[matched]
    awaited = sum_by(calls.place[matches.last[matches.match[matched]]], waiting, len(calls.places))
    last_rank, last_device = calls.places[awaited.argmax()] if awaited.any() else (None, None)

    def total(values: Ints) -> float | None:
        return _divided(int(values.sum()), divisor) if len(values) else None

    return CollectiveRow(
        name=messages[0].type,
        message_bytes=size,
        group=group or None,
        group_size=group_size,
        calls=_divided(len(own), divisor),
        bytes=_divided(sum(parts), divisor) if len(parts) == len(messages) else None,
        total_ns=total(calls.duration[own]) or 0,
        device_ns=total(calls.duration[own[~calls.on_host[own]]]),
        host_ns=total(calls.duration[own[calls.on_host[own]]]),
        exposed_ns=_divided(exposed, divisor),
        algorithm_bytes_per_s=_rate(sizes.algorithm[calls.message[whole]], calls.duration[whole]),
        bus_bytes_per_s=_rate(sizes.bus[calls.message[whole]], calls.duration[whole]),
        matched_calls=_divided(len(matched), divisor),
        waiting_ns=total(waiting),
        transfer_ns=total(transfer),
        transfer_bus_bytes_per_s=_rate(sizes.bus[calls.message[matched]], transfer),
        last_rank=last_rank,
        last_device=last_device,
    )


def _rate(sizes: NDArray[np.float64], times: Ints) -> float | None:
    """Over the calls whose size is known."""
    known = ~np.isnan(sizes)
    time = int(times[known].sum())
    return float(sizes[known].sum()) * 1e9 / time if time else None


def _divided(total: int, divisor: int) -> float:
    return total if divisor == 1 else total / divisor


def _exposed(trace: Trace, calls: CollectiveCalls, row: Ints, count: int) -> Ints:
    """For each row, the time in which one of its calls ran and its device did not compute."""
    events, exposed = trace.events, np.zeros(count, np.int64)
    member_row = look_up(row, calls.member_call)
    member_place = calls.place[calls.member_call]
    for place in np.unique(calls.place[row != NONE]).tolist():
        rank, device = calls.places[place]
        active = activities(trace, rank, None if device == HOST else device)
        alone = without(active["communication_ns"], active["device_compute_ns"])
        own = (member_row != NONE) & (member_place == place)
        start = events.start[calls.members[own]]
        group, start, end = union_by(
            member_row[own], start, start + events.duration[calls.members[own]]
        )
        exposed += sum_by(group, alone.covered(start, end), count)
    return exposed
