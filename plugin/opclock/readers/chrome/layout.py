"""How a dialect declares what to read from each event of a Chrome trace."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np

from opclock.columns.arrays import NONE

A = TypeVar("A")

Id = int | float | str | None


class Args(msgspec.Struct, frozen=True, gc=False):
    """The arguments of metadata events. A dialect adds its own."""

    name: Any = None
    labels: Any = None


@dataclass(frozen=True)
class Layout(Generic[A]):
    """What a dialect takes from each event.

    Its functions get a whole batch of ``args``. They are sent to worker processes by name, so they
    cannot be lambdas.
    """

    args: type[A]
    """A subclass of ``Args``, or ``dict``."""
    attributes: Callable[[list[A]], Iterable[Hashable]] | None = None
    """Gives each event the values that become part of its type."""
    numbers: Callable[[list[A]], dict[str, list[int]]] | None = None
    """Gives columns of the values that differ from event to event. An empty one may be left out."""
    points: str = ""
    """The phases without a duration that the dialect needs, such as ``C`` for counters."""
    fields: tuple[str, ...] = ()
    """The top-level fields that the dialect needs."""
    pairs_in_file_order: bool = False

    @property
    def event(self) -> type[Any]:
        return _event_struct(self.args)  # type: ignore[arg-type]


@cache
def _event_struct(args: type) -> type[Any]:
    no_args: Any = msgspec.field(default_factory=dict) if args is dict else args()
    # In the order in which most producers write them, which is the fastest to decode.
    fields: list[tuple[str, Any, Any]] = [
        *((name, Id, None) for name in ("ph", "cat", "name", "id", "pid", "tid")),
        ("ts", msgspec.Raw, msgspec.Raw(b"null")),
        ("dur", float, np.nan),
        ("args", args, no_args),
    ]
    return msgspec.defstruct("Event", fields, gc=False)


def whole_number(value: Any) -> int:
    """The value as an integer, or NONE if it is not one, is negative or is too large."""
    if value is None:
        return NONE
    try:
        number = int(value)
    except (TypeError, ValueError, OverflowError):
        return NONE
    return number if 0 <= number < 2**62 else NONE
