"""How the peak memory and each layer's activations changed."""

from collections.abc import Sequence

from msgspec import Struct

from opclock.analysis.memory.activations import activations
from opclock.analysis.memory.live import owners
from opclock.analysis.memory.pools import OMISSIONS, Peak, peak_of
from opclock.analysis.subset import Subset
from opclock.columns.arrays import sum_by
from opclock.model.operators import HOST
from opclock.model.recording import Interner
from opclock.model.trace import Trace
from opclock.model.units import format_size


class BytesChange(Struct):
    name: str
    base_bytes: int
    new_bytes: int
    change_bytes: int
    change_share: float | None


class MemoryChange(Struct):
    peak: BytesChange
    """Named after the new side's device."""
    like_for_like: bool
    """False where the two peaks do not count the same things."""
    summary: str
    activations: BytesChange | None
    """As the backward pass begins. None unless both sides have one."""
    layers: list[BytesChange]
    """The activations of each layer in which they changed, the largest change first."""


def compare_memory(
    base: Sequence[Trace], new: Sequence[Trace], subset: Subset, depth: int | None
) -> MemoryChange | None:
    """Each side's highest peak, warm-up included. None unless both sides recorded memory."""
    old, now = (_highest(side, Subset(subset.step, subset.rank)) for side in (base, new))
    if old is None or now is None:
        return None
    before, after = old[1].pool, now[1].pool
    peak = _change(after.device, old[1].size, now[1].size)
    share = "" if peak.change_share is None else f", {peak.change_share:+.1%}"
    summary = (
        f"Peak memory on {after.device} went from {format_size(peak.base_bytes)} to "
        f"{format_size(peak.new_bytes)}{share}."
    )
    same_kind = (before.device == HOST) == (after.device == HOST)
    if not same_kind:
        summary += f" The base's is on {before.device}."
    if before.blocks.omits == after.blocks.omits:
        summary += f" Each {OMISSIONS[after.blocks.omits]}." if after.blocks.omits else ""
    else:
        for name, omits in (("base's", before.blocks.omits), ("new one", after.blocks.omits)):
            summary += f" The {name} {OMISSIONS[omits]}." if omits else ""
    like_for_like = same_kind and before.blocks.omits == after.blocks.omits

    olds, news = (_activations_by_layer(*side, depth) for side in (old, now))
    if olds is None or news is None:
        return MemoryChange(peak, like_for_like, summary, None, [])
    total = _change("All activations", sum(olds.values()), sum(news.values()))
    layers = [_change(name, olds.get(name, 0), news.get(name, 0)) for name in olds | news]
    layers = sorted(
        (row for row in layers if row.change_bytes),
        key=lambda row: (-abs(row.change_bytes), row.name),
    )
    return MemoryChange(peak, like_for_like, summary, total, layers)


def _highest(side: Sequence[Trace], subset: Subset) -> tuple[Trace, Peak] | None:
    found = [(trace, peak) for trace in side if (peak := peak_of(trace, subset))]
    return max(found, key=lambda pair: pair[1].size, default=None)


def _activations_by_layer(trace: Trace, peak: Peak, depth: int | None) -> dict[str, int] | None:
    if (kept := activations(trace, peak)) is None:
        return None
    names: Interner[str] = Interner()
    layer = owners(trace, peak.pool, kept.rows, peak.time, "layer", names)
    sizes = sum_by(layer, peak.pool.blocks.size[kept.rows], len(names))
    totals: dict[str, int] = {}
    for name, size in zip(names, sizes.tolist(), strict=True):
        path = "/".join(name.split("/")[:depth])
        totals[path] = totals.get(path, 0) + size
    return totals


def _change(name: str, base: int, new: int) -> BytesChange:
    return BytesChange(name, base, new, new - base, (new - base) / base if base else None)
