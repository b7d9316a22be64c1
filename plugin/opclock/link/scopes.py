"""Gives operators their layer and phase from the modules and passes that enclose them."""

import numpy as np
from msgspec.structs import replace

from opclock.columns.arrays import NONE, Ints, Mask, latest_before, look_up, number_groups
from opclock.columns.hierarchy import at_or_under, nearest
from opclock.model.events import HOST_WORK, Flag, Kind
from opclock.model.operators import Operator, Phase
from opclock.model.recording import Interner, string_table
from opclock.model.trace import Trace

_PHASES: tuple[Phase | None, ...] = (None, "optimizer", "backward", "input")


def scope_by_nesting(trace: Trace) -> None:
    """Where modules enclose operators, one operator called from two modules is two nodes."""
    events = trace.events
    is_scope = events.kind == Kind.SCOPE
    phase = np.zeros(len(events), np.int8)
    for index, marked in enumerate(
        (
            events.flagged(Flag.OPTIMIZER),
            events.flagged(Flag.BACKWARD),
            events.flagged(Flag.BACKGROUND) | (events.kind == Kind.INPUT),
        ),
        start=1,
    ):
        phase[at_or_under(events.parent, marked)] = index
    if not is_scope.any() and not phase.any():
        return
    paths = string_table()
    path = _paths(trace, is_scope, paths)
    rows = np.flatnonzero((events.op != NONE) & events.of_kind(*HOST_WORK))
    group, first = number_groups(events.op[rows], path[rows], phase[rows])
    texts = list(paths)
    operators = Interner({it: index for index, it in enumerate(trace.operators)})
    renamed = np.array(
        [
            operators[_placed(trace.operators[events.op[it]], texts[path[it]], _PHASES[phase[it]])]
            for it in rows[first]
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


def _paths(trace: Trace, is_scope: Mask, paths: Interner[str]) -> Ints:
    """Each event's module path.

    A scope's ``detail``, if it has one, is its whole path. Otherwise its name extends the path
    around it. What runs in the backward pass takes the path of its forward counterpart.
    """
    events = trace.events
    path = np.zeros(len(events), np.int32)
    if not is_scope.any():
        return path
    repeats, originals = _counterparts(trace, is_scope)
    is_anchor = is_scope.copy()
    is_anchor[repeats] = True
    anchor = nearest(events.parent, is_anchor)
    base = look_up(anchor, events.parent)
    base[repeats] = anchor[originals]
    extends = is_scope.copy()
    extends[repeats] = False

    def extended(around: str, row: int) -> int:
        whole, name = trace.strings[events.detail[row]], trace.strings[events.name[row]]
        return paths[whole or f"{around}/{name}".lstrip("/")]

    # Every base starts before what rests on it, so each round settles at least one event.
    waiting = np.flatnonzero(is_anchor)
    done = np.append(np.zeros(len(events), np.bool_), True)
    while (ready := done[base[waiting]]).any():
        rows, waiting = waiting[ready], waiting[~ready]
        path[rows], done[rows] = look_up(path, base[rows], 0), True
        rows = rows[extends[rows]]
        group, first = number_groups(path[rows], events.name[rows], events.detail[rows])
        texts = list(paths)
        path[rows] = np.array([extended(texts[path[it]], it) for it in rows[first]], int)[group]
    return look_up(path, anchor, 0)


def _counterparts(trace: Trace, is_scope: Mask) -> tuple[Ints, Ints]:
    """Backward events with their forward operators, and recomputed modules with their first run."""
    events = trace.events
    is_backward, numbered = events.flagged(Flag.BACKWARD), events.sequence != NONE
    is_recomputed = is_scope & at_or_under(events.parent, is_backward)
    pairs = []
    # Operators share a number until one of them makes an autograd node, so the last one counts.
    for key, is_original, is_repeat in (
        (events.sequence, numbered & ~is_backward, numbered & is_backward),
        (events.name, is_scope & ~is_recomputed, is_recomputed),
    ):
        originals, repeats = np.flatnonzero(is_original), np.flatnonzero(is_repeat)
        rows = np.concatenate([originals, repeats])
        group, _ = number_groups(key[rows], trace.rank_of(rows))
        found = latest_before(
            group[: len(originals)],
            events.start[originals],
            group[len(originals) :],
            events.start[repeats] - 1,
        )
        pairs.append(np.stack([repeats[found != NONE], originals[found[found != NONE]]]))
    repeats, originals = np.concatenate(pairs, axis=1)
    return repeats, originals


def _placed(operator: Operator, path: str, phase: Phase | None) -> Operator:
    if path and not operator.scope:
        # A module's name says nothing of the phase, even if it is called `momentum`.
        phase = operator.phase or phase or "forward"
        return replace(operator, name=f"{path}/{operator.name}", scope=path, phase=phase)
    return replace(operator, phase=operator.phase or phase)
