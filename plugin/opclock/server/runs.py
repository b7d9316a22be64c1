"""The runs under the log directories, by name."""

import os
import threading
import time
from collections.abc import Sequence

from msgspec import Struct

from opclock.io import storage
from opclock.model.errors import InputError
from opclock.store.catalog import RunEntry
from opclock.store.discovery import search
from opclock.store.recordings import recordings_as_runs

_FRESH_S, _LONGEST_REST_S = 2.0, 30.0
_REST_FACTOR = 4
"""A slow search, as of a large bucket, is repeated less often."""


class Listing(Struct):
    runs: dict[str, RunEntry]
    problems: list[str]
    """Why a folder could not be searched, or a file that seems a trace cannot be read."""
    aliases: dict[str, str] = {}
    """From the names that runs may have had in older links to those that they have now."""

    def find(self, name: str) -> RunEntry | None:
        return self.runs.get(self.aliases.get(name, name))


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
        if self._listing.find(name) is None:
            with self._lock:
                if self._listing.find(name) is None:
                    self._search()
        return self._listing.find(name)

    def _search(self) -> None:
        began = time.monotonic()
        self._listing = _with_stable_names(self._list(), self._listing)
        now = time.monotonic()
        self._fresh_until = now + max(_FRESH_S, min(_REST_FACTOR * (now - began), _LONGEST_REST_S))

    def _list(self) -> Listing:
        listing = Listing({}, [])
        for prefix, folder in self._folders:
            try:
                found, faults, _ = search(folder)
            except (InputError, OSError) as error:
                listing.problems.append(str(error))
                continue
            listing.problems += map(printable_name, faults)
            if not found and not storage.is_remote(folder) and not os.path.isdir(folder):
                state = "is not a folder" if os.path.exists(folder) else "does not exist yet"
                listing.problems.append(printable_name(f"{folder} {state}."))
            for entry in (each for run in found for each in (run, *recordings_as_runs(run))):
                name = printable_name(f"{prefix}/{entry.name}" if prefix else entry.name)
                alias = f"{prefix}/{entry.alias}" if prefix and entry.alias else entry.alias
                if name in listing.runs:
                    name = printable_name(f"{name} ({folder})")
                listing.runs[name] = RunEntry(name, entry.files, printable_name(alias))
        return listing


def _with_stable_names(listing: Listing, before: Listing) -> Listing:
    """Keep the name that a run was listed by, though a neighbour has come or gone since."""
    gone = [run for name, run in before.runs.items() if name not in listing.runs and run.files]
    stable = Listing({}, listing.problems)
    for run in listing.runs.values():
        name = run.name
        if gone and name not in before.runs:
            paths = {file.path for file in run.files}
            if same := [old for old in gone if all(file.path in paths for file in old.files)]:
                gone.remove(same[0])
                name, stable.aliases[run.name] = same[0].name, same[0].name
        stable.runs[name] = RunEntry(name, run.files)
    # After a restart, a link to a folder's only run leads to the run that was there first.
    for run in sorted(listing.runs.values(), key=_arrival):
        if run.alias and run.alias not in stable.runs:
            stable.aliases.setdefault(run.alias, stable.aliases.get(run.name, run.name))
    return stable


def _arrival(run: RunEntry) -> int:
    """A copy may keep a file's mtime, but not its ctime, which is a local file's version."""
    return max(
        (file.modified_ns if storage.is_remote(file.path) else file.version for file in run.files),
        default=0,
    )


def printable_name(name: str) -> str:
    """A file's name need not be valid Unicode, but JSON and URLs must be."""
    return name.encode(errors="backslashreplace").decode()
