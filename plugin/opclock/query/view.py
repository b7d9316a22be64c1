"""What the server knows of a view of the dashboard: which runs have it, and what it asks."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import product
from typing import NamedTuple

from opclock.analysis.subset import Subset
from opclock.model.trace import Trace


class Request(NamedTuple):
    route: str
    params: Mapping[str, object]
    """Exactly those that the view sends, besides the fields of ``Filter``."""


Requests = Callable[[Trace, Subset], Iterable[Request]]


def no_requests(trace: Trace, subset: Subset) -> Iterable[Request]:
    """For a view whose data an HTML report holds in another form."""
    return ()


def each_choice(route: str, **choices: Iterable[object]) -> Requests:
    """One request for each combination of the choices. ``None`` leaves a parameter out."""
    combinations = [
        dict(zip(choices, values, strict=True)) for values in product(*choices.values())
    ]

    def requests(trace: Trace, subset: Subset) -> Iterator[Request]:
        return (Request(route, params) for params in combinations)

    return requests


class View(NamedTuple):
    applies: Callable[[Trace], bool] = lambda trace: True
    """Whether the run can answer it. Asked whenever a run is opened, so it must be quick."""
    stored: Requests | None = None
    """The requests whose answers an HTML report stores. ``None``: the view needs a server."""
