"""Runs a placement's subgraphs and copies on three resources: the CPU, the device and the link."""

import heapq
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from opclock.analysis.plan.problem import ON_HOST, Placement, Problem, calls_of

Resource = Literal["cpu", "device", "link"]
TaskKind = Literal["host", "call", "h2d", "device", "d2h"]
RESOURCES: dict[TaskKind, Resource] = {
    "host": "cpu",
    "call": "cpu",
    "h2d": "link",
    "device": "device",
    "d2h": "link",
}
_CALL_PARTS: tuple[TaskKind, ...] = ("call", "h2d", "device", "d2h")


@dataclass(eq=False)
class Task:
    kind: TaskKind
    call: int
    """The call that it is part of. For the host's work, the first call that needs it."""
    duration_ns: int = 0
    start_ns: int = 0
    nodes: list[int] = field(default_factory=list)
    """For a copy, the nodes whose tensors it moves."""
    bytes: int = 0


class Schedule(NamedTuple):
    tasks: list[Task]
    latency_ns: int

    def busy_ns(self, resource: Resource) -> int:
        return sum(task.duration_ns for task in self.tasks if RESOURCES[task.kind] == resource)


def schedule(problem: Problem, placement: Placement) -> Schedule:
    """Simulate one request. A free resource takes the ready task that the earliest call needs."""
    calls = calls_of(placement)
    parts = [{kind: Task(kind, number) for kind in _CALL_PARTS} for number in range(len(calls))]
    order: list[tuple[Task, Task]] = []
    for number, (members, part) in enumerate(zip(calls, parts, strict=True)):
        part["call"].duration_ns = problem.call_time(members)
        part["device"].duration_ns = sum(problem.device_ns[node] for node in members)
        part["device"].nodes = members
        order += zip(part.values(), list(part.values())[1:], strict=False)
        if number and problem.resident:
            order.append((parts[number - 1]["device"], part["device"]))
    for transfer in problem.transfers:
        for copy in problem.copies(transfer, placement):
            task = parts[copy.call][copy.direction]
            task.duration_ns += copy.time_ns
            task.bytes += transfer.bytes
            task.nodes.append(transfer.source)

    on_host = _host_tasks(problem, placement, len(calls))
    for node, sources in enumerate(problem.waits_for):
        begins = on_host.get(node) or parts[placement[node]]["call"]
        for source in sources:
            if placement[source] == ON_HOST or placement[source] != placement[node]:
                order.append((on_host.get(source) or parts[placement[source]]["d2h"], begins))
    tasks = [*dict.fromkeys(on_host.values()), *(task for part in parts for task in part.values())]
    latency = _simulate(tasks, [pair for pair in dict.fromkeys(order) if pair[0] is not pair[1]])
    return Schedule(sorted(tasks, key=lambda task: task.start_ns), latency)


def _host_tasks(problem: Problem, placement: Placement, call_count: int) -> dict[int, Task]:
    """Map each host node to its task.

    Nodes share a subgraph if they follow the same call and are needed by the same call.
    """
    follows = list(placement)
    needed_by = [call_count if call == ON_HOST else call for call in placement]
    for node, sources in enumerate(problem.waits_for):
        if placement[node] == ON_HOST:
            follows[node] = max((follows[source] for source in sources), default=ON_HOST)
    for node in reversed(range(len(problem))):
        for source in problem.waits_for[node]:
            if placement[source] == ON_HOST:
                needed_by[source] = min(needed_by[source], needed_by[node])
    subgraphs: dict[Hashable, Task] = {}
    of_node = {}
    for node, call in enumerate(placement):
        if call == ON_HOST:
            key = follows[node], needed_by[node]
            task = of_node[node] = subgraphs.get(key) or Task("host", needed_by[node])
            subgraphs[key] = task
            task.nodes.append(node)
            task.duration_ns += problem.host_ns[node]
    return of_node


def _simulate(tasks: list[Task], order: list[tuple[Task, Task]]) -> int:
    """Set each task's start, and return when the last ends."""
    number = {task: index for index, task in enumerate(tasks)}
    blockers = [0] * len(tasks)
    followers: dict[int, list[int]] = defaultdict(list)
    for first, second in order:
        followers[number[first]].append(number[second])
        blockers[number[second]] += 1
    ready: dict[Resource, list[tuple[int, int]]] = {resource: [] for resource in RESOURCES.values()}
    running: list[tuple[int, int]] = []
    free_at = dict.fromkeys(ready, 0)
    now = 0

    def release(index: int) -> None:
        task = tasks[index]
        task.start_ns = now
        if task.duration_ns:
            heapq.heappush(ready[RESOURCES[task.kind]], (task.call, index))
        else:
            heapq.heappush(running, (now, index))

    for index, count in enumerate(blockers):
        if not count:
            release(index)
    while True:
        while running and running[0][0] == now:
            for follower in followers[heapq.heappop(running)[1]]:
                blockers[follower] -= 1
                if not blockers[follower]:
                    release(follower)
        for resource, waiting in ready.items():
            if waiting and free_at[resource] <= now:
                index = heapq.heappop(waiting)[1]
                tasks[index].start_ns = now
                free_at[resource] = now + tasks[index].duration_ns
                heapq.heappush(running, (free_at[resource], index))
        if not running:
            assert not any(blockers), "the calls form a cycle"
            return now
        now = running[0][0]
