"""The sides that minimise compute plus transfer, exactly, by a minimum cut."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from opclock.analysis.plan.problem import Problem
from opclock.model.errors import QueryError

_ROUND_FLOW = 2**29
"""scipy counts in 32 bits and overflows silently, so one round carries no more than this."""
_UNCUTTABLE = 2**61


class Cut(NamedTuple):
    on_device: list[bool]
    cost_ns: int
    """Compute plus transfer, with each tensor copied at most once and calls free."""


def minimum_cut(problem: Problem, preferred: Sequence[bool], toll_ns: int = 0) -> Cut:
    """A tie leaves nodes on their ``preferred`` side. ``toll_ns`` is added to every copy."""
    from scipy.sparse import csr_array

    count = len(problem)
    host, device = count, count + 1
    edges, vertices = _network(problem, toll_ns, host, device)
    paid_anyway = sum(map(min, problem.host_ns, problem.device_ns))
    most = sum(capacity for _, _, capacity in edges.finite)
    if most >= _UNCUTTABLE:
        raise QueryError("the times are too long to plan with: check the bandwidth and speed-up")
    rows = [*edges.finite, *((*pair, _UNCUTTABLE) for pair in edges.uncuttable)]
    tails, heads, capacities = np.array(rows, np.int64).reshape(-1, 3).T
    ends = tails.astype(np.int32), heads.astype(np.int32)
    flow, residual = _maximum_flow(
        csr_array((capacities, ends), (vertices,) * 2), host, device, most
    )

    # Any set that holds the host but not the device, and that no spare capacity leaves, is a
    # minimum cut.
    must_offload = _reachable(residual.T.tocsr(), [device])
    staying = [node for node in range(count) if not preferred[node] and node not in must_offload]
    on_host = _reachable(residual, [host, *staying])
    return Cut([node not in on_host for node in range(count)], paid_anyway + flow)


class _Edges(NamedTuple):
    """An edge is paid for when its tail is on the host and its head on the device."""

    finite: list[tuple[int, int, int]]
    uncuttable: set[tuple[int, int]]


def _network(problem: Problem, toll_ns: int, host: int, device: int) -> tuple[_Edges, int]:
    finite, uncuttable = edges = _Edges([], set())
    for node, (there, here) in enumerate(zip(problem.device_ns, problem.host_ns, strict=True)):
        finite.append((host, node, there - here) if there > here else (node, device, here - there))
    uncuttable.update((n, device) if side else (host, n) for n, side in problem.fixed.items())
    for tie in problem.ties:
        uncuttable.update(pairwise(tie), pairwise(tie[::-1]))
    vertices = device + 1
    for source, targets, h2d_ns, d2h_ns, _ in problem.transfers:
        any_on_device = any_on_host = targets[0]
        if len(targets) > 1:
            # One vertex for each direction stands for all the readers, so a copy counts once.
            any_on_device, any_on_host, vertices = vertices, vertices + 1, vertices + 2
            uncuttable.update((any_on_device, target) for target in targets)
            uncuttable.update((target, any_on_host) for target in targets)
        finite.append((source, any_on_device, h2d_ns + toll_ns))
        finite.append((any_on_host, source, d2h_ns + toll_ns))
    return edges, vertices


def _maximum_flow(residual: Any, source: int, sink: int, most: int) -> tuple[int, Any]:
    """In rounds of ever finer units, each of which fits 32 bits. The last is in nanoseconds."""
    from scipy.sparse.csgraph import maximum_flow

    total = 0
    while True:
        unit = most // _ROUND_FLOW + 1
        coarse = residual.copy()
        coarse.data = np.minimum(coarse.data // unit, _ROUND_FLOW + 1).astype(np.int32)
        found = maximum_flow(coarse, source, sink)
        residual = residual - found.flow.astype(np.int64) * unit
        residual.eliminate_zeros()
        total += int(found.flow_value) * unit
        if unit == 1:
            return total, residual
        # What still fits is what rounding took from the edges of this round's cut.
        most = min(most - int(found.flow_value) * unit, unit * coarse.nnz)


def _reachable(graph: Any, starts: list[int]) -> set[int]:
    first, heads = graph.indptr.tolist(), graph.indices.tolist()
    seen, pending = set(starts), list(starts)
    while pending:
        vertex = pending.pop()
        new = set(heads[first[vertex] : first[vertex + 1]]) - seen
        seen |= new
        pending += new
    return seen
