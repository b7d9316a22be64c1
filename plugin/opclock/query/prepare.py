"""Asks ahead of time what each view asks first, so that a cached run has the answers."""

from opclock.analysis.operators.grouping import GROUPINGS
from opclock.analysis.timeline.layout import lay_out
from opclock.model.trace import Trace
from opclock.query.filters import Filter
from opclock.query.operators import OperatorsQuery, operator_page
from opclock.query.overview import OverviewQuery
from opclock.query.ranks import RanksQuery
from opclock.query.registry import QUERIES
from opclock.query.source import SourceQuery

_TABS_PAGE = 200


def prepare(trace: Trace) -> None:
    for by in GROUPINGS:
        operator_page(trace, OperatorsQuery(by=by, limit=0))
    QUERIES["ops"](trace, OperatorsQuery(critical=True, limit=_TABS_PAGE))
    QUERIES["run_info"](trace, Filter())
    QUERIES["overview"](trace, OverviewQuery())
    QUERIES["source"](trace, SourceQuery())
    if len(trace.ranks) > 1:
        QUERIES["ranks"](trace, RanksQuery(limit=0))
    lay_out(trace, False)
