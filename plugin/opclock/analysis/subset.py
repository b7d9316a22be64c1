"""The part of a run that an answer covers."""

from typing import NamedTuple

import numpy as np

from opclock.analysis.steps.warm_up import warm_up_steps
from opclock.columns.arrays import Ints, Mask, distinct, number_groups, sum_by
from opclock.memo import memoized
from opclock.model.errors import QueryError
from opclock.model.operators import Step
from opclock.model.trace import Trace


class Subset(NamedTuple):
    step: int | None = None
    """A step's number. None: all steps, and the time between them."""
    rank: int | None = None
    per_step: bool = False
    """Leave out what ran outside the steps, so that sums can be divided by ``divisor``."""
    warm_up: bool = True
    """False leaves out the warm-up steps, and with them what ran outside the steps."""

    def is_of_steps(self, trace: Trace) -> bool:
        """Whether it covers only steps, and not all the time that was recorded."""
        without_warm_up = not self.warm_up and bool(warm_up_steps(trace))
        return self.step is not None or without_warm_up or (self.per_step and bool(trace.steps))

    def check(self, trace: Trace) -> None:
        """Raise for a step or rank that the run lacks, instead of giving an empty answer."""
        numbers = [] if self.step is None else distinct(step_columns(trace).number).tolist()
        for what, asked, known in (("step", self.step, numbers), ("rank", self.rank, trace.ranks)):
            if asked is not None and asked not in known:
                there = (
                    f"its {what}s run from {known[0]} to {known[-1]}" if known else "it has none"
                )
                raise QueryError(f"the run has no {what} {asked}: {there}")

    def divisor(self, trace: Trace) -> int:
        return max(self.step_count(trace), 1) if self.per_step else 1

    def steps(self, trace: Trace) -> list[Step]:
        return [trace.steps[index] for index in np.flatnonzero(self.holds(trace)).tolist()]

    def ranks(self, trace: Trace) -> list[int]:
        return [rank for rank in trace.ranks if self.rank in (None, rank)]

    def step_count(self, trace: Trace) -> int:
        """How many training steps it covers. Ranks run the same steps, so they count once."""
        (_, rank, steps), held = step_columns(trace), self.holds(trace)
        of_rank, ranks = number_groups(rank[held])
        return int(sum_by(of_rank, steps[held], len(ranks)).max(initial=0))

    def selects(self, trace: Trace, step: Ints, rank: Ints) -> Mask:
        """Mark the rows that it covers, given their step indexes and ranks."""
        selected = np.ones(len(step), np.bool_)
        if self.is_of_steps(trace):
            selected &= np.append(self.holds(trace), False)[step]
        if self.rank is not None:
            selected &= rank == self.rank
        return selected

    def events(self, trace: Trace) -> Mask:
        return self.selects(trace, trace.events.step, trace.rank_of())

    def holds(self, trace: Trace) -> Mask:
        """For each of the trace's steps, whether it is covered."""
        number, rank, _ = step_columns(trace)
        held = np.ones(len(number), np.bool_) if self.step is None else number == self.step
        if self.rank is not None:
            held &= rank == self.rank
        if not self.warm_up and self.step is None:
            held[list(warm_up_steps(trace))] = False
        return held


WHOLE_RUN = Subset()


class StepColumns(NamedTuple):
    """Fields of ``trace.steps``, of which a run may have thousands."""

    number: Ints
    rank: Ints
    steps: Ints
    """How many training steps each mark covers."""


@memoized
def step_columns(trace: Trace) -> StepColumns:
    fields = [(step.number, step.rank, step.count) for step in trace.steps]
    return StepColumns(*np.array(fields, np.int64).reshape(-1, 3).T.copy())
