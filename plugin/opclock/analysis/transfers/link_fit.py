"""Fits time = latency + bytes / bandwidth to a run's own copies."""

import numpy as np
from msgspec import Struct

from opclock.analysis.transfers.copies import DIRECTIONS
from opclock.columns.arrays import Ints
from opclock.memo import memoized
from opclock.model.events import Flag, Kind
from opclock.model.trace import Trace

_LEAST_GROWTH = 2
"""The largest copies must take this many times as long as the smallest, or all is latency."""


class LinkFit(Struct):
    """None where the copies cannot tell."""

    direction: str
    copies: int
    latency_ns: float | None
    bytes_per_second: float | None
    typical_error: float | None
    """The median distance of a copy from the line, as a share of its time."""
    note: str = ""


@memoized
def link_fits(trace: Trace) -> list[LinkFit]:
    events = trace.events
    usable = (events.value > 0) & (events.duration > 0) & ~events.flagged(Flag.ESTIMATED_DURATION)
    copies = {kind: usable & (events.kind == kind) for kind in (Kind.H2D, Kind.D2H, Kind.D2D)}
    return [
        fit_link(DIRECTIONS[kind], events.value[rows], events.duration[rows])
        for kind, rows in copies.items()
        if rows.any()
    ]


def fit_link(direction: str, size: Ints, duration: Ints) -> LinkFit:
    order = np.lexsort((duration, size))
    sizes, first, counts = np.unique(size[order], return_index=True, return_counts=True)
    # The median of each size keeps one stalled copy from bending the line.
    times = (duration[order][first + counts // 2] + duration[order][first + (counts - 1) // 2]) / 2
    if sizes[-1] < 2 * sizes[0]:
        note = (
            "The copies are all of about one size, so latency and bandwidth cannot be told apart."
        )
        return LinkFit(direction, len(size), None, None, None, note)
    latency, ns_per_byte = float(np.median(duration)), 0.0
    note = "The copies are too small to show the bandwidth: their time is all latency."
    if times[-1] >= _LEAST_GROWTH * times.min():
        # Relative errors let the small copies settle the latency, and the large the bandwidth.
        terms = np.column_stack([1 / times, sizes / times])
        scale = terms.max(axis=0)
        fitted = np.linalg.lstsq(terms / scale, np.ones(len(times)), rcond=None)[0] / scale
        if fitted[0] < 0:
            fitted = np.array([0, terms[:, 1].sum() / (terms[:, 1] ** 2).sum()])
        if fitted[1] > 0:
            latency, ns_per_byte = fitted.tolist()
            note = "Only two sizes were copied, so the line is not checked." * (len(sizes) == 2)
    error = float(np.median(np.abs(latency + size * ns_per_byte - duration) / duration))
    return LinkFit(
        direction, len(size), latency, 1e9 / ns_per_byte if ns_per_byte else None, error, note
    )
