"""A comparison for people: in a terminal, or as Markdown for a pull request."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import msgspec

from opclock.analysis.compare import words
from opclock.analysis.compare.difference import Change
from opclock.analysis.compare.rows import ChangeRow
from opclock.cli.output import print_cells, print_paragraph
from opclock.model.units import format_flops, format_size, format_time
from opclock.query.compare import JudgedComparison
from opclock.query.summary import ACTIVITY_TITLES
from opclock.query.table import Column
from opclock.render.blocks import Heading, Table, markdown_text, table_markdown
from opclock.render.cells import format_cell
from opclock.render.rows import table_of

_SUBJECTS = {
    "step": "Step time",
    "run": "Time of the whole run",
    "rows": "Sum of operator times",
    "device": "Device busy time",
}
_STATUSES = {"moved": "Moved between devices", "added": "Added", "removed": "Removed"}
_WORK: dict[str, tuple[str, Callable[[float], str]]] = {
    "flops": ("FLOPs a step", format_flops),
    "counted_flops": ("FLOPs a step, of the operators that have a formula", format_flops),
    "kernel_launches": ("Kernel launches a step", lambda count: f"{count:,.1f}".removesuffix(".0")),
    "bytes_copied": ("Copied a step", format_size),
}
_LISTED = 5
_WIDEST_SHARE = 10
_NAME = Column("name", "Name", "text")
_NUMBERS = {
    "base": "Base",
    "new": "New",
    "change": "Change",
    "share": "%",
    "interval": "Interval",
    "forward": "Forward",
    "backward": "Backward",
}
_ACTIVATIONS = [
    Column("name", "Activations", "text"),
    Column("base_bytes", "Base", "bytes"),
    Column("new_bytes", "New", "bytes"),
    Column("change_bytes", "Change", "bytes"),
]
_KEY = "Times are per step. * marks a significant change, and ~ an estimate."


class _Table(NamedTuple):
    title: str
    rows: list[dict[str, str]]
    left_out: int = 0
    has_trace_text: bool = True

    def cells(self) -> Table:
        headings = [
            Heading(self.title, "names" if self.has_trace_text else "words"),
            *(Heading(title, "figures") for title in _NUMBERS.values()),
            Heading("Note"),
        ]
        fields = ("name", *_NUMBERS, "note")
        return Table(headings, [[row.get(field, "") for field in fields] for row in self.rows])


def print_text(result: JudgedComparison, limit: int) -> None:
    for line in (*_headlines(result), *_work(result)):
        print_paragraph(line)
    for table in _tables(result, limit):
        print()
        print_cells(table.cells())
        if table.left_out:
            print(f"{table.left_out:,} more rows: pass --limit 0 to see all.")
    print(f"\n{_KEY}")
    print_paragraph(result.coverage)
    if result.memory:
        print()
        print_paragraph(result.memory.summary)
        if activations := _activations(result, limit):
            print_cells(activations)
    if result.gate:
        print()
        print_paragraph(result.gate.message)


def print_markdown(result: JudgedComparison, limit: int) -> None:
    headline, counted = _headlines(result)
    blocks = [f"### {headline}"]
    if result.gate:
        blocks.append(f"**{result.gate.message}**")
    blocks.append(counted)
    if result.work:
        blocks.append("\n".join(f"- {line}" for line in _work(result)))
    for table in _tables(result, limit):
        blocks.append(table_markdown(table.cells()))
        if table.left_out:
            blocks.append(f"{table.left_out:,} more rows are not shown.")
    blocks.append(markdown_text(f"{_KEY} {result.coverage}"))
    if result.memory:
        blocks.append(markdown_text(result.memory.summary))
        if activations := _activations(result, limit):
            blocks.append(table_markdown(activations))
    if notes := [f"- {markdown_text(note.message)}" for note in result.diagnostics]:
        blocks += ["<details><summary>Notes</summary>", "\n".join(notes), "</details>"]
    print("\n\n".join(blocks))


def _headlines(result: JudgedComparison) -> tuple[str, str]:
    step = result.step
    verdict = words.verdict(step)
    if step.low_ns is not None and step.high_ns is not None:
        verdict = f"interval {_signed(step.low_ns)} to {_signed(step.high_ns)}, {verdict}"
    times = f"from {format_time(step.base_ns)} to {format_time(step.new_ns)}"
    share = "" if step.change_share is None else f", {step.change_share:+.1%}"
    sides = (
        f"{name}: {_plural(side.runs, 'run')}, {_plural(side.steps, 'step')}."
        for name, side in (("Base", result.base), ("New", result.new))
    )
    return f"{_SUBJECTS[result.step_is]} went {times}{share} ({verdict}).", " ".join(sides)


def _activations(result: JudgedComparison, limit: int) -> Table | None:
    memory = result.memory
    if not memory or not memory.activations or not memory.layers:
        return None
    rows = [memory.activations, *memory.layers[: limit or None]]
    return table_of(msgspec.to_builtins(rows), _ACTIVATIONS, ())


def _plural(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def _tables(result: JudgedComparison, limit: int) -> Iterator[_Table]:
    rows = result.rows
    shown = rows[: limit or None]
    if shown:
        yield _Table("Largest changes", list(map(_cells, shown)), len(rows) - len(shown))
    for status, title in _STATUSES.items():
        if listed := [row for row in rows if row.status == status]:
            first = listed[: min(limit, _LISTED) or None]
            yield _Table(title, list(map(_cells, first)), len(listed) - len(first))
    if result.ledger:
        wall, *parts = result.ledger
        cells = [
            _numbers(change) | {"name": ACTIVITY_TITLES.get(change.part, "Together")}
            for change in (*parts, wall)
        ]
        yield _Table("Wall time went to", cells, has_trace_text=False)


def _cells(row: ChangeRow) -> dict[str, str]:
    mark = "~" if row.estimated else ""
    passes = {
        name: _starred(change, mark)
        for name, change in (("forward", row.forward), ("backward", row.backward))
        if change
    }
    name = format_cell(row.short_name or row.key or row.base_key or row.name, _NAME)
    return {"name": name, "note": ", ".join(_remarks(row)), **_numbers(row, mark), **passes}


def _remarks(row: ChangeRow) -> Iterator[str]:
    if row.status in ("added", "removed"):
        yield row.status
        return
    if row.status == "moved":
        yield f"{row.base_device} to {row.device}"
    if row.matched_by != "name":
        yield f"was {row.base_key}"
    if row.base_type and row.base_type != row.type:
        yield f"was a {row.base_type}"


def _numbers(change: Change, mark: str = "") -> dict[str, str]:
    share = change.change_share
    return {
        "base": mark + format_time(change.base_ns),
        "new": mark + format_time(change.new_ns),
        "change": _starred(change, mark),
        "interval": _interval(change),
        "share": "" if share is None else f"{share:+,.1%}",
    }


def _interval(change: Change) -> str:
    if change.low_ns is None or change.high_ns is None:
        return ""
    if not change.base_ns:
        return f"{_signed(change.low_ns)} to {_signed(change.high_ns)}"
    low, high = change.low_ns / change.base_ns, change.high_ns / change.base_ns
    if high > _WIDEST_SHARE and low < 0:
        return "too wide"
    return f"{low:+,.0%} to {high:+,.0%}"


def _work(result: JudgedComparison) -> Iterator[str]:
    for work in result.work:
        title, written = _WORK[work.name]
        said = f"{written(work.new)}, unchanged"
        if work.change:
            share = "" if work.change_share is None else f", {work.change_share:+.1%}"
            said = f"from {written(work.base)} to {written(work.new)}{share}"
        yield f"{title}: {said}{' (varies between runs)' if work.varies else ''}."


def _starred(change: Change, mark: str) -> str:
    return f"{mark}{_signed(change.change_ns)}{'*' if change.significant else ' '}"


def _signed(nanoseconds: float) -> str:
    return f"{'+' if nanoseconds > 0 else ''}{format_time(nanoseconds)}"
