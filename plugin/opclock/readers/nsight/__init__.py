"""NVIDIA Nsight Systems: its SQLite export, and its own reports by way of ``nsys export``."""

import os
import shlex
import shutil
import subprocess
import tempfile
from contextlib import suppress

from opclock.io import storage
from opclock.io.source import ReadOptions, Source
from opclock.model.errors import InputError
from opclock.model.recording import Recording
from opclock.readers.reader import Grouping, Reader
from opclock.readers.unreadable import damage_of

_REPORT = ".nsys-rep"
_EXPORT = ".sqlite"
_OWN_TABLES = ("ENUM_NSYS_EVENT_TYPE", "TARGET_INFO_SESSION_START_TIME", "NVTX_EVENTS", "StringIds")


def _is_export(source: Source) -> bool:
    if not source.head.startswith(b"SQLite format 3\0"):
        return False
    if any(table.encode() in source.head for table in _OWN_TABLES):
        return True
    from opclock.decode.sqlite_tables import is_plain_file, open_database

    # In a large file, the list of tables can lie past the head.
    with suppress(InputError, OSError):
        if is_plain_file(source):
            with open_database(source) as database:
                return not database.tables.isdisjoint(_OWN_TABLES)
    return _is_named(source, _EXPORT)


def _is_named(source: Source, suffix: str) -> bool:
    return source.name.lower().removesuffix(".gz").endswith(suffix)


def _read_export(source: Source, options: ReadOptions) -> list[Recording]:
    return _read(source, "nsight-sqlite")


def _read(source: Source, format: str, export: str | None = None) -> list[Recording]:
    from opclock.decode.sqlite_tables import open_database
    from opclock.readers.nsight.session import read_session

    with open_database(source, export) as database:
        return read_session(source, format, database)


def _is_report(source: Source) -> bool:
    """The format is closed, so its name is all that is known of it."""
    return _is_named(source, _REPORT) and not damage_of(source)


def _read_report(source: Source, options: ReadOptions) -> list[Recording]:
    """The export holds the process's environment, so only the run that is read from it is kept."""
    if not (nsys := shutil.which("nsys")):
        raise source.error(
            "only NVIDIA's nsys can read this report, and it is not on PATH. Where it is, run "
            f"'nsys export --type sqlite {shlex.quote(source.name)}', and open the .sqlite file."
        )
    with tempfile.TemporaryDirectory() as folder:
        report, export = os.path.abspath(source.path), os.path.join(folder, f"export{_EXPORT}")
        if storage.is_remote(source.path) or not source.name.endswith(_REPORT):
            report = os.path.join(folder, f"copy{_REPORT}")
            with source.open() as content, open(report, "wb") as copy:
                shutil.copyfileobj(content, copy)
        done = subprocess.run(
            [nsys, "export", "--type", "sqlite", "--output", export, report],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode or not os.path.isfile(export):
            said = " ".join((done.stderr or done.stdout).split())[-300:]
            raise source.error(f"'nsys export' failed with the code {done.returncode}: {said}")
        return _read(source, "nsight-report", export)


READERS = (
    Reader(
        "nsight-sqlite",
        _is_export,
        _read_export,
        grouping=Grouping(
            lossy_copies=lambda name: [name.removesuffix(".gz").removesuffix(_EXPORT) + _REPORT]
        ),
    ),
    Reader("nsight-report", _is_report, _read_report),
)
