"""Finds which rows of several runs are the same thing."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from opclock.analysis.compare.entries import Entries, Entry
from opclock.columns.arrays import NONE, Ints

Rule = Literal["name", "structure", "numbering"]
"""``structure``: by scope, type and shape. ``numbering``: by name, apart from counters."""

_COUNTER = re.compile(r"(?:_\d+)+(?=/|$)")
_MOSTLY_UNMATCHED = 0.5


class Matching(NamedTuple):
    places: list[Ints]
    """For each run, the shared row of each of its rows."""
    rules: list[Rule]
    """For each shared row, the weakest rule that any run needed."""


def _structure(entry: Entry) -> Hashable:
    # A type alone would pair unrelated kernels.
    return (
        (entry.scope, entry.type, entry.shapes, entry.phase)
        if entry.type and (entry.scope or entry.shapes)
        else None
    )


def _unnumbered(entry: Entry) -> Hashable:
    if not entry.scope:
        return None
    # Strip counters from the scopes only: a node's own counter tells it from its neighbours.
    scopes, _, label = entry.name.rpartition("/") if entry.type else (entry.name, "", "")
    return _COUNTER.sub("", scopes), label, entry.type, entry.phase


# The signatures are tried in order. The key alone comes late, because the part of it that tells
# operators of the same name apart, such as a function's id, can change.
_SIGNATURES: tuple[tuple[Rule, Callable[[Entry], Hashable]], ...] = (
    ("name", lambda entry: (entry.key, entry.type, entry.scope, entry.phase)),
    ("name", lambda entry: (entry.name, entry.type, entry.scope, entry.phase)),
    ("name", lambda entry: (entry.name, entry.scope, entry.phase)),
    ("name", lambda entry: entry.key),
    ("name", lambda entry: entry.name),
    ("structure", _structure),
    ("numbering", lambda entry: _unnumbered(entry) if entry.phase == "optimizer" else None),
)


def match_runs(runs: Sequence[Entries]) -> Matching:
    known: list[Entry] = []
    matching = Matching([], [])
    for run in runs:
        place = np.full(len(run.rows), NONE)
        for rule, signature in _SIGNATURES:
            _pair(known, run.rows, place, rule, signature, matching.rules)
        times = run.total.mean
        # A model that is built twice in one process has all its layers numbered anew.
        if times[place == NONE].sum() > _MOSTLY_UNMATCHED * times.sum():
            _pair(known, run.rows, place, "numbering", _unnumbered, matching.rules)
        for index in np.flatnonzero(place == NONE).tolist():
            place[index] = len(known)
            known.append(run.rows[index])
            matching.rules.append("name")
        matching.places.append(place)
    return matching


def _pair(
    known: list[Entry],
    rows: list[Entry],
    place: Ints,
    rule: Rule,
    signature: Callable[[Entry], Hashable],
    rules: list[Rule],
) -> None:
    """Pair rows of equal signature in running order, if both sides have equally many."""
    free = np.ones(len(known), np.bool_)
    free[place[place != NONE]] = False
    alike: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, (members, left) in enumerate(((known, free), (rows, place == NONE))):
        for index in np.flatnonzero(left).tolist():
            alike[signature(members[index])][side].append(index)
    alike.pop(None, None)
    for theirs, ours in alike.values():
        if len(theirs) == len(ours):
            for row, index in zip(theirs, ours, strict=True):
                place[index] = row
                if rule != "name":
                    rules[row] = rule


def shared_share(first: Entries, second: Entries) -> float:
    """The share of a run's time that is in rows that both runs have: the lesser of the two."""
    ours, theirs = match_runs([first, second]).places
    shares = [
        float(run.total.mean[np.isin(own, other)].sum() / whole)
        for run, own, other in ((first, ours, theirs), (second, theirs, ours))
        if (whole := run.total.mean.sum())
    ]
    return min(shares, default=1.0)
