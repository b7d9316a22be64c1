"""A benchmark as text for the terminal, or as HTML for a notebook."""

from collections.abc import Iterator

from opclock.model.benchmark import Caveat
from opclock.model.units import format_time
from opclock.query.benchmarks import BenchmarkReport, LayerRow, TimingRow
from opclock.render.blocks import Block, blocks_html, blocks_text, labelled
from opclock.render.cells import NOT_RECORDED

UNIT_NS = {"s": 1e9, "ms": 1e6, "us": 1e3, "ns": 1.0}
_LONGEST_CELL = 64


def as_text(report: BenchmarkReport, unit: str | None = None) -> str:
    return blocks_text(_blocks(report, unit))


def as_html(report: BenchmarkReport) -> str:
    return blocks_html(
        [*_blocks(report, None), *(caveat.message for caveat in warnings_of(report))]
    )


def warnings_of(report: BenchmarkReport) -> list[Caveat]:
    """All the report's warnings. One that holds for only some timings starts with their names."""
    holders: dict[Caveat, list[str]] = {}
    for timing in report.timings:
        for caveat in timing.warnings:
            holders.setdefault(caveat, []).append(f"{timing.name} {timing.case}".strip())
    return report.warnings + [
        caveat
        if len(names) == len(report.timings)
        else Caveat(caveat.code, f"{', '.join(names)}: {caveat.message}", caveat.repeat)
        for caveat, names in holders.items()
    ]


def _blocks(report: BenchmarkReport, unit: str | None) -> Iterator[Block]:
    if report.layers:
        yield labelled(
            ["Layer" if report.kind == "layers" else "Node", "Case", "Type", "Input shapes"],
            ["Forward", "Runs", "Backward", "Runs"],
            [_layer_cells(layer, unit) for layer in report.layers],
        )
    if skipped := [
        [layer.name, layer.case, layer.reason] for layer in report.layers if layer.reason
    ]:
        yield labelled(["Not run alone", "Case", "Reason"], [], skipped)
    yield labelled(
        ["Whole" if report.layers else "Name", "Case"],
        ["Mean", "95% interval", "Std", "Min", "p50", "p90", "p99", "Max", "Repeats × calls"],
        [_timing_cells(timing, unit) for timing in report.timings],
    )
    if report.sums:
        sums = [
            [
                row.name,
                row.case,
                time_cell(row.layers_ns, unit),
                time_cell(row.whole_ns, unit),
                share,
            ]
            for row in report.sums
            for share in [f"{row.layers_ns / row.whole_ns:.0%}" if row.whole_ns else NOT_RECORDED]
        ]
        yield labelled(["Pass", "Case"], [f"Sum of {report.kind}", "Whole", "Sum / whole"], sums)
    if ratio := report.ratio:
        base, new = (timing.name for timing in report.timings)
        interval = " (95% interval {:.3f} to {:.3f})".format(*ratio.ci) if ratio.ci else ""
        verdict = "slower" if ratio.value > 1 else "faster"
        verdict = f"it is {verdict}" if ratio.significant else "no difference is shown"
        yield f"{new} takes {ratio.value:.3f} times as long as {base}{interval}: {verdict}."
    yield _method(report, unit)


def _method(report: BenchmarkReport, unit: str | None) -> str:
    waited = dict.fromkeys(name for timing in report.timings for name in timing.waited_for)
    sentences = [
        f"Waited for {', '.join(waited)}." if waited else "No asynchronous work was found.",
        f"Fetching the result is {'' if report.timings[0].fetched else 'not '}included.",
    ]
    if report.overhead_ns is not None:
        sentences.append(
            f"Times of {report.kind} are medians. Each forward time includes about "
            f"{time_cell(report.overhead_ns, unit)} for running it alone."
        )
    if report.backward_overhead_ns is not None:
        sentences.append(
            f"Each backward time includes about {time_cell(report.backward_overhead_ns, unit)}."
        )
    return " ".join(sentences)


def _layer_cells(layer: LayerRow, unit: str | None) -> list[str]:
    cells = [layer.name, layer.case, layer.type, layer.shapes]
    if len(layer.shapes) > _LONGEST_CELL:
        cells[-1] = layer.shapes[: _LONGEST_CELL - 1] + "…"
    for timing in (layer.forward, layer.backward):
        cells += (
            [time_cell(timing.p50_ns, unit), f"{timing.repeats * timing.number:,}"]
            if timing
            else [NOT_RECORDED] * 2
        )
    return cells


def _timing_cells(timing: TimingRow, unit: str | None) -> list[str]:
    margin = (
        NOT_RECORDED
        if timing.ci_high_ns is None
        else f"± {time_cell(timing.ci_high_ns - timing.mean_ns, unit)}"
    )
    spread = (
        timing.std_ns,
        timing.min_ns,
        timing.p50_ns,
        timing.p90_ns,
        timing.p99_ns,
        timing.max_ns,
    )
    figures = [
        time_cell(timing.mean_ns, unit),
        margin,
        *(time_cell(value, unit) for value in spread),
    ]
    return [timing.name, timing.case, *figures, f"{timing.repeats} × {timing.number:,}"]


def time_cell(nanoseconds: float | None, unit: str | None) -> str:
    if nanoseconds is None:
        return NOT_RECORDED
    if unit is None:
        return format_time(nanoseconds) if nanoseconds >= 1000 else f"{nanoseconds:.1f} ns"
    value = nanoseconds / UNIT_NS[unit]
    # Three significant digits at least, however coarse the unit.
    decimals = max(3, 2 - int(f"{value:e}".partition("e")[2]))
    return f"{value:,.{decimals}f} {unit.replace('u', 'µ')}"
