"""Finds the host call that handed a module to XLA, across the runtime's threads."""

import re

import numpy as np

from opclock.columns.arrays import NONE, Ints, Mask, look_up, match, number_groups
from opclock.readers.xplane.plane import Plane
from opclock.readers.xplane.spans import Spans
from opclock.readers.xplane.tf_context import ASYNC_START, NODE_AND_TYPE

JAX_CALL = re.compile(r"(?:PjitFunction|PmapFunction|JaxCompiledFunction)\((.*)\)", re.DOTALL)
_EXECUTES = re.compile(r"\w*Executable(::|_)Execute\w*|.*:XLA GPU module")
_MOST_HANDOVERS = 12


class Launches:
    def __init__(self, plane: Plane) -> None:
        self.plane = plane
        self.is_jax: Mask = plane.named(JAX_CALL.fullmatch)
        is_node = plane.named(
            lambda name: (
                NODE_AND_TYPE.fullmatch(name) or name in (ASYNC_START, "EagerKernelExecute")
            )
        )
        self._callers = Spans(plane, self.is_jax | (is_node & ~plane.has("correlation_id")))
        executes = plane.named(_EXECUTES.fullmatch)
        self.executes = Spans(plane, executes)
        self.producer = self.producers_of(plane)
        """For each event, the one that scheduled it, or NONE."""
        self._consumers = Spans(plane, self.producer != NONE)
        callers, _ = self.above(np.flatnonzero(executes))
        self.known = np.unique(callers[callers != NONE])
        """The calls that are seen to reach XLA's runtime. One that was only traced does not."""

    def producers_of(self, plane: Plane) -> Ints:
        """For each of the plane's events, the host event that scheduled it, or NONE.

        The two share a context's type and id.
        """
        host = self.plane
        producers, consumers = np.flatnonzero(host.has("_p")), np.flatnonzero(plane.has("_c"))
        context, _ = number_groups(
            np.concatenate([host.number("_pt")[producers], plane.number("_ct")[consumers]]),
            np.concatenate([host.number("_p")[producers], plane.number("_c")[consumers]]),
        )
        found = np.full(len(plane), NONE)
        found[consumers] = look_up(producers, match(*np.split(context, [len(producers)])))
        return found

    def above(self, rows: Ints) -> tuple[Ints, Ints]:
        """For each row, the framework's call that led to it, and the runtime's first own call."""
        callers, entries = np.full((2, len(rows)), NONE)
        asked = np.flatnonzero(rows != NONE)
        at = rows[asked]
        start = self.plane.start
        for _ in range(_MOST_HANDOVERS):
            entry = self.executes.outermost(at)
            entries[asked[entry != NONE]] = entry[entry != NONE]
            caller, consumer = self._callers.innermost(at), self._consumers.innermost(at)
            # A thread may run another call's task in the midst of its own.
            handed_over = (consumer != NONE) & (
                (caller == NONE) | (start[consumer] > start[caller])
            )
            callers[asked[caller != NONE]] = caller[caller != NONE]
            asked, at = asked[handed_over], self.producer[consumer[handed_over]]
            if not len(asked):
                break
        return callers, entries

    def of_function(self, module: str) -> Ints:
        """JAX's calls of the function that a module is named after, in order."""
        wanted = _letters(re.sub(r"^(p?jit|pmap)_", "", module))
        calls = self.known[self.is_jax[self.known]]
        types = np.unique(self.plane.type[calls]).tolist()
        named = [
            index
            for index in types
            if _letters(function_of(self.plane.types[index].name)) == wanted
        ]
        calls = calls[np.isin(self.plane.type[calls], named)]
        ordered: Ints = calls[np.argsort(self.plane.start[calls], kind="stable")]
        return ordered


def is_launching(event: str) -> bool:
    return bool(JAX_CALL.fullmatch(event) or _EXECUTES.fullmatch(event))


def function_of(jax_call: str) -> str:
    """The name of the function that a JAX call runs.

    A function that was compiled ahead of time is called ``jit(name)``.
    """
    return re.sub(r"^p?jit\((.*)\)$", r"\1", JAX_CALL.sub(r"\1", jax_call))


def _letters(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]", "", name)
