"""What a copy and a call cost: as given, as measured, or as assumed."""

from collections.abc import Mapping
from statistics import median
from typing import Literal, NamedTuple

from opclock.analysis.plan.dataflow import Dataflow
from opclock.analysis.plan.measured import Measured, MeasuredLink, OtherRun
from opclock.analysis.plan.problem import Direction
from opclock.analysis.plan.settings import Settings

Source = Literal["measured", "given", "assumed"]

ASSUMED_SPEEDUP = (2.0, 20.0)
_ASSUMED_BYTES_PER_SECOND = 10e9
_ASSUMED_LATENCY_NS = 10_000
_ASSUMED_CALL_NS = 200_000


class Rate(NamedTuple):
    value: float
    source: Source
    how: str = ""


class Link(NamedTuple):
    latency_ns: Rate
    bytes_per_second: Rate

    def time_ns(self, size: int) -> float:
        return self.latency_ns.value + size * 1e9 / self.bytes_per_second.value


def links(measured: Mapping[str, MeasuredLink], settings: Settings) -> dict[Direction, Link]:
    """The latency and bandwidth of each direction.

    Unless given, they come from that direction's own copies, or else from the other direction's.
    """
    own = {direction: _from_copies(copies) for direction, copies in measured.items()}

    def chosen(direction: str, index: int, given: float | None, assumed: float) -> Rate:
        if given is not None:
            return Rate(given, "given")
        found = {name: rate for name, rates in own.items() if (rate := rates[index])}
        if direction in found:
            return found[direction]
        for rate in found.values():
            return Rate(rate.value, "assumed", "as in the other direction")
        return Rate(assumed, "assumed", "no recorded copy shows it")

    directions: tuple[Direction, ...] = ("h2d", "d2h")
    return {
        direction: Link(
            chosen(direction, 0, settings.latency_ns, _ASSUMED_LATENCY_NS),
            chosen(direction, 1, settings.bytes_per_second, _ASSUMED_BYTES_PER_SECOND),
        )
        for direction in directions
    }


def _from_copies(copies: MeasuredLink) -> tuple[Rate, Rate | None]:
    if copies.latency_ns is None:
        latency = min(_ASSUMED_LATENCY_NS, copies.mean_ns / 2)
        return (
            Rate(latency, "assumed", "the copies are all of one size"),
            Rate(copies.mean_bytes * 1e9 / (copies.mean_ns - latency), "measured", "at one size"),
        )
    how, rate = "fitted to the recorded copies", copies.bytes_per_second
    # The fit ignores stalled copies, but the mean step that is predicted includes them.
    typical_ns = copies.latency_ns + (copies.mean_bytes * 1e9 / rate if rate else 0)
    stretch = copies.mean_ns / typical_ns
    return (
        Rate(copies.latency_ns * stretch, "measured", how),
        Rate(rate / stretch, "measured", how) if rate else None,
    )


def call_cost(
    measured: Measured, flow: Dataflow, copy_ns: float, settings: Settings, other: OtherRun | None
) -> Rate:
    """The fixed cost of one offload call.

    ``copy_ns`` is what the model charges for the copies of today's calls.
    """
    known = [call for call in measured.calls.values() if call.overhead_ns is not None]
    if settings.call_ns is not None:
        return Rate(settings.call_ns, "given")
    if flow.resident:
        return Rate(0, "assumed", "operators are launched one by one, which their times include")
    if known:
        overhead, runs = (
            sum(call.overhead_ns or 0 for call in known),
            sum(call.runs for call in known),
        )
        if any(call.copies_recorded for call in known):
            return Rate(overhead / runs, "measured", "the remainder of this run's calls")
        how = "the remainder of this run's calls, less their copies, which were not recorded"
        return Rate(max(overhead - copy_ns, 0) / runs, "assumed", how)
    if other and other.call_ns is not None:
        return Rate(other.call_ns, "measured", "the remainder of the other run's calls")
    return Rate(_ASSUMED_CALL_NS, "assumed", "no recorded call shows it")


def least_launch_ns(measured: Measured) -> float:
    """The median time of a launch. On a GPU, no operator takes less than its launch."""
    pairs = zip(measured.launch_ns, measured.time_ns, measured.runs, strict=True)
    return median([launch / runs for launch, time, runs in pairs if 0 < launch < time] or [0])
