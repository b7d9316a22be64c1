"""A run, as a prompt and a notebook show it."""

from collections.abc import Iterator

from opclock.analysis.subset import WHOLE_RUN
from opclock.model.trace import Trace
from opclock.query.filters import Filter
from opclock.query.operator_columns import main_columns
from opclock.query.operators import OperatorsQuery, operator_records
from opclock.query.run_info import run_info, run_name
from opclock.query.summary import summary
from opclock.render.blocks import Block, Heading, blocks_html, labelled
from opclock.render.cells import ESTIMATE_KEY
from opclock.render.rows import table_of
from opclock.render.summary import LEDGER_COLUMNS, ledger_rows, summary_facts

_OPERATORS = 5


def run_text(trace: Trace) -> str:
    """The run's ``repr``. It holds only counts, since a debugger may ask for it at any time."""
    counts = {
        "step": WHOLE_RUN.step_count(trace),
        "operator": len(trace.operators),
        "event": len(trace.events),
        "rank": len(trace.ranks) if len(trace.ranks) > 1 else 0,
        "benchmark": len(trace.benchmarks),
    }
    held = [f"{count:,} {noun}{'s' * (count > 1)}" for noun, count in counts.items() if count]
    return f"<opclock.Run {run_name(trace)}: {', '.join(held) or 'empty'}>"


def run_html(trace: Trace) -> str:
    return blocks_html(_blocks(trace))


def _blocks(trace: Trace) -> Iterator[Block]:
    result, info = summary(trace, Filter()), run_info(trace, Filter())
    yield labelled(["Run", run_name(trace)], [], list(map(list, summary_facts(result, info))))
    if result.ledger and result.wall_ns:
        spent = [row for row in ledger_rows(result.ledger, result.wall_ns) if row["ns"]]
        yield table_of(
            [row | {"estimated": info.estimated_ledger} for row in spent], LEDGER_COLUMNS
        )
    if largest := operator_records(trace, OperatorsQuery(limit=_OPERATORS)):
        table = table_of(largest, main_columns("node"))
        yield table._replace(headings=[Heading("Largest operators", "names"), *table.headings[1:]])
    if info.estimated_ledger or any(row["estimated"] for row in largest):
        yield ESTIMATE_KEY
    yield from (f"Note: {note.message}" for note in result.diagnostics)
