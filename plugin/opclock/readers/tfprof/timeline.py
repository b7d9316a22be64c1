"""tfprof's timeline of its scope and code views: a tree of totals, drawn end to end."""

import re

import numpy as np

from opclock.columns.arrays import NONE, latest_before, sum_by
from opclock.model.operators import Operator, ReportedTime
from opclock.model.recording import Recording
from opclock.readers.chrome.table import EventTable, EventType

_LEVEL = re.compile(r"Scope:(\d{1,6})")
_ROOT = "_TFProfRoot"


def is_roll_up(table: EventTable) -> bool:
    return any(_LEVEL.fullmatch(name) for name in table.processes.values())


def report_roll_up(table: EventTable, recording: Recording) -> Recording:
    """Report each node's own time: its total less its children's.

    The timeline's positions are not times, so it is read as a report.
    """

    def level_of(event_type: EventType) -> int:
        found = _LEVEL.fullmatch(table.processes.get(event_type.track.pid, ""))
        return int(found[1]) if found else NONE

    level = table.column(level_of)
    timed = np.flatnonzero(table.duration > 0)
    parent = latest_before(level[timed], table.start[timed], level[timed] - 1, table.start[timed])
    inner = parent != NONE
    in_children = sum_by(timed[parent[inner]], table.duration[timed[inner]], len(table))
    own = np.maximum(table.duration - in_children, 0)
    for row in np.flatnonzero((own > 0) | (in_children == 0)).tolist():
        name = table.types[table.type_index[row]].name
        operator = Operator("(not shown)", in_graph=False) if name == _ROOT else Operator(name)
        recording.reported.append(
            ReportedTime(recording.operators[operator], total_ns=int(own[row]))
        )
    recording.is_one_step = True
    return recording
