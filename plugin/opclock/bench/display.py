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
    return blocks_html([*_blocks(report, None), *(it.message for it in warnings_of(report))])


def warnings_of(report: BenchmarkReport) -> list[Caveat]:
    """All of them. One that holds for only some timings is prefixed with their names."""
    holders: dict[Caveat, list[str]] = {}
    for timing in report.timings:
        for caveat in timing.warnings:
            holders.setdefault(caveat, []).append(f"{timing.name} {timing.case}".strip())
    return report.warnings + [
        it
        if len(names) == len(report.timings)
        else Caveat(it.code, f"{', '.join(names)}: {it.message}", it.repeat)
        for it, names in holders.items()
    ]


def _blocks(report: BenchmarkReport, unit: str | None) -> Iterator[Block]:
    if report.layers:
        yield labelled(
            ["Layer" if report.kind == "layers" else "Node", "Case", "Type", "Input shapes"],
            ["Forward", "Runs", "Backward", "Runs"],
            [_layer_cells(it, unit) for it in report.layers],
        )
    if skipped := [[it.name, it.case, it.reason] for it in report.layers if it.reason]:
        yield labelled(["Not run alone", "Case", "Reason"], [], skipped)
    yield labelled(
        ["Whole" if report.layers else "Name", "Case"],
        ["Mean", "95% interval", "Std", "Min", "p50", "p90", "p99", "Max", "Repeats × calls"],
        [_timing_cells(it, unit) for it in report.timings],
    )
    if report.sums:
        sums = [
            [it.name, it.case, time_cell(it.layers_ns, unit), time_cell(it.whole_ns, unit), share]
            for it in report.sums
            for share in [f"{it.layers_ns / it.whole_ns:.0%}" if it.whole_ns else NOT_RECORDED]
        ]
        yield labelled(["Pass", "Case"], [f"Sum of {report.kind}", "Whole", "Sum / whole"], sums)
    if ratio := report.ratio:
        base, new = (it.name for it in report.timings)
        interval = " (95% interval {:.3f} to {:.3f})".format(*ratio.ci) if ratio.ci else ""
        verdict = "slower" if ratio.value > 1 else "faster"
        verdict = f"it is {verdict}" if ratio.significant else "no difference is shown"
        yield f"{new} takes {ratio.value:.3f} times as long as {base}{interval}: {verdict}."
    yield _method(report, unit)


def _method(report: BenchmarkReport, unit: str | None) -> str:
    waited = dict.fromkeys(name for it in report.timings for name in it.waited_for)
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
    for it in (layer.forward, layer.backward):
        cells += (
            [time_cell(it.p50_ns, unit), f"{it.repeats * it.number:,}"]
            if it
            else [NOT_RECORDED] * 2
        )
    return cells


def _timing_cells(it: TimingRow, unit: str | None) -> list[str]:
    margin = (
        NOT_RECORDED
        if it.ci_high_ns is None
        else f"± {time_cell(it.ci_high_ns - it.mean_ns, unit)}"
    )
    spread = (it.std_ns, it.min_ns, it.p50_ns, it.p90_ns, it.p99_ns, it.max_ns)
    figures = [time_cell(it.mean_ns, unit), margin, *(time_cell(value, unit) for value in spread)]
    return [it.name, it.case, *figures, f"{it.repeats} × {it.number:,}"]


def time_cell(nanoseconds: float | None, unit: str | None) -> str:
    if nanoseconds is None:
        return NOT_RECORDED
    if unit is None:
        return format_time(nanoseconds) if nanoseconds >= 1000 else f"{nanoseconds:.1f} ns"
    value = nanoseconds / UNIT_NS[unit]
    # Three significant digits at least, however coarse the unit.
    decimals = max(3, 2 - int(f"{value:e}".partition("e")[2]))
    return f"{value:,.{decimals}f} {unit.replace('u', 'µ')}"
