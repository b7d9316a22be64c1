"""A linked run: everything that analysis works on."""

import collections
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from msgspec import Struct

from opclock.columns.arrays import Ints
from opclock.memo import Results
from opclock.model.arguments import NO_ARGUMENTS, Arguments
from opclock.model.benchmark import Benchmark
from opclock.model.counters import Allocations, Counter, ProgramMemory
from opclock.model.dependencies import Dependencies
from opclock.model.devices import Device
from opclock.model.diagnostics import Diagnostics
from opclock.model.events import Events
from opclock.model.graph import MergedGraph
from opclock.model.operators import Lane, Operator, ReportedTime, Step


class SourceFile(Struct, frozen=True):
    path: str
    format: str


class Window(Struct, frozen=True):
    """A stretch of time that was recorded. The windows of one rank do not overlap."""

    start: int
    end: int
    rank: int = 0


@dataclass(eq=False)
class Trace:
    events: Events
    """Sorted by lane, then start; of two that start together, the outer one is first."""
    strings: list[str]
    lanes: list[Lane]
    operators: list[Operator]
    arguments: list[Arguments] = field(default_factory=lambda: [NO_ARGUMENTS])
    program_memory: list[ProgramMemory] = field(default_factory=list)
    counters: list[Counter] = field(default_factory=list)
    allocations: list[Allocations] = field(default_factory=list)
    dependencies: Dependencies = field(default_factory=Dependencies)
    devices: list[Device] = field(default_factory=list)
    """Those that the trace describes, which need not be all that ran something."""
    world_size: int | None = None
    """How many ranks the job has, if its files say. ``ranks`` are those that were read."""
    ranks_with_one_group: set[int] = field(default_factory=set)
    """Those that made no process group but the whole job's."""
    damaged_ranks: set[int] = field(default_factory=set)
    """The ranks of which a file is cut short or lost events."""
    steps: list[Step] = field(default_factory=list)
    """Sorted by rank, then start."""
    windows: list[Window] = field(default_factory=list)
    """Sorted by rank, then start. Empty for a report without timestamps."""
    reported: list[ReportedTime] = field(default_factory=list)
    benchmarks: list[Benchmark] = field(default_factory=list)
    graph: MergedGraph = field(default_factory=MergedGraph)
    sources: list[SourceFile] = field(default_factory=list)
    diagnostics: Diagnostics = field(default_factory=Diagnostics)
    origin_ns: int | None = None
    """The Unix time at which the trace's clock reads 0, if known."""
    kernels_recorded: bool = False
    peak_memory: dict[str, int] = field(default_factory=dict)
    results: Results = field(default_factory=Results, repr=False, metadata={"transient": True})
    """What ``memoized`` functions have computed."""

    @cached_property
    def operator_keys(self) -> list[str]:
        """A unique name for each operator, which stays the same as captures are added.

        It is the plain name, unless operators share that. Valid once linking has named them all.
        """
        keys = [operator.name for operator in self.operators]
        for distinction in ("program", "type", "phase", "device", "scope"):
            uses = collections.Counter(keys)
            if len(uses) == len(keys):
                return keys
            values: dict[str, set[str]] = {}
            for key, operator in zip(keys, self.operators, strict=True):
                if uses[key] > 1:
                    values.setdefault(key, set()).add(getattr(operator, distinction))
            keys = [
                f"{key} [{value}]"
                if len(values.get(key, ())) > 1 and (value := getattr(operator, distinction))
                else key
                for key, operator in zip(keys, self.operators, strict=True)
            ]
        seen: collections.Counter[str] = collections.Counter()
        for index, key in enumerate(keys):
            seen[key] += 1
            if seen[key] > 1:
                keys[index] = f"{key} [{seen[key]}]"
        return keys

    def arguments_of(self, event: int) -> Arguments:
        return self.arguments[int(self.events.arguments[event])]

    @property
    def ranks(self) -> list[int]:
        return sorted({lane.rank for lane in self.lanes}) or [0]

    def lane_bounds(self) -> Ints:
        """Each lane's first event, and then the number of events. Valid once they are sorted."""
        lane = self.events.lane
        return np.searchsorted(lane, np.arange(len(self.lanes) + 1, dtype=lane.dtype))

    def rank_of(self, rows: Ints | slice = slice(None)) -> Ints:
        """The rank of each of these events."""
        lanes = self.events.lane[rows]
        if len(ranks := self.ranks) == 1:
            return np.broadcast_to(np.int32(ranks[0]), lanes.shape)
        return np.array([lane.rank for lane in self.lanes], np.int32)[lanes]
