"""Findings on memory. They save bytes, not time."""

from opclock.analysis.findings.finding import Evidence, Finding, Link
from opclock.analysis.memory.activations import checkpoint_plan
from opclock.analysis.memory.growth import growth
from opclock.analysis.memory.pools import (
    Peak,
    Pool,
    capacity,
    most_reserved,
    peak_of,
    pools,
    same_device,
)
from opclock.analysis.subset import Subset
from opclock.model.trace import Trace
from opclock.model.units import format_size, format_time

_MUCH_RESERVED = 1.4
_LEAST_UNUSED_BYTES = 256 * 2**20
_WORTH_CHECKPOINTING = 0.15
_TIGHT = 0.5
"""From this share of a device's memory on, the overview says how to use less."""
_LARGE_BYTES = 2**30
"""Stands in for that where the device's memory is not known."""
_NAMED_LAYERS = 4
_MANY_OPERATORS = 5


def memory_findings(trace: Trace, subset: Subset, peak: Peak) -> list[Finding]:
    """All that there are for one device."""
    found = (
        _growth(trace, subset, same_device(trace, peak.pool)),
        _unused_reserve(trace, subset, peak),
        _checkpointing(trace, peak),
    )
    return [finding for finding in found if finding]


def memory_growth(run: Evidence) -> Finding | None:
    chosen = [pool for pool in pools(run.trace) if run.subset.rank in (None, pool.rank)]
    return _growth(run.trace, run.subset, chosen)


def unused_reserve(run: Evidence) -> Finding | None:
    peak = peak_of(run.trace, run.subset)
    if peak is None or not _is_tight(
        run.trace, peak, most_reserved(run.trace, run.subset, peak.pool)
    ):
        return None
    return _unused_reserve(run.trace, run.subset, peak)


def checkpointing(run: Evidence) -> Finding | None:
    peak = peak_of(run.trace, run.subset)
    return (
        _checkpointing(run.trace, peak) if peak and _is_tight(run.trace, peak, peak.size) else None
    )


def _is_tight(trace: Trace, peak: Peak, used: int | None) -> bool:
    whole = capacity(trace, peak.pool)
    return (used or 0) >= (_TIGHT * whole if whole else _LARGE_BYTES)


def _growth(trace: Trace, subset: Subset, candidates: list[Pool]) -> Finding | None:
    found = [grows for pool in candidates if (grows := growth(trace, pool))]
    if not found or subset.step is not None:
        return None
    worst = max(found, key=lambda grows: grows.bytes_per_step)
    pool, rate = worst.pool, worst.bytes_per_step
    evidence = (
        f"Over {worst.steps:,} steps, {_place(trace, pool)} gained {format_size(rate)} a step in "
        f"blocks that were not freed. {worst.operator} allocates {worst.operator_share:.0%} of them"
        + (f", called from {worst.source}." if worst.source else ".")
    )
    if worst.operator_count >= _MANY_OPERATORS:
        evidence += (
            f" In all, {worst.operator_count:,} operators take part, as when a tensor that is kept "
            "holds on to its autograd graph."
        )
    if (whole := capacity(trace, pool)) and (room := whole - int(pool.allocated.value.max())) > 0:
        evidence += f" At that rate the device is full within {room // rate + 1:,} more steps."
    advice = (
        "Unless a cache or buffer is meant to fill up, find the list or sum that keeps these "
        "tensors, and store numbers in their place, as with loss.item()."
    )
    title = f"Memory grows by {format_size(rate)} a step"
    return _finding("memory_growth", title, evidence, advice, None)


def _unused_reserve(trace: Trace, subset: Subset, peak: Peak) -> Finding | None:
    """Only for an allocator that caches, and against the peak of all that was recorded."""
    pool = peak.pool
    reserved = most_reserved(trace, subset, pool)
    highest = max(int(other.allocated.value.max()) for other in same_device(trace, pool))
    if reserved is None or pool.blocks.omits:
        return None
    if reserved < max(_MUCH_RESERVED * highest, highest + _LEAST_UNUSED_BYTES):
        return None
    evidence = (
        f"The allocator holds {format_size(reserved)} of {_place(trace, pool)}, and tensors never "
        f"used more than {format_size(highest)} while recording. The rest is cached from an "
        "earlier, higher peak, or is in pieces that do not fit, or belongs to captured graphs."
    )
    advice = (
        "That matters only if allocations fail, or another process needs the device. Call "
        "torch.cuda.empty_cache() after warm-up, or set "
        "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True if sizes vary."
    )
    title = "Much more memory is reserved than allocated"
    return _finding("memory_reserved", title, evidence, advice, reserved - highest)


def _checkpointing(trace: Trace, peak: Peak) -> Finding | None:
    plan = checkpoint_plan(trace, peak)
    if plan is None or plan.saved_bytes < _WORTH_CHECKPOINTING * peak.size:
        return None
    names = ", ".join(layer.name for layer in plan.layers[:_NAMED_LAYERS])
    if (more := len(plan.layers) - _NAMED_LAYERS) > 0:
        names += f" and {more:,} more"
    evidence = (
        f"Checkpointing {names} would lower the peak of {_place(trace, peak.pool)} from "
        f"{format_size(peak.size)} to an estimated {format_size(peak.size - plan.saved_bytes)}, "
        f"for about {format_time(plan.recompute_ns)} of recomputation in each backward pass."
    )
    advice = "If memory limits the batch size, call each through torch.utils.checkpoint.checkpoint."
    title = "Checkpointing would lower the peak"
    return _finding("checkpointing", title, evidence, advice, plan.saved_bytes)


def _place(trace: Trace, pool: Pool) -> str:
    return pool.device + (f" on rank {pool.rank}" if len(trace.ranks) > 1 else "")


def _finding(code: str, title: str, evidence: str, advice: str, saving: int | None) -> Finding:
    return Finding(code, title, evidence, advice, 0, 0.0, Link("memory"), saving_bytes=saving)
