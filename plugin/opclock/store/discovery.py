"""Finds the runs under a folder, without reading more than the head of any file."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import PurePath

from opclock.io import storage
from opclock.io.source import Source
from opclock.model.errors import InputError
from opclock.readers.reader import Reader, Role
from opclock.schemas import MANIFEST_NAME
from opclock.store.captures import is_manifest
from opclock.store.catalog import RunEntry, RunFile, Search
from opclock.store.grouping import FoundFile, runs_in_folder
from opclock.store.listing import list_folders
from opclock.store.recognition import recognise, relevant_files

_PLUGINS = ("opclock", "profile")
_MOST_FAULTS_LISTED = 5

_Parts = tuple[str, ...]
"""A folder's path below the one that is searched."""


def find_runs(folder: str) -> list[RunEntry]:
    return search(folder).runs


def search(folder: str) -> Search:
    """The runs at any depth, by name. Calling it again looks only at files that have changed."""
    return search_among(folder, list_folders(folder))


def search_among(folder: str, folders: list[storage.Folder]) -> Search:
    listed = _files_by_folder(folder, folders)
    captures = {parts for parts, files in listed.items() if _is_capture(parts, files)}
    loose = [file for parts, files in listed.items() if parts not in captures for file in files]
    relevant = relevant_files(folder, loose)
    by_folder: dict[_Parts, list[FoundFile]] = defaultdict(list)
    unknown: dict[_Parts, list[RunFile]] = {}
    broken: dict[RunFile, str] = {}
    for parts, files in listed.items():
        plugins_at = _plugins_index(parts)
        if parts in captures:
            # A capture's folder with no manifest is still being written, or was cut off.
            found = [FoundFile(file, None, True) for file in _manifests(files)]
        else:
            in_plugin = plugins_at is not None or PurePath(folder, *parts).parent.name == "profile"
            verdicts = _without_lossy_copies({f: relevant[f] for f in files if f in relevant})
            found = [
                FoundFile(file, reader, in_plugin or "tfevents" in _name(file))
                for file, reader in verdicts.items()
                if isinstance(reader, Reader)
            ]
            broken |= {file: fault for file, fault in verdicts.items() if isinstance(fault, str)}
            unknown[parts] = [file for file in files if file not in relevant or file in broken]
        by_folder[_run_folder(folder, parts) if plugins_at is None else parts[:plugins_at]] += found
    _lend_graphs(by_folder)
    runs = [
        run
        for parts, found in by_folder.items()
        for run in runs_in_folder(parts, found, unknown.get(parts, ()))
    ]
    used = {file for run in runs for file in run.files}
    faults = [
        f"{file.path}: {fault}" for file, fault in broken.items() if fault and file not in used
    ]
    if (unlisted := len(faults) - _MOST_FAULTS_LISTED) > 1:
        faults[_MOST_FAULTS_LISTED:] = [f"{unlisted:,} more files in {folder} cannot be read."]
    is_sound = all(isinstance(reader, Reader) and reader.format for reader in relevant.values())
    return Search(sorted(runs, key=lambda run: run.name), faults, is_sound)


def runs_among(files: Iterable[RunFile], *, separate: bool = False) -> list[RunEntry]:
    """The runs that these files of one folder make. ``separate``: each but a graph is one."""
    found = [
        FoundFile(file, reader, False)
        for file in files
        if isinstance(reader := recognise(file), Reader)
    ]
    if not separate:
        return runs_in_folder((), found)
    return [RunEntry(file.name, (file.file,)) for file in found if file.role != Role.GRAPH]


def _files_by_folder(root: str, folders: list[storage.Folder]) -> dict[_Parts, list[RunFile]]:
    listed = {}
    for parts, stamps in folders:
        prefix = storage.join(root, *parts, "")
        listed[parts] = [
            RunFile(prefix + name, *stamp) for name, stamp in stamps.items() if name[:1] != "."
        ]
    return listed


def _plugins_index(parts: _Parts) -> int | None:
    """Where the last ``plugins/opclock`` or ``plugins/profile`` of the path begins."""
    starts = reversed(range(len(parts) - 1))
    return next((at for at in starts if parts[at] == "plugins" and parts[at + 1] in _PLUGINS), None)


def _run_folder(root: str, parts: _Parts) -> _Parts:
    """Searching from inside a run's ``plugins`` folder still finds one run."""
    inside = PurePath(storage.absolute(root), *parts[:1]).parts[-3:]
    return parts if _plugins_index(inside) is None else ()


def _name(file: RunFile) -> str:
    return os.path.basename(file.path)


def _manifests(files: list[RunFile]) -> list[RunFile]:
    return [
        file for file in files if file.path.endswith(MANIFEST_NAME) and _name(file) == MANIFEST_NAME
    ]


def _is_capture(parts: _Parts, files: list[RunFile]) -> bool:
    at = _plugins_index(parts)
    is_ours = at is not None and parts[at + 1] == "opclock"
    return is_ours or any(map(_is_manifest, _manifests(files)))


@lru_cache(maxsize=1 << 14)
def _is_manifest(file: RunFile) -> bool:
    try:
        return is_manifest(Source(file.path))
    except InputError:
        return False


def _without_lossy_copies(files: Mapping[RunFile, Reader | str]) -> dict[RunFile, Reader | str]:
    copies = {
        name
        for file, reader in files.items()
        if isinstance(reader, Reader)
        for name in reader.grouping.lossy_copies(_name(file))
    }
    return {file: reader for file, reader in files.items() if _name(file) not in copies}


def _lend_graphs(by_folder: dict[_Parts, list[FoundFile]]) -> None:
    """A folder with only graphs, such as a SavedModel, serves the runs above and beside it."""
    lent: dict[_Parts, list[FoundFile]] = defaultdict(list)
    for parts, found in by_folder.items():
        if parts and all(file.role == Role.GRAPH and not file.is_logged for file in found):
            lent[parts[:-1]] += (file for file in found if file.rules.serves_other_folders)
    for parts, found in by_folder.items():
        if all(file.is_logged for file in found):
            continue
        roles = {file.role for file in found if file.rules.serves_other_folders}
        if roles and Role.GRAPH not in roles:
            found += lent.get(parts) or lent.get(parts[:-1], [])
