"""What is on screen for a set of open groups, and which groups to open at first."""

import heapq
import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from opclock.analysis.graph.flow import Detail, graph_flow, whole_run_times
from opclock.analysis.graph.outline import Group, graph_outline
from opclock.columns.arrays import Ints, Mask
from opclock.model.trace import Trace

# The sizes that the page draws with, in pixels, gaps included.
_BOX_WIDTH, _BOX_HEIGHT = 200, 60
_FRAME_WIDTH, _FRAME_HEIGHT = 24, 62
_GRID_COLUMNS = 4
_WRAPS_FROM, _WRAPPED_ROWS = 7, 4
"""The page wraps a chain of this many boxes into columns."""

_WORTH_OPENING = 0.05
_DOMINANT = 0.3
"""A group with this share of the time is opened even if the picture then needs some panning."""
_PANNING = 2
_MOST_CALLS_OPENED = 3
_MOST_TRIES = 40


@dataclass(eq=False)
class Item:
    """A node or a group, as drawn."""

    content: Group | int
    label: str
    """A scope that holds only one thing to draw is skipped, and named here."""
    first: int
    last: int
    children: list["Item"] | None = field(default=None, repr=False)

    @property
    def group(self) -> Group | None:
        return self.content if isinstance(self.content, Group) else None


class Scene:
    def __init__(self, trace: Trace, detail: Detail, pinned: int | None = None) -> None:
        self.trace, self.detail = trace, detail
        self.outline = graph_outline(trace, detail)
        self.flow = graph_flow(trace, detail)
        if pinned is not None and not self.flow.shown[pinned]:
            self.flow = graph_flow(trace, detail, pinned)
        self.root = Item(self.outline.root, "", 0, len(self.outline.nodes))
        self._shown = self.running_sum(self.flow.shown)
        self._time = self.running_sum(whole_run_times(trace))
        self._pairs: dict[Item, list[tuple[int, int]]] = {}

    def running_sum(self, by_node: Ints | Mask) -> Ints:
        """An item's sum is the value at its ``last`` less that at its ``first``."""
        return np.concatenate([[0], np.cumsum(by_node[self.outline.nodes], dtype=np.int64)])

    def children(self, item: Item) -> list[Item]:
        if item.children is None:
            item.children = [self._item(child) for child in self._drawn(item.group)]
        return item.children

    def path_to(self, node: int) -> list[Item]:
        """The items around a node, from the outside in, and then its own if it is drawn."""
        position = int(self.outline.position[node])
        path = [self.root]
        while inner := [
            child for child in self.children(path[-1]) if child.first <= position < child.last
        ]:
            path += inner
        return path[1:]

    def first_view(self, width: int, height: int) -> set[str]:
        """Open the offload calls, then the hottest groups for as long as the picture fits."""
        calls = set(self.trace.graph.inner_nodes()[1].tolist())
        paths = (self.path_to(call) for call in sorted(calls)[:_MOST_TRIES])
        hottest = heapq.nlargest(_MOST_CALLS_OPENED, paths, key=lambda p: self._share(p[-2:][0]))
        opened = {item for path in hottest for item in path if item.group}
        closed = {
            child for item in (self.root, *opened) for child in self.children(item) if child.group
        }
        closed -= opened
        size = self._size(self.root, opened)
        least = _WORTH_OPENING
        for _ in range(_MOST_TRIES):
            item = max(
                closed,
                key=lambda candidate: (self._share(candidate), -candidate.first),
                default=None,
            )
            if item is None or self._share(item) < least:
                break
            closed.remove(item)
            slack = _PANNING if self._share(item) > _DOMINANT else 1
            larger = self._size(self.root, opened | {item})
            is_alone = len(self.children(self.root)) == 1 and not opened
            limits = max(width * slack, size[0]), max(height * slack, size[1])
            if is_alone or (larger[0] <= limits[0] and larger[1] <= limits[1]):
                opened.add(item)
                closed.update(child for child in self.children(item) if child.group)
                size = larger
            else:
                # Open groups draw the eye, so none may be much colder than one left closed.
                least = max(least, self._share(item) / 2)
        return {item.group.id for item in opened if item.group}

    def _share(self, item: Item) -> float:
        return int(self._time[item.last] - self._time[item.first]) / max(int(self._time[-1]), 1)

    def _drawn(self, group: Group | None) -> list[Group | int]:
        shown = self._shown
        return [
            child
            for child in (group.children if group else ())
            if (
                shown[child.last] > shown[child.first]
                if isinstance(child, Group)
                else self.flow.shown[child]
            )
        ]

    def _item(self, content: Group | int) -> Item:
        skipped: list[str] = []
        while isinstance(content, Group):
            drawn = self._drawn(content)
            if len(drawn) > 1 or content.kind == "call":
                label = "/".join([*skipped, content.label])
                return Item(content, label, content.first, content.last)
            skipped += [content.label] if content.kind == "scope" else []
            content = drawn[0]
        position = int(self.outline.position[content])
        label = "/".join([*skipped, self.trace.graph.nodes.values("path")[content][-1]])
        return Item(content, label, position, position + 1)

    def _forward_pairs(self, item: Item) -> list[tuple[int, int]]:
        """The edges between an item's children that follow their order, sorted."""
        if item not in self._pairs:
            ends = self.outline.position[np.stack([self.flow.source, self.flow.target])]
            ends = ends[:, ((ends >= item.first) & (ends < item.last)).all(axis=0)]
            firsts = [child.first for child in self.children(item)]
            source, target = np.searchsorted(firsts, ends, side="right") - 1
            codes = np.unique((source * len(firsts) + target)[source < target])
            self._pairs[item] = [divmod(code, len(firsts)) for code in codes.tolist()]
        return self._pairs[item]

    def _size(self, item: Item, opened: Collection[Item]) -> tuple[int, int]:
        """Roughly the room that a layered layout takes. Recurses only into open groups."""
        if item is not self.root and item not in opened:
            return _BOX_WIDTH, _BOX_HEIGHT
        sizes = [self._size(child, opened) for child in self.children(item)]
        layer: dict[int, int] = {}
        for source, target in self._forward_pairs(item):
            layer[target] = max(layer.get(target, 0), layer.setdefault(source, 0) + 1)
        rows: dict[int, list[tuple[int, int]]] = defaultdict(list)
        apart = 0
        for index, size in enumerate(sizes):
            if index not in layer:
                apart += math.ceil(size[0] / _BOX_WIDTH)
            rows[layer.get(index, -1 - (apart - 1) // _GRID_COLUMNS)].append(size)
        width = max((sum(w for w, _ in row) for row in rows.values()), default=0)
        height = sum(max(h for _, h in row) for row in rows.values())
        if len(rows) == len(layer) == len(sizes) >= _WRAPS_FROM:
            count = min(math.ceil(len(sizes) / _WRAPPED_ROWS), _GRID_COLUMNS)
            step = math.ceil(len(sizes) / count)
            columns = [sizes[first : first + step] for first in range(0, len(sizes), step)]
            width = sum(max(w for w, _ in column) for column in columns)
            height = max(sum(h for _, h in column) for column in columns)
        return width + _FRAME_WIDTH, height + _FRAME_HEIGHT
