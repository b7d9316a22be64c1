"""Time by Python function: as a tree of calls for the flame graph, and as a table."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from opclock.analysis.ledger.threads import chosen_pieces, lanes_of
from opclock.analysis.source.enclosing import counted_time
from opclock.analysis.source.own_time import is_users_frame, python_stretches
from opclock.analysis.source.stacks import stacks
from opclock.analysis.subset import Subset
from opclock.columns.arrays import NONE, Ints, look_up, occurs, sum_by
from opclock.columns.blocks import blocks
from opclock.memo import stored
from opclock.model.events import HOST_WORK, KERNELS, Flag, Kind
from opclock.model.trace import Trace

NOT_YOURS = "(outside your functions)"
NO_STACK = "(no stack)"


class FunctionRow(Struct):
    """Host times are None for a line that was only noted on device work."""

    name: str
    calls: float | None
    host_ns: float | None
    python_ns: float | None
    operators_ns: float | None
    waiting_ns: float | None
    device_ns: float | None
    library: bool


class Times(NamedTuple):
    """Times that add up from a function to its callers."""

    host: int = 0
    python: int = 0
    waiting: int = 0
    device: int = 0

    def plus(self, other: "Times") -> "Times":
        return Times(*map(int.__add__, self, other))


@dataclass
class CallNode:
    """All calls of one function with one stack. A node comes after its caller."""

    name: str
    caller: int
    library: bool
    calls: int | None = None
    """None where calls were not timed."""
    own: Times = field(default_factory=Times)
    total: Times = field(default_factory=Times)


def call_tree(trace: Trace, subset: Subset, *, libraries: bool) -> list[CallNode]:
    """Without ``libraries``, their frames count as the user's nearest one."""
    tree, (calls, *times) = stacks(trace), _stack_times(trace, subset)
    own = [Times(*row) for row in np.column_stack(times).tolist()]
    nodes: list[CallNode] = []
    places: dict[tuple[int, str], int] = {}

    def node_for(caller: int, name: str, library: bool) -> int:
        if (caller, name) not in places:
            places[caller, name] = len(nodes)
            nodes.append(CallNode(name, caller, library))
        return places[caller, name]

    place_of: list[int] = []
    for stack, (frame, above) in enumerate(
        zip(tree.frame.tolist(), tree.caller.tolist(), strict=True)
    ):
        place, library = NONE if above == NONE else place_of[above], bool(tree.is_library[frame])
        if libraries or not library:
            place = node_for(place, tree.frames[frame], library)
            if tree.is_timed[stack]:
                nodes[place].calls = (nodes[place].calls or 0) + int(calls[stack])
        place_of.append(place)
        node = nodes[node_for(NONE, NOT_YOURS, True) if place == NONE else place]
        node.own = node.own.plus(own[stack])
    nodes[node_for(NONE, NO_STACK, True)].own = Times(device=own[-1].device)

    for node in reversed(nodes):
        node.total = node.total.plus(node.own)
        if node.caller != NONE:
            caller = nodes[node.caller]
            # A line that a compiler noted may run on other threads, or after its caller returned.
            is_noted = node.calls is None and caller.calls is not None
            caller.total = caller.total.plus(
                Times(device=node.total.device) if is_noted else node.total
            )
    return nodes


def function_rows(trace: Trace, nodes: list[CallNode], divisor: int) -> list[FunctionRow]:
    """Largest first. A function's time within a call of itself counts once."""
    totals: dict[str, Times] = {}
    calls: Counter[str] = Counter()
    python: Counter[str] = Counter()
    for node, is_recursive in zip(nodes, _recursive(nodes), strict=True):
        if node.calls or any(node.total):
            total = Times() if is_recursive else node.total
            totals[node.name] = totals.get(node.name, Times()).plus(total)
            calls[node.name] += node.calls or 0
            python[node.name] += node.own.python
    libraries = {node.name for node in nodes if node.library}

    def per_step(value: int, *, known: bool = True) -> float | None:
        return None if not known else value if divisor == 1 else value / divisor

    has_device = bool(trace.events.of_kind(*KERNELS).any())
    rows = []
    for name, total in totals.items():
        is_timed = bool(calls[name] or python[name])
        on_host = is_timed or total.host > 0
        in_operators = max(total.host - total.python, 0)
        rows.append(
            FunctionRow(
                name=name,
                calls=per_step(calls[name], known=calls[name] > 0),
                host_ns=per_step(total.host, known=on_host),
                python_ns=per_step(python[name], known=is_timed),
                operators_ns=per_step(in_operators, known=on_host),
                waiting_ns=per_step(
                    min(total.waiting, in_operators), known=on_host and total.waiting > 0
                ),
                device_ns=per_step(total.device, known=has_device),
                library=name in libraries,
            )
        )
    return sorted(rows, key=lambda row: (-max(row.host_ns or 0, row.device_ns or 0), row.name))


def _recursive(nodes: list[CallNode]) -> list[bool]:
    """For each node, whether its function is among its callers."""
    callees: dict[int, list[int]] = {}
    for index, node in enumerate(nodes):
        callees.setdefault(node.caller, []).append(index)
    recursive = [False] * len(nodes)
    open_calls: Counter[str] = Counter()
    waiting = [(index, 1) for index in callees.get(NONE, ())]
    while waiting:
        index, change = waiting.pop()
        if change > 0:
            recursive[index] = open_calls[nodes[index].name] > 0
            waiting += [(index, -1), *((callee, 1) for callee in callees.get(index, ()))]
        open_calls[nodes[index].name] += change
    return recursive


@stored
def _stack_times(trace: Trace, subset: Subset) -> list[Ints]:
    """Each stack's calls, then its own ``Times``. The last entry is for work with no stack."""
    events, tree = trace.events, stacks(trace)
    count = len(tree.frame) + 1
    # A thread that runs no operator and none of the user's code only sleeps, as a progress bar's.
    is_active = occurs(
        events.lane[events.of_kind(*HOST_WORK) | is_users_frame(trace)], len(trace.lanes)
    )

    def covered(rows: Ints, start: Ints, end: Ints) -> Ints:
        times, lane = np.zeros(len(rows), np.int64), events.lane[rows]
        for rank in subset.ranks(trace):
            own = np.flatnonzero((is_active & lanes_of(trace, rank))[lane])
            times[own] = counted[rank].covered(start[own], end[own])
        return times

    counted = {rank: counted_time(trace, subset, rank) for rank in subset.ranks(trace)}
    calls, whole, python = np.zeros((3, count), np.int64)
    all_frames, stretches = np.flatnonzero(events.flagged(Flag.FRAME)), python_stretches(trace)
    for block in blocks(len(all_frames)):
        frames = all_frames[block]
        stack, start, duration = (
            column[frames] for column in (tree.of_event, events.start, events.duration)
        )
        # A call that was shorter than the clock's tick still counts.
        calls += sum_by(stack, covered(frames, start, start + np.maximum(duration, 1)) > 0, count)
        whole += sum_by(stack, covered(frames, start, start + duration), count)
    host = whole - sum_by(tree.caller, whole[:-1], count)
    for block in blocks(len(stretches.event)):
        event, start, end = (column[block] for column in stretches)
        python += sum_by(tree.of_event[event], covered(event, start, end), count)

    has_note = ~look_up(tree.is_timed, tree.of_event, True)
    event, kind, start, end = chosen_pieces(
        trace, subset.ranks(trace), lambda event, kind: (kind == Kind.WAIT) | has_note[event]
    )
    stack, time = tree.of_event[event], np.where(subset.events(trace)[event], end - start, 0)
    is_noted = has_note[event]
    noted = is_noted & np.isin(kind, (*HOST_WORK, Kind.INNER_CPU))
    host += sum_by(stack[noted], time[noted], count)
    waits = np.flatnonzero(kind == Kind.WAIT)
    waited = np.where(is_noted[waits], time[waits], covered(event[waits], start[waits], end[waits]))
    waiting = sum_by(stack[waits], waited, count)
    kernels = np.flatnonzero(events.of_kind(*KERNELS) & subset.events(trace))
    device = sum_by(tree.of_event[kernels], events.duration[kernels], count)
    return [calls, host, python, waiting, device]
