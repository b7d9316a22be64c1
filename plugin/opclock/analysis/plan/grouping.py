"""Groups the nodes on the device into offload calls. This stage is a heuristic."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from opclock.analysis.plan.cut import minimum_cut
from opclock.analysis.plan.problem import (
    ON_HOST,
    Placement,
    Problem,
    calls_of,
    components,
    numbered,
)
from opclock.analysis.plan.schedule import schedule

_MOST_ROUNDS = 8


class Solution(NamedTuple):
    placement: Placement
    lower_bound_ns: int
    """No placement that obeys the problem's constraints costs less."""


def solve(problem: Problem, current: Placement) -> Solution:
    """Choose the candidate placement with the least latency.

    The current placement wins a tie, if it is allowed.
    """
    sides = [call != ON_HOST for call in current]
    cut = minimum_cut(problem, sides)
    proposals = [cut.on_device]
    if problem.call_ns:
        # The plain cut does not see that an island on the host costs a second call.
        proposals.append(minimum_cut(problem, sides, problem.call_ns // 2).on_device)
    candidates: list[Placement] = [paying_calls(problem, proposal) for proposal in proposals]
    if all(sides[node] == side for node, side in problem.fixed.items()):
        candidates.insert(0, current)
    return Solution(
        min(candidates, key=lambda placement: schedule(problem, placement).latency_ns), cut.cost_ns
    )


def group_calls(problem: Problem, on_device: Sequence[bool]) -> list[int]:
    """Group the device's nodes into the fewest calls such that no path leaves one and returns.

    The host has the even stages and the device the odd ones, and no edge leads to an earlier stage.
    """
    stage: list[int] = []
    needs_no_host: list[bool] = []
    for side, sources in zip(on_device, problem.waits_for, strict=True):
        earliest = max((stage[source] for source in sources), default=0)
        stage.append(earliest + (earliest + side) % 2)
        needs_no_host.append(side and all(needs_no_host[source] for source in sources))
    # Weights and what is made from them alone join the first call that reads them.
    first_reader: dict[int, int] = {}
    for node in reversed(range(len(problem))):
        if needs_no_host[node] and node in first_reader:
            stage[node] = max(first_reader[node] - 1 + first_reader[node] % 2, 1)
        for source in problem.waits_for[node]:
            first_reader[source] = min(first_reader.get(source, stage[node]), stage[node])
    return numbered(
        [number if side else ON_HOST for number, side in zip(stage, on_device, strict=True)]
    )


def paying_calls(problem: Problem, on_device: Sequence[bool]) -> list[int]:
    """Group the nodes, and hand each call that does not pay for itself back to the host."""
    touching: dict[int, list[int]] = defaultdict(list)
    for index, transfer in enumerate(problem.transfers):
        for node in (transfer.source, *transfer.targets):
            touching[node].append(index)
    placement = group_calls(problem, on_device)
    for _ in range(_MOST_ROUNDS):
        dropped = [
            _drop_if_dear(problem, placement, calls, touching)
            for calls in _tied(problem, placement)
        ]
        if not any(dropped):
            break
        placement = group_calls(problem, [call != ON_HOST for call in placement])
    return placement


def _tied(problem: Problem, placement: Placement) -> list[list[list[int]]]:
    """Group the calls that share a variable, and so can only move back to the host together."""
    calls = calls_of(placement)
    shared = ([placement[node] for node in tie] for tie in problem.ties)
    leaders = components(len(calls), (tie for tie in shared if ON_HOST not in tie))
    sets: dict[int, list[list[int]]] = defaultdict(list)
    for leader, call in zip(leaders, calls, strict=True):
        sets[leader].append(call)
    return list(sets.values())


def _drop_if_dear(
    problem: Problem, placement: list[int], calls: list[list[int]], touching: dict[int, list[int]]
) -> bool:
    before = {node: placement[node] for call in calls for node in call}
    if any(node in problem.fixed for node in before):
        return False
    transfers = [
        problem.transfers[index] for index in {index for node in before for index in touching[node]}
    ]
    saved = sum(problem.device_ns[node] - problem.host_ns[node] for node in before)
    saved += sum(map(problem.call_time, calls)) + problem.copy_time(transfers, placement)
    for node in before:
        placement[node] = ON_HOST
    if saved > problem.copy_time(transfers, placement):
        return True
    for node, call in before.items():
        placement[node] = call
    return False
