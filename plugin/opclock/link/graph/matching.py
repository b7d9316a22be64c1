"""Finds, among all the graphs of a run, the one that a program's operators ran from."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from msgspec import Struct

from opclock.model.graph import Graph, Node, Stage
from opclock.readers.tensorflow.names import unnumbered, unwrapped

_AS_GOOD = 0.98
"""A graph that covers this much of what the best one does fits equally well."""
_SPELLINGS: tuple[Callable[[str], str], ...] = (str, unnumbered, unwrapped)


class Ran(Struct, gc=False):
    """Something to find a node for."""

    name: str
    type: str
    time: int


@dataclass
class Match:
    graph: Graph
    nodes: dict[int, Node] = field(default_factory=dict)
    """By position among the things that ran."""

    def time(self, ran: Sequence[Ran]) -> int:
        return time_of(map(ran.__getitem__, self.nodes))


def time_of(ran: Iterable[Ran]) -> int:
    """Everything counts for something, also where a coarse clock gave it no time."""
    return sum([item.time or 1 for item in ran])


class Candidates:
    """Graphs, indexed by the names of their nodes."""

    def __init__(self, graphs: Sequence[Graph]) -> None:
        self.graphs = graphs
        self._indexes: dict[int, dict[str, dict[int, Node | None]]] = {}

    def holds(self, name: str) -> bool:
        return name in self._index(0) or unwrapped(name) in self._index(len(_SPELLINGS) - 1)

    def best(self, ran: Sequence[Ran]) -> list[Match]:
        """The graph that fits best, then any that hold more of what ran, such as other fetches."""
        matches = self._matches(ran) if ran else []
        if len(matches) < 2:
            return matches
        enough = _AS_GOOD * max(match.time(ran) for match in matches)

        def merit(match: Match) -> tuple[int, ...]:
            same = time_of(ran[i] for i, node in match.nodes.items() if node.type == ran[i].type)
            covered = match.time(ran)
            return covered >= enough, match.graph.stage, covered, same, -len(match.graph.nodes)

        first, *others = sorted(matches, key=merit, reverse=True)
        chosen, found = [first], set(first.nodes)
        for match in others:
            more = {i: node for i, node in match.nodes.items() if i not in found}
            if more and match.graph.stage == first.graph.stage and _mostly_ran(match):
                chosen.append(Match(match.graph, more))
                found.update(more)
        return chosen

    def relatives(self, graph: Graph) -> dict[str, Node]:
        """For each of its nodes, the same node with shapes, from another stage of the graph."""
        if graph.stage == Stage.REBUILT or all(other is graph for other in self.graphs):
            return {}
        ran = [Ran(node.name, node.type, 1) for node in graph.nodes]
        related = [
            match
            for match in self._matches(ran, besides=graph)
            if 2 * len(match.nodes) > min(len(graph.nodes), len(match.graph.nodes)) > 8
        ]
        # Of two functions that share names, the closer one comes last and so wins.
        return {
            ran[index].name: node
            for match in sorted(related, key=lambda match: len(match.nodes))
            for index, node in match.nodes.items()
            if any(tensor.shape is not None for tensor in node.outputs)
        }

    def _matches(self, ran: Sequence[Ran], besides: Graph | None = None) -> list[Match]:
        matches: dict[int, Match] = {}
        taken: set[tuple[int, str]] = set()
        names = [item.name for item in ran]
        latest = max((graph.stage for graph in self.graphs), default=None)
        for level, spell in enumerate(_SPELLINGS):
            index, ambiguous = self._index(level), _ambiguous(names, spell) if level else ()
            for position, spelled in enumerate(map(spell, names)):
                if spelled not in index or spelled in ambiguous:
                    continue
                ran_type = ran[position].type
                for number, node in index[spelled].items():
                    graph = self.graphs[number]
                    if not node or graph is besides or (taken and (number, node.name) in taken):
                        continue
                    if ran_type == node.type or _fits(ran_type, node, graph):
                        match = matches.get(number) or matches.setdefault(number, Match(graph))
                        match.nodes.setdefault(position, node)
            if any(len(m.nodes) == len(ran) and m.graph.stage == latest for m in matches.values()):
                break
            taken = {
                (n, node.name) for n, match in matches.items() for node in match.nodes.values()
            }
        return list(matches.values())

    def _index(self, level: int) -> dict[str, dict[int, Node | None]]:
        """Name, then graph, to node. None where two nodes of a graph are spelled alike."""
        if level not in self._indexes:
            index: dict[str, dict[int, Node | None]] = defaultdict(dict)
            spell = _SPELLINGS[level]
            for number, graph in enumerate(self.graphs):
                for node in graph.nodes:
                    holders = index[spell(node.name)]
                    holders[number] = None if level and number in holders else node
            self._indexes[level] = index
        return self._indexes[level]


def _ambiguous(names: Iterable[str], spell: Callable[[str], str]) -> set[str]:
    return {spelled for spelled, uses in Counter(map(spell, set(names))).items() if uses > 1}


def _fits(ran_type: str, node: Node, graph: Graph) -> bool:
    """Whether something of another type than the node's can have been that node."""
    if not ran_type or not node.type:
        return True
    # A fused or rewritten node keeps the name of its last member, under a private type.
    return graph.stage != Stage.EXECUTED and (ran_type.startswith("_") or "Fused" in ran_type)


def _mostly_ran(match: Match) -> bool:
    """Tells a graph that ran from one that only shares a few common names."""
    computing = sum(bool(node.inputs) and node.type[:1] != "_" for node in match.graph.nodes)
    return len(match.nodes) > 1 and 2 * len(match.nodes) >= computing
