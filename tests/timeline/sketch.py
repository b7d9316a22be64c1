"""Small traces for the timeline's tests."""

import numpy as np
from hypothesis import strategies as st

from opclock.link.nesting import sort_and_nest
from opclock.model.events import Events, Kind
from opclock.model.operators import Lane
from opclock.model.trace import Trace

THREAD_AND_STREAM = [Lane("thread"), Lane("stream", "GPU:0", nests=False)]

events = st.lists(
    st.tuples(
        st.integers(0, 1),
        st.integers(0, 200),
        st.integers(0, 6) | st.integers(0, 120),
        st.sampled_from([Kind.OPERATOR, Kind.LAUNCH, Kind.BOOKKEEPING]),
    ),
    min_size=1,
    max_size=60,
)


def sketch(rows, lanes=THREAD_AND_STREAM, **columns):
    """From (lane, start, duration, kind). The n-th is named ``e<n>``."""
    lane, start, duration, kind = np.array(rows, np.int64).T
    given = {"lane": lane, "start": start, "duration": duration, "kind": kind, **columns}
    names = ["", *(f"e{index}" for index in range(len(rows)))]
    trace = Trace(Events.of(len(rows), name=np.arange(1, len(names)), **given), names, lanes, [])
    sort_and_nest(trace)
    return trace


def event_named(trace, name):
    return trace.events.name.tolist().index(trace.strings.index(name))
