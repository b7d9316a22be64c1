"""What some rows of the timeline look like over a stretch of time, in a size that pixels bound.

An event of at least one pixel is a *bar*. Smaller events are summed up in one *cell* per pixel,
which takes the style of the longest event there.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from opclock.analysis.timeline.layout import HIGHLIGHTED, MERGED, STYLE_BITS, Layout
from opclock.columns.arrays import Ints, Mask, run_starts

MAX_BARS = 9_000
"""Of more than these, the shortest are drawn as cells."""

LEVELS = 15
"""A cell's two measures each run from 0 to this."""


class RowPicture(NamedTuple):
    bars: Ints
    """Slots."""
    bar_styles: Ints
    cell_styles: Ints
    """For each pixel."""
    cell_levels: Ints
    """For each pixel; 0 where it has no cell. The low four bits are the share of the pixel that is
    busy, in fifteenths and at least 1. The high four are 15 where the longest event is a pixel or
    more long, and one less for each halving."""


class _Cuts(NamedTuple):
    """Where the edges of the pixels fall in one row."""

    after: Ints
    """The first slot that starts at or after each edge."""
    weight_before: Ints
    """The weight of the slot before that one, or 0 if it is not in the window."""
    overhang: Ints
    """How far that slot reaches past the edge."""

    @property
    def first(self) -> int:
        return int(self.after[0]) - int(self.overhang[0] > 0)


def picture(
    layout: Layout, rows: Sequence[int], start: int, pixel_ns: int, pixels: int, highlight: Ints
) -> list[RowPicture]:
    """``highlight`` holds slots, in order."""
    edges = start + pixel_ns * np.arange(pixels + 1)
    cuts = [_cut(layout, row, edges) for row in rows]
    # An event of a whole pixel is the last to start before some edge, as a row has no overlaps.
    bars = [
        cut.after[run_starts(cut.after) & (cut.weight_before >= pixel_ns << STYLE_BITS)] - 1
        for cut in cuts
    ]
    shortest_bar = pixel_ns
    if sum(map(len, bars)) > MAX_BARS:
        durations = [layout.duration(slots) for slots in bars]
        shortest_bar = (
            int(np.partition(np.concatenate(durations), -MAX_BARS - 1)[-MAX_BARS - 1]) + 1
        )
        bars = [slots[each >= shortest_bar] for slots, each in zip(bars, durations, strict=True)]
    return [
        _draw(layout, cut, slots, pixel_ns, shortest_bar, highlight)
        for cut, slots in zip(cuts, bars, strict=True)
    ]


def touching(layout: Layout, row: int, start: int, end: int) -> slice:
    """The slots of a row that start in this time, or reach into it."""
    cut = _cut(layout, row, np.array([start, end]))
    return slice(cut.first, int(cut.after[-1]))


def _cut(layout: Layout, row: int, edges: Ints) -> _Cuts:
    slots = layout.slots_of(row)
    after = layout.first_from(slots, edges)
    before = np.maximum(after - 1, slots.start)
    weight = layout.weight[before]
    overhang = np.maximum(layout.start[before] + (weight >> STYLE_BITS) - edges, 0)
    overhang[after == slots.start] = 0
    if not overhang[0]:
        weight[after == after[0]] = 0
    return _Cuts(after, weight, overhang)


def _draw(
    layout: Layout, cut: _Cuts, bars: Ints, pixel_ns: int, shortest_bar: int, highlight: Ints
) -> RowPicture:
    after, last = cut.after, int(cut.after[-1])
    highlight = highlight[slice(*np.searchsorted(highlight, [cut.first, last]))]
    bar_styles = layout.weight[bars].astype(np.uint8)
    bar_styles[_among(highlight, bars, np.searchsorted(highlight, bars, "right"))] |= HIGHLIGHTED
    if len(bars) == last - cut.first:
        no_cells = np.zeros(len(after) - 1, np.uint8)
        return RowPicture(bars, bar_styles, no_cells, no_cells)

    started = after[1:] > after[:-1]
    carried: Mask = cut.overhang[:-1] > 0
    longest = np.zeros(len(started), np.int64)
    longest[started] = np.maximum.reduceat(layout.weight[:last], after[:-1][started])
    np.maximum(longest, cut.weight_before[:-1] * carried, out=longest)

    bar_before = cut.weight_before >= shortest_bar << STYLE_BITS
    small_enters, bar_leaves = carried & ~bar_before[:-1], started & bar_before[1:]
    small = np.diff(after) + small_enters - bar_leaves

    styles = longest.astype(np.uint8)
    styles |= (small > 1) * np.uint8(MERGED)
    if len(highlight):
        passed = np.searchsorted(highlight, after)
        lit_before = _among(highlight, after - 1, passed)
        lit = np.diff(passed) + (small_enters & lit_before[:-1]) - (bar_leaves & lit_before[1:])
        styles |= (lit > 0) * np.uint8(HIGHLIGHTED)
    busy = np.diff(layout.busy_before[after] - cut.overhang)
    busy_level = np.maximum(np.rint(busy * (LEVELS / pixel_ns)).astype(np.uint8), 1)
    _, exponent = np.frexp(np.maximum((longest >> STYLE_BITS) / pixel_ns, 2.0**-LEVELS))
    length_level = np.minimum(exponent + (LEVELS - 1), LEVELS).astype(np.uint8)
    levels = (length_level << 4 | busy_level) * (small > 0)
    return RowPicture(bars, bar_styles, styles * (small > 0), levels)


def _among(values: Ints, wanted: Ints, passed: Ints) -> Mask:
    """Mark what is among the sorted values, given how many of them are at most each wanted one."""
    found: Mask = values[passed - 1] == wanted if len(values) else np.zeros(len(wanted), np.bool_)
    return found
