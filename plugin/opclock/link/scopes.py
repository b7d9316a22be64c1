"""Gives operators their layer and phase from the modules and passes that enclose them."""

import numpy as np
from msgspec.structs import replace

from opclock.columns.arrays import NONE, Ints, Mask, latest_before, look_up, number_groups
from opclock.columns.hierarchy import at_or_under, nearest
from opclock.link.phases import PHASES, Marked, mark_phases
from opclock.link.recomputation import recomputed_operators
from opclock.model.events import HOST_WORK, Flag, Kind
from opclock.model.operators import Operator
from opclock.model.recording import Interner, string_table
from opclock.model.trace import Trace

_CLIPPING = "(gradient clipping)"
_DEEPEST_PATH = 64
"""Every level repeats the path above it, so the paths of deeper modules would fill the memory."""


def scope_by_nesting(trace: Trace) -> None:
    """Where modules enclose operators, one operator called from two modules is two nodes."""
    events = trace.events
    is_scope = events.kind == Kind.SCOPE
    is_backward, numbered = events.flagged(Flag.BACKWARD), events.sequence != NONE
    # Operators share a number until one of them makes an autograd node, so the last one counts.
    gradients = _latest_alike(
        trace, events.sequence, numbered & is_backward, numbered & ~is_backward
    )
    has_gradient = np.zeros(len(events), np.bool_)
    has_gradient[gradients[1]] = True
    phase = mark_phases(trace, has_gradient)
    if not is_scope.any() and not phase.any():
        return
    recomputed = _mark_recomputation(trace, is_scope, gradients)
    paths = string_table()
    path = _paths(trace, is_scope, paths, *np.concatenate([gradients, recomputed], axis=1))
    rows = np.flatnonzero((events.op != NONE) & events.of_kind(*HOST_WORK))
    group, first = number_groups(events.op[rows], path[rows], phase[rows])
    texts = list(paths)
    operators = Interner({operator: index for index, operator in enumerate(trace.operators)})
    renamed = np.array(
        [
            operators[
                _placed(trace.operators[events.op[row]], texts[path[row]], Marked(phase[row]))
            ]
            for row in rows[first]
        ],
        np.int32,
    )
    # Work that names its operator follows it, where the operator became only one.
    originals, position, uses = np.unique(
        events.op[rows[first]], return_index=True, return_counts=True
    )
    follows = np.arange(len(operators), dtype=np.int32)
    follows[originals[uses == 1]] = renamed[position[uses == 1]]
    events.op = look_up(follows, events.op)
    events.op[rows] = renamed[group]
    trace.operators = list(operators)


def _latest_alike(trace: Trace, key: Ints, is_repeat: Mask, is_original: Mask) -> Ints:
    """Pair each repeat with the latest earlier original that has its key. Returns two rows."""
    start = trace.events.start
    originals, repeats = np.flatnonzero(is_original), np.flatnonzero(is_repeat)
    if not len(originals) or not len(repeats):
        return np.zeros((2, 0), np.int64)
    rows = np.concatenate([originals, repeats])
    group, _ = number_groups(key[rows], trace.rank_of(rows))
    found = latest_before(
        group[: len(originals)], start[originals], group[len(originals) :], start[repeats] - 1
    )
    return np.stack([repeats[found != NONE], originals[found[found != NONE]]])


def _mark_recomputation(trace: Trace, is_scope: Mask, gradients: Ints) -> Ints:
    """Flag what a checkpoint runs again, and pair each module and operator with its first run."""
    events = trace.events
    is_backward = events.flagged(Flag.BACKWARD)
    runs_again = is_scope & at_or_under(events.parent, is_backward)
    modules = _latest_alike(trace, events.name, runs_again, is_scope & ~runs_again)
    operators = np.stack(recomputed_operators(trace, *gradients))
    runs_again[operators[0]] = True
    if runs_again.any():
        # A reentrant checkpoint nests a backward pass, which may hold further checkpoints.
        innermost = nearest(events.parent, runs_again | is_backward)
        is_recomputed = (innermost != NONE) & runs_again[innermost]
        events.flags = events.flags | is_recomputed * np.uint16(Flag.RECOMPUTED)
    return np.concatenate([modules, operators], axis=1)


def _paths(
    trace: Trace, is_scope: Mask, paths: Interner[str], repeats: Ints, originals: Ints
) -> Ints:
    """Each event's module path, as an index into ``paths``.

    A scope states its whole path in its arguments, or else its name extends the path around it.
    Each of ``repeats``, which run in the backward pass, takes the path of its original.
    """
    events = trace.events
    path = np.zeros(len(events), np.int32)
    if not is_scope.any():
        return path
    is_anchor = is_scope.copy()
    is_anchor[repeats] = True
    anchor = nearest(events.parent, is_anchor)
    base = look_up(anchor, events.parent)
    base[repeats] = anchor[originals]
    extends = is_scope.copy()
    extends[repeats] = False
    # From here on, every base is a scope with a path of its own.
    owner = nearest(base, extends)
    base = look_up(owner, base)

    texts = list(paths)
    too_deep = 0

    def extended(row: int) -> int:
        nonlocal too_deep
        whole = trace.arguments_of(row).module_path
        whole = whole or f"{texts[path[row]]}/{trace.strings[events.name[row]]}".lstrip("/")
        levels = whole.split("/", _DEEPEST_PATH)
        too_deep += len(levels) > _DEEPEST_PATH
        text = "/".join(levels[:_DEEPEST_PATH])
        if paths[text] == len(texts):
            texts.append(text)
        return paths[text]

    # Each round settles one level of nesting.
    waiting = np.flatnonzero(extends)
    done = np.append(np.zeros(len(events), np.bool_), True)
    for _ in range(_DEEPEST_PATH):
        ready = done[base[waiting]]
        if not ready.any():
            break
        rows, waiting = waiting[ready], waiting[~ready]
        path[rows], done[rows] = look_up(path, base[rows], 0), True
        group, first = number_groups(path[rows], events.name[rows], events.arguments[rows])
        path[rows] = np.array([extended(row) for row in rows[first]], int)[group]
    trace.diagnostics.add(
        "modules_too_deep",
        f"Modules are nested more than {_DEEPEST_PATH} deep. The operators of deeper ones count "
        "under the module around them at that depth; the timeline shows them all.",
        too_deep + len(waiting),
    )
    return look_up(path, look_up(nearest(base, done[:-1]), look_up(owner, anchor)), 0)


def _placed(operator: Operator, path: str, marked: Marked) -> Operator:
    phase = PHASES[marked]
    if path and not operator.scope:
        # A module's name says nothing of the phase, even if it is called `momentum`.
        phase = operator.phase or phase or "forward"
        return replace(operator, name=f"{path}/{operator.name}", scope=path, phase=phase)
    if marked == Marked.CLIPPING and not operator.scope:
        operator = replace(operator, scope=_CLIPPING)
    return replace(operator, phase=operator.phase or phase)
