"""What every request can narrow a run to."""

from msgspec import Struct

from opclock.analysis.subset import Subset


class Filter(Struct, frozen=True, kw_only=True):
    """The base of every query. Fronts fill its fields from flags, arguments or the URL."""

    step: int | None = None
    """A step's number. None: all steps."""
    rank: int | None = None
    """None: all ranks."""
    per_step: bool = False
    """Give the mean of one step in place of totals."""
    warm_up: bool = True
    """False leaves out the steps that were found to be warm-up."""

    @property
    def subset(self) -> Subset:
        return Subset(self.step, self.rank, self.per_step, self.warm_up)
