"""Edges: through offload calls, with their bytes, and whether they leave the host."""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from opclock.columns.arrays import NONE
from opclock.link.graph.draft import UNKNOWN, UNKNOWN_PORT, Draft, Source
from opclock.link.graph.work import Work
from opclock.model.graph import (
    CONTROL,
    Edge,
    Graph,
    Input,
    Tensor,
)
from opclock.model.operators import HOST
from opclock.model.roles import ENDS, NodeRole

_PASS_THROUGH = ENDS | {
    NodeRole.TRANSFER,
    NodeRole.IDENTITY,
    NodeRole.COPY,
    NodeRole.LOOP_ENTER,
    NodeRole.LOOP_EXIT,
}


@dataclass
class Wiring:
    draft: Draft
    work: Work
    _moved: dict[Source, Source] = field(default_factory=dict)
    """From a call's output to the node inside that makes it."""
    _per_execution: set[int] = field(default_factory=set)
    """Nodes whose shapes are those of one execution, where a call may need several."""

    def open_call(self, call: int, graph: Graph, by_name: Mapping[str, int]) -> None:
        """Connect an inner graph by position to the nodes around its call."""
        draft = self.draft
        given = draft.data_inputs(call)
        inputs = graph.inputs or _inferred_inputs(graph, len(given))
        wired = set()
        for position, (source, inner) in enumerate(zip(given, inputs, strict=False)):
            if inner.node in by_name:
                draft.inputs[by_name[inner.node]] = [source]
                wired.add(position)
        controls = [source for source in draft.inputs[call] if source[1] == CONTROL]
        draft.inputs[call] = [s for n, s in enumerate(given) if n not in wired] + controls
        for port, inner in enumerate(graph.outputs or _inferred_outputs(graph)):
            if inner.node in by_name:
                self._moved[call, port] = by_name[inner.node], inner.port
        if any(axis >= 0 for axis in graph.batch_axes):
            self._per_execution.update(by_name.values())

    def edges(self) -> list[Edge]:
        """Also settles each node's side, and the outputs of nodes that only hand a tensor on."""
        self._pass_tensors_on()
        links = [
            (source, self._moved.get(source, source), target)
            for target, sources in enumerate(self.draft.inputs)
            for source in dict.fromkeys(sources)
            if source[0] not in (UNKNOWN, target)
        ]
        sides = self._place([(maker, target) for _, (maker, _), target in links])
        edges = []
        for read, (maker, port), target in links:
            crosses = sides[maker] != sides[target]
            size = self.draft.tensor(read).bytes
            for stand_in in ((maker, port), (target, 0)) if port != CONTROL else ():
                is_same = stand_in[0] == maker or self._passes_on(target)
                is_whole = not crosses or stand_in[0] not in self._per_execution
                if size is None and is_same and is_whole:
                    size = self.draft.tensor(stand_in).bytes
            edges.append(Edge(maker, target, 0 if port == UNKNOWN_PORT else port, size, crosses))
        return edges

    def _passes_on(self, index: int) -> bool:
        return self.draft.nodes[index].node.role in _PASS_THROUGH

    def _pass_tensors_on(self) -> None:
        draft = self.draft
        readers: dict[int, list[tuple[int, Source]]] = defaultdict(list)
        for index, merged in enumerate(draft.nodes):
            if not self._passes_on(index) or draft.tensor((index, 0)).bytes is not None:
                continue
            if merged.ops and (size := self.work.copy_bytes[merged.ops[0]]) != NONE:
                own = draft.tensor((index, 0))
                draft.learn_outputs(index, [Tensor(own.dtype, own.shape, size)], measured=True)
            elif index not in self._per_execution:
                for source in draft.data_inputs(index)[:1]:
                    readers[source[0]].append((index, source))
        pending = deque(readers)
        while pending:
            for index, source in readers.get(pending.popleft(), ()):
                before = draft.tensor((index, 0))
                draft.learn_outputs(index, [draft.tensor(source)], measured=False)
                if draft.tensor((index, 0)) != before:
                    pending.append(index)

    def _place(self, links: Sequence[tuple[int, int]]) -> list[bool]:
        """Set ``on_device``. Returns the side that each node's tensors are on."""
        nodes = self.draft.nodes
        sides = [self._stated_side(index) for index in range(len(nodes))]
        calls: dict[int, bool] = defaultdict(bool)
        for merged, side in zip(nodes, sides, strict=True):
            if merged.call is not None:
                calls[merged.call] |= bool(side) if merged.ops else False
        for index, merged in enumerate(nodes):
            # A copy within a program does not say on which side the program runs.
            if merged.call is not None and all(self.work.only_copies[op] for op in merged.ops):
                offloads = nodes[merged.call].node.role == NodeRole.OFFLOAD
                on_device = sides[index] if merged.ops else False
                on_device = on_device or calls[merged.call] or offloads
                sides[index] = on_device and not merged.node.in_host_memory
        for call, on_device in calls.items():
            sides[call] = on_device
        # A node that never ran and names no device goes with its readers, or any neighbour.
        backwards = [(target, source) for source, target in links]
        for pairs in (backwards, [*links, *backwards]):
            neighbours = defaultdict(list)
            for known, other in pairs:
                if sides[other] is None and known not in calls and nodes[known].call is None:
                    neighbours[known].append(other)
            pending = deque(index for index in neighbours if sides[index] is not None)
            while pending:
                known = pending.popleft()
                for other in neighbours.get(known, ()):
                    if sides[other] is None:
                        sides[other] = sides[known]
                        pending.append(other)
        for index, merged in enumerate(nodes):
            merged.on_device = bool(sides[index]) and index not in calls
        return [bool(side) for side in sides]

    def _stated_side(self, index: int) -> bool | None:
        merged = self.draft.nodes[index]
        for op in merged.ops:
            if device := self.draft.operators[op].device:
                return device != HOST
        if any(self.work.has_kernels[op] for op in merged.ops):
            return True
        if merged.node.device:
            return merged.node.device != HOST
        return False if merged.ops or merged.node.role == NodeRole.INPUT else None


def _inferred_inputs(graph: Graph, count: int) -> list[Input]:
    inputs = [Input(node.name) for node in graph.nodes if node.role == NodeRole.INPUT]
    return inputs if len(inputs) == count else []


def _inferred_outputs(graph: Graph) -> list[Input]:
    if marked := [Input(node.name) for node in graph.nodes if node.role == NodeRole.OUTPUT]:
        return marked
    read = {source.node for node in graph.nodes for source in node.inputs}
    ends = [Input(node.name) for node in graph.nodes if node.inputs and node.name not in read]
    return ends if len(ends) == 1 else []
