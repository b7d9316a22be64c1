"""Reads an instruction's ``op_name``: the framework's layer and pass that it was compiled from."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from opclock.model.operators import Phase

_WRAPPED = re.compile(r"(\w+)\((.*)\)", re.DOTALL)
_COMPILES = ("jit", "pjit", "pmap", "xla_computation")
_JAX_PLUMBING = re.compile(
    r"while|body|cond|body_pred|scan|branch_\d+_fun|(closed|core|xla)_call|checkpoint|remat2?"
    r"|rematted_computation|custom_(jvp|vjp|lin)\w*|shard_map|shmap_body|p?jit|.*->.*"
)
_TENSORFLOW_CALL = re.compile(r"(Stateful)?PartitionedCall[_\d]*")
_TENSORFLOW_LOOP = re.compile(r"(while|cond)[_\d]*")
_TENSORFLOW_GRADIENT = re.compile(r"(gradient_tape|gradients)[_\d]*")


class Origin(NamedTuple):
    scope: str = ""
    phase: Phase | None = None
    """None where the name does not say."""


def is_from_jax(op_name: str) -> bool:
    return "(" in op_name


@lru_cache(maxsize=1 << 14)
def origin_of(op_name: str) -> Origin:
    # Instructions that were merged list all their names.
    name = op_name.partition(";")[0]
    return _in_jax(name) if is_from_jax(name) else _in_tensorflow(name)


def _in_jax(name: str) -> Origin:
    """Parse a JAX ``op_name`` into a scope and a pass.

    ``jit(step)/transpose(jvp(net))/dense/dot_general`` is the backward pass of ``net/dense``.
    """
    parts = list(_split(name))
    if not _WRAPPED.fullmatch(parts[-1]):
        parts.pop()
    scopes: list[str] = []
    functions: list[str] = []
    transforms: set[str] = set()
    pending = [(part, False) for part in reversed(parts)]
    while pending:
        part, is_transformed = pending.pop()
        if wrapped := _WRAPPED.fullmatch(part):
            if wrapped[1] in _COMPILES:
                functions.append(wrapped[2])
            else:
                transforms.add(wrapped[1])
                pending += [(inner, True) for inner in reversed(list(_split(wrapped[2])))]
        elif part and not _JAX_PLUMBING.fullmatch(part):
            # A recomputed layer spells its path again from the top.
            if is_transformed and scopes[:1] == [part]:
                scopes.clear()
            scopes.append(part)
    # Without named scopes, the functions that were compiled inside the outer one are the layers.
    scopes = scopes or [
        function for function in functions[1:] if function != "main" and function[:1].isalpha()
    ]
    if "transpose" in transforms:
        return Origin("/".join(scopes), "backward")
    return Origin("/".join(scopes), "forward" if "jvp" in transforms else None)


def _split(path: str) -> Iterator[str]:
    """Cut at the slashes that lie outside all brackets."""
    depth = first = 0
    for found in re.finditer(r"[(\[/\])]", path):
        depth += (found[0] in "([") - (found[0] in ")]")
        if found[0] == "/" and depth <= 0:
            yield path[first : found.start()]
            first = found.end()
    yield path[first:]


def _in_tensorflow(name: str) -> Origin:
    scopes: list[str] = []
    phase: Phase | None = None
    for part in name.split("/")[:-1]:
        if _TENSORFLOW_GRADIENT.fullmatch(part):
            scopes, phase = [], "backward"
        elif _TENSORFLOW_CALL.fullmatch(part):
            scopes = [] if all(map(_TENSORFLOW_LOOP.fullmatch, scopes)) else scopes
        elif phase and re.search(r"_grad(_\d+)?$", part):
            break
        elif part:
            scopes.append(part)
    return Origin("/".join(scopes), phase)
