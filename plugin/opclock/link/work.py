"""Says what each operator computes, in the terms that all producers share."""

from typing import get_args

import numpy as np
from msgspec.structs import replace

from opclock.columns.arrays import NONE, Ints, look_up, number_groups, occurs, run_starts, sum_by
from opclock.model.events import Kind
from opclock.model.graph import Node
from opclock.model.operators import NO_OPERATOR, Operator, OperatorKind
from opclock.model.trace import Trace
from opclock.readers.common.kernel_kinds import kind_by_kernel_name
from opclock.readers.common.kinds import kind_by_words
from opclock.readers.vocabulary import vocabularies

_MOSTLY = 0.75
_KINDS: tuple[OperatorKind, ...] = get_args(OperatorKind)
_CODES = {kind: code for code, kind in enumerate(_KINDS)}
_INCIDENTAL = [_CODES["elementwise"], _CODES["reduction"], _CODES["layout"], _CODES["other"]]
"""The kinds of the kernels that prepare or finish another's work."""


def assign_kinds(trace: Trace) -> None:
    known = vocabularies(source.format for source in trace.sources)
    graph = trace.graph.nodes
    node, op = graph.members("ops")
    tells = (graph.where("node.attributes") | graph.where("node.fused"))[node]
    nodes = dict(
        zip(op[tells].tolist(), (own.node for own in graph.pick(node[tells])), strict=True)
    )

    def kind_of(operator: Operator, node: Node | None) -> OperatorKind:
        if operator.type == NO_OPERATOR:
            return "other"
        for vocabulary in known:
            if kind := vocabulary.kind_of(operator.type, node):
                break
        else:
            kind = kind_by_words(operator.type)
        # Most optimizers are written as plain arithmetic.
        return "optimizer" if kind == "elementwise" and operator.phase == "optimizer" else kind

    operators = trace.operators
    kinds = np.array([_CODES[kind_of(own, nodes.get(op))] for op, own in enumerate(operators)], int)
    _adopt_lookups(trace, kinds)
    _adopt_kernels_kinds(trace, kinds)
    trace.operators = [
        operator if operator.kind == _KINDS[kind] else replace(operator, kind=_KINDS[kind])
        for operator, kind in zip(operators, kinds.tolist(), strict=True)
    ]


def _adopt_kernels_kinds(trace: Trace, kinds: Ints) -> None:
    """An operator whose type says nothing takes the kind that its kernels' names agree on.

    One that replays a whole graph runs several kinds, and stays ``other``.
    """
    events = trace.events
    rows = np.flatnonzero(events.of_kind(Kind.KERNEL, Kind.COLLECTIVE))
    rows = rows[(kinds == _CODES["other"])[events.op[rows]]]
    group, first = number_groups(events.op[rows], events.name[rows], events.kind[rows])
    times, rows = sum_by(group, events.duration[rows], len(first)), rows[first]
    named = (kind_by_kernel_name(trace.strings[name]) for name in events.name[rows].tolist())
    kind = np.array([_CODES[own] for own in named], int)
    kind[events.kind[rows] == Kind.COLLECTIVE] = _CODES["communication"]
    group, first = number_groups(events.op[rows], kind)
    op, kind, times = events.op[rows[first]], kind[first], sum_by(group, times, len(first))
    longest_first = np.lexsort((first, -times, op))
    op, kind, times = op[longest_first], kind[longest_first], times[longest_first]
    is_longest = run_starts(op)
    is_mixed = occurs(op[~is_longest & ~np.isin(kind, _INCIDENTAL)], len(kinds))
    agreed = is_longest & ~is_mixed[op] & (times >= _MOSTLY * sum_by(op, times, len(kinds))[op])
    kinds[op[agreed]] = kind[agreed]


def _adopt_lookups(trace: Trace, kinds: Ints) -> None:
    """A gather that only ever runs inside an embedding is that embedding's work."""
    is_embedding = kinds == _CODES["embedding"]
    if not is_embedding.any():
        return
    events = trace.events
    calls = np.flatnonzero(events.call == np.arange(len(events)))
    around = look_up(events.op, look_up(events.call, events.parent[calls]))
    elsewhere = np.where(look_up(is_embedding, around, False), NONE, events.op[calls])
    only_inside = occurs(events.op[calls], len(kinds)) & ~occurs(elsewhere, len(kinds))
    kinds[only_inside & (kinds == _CODES["layout"])] = _CODES["embedding"]
