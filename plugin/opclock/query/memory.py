"""Memory: each device's curve and peak, and what is live at an instant."""

from collections.abc import Iterator

from msgspec import Struct, field

from opclock.analysis.findings.finding import Finding
from opclock.analysis.findings.from_memory import memory_findings
from opclock.analysis.memory.activations import CheckpointPlan, checkpoint_plan
from opclock.analysis.memory.live import UNRECORDED, MemoryBy, MemoryRow, groupings, live_rows
from opclock.analysis.memory.pools import (
    OMISSIONS,
    Peak,
    Pool,
    capacity,
    most_reserved,
    peak_of,
    peaks,
    same_device,
)
from opclock.analysis.subset import WHOLE_RUN, Subset
from opclock.model.counters import ProgramMemory
from opclock.model.errors import QueryError
from opclock.model.operators import HOST
from opclock.model.trace import Trace
from opclock.model.units import format_size, format_time
from opclock.query.counters import Time, Track, tracks
from opclock.query.filters import Filter
from opclock.query.table import Column, TableAnswer
from opclock.query.view import Request, View

_TITLES = {"source": "Function or line"}
_FIGURES = [
    Column("live_bytes", "Live", "bytes", "Allocated, and not yet freed."),
    Column("share", "Share", "share", "Of all that is live."),
    Column("blocks", "Blocks", "count", "Empty where only the sum is known."),
]
CHECKPOINT_COLUMNS = [
    Column("name", "Layer", "text"),
    Column("saved_bytes", "Frees", "bytes", "Its activations, less its output."),
    Column("forward_ns", "Costs", "ns", "Its forward time, which would be spent twice."),
]
PROGRAM_COLUMNS = [
    Column("name", "Compiled program", "text"),
    Column("total_bytes", "Needs", "bytes", "For one run, on each device that runs it."),
    Column("argument_bytes", "Arguments", "bytes", "Such as weights and optimizer state."),
    Column("output_bytes", "Outputs", "bytes", "Those that do not reuse a donated argument."),
    Column("temporary_bytes", "Temporaries", "bytes", "Activations are among them."),
    Column("constant_bytes", "Constants", "bytes"),
]
_NOT_RECORDED = (
    "No allocations were recorded. PyTorch records them with profile_memory=True, as "
    "opclock.Writer does. TensorFlow and JAX record them on accelerators, and TensorFlow on a CPU "
    "if TF_CPU_ALLOCATOR_USE_BFC=true is set."
)
_LACKING = {
    "role": "roles need a trace that marks its backward passes, as PyTorch's does. Try by phase",
    "source": "the run has no Python stacks: record it with stacks=True",
}
_MOST_PANELS = 8
_MOST_STEP_MARKS = 200
_STORED_DEVICES = 8


class DeviceQuery(Filter, frozen=True, kw_only=True):
    device: str | None = None
    """None: the accelerator with the highest peak, or else the CPU."""


class MemoryQuery(DeviceQuery, frozen=True, kw_only=True):
    by: MemoryBy = "operator"
    at_ns: Time | None = None
    """None: at the peak."""


class DevicePeak(Struct):
    device: str
    rank: int
    peak_bytes: int


class Memory(TableAnswer[MemoryRow], kw_only=True):
    """With no allocations recorded, there are no rows and the figures are None."""

    device: str | None = None
    rank: int | None = None
    peak_bytes: int | None = None
    peak_at_ns: int | None = None
    peak_omits: str | None = None
    """What the peak leaves out, as a phrase."""
    reserved_bytes: int | None = None
    """The most that the allocator held of the device."""
    capacity_bytes: int | None = None
    at_ns: int | None = None
    """The instant that the rows are of."""
    live_bytes: int | None = None
    devices: list[DevicePeak] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    checkpointing: CheckpointPlan | None = None
    programs: list[ProgramMemory] = field(default_factory=list)
    """From XLA's buffer assignment, the largest first."""


def memory(trace: Trace, query: MemoryQuery) -> Memory:
    subset = query.subset
    subset.check(trace)
    columns = [Column("name", _TITLES.get(query.by, query.by.title()), "text"), *_FIGURES]
    programs = sorted(trace.program_memory, key=lambda program: -program.total_bytes)
    peak = peak_of(trace, subset, query.device)
    if peak is None:
        nothing = "No memory was recorded in this step or rank."
        return Memory(
            rows=[],
            columns=columns,
            notes=[nothing if trace.allocations else _NOT_RECORDED],
            programs=programs,
        )
    if query.by not in groupings(trace):
        raise QueryError(_LACKING.get(query.by, f"cannot group memory by {query.by!r}"))
    time = peak.time if query.at_ns is None else query.at_ns
    pool = peak.pool if query.at_ns is None else _pool_at(trace, peak.pool, time)
    rows = live_rows(trace, pool, time, query.by)
    omits = peak.pool.blocks.omits
    return Memory(
        rows=rows,
        columns=columns,
        notes=[*_about_peak(trace, subset, peak), *_about_rows(pool, rows, query.by)],
        device=pool.device,
        rank=pool.rank,
        peak_bytes=peak.size,
        peak_at_ns=peak.time,
        peak_omits=OMISSIONS[omits] if omits else None,
        reserved_bytes=most_reserved(trace, subset, pool),
        capacity_bytes=capacity(trace, pool),
        at_ns=time,
        live_bytes=pool.level_at(time),
        devices=[DevicePeak(own.device, own.rank, size) for own, size, _ in peaks(trace, subset)],
        findings=memory_findings(trace, subset, peak),
        checkpointing=checkpoint_plan(trace, peak),
        programs=programs,
    )


def _pool_at(trace: Trace, like: Pool, time: int) -> Pool:
    for pool in reversed(same_device(trace, like)):
        if pool.start <= time <= pool.end:
            return pool
    raise QueryError(f"the memory of {like.device} was not recorded at {format_time(time)}")


def _about_peak(trace: Trace, subset: Subset, peak: Peak) -> Iterator[str]:
    pool = peak.pool
    rank = f" of rank {pool.rank}" if len(trace.ranks) > 1 else ""
    steps = [step for step in pool.steps if step.start - step.lead_ns <= peak.time <= step.until]
    sentence = f"The peak on {pool.device}{rank} is {format_size(peak.size)}"
    if whole := capacity(trace, pool):
        sentence += f" of its {format_size(whole)}"
    sentence += f", at {format_time(peak.time)}" + (f" in step {steps[-1].number}" if steps else "")
    yield sentence + (f". It {OMISSIONS[pool.blocks.omits]}." if pool.blocks.omits else ".")
    if reserved := most_reserved(trace, subset, pool):
        yield f"The allocator reserved up to {format_size(reserved)}."
    recorded = max(size for own, size, _ in peaks(trace, WHOLE_RUN) if own.device == pool.device)
    if (stated := trace.peak_memory.get(pool.device, 0)) > recorded:
        yield f"Since the program began, its highest was {format_size(stated)}."
    if pool.device == HOST:
        yield "Only tensors count, not the rest of the process."


def _about_rows(pool: Pool, rows: list[MemoryRow], by: MemoryBy) -> Iterator[str]:
    if any(row.name == UNRECORDED for row in rows):
        yield (
            f"“{UNRECORDED}” is the difference between the allocator's total and its records, as "
            "when a thread that was not profiled allocates or frees."
        )
    if by == "role":
        yield "Roles are inferred from the pass that allocates a block, and from when it is freed."
        if not pool.blocks.holders:
            yield "In PyTorch, opclock.Writer also records the roles of what was there before."


class StepMark(Struct):
    number: int
    start: int


class Panel(Struct):
    """One recording's part of the chart."""

    start: int
    end: int
    track: Track
    steps: list[StepMark]


class MemoryChart(Struct):
    panels: list[Panel]
    recordings: int
    """Of many, only some have a panel: the peak's, and others spread evenly."""
    groupings: list[MemoryBy]
    checkpoint_columns: list[Column]
    program_columns: list[Column]


def memory_chart(trace: Trace, query: DeviceQuery) -> MemoryChart:
    subset = query.subset
    subset.check(trace)
    peak = peak_of(trace, subset, query.device)
    covered = (
        [pool for pool in same_device(trace, peak.pool) if pool.spans(trace, subset)]
        if peak
        else []
    )
    stride = max(-(-len(covered) // _MOST_PANELS), 1)
    shown = [
        pool
        for index, pool in enumerate(covered)
        if index % stride == 0 or (peak and pool is peak.pool)
    ]
    panels = [_panel(trace, subset, pool) for pool in shown]
    return MemoryChart(panels, len(covered), groupings(trace), CHECKPOINT_COLUMNS, PROGRAM_COLUMNS)


def _panel(trace: Trace, subset: Subset, pool: Pool) -> Panel:
    spans = pool.spans(trace, subset)
    start, end = min(span[0] for span in spans), max(span[1] for span in spans)
    [track] = tracks(trace, [pool.allocated, *filter(None, [pool.reserved])], start, end)
    steps = [step for step in pool.steps if step.until > start and step.start < end]
    marks = [StepMark(step.number, max(step.start, start)) for step in steps]
    return Panel(start, max(end, start + 1), track, marks[:: len(marks) // _MOST_STEP_MARKS + 1])


def _stored(trace: Trace, subset: Subset) -> Iterator[Request]:
    """At the peak only, and for a single step only on the first device."""
    if subset.per_step:
        return
    devices = dict.fromkeys(peak.pool.device for peak in peaks(trace, subset))
    for device in (None, *list(devices)[1 : _STORED_DEVICES if subset.step is None else 1]):
        yield Request("memory_chart", {"device": device})
        yield from (Request("memory", {"device": device, "by": by}) for by in groupings(trace))


QUERIES = {"memory": memory, "memory_chart": memory_chart}
VIEWS = {"memory": View(lambda trace: bool(trace.allocations or trace.program_memory), _stored)}
