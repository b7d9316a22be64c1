"""From a wrapping cycle counter to nanoseconds."""

from typing import NamedTuple

import numpy as np

from opclock.columns.arrays import Ints
from opclock.model.errors import InputError
from opclock.model.recording import Recording

_MOST_DRIFT = 0.05
"""The largest believable drift from the stated clock rate.

No oscillator is this far off: beyond it, the stated rate or a sync point is wrong.
"""
_SHORTEST_BASELINE_NS = 1_000_000
"""The shortest time over which the clock rate is measured.

Over less than this, the error in reading two clocks outweighs their drift.
"""


class SyncPoint(NamedTuple):
    position: int
    """How many notifications came before it."""
    cycle: int
    unix_ns: int


def to_nanoseconds(
    recording: Recording, cycles: list[int], bits: int, clock_hz: float, syncs: list[SyncPoint]
) -> Ints:
    """Each notification's time. With sync points, the recording gets its Unix origin too."""
    syncs = sorted(syncs, key=lambda sync: sync.position)
    positions = [min(sync.position, len(cycles)) for sync in syncs]
    readings = np.insert(
        np.array(cycles, np.uint64), positions, np.array([sync.cycle for sync in syncs], np.uint64)
    )
    is_sync = np.zeros(len(readings), np.bool_)
    is_sync[np.array(positions, np.int64) + np.arange(len(syncs))] = True
    count = _unwrapped(recording, readings, bits)
    ns_per_cycle = 1e9 / clock_hz
    if syncs:
        recording.origin_ns = syncs[0].unix_ns
        sync_ns = np.array([sync.unix_ns - syncs[0].unix_ns for sync in syncs], np.float64)
        _add_hidden_wraps(recording, count, np.flatnonzero(is_sync), sync_ns / ns_per_cycle, bits)
        time = _fitted(recording, count[~is_sync], count[is_sync], sync_ns, ns_per_cycle)
    else:
        time = count * ns_per_cycle
    if np.abs(time).max() > 2.0**60:
        raise InputError(recording.path, "its cycles span decades: check counter_bits and clock_hz")
    rounded: Ints = np.rint(time).astype(np.int64)
    return rounded


def _unwrapped(recording: Recording, readings: Ints, bits: int) -> Ints:
    """Cycles since the first reading."""
    steps = np.diff(readings)
    if bits == 64:
        return np.cumsum(np.append(0, steps.view(np.int64)))
    forward = (steps & np.uint64(2**bits - 1)).view(np.int64)
    # Engines may report slightly out of order, which must not pass for almost a whole turn.
    backward = forward > 2**bits - (2**bits >> 6)
    recording.diagnostics.add(
        "cycles_out_of_order",
        f"{recording.path}: the counter stepped a little backwards. That was read as rows out of "
        "order, not as a wrap. If the device was idle for a whole turn, add sync points.",
        int(backward.sum()),
    )
    return np.cumsum(np.append(0, np.where(backward, forward - (2**bits - 1) - 1, forward)))


def _add_hidden_wraps(
    recording: Recording, count: Ints, rows: Ints, expected: np.ndarray, bits: int
) -> None:
    """Add the whole turns that the host's clock shows to have passed between two sync points."""
    if bits > 62:
        return
    turns = np.rint((np.diff(expected) - np.diff(count[rows])) / 2**bits).astype(np.int64)
    added = np.zeros(len(count), np.int64)
    for before, after, missed in zip(rows, rows[1:], turns.tolist(), strict=False):
        if missed > 0:
            # Work clusters round a sync point, so the turns are put in the longest silence.
            added[before + 1 + np.diff(count[before : after + 1]).argmax()] = missed << bits
            recording.diagnostics.add(
                "wrap_position_guessed",
                f"{recording.path}: the counter turned fully between two sync points that have "
                "notifications between them. The turn was put in the longest silence; add a sync "
                "point before and after each step to be sure.",
                after > before + 1,
            )
    count += np.cumsum(added)


def _fitted(
    recording: Recording, count: Ints, sync_count: Ints, sync_ns: np.ndarray, ns_per_cycle: float
) -> np.ndarray:
    """Convert cycles to nanoseconds by fitting a straight line through the sync points.

    Using one rate keeps their jitter out of durations.
    """
    centre = sync_count.mean()
    cycles = sync_count - centre
    if np.ptp(sync_ns) >= _SHORTEST_BASELINE_NS and np.ptp(sync_count):
        measured = float(cycles @ (sync_ns - sync_ns.mean()) / (cycles @ cycles))
        if measured <= 0:
            raise InputError(recording.path, "its sync points run backwards in time")
        recording.diagnostics.add(
            "clock_rate_differs",
            f"{recording.path}: the sync points show a clock of {1e9 / measured:,.0f} Hz, not the "
            f"{1e9 / ns_per_cycle:,.0f} Hz stated. The measured rate was used; check both.",
            abs(measured / ns_per_cycle - 1) > _MOST_DRIFT,
        )
        ns_per_cycle = measured
    time: np.ndarray = (count - centre) * ns_per_cycle + sync_ns.mean()
    return time
