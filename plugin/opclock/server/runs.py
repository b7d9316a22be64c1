"""The runs under the log directories, by name."""

import os
import threading
import time
from collections.abc import Sequence

from msgspec import Struct

from opclock.io import storage
from opclock.model.errors import InputError
from opclock.store.catalog import RunEntry
from opclock.store.discovery import find_runs

_FRESH_S, _LONGEST_REST_S = 2.0, 30.0
_REST_FACTOR = 4
"""A slow search, as of a large bucket, is repeated less often."""


class Listing(Struct):
    runs: dict[str, RunEntry]
    problems: list[str]
    """Why a folder could not be searched."""


class RunIndex:
    def __init__(self, folders: Sequence[tuple[str, str]]) -> None:
        self._folders = [(name, storage.absolute(folder)) for name, folder in folders]
        self._lock = threading.Lock()
        self._listing = Listing({}, [])
        self._fresh_until = 0.0

    @property
    def folders(self) -> list[str]:
        return [folder for _, folder in self._folders]

    def listing(self) -> Listing:
        """Search again, unless that was done a moment ago."""
        with self._lock:
            if time.monotonic() >= self._fresh_until:
                self._search()
            return self._listing

    def find(self, name: str) -> RunEntry | None:
        """Search only for a name that is new, so that queries do not wait for the disk."""
        if name not in self._listing.runs:
            with self._lock:
                if name not in self._listing.runs:
                    self._search()
        return self._listing.runs.get(name)

    def _search(self) -> None:
        began = time.monotonic()
        self._listing = self._list()
        now = time.monotonic()
        self._fresh_until = now + max(_FRESH_S, min(_REST_FACTOR * (now - began), _LONGEST_REST_S))

    def _list(self) -> Listing:
        listing = Listing({}, [])
        for prefix, folder in self._folders:
            try:
                found = find_runs(folder)
            except (InputError, OSError) as error:
                listing.problems.append(str(error))
                continue
            if not found and not storage.is_remote(folder) and not os.path.isdir(folder):
                state = "is not a folder" if os.path.exists(folder) else "does not exist yet"
                listing.problems.append(printable_name(f"{folder} {state}."))
            for entry in found:
                name = printable_name(f"{prefix}/{entry.name}" if prefix else entry.name)
                if name in listing.runs:
                    name = printable_name(f"{name} ({folder})")
                listing.runs[name] = RunEntry(name, entry.files)
        return listing


def printable_name(name: str) -> str:
    """A file's name need not be valid Unicode, but JSON and URLs must be."""
    return name.encode(errors="backslashreplace").decode()
