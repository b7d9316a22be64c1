"""Look-ups on the host calls that start device work."""

import re

import numpy as np

from opclock.columns.arrays import Ints, Mask, look_up, occurs
from opclock.model.events import Events, Kind
from opclock.model.trace import Trace


def launch_of(events: Events, work: Ints) -> Ints:
    """The host call that launched each piece of work, or that ran its execution; else NONE."""
    cause = events.cause[work]
    return np.where(look_up(events.kind, cause, 0) == Kind.EXECUTION, events.cause[cause], cause)


def named(trace: Trace, rows: Ints, pattern: re.Pattern[str]) -> Mask:
    """Mark those of these events whose name holds the pattern."""
    name_of = trace.events.name[rows]
    matches = occurs(name_of, len(trace.strings))
    names = np.flatnonzero(matches)
    matches[names] = [bool(pattern.search(trace.strings[name])) for name in names.tolist()]
    return matches[name_of]
