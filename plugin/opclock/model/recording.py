"""What a reader returns: decoded, but not yet sorted, nested or linked."""

from array import array
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np

from opclock.columns.arrays import NONE, Ints
from opclock.model.arguments import NO_ARGUMENTS, Arguments
from opclock.model.benchmark import Benchmark
from opclock.model.counters import Allocations, Counter, ProgramMemory
from opclock.model.dependencies import Dependencies
from opclock.model.devices import Device
from opclock.model.diagnostics import Diagnostics
from opclock.model.events import Events, Kind
from opclock.model.graph import Graph
from opclock.model.growing_events import GrowingEvents
from opclock.model.operators import Lane, Operator, ReportedTime

T = TypeVar("T", bound=Hashable)

_ROW = (
    "lane", "start", "duration", "kind", "name", "op", "flags", "value", "shape", "detail",
    "arguments", "correlation", "sequence",
)  # fmt: skip
_ROWS_PER_BATCH = 1 << 16


class Interner(dict[T, int], Generic[T]):
    """``interner[value]`` is the value's index, in order of first use."""

    def __missing__(self, value: T) -> int:
        self[value] = index = len(self)
        return index

    def indexes(self, values: Iterable[T]) -> Ints:
        return np.array([self.setdefault(value, len(self)) for value in values], np.int32)

    def adopt(self, other: "Interner[T]") -> Ints:
        """The index here of each of the other's values."""
        if self.items() <= other.items():
            self.update(other)  # Many times faster, since no value is hashed again.
            return np.arange(len(other), dtype=np.int32)
        return self.indexes(other)


def string_table() -> Interner[str]:
    """Index 0 is the empty string, which string columns default to."""
    return Interner({"": 0})


def argument_table() -> Interner[Arguments]:
    """Index 0 is the empty set, which the ``arguments`` column defaults to."""
    return Interner({NO_ARGUMENTS: 0})


@dataclass
class Recording:
    """One window of one process or device, on one clock."""

    path: str
    format: str
    origin_ns: int | None = None
    """The Unix time at which its clock reads 0. None if that is not known."""
    rank: int | None = None
    world_size: int | None = None
    """How many ranks its job has, if it says."""
    has_one_group: bool = False
    """It says that its only process group is the whole job."""
    host: str = ""
    """The machine or worker. Without ranks, the hosts of one folder are numbered as ranks."""
    step: int | None = None
    """The number of the step that all of it belongs to, if known."""
    capture: str = ""
    """The manifest that lists it, if opclock recorded it."""
    is_one_step: bool = False
    """It covers exactly one step, and has no mark for it."""
    steps_per_mark: dict[int, int] = field(default_factory=dict)
    """By step number, where a mark covers several training steps."""
    inside_calls: bool = False
    """Its executions ran inside host calls that another recording holds. Each execution is named
    after its call or program, and has the argument ``step_number`` if that is known."""
    kernels_recorded: bool = False
    """A device was traced, so finding no kernel means that none ran."""
    fingerprint: str | None = None
    """Equal for two renderings of one recording, of which only one is counted."""
    digest_of: str = ""
    """The format of the fuller file that this one sums up. Beside such a file, it is left out."""
    fidelity: int = 0
    """Of two renderings, the one with the higher fidelity is kept."""

    strings: Interner[str] = field(default_factory=string_table)
    lanes: Interner[Lane] = field(default_factory=Interner)
    operators: Interner[Operator] = field(default_factory=Interner)
    arguments: Interner[Arguments] = field(default_factory=argument_table)
    program_memory: list[ProgramMemory] = field(default_factory=list)
    counters: list[Counter] = field(default_factory=list)
    allocations: list[Allocations] = field(default_factory=list)
    dependencies: Dependencies = field(default_factory=Dependencies)
    """These and the allocations name events by their position in ``events``."""
    devices: list[Device] = field(default_factory=list)
    graphs: list[Graph] = field(default_factory=list)
    reported: list[ReportedTime] = field(default_factory=list)
    benchmarks: list[Benchmark] = field(default_factory=list)
    peak_memory: dict[str, int] = field(default_factory=dict)
    """Bytes, by device."""
    diagnostics: Diagnostics = field(default_factory=Diagnostics)

    _events: GrowingEvents = field(default_factory=GrowingEvents)
    _rows: "array[int]" = field(default_factory=lambda: array("q"))

    def add(
        self,
        lane: int,
        start: int,
        duration: int,
        kind: Kind,
        name: str,
        *,
        op: int = NONE,
        flags: int = 0,
        value: int = NONE,
        shape: str = "",
        detail: str = "",
        arguments: Arguments = NO_ARGUMENTS,
        correlation: int = NONE,
        sequence: int = NONE,
    ) -> None:
        """Add one event. Formats that can be large use ``extend`` instead."""
        texts = self.strings
        argument_set = 0 if arguments is NO_ARGUMENTS else self.arguments[arguments]
        row = (lane, start, duration, kind, texts[name], op, flags, value, texts[shape],
               texts[detail], argument_set, correlation, sequence)  # fmt: skip
        self._rows.extend(array("q", row))
        if len(self._rows) >= _ROWS_PER_BATCH * len(_ROW):
            self._close_batch()

    def extend(self, start: Ints, **columns: Ints | int) -> None:
        """Add a batch of events, given as the columns of ``Events``."""
        self._close_batch()
        self._events.append(Events.of(len(start), start=start, **columns))

    def step_arguments(self, numbers: Ints) -> Ints:
        """The ``arguments`` column for events with these step numbers, where NONE is unknown."""
        distinct, index = np.unique(numbers, return_inverse=True)
        sets = [
            0 if number == NONE else self.arguments[Arguments(step_number=number)]
            for number in distinct.tolist()
        ]
        return np.array(sets, np.int32)[index]

    @property
    def event_count(self) -> int:
        """The position that the next event will have."""
        return len(self._events) + len(self._rows) // len(_ROW)

    @property
    def events(self) -> Events:
        """All events so far, in the order added."""
        self._close_batch()
        return self._events.whole()

    def take_events(self) -> Events:
        """Hand the events over, so that their memory is freed as linking replaces the columns."""
        events, self._events = self.events, GrowingEvents()
        return events

    def _close_batch(self) -> None:
        if not self._rows:
            return
        table = np.frombuffer(self._rows, np.int64).reshape(-1, len(_ROW))
        columns: dict[str, Ints | int] = {
            name: int(column[0]) if (column == column[0]).all() else column.copy()
            for name, column in zip(_ROW, table.T, strict=True)
        }
        self._events.append(Events.of(len(table), **columns))
        self._rows = array("q")
