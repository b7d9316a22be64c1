"""Batches of events come out as they went in."""

import numpy as np

from opclock.columns.arrays import NONE
from opclock.model.events import Kind, is_constant
from opclock.model.recording import Recording


def test_columns_grow_and_stay_constant_for_as_long_as_they_can():
    recording = Recording("file", "format")
    recording.extend(np.array([1, 2]), duration=5, lane=np.array([0, 1]))
    recording.extend(np.array([], np.int64), duration=6)
    recording.extend(np.array([3]), duration=5, value=np.array([2**40]))
    assert recording.event_count == 3
    assert is_constant(recording.events.duration)

    handed_out = recording.events.start
    recording.events.kind = np.full(3, Kind.WAIT, np.uint8)
    recording.add(2, 4, 7, Kind.KERNEL, "late")
    events = recording.events
    assert (events.start.tolist(), handed_out.tolist()) == ([1, 2, 3, 4], [1, 2, 3])
    assert events.duration.tolist() == [5, 5, 5, 7]
    assert events.lane.tolist() == [0, 1, 0, 2]
    assert events.value.tolist() == [NONE, NONE, 2**40, NONE]
    assert events.kind.tolist() == [Kind.WAIT] * 3 + [Kind.KERNEL]
    assert is_constant(events.sequence)
