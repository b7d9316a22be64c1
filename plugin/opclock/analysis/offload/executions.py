"""Finds each offload call's executions, and infers those that were not profiled."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from opclock.columns.arrays import NONE, Ints, look_up, max_by, min_by, number_groups, sum_by
from opclock.columns.hierarchy import nearest
from opclock.memo import stored
from opclock.model.events import KERNELS, LAUNCHED_WORK, Flag, Kind
from opclock.model.trace import Trace


class Batching(NamedTuple):
    fed: int
    compiled: int

    @property
    def executions(self) -> int:
        return -(-self.fed // self.compiled)


class Spans(NamedTuple):
    call: Ints
    """Index into ``Offloads.event``."""
    start: Ints
    end: Ints


@dataclass
class Offloads:
    event: Ints
    """The host events that hand a compiled program to a device, in rising order."""
    executions: Spans
    execution_lane: Ints
    """For each execution, a lane of the device that ran it."""
    work: Ints
    """The events of the kernels, copies and CPU work that the calls caused."""
    work_call: Ints
    """For each event of ``work``, its call's index into ``event``."""
    unprofiled: Ints
    """For each call, how many more executions it is inferred to have run."""
    unprofiled_ns: Ints
    """Their estimated length, all together."""
    batching: dict[int, Batching]
    """By operator."""


@stored
def find_offloads(trace: Trace) -> Offloads:
    events = trace.events
    is_offload = events.flagged(Flag.OFFLOAD) & (events.op != NONE)
    calls = np.flatnonzero(is_offload)
    if not len(calls):
        return Offloads(calls, Spans(calls, calls, calls), calls, calls, calls, calls, calls, {})
    around = nearest(events.parent, is_offload)

    def call_of(origin: Ints) -> Ints:
        found = look_up(around, origin)
        return np.where(found == NONE, NONE, np.searchsorted(calls, found))

    work = np.flatnonzero(events.of_kind(*LAUNCHED_WORK))
    cause = events.cause[work]
    in_execution = look_up(events.kind, cause, 0) == Kind.EXECUTION
    origin = np.where(in_execution, look_up(events.cause, cause), cause)
    # With no launch, work is tied to its call by name, or by lying inside it on a host thread.
    by_name = np.where(look_up(is_offload, events.call[work], False), events.call[work], work)
    work_call = call_of(np.where(origin == NONE, by_name, origin))
    known = work_call != NONE
    work, work_call, in_execution = work[known], work_call[known], in_execution[known]

    marked = np.flatnonzero(events.kind == Kind.EXECUTION)
    marked = marked[call_of(events.cause[marked]) != NONE]
    marked_call = call_of(events.cause[marked])
    loose = ~in_execution & events.of_kind(*KERNELS, Kind.INNER_CPU)[work]
    loose &= ~np.isin(work_call, marked_call)
    start = events.start[marked]
    recorded = Spans(marked_call, start, start + events.duration[marked])
    implied, implied_lanes = _implied_executions(trace, work[loose], work_call[loose])
    executions = Spans(*map(np.concatenate, zip(recorded, implied, strict=True)))
    lanes = np.concatenate([events.lane[marked], implied_lanes])
    batching = _batching(trace)
    unprofiled = _unprofiled(events.op[calls], executions, batching)
    return Offloads(calls, executions, lanes, work, work_call, *unprofiled, batching)


def _implied_executions(trace: Trace, work: Ints, call: Ints) -> tuple[Spans, Ints]:
    """Where a device marks no executions, count a call's kernels on one device as one execution.

    Returns their spans and lanes.
    """
    _, device = np.unique([lane.device for lane in trace.lanes], return_inverse=True)
    group, first = number_groups(call, device[trace.events.lane[work]])
    start = trace.events.start[work]
    end = max_by(group, start + trace.events.duration[work], len(first), np.iinfo(np.int64).min)
    return Spans(call[first], min_by(group, start, len(first)), end), trace.events.lane[work[first]]


def _unprofiled(op: Ints, executions: Spans, batching: dict[int, Batching]) -> tuple[Ints, Ints]:
    """Infer the number and total length of each call's executions that were not profiled.

    A call with no profile is taken to have run like its operator's other calls, and a batch to
    have taken as many executions as it needs.
    """
    node, first = number_groups(op)
    measured = np.bincount(executions.call, minlength=len(op))
    node_count = sum_by(node, measured, len(first))
    usual = np.rint(node_count / np.maximum(sum_by(node, np.sign(measured), len(first)), 1))
    needed = np.array(
        [batching[call_op].executions if call_op in batching else 1 for call_op in op[first]]
    )
    expected = np.where(usual == 1, needed, usual).astype(np.int64)[node]
    missing = np.where((measured == 0) | (usual[node] == 1), np.maximum(expected - measured, 0), 0)
    spans = sum_by(node[executions.call], executions.end - executions.start, len(first))
    return missing, missing * (spans // np.maximum(node_count, 1))[node]


def _batching(trace: Trace) -> dict[int, Batching]:
    """The batch that each call was fed, and the one that its program was compiled for."""
    nodes = trace.graph.nodes
    inners = enumerate(nodes.values("node.inner"))
    calls = nodes.pick([index for index, inner in inners if inner and inner.batch_axes])
    outputs = {
        merged.node.name: merged.node.outputs
        for merged in (nodes if calls else ())
        if merged.call is None
    }
    found: dict[int, Batching] = {}
    for call in calls:
        inner = call.node.inner
        assert inner is not None
        for source, compiled, axis in zip(
            call.node.inputs, inner.input_tensors, inner.batch_axes, strict=False
        ):
            made = outputs.get(source.node, [])
            fed = made[source.port].shape if 0 <= source.port < len(made) else None
            sizes = [
                shape[axis] for shape in (fed, compiled.shape) if shape and 0 <= axis < len(shape)
            ]
            if len(sizes) == 2 and min(sizes) > 0:
                found |= dict.fromkeys(call.ops, Batching(*sizes))
                break
    return found
