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
    MergedNode,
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
        draft = self.draft
        passing = [i for i, merged in enumerate(draft.nodes) if merged.node.role in _PASS_THROUGH]
        self._pass_tensors_on(passing)
        links = [
            (source, self._moved.get(source, source), target)
            for target, sources in enumerate(draft.inputs)
            for source in (dict.fromkeys(sources) if len(sources) > 1 else sources)
            if source[0] != UNKNOWN and source[0] != target
        ]
        sides, passes_on = self._place(links), set(passing)
        edges = []
        for read, made, target in links:
            maker, port = made
            crosses = sides[maker] != sides[target]
            size = draft.tensor(read).bytes
            if size is None and port != CONTROL:
                if made is not read:
                    size = self._whole_bytes(made, crosses)
                if size is None and (target in passes_on or target == maker):
                    size = self._whole_bytes((target, 0), crosses)
            edges.append(Edge(maker, target, 0 if port == UNKNOWN_PORT else port, size, crosses))
        return edges

    def _whole_bytes(self, source: Source, crosses: bool) -> int | None:
        is_part = crosses and source[0] in self._per_execution
        return None if is_part else self.draft.tensor(source).bytes

    def _pass_tensors_on(self, passing: Sequence[int]) -> None:
        draft = self.draft
        readers: dict[int, list[tuple[int, Source]]] = defaultdict(list)
        for index in passing:
            merged = draft.nodes[index]
            if draft.tensor((index, 0)).bytes is not None:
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

    def _place(self, links: Sequence[tuple[Source, Source, int]]) -> list[bool]:
        """Set ``on_device``. Returns the side that each node's tensors are on."""
        nodes = self.draft.nodes
        sides = list(map(self._stated_side, nodes))
        calls: dict[int, bool] = defaultdict(bool)
        for merged, side in zip(nodes, sides, strict=True):
            if merged.call is not None:
                calls[merged.call] |= bool(side) if merged.ops else False
        for index, merged in enumerate(nodes if calls else ()):
            # A copy within a program does not say on which side the program runs.
            if merged.call is not None and all(self.work.only_copies[op] for op in merged.ops):
                offloads = nodes[merged.call].node.role == NodeRole.OFFLOAD
                on_device = sides[index] if merged.ops else False
                on_device = on_device or calls[merged.call] or offloads
                sides[index] = on_device and not merged.node.in_host_memory
        for call, on_device in calls.items():
            sides[call] = on_device
        # A node that never ran and names no device goes with its readers, or any neighbour.
        forwards = [(maker, target) for _, (maker, _), target in links] if None in sides else []
        backwards = [(target, maker) for maker, target in forwards]
        for pairs in (backwards, [*forwards, *backwards]):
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

    def _stated_side(self, merged: MergedNode) -> bool | None:
        for op in merged.ops:
            if device := self.draft.operators[op].device:
                return device != HOST
        if any(map(self.work.has_kernels.__getitem__, merged.ops)):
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
