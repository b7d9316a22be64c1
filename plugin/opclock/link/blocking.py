"""Infers what each synchronisation waited for, and which other calls the device blocked.

The result is ``HOST_WAIT`` edges, marked as inferred. A blocked call keeps its kind, since only
part of it is a wait: ``analysis.ledger.blocked`` gives that part.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from opclock.columns.arrays import LONG_AGO, NONE, Ints, Mask, look_up, number_groups, occurs
from opclock.columns.hierarchy import nearest_above
from opclock.model.dependencies import DependencyKind
from opclock.model.events import COPIES, KERNELS, Events, Flag, Kind
from opclock.model.launches import launch_of, named
from opclock.model.operators import HOST
from opclock.model.trace import Trace

_SLOW_CALL_NS = 50_000
"""A runtime call that nothing blocks returns sooner than this."""
_WAKE_UP_NS = 50_000
"""A blocked call returns within this time of the work that it waited for."""
_CLOCK_ERROR_NS = 10_000
_FULL_QUEUE = 256
"""Launches that are pending on one stream. CUDA blocks at about a thousand small ones."""

_WHOLE_DEVICE = re.compile(r"(Device|Ctx|Thread)Synchronize")
_EVENT = re.compile(r"Event")
_FREES = re.compile(r"^(cuda|cu|hip)(Mem|Host)?Free(Host|Array)?(_v\d)?$")
_SYNCHRONOUS_COPY = re.compile(r"^(cuda|cu|hip)Memcpy(?!.*Async)")


class _Stream(NamedTuple):
    """The work of one device lane, in the order in which it ran."""

    work: Ints
    launch: Ints
    launched_at: Ints
    ended_at: Ints
    """When this work, and all before it, had ended."""


def link_host_waits(trace: Trace) -> None:
    events = trace.events
    is_call = events.of_kind(Kind.LAUNCH, Kind.RUNTIME, Kind.WAIT) & (events.op == NONE)
    if not is_call.any():
        return
    # Of nested runtime calls, the innermost is the one that waits.
    is_call &= ~occurs(nearest_above(events.parent, is_call)[is_call], len(events))
    known = trace.dependencies
    is_call[known.target[known.kind == DependencyKind.HOST_WAIT]] = False
    calls = np.flatnonzero(is_call & ~events.flagged(Flag.OFFLOAD))
    for rank in trace.ranks:
        own = calls[trace.rank_of(calls) == rank]
        if len(own) and (streams := list(_streams(trace, rank))):
            is_sync = events.kind[own] == Kind.WAIT
            copies = list(_synchronous_copies(trace, streams, own[~is_sync]))
            copying = occurs(np.concatenate([call for _, call in copies]), len(events))
            others = own[~is_sync & ~copying[own] & (events.duration[own] > _SLOW_CALL_NS)]
            for source, target in (
                *_synchronisations(trace, streams, own[is_sync]),
                *copies,
                *_blocked_calls(trace, streams, others),
            ):
                known.add(source, target, DependencyKind.HOST_WAIT, inferred=True)


def _streams(trace: Trace, rank: int) -> Iterator[_Stream]:
    events = trace.events
    is_work = events.of_kind(*KERNELS, *COPIES)
    bounds = trace.lane_bounds()
    for lane, first, stop in zip(trace.lanes, bounds, bounds[1:], strict=False):
        if lane.rank == rank and lane.device != HOST and is_work[first:stop].any():
            work = first + np.flatnonzero(is_work[first:stop])
            launch = launch_of(events, work)
            # Work with no recorded launch was launched no earlier than the work ahead of it.
            launched_at = np.maximum.accumulate(look_up(events.start, launch, LONG_AGO))
            yield _Stream(work, launch, launched_at, np.maximum.accumulate(_end(events, work)))


def _end(events: Events, rows: Ints) -> Ints:
    return np.where(rows == NONE, LONG_AGO, events.start[rows] + events.duration[rows])


def _later(events: Events, first: Ints, second: Ints) -> Ints:
    return np.where(_end(events, second) > _end(events, first), second, first)


def _progress(events: Events, stream: _Stream, calls: Ints) -> tuple[Ints, Mask]:
    """Of the work launched before each call: the last that had ended when the call returned, and
    whether that was all of it."""
    launched = np.searchsorted(stream.launched_at, events.start[calls])
    ended = np.searchsorted(stream.ended_at, _end(events, calls) + _CLOCK_ERROR_NS, "right")
    return look_up(stream.work, np.minimum(launched, ended) - 1), ended >= launched


def _synchronisations(
    trace: Trace, streams: list[_Stream], calls: Ints
) -> Iterator[tuple[Ints, Ints]]:
    """Work that had ended already gets an edge too: were it slower, the call would wait."""
    events = trace.events
    whole_device, on_event = (named(trace, calls, pattern) for pattern in (_WHOLE_DEVICE, _EVENT))
    last_ended = last_drained = np.full(len(calls), NONE)
    for stream in streams:
        work, drained = _progress(events, stream, calls)
        last_ended = _later(events, last_ended, work)
        last_drained = _later(events, last_drained, np.where(drained, work, NONE))
        # A thread that has waited for a stream's last work need not wait for it again.
        rows = np.flatnonzero(whole_device & drained)
        rows = rows[number_groups(work[rows], events.lane[calls[rows]])[1]]
        yield work[rows], calls[rows]
    # An event can be recorded anywhere in a stream, so only a real wait shows where it was.
    waited = np.where(_end(events, last_ended) > events.start[calls], last_ended, NONE)
    source = np.where(on_event | (last_drained == NONE), waited, last_drained)
    yield source[~whole_device], calls[~whole_device]


def _synchronous_copies(
    trace: Trace, streams: list[_Stream], calls: Ints
) -> Iterator[tuple[Ints, Ints]]:
    """Such a call waits for the work ahead of its copy, and then for the copy."""
    events = trace.events
    is_asked = occurs(calls, len(events))
    for stream in streams:
        places = np.flatnonzero(np.isin(events.kind[stream.work], (Kind.H2D, Kind.D2H, Kind.D2D)))
        places = places[look_up(is_asked, stream.launch[places], False)]
        copy, call = stream.work[places], stream.launch[places]
        returned = _end(events, call)
        blocks = (events.flags[copy] & Flag.PAGEABLE != 0) | named(trace, call, _SYNCHRONOUS_COPY)
        # A small copy to the device is staged, and its call returns before it starts.
        blocks &= events.start[copy] < returned
        yield look_up(stream.work, places - 1)[blocks], call[blocks]
        finished = blocks & (_end(events, copy) <= returned + _CLOCK_ERROR_NS)
        yield np.where(finished, copy, NONE), call


def _blocked_calls(
    trace: Trace, streams: list[_Stream], calls: Ints
) -> Iterator[tuple[Ints, Ints]]:
    """Slow calls that returned once a stream had drained, or once a full queue had room."""
    events = trace.events
    start, returned = events.start[calls], _end(events, calls)
    source = np.full(len(calls), NONE)
    frees = named(trace, calls, _FREES)
    for stream in streams:
        # In a compiled program, it is not known which kernels were launched before a call.
        if (stream.launch != events.cause[stream.work]).any():
            continue
        work, drained = _progress(events, stream, calls)
        launches_here = occurs(stream.launch, len(events))[calls]
        drained &= launches_here | (events.kind[calls] != Kind.LAUNCH)
        pending = np.searchsorted(stream.launched_at, start) - np.maximum(
            np.searchsorted(stream.ended_at, start),
            np.searchsorted(stream.launched_at, LONG_AGO, "right"),
        )
        full = (pending >= _FULL_QUEUE) & launches_here
        ended = _end(events, work)
        released = (returned - ended <= _WAKE_UP_NS) & (ended - start > returned - ended)
        # A free is known to wait for the device, and has work of its own to do afterwards.
        blocked = (ended > start) & ((drained & (released | frees)) | (full & released))
        source = _later(events, source, np.where(blocked, work, NONE))
    yield source, calls
