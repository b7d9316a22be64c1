"""Finds the pieces whose side is fixed, by what the device supports or by the user's pins."""

import re
from collections.abc import Collection, Iterable, Sequence
from fnmatch import translate
from functools import cache
from typing import NamedTuple

from opclock.analysis.plan.dataflow import Dataflow, is_state
from opclock.analysis.plan.measured import Measured
from opclock.analysis.plan.problem import components
from opclock.analysis.plan.settings import Settings
from opclock.analysis.plan.spelling import respelled, suggestion
from opclock.link.graph.names import path_of
from opclock.model.errors import QueryError
from opclock.model.graph import MergedGraph, MergedNode
from opclock.model.roles import CONTROL_FLOW, ENDS, NodeRole
from opclock.readers.tensorflow.op_types import plain_type

_HOST_ONLY = (NodeRole.HOST_ONLY, NodeRole.ASSERTION)
_DOES_NO_WORK = (
    NodeRole.IDENTITY,
    NodeRole.COPY,
    NodeRole.ALIAS,
    NodeRole.BARRIER,
    NodeRole.RESHAPE,
)


class Constraints(NamedTuple):
    fixed: dict[int, bool]
    assumed: set[int]
    """The nodes that are only assumed to be able to run on the device."""
    refused: list[int]
    """The nodes that were pinned to a side that they cannot be on."""
    unmatched: list[str]
    """A caution for each listed type that seems meant for this graph, and matches nothing."""


def belongs_on_host(node: MergedNode) -> bool:
    """Whether a node is host work: input, output, Python, strings or a data-dependent size."""
    is_text = any(tensor.dtype == "string" for tensor in node.node.outputs)
    return node.node.role in _HOST_ONLY or is_text


def plain_path(node: MergedNode) -> tuple[str, ...]:
    """Where a node is in the model, whichever call it runs in."""
    return node.path if node.call is None else path_of(node.node.name, node.node.scope)


class _Patterns:
    """Matches nodes to patterns. Each is a type, node or scope, and may hold ``*`` and ``?``."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._exact = {pattern.rstrip("/") for pattern in patterns}
        self._wild = {
            pattern: _compiled(pattern)
            for pattern in self._exact
            if "*" in pattern or "?" in pattern
        }
        self.unused = set(self._exact)

    def closeness(self, node: MergedNode, types: Sequence[str]) -> int:
        """How specifically the patterns match a node, or 0 for no match.

        The node's own name beats its type, and its type beats the deepest scope.
        """
        if not self._exact:
            return 0
        path = plain_path(node)
        scopes = ["/".join(path[:depth]) for depth in range(1, len(path))]
        closest = 0
        for level, names in enumerate(
            [*zip(scopes), types, (node.key, node.node.name, "/".join(path))], start=1
        ):
            found = self._exact.intersection(names)
            found.update(
                pattern for pattern, wild in self._wild.items() if any(map(wild.match, names))
            )
            self.unused -= found
            closest = level if found else closest
        return closest


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(translate(pattern.replace("[", "[[]")))


def constraints(
    graph: MergedGraph,
    measured: Measured,
    flow: Dataflow,
    settings: Settings,
    seen_elsewhere: Collection[str] = (),
) -> Constraints:
    nodes = graph.nodes
    seen = {plain_type(op_type) for op_type in seen_elsewhere}
    seen.update(plain_type(node.node.type) for node in nodes if node.on_device and node.ops)
    supported, unsupported, to_host, to_device = map(
        _Patterns, (settings.supported, settings.unsupported, settings.on_host, settings.on_device)
    )
    able: dict[int, bool] = {}
    pins: dict[int, dict[int, bool]] = {}
    assumed = set()
    for piece, members in enumerate(flow.pieces):
        is_sealed = any(node in measured.calls for node in members)
        if is_sealed or not members:
            able[piece] = is_sealed
        for index in members:
            node = nodes[index]
            kind, role = plain_type(node.node.type), node.node.role
            types = [kind, node.node.type]
            host, device = (patterns.closeness(node, types) for patterns in (to_host, to_device))
            if host or device:
                pins.setdefault(piece, {})[index] = device > host
            is_listed = all(
                op_type in seen
                or supported.closeness(node, types if op_type == kind else [op_type])
                for op_type in (kind, *node.node.fused)
            )
            is_named = device > max(host, len(plain_path(node)) - 1)
            is_free = role in _DOES_NO_WORK or is_state(graph, index)
            is_end = role in ENDS and not is_state(graph, index)
            if is_sealed:
                continue
            if unsupported.closeness(node, [*types, *node.node.fused]):
                able[piece] = False
            elif is_end and not measured.on_device[index]:
                able[piece] = False
                pins.get(piece, {}).pop(index, None)
            elif not (measured.on_device[index] or is_listed or is_named or is_free):
                is_loose = len(members) == 1 and role in CONTROL_FLOW
                if settings.supported or is_loose or belongs_on_host(node):
                    able[piece] = False
                else:
                    assumed.add(index)
    planned = [nodes[index] for members in flow.pieces for index in members]
    if unused := sorted(to_host.unused | to_device.unused):
        hint = suggestion(unused[0], {name for node in planned for name in _names(node)})
        raise QueryError(f"{unused[0]!r} is no node, scope or type in the planned graph.{hint}")
    fixed, refused = _settle(flow, able, pins)
    return Constraints(fixed, assumed, refused, _check_lists(planned, settings))


def _names(node: MergedNode) -> set[str]:
    """The names that a pattern can match for a node: its types, its scopes and its own names."""
    path, defined = plain_path(node), node.node
    scopes = ("/".join(path[:depth]) for depth in range(1, len(path) + 1))
    return {plain_type(defined.type), defined.type, *defined.fused, *scopes, defined.name, node.key}


def _check_lists(planned: Sequence[MergedNode], settings: Settings) -> list[str]:
    """Refuse a type that is only misspelled, and caution against others that match nothing.

    A device's list of types serves many models, so it may well name types that this one lacks.
    """
    if not (settings.supported or settings.unsupported):
        return []
    types = {kind for node in planned for kind in (plain_type(node.node.type), *node.node.fused)}
    names = {name for node in planned for name in _names(node)}
    cautions = []
    for title, patterns in (
        ("supported", [pattern for pattern in settings.supported if pattern != "seen"]),
        ("unsupported", settings.unsupported),
    ):
        matches = {
            pattern: set(filter(_compiled(pattern.rstrip("/")).match, names))
            for pattern in patterns
        }
        unlisted = types.difference(*matches.values())
        missing = []
        for pattern in (pattern for pattern, found in matches.items() if not found):
            if meant := respelled(pattern, unlisted):
                raise QueryError(
                    f"the {title} type {pattern!r} is not in the planned graph, where it is "
                    f"spelled {meant}"
                )
            if hint := suggestion(pattern, unlisted):
                cautions.append(f"The {title} type {pattern!r} is not in the planned graph.{hint}")
            else:
                missing.append(pattern)
        if missing and title == "unsupported":
            cautions.append(f"Unsupported, but not in the planned graph: {', '.join(missing)}.")
    return cautions


def _settle(
    flow: Dataflow, able: dict[int, bool], pins: dict[int, dict[int, bool]]
) -> tuple[dict[int, bool], list[int]]:
    """Return the side of each fixed piece, and the nodes whose pins were refused.

    Pieces that share a variable get one side. What is possible overrides a pin, and the host wins
    when pins disagree.
    """
    leaders = components(len(flow.pieces), flow.ties)
    forced: dict[int, bool] = {}
    for piece, side in able.items():
        forced[leaders[piece]] = forced.get(leaders[piece], side) or side
    wished: dict[int, bool] = {}
    for piece, wishes in pins.items():
        wished[leaders[piece]] = wished.get(leaders[piece], True) and all(wishes.values())
    sides = wished | forced
    fixed = {piece: sides[leader] for piece, leader in enumerate(leaders) if leader in sides}
    refused = [
        node
        for piece, wishes in pins.items()
        for node, side in wishes.items()
        if side != fixed[piece]
    ]
    return fixed, refused
