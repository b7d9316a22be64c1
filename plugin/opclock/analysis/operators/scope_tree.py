"""The tree of layers: each scope with all that ran within it, and the nodes as leaves."""

import numpy as np
from msgspec.structs import replace

from opclock.analysis.efficiency.roofs import NOT_GIVEN, GivenPeaks
from opclock.analysis.operators.grouping import group_calls
from opclock.analysis.operators.rows import grouped_rows
from opclock.analysis.operators.table import OperatorRow, chosen_calls, rows_of
from opclock.analysis.subset import Subset
from opclock.columns.arrays import NONE
from opclock.memo import memoized, stored
from opclock.model.recording import Interner
from opclock.model.trace import Trace

ROOT = ""


@stored
def scope_tree(
    trace: Trace,
    subset: Subset,
    device: str | None,
    critical: bool = False,
    peaks: GivenPeaks = NOT_GIVEN,
    fold: bool = False,
) -> dict[str, list[OperatorRow]]:
    """The rows directly under each scope. Shares are of the nodes' totals, as in the flat table."""
    scopes, of_call = group_calls(trace, "scope", fold)
    paths = [scope.split("/") for scope in scopes]
    chosen = chosen_calls(trace, subset, device)
    nodes = grouped_rows(trace, "node", subset, device, critical, peaks, fold)
    whole = sum(row.total_ns for row in nodes) or 1
    tree: dict[str, list[OperatorRow]] = {ROOT: []}
    for depth in range(max(map(len, paths), default=0)):
        keys: Interner[str] = Interner()
        of_scope = [
            keys["/".join(path[: depth + 1])] if len(path) > depth else NONE for path in paths
        ]
        group = np.where(chosen, np.array(of_scope)[of_call], NONE)
        for row in rows_of(
            trace, "scope", list(keys), group, subset.divisor(trace), critical, peaks
        ):
            row.depth, row.share = depth, row.total_ns / whole
            tree.setdefault(row.key.rpartition("/")[0], []).append(row)
    scope_of = scope_of_nodes(trace, fold)
    for node in nodes:
        scope = scope_of[node.key]
        leaf = replace(node, depth=scope.count("/") + 1, cumulative_share=None)
        tree.setdefault(scope, []).append(leaf)
    for rows in tree.values():
        for row in rows:
            row.children = len(tree.get(row.key, ())) if row.by == "scope" else 0
    return tree


@memoized
def scope_of_nodes(trace: Trace, fold: bool = False) -> dict[str, str]:
    """From a node's key to its scope's key."""
    nodes, scopes = group_calls(trace, "node", fold), group_calls(trace, "scope", fold)
    of_node = np.zeros(len(nodes.keys), np.int64)
    of_node[nodes.of_call] = scopes.of_call
    return {
        key: scopes.keys[scope] for key, scope in zip(nodes.keys, of_node.tolist(), strict=True)
    }
