"""Says what each operator computes, in the terms that all producers share."""

from collections import Counter, defaultdict
from functools import cache

import numpy as np
from msgspec.structs import replace

from opclock.columns.arrays import NONE, look_up, number_groups, occurs, sum_by
from opclock.model.events import Kind
from opclock.model.graph import Node
from opclock.model.operators import NO_OPERATOR, Operator, OperatorKind
from opclock.model.trace import Trace
from opclock.readers.common.kernel_kinds import kind_by_kernel_name
from opclock.readers.common.kinds import kind_by_words
from opclock.readers.vocabulary import vocabularies

_MOSTLY = 0.75
_INCIDENTAL = {"elementwise", "reduction", "layout", "other"}
"""The kinds of the kernels that prepare or finish another's work."""


def assign_kinds(trace: Trace) -> None:
    known = vocabularies(source.format for source in trace.sources)
    nodes = {op: merged.node for merged in trace.graph.nodes for op in merged.ops}
    by_words = cache(kind_by_words)

    def kind_of(operator: Operator, node: Node | None) -> OperatorKind:
        if operator.type == NO_OPERATOR:
            return "other"
        stated = (vocabulary.kind_of(operator.type, node) for vocabulary in known)
        kind = next(filter(None, stated), None) or by_words(operator.type)
        # Most optimizers are written as plain arithmetic.
        return "optimizer" if (kind, operator.phase) == ("elementwise", "optimizer") else kind

    trace.operators = [
        replace(operator, kind=kind_of(operator, nodes.get(op)))
        for op, operator in enumerate(trace.operators)
    ]
    _adopt_lookups(trace)
    _adopt_kernels_kinds(trace)


def _adopt_kernels_kinds(trace: Trace) -> None:
    """An operator whose type says nothing takes the kind that its kernels' names agree on.

    One that replays a whole graph runs several kinds, and stays ``other``.
    """
    events = trace.events
    rows = np.flatnonzero(events.of_kind(Kind.KERNEL, Kind.COLLECTIVE))
    is_unknown = np.array([operator.kind == "other" for operator in trace.operators], np.bool_)
    rows = rows[is_unknown[events.op[rows]]]
    group, first = number_groups(events.op[rows], events.name[rows], events.kind[rows])
    sums = sum_by(group, events.duration[rows], len(first))
    times: dict[int, Counter[OperatorKind]] = defaultdict(Counter)
    for row, time in zip(rows[first].tolist(), sums.tolist(), strict=True):
        kind: OperatorKind = "communication"
        if events.kind[row] == Kind.KERNEL:
            kind = kind_by_kernel_name(trace.strings[events.name[row]])
        times[int(events.op[row])][kind] += time
    for op, by_kind in times.items():
        [(kind, time)] = by_kind.most_common(1)
        if time >= _MOSTLY * by_kind.total() and by_kind.keys() <= {kind, *_INCIDENTAL}:
            trace.operators[op] = replace(trace.operators[op], kind=kind)


def _adopt_lookups(trace: Trace) -> None:
    """A gather that only ever runs inside an embedding is that embedding's work."""
    kinds = np.array([operator.kind for operator in trace.operators])
    if "embedding" not in kinds.tolist():
        return
    events = trace.events
    calls = np.flatnonzero(events.call == np.arange(len(events)))
    around = look_up(events.op, look_up(events.call, events.parent[calls]))
    elsewhere = np.where(look_up(kinds == "embedding", around, False), NONE, events.op[calls])
    only_inside = occurs(events.op[calls], len(kinds)) & ~occurs(elsewhere, len(kinds))
    for op in np.flatnonzero(only_inside & (kinds == "layout")).tolist():
        trace.operators[op] = replace(trace.operators[op], kind="embedding")
