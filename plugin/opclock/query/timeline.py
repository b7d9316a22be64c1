"""The timeline's queries. Rows are numbered from the top, over all ranks."""

from typing import Literal

import numpy as np
from msgspec import Struct

from opclock.analysis.source.stacks import has_frames
from opclock.analysis.timeline.highlight import Highlight, highlighted, occurrences
from opclock.analysis.timeline.layout import Layout, Section, lay_out
from opclock.analysis.timeline.navigation import (
    DEVICE_SIDE,
    Direction,
    links,
    neighbor,
    opening,
    operator_of,
    place_among,
    recorded,
)
from opclock.analysis.timeline.window import picture, touching
from opclock.columns.arrays import NONE, Ints
from opclock.model.events import Flag, Kind
from opclock.model.trace import Trace
from opclock.query.counters import stored_counters
from opclock.query.event_facts import kind_name
from opclock.query.filters import Filter
from opclock.query.view import View

# With the most bars that a window has, these keep its JSON under 1 MB.
_MAX_CELLS = 170_000
_MAX_ROWS = 256
_LABEL_BYTES = 120_000

_LABEL_PIXELS = 8
_LABEL_LENGTH = 200
_MAX_LINKS = 200
_MAX_TIME = 2**61


class RowsQuery(Filter, frozen=True, kw_only=True):
    bookkeeping: bool = False


class HighlightQuery(RowsQuery, frozen=True, kw_only=True):
    by: str | None = None
    """A grouping of the operator table, ``text`` for a search, or ``kind``."""
    key: str = ""

    @property
    def highlight(self) -> Highlight | None:
        return None if self.by is None else Highlight(self.by, self.key, self.rank)


class Span(Struct):
    start: int
    end: int


class LaneRows(Struct):
    name: str
    device: str
    rank: int
    section: str
    first_row: int
    rows: int
    kinds: list[str]


class StepSpan(Struct, omit_defaults=True):
    number: int
    start: int
    end: int
    rank: int
    time_ns: float
    """Its period, which need not be the length of its mark."""
    count: int = 1
    inferred: bool = False


class Outline(Struct):
    lanes: list[LaneRows]
    steps: list[StepSpan]
    captures: list[Span]
    kinds: list[str]
    """The name of each kind, by the number that a style holds."""
    estimates: bool
    has_bookkeeping: bool
    has_frames: bool
    report_only: bool


def outline(trace: Trace, query: RowsQuery) -> Outline:
    layout = lay_out(trace, query.bookkeeping)
    lanes = [
        LaneRows(
            name=lane.name,
            device=lane.device,
            rank=lane.rank,
            section=Section(int(layout.sections[place])).name.lower(),
            first_row=int(layout.first_row[place]),
            rows=int(layout.first_row[place + 1] - layout.first_row[place]),
            kinds=[kind.name.lower() for kind in Kind if int(layout.kinds[place]) >> kind & 1],
        )
        for place, lane in enumerate(trace.lanes[index] for index in layout.lanes)
        if query.rank in (None, lane.rank)
    ]
    return Outline(
        lanes=lanes,
        steps=[
            StepSpan(
                step.number,
                step.start,
                step.end,
                step.rank,
                step.time_ns,
                step.count,
                step.inferred,
            )
            for step in trace.steps
            if query.rank in (None, step.rank)
        ],
        captures=list(map(Span, *(times.tolist() for times in recorded(trace, query.rank)))),
        kinds=[kind.name.lower() for kind in Kind],
        estimates=bool(trace.events.flagged(Flag.ESTIMATED_START | Flag.ESTIMATED_DURATION).any()),
        has_bookkeeping=bool((trace.events.kind == Kind.BOOKKEEPING).any()),
        has_frames=has_frames(trace),
        report_only=bool(trace.reported) and not len(trace.events),
    )


class Opening(Struct):
    span: Span | None


def opening_span(trace: Trace, query: Filter) -> Opening:
    span = opening(trace, query.subset)
    return Opening(Span(*span) if span else None)


class WindowQuery(HighlightQuery, frozen=True, kw_only=True):
    rows: tuple[int, ...]
    start: int
    pixel_ns: int
    pixels: int


class WindowRow(Struct):
    """Bars as parallel lists. Cells as a byte per pixel, from ``first_cell`` to the last one."""

    start: list[int]
    """From the window's start."""
    duration: list[int]
    style: bytes
    label: list[int]
    """Into the window's labels, or -1."""
    first_cell: int
    cell_style: bytes
    cell_level: bytes


class Window(Struct):
    rows: list[WindowRow]
    labels: list[str]


def window(trace: Trace, query: WindowQuery) -> Window:
    if query.pixels < 1 or query.pixel_ns < 1 or not query.rows:
        raise ValueError("a window needs a row, a pixel, and at least 1 ns to the pixel")
    if len(query.rows) > _MAX_ROWS or len(query.rows) * query.pixels > _MAX_CELLS:
        raise ValueError(f"a window holds up to {_MAX_ROWS} rows and {_MAX_CELLS} rows × pixels")
    _check_times(query.start, query.start + query.pixel_ns * query.pixels, query.pixel_ns << 8)
    layout = lay_out(trace, query.bookkeeping)
    marked: Ints = np.empty(0, np.intp)
    if query.highlight:
        marked = highlighted(trace, query.highlight, query.bookkeeping).slots
    pictures = picture(layout, query.rows, query.start, query.pixel_ns, query.pixels, marked)

    bars = [row.bars for row in pictures]
    labels, label_of = _labels(trace, layout, np.concatenate(bars), _LABEL_PIXELS * query.pixel_ns)
    row_labels = np.split(label_of, np.cumsum(list(map(len, bars))))
    rows = []
    for row, label in zip(pictures, row_labels, strict=False):
        filled = np.flatnonzero(row.cell_levels)
        cells = slice(int(filled[0]), int(filled[-1]) + 1) if len(filled) else slice(0, 0)
        rows.append(
            WindowRow(
                start=(layout.start[row.bars] - query.start).tolist(),
                duration=layout.duration(row.bars).tolist(),
                style=row.bar_styles.tobytes(),
                label=label.tolist(),
                first_cell=cells.start,
                cell_style=row.cell_styles[cells].tobytes(),
                cell_level=row.cell_levels[cells].tobytes(),
            )
        )
    return Window(rows, labels)


def _labels(trace: Trace, layout: Layout, bars: Ints, shortest: int) -> tuple[list[str], Ints]:
    """Name the bars that have room for a name, the longest first while the bytes last."""
    durations = layout.duration(bars)
    named = np.argsort(-durations)[: np.count_nonzero(durations >= shortest)]
    names = trace.events.name[layout.event[bars[named]]].tolist()
    labels: list[str] = []
    numbers: dict[int, int] = {}
    room = _LABEL_BYTES
    for name in dict.fromkeys(names):
        label = trace.strings[name]
        if len(label) > _LABEL_LENGTH:
            label = f"{label[: _LABEL_LENGTH // 2]}…{label[-_LABEL_LENGTH // 2 :]}"
        room -= len(label.encode(errors="replace")) + len('"",')
        if room < 0:
            break
        numbers[name] = len(labels)
        labels.append(label)
    label_of = np.full(len(bars), NONE)
    label_of[named] = [numbers.get(name, NONE) for name in names]
    return labels, label_of


class Placed(Struct):
    event: int
    row: int | None
    """None: it is hidden."""
    start: int
    end: int


class Described(Placed):
    name: str
    kind: str
    key: str
    """Its operator's key, or empty."""
    type: str
    step: int | None
    size: int | None
    """Bytes moved or allocated."""
    estimated_start: bool
    estimated_duration: bool


class Found(Struct):
    event: Described | None
    count: int = 0
    """How many it was picked from."""


class ProbeQuery(RowsQuery, frozen=True, kw_only=True):
    row: int
    start: int
    end: int


def probe(trace: Trace, query: ProbeQuery) -> Found:
    """The longest event of a row in a stretch of time, such as the pixel under the pointer."""
    _check_times(query.start, query.end)
    layout = lay_out(trace, query.bookkeeping)
    slots = touching(layout, query.row, query.start, max(query.end, query.start + 1))
    if slots.start == slots.stop:
        return Found(None)
    longest = layout.event[slots][np.argmax(layout.weight[slots])]
    return Found(_describe(trace, layout, int(longest)), slots.stop - slots.start)


class EventQuery(RowsQuery, frozen=True, kw_only=True):
    event: int


class Link(Struct):
    source: Placed
    target: Placed


class Linked(Struct):
    event: Described | None
    """None: the run has no such event, as when a link was made before its files changed."""
    links: list[Link]
    link_count: int
    """Of many links, only the first are listed."""
    launched: bool = False
    """Whether the event is on the device's side of its link."""


def linked(trace: Trace, query: EventQuery) -> Linked:
    if not 0 <= query.event < len(trace.events):
        return Linked(None, [], 0)
    layout = lay_out(trace, query.bookkeeping)
    sources, targets = links(trace, query.event)
    listed = [
        Link(_place(trace, layout, source), _place(trace, layout, target))
        for source, target in np.stack([sources, targets], axis=1)[:_MAX_LINKS].tolist()
    ]
    launched = trace.events.kind[query.event] in DEVICE_SIDE
    return Linked(_describe(trace, layout, query.event), listed, len(targets), launched)


class WalkQuery(EventQuery, frozen=True, kw_only=True):
    direction: Direction | None = None
    """None: the event itself."""


def walk(trace: Trace, query: WalkQuery) -> Found:
    if not 0 <= query.event < len(trace.events):
        raise ValueError(f"no event {query.event}: the run has {len(trace.events)} events")
    layout = lay_out(trace, query.bookkeeping)
    event = neighbor(layout, query.event, query.direction) if query.direction else query.event
    return Found(None) if event is None else Found(_describe(trace, layout, event), 1)


class LocateQuery(HighlightQuery, frozen=True, kw_only=True):
    move: Literal["stay", "next", "previous"] = "stay"
    event: int | None = None
    """Where to move from, if it is one of the occurrences."""
    time: int = 0
    """Otherwise: the first occurrence from this time on, or for ``previous`` the last before."""


class Located(Struct):
    event: Described | None
    position: int
    count: int
    hidden: int


def locate(trace: Trace, query: LocateQuery) -> Located:
    """One occurrence of a selection or a search, in the chosen step. The first follows the last."""
    if query.highlight is None:
        raise ValueError("say what to locate, with by and key")
    _check_times(query.time)
    found = occurrences(trace, query.highlight, query.bookkeeping, query.step)
    hidden = highlighted(trace, query.highlight, query.bookkeeping).hidden
    if not len(found):
        return Located(None, 0, 0, hidden)
    current = [] if query.event is None else np.flatnonzero(found == query.event).tolist()
    if current:
        position = current[0] + {"stay": 0, "next": 1, "previous": -1}[query.move]
    else:
        position = place_among(trace, found, query.time) - (query.move == "previous")
    position %= len(found)
    event = _describe(trace, lay_out(trace, query.bookkeeping), int(found[position]))
    return Located(event, position, len(found), hidden)


def _check_times(*times: int) -> None:
    if any(abs(time) > _MAX_TIME for time in times):
        raise ValueError("a time is out of range")


def _place(trace: Trace, layout: Layout, event: int) -> Placed:
    start = int(trace.events.start[event])
    return Placed(event, layout.row_of(event), start, start + int(trace.events.duration[event]))


def _describe(trace: Trace, layout: Layout, event: int) -> Described:
    events, place = trace.events, _place(trace, layout, event)
    op, step, value = operator_of(trace, event), int(events.step[event]), int(events.value[event])
    flags = int(events.flags[event])
    return Described(
        event,
        place.row,
        place.start,
        place.end,
        name=trace.strings[events.name[event]],
        kind=kind_name(trace, event),
        key="" if op == NONE else trace.operator_keys[op],
        type="" if op == NONE else trace.operators[op].type,
        step=None if step == NONE else trace.steps[step].number,
        size=None if value == NONE else value,
        estimated_start=bool(flags & Flag.ESTIMATED_START),
        estimated_duration=bool(flags & Flag.ESTIMATED_DURATION),
    )


QUERIES = {
    "timeline_outline": outline,
    "timeline_opening": opening_span,
    "timeline_window": window,
    "timeline_probe": probe,
    "timeline_links": linked,
    "timeline_walk": walk,
    "timeline_locate": locate,
}
VIEWS = {"timeline": View(lambda trace: len(trace.events) > 0, stored_counters)}
