"""The whole graph with each node's times, as JSON and as Graphviz's DOT."""

from collections.abc import Iterator

import msgspec
import numpy as np
from msgspec import Struct

from opclock.analysis.graph.flow import node_of_operators
from opclock.analysis.operators.calls import operator_calls
from opclock.analysis.operators.table import chosen_calls, rows_of
from opclock.analysis.subset import Subset
from opclock.columns.arrays import NONE
from opclock.model.graph import CONTROL, Tensor
from opclock.model.trace import Trace
from opclock.model.units import format_size, format_time
from opclock.query.table import printable

_TIMES = ("host_ns", "host_self_ns", "device_ns", "device_busy_ns", "copy_ns", "total_ns")
_LONGEST_LABEL = 80
_HOST_HUE, _DEVICE_HUE = 0.58, 0.07


class TimedNode(Struct):
    """A graph node with its times as in the operator table, or None where it was not timed."""

    key: str
    name: str
    type: str
    path: tuple[str, ...]
    device: str | None
    on_device: bool
    call: str | None
    """The key of the offload call that it runs inside."""
    fused: list[str]
    outputs: list[Tensor]
    attributes: dict[str, str]
    calls: float = 0
    host_ns: float | None = None
    host_self_ns: float | None = None
    device_ns: float | None = None
    device_busy_ns: float | None = None
    copy_ns: float | None = None
    total_ns: float | None = None
    estimated: bool = False


class TensorEdge(Struct):
    source: str
    target: str
    port: int | None
    """None for an edge that only orders its nodes."""
    bytes: int | None
    crosses: bool


class TimedGraph(Struct):
    steps: int
    per_step: bool
    matched_share: float | None
    nodes: list[TimedNode]
    edges: list[TensorEdge]


def timed_graph(trace: Trace, subset: Subset) -> TimedGraph:
    graph = trace.graph
    keys = [merged.key for merged in graph.nodes]
    group = np.where(
        chosen_calls(trace, subset), node_of_operators(trace)[operator_calls(trace).op], NONE
    )
    rows = {row.key: row for row in rows_of(trace, "node", keys, group, subset.divisor(trace))}
    nodes = []
    for merged in graph.nodes:
        row, node = rows.get(merged.key), merged.node
        times = {name: getattr(row, name) for name in ("calls", *_TIMES, "estimated") if row}
        device = (row.device if row else None) or node.device or None
        call = None if merged.call is None else keys[merged.call]
        facts = (
            merged.path,
            device,
            merged.on_device,
            call,
            node.fused,
            node.outputs,
            node.attributes,
        )
        nodes.append(TimedNode(merged.key, node.name, node.type, *facts, **times))
    edges = [
        TensorEdge(
            keys[edge.source],
            keys[edge.target],
            None if edge.port == CONTROL else edge.port,
            edge.bytes,
            edge.crosses,
        )
        for edge in graph.edges
    ]
    return TimedGraph(subset.step_count(trace), subset.per_step, graph.matched_share, nodes, edges)


def graph_json(trace: Trace, subset: Subset) -> Iterator[str]:
    yield msgspec.json.format(msgspec.json.encode(timed_graph(trace, subset))).decode() + "\n"


def graph_dot(trace: Trace, subset: Subset) -> Iterator[str]:
    graph = timed_graph(trace, subset)
    times = "Mean time of one step" if graph.per_step and graph.steps else "Total time"
    legend = f"{times}. Blue: host. Orange: device. Darker: longer. ~: estimated."
    yield (
        "digraph opclock {\n"
        f'graph [label={_quoted(legend)}, labelloc=t, fontname="Helvetica", newrank=true];\n'
        'node [shape=box, style="filled,rounded", fontname="Helvetica"];\n'
        'edge [fontname="Helvetica", fontsize=10, color=gray40];\n'
    )
    ids = {node.key: f"n{index}" for index, node in enumerate(graph.nodes)}
    longest = max((node.total_ns or 0 for node in graph.nodes), default=0) or 1
    calls = {node.call for node in graph.nodes}
    scopes = {node.key: node.path if node.key in calls else node.path[:-1] for node in graph.nodes}
    opened: tuple[str, ...] = ()
    for node in sorted(graph.nodes, key=lambda node: scopes[node.key]):
        scope = scopes[node.key]
        while scope[: len(opened)] != opened:
            opened = opened[:-1]
            yield "}\n"
        for depth in range(len(opened), len(scope)):
            name = f"cluster_{ids[node.key]}_{depth}"
            yield f"subgraph {name} {{ label={_quoted(scope[depth])}; color=gray70;\n"
        opened = scope
        yield f"{ids[node.key]} [{_node_style(node, longest)}];\n"
    yield "}\n" * len(opened)
    for edge in graph.edges:
        style = [] if edge.bytes is None else [f"label={_quoted(format_size(edge.bytes))}"]
        style += ["style=dashed"] * (edge.port is None) + ["penwidth=3"] * edge.crosses
        yield f"{ids[edge.source]} -> {ids[edge.target]} [{', '.join(style)}];\n"
    yield "}\n"


def _node_style(node: TimedNode, longest: float) -> str:
    lines = [node.path[-1], *([node.type] if node.type not in ("", node.path[-1]) else [])]
    colour = "gray95"
    if node.total_ns is not None:
        lines.append(("~" if node.estimated else "") + format_time(node.total_ns))
        hue = _DEVICE_HUE if node.on_device else _HOST_HUE
        colour = f'"{hue} {0.08 + 0.55 * node.total_ns / longest:.2f} 1"'
    return f"label={_quoted(*lines)}, tooltip={_quoted(node.key)}, fillcolor={colour}"


def _quoted(*lines: str) -> str:
    """Quote and escape a label: Graphviz expands backslashes and HTML entities even in quotes."""
    half = _LONGEST_LABEL // 2
    short = (
        line if len(line) <= _LONGEST_LABEL else f"{line[:half]}…{line[-half:]}" for line in lines
    )
    escaped = (
        printable(line).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
        for line in short
    )
    return '"' + "\\n".join(escaped) + '"'
