"""A rank's counters, as tracks to draw."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta, Struct

from opclock.analysis.subset import Subset
from opclock.analysis.timeline.counters import Curve, curve, recorded_until
from opclock.model.counters import Counter
from opclock.model.trace import Trace
from opclock.query.filters import Filter
from opclock.query.view import Request

Time = Annotated[int, Meta(ge=-(2**61), le=2**61)]

_COLUMNS = 1500
_NEGLIGIBLE = 1e-3


class CountersQuery(Filter, frozen=True, kw_only=True):
    start: Time | None = None
    end: Time | None = None


class Track(Struct):
    """The counters of one device that share a unit, and so a scale."""

    device: str
    unit: str
    curves: list[Curve]


class Counters(Struct):
    rank: int
    """The one asked for, or else the first."""
    tracks: list[Track]
    """The highest first. One that is negligible beside another of its unit is left out."""


def counters(trace: Trace, query: CountersQuery) -> Counters:
    rank = trace.ranks[0] if query.rank is None else query.rank
    own = [counter for counter in trace.counters if counter.rank == rank and len(counter.time)]
    if not own:
        return Counters(rank, [])
    start = min(int(counter.time[0]) for counter in own) if query.start is None else query.start
    end = max(recorded_until(trace, counter) for counter in own) if query.end is None else query.end
    found = tracks(trace, own, start, max(end, start))
    highest = {track.unit: _height(track) for track in reversed(found)}
    return Counters(
        rank, [track for track in found if _height(track) >= _NEGLIGIBLE * highest[track.unit]]
    )


def tracks(trace: Trace, chosen: list[Counter], start: int, end: int) -> list[Track]:
    """The highest first."""
    parts: dict[tuple[str, str], dict[str, list[Counter]]] = defaultdict(lambda: defaultdict(list))
    for counter in chosen:
        parts[counter.device, counter.unit][counter.name].append(counter)
    found = [
        Track(device, unit, [curve(trace, part, start, end, _COLUMNS) for part in named.values()])
        for (device, unit), named in parts.items()
    ]
    return sorted(found, key=lambda track: (-_height(track), track.device))


def _height(track: Track) -> int:
    return max(drawn.peak for drawn in track.curves)


def stored_counters(trace: Trace, subset: Subset) -> Iterator[Request]:
    """The timeline shows the whole run, whichever steps are chosen."""
    if subset == Subset(rank=subset.rank):
        yield Request("timeline_counters", {})


QUERIES = {"timeline_counters": counters}
