"""The Python stack of every event, as a tree of frames.

A profiler either times each Python call, or notes a stack or a line on each operator.
"""

from typing import NamedTuple

import numpy as np

from opclock.analysis.source.enclosing import enclosing, parents
from opclock.columns.arrays import NONE, Ints, Mask, look_up, number_groups, places_of
from opclock.columns.blocks import in_blocks
from opclock.columns.hierarchy import nearest
from opclock.memo import memoized, stored
from opclock.model.arguments import Arguments
from opclock.model.events import Flag
from opclock.model.frames import is_library_frame
from opclock.model.recording import Interner
from opclock.model.trace import Trace

_DEEPEST = 1000
"""Python's own limit on recursion. Deeper frames count as their ancestor at this depth."""


class Stacks(NamedTuple):
    """Each distinct stack is a node, which comes after the stack of its caller."""

    frames: list[str]
    is_library: Mask
    """For each frame."""
    frame: Ints
    """For each stack, its innermost frame."""
    caller: Ints
    """For each stack, the one that is a frame shorter, or NONE."""
    is_timed: Mask
    """For each stack, whether its calls are events. Otherwise it was noted on operators."""
    of_event: Ints
    """For each event its stack, or NONE. Device work has the stack of its launch."""


class UserFrames(NamedTuple):
    names: list[str]
    of_event: Ints
    """For each event, the index of a name. NONE where no frame of the user's is known."""


@memoized
def has_frames(trace: Trace) -> bool:
    """Whether Python's calls were timed."""
    return bool(trace.events.flagged(Flag.FRAME).any())


@memoized
def has_source(trace: Trace) -> bool:
    return has_frames(trace) or any(map(_noted, trace.arguments))


@memoized
def user_frames(trace: Trace) -> UserFrames:
    """The nearest frame that is not a library's, for every event."""
    tree = stacks(trace)
    own = nearest(tree.caller, ~tree.is_library[tree.frame])
    return UserFrames(tree.frames, look_up(look_up(tree.frame, own), tree.of_event))


def calling_stacks(trace: Trace, rows: Ints) -> Ints:
    """The stack around each of these events, or NONE. A frame is not around itself."""
    if not has_source(trace):
        return np.full(len(rows), NONE)
    tree = stacks(trace)
    stack = tree.of_event[rows]
    is_frame = trace.events.flags[rows] & Flag.FRAME != 0
    stack[is_frame] = tree.caller[stack[is_frame]]
    return stack


def users_part(trace: Trace, stack: int) -> list[str]:
    """The user's frames in a stack, the innermost first."""
    tree, frames = stacks(trace), []
    while stack != NONE:
        if not tree.is_library[frame := tree.frame[stack]]:
            frames.append(tree.frames[frame])
        stack = int(tree.caller[stack])
    return frames


@stored
def stacks(trace: Trace) -> Stacks:
    events = trace.events
    frames: Interner[str] = Interner()
    is_frame = events.flagged(Flag.FRAME)
    rows = np.flatnonzero(is_frame)
    name, first = number_groups(events.name[rows])
    names = events.name[rows[first]]
    frame = np.array([frames[trace.strings[text]] for text in names.tolist()], np.int32)[name]
    place = places_of(is_frame)
    around = enclosing(trace, is_frame)
    of_frame, nodes = _merge_calls(frame, look_up(place, _callers(trace, is_frame, rows)))
    of_event = in_blocks(lambda rows: look_up(of_frame, look_up(place, rows)), around)
    timed = len(nodes)
    of_event = _add_noted(trace, of_event, frames, nodes)

    is_library = np.array([is_library_frame(text) for text in frames], np.bool_)
    stated = np.array([arguments.in_library for arguments in trace.arguments], np.bool_)
    is_library[frame[stated[events.arguments[rows]]]] = True
    caller, innermost = np.array(nodes, np.int32).reshape(-1, 2).T
    is_timed = np.arange(len(nodes)) < timed
    return Stacks(list(frames), is_library, innermost, caller, is_timed, of_event)


def _callers(trace: Trace, is_frame: Mask, rows: Ints) -> Ints:
    return look_up(nearest(parents(trace), is_frame), parents(trace)[rows]) if len(rows) else rows


def _merge_calls(frame: Ints, caller: Ints) -> tuple[Ints, list[tuple[int, int]]]:
    """Give calls with the same stack one node. Returns each call's, and the (caller, frame)s."""
    node = np.full(len(frame), NONE, np.int32)
    nodes: list[tuple[int, int]] = []
    depth, above = (caller != NONE).astype(np.int32), caller
    while (above != NONE).any():
        depth, above = depth + look_up(depth, above, 0), look_up(above, above)
    order = np.argsort(np.minimum(depth, _DEEPEST).astype(np.uint16), kind="stable")
    for level in np.split(order, np.cumsum(np.bincount(depth))[:-1])[:_DEEPEST]:
        called_by = look_up(node, caller[level])
        group, first = number_groups(called_by, frame[level])
        node[level] = group + len(nodes)
        nodes += zip(called_by[first].tolist(), frame[level[first]].tolist(), strict=True)
    return node[nearest(caller, node != NONE)], nodes


def _add_noted(
    trace: Trace, of_event: Ints, frames: Interner[str], nodes: list[tuple[int, int]]
) -> Ints:
    """Put each noted stack beneath the timed stack of its event. Returns the events' stacks."""
    events = trace.events
    noted: Interner[tuple[str, ...]] = Interner({(): 0})
    of_arguments = np.array(
        [noted[_noted(arguments, is_timed=bool(nodes))] for arguments in trace.arguments], np.int32
    )
    if len(noted) == 1:
        return of_event
    note = of_arguments[events.arguments]
    note = np.where(note == 0, look_up(note, enclosing(trace, note != 0), 0), note)
    note[events.flagged(Flag.FRAME)] = 0
    rows = np.flatnonzero(note)
    group, first = number_groups(of_event[rows], note[rows])
    texts, added = list(noted), Interner[tuple[int, int]]()
    ends = []
    for row in rows[first].tolist():
        stack = int(of_event[row])
        for text in texts[note[row]][:_DEEPEST]:
            stack = len(nodes) + added[stack, frames[text]]
        ends.append(stack)
    nodes += added
    of_event[rows] = np.array(ends, np.int32)[group]
    return of_event


def _noted(arguments: Arguments, *, is_timed: bool = False) -> tuple[str, ...]:
    """Where calls are timed, a noted stack only repeats them."""
    if arguments.stack and not is_timed:
        return arguments.stack
    return (arguments.source,) if arguments.source else ()
