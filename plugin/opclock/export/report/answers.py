"""The answers that a report stores as the server would give them, for the views that list them."""

from collections.abc import Iterator
from typing import get_type_hints

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from opclock.analysis.subset import Subset
from opclock.model.errors import QueryError
from opclock.model.trace import Trace
from opclock.query.filters import Filter
from opclock.query.registry import QUERIES, VIEWS, Views, views
from opclock.query.table import TableAnswer
from opclock.query.view import Request

MOST_ROWS = 5_000


class Answer(Struct):
    route: str
    params: dict[str, str]
    """As in a URL."""
    answer: object
    error: str | None = None
    """Why the server would refuse the request."""


def report_views(trace: Trace, has_comparison: bool) -> Views:
    names = [name for name in views(trace, Filter()).names if VIEWS[name].stored]
    return Views([*names, "compare"] if has_comparison else names)


def view_answers(trace: Trace, subset: Subset) -> Iterator[Answer]:
    for view in VIEWS.values():
        if view.stored and view.applies(trace):
            for request in view.stored(trace, subset):
                yield stored_answer(trace, subset, request)


def stored_answer(trace: Trace, subset: Subset, request: Request) -> Answer:
    function = QUERIES[request.route]
    _, filter_type, *_ = get_type_hints(function).values()
    params = {name: value for name, value in request.params.items() if value is not None}
    in_url = {name: _url_text(value) for name, value in params.items()}
    try:
        answer = function(trace, msgspec.convert(subset._asdict() | params, filter_type))
    except QueryError as error:
        return Answer(request.route, in_url, None, str(error))
    return Answer(request.route, in_url, _shortened(answer))


def _url_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _shortened(answer: Struct) -> Struct:
    rows = getattr(answer, "rows", ())
    if len(rows) <= MOST_ROWS:
        return answer
    if isinstance(answer, TableAnswer):
        note = f"This report leaves out the {len(rows) - MOST_ROWS:,} smallest rows."
        answer = replace(answer, notes=[*answer.notes, note])
    return replace(answer, rows=rows[:MOST_ROWS])
