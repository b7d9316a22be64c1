"""Joins a PyTorch trace to its data flow, which holds only the operators that modules call."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from opclock.columns.arrays import NONE, number_groups
from opclock.columns.hierarchy import nearest_above
from opclock.link.graph.draft import Draft
from opclock.link.graph.names import path_of
from opclock.link.graph.work import Work
from opclock.model.events import HOST_WORK
from opclock.model.graph import Graph, Input, Node
from opclock.model.trace import Trace

_OWN_GROUP = {"backward": "(backward)", "optimizer": "(optimizer)", "input": "(input)"}


class Coverage(NamedTuple):
    """How much of the forward time inside modules the graph holds."""

    found: int
    expected: int


def add_module_graph(
    trace: Trace, graphs: Sequence[Graph], draft: Draft, work: Work, ops: Sequence[int]
) -> Coverage:
    """Give each operator a node inside its module, unless the graph holds under half the time."""
    operators = trace.operators
    nodes = {node.name: node for graph in reversed(graphs) for node in graph.nodes}
    forward = [op for op in ops if operators[op].phase not in _OWN_GROUP]
    called = {operators[op].name: op for op in forward if operators[op].name in nodes}
    drawn_in = {operators[op].scope: nodes[name].scope for name, op in called.items()}
    coverage = Coverage(
        sum(work.time[op] for op in forward if operators[op].scope in drawn_in.keys() - {""}),
        sum(work.time[op] for op in forward if operators[op].scope),
    )
    if not called or 2 * coverage.found < coverage.expected:
        return coverage

    nodes = _connected_to(called, nodes)
    # `aten::linear` leaves its work to `aten::addmm`, so the flow is led on through that.
    workers = _workers(trace, work, list(called.values()))
    onward = {operators[op].name: operators[worker].name for op, worker in workers.items()}
    for name, node in nodes.items():
        inputs = [
            Input(onward.get(source.node, source.node), source.port) for source in node.inputs
        ]
        nodes[name] = replace(node, inputs=inputs)
    for op, worker in workers.items():
        outer, inner = nodes[operators[op].name], operators[worker]
        nodes[inner.name] = _worker_node(outer, inner.name, inner.type)
        called[inner.name] = worker
    by_name = draft.add_graph(nodes.values())
    for name, op in called.items():
        draft.attach(op, by_name[name])

    for op in ops:
        if op not in draft.node_of:
            operator = operators[op]
            *scopes, label = path_of(operator.name, drawn_in.get(operator.scope, operator.scope))
            group = [_OWN_GROUP[operator.phase]] if operator.phase in _OWN_GROUP else []
            draft.nodes[draft.add_operator(op, None)].path = (*scopes, *group, label)
    return coverage


def _connected_to(called: Collection[str], nodes: dict[str, Node]) -> dict[str, Node]:
    """Leave out any flow that is no part of the forward pass, such as gradient clipping's."""
    neighbours: dict[str, list[str]] = defaultdict(list)
    for name, node in nodes.items():
        for source in node.inputs:
            neighbours[name].append(source.node)
            neighbours[source.node].append(name)
    reached, waiting = set(called), list(called)
    while waiting:
        new = set(neighbours[waiting.pop()]) - reached
        reached |= new
        waiting += new
    return {name: node for name, node in nodes.items() if name in reached or node.scope}


def _worker_node(outer: Node, name: str, op_type: str) -> Node:
    """Make the node of a nested operator that does the outer operator's work.

    Its edge from the outer operator is a call: a port past the outputs, which has no size.
    """
    return replace(outer, name=name, type=op_type, inputs=[Input(outer.name, len(outer.outputs))])


def _workers(trace: Trace, work: Work, called: list[int]) -> dict[int, int]:
    """Map each called operator to its slowest nested operator that has no other caller."""
    events, operators = trace.events, trace.operators
    is_call = (events.op != NONE) & events.of_kind(*HOST_WORK)
    is_called = is_call & np.isin(events.op, called)
    outer = nearest_above(events.parent, is_called)
    rows = np.flatnonzero(is_call & ~is_called & (outer != NONE))
    rows = rows[number_groups(events.op[rows], events.op[outer[rows]])[1]]
    callers: dict[int, list[int]] = defaultdict(list)
    for op, caller in zip(events.op[rows].tolist(), events.op[outer[rows]].tolist(), strict=True):
        callers[op].append(caller)
    workers: dict[int, int] = {}
    for op, (caller, *others) in callers.items():
        is_own = not others and operators[op].scope == operators[caller].scope
        if is_own and work.time[op] > work.time[workers.get(caller, caller)]:
            workers[caller] = op
    return workers
