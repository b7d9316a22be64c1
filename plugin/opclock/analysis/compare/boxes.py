"""Adds the operators' changes up into the boxes of the new run's graph."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from opclock.analysis.compare.rows import ChangeRow
from opclock.analysis.graph.flow import Detail, node_of_operators
from opclock.analysis.graph.outline import Group, Outline, graph_outline
from opclock.analysis.graph.picture import Box
from opclock.model.trace import Trace

Path = tuple[str, ...]


class BoxChange(Struct):
    change_ns: float
    significant: bool
    """Whether the box is or holds an operator with a significant change in the same direction."""


def box_changes(
    trace: Trace,
    detail: Detail,
    boxes: Sequence[Box],
    rows: Sequence[ChangeRow],
    base: Sequence[Trace],
) -> dict[str, BoxChange]:
    """The change in each box that holds a row, by the box's id.

    A removed operator counts under its old scope.
    """
    outline = graph_outline(trace, detail)
    at = outline.position[node_of_operators(trace)].tolist()
    spans = {
        key: (position, position + 1) for key, position in zip(trace.operator_keys, at, strict=True)
    }
    old_paths = {
        run.operator_keys[op]: node.path
        for run in base
        for node in run.graph.nodes
        for op in node.ops
    }
    scopes = _scope_spans(trace, outline)
    whole = (0, len(outline.nodes))
    first, last = (
        np.array(
            [
                spans.get(row.key, whole)
                if row.key is not None
                else _nearest(scopes, old_paths.get(row.base_key or "", ())) or whole
                for row in rows
            ],
            np.int64,
        )
        .reshape(-1, 2)
        .T
    )
    change = np.array([row.change_ns for row in rows])
    significant = np.array([row.significant for row in rows], np.bool_)
    drawn = np.array([row.key is not None for row in rows], np.bool_)

    groups = _group_spans(outline.root)
    nodes = dict(
        zip((node.key for node in trace.graph.nodes), outline.position.tolist(), strict=True)
    )
    found = {}
    for box in boxes:
        if box.kind == "node":
            held = drawn & (first == nodes[box.key or ""]) & (last == first + 1)
        else:
            held = (first >= groups[box.id][0]) & (last <= groups[box.id][1])
        if held.any():
            total = float(change[held].sum())
            found[box.id] = BoxChange(total, bool((change[held & significant] * total > 0).any()))
    return found


def _scope_spans(trace: Trace, outline: Outline) -> dict[Path, tuple[int, int]]:
    spans: dict[Path, tuple[int, int]] = {}
    for position, node in enumerate(outline.nodes.tolist()):
        path = trace.graph.nodes[node].path
        for depth in range(1, len(path)):
            spans[path[:depth]] = spans.get(path[:depth], (position,))[0], position + 1
    return spans


def _nearest(scopes: dict[Path, tuple[int, int]], path: Path) -> tuple[int, int] | None:
    around = (scopes.get(path[:depth]) for depth in range(len(path) - 1, 0, -1))
    return next(filter(None, around), None)


def _group_spans(root: Group) -> dict[str, tuple[int, int]]:
    groups = [root]
    for group in groups:
        groups += (child for child in group.children if isinstance(child, Group))
    return {group.id: (group.first, group.last) for group in groups}
