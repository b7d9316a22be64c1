"""Findings about kernels that do their work in a slow way."""

import numpy as np

from opclock.analysis.efficiency import kernel_names
from opclock.analysis.efficiency.counts import call_counts, has_tensors
from opclock.analysis.efficiency.limits import call_limits, is_matrix_work, main_kernels
from opclock.analysis.efficiency.roofs import roof_of
from opclock.analysis.efficiency.sums import LATENCY_NS
from opclock.analysis.findings.finding import Evidence, Finding, Link
from opclock.analysis.findings.remedies import Remedy
from opclock.analysis.operators.calls import operator_calls
from opclock.analysis.operators.table import chosen_calls
from opclock.analysis.replay.changes import scaled_counts, scaled_events
from opclock.columns.arrays import NONE, Mask, look_up, max_by, sum_by
from opclock.model.events import Kind
from opclock.model.launches import named
from opclock.model.units import format_time

_LEAST_SHARE = 0.05
_LEAST_TILE_SHARE = 0.02
_LEAST_KERNEL_NS = 20_000
"""Shorter kernels are mostly latency, which no precision shortens."""
_ALIGNMENT = 8
_ALIGNED_ELEMENTS = {"float16": 8, "bfloat16": 8, "float32": 4}
"""Matrix units load 16 bytes at a time."""


def slow_precision(run: Evidence) -> Finding | None:
    """Each kernel's own name is the evidence, so it needs no shapes."""
    trace, events = run.trace, run.trace.events
    kinds = np.array([op.kind in ("matmul", "convolution") for op in trace.operators], bool)
    is_long = (events.kind == Kind.KERNEL) & (events.duration >= _LEAST_KERNEL_NS)
    rows = run.rows(is_long & look_up(kinds, events.op, False))
    tf32 = named(trace, rows, kernel_names.TF32)
    float32 = named(trace, rows, kernel_names.FLOAT32) & ~tf32
    ordinary = named(trace, rows, kernel_names.WITHOUT_MATRIX_UNITS) & ~tf32
    half = ordinary & named(trace, rows, kernel_names.HALF)
    # How much of its time a kernel would keep, if it kept its share of the peak.
    kept, lane = np.ones(len(rows)), events.lane[rows]
    for index in np.unique(lane):
        peaks = roof_of(trace, trace.lanes[index].device, trace.lanes[index].rank).flops_per_s
        if "float16" in peaks:
            kept[(lane == index) & (float32 | half)] = peaks["float32"] / peaks["float16"]
            kept[(lane == index) & tf32] = 0.5
    slow = kept < 1
    gain = float((events.duration[rows] * (1 - kept)).sum()) / len(run.subset.ranks(trace))
    busy = run.busy(rows[slow]) if gain >= _LEAST_SHARE * run.wall_ns else 0
    if not busy:
        return None
    ways = {
        "in float32": float32,
        "in TF32": tf32,
        "in 16 bits, but off the matrix units": half,
    }
    times = {way: int(events.duration[rows[slow & mask]].sum()) for way, mask in ways.items()}
    way, key = max(times, key=times.__getitem__), run.largest(rows[slow])
    is_half = ways[way] is half
    return run.finding(
        "slow_precision",
        f"Matmuls or convolutions run {way}",
        f"{slow.sum():,} kernels, whose names say so, take {run.of_wall(busy)}; "
        f"{times[way] / sum(times.values()):.0%} of that is {way}, and the largest part is under "
        f"{key}. The saving assumes that they keep their share of the peak on the 16-bit matrix "
        "units.",
        f"Make the sizes and channels multiples of {_ALIGNMENT}, and use channels-last."
        if is_half
        else "Use mixed precision, if the model's accuracy allows it.",
        min(round(gain), busy),
        Link("operators", key),
        Remedy("on the 16-bit matrix units", effect=lambda: scaled_events(trace, rows, kept)),
    )


def unaligned_sizes(run: Evidence) -> Finding | None:
    trace = run.trace
    if not trace.kernels_recorded or not has_tensors(trace):
        return None
    counts, limits = call_counts(trace), call_limits(trace)
    odd_sizes = [
        [size for size in work.sizes if size > aligned and size % aligned]
        for work in counts.works
        for aligned in [_ALIGNED_ELEMENTS.get(work.dtype, 1)]
    ]
    is_odd = np.array(list(map(bool, odd_sizes)), bool)[counts.work]
    rows = np.flatnonzero(_beyond_latency(run) & is_matrix_work(counts) & is_odd)
    kernels = main_kernels(trace)[rows]
    is_float32 = np.array([work.dtype == "float32" for work in counts.works], bool)[counts.work]
    # Four elements of float32 are a whole load.
    is_whole = is_float32[rows] & named(trace, kernels, kernel_names.LOADS_FOUR)
    rows = rows[named(trace, kernels, kernel_names.UNALIGNED) & ~is_whole]
    lost = np.maximum(counts.time_ns[rows] - limits.roof_ns[rows], 0)
    saving = round(lost.sum() / len(run.subset.ranks(trace)))
    if not saving or saving < _LEAST_TILE_SHARE * run.wall_ns:
        return None
    worst = int(np.bincount(counts.work[rows], lost).argmax())
    example = rows[counts.work[rows] == worst]
    key = _key_of(run, example[0])
    share = limits.roof_ns[example].sum() / counts.time_ns[example].sum()
    sizes = " and ".join(f"{size:,}" for size in dict.fromkeys(odd_sizes[worst]))
    return run.finding(
        "unaligned_sizes",
        "Sizes fit the matrix units' tiles badly",
        f"{len(rows):,} calls have a size that is no multiple of {_ALIGNMENT}, and ran a kernel "
        f"for unaligned data. They take {format_time(counts.time_ns[rows].sum())}. The largest, "
        f"under {key}, has {sizes}, and reaches {share:.0%} of its roof.",
        f"Pad that size to a multiple of {_ALIGNMENT}, or better of 64.",
        saving,
        Link("operators", key),
        Remedy(
            "at their roof",
            effect=lambda: scaled_counts(trace, rows, 1 - lost / counts.time_ns[rows]),
        ),
    )


def unfused_chains(run: Evidence) -> Finding | None:
    """A chain is two or more such calls in a row on one stream, on tensors of one size."""
    trace, events = run.trace, run.trace.events
    if not trace.kernels_recorded or not has_tensors(trace):
        return None
    counts, limits = call_counts(trace), call_limits(trace)
    size = np.array([work.fusable_elements for work in counts.works], np.int64)[counts.work]
    fusable = _beyond_latency(run) & (size > 0) & (limits.memory_ns > limits.compute_ns)
    # Events are in order of stream and then of time.
    kernels = np.flatnonzero(events.of_kind(Kind.KERNEL, Kind.COLLECTIVE))
    row = look_up(counts.counted_under, operator_calls(trace).of_events(trace, kernels))
    row = np.where(look_up(fusable, row, False), row, NONE)
    opens = np.ones(len(row), np.bool_)
    opens[1:] = (np.diff(look_up(size, row)) != 0) | (np.diff(events.lane[kernels]) != 0)
    opens[1:] |= np.diff(events.step[kernels]) != 0
    members, first = np.unique(row, return_index=True)
    members, chain = members[members != NONE], (np.cumsum(opens) - 1)[first[members != NONE]]
    time = counts.time_ns[members]
    length = np.bincount(chain, minlength=len(row))
    # Fused, a chain still takes as long as its longest member.
    gain = sum_by(chain, time, len(row)) - max_by(chain, time, len(row), 0)
    saving = int(gain.sum()) // len(run.subset.ranks(trace))
    if saving < _LEAST_SHARE * run.wall_ns:
        return None
    best = members[chain == gain.argmax()]
    best = best[np.argsort(operator_calls(trace).event[counts.call[best]], kind="stable")]
    types = [trace.operators[op].type for op in operator_calls(trace).op[counts.call[best[:5]]]]
    example = " → ".join([*types, *(["…"] if len(best) > len(types) else [])])
    chained = length[chain] > 1
    kept = 1 - gain[chain] / sum_by(chain, time, len(row))[chain]
    return run.finding(
        "unfused_chains",
        "Memory-bound operators run one after another",
        f"{chained.sum():,} calls in {(length > 1).sum():,} chains take "
        f"{format_time(time[chained].sum())}. In a chain, each passes through memory with a tensor "
        "of the same size as the one before, which suggests that it reads that one's result. "
        f"The costliest is {example}.",
        "Fuse them: compile the model with torch.compile or XLA, or use a fused operator.",
        saving,
        Link("operators", _key_of(run, best[counts.time_ns[best].argmax()])),
        Remedy("if each chain were fused", effect=lambda: scaled_counts(trace, members, kept)),
    )


def _beyond_latency(run: Evidence) -> Mask:
    """Over ``CallCounts``: the device's calls whose work is large enough to reach a roof."""
    counts = call_counts(run.trace)
    chosen: Mask = chosen_calls(run.trace, run.subset)[counts.call] & counts.on_device
    chosen &= (counts.time_ns > 0) & (call_limits(run.trace).roof_ns >= LATENCY_NS * counts.repeats)
    return chosen


def _key_of(run: Evidence, row: int) -> str:
    call = call_counts(run.trace).call[row]
    return run.trace.operator_keys[int(operator_calls(run.trace).op[call])]
