"""What was recorded about one event."""

from functools import lru_cache
from typing import Any

from msgspec import Struct

from opclock.analysis.kernels.launches import short_kernel_names
from opclock.analysis.source.stacks import called_from
from opclock.analysis.timeline.navigation import operator_of
from opclock.columns.arrays import NONE
from opclock.model.arguments import Arguments, Key, Value
from opclock.model.events import Flag, Kind
from opclock.model.trace import Trace
from opclock.model.units import format_size

_MOST_CALLERS = 5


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


def kind_name(trace: Trace, event: int) -> str:
    kind = Kind(int(trace.events.kind[event]))
    is_frame = kind == Kind.BOOKKEEPING and trace.events.flags[event] & Flag.FRAME
    return "frame" if is_frame else kind.name.lower()


def event_facts(trace: Trace, event: int) -> EventFacts:
    events = trace.events
    lane = trace.lanes[events.lane[event]]
    flags, value = int(events.flags[event]), int(events.value[event])
    step, cause = int(events.step[event]), int(events.cause[event])
    measured = cause != NONE and not (flags | int(events.flags[cause])) & Flag.ESTIMATED_START
    memory = [flag.name.lower() for flag in (Flag.PINNED, Flag.PAGEABLE) if flags & flag]
    name = trace.strings[events.name[event]]
    cause_operator = NONE if cause == NONE else operator_of(trace, cause)
    return EventFacts(
        name=name,
        kind=kind_name(trace, event),
        lane=lane.name,
        device=lane.device,
        rank=lane.rank,
        step=None if step == NONE else trace.steps[step].number,
        start_ns=int(events.start[event]),
        duration_ns=int(events.duration[event]),
        estimated_start=bool(flags & Flag.ESTIMATED_START),
        estimated_duration=bool(flags & Flag.ESTIMATED_DURATION),
        bytes=None if value == NONE else value,
        host_memory=memory[0] if memory else None,
        shape=trace.strings[events.shape[event]],
        detail=trace.strings[events.detail[event]],
        cause=None if cause == NONE else trace.strings[events.name[cause]],
        delay_ns=int(events.start[event] - events.start[cause]) if measured else None,
        arguments=_shown(trace.arguments_of(event)),
        called_from=tuple(called_from(trace, event)[:_MOST_CALLERS]),
        short_name=short_kernel_names(trace).get(name),
        cause_event=cause,
        cause_key="" if cause_operator == NONE else trace.operator_keys[cause_operator],
    )


@lru_cache(maxsize=4096)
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
