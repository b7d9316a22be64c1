"""What was recorded about an event."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from opclock.analysis.kernels.launches import short_kernel_names
from opclock.analysis.source.stacks import calling_stacks, users_part
from opclock.analysis.timeline.navigation import operators_of
from opclock.columns.arrays import NONE, Ints
from opclock.model.arguments import Arguments, Key, Value
from opclock.model.events import Flag, Kind
from opclock.model.trace import Trace
from opclock.model.units import format_size

_MOST_CALLERS = 5
_FRAME = -1
_NO_DELAY = np.iinfo(np.int64).min
"""Not NONE, since unaligned clocks can make a delay negative."""


class ShownArgument(Struct, frozen=True):
    name: str
    title: str
    text: str


class EventFacts(Struct):
    name: str
    kind: str
    lane: str
    device: str
    rank: int
    step: int | None
    start_ns: int
    duration_ns: int
    estimated_start: bool
    estimated_duration: bool
    bytes: int | None
    host_memory: str | None
    shape: str
    detail: str
    cause: str | None
    """The name of the launch or execution that it comes from."""
    delay_ns: int | None
    """From the start of its cause to its own, where both were measured."""
    arguments: tuple[ShownArgument, ...]
    called_from: tuple[str, ...] = ()
    """The user's innermost frames around it."""
    short_name: str | None = None
    """Of a kernel, as in the kernel table."""
    cause_event: int = NONE
    cause_key: str = ""
    """The key of the operator that its cause selects."""


class Fact(NamedTuple):
    """One field of ``EventFacts``, for many events."""

    keys: Ints
    """For each event. Those with equal keys have equal values."""
    value_of: Callable[[int], Any]
    """From a key."""


def kind_name(trace: Trace, event: int) -> str:
    return _kind_text(int(_kinds(trace, np.array([event]))[0]))


def event_facts(trace: Trace, event: int) -> EventFacts:
    facts = facts_of_events(trace, np.array([event]))
    return EventFacts(**{name: value_of(int(keys[0])) for name, (keys, value_of) in facts.items()})


def facts_of_events(trace: Trace, rows: Ints) -> dict[str, Fact]:
    events, lanes, text = trace.events, trace.lanes, trace.strings.__getitem__
    name, lane, flags = events.name[rows], events.lane[rows], events.flags[rows]
    start, cause = events.start[rows], events.cause[rows]
    has_cause = cause != NONE
    is_measured = has_cause & ((flags | events.flags[cause]) & Flag.ESTIMATED_START == 0)
    delay = np.where(is_measured, start - events.start[cause], _NO_DELAY)
    cause_op = np.where(has_cause, operators_of(trace, cause), NONE)
    return {
        "name": Fact(name, text),
        "kind": Fact(_kinds(trace, rows), _kind_text),
        "lane": Fact(lane, lambda key: lanes[key].name),
        "device": Fact(lane, lambda key: lanes[key].device),
        "rank": Fact(lane, lambda key: lanes[key].rank),
        "step": Fact(events.step[rows], or_else(None, lambda key: trace.steps[key].number)),
        "start_ns": Fact(start, int),
        "duration_ns": Fact(events.duration[rows], int),
        "estimated_start": Fact(flags & Flag.ESTIMATED_START, bool),
        "estimated_duration": Fact(flags & Flag.ESTIMATED_DURATION, bool),
        "bytes": Fact(events.value[rows], or_else(None, int)),
        "host_memory": Fact(flags, _host_memory),
        "shape": Fact(events.shape[rows], text),
        "detail": Fact(events.detail[rows], text),
        "cause": Fact(np.where(has_cause, events.name[cause], NONE), or_else(None, text)),
        "delay_ns": Fact(delay, lambda key: None if key == _NO_DELAY else key),
        "arguments": Fact(events.arguments[rows], lambda key: _shown(trace.arguments[key])),
        "called_from": Fact(
            calling_stacks(trace, rows),
            or_else((), lambda key: tuple(users_part(trace, key)[:_MOST_CALLERS])),
        ),
        "short_name": Fact(name, lambda key: short_kernel_names(trace).get(text(key))),
        "cause_event": Fact(cause, int),
        "cause_key": Fact(cause_op, or_else("", trace.operator_keys.__getitem__)),
    }


def or_else(missing: object, value_of: Callable[[int], object]) -> Callable[[int], object]:
    """Extend a function of keys to NONE."""
    return lambda key: missing if key == NONE else value_of(key)


def _kinds(trace: Trace, rows: Ints) -> Ints:
    kind = trace.events.kind[rows].astype(np.int16)
    is_frame = (kind == Kind.BOOKKEEPING) & (trace.events.flags[rows] & Flag.FRAME != 0)
    return np.where(is_frame, _FRAME, kind)


def _kind_text(kind: int) -> str:
    return "frame" if kind == _FRAME else Kind(kind).name.lower()


def _host_memory(flags: int) -> str | None:
    return next((flag.name.lower() for flag in (Flag.PINNED, Flag.PAGEABLE) if flags & flag), None)


def _shown(arguments: Arguments) -> tuple[ShownArgument, ...]:
    return tuple(
        ShownArgument(name, key.title, _argument_text(name, key, value))
        for name, key, value in arguments.shown()
    )


def _argument_text(name: str, key: Key, value: Any) -> str:
    if key.unit == "bytes":
        return format_size(value)
    if key.unit == "share":
        return f"{value:.0%}"
    if name == "attributes":
        return ", ".join(f"{attribute}={_value_text(held)}" for attribute, held in value)
    if isinstance(value, tuple):
        return (" × " if name in ("grid", "block") else ", ").join(map(_value_text, value))
    return f"{value:,}" if isinstance(value, int) else str(value)


def _value_text(value: Value) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_value_text, value))})"
    return "–" if value is None else str(value)
