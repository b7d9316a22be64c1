"""Decides what a report holds, and says what it leaves out."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, product

from msgspec import Struct

from opclock import __version__
from opclock.analysis.compare.gate import Gate
from opclock.analysis.steps.warm_up import warm_up_steps
from opclock.analysis.subset import Subset
from opclock.export.report import figures, graph, timeline
from opclock.export.report.answers import MOST_ROWS, Answer, report_views
from opclock.export.report.comparison import Compared, Sides, comparisons
from opclock.export.report.page import Parts, page, static_text
from opclock.model.errors import QueryError
from opclock.model.trace import Trace
from opclock.query.benchmarks import BenchmarkQuery, benchmark, benchmarks
from opclock.query.compare import CompareQuery
from opclock.query.filters import Filter
from opclock.query.run_info import run_info, run_name
from opclock.readers.mxnet.aliases import aliases_of

_FURTHER_CHOICES = 24
_FURTHER_WORK = 2_000_000
"""The work budget for single steps and ranks.

Each costs passes over the run, so a larger run gets fewer.
"""
_FURTHER_BYTES = 4_000_000
_BENCHMARKS = 20
_STEPS = re.compile(r"(\d{1,18})(?:-(\d{1,18}))?")


class Choice(Struct):
    """Which parts hold the answers to one setting of the pickers."""

    step: int | None
    rank: int | None
    per_step: bool
    warm_up: bool
    figures: int
    pictures: int


class Comparison(Struct):
    base: list[str]
    new: list[str]
    query: CompareQuery
    gate: Gate | None
    parts: list[Compared]


class Contents(Struct):
    run: str
    version: str
    step: int | None
    rank: int | None
    """With ``step``, the selection that the report opens on."""
    scope: str
    left_out: list[str]
    answers: list[Answer]
    aliases: dict[str, Sequence[str]]
    choices: list[Choice]
    comparison: Comparison | None
    nodes: int
    timeline: int
    layout_worker: int


def parse_steps(text: str) -> list[range]:
    found = [_STEPS.fullmatch(part.strip()) for part in text.split(",")]
    ranges = [range(int(match[1]), int(match[2] or match[1]) + 1) for match in found if match]
    if len(ranges) < len(found) or not all(ranges):
        raise QueryError(f"{text!r} is not a choice of steps: write it as 3, 3-5 or 3,7-9")
    return ranges


def html_report(
    trace: Trace, opening: Subset, steps: str | None, sides: Sides | None = None
) -> Iterator[str]:
    wanted = _wanted_steps(trace, opening, steps)
    stretch = timeline.choose_stretch(trace, wanted, opening.rank)
    parts, drawn = Parts(), graph.ReportGraph(trace)
    choices = _choices(trace, opening, stretch.steps, drawn, parts)
    names = _names([*sides.new, *sides.base] if sides else [trace])
    comparison = sides and Comparison(
        base=names[len(sides.new) :],
        new=names[: len(sides.new)],
        query=sides.query,
        gate=sides.gate,
        parts=list(comparisons(sides, drawn, parts)),
    )
    types = {operator.type for operator in trace.operators if operator.type}
    contents = Contents(
        run=names[0],
        version=__version__,
        step=opening.step,
        rank=opening.rank,
        scope=_scope(stretch, opening.rank),
        left_out=list(_left_out(trace, stretch, wanted, choices, drawn.nodes)),
        answers=[*_answers(trace), Answer("views", {}, report_views(trace, sides is not None))],
        aliases={op_type: list(aliases_of(op_type)) for op_type in sorted(types)},
        choices=choices,
        comparison=comparison,
        nodes=parts.add(drawn.nodes),
        timeline=parts.add(timeline.timeline(trace, stretch, opening.rank)),
        layout_worker=parts.add(static_text("layout.worker.js")),
    )
    parts.add(contents)
    return page(contents.run, parts)


def _wanted_steps(trace: Trace, opening: Subset, steps: str | None) -> list[int] | None:
    numbers = timeline.step_numbers(trace, Subset(rank=opening.rank))
    ranges = [] if steps is None else parse_steps(steps)
    if opening.step is not None:
        ranges.append(range(opening.step, opening.step + 1))
    for asked in ranges:
        if not any(number in asked for number in numbers):
            named = f"{asked[0]} to {asked[-1]}" if len(asked) > 1 else asked[0]
            there = f"its steps are {_listed(numbers)}" if numbers else "it has none"
            raise QueryError(f"the run has no step {named}: {there}")
    wanted = [number for number in numbers if any(number in asked for asked in ranges)]
    return sorted(wanted, key=lambda number: number != opening.step) or None


def _choices(
    trace: Trace, opening: Subset, steps: list[int], drawn: graph.ReportGraph, parts: Parts
) -> list[Choice]:
    """Store the answers for each setting of the pickers.

    The whole run and the opening selection are always stored; then single ranks and steps, while
    there is room.
    """
    held: dict[Subset, tuple[int, int]] = {}
    choices = []

    def hold(step: int | None, rank: int | None) -> None:
        for per_step, warm_up in product((False, True), repeat=2):
            subset = _plainest(trace, Subset(step, rank, per_step, warm_up))
            if subset not in held:
                answers = figures.figures(trace, subset)
                held[subset] = parts.add(answers), parts.add(drawn.pictures(subset))
            choices.append(Choice(step, rank, per_step, warm_up, *held[subset]))

    needed = dict.fromkeys(product((None, opening.step), (None, opening.rank)))
    for step, rank in needed:
        hold(step, rank)
    ranks = trace.ranks if len(trace.ranks) > 1 and opening.rank is None else []
    further = [*((step, opening.rank) for step in steps), *((None, rank) for rank in ranks)]
    most = len(held) + min(_FURTHER_CHOICES, _FURTHER_WORK // figures.work_of(trace))
    with trace.results.without_storing():
        for step, rank in further:
            if (step, rank) not in needed and len(held) < most and parts.size < _FURTHER_BYTES:
                hold(step, rank)
    return choices


def _plainest(trace: Trace, subset: Subset) -> Subset:
    """Normalize the settings of a subset that change none of its numbers."""
    if subset.step is not None:
        return subset._replace(warm_up=True, per_step=subset.divisor(trace) > 1)
    return subset._replace(
        warm_up=subset.warm_up or not warm_up_steps(trace),
        per_step=subset.per_step and bool(trace.steps),
    )


def _answers(trace: Trace) -> Iterator[Answer]:
    yield Answer("run_info", {}, run_info(trace, Filter()))
    yield Answer("benchmarks", {}, benchmarks(trace, Filter()))
    for index in range(len(trace.benchmarks))[-_BENCHMARKS:]:
        answer = benchmark(trace, BenchmarkQuery(index=index))
        yield Answer("benchmark", {"index": str(index)}, answer)


def _names(traces: Sequence[Trace]) -> list[str]:
    plain = list(map(run_name, traces))
    return [
        f"{name} ({plain[:at].count(name) + 1})" if plain.count(name) > 1 else name
        for at, name in enumerate(plain)
    ]


def _scope(stretch: timeline.Stretch, rank: int | None) -> str:
    if not len(stretch.slots):
        return ""
    held = "the whole run" if stretch.is_whole else _steps(stretch.steps)
    of_rank = "" if rank is None else f", on rank {rank}"
    return f"The timeline holds {'the start of ' if stretch.is_cut else ''}{held}{of_rank}."


def _left_out(
    trace: Trace,
    stretch: timeline.Stretch,
    wanted: list[int] | None,
    choices: list[Choice],
    nodes: graph.Nodes,
) -> Iterator[str]:
    numbers = timeline.step_numbers(trace, Subset())
    limit = f"A report's timeline has room for {timeline.MOST_EVENTS:,} events"
    if stretch.is_cut:
        yield f"The end of {_steps(stretch.steps)}. {limit}."
    if missing := sorted({*numbers} - {*stretch.steps}):
        is_full = wanted is None or len(wanted) > len(stretch.steps)
        reason = f" {limit}: choose other steps with --steps." if is_full else ""
        yield f"The timeline of {_steps(missing)}, which the totals still count.{reason}"
    if missing := sorted({*numbers} - {choice.step for choice in choices}):
        yield f"Figures for {_steps(missing)} alone."
    if len(trace.ranks) > 1:
        missing = sorted({*trace.ranks} - {choice.rank for choice in choices})
        alone = f"rank {_listed(missing)} alone, and for " if missing else ""
        yield f"Figures for {alone}one step of one rank. Choose them with --step and --rank."
    if not figures.by_device(trace):
        yield "The operator table of one device alone."
    if len(trace.operators) > MOST_ROWS:
        yield f"In each table, all but the {MOST_ROWS:,} largest rows."
    if not all(outline.is_whole for outline in nodes.outlines.values()):
        yield f"In the graph, the insides of the coldest groups, past {graph.MOST_BOXES:,} boxes."
    if len(trace.graph.nodes) > graph.MOST_NODES:
        yield f"In the graph's search, all but the {graph.MOST_NODES:,} slowest nodes."
    if len(trace.benchmarks) > _BENCHMARKS:
        yield f"All but the last {_BENCHMARKS} benchmarks."


def _steps(numbers: Sequence[int]) -> str:
    return f"step{'s' if len(numbers) > 1 else ''} {_listed(numbers)}" if numbers else "the run"


def _listed(numbers: Sequence[int]) -> str:
    """Format numbers as ranges, such as ``1–3, 7``."""
    runs = [
        [number for _, number in run]
        for _, run in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])
    ]
    named = [f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return ", ".join(named if len(named) <= 8 else [*named[:6], "…", named[-1]])
