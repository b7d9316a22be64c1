"""What a model's layers have in common: their classes, and the blocks that repeat."""

import re
from collections import Counter, defaultdict

from opclock.memo import memoized
from opclock.model.operators import NO_OPERATOR
from opclock.model.trace import Trace

_NUMBERED = re.compile(r"(.+)([_.-])\d+")


def _scopes(trace: Trace) -> list[list[str]]:
    """Every scope, and every scope around one, level by level."""
    levels: list[set[str]] = []
    for scope in {operator.scope for operator in trace.operators}:
        parts = scope.split("/") if scope and scope != NO_OPERATOR else []
        levels += [set() for _ in parts[len(levels) :]]
        for depth in range(len(parts)):
            levels[depth].add("/".join(parts[: depth + 1]))
    return [sorted(level) for level in levels]


def _recorded_classes(trace: Trace) -> dict[str, str]:
    nodes = trace.graph.nodes
    attributes, (node, op) = nodes.values("node.attributes"), nodes.members("ops")
    return {
        scope: name
        for index, own in zip(node.tolist(), op.tolist(), strict=True)
        if (name := attributes[index].get("module")) and (scope := trace.operators[own].scope)
    }


@memoized
def class_paths(trace: Trace) -> dict[str, str]:
    """For each scope, the classes of the modules from the outermost to it, with slashes.

    Where no class was recorded, a layer's name stands for it, without its counter: PyTorch names
    modules ``Linear_3``, and Keras layers ``dense_3``.
    """
    recorded, paths = _recorded_classes(trace), {"": ""}
    for level in _scopes(trace):
        for scope in level:
            outer, _, name = scope.rpartition("/")
            numbered = _NUMBERED.fullmatch(name)
            unnumbered = numbered[1] if numbered else "" if name.isdecimal() else name
            own = recorded.get(scope, unnumbered)
            paths[scope] = "/".join(filter(None, (paths[outer], own)))
    return paths


@memoized
def folded_scopes(trace: Trace) -> dict[str, str]:
    """Each scope, with ``*`` for the number of every block that repeats."""
    levels, classes, folded = _scopes(trace), _recorded_classes(trace), {"": ""}
    containers = {scope.rpartition("/")[0] for level in levels for scope in level}
    for level in levels:
        siblings: dict[str, list[str]] = defaultdict(list)
        for scope in level:
            siblings[folded[scope.rpartition("/")[0]]].append(scope)
        for outer, scopes in siblings.items():
            names = {scope: scope.rpartition("/")[2] for scope in scopes}
            renamed = _fold_counters(names) | _fold_positions(names, classes, containers)
            for scope, name in names.items():
                name = renamed.get(scope, name)
                folded[scope] = f"{outer}/{name}" if outer else name
    return folded


def _fold_counters(names: dict[str, str]) -> dict[str, str]:
    """``Block_0`` and ``Block_1`` repeat. ``ln_1`` and ``ln_2``, which every block has, do not."""
    uses, alike = Counter(names.values()), defaultdict(list)
    for scope, name in names.items():
        if uses[name] == 1 and (numbered := _NUMBERED.fullmatch(name)):
            alike[numbered[1], numbered[2]].append(scope)
    # Keras gives the first layer of each class no number.
    by_name = {name: scope for scope, name in names.items() if uses[name] == 1}
    for (stem, _), scopes in alike.items():
        scopes += [by_name[stem]] if stem in by_name else []
    return {
        scope: f"{stem}{mark}*"
        for (stem, mark), scopes in alike.items()
        if len(scopes) > 1
        for scope in scopes
    }


def _fold_positions(
    names: dict[str, str], classes: dict[str, str], containers: set[str]
) -> dict[str, str]:
    """The members of a list repeat if they are of one class, or are its most common block."""
    members = [scope for scope, name in names.items() if name.isdecimal()]
    if len({classes.get(scope) for scope in members}) > 1:
        blocks = [scope for scope in members if scope in containers]
        common = dict(Counter(classes.get(scope) for scope in blocks).most_common(1))
        members = [scope for scope in blocks if classes.get(scope) in common]
    return dict.fromkeys(members, "*") if len({names[scope] for scope in members}) > 1 else {}
