"""tfprof's op, scope and graph views. Their times are the means of the profiled steps."""

import re
from collections import defaultdict

from opclock.decode.printed import note_missing_rows, note_unread, searched_text
from opclock.io.source import ReadOptions, Source
from opclock.model.operators import Operator, Phase, ReportedTime
from opclock.model.recording import Recording
from opclock.readers.reader import Reader
from opclock.readers.tensorflow.op_types import role_of
from opclock.readers.tfprof.text import (
    ACCELERATOR,
    CPU,
    HEADER,
    ROOT,
    TOTAL,
    Entry,
    Report,
    find_reports,
)

FORMAT = "tfprof"
_NOT_LISTED = "(not listed)"
_CALLS_UNKNOWN = 0
_GRADIENT_TYPE = re.compile(r"[^/]*(?:Grad|Backprop\w*?)(?:V\d+)?")
_SHARE_ROUNDING = 0.005


def _read(source: Source, options: ReadOptions) -> list[Recording]:
    recording = Recording(source.path, FORMAT, is_one_step=True)
    report = _chosen_report(source, recording)
    entries = [entry for entry in report.entries if entry.name.lower() != ROOT]
    for entry in entries:
        own = {column: time.own for column, time in entry.times.items()}
        if any(own.values()) or entry.runs:
            row = _add(recording, _operator(entry, report.is_tree), own)
            row.calls = entry.runs or _CALLS_UNKNOWN
            # The bytes are a sum over the calls.
            if entry.runs == 1 or (entry.runs is None and report.is_tree):
                row.memory_bytes = entry.requested_bytes
    if report.is_tree:
        _add_unlisted(recording, report)
    elif (
        0
        < (share := sum(entry.share for entry in entries))
        < 100 - _SHARE_ROUNDING * (len(entries) + 1)
    ):
        note_missing_rows(source, recording.diagnostics, share / 100)
    if not recording.reported:
        raise source.error(
            "every time in this tfprof report is 0. Give tfprof the RunMetadata of a traced run."
        )
    recording.diagnostics.add(
        "calls_not_printed",
        f"{source.path} does not say how often operators ran, so it gives no calls and no means. "
        "Add 'occurrence' to tfprof's select option.",
        all(entry.runs is None for entry in entries),
    )
    return [recording]


def _chosen_report(source: Source, recording: Recording) -> Report:
    timed = [report for report in find_reports(source) if report.columns]
    if not timed:
        raise source.error("this tfprof report has no times. Add 'micros' to its select option.")
    filled = [report for report in timed if report.entries]
    if not filled:
        raise source.error(f"line {timed[-1].header.number}: no row follows this tfprof header")
    usable = [report for report in filled if not report.is_code]
    if not usable:
        raise source.error(
            "this is tfprof's code view, which lists lines of Python and no operators. "
            "Print the op or scope view."
        )
    report = usable[-1]
    note_unread(source, recording.diagnostics, len(filled) - 1, report.header, report.skipped)
    return report


def _operator(entry: Entry, is_node: bool) -> Operator:
    if is_node:
        return Operator(entry.name, entry.type, device=entry.device, role=role_of(entry.type))
    # Any other type may hold nodes of both passes.
    phase: Phase | None = "backward" if _GRADIENT_TYPE.fullmatch(entry.name) else None
    return Operator(
        entry.name,
        entry.name,
        device=entry.device,
        phase=phase,
        in_graph=False,
        role=role_of(entry.name),
    )


def _add(recording: Recording, operator: Operator, times: dict[str, int]) -> ReportedTime:
    row = ReportedTime(
        recording.operators[operator],
        _CALLS_UNKNOWN,
        host_ns=times.get(CPU),
        # tfprof also prints 0 where no device was traced.
        device_ns=times.get(ACCELERATOR) or None,
        total_ns=None if CPU in times and ACCELERATOR in times else times.get(TOTAL),
    )
    recording.reported.append(row)
    return row


def _add_unlisted(recording: Recording, report: Report) -> None:
    """Add a row to each scope for the time that a depth limit or a threshold hid.

    That time is still in the scope's total.
    """
    children = _children(report)
    for entry in report.entries:
        beneath = children.get(entry.name)
        if beneath is None:
            continue
        left = {}
        for column, time in entry.times.items():
            below = [child.times[column] for child in beneath]
            rest = time.total - time.own - sum(child.total for child in below)
            left[column] = (
                rest if rest > time.rounding + sum(child.rounding for child in below) else 0
            )
        if any(time for column, time in left.items() if column != TOTAL or len(left) == 1):
            name = _NOT_LISTED if entry.name.lower() == ROOT else f"{entry.name}/{_NOT_LISTED}"
            _add(recording, Operator(name, _NOT_LISTED, in_graph=False), left)


def _children(report: Report) -> dict[str, list[Entry]]:
    """For each entry whose total can be taken apart, the entries that it is made of."""
    names = {entry.name for entry in report.entries}
    root = next((name for name in names if name.lower() == ROOT), ROOT)
    entries = [entry for entry in report.entries if entry.name != root]
    children: dict[str, list[Entry]] = defaultdict(list, {name: [] for name in names})
    # By name, since a paste may have lost the indentation.
    for entry in entries:
        scope = entry.name.rpartition("/")[0]
        while scope and scope not in names:
            scope = scope.rpartition("/")[0]
        children[scope or root].append(entry)
    if not _is_graph_view(report, children):
        return children
    own_only = [
        entry._replace(
            times={key: time._replace(total=time.own) for key, time in entry.times.items()}
        )
        for entry in entries
    ]
    return {root: own_only}


def _is_graph_view(report: Report, children: dict[str, list[Entry]]) -> bool:
    """Whether this is the graph view, where a total covers a node's inputs, however named."""
    for entry, following in zip(report.entries, report.entries[1:], strict=False):
        is_beneath = following.indent > entry.indent and entry.name.lower() != ROOT
        if is_beneath and not following.name.startswith(f"{entry.name}/"):
            return True
    for entry in report.entries:
        time = entry.times[report.columns[0]]
        below = [child.times[report.columns[0]] for child in children[entry.name]]
        if sum(child.total - child.rounding for child in below) > time.total + time.rounding:
            return True
    return False


def _sniff(source: Source) -> bool:
    text = searched_text(source)
    return ("node name" in text or ROOT in text) and HEADER.search(text) is not None


READERS = (Reader(FORMAT, _sniff, _read),)
