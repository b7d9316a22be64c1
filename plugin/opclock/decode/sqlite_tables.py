"""Reads the tables of an SQLite file into columns, in batches, without writing to or beside it."""

import os
import shutil
import sqlite3
import tempfile
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from opclock.columns.arrays import NONE, Ints
from opclock.io import storage
from opclock.io.source import Source
from opclock.io.worker import usable_cores

MAGIC = b"SQLite format 3\0"

_ROWS_PER_BATCH = 1 << 15
_MOST_THREADS = 4
"""The one thread that takes the batches cannot keep up with more."""
_HEADER_SIZE = 100


class Database:
    """A table that is absent reads as empty. Callers name tables and columns, never the file."""

    def __init__(
        self, connection: sqlite3.Connection, connect: Callable[[], sqlite3.Connection]
    ) -> None:
        """``connect`` gives the threads that read batches connections of their own."""
        self._connection, self._connect = connection, connect
        listed = connection.execute("select name from sqlite_master where type = 'table'")
        self.tables = {name for (name,) in listed}

    def columns(self, table: str) -> set[str]:
        if table not in self.tables:
            return set()
        return {row[1] for row in self._connection.execute(f"pragma table_info({table})")}

    def column(self, table: str, *names: str) -> str:
        """The first of these columns that the table has, or else SQL's ``null``."""
        present = self.columns(table)
        return next((name for name in names if name in present), "null")

    def rows(
        self, table: str, columns: Sequence[str], where: str = "1", *parameters: object
    ) -> list[tuple[Any, ...]]:
        """For a few rows. A column that is absent gives None."""
        if table not in self.tables:
            return []
        present = self.columns(table)
        listed = ", ".join(name if name in present else "null" for name in columns)
        query = f"select {listed} from {table} where {where}"
        return self._connection.execute(query, parameters).fetchall()

    def batches(
        self, table: str, numbers: Mapping[str, str], where: str = "1", text: str = "null"
    ) -> Iterator[tuple[dict[str, Ints], str]]:
        """Yield the values of the ``numbers`` expressions, with NONE for null, and of ``text``.

        The texts of a batch come as one string, separated by NUL. SQLite joins each column's
        values, which takes half the time of making an object of each.
        """
        if table not in self.tables:
            return
        present = {name: value for name, value in numbers.items() if value != "null"}
        joined = [f"group_concat(ifnull({value}, {NONE}))" for value in present.values()]
        joined.append("''" if text == "null" else f"group_concat(ifnull({text}, ''), char(0))")
        query = (
            f"select count(*), {', '.join(joined)} from {table} "
            f"where rowid between ? and ? and ({where})"
        )
        for count, *values, texts in self._answers(query, self._row_ranges(table)):
            if count:
                columns = (_whole_numbers(table, joined, count) for joined in values)
                absent = {name: np.full(count, NONE) for name in numbers if name not in present}
                yield dict(zip(present, columns, strict=True)) | absent, texts or ""

    def _row_ranges(self, table: str) -> Iterator[tuple[int, int]]:
        following = f"select min(rowid) from {table} where rowid > ?"
        last = NONE
        while (first := self._connection.execute(following, [last]).fetchone()[0]) is not None:
            if first <= last:
                raise sqlite3.DatabaseError(f"the rows of {table} are out of order")
            last = first + _ROWS_PER_BATCH - 1
            yield first, last

    def _answers(self, query: str, ranges: Iterator[tuple[int, int]]) -> Iterator[Any]:
        """The query's row for each range, in order. SQLite runs without the interpreter's lock."""

        def answer(rows: tuple[int, int]) -> Any:
            with closing(self._connect()) as connection:
                return connection.execute(query, rows).fetchone()

        thread_count = min(usable_cores(), _MOST_THREADS)
        ahead: deque[Future[Any]] = deque()
        with ThreadPoolExecutor(thread_count) as threads:
            for rows in ranges:
                ahead.append(threads.submit(answer, rows))
                if len(ahead) > thread_count:
                    yield ahead.popleft().result()
            yield from (future.result() for future in ahead)

    def whole(self, table: str, numbers: Mapping[str, str], where: str = "1") -> dict[str, Ints]:
        """All batches as one."""
        batches = [batch for batch, _ in self.batches(table, numbers, where)]
        return {
            name: np.concatenate([np.zeros(0, np.int64), *(batch[name] for batch in batches)])
            for name in numbers
        }


def _whole_numbers(table: str, joined: str, count: int) -> Ints:
    if not joined.encode().translate(None, b"0123456789,-"):
        values = np.fromstring(joined, np.int64, sep=",")
        if len(values) == count:
            return values
    raise sqlite3.DatabaseError(f"{table} has other values where whole numbers belong")


def is_plain_file(source: Source) -> bool:
    """Whether SQLite can open it where it is: it is local and not compressed."""
    if storage.is_remote(source.path) or not os.path.isfile(source.path):
        return False
    with storage.open_file(source.path) as file:
        return file.read(len(MAGIC)) == MAGIC


@contextmanager
def open_database(source: Source, converted: str | None = None) -> Iterator[Database]:
    """Open the source, or the file that it was ``converted`` to. Damage raises ``InputError``.

    A source that is not a plain file is first copied to a temporary one.
    """
    with ExitStack() as stack:
        path = Path(converted or source.path)
        if not converted and not is_plain_file(source):
            path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "copy.sqlite")
            with source.open() as content, path.open("wb") as copy:
                shutil.copyfileobj(content, copy)
        size, stated = path.stat().st_size, _stated_size(path)
        if size < stated:
            raise source.error(
                f"this SQLite database is cut short, at {size:,} of {stated:,} bytes. "
                "Copy or export it again."
            )
        try:
            with closing(_connect(path)) as connection:
                yield Database(connection, partial(_connect, path))
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise source.error(
                f"this SQLite database is damaged, or not laid out as expected ({error}). "
                "Copy or export it again."
            ) from error


def _connect(path: Path) -> sqlite3.Connection:
    # Immutable: SQLite then takes no lock, and makes no journal beside the file.
    connection = sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro&immutable=1", uri=True)
    connection.text_factory = lambda data: data.decode(errors="replace")
    return connection


def _stated_size(path: Path) -> int:
    with path.open("rb") as file:
        head = file.read(_HEADER_SIZE)
    page_size = int.from_bytes(head[16:18], "big")
    pages = int.from_bytes(head[28:32], "big")
    return max(pages * (1 << 16 if page_size == 1 else page_size), _HEADER_SIZE)
