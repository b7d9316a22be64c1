"""Operators and kernels whose names differ only in a number at the end, as a compiler's do.

That number says nothing about what an event is. So where there are very many such names, one type
stands for each family while the trace is read, and the events get their own names back at the end.
"""

from string import digits

import numpy as np

from opclock.columns.arrays import NONE, Ints, occurs
from opclock.model.recording import Recording
from opclock.readers.chrome.table import EventTable
from opclock.readers.pytorch.host import eager_operator

MANY_TYPES = 10_000
_CATEGORIES = ("cpu_op", "kernel")
_OWN_NAME = "own_name"
"""The column of numbers with each event's index among the names that were set aside."""


def fold_numbered(table: EventTable) -> list[str]:
    """Give each family the type of its first member. Returns the names for ``restore_names``."""
    if len(table.types) < MANY_TYPES:
        return []
    names = [event_type.name for event_type in table.types]
    firsts: dict[tuple[object, ...], int] = {}
    first = np.array(
        [
            firsts.setdefault((phase, category, stem, track, attributes), index)
            # In the marks of steps and modules, the number matters.
            if category in _CATEGORIES
            and (stem := name.rstrip(digits)) != name
            and "#" not in stem
            and " " not in stem
            else index
            for index, (phase, category, name, track, attributes) in enumerate(table.types)
        ],
        np.int32,
    )
    own, table.type_index = table.type_index, first[table.type_index]
    table.numbers[_OWN_NAME] = np.where(own == table.type_index, NONE, own)
    table.keep(np.ones(len(table), np.bool_))
    return names


def restore_names(
    recording: Recording, table: EventTable, columns: dict[str, Ints], names: list[str]
) -> None:
    if not names:
        return
    own = table.numbers.pop(_OWN_NAME)
    for column, rows in (("name", own != NONE), ("op", (own != NONE) & (columns["op"] != NONE))):
        used = np.flatnonzero(occurs(own[rows], len(names)))
        texts = list(map(names.__getitem__, used.tolist()))
        indexes = np.zeros(len(names), np.int32)
        if column == "name":
            indexes[used] = recording.strings.indexes(texts)
        else:
            indexes[used] = recording.operators.indexes(map(eager_operator, texts))
        columns[column] = np.where(rows, indexes[own], columns[column])
