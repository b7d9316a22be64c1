"""The part of a run that an answer covers."""

from typing import NamedTuple

import numpy as np

from opclock.model.arrays import Ints, Mask
from opclock.model.errors import QueryError
from opclock.model.operators import Step
from opclock.model.trace import Trace


class Subset(NamedTuple):
    step: int | None = None
    """A step's number. None: all steps, and the time between them."""
    rank: int | None = None
    per_step: bool = False
    """Leave out what ran outside the steps, so that sums can be divided by ``divisor``."""

    def check(self, trace: Trace) -> None:
        """A step or rank that the run lacks is an error, not an empty answer."""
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
        return [step for step in trace.steps if self._holds(step)]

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
        if self.step is not None or (self.per_step and trace.steps):
            selected &= np.array([*map(self._holds, trace.steps), False])[step]
        if self.rank is not None:
            selected &= rank == self.rank
        return selected

    def events(self, trace: Trace) -> Mask:
        return self.selects(trace, trace.events.step, trace.rank_of())

    def _holds(self, step: Step) -> bool:
        return self.step in (None, step.number) and self.rank in (None, step.rank)


WHOLE_RUN = Subset()
