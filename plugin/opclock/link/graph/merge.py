"""One graph of host and device operators, from all the graphs that a run came with."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from msgspec.structs import replace

from opclock.columns.arrays import NONE
from opclock.columns.records import Records
from opclock.link.graph.arguments import complete_arguments
from opclock.link.graph.bare import bare_graph
from opclock.link.graph.calls import Call, find_calls
from opclock.link.graph.dependencies import add_data_dependencies
from opclock.link.graph.draft import Draft
from opclock.link.graph.matching import Candidates, Match, Ran, time_of
from opclock.link.graph.modules import add_module_graph
from opclock.link.graph.names import path_of
from opclock.link.graph.wiring import Wiring
from opclock.link.graph.work import work_of
from opclock.model.graph import Edge, Graph, MergedGraph, MergedNode, Node, Stage, Tensor
from opclock.model.trace import Trace
from opclock.readers.tensorflow.names import unwrapped

OUTSIDE = "(outside the graph)"
"""The scope of the operators that no graph is expected to hold."""


@dataclass
class _Fit:
    """How well some graphs hold the operators of one program."""

    ops: list[int]
    ran: list[Ran]
    """The operators, then any calls that were recorded only from the device's side."""
    matches: list[Match]

    @cached_property
    def expected(self) -> int:
        return time_of(self.ran)

    @cached_property
    def found(self) -> int:
        return sum(match.time(self.ran) for match in self.matches)

    @property
    def holds(self) -> bool:
        return bool(self.matches) and 2 * self.found >= self.expected


def merge_graphs(trace: Trace, graphs: list[Graph]) -> None:
    """Set ``trace.graph``, and complete operators and arguments with what it holds."""
    merger = _Merger(trace, graphs)
    if graphs or merger.calls:
        merger.merge()
    else:
        trace.graph = bare_graph(trace, merger.work)


class _Merger:
    def __init__(self, trace: Trace, graphs: list[Graph]) -> None:
        self.trace, self.operators = trace, trace.operators
        self.work = work_of(trace)
        self.draft = Draft(trace.operators)
        self.wiring = Wiring(self.draft, self.work)
        self.module_graphs = [graph for graph in graphs if graph.of_modules]
        outer = [
            graph for graph in graphs if graph.nodes and not graph.call and not graph.of_modules
        ]
        self.given = Candidates([graph for graph in outer if graph.stage != Stage.REBUILT])
        self.inner_graphs = [graph for graph in graphs if graph.call]
        self.rebuilt = {
            node.name: node
            for graph in outer
            if graph.stage == Stage.REBUILT
            for node in graph.nodes
        }
        self.calls = find_calls(self.operators, self.work, self.inner_graphs, self.given)
        self.used: list[Graph] = []
        self.found_time = self.expected_time = 0
        self.mismatch = False

    def merge(self) -> None:
        inside = {op for call in self.calls for op in call.ops}
        programs: dict[str, list[int]] = defaultdict(list)
        for op, operator in enumerate(self.operators):
            if op not in inside:
                programs[operator.program].append(op)
        stage = self._add_modules(programs[""]) if self.module_graphs else None
        stage = stage or self._add_programs(programs)
        for ops in programs.values():
            self._add_strays(ops, beside_graph=stage is not None)
        self._open_calls()
        edges = self.wiring.edges()
        inputs = self.draft.input_tensors()
        self._complete_operators(inputs)
        complete_arguments(self.trace, self.draft, inputs)
        self._assign_keys()
        if stage is None and not self.mismatch:
            stage = max((graph.stage for graph in self.used), default=None)
        share = self.found_time / self.expected_time if self.expected_time else None
        nodes = Records.of(MergedNode, self.draft.nodes)
        self.trace.graph = MergedGraph(nodes, Records.of(Edge, edges), stage, share, self.mismatch)
        # Modules run in program order, so only an executor waits for its data.
        if edges and not self.module_graphs:
            add_data_dependencies(self.trace)

    def _fit(self, graphs: Candidates, ops: Iterable[int], more: Sequence[Ran] = ()) -> _Fit:
        operators, time = self.operators, self.work.time
        expected = [op for op in ops if operators[op].in_graph]
        ran = [Ran(operators[op].name, operators[op].type, time[op]) for op in expected]
        ran += more
        return _Fit(expected, ran, graphs.best(ran))

    def _add_modules(self, ops: list[int]) -> Stage | None:
        found, expected = add_module_graph(
            self.trace, self.module_graphs, self.draft, self.work, ops
        )
        self.found_time, self.expected_time = found, expected
        if self.draft.nodes:
            return Stage.EXECUTED
        if ops:
            self.mismatch = True
            self._report_mismatch("The stored graph", found / (expected or 1), rebuilt=False)
        return None

    def _add_programs(self, programs: Mapping[str, list[int]]) -> Stage | None:
        """Add the graph of each program that has one, and return the main one's stage."""
        unseen = [Ran(call.program, "", 0) for call in self.calls if call.launcher == NONE]
        unseen = [call for call in unseen if self.given.holds(call.name)]
        members = {"": [], **programs}
        fits = {
            program: self._fit(self.given, ops, () if program else unseen)
            for program, ops in members.items()
        }
        expected = sum(fit.expected for fit in fits.values())
        if self.given.graphs and expected:
            self.expected_time = expected
            self.found_time = sum(fit.found for fit in fits.values() if fit.holds)
            if 2 * self.found_time < expected:
                self.mismatch = True
                # Say how near it came, unless several poor fits add up to a seemingly good one.
                if 2 * (nearest := sum(fit.found for fit in fits.values())) < expected:
                    self.found_time = nearest
                self._report_mismatch(
                    "The stored graph", self.found_time / expected, bool(self.rebuilt)
                )
                fits = {}
        fits = {program: fit for program, fit in fits.items() if fit.holds}
        if not fits and self.rebuilt:
            rebuilt = Candidates([Graph(list(self.rebuilt.values()), Stage.REBUILT)])
            fit = self._fit(rebuilt, members[""])
            fits = {"": fit} if fit.matches else {}
            if fits and not self.mismatch:
                self.expected_time, self.found_time = expected, fit.found
        for program, fit in fits.items():
            first = len(self.draft.nodes)
            self._add_fit(fit, members[program], with_rebuilt=not program)
            for merged in self.draft.nodes[first:] if program and len(fits) > 1 else ():
                merged.path = (program, *merged.path)
        main = max(fits.values(), key=lambda fit: fit.found, default=None)
        return main.matches[0].graph.stage if main else None

    def _add_fit(
        self, fit: _Fit, ops: Sequence[int], call: int | None = None, *, with_rebuilt: bool = False
    ) -> dict[str, int]:
        graph = fit.matches[0].graph
        self.used += (match.graph for match in fit.matches)
        nodes = [node for match in fit.matches for node in match.graph.nodes]
        found = {
            fit.ops[position]: node.name
            for match in fit.matches
            for position, node in match.nodes.items()
            if position < len(fit.ops)
        }
        rebuilt = self.rebuilt if with_rebuilt else {}
        if rebuilt and graph.stage != Stage.REBUILT:
            missing = (self.operators[op].name for op in ops if op not in found)
            nodes = _with_added_nodes(nodes, rebuilt, missing)
        by_name = self.draft.add_graph(nodes, call)
        for name, relative in self.given.relatives(graph).items():
            self.draft.learn_outputs(by_name[name], relative.outputs, measured=False)
        for op in ops:
            operator = self.operators[op]
            index = by_name.get(found.get(op, operator.name))
            if index is None:
                continue
            # An optimizer can change a node's type, but an eager call only shares its name.
            if operator.in_graph or operator.type in ("", self.draft.nodes[index].node.type):
                self.draft.attach(op, index)
                if (timed := rebuilt.get(operator.name)) and timed.outputs:
                    self.draft.learn_outputs(index, timed.outputs, measured=True)
        return by_name

    def _add_strays(
        self, ops: Iterable[int], call: int | None = None, *, beside_graph: bool
    ) -> None:
        for op in ops:
            if op in self.draft.node_of:
                continue
            operator = self.operators[op]
            # Beside a graph, scopes follow the names, as those of the graph's nodes do.
            is_spelled = beside_graph and operator.in_graph and "/" in operator.name
            index = self.draft.add_operator(op, None if is_spelled else operator.scope, call)
            if beside_graph and call is None and not operator.in_graph:
                self.draft.nodes[index].path = (OUTSIDE, *self.draft.nodes[index].path)

    def _open_calls(self) -> None:
        nodes = self.draft.nodes
        hosts = {
            name: index
            for index, merged in enumerate(nodes if self.calls else ())
            for name in (unwrapped(merged.node.name), merged.node.name, merged.node.program)
            if name
        }
        opened: dict[int, list[Call]] = defaultdict(list)
        for call in self.calls:
            host = self.draft.node_of.get(call.launcher, hosts.get(call.program))
            if host is None:
                host = self.draft.add(Node(call.program, ""), path_of(call.program))
            opened[host].append(call)
        declared: dict[str, list[Graph]] = defaultdict(list)
        for graph in self.inner_graphs:
            declared[graph.call].append(graph)
        for index, merged in enumerate(nodes):
            if index not in opened and (merged.node.inner or merged.node.name in declared):
                opened[index].append(Call(merged.node.name, NONE, []))
        for host, calls in opened.items():
            node = nodes[host].node
            for call in calls:
                names = dict.fromkeys((call.program, node.name, unwrapped(node.name)))
                graphs = [graph for name in names for graph in declared.get(name, ())]
                first = len(nodes)
                self._open_call(host, call, [*graphs, node.inner] if node.inner else graphs)
                within = (*nodes[host].path, *([call.program] if len(calls) > 1 else []))
                for merged in nodes[first:]:
                    merged.path = within + _without_prefix(merged.path, nodes[host].path[:-1])

    def _open_call(self, host: int, call: Call, graphs: list[Graph]) -> None:
        fit = self._fit(Candidates(graphs) if graphs else self.given, call.ops)
        if graphs and not fit.ran:
            fit.matches = [Match(graphs[0])]
        # A graph that was not said to be this call's may turn out to be, unless it is the host's.
        is_taken = not graphs and any(m.graph is used for m in fit.matches for used in self.used)
        is_usable = fit.holds and not is_taken
        if is_usable:
            by_name = self._add_fit(fit, call.ops, host)
            self.wiring.open_call(host, fit.matches[0].graph, by_name)
            self.found_time += fit.found
        elif graphs:
            subject = f"The inner graph of {self.draft.nodes[host].node.name}"
            self._report_mismatch(subject, fit.found / fit.expected, rebuilt=False)
        if is_usable or graphs:
            self.expected_time += fit.expected
        self._add_strays(call.ops, host, beside_graph=True)

    def _report_mismatch(self, subject: str, share: float, rebuilt: bool) -> None:
        shown = "a graph rebuilt from the timings" if rebuilt else "the scopes of what ran"
        self.trace.diagnostics.add(
            "graph_mismatch",
            f"{subject} is not the one that ran: {share:.1%} of the time finds its node. "
            f"The times hold; shown instead: {shown}. Record graph and profile in one process.",
        )

    def _complete_operators(self, inputs: Sequence[tuple[Tensor, ...]]) -> None:
        operators, nodes = self.operators, self.draft.nodes
        for op, index in self.draft.node_of.items():
            operator = operators[op]
            op_type = operator.type or nodes[index].node.type
            shape = operator.shape or _shapes_text(inputs[index])
            if op_type != operator.type or shape != operator.shape:
                operators[op] = replace(operator, type=op_type, shape=shape)

    def _assign_keys(self) -> None:
        keys = self.trace.operator_keys
        uses = Counter(keys)
        for merged in self.draft.nodes:
            if merged.ops:
                merged.key = keys[merged.ops[0]]
                continue
            key = name = merged.node.name
            while uses[key]:
                uses[name] += 1
                key = f"{name} [untimed {uses[name] - 1}]"
            uses[key] += 1
            merged.key = key


def _with_added_nodes(
    nodes: list[Node], rebuilt: Mapping[str, Node], missing: Iterable[str]
) -> list[Node]:
    """Splice in what the runtime added, such as transposes, where the timings put it."""
    added = {name: rebuilt[name] for name in missing if name in rebuilt and rebuilt[name].inputs}
    for node in nodes if added else ():
        added.pop(node.name, None)
    if not added:
        return nodes
    return [
        replace(node, inputs=rebuilt[node.name].inputs)
        if node.name in rebuilt and any(s.node in added for s in rebuilt[node.name].inputs)
        else node
        for node in nodes
    ] + list(added.values())


def _without_prefix(path: tuple[str, ...], scopes: tuple[str, ...]) -> tuple[str, ...]:
    is_within = len(path) > len(scopes) and path[: len(scopes)] == scopes
    return path[len(scopes) :] if is_within else path


@lru_cache(maxsize=4096)
def _shapes_text(tensors: tuple[Tensor, ...]) -> str:
    is_known = any(tensor.shape is not None for tensor in tensors)
    return "; ".join(map(_shape_text, tensors)) if is_known else ""


def _shape_text(tensor: Tensor) -> str:
    if tensor.shape is None:
        return tensor.dtype or "?"
    return f"{tensor.dtype}[{','.join('?' if size < 0 else str(size) for size in tensor.shape)}]"
