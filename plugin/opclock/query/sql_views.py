"""The views that SQL is asked over: their columns, and the tables that DuckDB reads them from.

Tables wrap the run's own arrays. Names and arguments are small tables that the views join to.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from opclock.analysis.efficiency.counts import call_counts, has_tensors
from opclock.analysis.operators.calls import operator_calls
from opclock.columns.arrays import NONE, look_up
from opclock.model.counters import BEFORE, NEVER
from opclock.model.dependencies import DependencyKind
from opclock.model.events import COLUMNS, COPIES, KERNELS, Flag, Kind, is_constant
from opclock.model.launches import launch_of
from opclock.model.trace import Trace


class Field(NamedTuple):
    name: str
    type: str
    sql: str
    description: str


class SqlView(NamedTuple):
    fields: Sequence[Field]
    source: str
    """What follows ``from``. A name that begins with an underscore is one of ``TABLES``."""


def _number(name: str, column: str, description: str) -> Field:
    return Field(name, "bigint", f"nullif({column}, {NONE})", description)


def _text(name: str, column: str, description: str) -> Field:
    return Field(name, "varchar", f"nullif({column}, '')", description)


def _flag(name: str, flags: int, description: str) -> Field:
    return Field(name, "boolean", f"e.flags & {int(flags)} != 0", description)


def _events_of(kinds: Sequence[Kind]) -> str:
    return f"{_EVENTS} where e.kind in ({', '.join(str(int(kind)) for kind in kinds)})"


_EVENTS = """_events e join _lanes l on l.id = e.lane join _strings n on n.id = e.name
    join _strings shape on shape.id = e.shape join _arguments a on a.id = e.arguments
    left join _operators o on o.id = e.op left join _steps s on s.id = e.step"""
_KIND = f"{[kind.name.lower() for kind in Kind]}[e.kind + 1]"
_START = Field("start_ns", "bigint", "e.start", "From the run's origin")
_STEP = _number("step", "s.number", "The number of the step that it counts under")
_OPERATOR = (
    _text("type", "o.type", "Its operator's type"),
    _text("operator_kind", "o.kind", "Its operator's kind, such as matmul"),
    _text("scope", "o.scope", "Its operator's layer"),
    _text("phase", "o.phase", "forward, backward, optimizer, input or other"),
)
_EVENT = (
    _number("id", "e.id", "The event's number, which other columns point to"),
    Field("name", "varchar", "n.text", "As recorded"),
    Field("kind", "varchar", _KIND, "Such as operator, launch, wait, kernel, collective, h2d"),
    _START,
    Field("duration_ns", "bigint", "e.duration", "With all that it encloses"),
    _number("rank", "l.rank", "0 in a run of one process"),
    _text("device", "l.device", "Such as CPU or GPU:0"),
    _text("lane", "l.name", "Its thread or stream"),
    _STEP,
    _text("operator", "o.key", "The operator that it is a call of, or counts under"),
    *_OPERATOR,
    _number("call", "e.call", "The id, in operators, of the call that it counts under"),
    _flag("estimated", Flag.ESTIMATED_START | Flag.ESTIMATED_DURATION, "A time is an estimate"),
)
_BYTES = _number("bytes", "e.value", "Moved by a copy, or allocated for an operator or kernel")
_SHAPE = _text("shape", "shape.text", "Of the inputs")
_LAUNCH = _number("launch", "e.launch", "The id of the host call that started it")
_ARGUMENTS = (
    Field("grid", "bigint[]", "a.grid", "Blocks along each axis"),
    Field("block", "bigint[]", "a.block", "Threads along each axis"),
    _number("registers", "a.registers", "Per thread"),
    _number("shared_memory_bytes", "a.shared_memory_bytes", "Per block"),
    Field("occupancy", "double", "a.occupancy", "As the tracer estimates it, from 0 to 1"),
    _text("collective", "a.collective", "Its name as recorded, such as allreduce"),
    _number("message_bytes", "a.message_bytes", "Of a collective's input"),
    _number("group_size", "a.group_size", "The ranks in a collective's group"),
)
_CALL_TIMES = {
    "host_ns": "On the host, with the calls inside it",
    "host_self_ns": "On the host, without the calls inside it and without waits",
    "device_ns": "The sum of its own kernels",
    "device_busy_ns": "During which at least one of its own kernels ran",
    "copy_ns": "The sum of its own copies",
    "total_ns": "As in the operator table",
}

SQL_VIEWS = {
    "events": SqlView(
        (
            *_EVENT,
            _number("parent", "e.parent", "The id of the event around it on its lane"),
            _number("cause", "e.cause", "The id of its launch, or of its program's execution"),
            _BYTES,
            _SHAPE,
            *_ARGUMENTS,
        ),
        _EVENTS,
    ),
    "kernels": SqlView((*_EVENT, _LAUNCH, *_ARGUMENTS), _events_of(KERNELS)),
    "copies": SqlView(
        (
            *_EVENT,
            _LAUNCH,
            _BYTES,
            Field(
                "host_memory",
                "varchar",
                f"case when e.flags & {int(Flag.PINNED)} != 0 then 'pinned' "
                f"when e.flags & {int(Flag.PAGEABLE)} != 0 then 'pageable' end",
                "pinned or pageable",
            ),
        ),
        _events_of(COPIES),
    ),
    "operators": SqlView(
        (
            _number("id", "c.event", "Its host event, or else its first work on a device"),
            Field("name", "varchar", "o.key", "A row is one call of this operator"),
            *_OPERATOR,
            _START,
            Field("duration_ns", "bigint", "e.duration", "Of the event that id names"),
            _number("calls", "c.count", "1, except in a report without timestamps"),
            _number("rank", "c.rank", "0 in a run of one process"),
            _text("device", "d.text", "Where its kernels ran, or else where it was placed"),
            _STEP,
            _number("parent", "c.parent", "The id of the call that it is nested in"),
            _SHAPE,
            *(_number(name, f"c.{name}", text) for name, text in _CALL_TIMES.items()),
            Field(
                "flops", "double", "nullif(c.flops, 'nan')", "Only on the call that did the work"
            ),
            Field("bytes_accessed", "double", "nullif(c.moved, 'nan')", "The least traffic"),
            Field("estimated", "boolean", "c.estimated", "A time is an estimate"),
        ),
        """_calls c join _operators o on o.id = c.op join _call_devices d on d.id = c.device
        join _call_shapes shape on shape.id = c.shape left join _steps s on s.id = c.step
        left join _events e on e.id = c.event""",
    ),
    "steps": SqlView(
        (
            _number("step", "s.number", "Its number"),
            _number("rank", "s.rank", "0 in a run of one process"),
            Field("start_ns", "bigint", "s.start", "When the step before it finished"),
            Field("duration_ns", "bigint", "s.duration", "From then until it finished"),
            Field("step_time_ns", "double", "s.time", "Of one training step, as in the overview"),
            _number("training_steps", "s.count", "How many its mark covers"),
            Field("inferred", "boolean", "s.inferred", "It was found by repetition, not marked"),
        ),
        "_steps s",
    ),
    "allocations": SqlView(
        (
            _text("name", "n.text", "Of the event that was running when it was allocated"),
            _number("event", "m.event", "That event's id"),
            _text("operator", "o.key", "That event's operator"),
            _number("bytes", "m.size", "Of the block"),
            Field("start_ns", "bigint", "m.allocated", "Null if it was before the recording"),
            Field("end_ns", "bigint", "m.freed", "Null if no free was recorded"),
            Field("duration_ns", "bigint", "m.freed - m.allocated", "How long it lived"),
            _number("rank", "m.rank", "0 in a run of one process"),
            _text("device", "m.device", "Whose memory it is"),
            _STEP,
        ),
        """_allocations m left join _events e on e.id = m.event
        left join _strings n on n.id = e.name left join _operators o on o.id = e.op
        left join _steps s on s.id = e.step""",
    ),
    "dependencies": SqlView(
        (
            _number("source", "d.source", "The id of the event that had to end"),
            _number("target", "d.target", "The id of the event that waited for it"),
            Field(
                "kind",
                "varchar",
                f"{[kind.name.lower() for kind in DependencyKind]}[d.kind + 1]",
                "stream_wait, host_wait or data",
            ),
            Field("inferred", "boolean", "d.inferred", "False where the trace recorded it"),
            _number("rank", "l.rank", "The target's"),
            _STEP,
        ),
        """_dependencies d join _events e on e.id = d.target join _lanes l on l.id = e.lane
        left join _steps s on s.id = e.step""",
    ),
}

Table = dict[str, Any]
"""By name: a numpy array, which may be masked, or else (Arrow's name of a type, values)."""


def _events(trace: Trace) -> Table:
    events = trace.events
    rows = np.arange(len(events), dtype=np.int32)
    columns = {name: getattr(events, name) for name in COLUMNS}
    # Only for compiled programs does a launch differ from the cause.
    is_direct = is_constant(events.cause) or not (events.kind == Kind.EXECUTION).any()
    return columns | {"id": rows, "launch": events.cause if is_direct else launch_of(events, rows)}


def _listed(entries: Sequence[Any], **types: str) -> Table:
    """A row for each entry, with these of its attributes."""
    columns = {
        name: (of, [getattr(entry, name) for entry in entries]) for name, of in types.items()
    }
    return {"id": np.arange(len(entries), dtype=np.int32), **columns}


def _texts(texts: Sequence[str]) -> Table:
    return _listed(texts) | {"text": ("string", texts)}


def _operators(trace: Trace) -> Table:
    table = _listed(trace.operators, type="string", kind="string", scope="string", phase="string")
    return table | {"key": ("string", trace.operator_keys)}


def _arguments(trace: Trace) -> Table:
    sets = trace.arguments
    counts = dict.fromkeys(
        ("registers", "shared_memory_bytes", "message_bytes", "group_size"), "int64"
    )
    return _listed(sets, occupancy="double", collective="string", **counts) | {
        name: ("list", [getattr(found, name) or None for found in sets])
        for name in ("grid", "block")
    }


def _steps(trace: Trace) -> Table:
    steps, is_timed = trace.steps, len(trace.events) > 0
    start, end = np.array([step.period for step in steps], np.int64).reshape(-1, 2).T
    times = {"start": start, "duration": end - start}
    times["time"] = np.array([step.time_ns for step in steps], np.float64)
    table = _listed(steps, number="int64", rank="int64", count="int64", inferred="bool")
    return table | {name: np.ma.masked_array(time, not is_timed) for name, time in times.items()}


def _calls(trace: Trace) -> Table:
    calls = operator_calls(trace)
    names = ("event", "op", "step", "rank", "device", "shape", "count", "estimated", *_CALL_TIMES)
    flops, moved = np.full((2, len(calls)), np.nan)
    if has_tensors(trace):
        counts = call_counts(trace)
        flops[counts.call], moved[counts.call] = counts.flops, counts.bytes_accessed
    table = {name: getattr(calls, name) for name in names}
    return table | {"parent": look_up(calls.event, calls.outer), "flops": flops, "moved": moved}


def _allocations(trace: Trace) -> Table:
    def joined(name: str) -> Any:
        parts = (np.broadcast_to(getattr(part, name), len(part)) for part in trace.allocations)
        return np.concatenate([np.zeros(0, str if name == "device" else np.int64), *parts])

    return {name: joined(name) for name in ("size", "event", "rank", "device")} | {
        "allocated": np.ma.masked_equal(joined("allocated_at"), BEFORE),
        "freed": np.ma.masked_equal(joined("freed_at"), NEVER),
    }


TABLES: dict[str, Callable[[Trace], Table]] = {
    "_events": _events,
    "_strings": lambda trace: _texts(trace.strings),
    "_lanes": lambda trace: _listed(trace.lanes, name="string", device="string", rank="int64"),
    "_operators": _operators,
    "_arguments": _arguments,
    "_steps": _steps,
    "_calls": _calls,
    "_call_devices": lambda trace: _texts(operator_calls(trace).devices),
    "_call_shapes": lambda trace: _texts(operator_calls(trace).strings),
    "_allocations": _allocations,
    "_dependencies": lambda trace: vars(trace.dependencies),
}
