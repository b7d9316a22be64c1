"""Finds the stretches of the dependency graph that a word such as ``type:aten::mm`` stands for."""

from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np

from opclock.analysis.ledger.host_communication import host_collectives
from opclock.analysis.operators.calls import operator_calls
from opclock.analysis.operators.grouping import GROUPINGS, GroupBy, group_calls
from opclock.analysis.operators.selection import selected_calls
from opclock.analysis.replay.graph import GAP, dependency_graph
from opclock.analysis.source.regions import regions
from opclock.analysis.source.stacks import has_source, stacks
from opclock.columns.arrays import NONE, Ints, Mask, look_up, occurs
from opclock.columns.hierarchy import at_or_under, nearest
from opclock.columns.intervals import union
from opclock.model.errors import QueryError
from opclock.model.events import KERNELS, LAUNCHED_WORK, Kind, is_among
from opclock.model.trace import Trace

ACTIVITIES: dict[str, tuple[Kind, ...]] = {
    "kernels": (Kind.KERNEL,),
    "host": (Kind.OPERATOR, Kind.INNER_CPU, Kind(int(GAP))),
    "python": (Kind(int(GAP)),),
    "launch": (Kind.LAUNCH,),
    "input": (Kind.INPUT,),
    "communication": (Kind.COLLECTIVE,),
    "h2d": (Kind.H2D,),
    "d2h": (Kind.D2H,),
}
_WITH_NESTED_CALLS = ("node", "type", "shape")
"""In the other groupings, a nested call belongs to a row for reasons of its own."""


def selected_stretches(trace: Trace, what: str) -> Mask:
    """Over the graph's points. A name that the run lacks is an error."""
    graph = dependency_graph(trace)
    if what in ACTIVITIES:
        kind = graph.kind
        if (on_host := host_collectives(trace)).any():
            kind = np.where(look_up(on_host, graph.event, False), np.uint8(Kind.COLLECTIVE), kind)
        return is_among(kind, ACTIVITIES[what])
    by, colon, key = what.partition(":")
    if colon and by == "kernel":
        return look_up(_kernels(trace, key), graph.event, False)
    if colon and by == "region" and key in regions(trace).names:
        return _region(trace, key)
    if colon and by == "function":
        return look_up(_work_of_calls(trace, _calls_in_function(trace, key)), graph.event, False)
    for grouping in GROUPINGS:
        if colon and by == grouping:
            return look_up(_work_of_row(trace, grouping, key), graph.event, False)
    prefixes = ", ".join(f"{prefix}:" for prefix in ("kernel", "function", *GROUPINGS))
    raise QueryError(
        f"cannot select {what!r}: write one of {', '.join(ACTIVITIES)}, or a name after one of "
        f"{prefixes}"
    )


def calls_of_events(trace: Trace) -> Ints:
    """For each event, its row of ``operator_calls``, or NONE."""
    return operator_calls(trace).of_events(trace, np.arange(len(trace.events), dtype=np.int32))


def _kernels(trace: Trace, text: str) -> Mask:
    events, wanted = trace.events, text.casefold()
    holds = np.array([wanted in name.casefold() for name in trace.strings], np.bool_)
    selected: Mask = events.of_kind(*KERNELS, Kind.INNER_CPU) & holds[events.name]
    if not selected.any():
        raise QueryError(f"no kernel's name holds {text!r}")
    return selected


def _region(trace: Trace, name: str) -> Mask:
    """Its calls; and in each visit that launches nothing, also the time between them."""
    graph, events, found = dependency_graph(trace), trace.events, regions(trace)
    visit = found.visits_among(np.array([own == name for own in found.names]))
    of_work = look_up(visit, found.of_event[events.of_kind(*LAUNCHED_WORK)])
    rows = found.event[(visit == np.arange(len(visit))) & ~occurs(of_work, len(visit))]
    thread = graph.axis.track_of(rows)
    visited = union(*(graph.axis.key(thread, time[rows]) for time in (events.start, events.end)))
    gaps = np.flatnonzero(graph.kind == GAP)
    key = graph.key[gaps]
    selected = occurs(gaps[visited.covered(key, key + 1) > 0], len(graph.key))
    if selected_calls(trace, "region", name).any():
        selected |= look_up(_work_of_row(trace, "region", name), graph.event, False)
    return selected


def _calls_in_function(trace: Trace, name: str) -> Mask:
    """``name`` is a frame as recorded, or a function's name alone."""
    if not has_source(trace):
        raise QueryError(f"cannot select the function {name!r}: record with --stacks")
    tree = stacks(trace)
    is_named = np.array([text == name or text.endswith(f": {name}") for text in tree.frames])
    within = at_or_under(tree.caller, is_named[tree.frame])
    chosen = look_up(within, look_up(tree.of_event, operator_calls(trace).event), False)
    if not chosen.any():
        hint = _hint(name, [text.rpartition(": ")[2] for text in tree.frames])
        raise QueryError(f"no operator ran in a function {name!r}{hint}")
    return chosen


def _hint(key: str, keys: Sequence[str]) -> str:
    alike = [name for name in keys if key.casefold() in name.casefold() and name != key][:3]
    alike = alike or [name for name in get_close_matches(key, keys) if name != key]
    return f"; there is {', '.join(map(repr, alike))}" if alike else ""


def _work_of_row(trace: Trace, by: GroupBy, key: str) -> Mask:
    chosen = selected_calls(trace, by, key)
    if not chosen.any():
        raise QueryError(f"the run has no {by} {key!r}{_hint(key, group_calls(trace, by).keys)}")
    return _work_of_calls(trace, chosen, with_nested=by in _WITH_NESTED_CALLS)


def _work_of_calls(trace: Trace, chosen: Mask, *, with_nested: bool = False) -> Mask:
    """Over events: the calls' kernels and copies; for a call that has none, its time on the host.

    A faster kernel takes as long to launch, so the host's part of such a call stays as it is.
    """
    events = trace.events
    is_head = occurs(operator_calls(trace).event[chosen], len(events))
    head = nearest(events.parent, is_head)
    heads = np.flatnonzero(is_head)
    if len(nested := heads[look_up(head, events.parent[heads]) != NONE]):
        head = nearest(events.parent, is_head & ~occurs(nested, len(events)))
    around = look_up(head, events.call)
    is_work = events.of_kind(*LAUNCHED_WORK)
    selected: Mask = (around != NONE) & (is_work | ~occurs(around[is_work], len(events))[around])
    return selected if with_nested else selected & is_head[events.call]
