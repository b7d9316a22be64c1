"""Chooses what an export holds, and writes it."""

import gzip
import os
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import IO, Any, Literal, cast, get_args

from opclock.analysis.subset import Subset
from opclock.export.chrome import chrome_trace
from opclock.export.events import events_arrow, events_csv
from opclock.export.graph import graph_dot, graph_json
from opclock.export.report.comparison import Sides
from opclock.export.report.contents import html_report, parse_steps
from opclock.export.tables import TABLES, records_arrow
from opclock.model.errors import InputError, QueryError
from opclock.model.trace import Trace
from opclock.query.filters import Filter
from opclock.query.table import to_csv

ExportFormat = Literal["html", "chrome", "dot", "json", "csv", "parquet"]

_WHOLE_RUN: dict[str, Callable[[Trace, Subset], Iterator[str]]] = {
    "chrome": chrome_trace,
    "dot": graph_dot,
    "json": graph_json,
}
_TABLE_FORMATS = ("csv", "parquet")
_EVENTS = "events"


class ExportQuery(Filter, frozen=True, kw_only=True):
    format: ExportFormat
    table: str | None = None
    """For CSV and Parquet. None: the operator table."""
    by: str | None = None
    steps: str | None = None
    """For a report's timeline, such as ``3,7-9``. None: as many as fit."""

    def check(self) -> None:
        """Reject invalid options before a run is loaded. No option is ignored silently."""
        formats, tables = get_args(ExportFormat), (*TABLES, _EVENTS)
        if self.format not in formats:
            raise QueryError(f"no format {self.format!r}: choose one of {', '.join(formats)}")
        if self.table not in (None, *tables):
            raise QueryError(f"no table {self.table!r}: choose one of {', '.join(tables)}")
        if self.format not in _TABLE_FORMATS and (self.table or self.by):
            raise QueryError("--table and --by go with --format csv or parquet")
        if self.table == _EVENTS and self.by:
            raise QueryError("events cannot be grouped: leave out --by")
        if self.steps is not None:
            if self.format != "html":
                raise QueryError("--steps goes with --format html. For one step, use --step")
            parse_steps(self.steps)
        if self.per_step and (self.format in ("chrome", "html") or self.table not in (None, "ops")):
            raise QueryError("--per-step goes with the graph and the ops table")
        if self.format == "parquet" and find_spec("pyarrow") is None:
            raise QueryError("writing Parquet needs pyarrow: pip install pyarrow")


def write_export(trace: Trace, query: ExportQuery, path: str | None) -> None:
    """Write the export to ``path``, or to standard output if there is none.

    A file is replaced only once the new one is complete.
    """
    query.check()
    query.subset.check(trace)
    pieces = _pieces(trace, query)
    first = next(pieces)  # A refusal comes before anything is written.
    with _opened([trace], path) as file:
        if query.format == "parquet":
            from pyarrow.parquet import ParquetWriter

            with ParquetWriter(file, first.schema) as writer:
                for table in chain([first], pieces):
                    writer.write_table(table)
        else:
            _write_text(file, chain([first], pieces))


def write_comparison(sides: Sides, path: str) -> None:
    """Write a report on the first new run, which opens on the comparison."""
    pieces = html_report(sides.new[0], sides.query.subset, None, sides)
    with _opened([*sides.base, *sides.new], path) as file:
        _write_text(file, pieces)


def _write_text(file: IO[bytes], pieces: Iterable[str]) -> None:
    file.writelines(piece.encode(errors="backslashreplace") for piece in pieces)


def _pieces(trace: Trace, query: ExportQuery) -> Iterator[Any]:
    """Return the export in pieces: text, or Arrow tables for Parquet."""
    is_csv = query.format == "csv"
    if query.format == "html":
        return html_report(trace, query.subset, query.steps)
    if query.format in _WHOLE_RUN:
        return _WHOLE_RUN[query.format](trace, query.subset)
    if query.table == _EVENTS:
        return (events_csv if is_csv else events_arrow)(trace, query.subset)
    records = TABLES[query.table or "ops"](trace, query.subset, query.by)
    return iter([to_csv(records.rows, list(records.types))]) if is_csv else records_arrow(records)


@contextmanager
def _opened(traces: Sequence[Trace], path: str | None) -> Iterator[IO[bytes]]:
    if path is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    target = Path(os.path.realpath(path))
    if any(
        os.path.realpath(source.path) == str(target) for run in traces for source in run.sources
    ):
        raise InputError(path, "it is one of the run's files. Export to another name.")
    # A pipe or a device is written to, never replaced.
    is_special = os.path.exists(path) and not os.path.isfile(path)
    draft = Path(path) if is_special else target.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        with draft.open("wb") as file:
            if path.endswith(".gz"):
                with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file) as compressed:
                    yield cast(IO[bytes], compressed)
            else:
                yield file
        if not is_special:
            draft.replace(target)
    except OSError as error:
        raise InputError(path, f"it cannot be written: {error.strerror or error}") from error
    finally:
        if not is_special and draft.exists():
            draft.unlink()
