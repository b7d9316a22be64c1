"""Classifies events once per distinct value, not once per event."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from opclock.columns.arrays import NONE, Ints, number_groups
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


def label_columns(recording: Recording, labels: Iterable[Label], of_event: Ints) -> dict[str, Ints]:
    """Event columns, given the labels and each event's index among them."""
    texts, operators = recording.strings, recording.operators
    rows = [
        (
            it.kind,
            texts[it.name],
            NONE if it.operator is None else operators[it.operator],
            it.flags,
            it.value,
            texts[it.detail],
            texts[it.shape],
        )
        for it in labels
    ]
    names = ("kind", "name", "op", "flags", "value", "detail", "shape")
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
