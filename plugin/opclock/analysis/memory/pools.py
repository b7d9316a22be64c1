"""Each device's memory in each recording, and its peak."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from opclock.analysis.subset import WHOLE_RUN, Subset
from opclock.analysis.timeline.counters import recorded_until
from opclock.columns.arrays import Ints
from opclock.memo import memoized
from opclock.model.counters import ALLOCATED, RESERVED, Allocations, Counter, Omission
from opclock.model.errors import QueryError
from opclock.model.operators import HOST, Step
from opclock.model.trace import Trace
from opclock.model.units import format_size

OMISSIONS: dict[Omission, str] = {
    "earlier": "leaves out what was allocated before the recording, such as the weights",
    "programs": "leaves out what is reserved for the temporaries of compiled programs",
}


@dataclass(eq=False)
class Pool:
    """One device's memory in one recording."""

    blocks: Allocations
    allocated: Counter
    reserved: Counter | None
    start: int
    end: int
    steps: list[Step]
    """Those of its recording, in order."""

    @property
    def device(self) -> str:
        return self.blocks.device

    @property
    def rank(self) -> int:
        return self.blocks.rank

    def level_at(self, time: int) -> int:
        row = int(np.searchsorted(self.allocated.time, time, "right")) - 1
        return int(self.allocated.value[max(row, 0)])

    def live_at(self, time: int) -> Ints:
        """The rows of the blocks that are live."""
        return np.flatnonzero((self.blocks.allocated_at <= time) & (self.blocks.freed_at > time))

    def spans(self, trace: Trace, subset: Subset) -> list[tuple[int, int]]:
        """The stretches of it that a subset covers. Memory follows the host, so steps do too."""
        subset = subset._replace(per_step=False)
        if not subset.is_of_steps(trace):
            return [(self.start, self.end)]
        chosen = set(map(id, subset.steps(trace)))
        return [
            (max(step.start - step.lead_ns, self.start), step.until)
            for step in self.steps
            if id(step) in chosen and step.until >= self.start
        ]


class Peak(NamedTuple):
    pool: Pool
    size: int
    time: int


@memoized
def pools(trace: Trace) -> list[Pool]:
    """In order of time."""
    counters: dict[tuple[int, str, str], list[Counter]] = defaultdict(list)
    for counter in trace.counters:
        counters[counter.rank, counter.device, counter.name].append(counter)
    found = []
    for blocks in trace.allocations:
        allocated = counters[blocks.rank, blocks.device, ALLOCATED].pop(0)
        start, end = int(allocated.time[0]), recorded_until(trace, allocated)
        reserved = counters[blocks.rank, blocks.device, RESERVED]
        own = next((counter for counter in reserved if counter.time[0] == start), None)
        steps = [
            step
            for step in trace.steps
            if step.rank == blocks.rank and step.until >= start and step.start < end
        ]
        found.append(Pool(blocks, allocated, own, start, end, steps))
    return sorted(found, key=lambda pool: pool.start)


@memoized
def peaks(trace: Trace, subset: Subset) -> list[Peak]:
    """One for each device of each rank: the accelerators first, and of those the highest."""
    highest: dict[tuple[int, str], Peak] = {}
    for pool in pools(trace):
        for start, end in pool.spans(trace, subset) if subset.rank in (None, pool.rank) else ():
            peak = Peak(pool, *highest_between(pool.allocated, start, end))
            if peak.size > highest.setdefault((pool.rank, pool.device), peak).size:
                highest[pool.rank, pool.device] = peak
    return sorted(
        highest.values(),
        key=lambda peak: (peak.pool.device == HOST, -peak.size, peak.pool.rank, peak.pool.device),
    )


def peak_of(trace: Trace, subset: Subset, device: str | None = None) -> Peak | None:
    """On the rank where it is highest. None if no memory was recorded in the subset."""
    known = list(dict.fromkeys(pool.device for pool in pools(trace)))
    if device is not None and known and device not in known:
        renamed = [pool.device for pool in pools(trace) if pool.blocks.alias == device]
        if not renamed:
            raise QueryError(f"no memory was recorded on {device!r}, only on {', '.join(known)}")
        device = renamed[0]
    return next((peak for peak in peaks(trace, subset) if device in (None, peak.pool.device)), None)


def peak_notes(trace: Trace) -> dict[str, str]:
    """By device, how the peak in ``Trace.peak_memory`` differs from all that was live."""
    notes = {}
    for pool, size, _ in reversed(peaks(trace, WHOLE_RUN)):
        phrases = [OMISSIONS[pool.blocks.omits]] if pool.blocks.omits else []
        if trace.peak_memory.get(pool.device, 0) > size:
            phrases.insert(0, f"since the program began; {format_size(size)} while recording")
        notes[pool.device] = "; ".join(phrases)
    return {device: note for device, note in notes.items() if note and device in trace.peak_memory}


def same_device(trace: Trace, pool: Pool) -> list[Pool]:
    """The pools of its device and rank, in all recordings."""
    return [
        other for other in pools(trace) if (other.rank, other.device) == (pool.rank, pool.device)
    ]


def highest_between(counter: Counter, start: int, end: int) -> tuple[int, int]:
    """The highest value, and the first time at which it holds."""
    first, stop = np.searchsorted(counter.time, [start, end], "right").tolist()
    first = max(first - 1, 0)
    row = first + int(counter.value[first : max(stop, first + 1)].argmax())
    return int(counter.value[row]), max(int(counter.time[row]), start)


def most_reserved(trace: Trace, subset: Subset, pool: Pool) -> int | None:
    return max(
        (
            highest_between(other.reserved, *span)[0]
            for other in same_device(trace, pool)
            if other.reserved
            for span in other.spans(trace, subset)
        ),
        default=None,
    )


def capacity(trace: Trace, pool: Pool) -> int | None:
    wanted = (pool.rank, pool.device)
    sizes = (
        device.memory_bytes for device in trace.devices if (device.rank, device.name) == wanted
    )
    return next(sizes, None)
