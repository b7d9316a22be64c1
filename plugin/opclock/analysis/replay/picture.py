"""One step as it was measured and as it is predicted, at the width of a screen."""

import numpy as np
from msgspec import Struct

from opclock.analysis.ledger.accounts import ACTIVITIES
from opclock.analysis.ledger.host_communication import host_collectives
from opclock.analysis.ledger.threads import Pieces
from opclock.analysis.replay.limits import pieces_in
from opclock.analysis.replay.prediction import Periods, Prediction
from opclock.analysis.replay.schedule import times_of_points, unchanged
from opclock.analysis.subset import Subset
from opclock.columns.arrays import NONE, Ints, Mask, look_up, run_starts, sum_by
from opclock.model.events import Kind
from opclock.model.trace import Trace

COLUMNS = 1000
_MOST_LANES = 6
_LEAST_SHARE = 0.005
_ACTIVITY = {kind: name for name, kinds in ACTIVITIES.items() for kind in kinds}


class Bar(Struct):
    first: int
    count: int
    """In columns. Each column shows what ran at its middle."""
    activity: str
    name: str
    changed: bool


class PictureLane(Struct):
    name: str
    device: str
    measured: list[Bar]
    predicted: list[Bar]


class Picture(Struct):
    step: int | None
    """Its number. None: the first recorded window."""
    rank: int
    measured_ns: int
    predicted_ns: int
    columns: int
    """They cover the longer of the two."""
    lanes: list[PictureLane]
    hidden_lanes: int


def picture_of(trace: Trace, prediction: Prediction, subset: Subset) -> Picture:
    """Of the steps that the subset covers on its first rank, the one of median length."""
    rank = subset.ranks(trace)[0]
    schedules = unchanged(trace), prediction.schedule
    periods = [Periods.of(trace, schedule) for schedule in schedules]
    steps = [
        i for i, held in enumerate(subset.holds(trace)) if held and trace.steps[i].rank == rank
    ]
    if steps:
        index = sorted(steps, key=lambda i: trace.steps[i].time_ns)[(len(steps) - 1) // 2]
        number, spans = trace.steps[index].number, [side.steps[index] for side in periods]
    else:
        index = next((i for i, window in enumerate(trace.windows) if window.rank == rank), 0)
        number, spans = None, [side.windows[index] for side in periods]
    lengths = [int(end - start) for start, end in spans]
    offsets = ((np.arange(COLUMNS) + 0.5) * max(lengths) / COLUMNS).astype(np.int64)

    sides, busy = [], np.zeros(len(trace.lanes), np.int64)
    for schedule, (start, end) in zip(schedules, spans, strict=True):
        points, pieces = pieces_in(trace, schedule, times_of_points(trace, schedule), rank)
        shown = (pieces.start < end) & (pieces.end > start)
        pieces = Pieces(*(column[shown] for column in pieces))
        busy += sum_by(trace.events.lane[pieces.event], pieces.end - pieces.start, len(busy))
        sides.append(
            (pieces, prediction.changed[points[shown]], start + offsets[offsets < end - start])
        )
    notable = np.flatnonzero(busy > _LEAST_SHARE * sum(lengths))
    chosen = np.sort(notable[np.argsort(-busy[notable], kind="stable")[:_MOST_LANES]])
    lanes = [
        PictureLane(
            trace.lanes[lane].name,
            trace.lanes[lane].device,
            *(_bars(trace, lane, *side) for side in sides),
        )
        for lane in chosen.tolist()
    ]
    return Picture(
        number, rank, lengths[0], lengths[1], COLUMNS, lanes, int((busy > 0).sum()) - len(lanes)
    )


def _bars(trace: Trace, lane: int, pieces: Pieces, changed: Mask, times: Ints) -> list[Bar]:
    events = trace.events
    rows = np.flatnonzero(events.lane[pieces.event] == lane)
    if not len(rows) or not len(times):
        return []
    rows = rows[np.argsort(pieces.start[rows], kind="stable")]
    row = look_up(rows, np.searchsorted(pieces.start[rows], times, "right") - 1)
    row[pieces.end[row] <= times] = NONE
    event, kind = look_up(pieces.event, row), look_up(pieces.kind, row, 0)
    kind[look_up(host_collectives(trace), event, False)] = Kind.COLLECTIVE
    op = look_up(events.op, look_up(events.call, event))
    first = np.flatnonzero(run_starts(op, kind, changed[row].view(np.uint8)))
    return [
        Bar(
            int(column),
            int(count),
            _ACTIVITY[Kind(kind[column])],
            trace.strings[events.name[event[column]]]
            if op[column] == NONE
            else trace.operators[op[column]].name,
            bool(changed[row[column]]),
        )
        for column, count in zip(first, np.diff(first, append=len(times)), strict=True)
        if row[column] != NONE
    ]
