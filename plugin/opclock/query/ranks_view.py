"""The view that compares a job's ranks."""

from typing import get_args

from opclock.analysis.ranks.spread import SpreadBy
from opclock.analysis.subset import Subset
from opclock.model.trace import Trace
from opclock.query.view import Request, View

_OPERATORS_SHOWN = 30


def _requests(trace: Trace, subset: Subset) -> list[Request]:
    """The view shows all ranks, whichever is chosen."""
    groupings = get_args(SpreadBy) if subset.rank is None else ()
    return [Request("ranks", {"by": by, "limit": _OPERATORS_SHOWN}) for by in groupings]


VIEWS = {"ranks": View(lambda trace: len(trace.ranks) > 1, _requests)}
