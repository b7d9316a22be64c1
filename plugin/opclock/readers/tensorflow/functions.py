"""Expands calls, loops and conditionals in place, as TensorFlow does before it runs a graph."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from opclock.model.graph import CONTROL, Input, Node

_MOST_EXPANDED = 400_000
"""Nested calls multiply, so past this many nodes from one library, calls are left closed."""


class Callee(NamedTuple):
    function: str
    role: str = ""
    """``body``, ``then`` and so on; empty for a plain call."""
    first_argument: int = 0
    """How many of the caller's inputs are not handed on, such as a conditional's predicate."""


class Body(NamedTuple):
    """The nodes of a graph or of a function."""

    nodes: list[Node]
    callees: dict[str, list[Callee]]
    """By the calling node's name."""
    arguments: tuple[Node, ...] = ()
    results: tuple[Input, ...] = ()


class Expander:
    def __init__(self, function_body: Callable[[str], Body | None]) -> None:
        self._function_body = function_body
        self._room = _MOST_EXPANDED

    def expand(self, body: Body) -> list[Node]:
        """The body's nodes, and under each call's name those of the function that it calls."""
        nodes = [*body.arguments, *body.nodes]
        pending = deque(
            (index, body.callees[node.name], frozenset[str]())
            for index, node in enumerate(nodes)
            if node.name in body.callees
        )
        forwards: dict[Input, Input] = {}
        while pending:
            index, callees, callers = pending.popleft()
            call = nodes[index]
            for callee in callees:
                called = self._function_body(callee.function)
                if not called or callee.function in callers or len(called.nodes) > self._room:
                    continue
                self._room -= len(called.nodes) + 1
                copies, results = _instantiate(called, call, callee)
                within = callers | {callee.function}
                pending.extend(
                    (len(nodes) + offset, called.callees[node.name], within)
                    for offset, node in enumerate(called.nodes)
                    if node.name in called.callees
                )
                nodes += copies
                if callee.role:
                    nodes[index] = replace(call, inputs=[*nodes[index].inputs, *results])
                else:
                    nodes[index] = replace(call, inputs=results)
                    forwards |= {Input(call.name, port): to for port, to in enumerate(results)}
        return _forwarded(nodes, forwards) if forwards else nodes


def _instantiate(body: Body, call: Node, callee: Callee) -> tuple[list[Node], list[Input]]:
    # At run time the number is a counter, which cannot be foreseen.
    prefix = f"{call.name}/{callee.role}/_0/" if callee.role else f"{call.name}/"
    given = [source for source in call.inputs if source.port != CONTROL][callee.first_argument :]
    bound = {node.name: source for node, source in zip(body.arguments, given, strict=False)}

    def placed(source: Input) -> Input:
        outer = bound.get(source.node)
        if outer is None:
            return Input(prefix + source.node, source.port)
        return Input(outer.node, CONTROL) if source.port == CONTROL else outer

    copies = [
        replace(
            node,
            name=prefix + node.name,
            device=node.device or call.device,
            inputs=[placed(source) for source in node.inputs],
        )
        for node in body.nodes
    ]
    return copies, [placed(result) for result in body.results]


def _forwarded(nodes: list[Node], forwards: dict[Input, Input]) -> list[Node]:
    """Connect whatever reads a call's output to the node inside that makes it."""

    def origin(source: Input) -> Input:
        passed = set()
        while source in forwards and source not in passed:
            passed.add(source)
            source = forwards[source]
        forwards.update(dict.fromkeys(passed - {source}, source))
        return source

    return [
        replace(node, inputs=[origin(source) for source in node.inputs])
        if any(source in forwards for source in node.inputs)
        else node
        for node in nodes
    ]
