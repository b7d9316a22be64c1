"""Turns a run into a placement problem, and solves it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from opclock.analysis.plan.dataflow import Dataflow, dataflow
from opclock.analysis.plan.grouping import group_calls, solve
from opclock.analysis.plan.measured import (
    Measured,
    OtherRun,
    copied_bytes,
    measure,
    measured_links,
    step_and_outside,
)
from opclock.analysis.plan.problem import ON_HOST, Direction, Placement, Problem, Transfer
from opclock.analysis.plan.rates import (
    ASSUMED_SPEEDUP,
    Link,
    Rate,
    call_cost,
    least_launch_ns,
    links,
)
from opclock.analysis.plan.settings import Settings
from opclock.analysis.plan.support import Constraints, constraints
from opclock.analysis.subset import Subset
from opclock.memo import memoized
from opclock.model.trace import Trace


class NodeTime(NamedTuple):
    here_ns: float
    """The node's time on the side where it ran."""
    moved_least_ns: float
    moved_most_ns: float
    assumed: bool


@dataclass
class Planned:
    flow: Dataflow
    measured: Measured
    times: dict[int, NodeTime]
    """By node."""
    constraints: Constraints
    links: dict[Direction, Link]
    call_ns: Rate
    cautious: Problem
    """The problem with every move at its worst in the speed-up's range. The plan solves this."""
    hopeful: Problem
    current: Placement
    proposed: Placement
    lower_bound_ns: int
    step_ns: float | None
    outside_ns: int
    """The part of the measured step in which no planned node ran. No placement changes it."""
    copied_bytes: float
    """What the run's recorded copies moved in a step."""

    def own_copies(self, placement: Placement) -> tuple[int, int]:
        """The time and bytes of the copies that the programs on the device make themselves."""
        shares = [
            self.measured.own_copies.get(node, (0, 0))
            for nodes, call in zip(self.flow.pieces, placement, strict=True)
            if call != ON_HOST
            for node in nodes
        ]
        return round(sum(time for time, _ in shares)), round(sum(size for _, size in shares))

    def moved(self) -> list[int]:
        """The nodes that change sides."""
        sides = zip(self.flow.pieces, self.current, self.proposed, strict=True)
        return [
            node
            for nodes, before, after in sides
            if (before == ON_HOST) != (after == ON_HOST)
            for node in nodes
        ]


@memoized
def make_plan(trace: Trace, subset: Subset, settings: Settings, other: OtherRun | None) -> Planned:
    measured, flow = measure(trace, subset), dataflow(trace, subset)
    times = _node_times(trace, measured, flow, settings, other)
    limits = constraints(trace.graph, measured, flow, settings, other.device_types if other else ())
    link = links({**(other.link if other else {}), **measured_links(trace, subset)}, settings)
    sides = [call != ON_HOST for call in flow.current]

    def side_times(on_device: bool, moved: str) -> list[int]:
        return [
            round(
                sum(
                    getattr(times[node], "here_ns" if side == on_device else moved)
                    for node in nodes
                )
            )
            for nodes, side in zip(flow.pieces, sides, strict=True)
        ]

    cautious = Problem(
        side_times(False, "moved_most_ns"),
        side_times(True, "moved_most_ns"),
        [
            Transfer(
                tensor.source,
                tensor.targets,
                round(link["h2d"].time_ns(tensor.bytes) * tensor.runs),
                round(link["d2h"].time_ns(tensor.bytes) * tensor.runs),
                round(tensor.bytes * tensor.runs),
            )
            for tensor in flow.flows
        ],
        flow.waits_for,
        limits.fixed,
        flow.ties,
        repeats={piece: runs for piece, runs in enumerate(flow.runs) if runs != 1},
        resident=flow.resident,
    )
    current = group_calls(cautious, sides) if flow.resident else flow.current
    call = call_cost(measured, flow, cautious.cost(current).transfer_ns, settings, other)
    cautious.call_ns = round(call.value)
    hopeful = replace(
        cautious,
        host_ns=side_times(False, "moved_least_ns"),
        device_ns=side_times(True, "moved_least_ns"),
    )
    proposed, lower_bound = solve(cautious, current)
    planned = np.zeros(len(trace.graph.nodes), np.bool_)
    planned[[*times, *(call for call, offload in measured.calls.items() if offload.blocking)]] = (
        True
    )
    step, outside = step_and_outside(trace, subset, planned) or (None, 0)
    return Planned(
        flow=flow,
        measured=measured,
        times=times,
        constraints=limits,
        links=link,
        call_ns=call,
        cautious=cautious,
        hopeful=hopeful,
        current=current,
        proposed=proposed,
        lower_bound_ns=lower_bound,
        step_ns=step,
        outside_ns=round(outside),
        copied_bytes=copied_bytes(trace, subset),
    )


def _node_times(
    trace: Trace, measured: Measured, flow: Dataflow, settings: Settings, other: OtherRun | None
) -> dict[int, NodeTime]:
    low, high = settings.speedup or ASSUMED_SPEEDUP
    launch = least_launch_ns(measured) if flow.resident else 0
    times = {}
    for node in (node for piece in flow.pieces for node in piece):
        time, on_device = measured.time_ns[node], measured.on_device[node]
        here = time * measured.sharing[node]
        name = trace.graph.nodes[node].node.name
        if other and (there := other.times.get((name, not on_device))) is not None:
            times[node] = NodeTime(here, there, there, False)
        elif on_device:
            # Where the launch is the longer, the kernel's own time says more about the work.
            work, floor = measured.kernel_ns[node], measured.launch_ns[node]
            times[node] = NodeTime(here, max(work * low, floor), max(work * high, floor), work > 0)
        else:
            floor = launch * measured.runs[node]
            least, most = (max(time / speedup, floor) for speedup in (high, low))
            times[node] = NodeTime(here, least, most, time > 0)
    return times
