"""Where each operator should run."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict

from opclock.analysis.graph.picture import draw, id_of
from opclock.analysis.graph.scene import Scene
from opclock.analysis.plan import report, words
from opclock.analysis.plan.dataflow import dataflow
from opclock.analysis.plan.measured import other_run, steady_steps
from opclock.analysis.plan.picture import as_run
from opclock.analysis.plan.planner import Planned, make_plan
from opclock.analysis.plan.settings import Settings, parse_speedup, parse_time
from opclock.analysis.plan.support import plain_path
from opclock.analysis.subset import WHOLE_RUN
from opclock.model.errors import QueryError
from opclock.model.trace import Trace
from opclock.model.units import parse_bandwidth
from opclock.query.filters import Filter
from opclock.query.graph import GraphPicture
from opclock.query.view import View

_ROOM = (600, 500)
"""The size of each of the two pictures, in pixels."""


class PlanQuery(Filter, frozen=True, kw_only=True):
    """Options for a plan, which is always for the mean of one rank's steps, without warm-up."""

    speedup: str | None = None
    bandwidth: str | None = None
    latency: str | None = None
    call_cost: str | None = None
    supported: tuple[str, ...] = ()
    unsupported: tuple[str, ...] = ()
    on_host: tuple[str, ...] = ()
    on_device: tuple[str, ...] = ()

    @property
    def settings(self) -> Settings:
        supported, unsupported = (
            tuple(name for text in texts for name in map(str.strip, text.split(",")) if name)
            for texts in (self.supported, self.unsupported)
        )
        return Settings(
            parse_speedup(self.speedup) if self.speedup else None,
            parse_bandwidth(self.bandwidth) if self.bandwidth else None,
            parse_time(self.latency) if self.latency else None,
            parse_time(self.call_cost) if self.call_cost else None,
            supported,
            unsupported,
            self.on_host,
            self.on_device,
        )


class PicturesQuery(PlanQuery, frozen=True, kw_only=True):
    open: tuple[str, ...] | None = None
    """The ids of the open groups. None: those around the largest move."""
    reveal: str = ""
    """A node or scope whose groups to open too."""


class Plan(Struct):
    advice: str
    current: report.Prediction
    proposed: report.Prediction
    measured_step_ns: int | None
    model_error: float | None
    """How far the prediction for the current placement is above the measured step, as a share."""
    lower_bound_ns: int
    """The minimum cut: the least compute plus transfer, if calls were free."""
    gap: float
    """How far the proposal's compute, transfer and calls are above that bound, as a share."""
    moves: list[report.Move]
    basis: list[words.Basis]
    cautions: list[str]


class WholePlan(Plan):
    rows: list[report.NodeRow]
    node_lists: report.NodeLists


class Pictures(Struct):
    current: GraphPicture
    proposed: GraphPicture


class Plannable(Struct):
    reason: str | None
    """Why the run cannot be planned."""


def patterns(given: Sequence[str] | None) -> tuple[str, ...]:
    """Return the patterns as a tuple. A plain string is one pattern, not a list of letters."""
    return (given,) if isinstance(given, str) else tuple(given or ())


def _planned(trace: Trace, query: PlanQuery, other: Trace | None) -> Planned:
    subset = steady_steps(trace, query.step, query.rank)
    return make_plan(trace, subset, query.settings, other_run(other) if other else None)


def plan(trace: Trace, query: PlanQuery, other: Trace | None = None) -> Plan:
    planned, graph = _planned(trace, query, other), trace.graph
    current, proposed = (
        report.predict(graph, planned, placement)
        for placement in (planned.current, planned.proposed)
    )
    moves, step, bound = report.moves(graph, planned), planned.step_ns, planned.lower_bound_ns
    error = current.latency_ns.high / step - 1 if step else None
    gain = current.latency_ns.high - proposed.latency_ns.high
    return Plan(
        advice=words.advice(moves, current, proposed, bool(query.on_host or query.on_device)),
        current=current,
        proposed=proposed,
        measured_step_ns=None if step is None else round(step),
        model_error=error,
        lower_bound_ns=bound,
        gap=(sum(planned.cautious.cost(planned.proposed)) - bound) / max(bound, 1),
        moves=moves,
        basis=words.basis(planned, query.settings),
        cautions=[
            *words.input_cautions(trace, planned, other_run(other) if other else None),
            *words.copy_cautions(planned, current),
            *words.cautions(trace, planned, error, gain),
        ],
    )


def plan_nodes(trace: Trace, query: PlanQuery, other: Trace | None = None) -> report.NodeLists:
    return report.node_lists(trace.graph, _planned(trace, query, other))


def whole_plan(trace: Trace, query: PlanQuery, other: Trace | None = None) -> WholePlan:
    rows = report.node_rows(trace.graph, _planned(trace, query, other))
    return WholePlan(
        **asdict(plan(trace, query, other)), rows=rows, node_lists=plan_nodes(trace, query, other)
    )


def plan_pictures(trace: Trace, query: PicturesQuery, other: Trace | None = None) -> Pictures:
    """Draw the current and proposed placements. A box's ``selected`` counts nodes that move."""
    planned, graph = _planned(trace, query, other), trace.graph
    scenes = [
        Scene(as_run(graph, planned, placement), "main")
        for placement in (planned.current, planned.proposed)
    ]
    moved = np.isin(list(planned.times), planned.moved())
    largest = next((move.name for move in report.moves(graph, planned)), "")
    reveal = query.reveal or (largest if query.open is None else "")
    names = (
        (graph.nodes[index].key, "/".join(plain_path(graph.nodes[index])))
        for index in planned.times
    )
    inside = [
        index
        for index, (key, path) in enumerate(names)
        if key == reveal or path.startswith(f"{reveal}/")
    ]
    opened = set(query.open or ())
    if query.open is None and not reveal:
        opened = scenes[0].first_view(*_ROOM)
    focus: list[str | None] = [None, None]
    for side, scene in enumerate(scenes if inside else ()):
        for item in scene.path_to(inside[0]):
            focus[side] = id_of(scene.trace, item)
            if not item.group or item.last - item.first <= len(inside):
                break
            opened.add(item.group.id)
    pictures = []
    for scene, box in zip(scenes, focus, strict=True):
        boxes, links = draw(scene, opened, WHOLE_RUN, moved, np.zeros_like(moved))
        total = boxes[0].total_ns or 0
        pictures.append(
            GraphPicture(boxes, links, box, [], [], total, len(moved), None, None, False)
        )
    return Pictures(*pictures)


def plannable(trace: Trace, query: Filter) -> Plannable:
    subset = steady_steps(trace, query.step, query.rank)
    try:
        dataflow(trace, subset)
    except QueryError as error:
        return Plannable(str(error))
    return Plannable(None)


QUERIES: dict[str, Callable[[Trace, Any], Struct]] = {
    "plannable": plannable,
    "plan": plan,
    "plan_nodes": plan_nodes,
    "plan_pictures": plan_pictures,
}
VIEWS = {"plan": View(lambda trace: bool(trace.graph.edges))}
