"""A plan as its readers see it: predictions, moves, and the lists for a partitioner."""

from collections import Counter, defaultdict
from typing import Literal

from msgspec import Struct

from opclock.analysis.plan.dataflow import is_state
from opclock.analysis.plan.planner import Planned
from opclock.analysis.plan.problem import ON_HOST, Placement, calls_of
from opclock.analysis.plan.schedule import RESOURCES, Resource, Task, TaskKind, schedule
from opclock.analysis.plan.support import plain_path
from opclock.model.graph import MergedGraph
from opclock.model.roles import ENDS

Side = Literal["host", "device"]


class Range(Struct):
    """A time's bounds over the speed-up's range. They are equal where no time was assumed."""

    low: int
    high: int


class Bar(Struct):
    resource: Resource
    kind: TaskKind | Literal["outside"]
    label: str
    start_ns: int
    duration_ns: int
    nodes: int
    bytes: int


class Prediction(Struct):
    """Estimates for one step. All but the ranges are for the cautious end of the speed-up."""

    latency_ns: Range
    period_ns: Range
    """The time between results when independent requests are pipelined."""
    bottleneck: Resource
    host_ns: int
    device_ns: int
    transfer_ns: int
    call_ns: int
    outside_ns: int
    calls: int
    transfer_bytes: int
    schedule: list[Bar]


class Move(Struct):
    """A node, or the widest scope in which all operators move one way."""

    name: str
    by: Literal["node", "scope"]
    to: Side
    nodes: int
    time_ns: int
    """The measured time, on the side that it leaves."""
    moved_ns: Range


class NodeRow(Struct):
    name: str
    type: str
    current: Side
    proposed: Side
    call: int | None
    """The proposed call, from 0."""
    time_ns: int
    other_side_low_ns: int
    other_side_high_ns: int
    assumed: bool
    """The time on the other side comes from the speed-up, and not from a second run."""


class NodeLists(Struct):
    """Node names, for a partitioner."""

    force_fuse_ops: list[str]
    no_fuse_ops: list[str]
    calls: list[list[str]]


def predict(graph: MergedGraph, plan: Planned, placement: Placement) -> Prediction:
    outside = plan.outside_ns
    worst, best = (schedule(problem, placement) for problem in (plan.cautious, plan.hopeful))
    busy, least_busy = (
        {
            resource: run.busy_ns(resource) + outside * (resource == "cpu")
            for resource in RESOURCES.values()
        }
        for run in (worst, best)
    )
    bars = [
        Bar(
            RESOURCES[task.kind],
            task.kind,
            _label(graph, plan, task),
            task.start_ns,
            task.duration_ns,
            len(_operators(graph, plan, task.nodes)),
            task.bytes,
        )
        for task in worst.tasks
        if task.duration_ns
    ]
    if outside:
        bars.append(Bar("cpu", "outside", "Outside the graph", worst.latency_ns, outside, 0, 0))
    host, device, transfer, calls = plan.cautious.cost(placement)
    own_ns, own_bytes = plan.own_copies(placement)
    own_ns = min(own_ns, device)
    return Prediction(
        # A list schedule can take longer when a task gets shorter.
        latency_ns=Range(*sorted((best.latency_ns + outside, worst.latency_ns + outside))),
        period_ns=Range(max(least_busy.values()), max(busy.values())),
        bottleneck=max(busy, key=busy.__getitem__),
        host_ns=host,
        device_ns=device - own_ns,
        transfer_ns=transfer + own_ns,
        call_ns=calls,
        outside_ns=outside,
        calls=len(calls_of(placement)),
        transfer_bytes=sum(task.bytes for task in worst.tasks) + own_bytes,
        schedule=bars,
    )


def _label(graph: MergedGraph, plan: Planned, task: Task) -> str:
    """The label of a task's bar. A subgraph is named after the scope with most of its time."""
    nodes = [node for piece in task.nodes for node in plan.flow.pieces[piece]]
    if not nodes:
        return f"Cost of call {task.call + 1}"
    if task.kind in ("h2d", "d2h"):
        more = f" and {len(task.nodes) - 1} more" if len(task.nodes) > 1 else ""
        return graph.nodes[nodes[0]].node.name + more
    shares: dict[tuple[str, ...], float] = defaultdict(float)
    for node in nodes:
        path = plain_path(graph.nodes[node])
        for depth in range(len(path) + 1):
            shares[path[:depth]] += plan.times[node].here_ns + 1
    if scope := max((prefix for prefix in shares if shares[prefix] >= 0.9 * shares[()]), key=len):
        return "/".join(scope)
    return (
        max((prefix for prefix in shares if len(prefix) == 1), key=shares.__getitem__)[0]
        + " and more"
    )


def _operators(graph: MergedGraph, plan: Planned, pieces: list[int]) -> list[int]:
    return [
        node for piece in pieces for node in plan.flow.pieces[piece] if is_operator(graph, node)
    ]


def is_operator(graph: MergedGraph, node: int) -> bool:
    """Whether a node is an operator, and not an input or output of the graph or a variable."""
    return graph.nodes[node].node.role not in ENDS and not is_state(graph, node)


def moves(graph: MergedGraph, plan: Planned) -> list[Move]:
    """The nodes and scopes that change sides, those with the most time first."""
    paths = {node: plain_path(graph.nodes[node]) for node in plan.times if is_operator(graph, node)}
    moved = {node: plan.measured.on_device[node] for node in plan.moved() if node in paths}
    held: Counter[tuple[str, ...]] = Counter()
    leaving: Counter[tuple[tuple[str, ...], bool]] = Counter()
    for node, path in paths.items():
        for depth in range(1, len(path)):
            held[path[:depth]] += 1
            if node in moved:
                leaving[path[:depth], moved[node]] += 1
    found: dict[tuple[str, bool], Move] = {}
    for node, side in moved.items():
        scopes = (paths[node][:depth] for depth in range(1, len(paths[node])))
        scope = next(
            (prefix for prefix in scopes if leaving[prefix, side] == held[prefix] > 1), None
        )
        name = "/".join(scope) if scope else graph.nodes[node].key
        new = Move(name, "scope" if scope else "node", _side(not side), 0, 0, Range(0, 0))
        move, time = found.setdefault((name, bool(scope)), new), plan.times[node]
        move.nodes += 1
        move.time_ns += round(plan.measured.time_ns[node])
        move.moved_ns.low += round(time.moved_least_ns)
        move.moved_ns.high += round(time.moved_most_ns)
    return sorted(found.values(), key=lambda move: -move.time_ns)


def _side(on_device: bool) -> Side:
    return "device" if on_device else "host"


def node_rows(graph: MergedGraph, plan: Planned) -> list[NodeRow]:
    return [
        NodeRow(
            graph.nodes[node].node.name,
            graph.nodes[node].node.type,
            _side(before != ON_HOST),
            _side(after != ON_HOST),
            None if after == ON_HOST else after,
            round(plan.measured.time_ns[node]),
            round(plan.times[node].moved_least_ns),
            round(plan.times[node].moved_most_ns),
            plan.times[node].assumed,
        )
        for nodes, before, after in zip(plan.flow.pieces, plan.current, plan.proposed, strict=True)
        for node in nodes
        # A call that has inner nodes is listed as those nodes.
        if not (node in plan.measured.calls and plan.measured.calls[node].inner)
    ]


def node_lists(graph: MergedGraph, plan: Planned) -> NodeLists:
    ends = {merged.node.type for merged in graph.nodes if merged.node.role in ENDS}
    lists = NodeLists([], [], [[] for _ in calls_of(plan.proposed)])
    for row in node_rows(graph, plan):
        if row.type in ends:
            continue
        if row.call is None:
            lists.no_fuse_ops.append(row.name)
        else:
            lists.force_fuse_ops.append(row.name)
            lists.calls[row.call].append(row.name)
    return lists
