"""A run's summary in words."""

from typing import Any

from opclock.analysis.ledger.accounts import Ledger
from opclock.analysis.steps.generation import Generation
from opclock.model.units import format_size, format_time
from opclock.query.run_info import RunInfo
from opclock.query.summary import ACTIVITY_TITLES, Summary
from opclock.query.table import Column

_SOURCES_SHOWN = 5
_COPY_TITLES = {"h2d": "To device", "d2h": "To host", "d2d": "On device", "other": "Other copies"}
LEDGER_COLUMNS = (
    Column("title", "Wall time went to", "text"),
    Column("ns", "Time", "ns"),
    Column("share", "Share", "share"),
)


def summary_facts(result: Summary, info: RunInfo) -> list[tuple[str, str]]:
    facts = [
        ("Source", f"{source.path} ({source.format})") for source in result.sources[:_SOURCES_SHOWN]
    ]
    if len(result.sources) > _SOURCES_SHOWN:
        facts.append(("", f"and {len(result.sources) - _SOURCES_SHOWN} more"))
    wall = "not recorded" if result.wall_ns is None else format_time(result.wall_ns)
    facts += [("Steps", f"{result.steps:,}"), ("Wall time", wall)]
    if result.generation:
        facts += _generation_facts(result.generation)
    if kernels := result.kernels:
        mark = "~" if info.estimated_kernels else ""
        times = (
            f"busy {mark}{format_time(kernels.busy_ns)}, sum {mark}{format_time(kernels.sum_ns)}"
        )
        facts.append(("Kernels", f"{kernels.count:,}: {times}"))
    else:
        facts.append(("Kernels", "not recorded"))
    for field, title in _COPY_TITLES.items():
        if (copies := getattr(result.copies, field)).count:
            size = "total size not recorded" if copies.bytes is None else format_size(copies.bytes)
            time = f"{'~' if info.estimated_copies else ''}{format_time(copies.sum_ns)}"
            facts.append((title, f"{copies.count:,}: sum {time}, {size}"))
    if graph := result.graph:
        timed = f"{graph.host_nodes:,} timed on the host and {graph.device_nodes:,} on devices"
        matched = f"{graph.matched_share:.1%} of operator time found its node"
        facts.append(("Graph", f"{graph.nodes:,} nodes, {timed}; {matched}"))
    for device, peak in result.peak_memory_bytes.items():
        note = f" ({note})" if (note := result.peak_memory_notes.get(device)) else ""
        facts.append(("Peak memory", f"{format_size(peak)} on {device}{note}"))
    return facts


def _generation_facts(found: Generation) -> list[tuple[str, str]]:
    def time(ns: int | None) -> str:
        return "not recorded" if ns is None else format_time(ns)

    stages = f"{found.prefill_steps:,} prefill and {found.decode_steps:,} decode steps"
    return [
        ("Generation", f"{stages}, inferred from shapes"),
        ("First token", time(found.time_to_first_token_ns)),
        ("Per token", time(found.time_per_token_ns)),
    ]


def ledger_rows(ledger: Ledger, wall_ns: int, *, estimated: bool = False) -> list[dict[str, Any]]:
    times = {title: getattr(ledger, field) for field, title in ACTIVITY_TITLES.items()}
    return [
        {
            "title": title,
            "ns": ns,
            "share": None if ns is None else ns / wall_ns,
            "estimated": estimated,
        }
        for title, ns in times.items()
    ]
