"""The layers of one run, each with its sublayers, as in the tree of scopes."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from opclock.analysis.compare.entries import PASSES, Entries, entries
from opclock.analysis.compare.series import Series, Time
from opclock.analysis.operators.grouping import group_calls
from opclock.analysis.subset import Subset
from opclock.model.trace import Trace


def nested_entries(trace: Trace, subset: Subset, depth: int | None, time: Time) -> Entries:
    """Every layer down to ``depth``, level by level. The rows overlap."""
    deepest = max((key.count("/") + 1 for key in group_calls(trace, "scope").keys), default=1)
    depths = range(1, min(deepest, depth or deepest) + 1)
    levels = [entries(trace, subset, "scope", level, time) for level in depths]
    # A level also lists the own operators of the layers above it.
    kept = np.array(
        [row.key.count("/") == above for above, level in enumerate(levels) for row in level.rows],
        np.bool_,
    )

    def joined(series: Sequence[Series]) -> Series:
        whole = series[0]._replace(
            mean=np.concatenate([part.mean for part in series]),
            variance=np.concatenate([part.variance for part in series]),
            presence=np.concatenate([part.presence for part in series]),
        )
        return whole.only(kept)

    return Entries(
        list(compress((row for level in levels for row in level.rows), kept)),
        joined([level.total for level in levels]),
        {name: joined([level.passes[name] for level in levels]) for name in PASSES},
    )
