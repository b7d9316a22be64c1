"""The merged timeline as a Chrome trace, written in batches from the columns."""

import json
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from opclock.analysis.subset import Subset
from opclock.analysis.timeline.layout import lay_out
from opclock.columns.arrays import NONE, Ints, Mask, look_up, number_groups
from opclock.model.errors import QueryError
from opclock.model.events import Flag, Kind
from opclock.model.recording import Interner
from opclock.model.trace import Trace

_BATCH = 1 << 15
_ESTIMATES = {"start": Flag.ESTIMATED_START, "duration": Flag.ESTIMATED_DURATION}
# Times are written from whole numbers, as microseconds with three decimals.
_SLICE = ',\n{"ph":"X",%s,"ts":%d.%03d,"dur":%d.%03d,%s%s%s}}'
_FLOW = (
    ',\n{"ph":"s","cat":"launch","name":"launch","id":%d,%s,"ts":%d.%03d}'
    ',\n{"ph":"f","bp":"e","cat":"launch","name":"launch","id":%d,%s,"ts":%d.%03d}'
)


class _Tracks(NamedTuple):
    of_event: Ints
    ids: list[str]
    """Each track's ``pid`` and ``tid`` members."""
    metadata: list[dict[str, object]]


def chrome_trace(trace: Trace, subset: Subset) -> Iterator[str]:
    events = trace.events
    if not len(events):
        raise QueryError(
            "this run has no timestamps, so it has no timeline to export. "
            "Export its table with --format csv."
        )
    chosen = subset.events(trace)
    rows = np.flatnonzero(chosen)
    tracks = _tracks(trace, rows)
    zero = min(int(events.start.min()), 0)  # Viewers drop what starts before 0.
    # As text, because JSON readers round numbers as large as this.
    origin = {} if trace.origin_ns is None else {"origin_unix_ns": str(trace.origin_ns + zero)}
    yield f'{{"displayTimeUnit":"ns","otherData":{json.dumps({"writer": "opclock"} | origin)},'
    yield '"traceEvents":[\n' + ",\n".join(map(json.dumps, tracks.metadata))
    describe = lru_cache(_BATCH)(partial(_description, trace))
    for first in range(0, len(rows), _BATCH):
        batch = rows[first : first + _BATCH]
        yield _slices(trace, batch, tracks, zero, describe)
        yield _flows(trace, batch, chosen, tracks, zero)
    yield "\n]}\n"


def _tracks(trace: Trace, rows: Ints) -> _Tracks:
    """Assign events to tracks.

    Nested events share their lane's first track; events that overlap without nesting get extra
    tracks.
    """
    events, layout = trace.events, lay_out(trace, True)
    first_row = np.zeros(len(trace.lanes), np.int64)
    first_row[layout.lanes] = layout.first_row[:-1]
    place = np.full(len(trace.lanes), NONE)
    place[layout.lanes] = np.arange(len(layout.lanes))
    lane, slot = events.lane[rows], layout.slot[rows]
    row = np.searchsorted(layout.first_slot, slot, "right") - 1 - first_row[lane]
    extra = np.where((slot == NONE) | (row == _depths(events.parent, rows)), 0, row)
    track, first = number_groups(place[lane], lane, extra)

    processes: Interner[str] = Interner()
    ids, uses = [], [0] * len(trace.lanes)
    metadata: list[dict[str, object]] = []
    has_ranks = len(trace.ranks) > 1
    for tid, index in enumerate(lane[first].tolist(), start=1):
        track_lane = trace.lanes[index]
        process = f"rank {track_lane.rank} {track_lane.device}" if has_ranks else track_lane.device
        is_new = process not in processes
        # Perfetto takes a thread whose id is a process's id for that process's main thread.
        pid = len(first) + 1 + processes[process]
        if is_new:
            metadata += _named("process", process, pid, pid=pid)
        uses[index] += 1
        name = f"{track_lane.name} ({uses[index]})" if uses[index] > 1 else track_lane.name
        metadata += _named("thread", name, tid, pid=pid, tid=tid)
        ids.append(f'"pid":{pid},"tid":{tid}')
    of_event = np.full(len(events), NONE, np.int32)
    of_event[rows] = track
    return _Tracks(of_event, ids, metadata or _named("process", "No events", 1, pid=1))


def _named(what: str, name: str, position: int, **ids: int) -> list[dict[str, object]]:
    return [
        {"ph": "M", "name": f"{what}_name", **ids, "args": {"name": name or what}},
        {"ph": "M", "name": f"{what}_sort_index", **ids, "args": {"sort_index": position}},
    ]


def _depths(parent: Ints, rows: Ints) -> Ints:
    depth = np.zeros(len(rows), np.int32)
    climbing, above = np.arange(len(rows)), parent[rows]
    while len(climbing):
        climbing, above = climbing[above != NONE], parent[above[above != NONE]]
        depth[climbing] += 1
    return depth


def _slices(
    trace: Trace, rows: Ints, tracks: _Tracks, zero: int, describe: Callable[..., str]
) -> str:
    events = trace.events
    described = [
        getattr(events, field)[rows] for field in ("name", "kind", "op", "flags", "shape", "detail")
    ]
    alike, first = number_groups(*described)
    descriptions = list(map(describe, *(column[first].tolist() for column in described)))
    steps = [f',"step":{step.number}' for step in trace.steps] + [""]
    sizes = events.value[rows]
    columns = (
        map(tracks.ids.__getitem__, tracks.of_event[rows].tolist()),
        *_microseconds(events.start[rows] - zero),
        *_microseconds(events.duration[rows]),
        map(descriptions.__getitem__, alike.tolist()),
        map(steps.__getitem__, events.step[rows].tolist()),
        ("" if size == NONE else f',"bytes":{size}' for size in sizes.tolist()),
    )
    return "".join(map(_SLICE.__mod__, zip(*columns, strict=True)))


def _description(
    trace: Trace, name: int, kind: int, op: int, flags: int, shape: int, detail: int
) -> str:
    """Return the JSON members that alike events share, with ``args`` left open."""
    estimated = " and ".join(what for what, bit in _ESTIMATES.items() if flags & bit)
    args = {
        "kind": Kind(kind).name.lower(),
        "operator": "" if op == NONE else trace.operator_keys[op],
        "type": "" if op == NONE else trace.operators[op].type,
        "shape": trace.strings[shape],
        "detail": trace.strings[detail],
        "estimated": estimated,
    }
    members = {
        "name": ("~" if estimated else "") + trace.strings[name],
        "cat": f"opclock.{args['kind']}",
        "args": {key: value for key, value in args.items() if value},
    }
    return json.dumps(members, separators=(",", ":"))[1:-2]


def _flows(trace: Trace, rows: Ints, chosen: Mask, tracks: _Tracks, zero: int) -> str:
    """Write flow arrows from each host event to the work or execution that it started."""
    events = trace.events
    cause = events.cause[rows]
    # An arrow cannot point back in time, as it would where two clocks are slightly apart.
    drawn = (look_up(events.kind, cause, Kind.EXECUTION) != Kind.EXECUTION) & chosen[cause]
    drawn &= events.start[cause] <= events.start[rows]
    columns = [
        column
        for end in (cause[drawn], rows[drawn])
        for column in (
            (rows[drawn] + 1).tolist(),
            [tracks.ids[track] for track in tracks.of_event[end].tolist()],
            *_microseconds(events.start[end] - zero),
        )
    ]
    return "".join(map(_FLOW.__mod__, zip(*columns, strict=True)))


def _microseconds(nanoseconds: Ints) -> tuple[list[int], list[int]]:
    return (nanoseconds // 1000).tolist(), (nanoseconds % 1000).tolist()
