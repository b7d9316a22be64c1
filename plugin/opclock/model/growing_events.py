"""Collects batches of events in columns that grow in place."""

import numpy as np

from opclock.columns.arrays import Ints
from opclock.model.events import COLUMNS, Events, is_constant


class GrowingEvents:
    """Keeping the batches and joining them at the end would take twice the memory."""

    def __init__(self) -> None:
        self._whole: Events | None = None
        """All events, while they are one batch or have been handed out."""
        self._columns: dict[str, bytearray | int] = {}
        """Otherwise each column's values, or the one value that it has had so far."""
        self._count = 0

    def __len__(self) -> int:
        return self._count if self._whole is None else len(self._whole)

    def append(self, batch: Events) -> None:
        """The batch is used up."""
        if not len(self):
            self._whole = batch
        elif len(batch):
            if self._whole is not None:
                earlier, self._whole, self._count = self._whole, None, 0
                self._add(earlier)
            self._add(batch)

    def whole(self) -> Events:
        """The same object until more are appended, so its columns may be replaced."""
        if self._whole is None:
            columns: dict[str, Ints | int] = {
                name: held if isinstance(held, int) else np.frombuffer(held, COLUMNS[name][0])
                for name, held in self._columns.items()
            }
            self._whole, self._columns = Events.of(self._count, **columns), {}
        return self._whole

    def _add(self, batch: Events) -> None:
        for name, (dtype, _) in COLUMNS.items():
            column = getattr(batch, name)
            held = self._columns.setdefault(name, int(column[0]))
            if isinstance(held, int):
                if is_constant(column) and column[0] == held:
                    continue
                held = self._columns[name] = bytearray(dtype(held).tobytes()) * self._count
            held += np.ascontiguousarray(column, dtype).data
            batch.forget(name)
        self._count += len(batch)
