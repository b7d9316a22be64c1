"""The library's view of a run. It gives the same numbers as the command line and the tab."""

import os
from typing import Any

import msgspec

from opclock.analysis.grouping import GroupBy
from opclock.model.trace import Trace
from opclock.query.filters import Filter
from opclock.query.operators import OperatorsQuery, operator_records
from opclock.query.summary import summary
from opclock.readers.source import ReadOptions
from opclock.store.loading import load_paths

Path = str | os.PathLike[str]


class Run:
    """A loaded run. Get one from ``opclock.load``."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace

    def summary(self, *, step: int | None = None, rank: int | None = None) -> dict[str, Any]:
        """Wall time, kernels, copies, the graph, the ledger and the diagnostics."""
        fields: dict[str, Any] = msgspec.to_builtins(
            summary(self._trace, Filter(step=step, rank=rank))
        )
        return fields

    def ops(
        self,
        by: GroupBy = "node",
        *,
        step: int | None = None,
        rank: int | None = None,
        device: str | None = None,
        search: str = "",
        per_step: bool = False,
        tree: bool = False,
    ) -> list[dict[str, Any]]:
        """The operator table, largest total first."""
        query = OperatorsQuery(
            by=by, step=step, rank=rank, device=device, search=search, per_step=per_step, tree=tree
        )
        return operator_records(self._trace, query)


def load(*paths: Path, run: str | None = None, clock_hz: float | None = None) -> Run:
    """Read files and folders as one run. Raises ``opclock.InputError`` if they cannot be used.

    ``run`` picks one of a folder's runs; ``clock_hz`` overrides a device's clock rate.
    """
    if not paths:
        raise TypeError("load() needs at least one path")
    return Run(load_paths([os.fspath(path) for path in paths], run, ReadOptions(clock_hz)))
