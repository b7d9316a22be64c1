"""Which event had to end before another could go on.

Two kinds are not stored, because the event columns hold them: the order of a thread or stream,
and the ``cause`` of launched work.
"""

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from opclock.columns.arrays import NONE, Ints, Mask, look_up


class DependencyKind(IntEnum):
    STREAM_WAIT = 0
    """The target, on one stream, starts after the source, on another, has ended."""
    HOST_WAIT = 1
    """The target, a host call, returns after the source has ended."""
    DATA = 2
    """The target reads what the source produced."""


@dataclass(eq=False)
class Dependencies:
    """Edges between events, as parallel columns."""

    source: Ints = field(default_factory=lambda: np.zeros(0, np.int32))
    target: Ints = field(default_factory=lambda: np.zeros(0, np.int32))
    kind: Ints = field(default_factory=lambda: np.zeros(0, np.uint8))
    inferred: Mask = field(default_factory=lambda: np.zeros(0, np.bool_))
    """False where the trace recorded the edge."""

    def __len__(self) -> int:
        return len(self.source)

    def add(
        self, source: Ints, target: Ints, kind: DependencyKind | Ints, inferred: bool | Mask = False
    ) -> None:
        """Add edges. Those that have NONE at either end are left out."""
        known = (source != NONE) & (target != NONE)
        columns = {"source": source, "target": target, "kind": kind, "inferred": inferred}
        for name, values in columns.items():
            held = getattr(self, name)
            added = np.broadcast_to(values, len(known))[known].astype(held.dtype)
            setattr(self, name, np.concatenate([held, added]))

    def renumbered(self, new_row: Ints) -> "Dependencies":
        """The same edges after the events have moved. NONE stands for an event that is gone."""
        moved = Dependencies()
        source, target = look_up(new_row, self.source), look_up(new_row, self.target)
        moved.add(source, target, self.kind, self.inferred)
        return moved
