"""Classifies events once per distinct value, not once per event."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from opclock.columns.arrays import NONE, Ints, number_groups
from opclock.model.arguments import NO_ARGUMENTS, Arguments
from opclock.model.events import COLUMNS, Kind
from opclock.model.operators import Operator
from opclock.model.recording import Recording


class Label(NamedTuple):
    """All that a set of alike events have in common."""

    kind: Kind
    name: str
    operator: Operator | None = None
    flags: int = 0
    value: int = NONE
    detail: str = ""
    shape: str = ""
    arguments: Arguments = NO_ARGUMENTS


def label_columns(recording: Recording, labels: Iterable[Label], of_event: Ints) -> dict[str, Ints]:
    """Event columns, given the labels and each event's index among them."""
    texts, operators = recording.strings, recording.operators
    rows = [
        (
            label.kind,
            texts[label.name],
            NONE if label.operator is None else operators[label.operator],
            label.flags,
            label.value,
            texts[label.detail],
            texts[label.shape],
            0 if label.arguments is NO_ARGUMENTS else recording.arguments[label.arguments],
        )
        for label in labels
    ]
    names = ("kind", "name", "op", "flags", "value", "detail", "shape", "arguments")
    columns = {}
    for name, values in zip(names, np.array(rows, np.int64).reshape(-1, len(names)).T, strict=True):
        table = values.astype(COLUMNS[name][0])
        alike = len(table) and (table == table[0]).all()
        columns[name] = np.broadcast_to(table[0], len(of_event)) if alike else table[of_event]
    return columns


def classify(recording: Recording, label_of: Callable[..., Label], *keys: Ints) -> dict[str, Ints]:
    """Event columns, from calling ``label_of`` on each distinct row of the key columns."""
    of_event, first = number_groups(*keys)
    distinct = zip(*(key[first].tolist() for key in keys), strict=True)
    return label_columns(recording, (label_of(*row) for row in distinct), of_event)
