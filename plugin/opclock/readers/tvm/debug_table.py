"""The table that TVM's debug executor prints."""

import re
from collections import Counter
from decimal import Decimal

from opclock.decode.printed import Layout, Row, has_table, last_report, note_missing_rows
from opclock.decode.printed_numbers import NS_PER, Numbers, whole
from opclock.io.source import ReadOptions, Source
from opclock.model.operators import Operator, ReportedTime
from opclock.model.recording import Recording
from opclock.readers.reader import Reader

FORMAT = "tvm-debug-table"
_NAME, _TIME, _SHARE, _REPEATS = "Node Name", "Time(us)", "Time(%)", "Measurements(us)"
_LAYOUT = Layout(
    required=(_NAME, "Ops", _TIME),
    optional=(_SHARE, "Start Time", "End Time", "Shape", "Inputs", "Outputs", _REPEATS),
    numbers=(_TIME, _SHARE, "Inputs", "Outputs"),
    total="total time",
)
_ROUNDING_NS = 10
"""The rounding error allowed per time: early versions print hundredths of a microsecond."""


def _read(source: Source, options: ReadOptions) -> list[Recording]:
    recording = Recording(source.path, FORMAT, is_one_step=True)
    table = last_report(source, _LAYOUT, recording.diagnostics)
    numbers = Numbers(source, table.rows, (_TIME, _SHARE))
    nodes = _nodes(table.rows, numbers)
    means = [numbers.scaled(rows[0], _TIME, NS_PER["us"]) for rows in nodes]
    repeats = [_repeats(rows[0], mean) for rows, mean in zip(nodes, means, strict=True)]
    # Means and repeats cannot be mixed: the steps would not add up.
    is_repeated = bool(repeats[0]) and all(len(times) == len(repeats[0]) for times in repeats)
    recording.diagnostics.add(
        "repeats_unusable",
        f"{source.path}: its {_REPEATS} column is incomplete or disagrees with {_TIME}, so only "
        "the means were read. Copy the table again with its lines whole.",
        _REPEATS in table.titles and not is_repeated,
    )
    for rows, mean, times in zip(nodes, means, repeats, strict=True):
        op = recording.operators[Operator(rows[0].get(_NAME), rows[0].get("Ops"), scope="")]
        shapes = "; ".join(row.get("Shape") for row in rows)
        shape = f"outputs {shapes}" if rows[0].get("Shape") else ""
        recording.reported += [
            ReportedTime(op, total_ns=time, shape=shape, step=step)
            for step, time in enumerate(times if is_repeated else [mean])
        ]

    stated = next(filter(None, map(numbers.parse, table.total or ())), None)
    if stated and sum(means) + _ROUNDING_NS * (len(means) + 1) < stated * NS_PER["us"]:
        note_missing_rows(source, recording.diagnostics, sum(means) / float(stated * NS_PER["us"]))
    return [recording]


def _nodes(rows: list[Row], numbers: Numbers) -> list[list[Row]]:
    """Group the table's rows by node.

    A node has one row for each output, each with the full time. Names need not be unique.
    """
    nodes: dict[tuple[object, ...], list[Row]] = {}
    seen: Counter[tuple[str, ...]] = Counter()
    for row in rows:
        key = (row.get(_NAME), row.get("Ops"), row.get(_TIME))
        outputs = numbers.count(row, "Outputs") if row.get("Outputs") else len(rows)
        nodes.setdefault((*key, seen[key] // max(outputs, 1)), []).append(row)
        seen[key] += 1
    return list(nodes.values())


def _repeats(row: Row, mean: int) -> list[int]:
    """The time of each repeat, or an empty list if their mean shows that some are missing."""
    cell = row.get(_REPEATS).replace("np.float64", "")
    if "." not in cell:
        cell = re.sub(r"(?<=\d),(?=\d)", ".", cell)
    found = re.findall(r"\d+(?:\.\d+)?(?:[eE][-+]?\d{1,2})?", cell) if cell.endswith("]") else []
    times = [whole(Decimal(number), NS_PER["us"]) for number in found]
    return times if abs(sum(times) - mean * len(times)) <= _ROUNDING_NS * len(times) else []


READERS = (Reader(FORMAT, lambda source: has_table(source, _LAYOUT), _read),)
