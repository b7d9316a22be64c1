"""Operators, lanes and steps: the small tables that event columns point into."""

from typing import Literal

from msgspec import Struct

from opclock.model.roles import NodeRole

HOST = "CPU"
"""The device name of the host."""

NO_OPERATOR = "(no operator)"
"""The type of the rows for device work that no operator is known to have launched."""

Phase = Literal["forward", "backward", "optimizer", "input", "other"]
OperatorKind = Literal[
    "matmul", "convolution", "attention", "normalization", "elementwise", "reduction", "embedding",
    "layout", "communication", "optimizer", "other",
]  # fmt: skip


class Operator(Struct, frozen=True, gc=False):
    """One node as it ran. Fields that a reader leaves empty are filled in by linking."""

    name: str
    type: str = ""
    """The type that ran, which for a fused node is not the type that the user wrote."""
    program: str = ""
    """The function or compiled program that it belongs to. Names are unique only within one."""
    device: str = ""
    """Where the framework placed it, such as ``GPU:0``."""
    scope: str | None = None
    """Its layer, as a path with slashes. None: take it from the name."""
    phase: Phase | None = None
    shape: str = ""
    """Input shapes known from the graph, for calls that recorded none."""
    in_graph: bool = True
    """False where no graph is expected to hold it: an eager call, a node that the runtime adds."""
    kind: OperatorKind = "other"
    role: NodeRole = NodeRole.COMPUTE
    """For its node, where no graph holds one of this type."""


class Lane(Struct, frozen=True):
    """A host thread, a device stream or an engine."""

    name: str
    device: str = HOST
    nests: bool = True
    """True: an event inside another is its child. False: events only run side by side."""
    rank: int = 0


class Step(Struct):
    number: int
    start: int
    end: int
    until: int
    """The end of the host's work that counts under it, which may go on after its mark."""
    rank: int = 0
    count: int = 1
    """How many training steps the mark covers, as with Keras's ``steps_per_execution``."""
    inferred: bool = False
    lane: int = -1
    """The thread of a mark that has no number. Such steps can run side by side."""
    lead_ns: int = 0
    """How long before its mark the host's work for it began, as by fetching its batch."""
    backlog_ns: int = 0
    """How long after that the step before it finished on the device."""
    overhang_ns: int = 0
    """How long after ``until`` it finished on the device."""
    unrecorded_ns: int = 0
    """An estimate of the part of its period that came after the recording stopped."""
    share: float = 1.0
    """Where steps run side by side, the part of its time that counts as its own."""

    @property
    def period(self) -> tuple[int, int]:
        """From when the step before it finished to when it did. Its ledger covers this."""
        return self.start - self.lead_ns + self.backlog_ns, self.until + self.overhang_ns

    @property
    def time_ns(self) -> float:
        """The step time, wherever one is given: of one training step, if a mark covers several."""
        start, end = self.period
        return ((end - start) * self.share + self.unrecorded_ns) / self.count


class ReportedTime(Struct):
    """A row of a report that has totals but no timestamps. Times cover all of its calls."""

    op: int
    calls: int = 1
    host_ns: int | None = None
    device_ns: int | None = None
    copy_ns: int | None = None
    total_ns: int | None = None
    """The printed time, for a report that names no device."""
    min_ns: int | None = None
    max_ns: int | None = None
    memory_bytes: int | None = None
    shape: str = ""
    step: int | None = None
    """The number of the step or repeat, where a report keeps them apart."""
    estimated: bool = False
