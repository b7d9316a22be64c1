"""The operator table by class of module. A row holds all that ran within it, so rows overlap."""

from collections import defaultdict
from itertools import count

import numpy as np

from opclock.analysis.efficiency.roofs import GivenPeaks
from opclock.analysis.operators.grouping import group_calls
from opclock.analysis.operators.table import OperatorRow, chosen_calls, operator_rows, rows_of
from opclock.analysis.subset import Subset
from opclock.columns.arrays import NONE
from opclock.memo import stored
from opclock.model.trace import Trace


@stored
def class_rows(
    trace: Trace, subset: Subset, device: str | None, critical: bool, peaks: GivenPeaks
) -> list[OperatorRow]:
    """Largest first. Shares are of the nodes' totals, as in the tree of scopes."""
    keys, of_call = group_calls(trace, "class")
    paths = [key.split("/") for key in keys]
    chosen, divisor = chosen_calls(trace, subset, device), subset.divisor(trace)
    rows = []
    for names in _unrelated_sets(paths):
        of_path = [next((names[name] for name in path if name in names), NONE) for path in paths]
        group = np.where(chosen, np.array(of_path, np.int32)[of_call], NONE)
        rows += rows_of(trace, "class", list(names), group, divisor, critical, peaks)
    nodes = operator_rows(trace, "node", subset, device, critical, peaks)
    whole = sum(nodes.values("total_ns")) or 1
    for row in rows:
        row.share = row.total_ns / whole
    return sorted(rows, key=lambda row: (-row.total_ns, row.key))


def _unrelated_sets(paths: list[list[str]]) -> list[dict[str, int]]:
    """Number the classes within sets in which none holds another, so that a set takes one pass."""
    related: dict[str, set[str]] = defaultdict(set)
    for path in paths:
        for name in path:
            related[name].update(path)
    sets: dict[int, dict[str, int]] = defaultdict(dict)
    for name, others in related.items():
        names = next(sets[at] for at in count() if sets[at].keys().isdisjoint(others))
        names[name] = len(names)
    return list(sets.values())
