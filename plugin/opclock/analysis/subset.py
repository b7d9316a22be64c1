"""The part of a run that an answer covers."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from opclock.analysis.steps.warm_up import warm_up_steps
from opclock.columns.arrays import Ints, Mask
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
        numbers = sorted({step.number for step in trace.steps})
        for what, asked, known in (("step", self.step, numbers), ("rank", self.rank, trace.ranks)):
            if asked is not None and asked not in known:
                there = (
                    f"its {what}s run from {known[0]} to {known[-1]}" if known else "it has none"
                )
                raise QueryError(f"the run has no {what} {asked}: {there}")

    def divisor(self, trace: Trace) -> int:
        return max(self.step_count(trace), 1) if self.per_step else 1

    def steps(self, trace: Trace) -> list[Step]:
        return list(compress(trace.steps, self.holds(trace)))

    def ranks(self, trace: Trace) -> list[int]:
        return [rank for rank in trace.ranks if self.rank in (None, rank)]

    def step_count(self, trace: Trace) -> int:
        """How many training steps it covers. Ranks run the same steps, so they count once."""
        counts: dict[int, int] = {}
        for step in self.steps(trace):
            counts[step.rank] = counts.get(step.rank, 0) + step.count
        return max(counts.values(), default=0)

    def selects(self, trace: Trace, step: Ints, rank: Ints) -> Mask:
        """Mark the rows that it covers, given their step indexes and ranks."""
        selected = np.ones(len(step), np.bool_)
        if self.is_of_steps(trace):
            selected &= np.array([*self.holds(trace), False])[step]
        if self.rank is not None:
            selected &= rank == self.rank
        return selected

    def events(self, trace: Trace) -> Mask:
        return self.selects(trace, trace.events.step, trace.rank_of())

    def holds(self, trace: Trace) -> list[bool]:
        """For each of the trace's steps, whether it is covered."""
        left_out = () if self.warm_up or self.step is not None else warm_up_steps(trace)
        return [
            self.step in (None, step.number)
            and self.rank in (None, step.rank)
            and index not in left_out
            for index, step in enumerate(trace.steps)
        ]


WHOLE_RUN = Subset()
