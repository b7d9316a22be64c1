"""A placement as a run of its own, so that it can be drawn like any other graph."""

from msgspec.structs import replace

from opclock.analysis.plan.planner import Planned
from opclock.analysis.plan.problem import ON_HOST, Placement
from opclock.analysis.plan.support import plain_path
from opclock.columns.records import Records
from opclock.model.events import Events
from opclock.model.graph import CONTROL, Edge, MergedGraph, MergedNode
from opclock.model.operators import HOST, Operator, ReportedTime
from opclock.model.trace import Trace
from opclock.readers.tensorflow.op_types import plain_type


def as_run(graph: MergedGraph, plan: Planned, placement: Placement) -> Trace:
    """Build a trace that shows the graph under a placement.

    Its nodes are those of ``plan.times``, in order, with the model's scopes and no calls.
    """
    on_device = {
        node: call != ON_HOST
        for nodes, call in zip(plan.flow.pieces, placement, strict=True)
        for node in nodes
    }
    run = Trace(Events.of(0), [""], [], [])
    drawn_nodes = []
    for node, time in plan.times.items():
        merged, side = graph.nodes[node], on_device[node]
        path, device = plain_path(merged), "device" if side else HOST
        kind = plain_type(merged.node.type) if side else merged.node.type
        defined = replace(merged.node, type=kind, device=device)
        drawn = MergedNode(merged.key, path, defined, [], side)
        drawn_nodes.append(drawn)
        if merged.ops:
            op, moved = len(run.operators), side != plan.measured.on_device[node]
            time_ns = round(time.moved_most_ns if moved else plan.measured.time_ns[node])
            drawn.ops = [op]
            scope = "/".join(path[:-1])
            run.operators.append(Operator(merged.key, kind, "", device, scope))
            host_ns, device_ns = (None, time_ns) if side else (time_ns, None)
            run.reported.append(ReportedTime(op, 1, host_ns, device_ns, estimated=moved))
    index = {node: position for position, node in enumerate(plan.times)}
    edges = [
        replace(
            edge,
            source=index[edge.source],
            target=index[edge.target],
            crosses=edge.port != CONTROL and on_device[edge.source] != on_device[edge.target],
        )
        for edge in plan.flow.edges
    ]
    run.graph = MergedGraph(Records.of(MergedNode, drawn_nodes), Records.of(Edge, edges))
    return run
