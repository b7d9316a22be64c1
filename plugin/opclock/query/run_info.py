"""A run's name, and the steps and ranks that the pickers offer for narrowing it."""

import os
from itertools import takewhile
from pathlib import PurePath

from msgspec import Struct

from opclock.analysis.operators.names import short_keys
from opclock.analysis.steps.warm_up import warm_up_steps
from opclock.analysis.subset import Subset
from opclock.model.events import COPIES, KERNELS, Flag
from opclock.model.graph import Stage
from opclock.model.trace import Trace
from opclock.query.filters import Filter
from opclock.query.table import printable


class StepChoice(Struct):
    number: int
    count: int
    """How many training steps it covers."""
    span_ns: int
    """Its period, on the slowest rank."""
    inferred: bool
    warm_up: bool = False
    estimated: bool = False
    """A part of its period was not recorded."""


class RunInfo(Struct):
    steps: list[StepChoice]
    ranks: list[int]
    events: int
    graph_rebuilt: bool
    """The graph was made from the timings, so all of them match it."""
    trains_layers: bool
    """Some layer has a backward pass."""
    estimated_kernels: bool
    """The durations of some kernels are estimates."""
    estimated_copies: bool
    estimated_ledger: bool
    """Some event's duration or position is an estimate."""
    has_offloads: bool
    short_keys: dict[str, str]
    """What to show in place of the keys that are whole kernel names."""


def run_info(trace: Trace, query: Filter) -> RunInfo:
    # A number comes twice on one rank when a run is restarted, and then stands for both.
    on_ranks: dict[tuple[int, int], StepChoice] = {}
    warm_up = {trace.steps[index].number for index in warm_up_steps(trace)}
    for step in Subset(rank=query.rank).steps(trace):
        choice = on_ranks.setdefault((step.number, step.rank), StepChoice(step.number, 0, 0, False))
        choice.count += step.count
        choice.span_ns += round(step.time_ns * step.count)
        choice.inferred |= step.inferred
        choice.estimated |= step.unrecorded_ns > 0
        choice.warm_up = step.number in warm_up
    in_order = sorted(on_ranks.values(), key=lambda choice: (choice.number, choice.span_ns))
    slowest = {choice.number: choice for choice in in_order}
    events = trace.events
    guessed = events.flagged(Flag.ESTIMATED_DURATION)
    return RunInfo(
        steps=list(slowest.values()),
        ranks=trace.ranks,
        events=len(events),
        graph_rebuilt=trace.graph.stage == Stage.REBUILT,
        trains_layers=any(
            operator.scope and operator.phase == "backward" for operator in trace.operators
        ),
        estimated_kernels=bool(events.of_kind(*KERNELS)[guessed].any()),
        estimated_copies=bool(events.of_kind(*COPIES)[guessed].any()),
        estimated_ledger=bool(guessed.any() or events.flagged(Flag.ESTIMATED_START).any()),
        has_offloads=bool(events.flagged(Flag.OFFLOAD).any()),
        short_keys=short_keys(trace),
    )


def run_name(trace: Trace) -> str:
    """Name a run after its one file, or after the folder that holds all its files."""
    paths = [PurePath(source.path).parts for source in trace.sources]
    levels = map(set, zip(*paths, strict=False))
    parts = [level.pop() for level in takewhile(lambda level: len(level) == 1, levels)]
    if "plugins" in parts:
        del parts[len(parts) - 1 - parts[::-1].index("plugins") :]
    return printable("/".join(part for part in parts[-2:] if part != os.sep) or "run")


QUERIES = {"run_info": run_info}
