"""Which steps are profiled."""

from dataclasses import dataclass
from operator import index

Steps = int | tuple[int, int] | range
"""One step, the first and the last of several, or a range."""

DEFAULT_STEPS = (10, 15)


@dataclass(frozen=True)
class Schedule:
    first: int
    length: int
    every: int | None

    @classmethod
    def of(cls, steps: Steps, every: int | None) -> "Schedule":
        if isinstance(steps, range):
            if steps.step != 1:
                raise ValueError(f"{steps} skips steps: use `every` to repeat a range")
            first, last = steps.start, steps.stop - 1
        elif isinstance(steps, tuple | list):
            if len(steps) != 2:
                raise ValueError(
                    f"expected the first and the last of the steps to profile, not {steps}"
                )
            first, last = map(index, steps)
        else:
            first = last = index(steps)
        if not 0 <= first <= last:
            raise ValueError(f"expected 0 <= first <= last in the steps to profile, not {steps}")
        length = last - first + 1
        if every is not None and index(every) < length:
            raise ValueError(f"cannot profile {length} steps every {every}")
        return cls(first, length, every)

    @classmethod
    def of_options(
        cls, steps: Steps | None, every: int | None, on_demand: bool = False
    ) -> "Schedule | None":
        """A job that records on demand has no schedule, unless it is given one."""
        if on_demand and steps is None and every is None:
            return None
        return cls.of(DEFAULT_STEPS if steps is None else steps, every)

    def covers(self, step: int, count: int = 1) -> bool:
        """Whether any of ``count`` steps, from ``step`` on, is profiled."""
        position = step - self.first
        if self.every is None or position < 0:
            return -count < position < self.length
        position %= self.every
        return position < self.length or position + count > self.every
