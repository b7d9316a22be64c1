"""From paths to a linked trace."""

import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import PurePath

from opclock.link.pipeline import link
from opclock.model.errors import InputError
from opclock.model.recording import Recording
from opclock.model.trace import Trace
from opclock.readers.reader import Role
from opclock.readers.registry import find_reader, read_source
from opclock.readers.source import ReadOptions, Source
from opclock.schemas import MANIFEST_NAME
from opclock.store.captures import is_manifest, read_capture
from opclock.store.discovery import find_runs

_DEFAULTS = ReadOptions()


def load_paths(
    paths: Sequence[str], run: str | None = None, options: ReadOptions = _DEFAULTS
) -> Trace:
    """Load files and folders as one run. ``run`` picks among the runs of a folder."""
    folders = [path for path in paths if os.path.isdir(path)]
    named = [path for path in paths if path not in folders]
    found = [file for folder in folders for file in _files_of(folder, run, alone=len(paths) == 1)]
    return load_files([*named, *found], options, required=named)


def _files_of(folder: str, run: str | None, *, alone: bool) -> list[str]:
    runs = find_runs(folder)
    chosen = [it for it in runs if run in (None, it.name)] or (runs if not alone else [])
    if len(chosen) == 1:
        return [file.path for file in chosen[0].files]
    names = "".join(f"\n  {it.name}" for it in runs)
    if runs and run is None:
        raise InputError(
            folder, f"it holds {len(runs)} runs. Pick one with --run (in Python, run=):{names}"
        )
    if runs:
        raise InputError(folder, f"it holds no run named {run!r}. Its runs are:{names}")
    files = (entry.path for entry in os.scandir(folder) if entry.is_file())
    if graphs := [] if alone else [path for path in files if _is_graph(path)]:
        return graphs
    raise InputError(folder, "no profile was found in this folder or below it")


def load_files(
    paths: Sequence[str], options: ReadOptions = _DEFAULTS, required: Collection[str] = ()
) -> Trace:
    """One damaged capture or graph costs only itself, unless it is ``required``."""
    recordings: list[Recording] = []
    failures: list[InputError] = []
    graphs_seen: set[bytes] = set()
    for path in {os.path.realpath(it): it for it in paths}.values():
        source = Source(path)
        try:
            if is_manifest(source):
                recordings += read_capture(source, options, graphs_seen)
            else:
                recordings += read_source(source, options)
        except InputError as error:
            is_capture = "plugins" in PurePath(path).parts or source.name == MANIFEST_NAME
            if path in required or not (is_capture or _is_graph(path)):
                raise
            failures.append(error)
    has_times = any(len(it.events) or it.reported for it in recordings)
    if failures and not has_times:
        raise failures[0]
    if not has_times and not any(it.graphs for it in recordings):
        reasons = [it.message for recording in recordings for it in recording.diagnostics]
        raise InputError(paths[0], " ".join(["the capture holds no events.", *reasons[:1]]))
    _number_hosts(recordings)
    trace = link(recordings)
    for failure in failures:
        trace.diagnostics.add("unreadable_file", f"{failure}. The run is shown without it.")
    trace.diagnostics.add(
        "no_timings", "Only a graph was given. Add the profile of its run.", not has_times
    )
    return trace


def _is_graph(path: str) -> bool:
    try:
        reader = find_reader(Source(path))
    except InputError:
        return False
    return reader is not None and reader.role == Role.GRAPH


def _number_hosts(recordings: list[Recording]) -> None:
    """Machines profiled together are the ranks of a job, even where no file says so."""
    unranked = [it for it in recordings if it.rank is None and it.host]
    by_folder: dict[str, set[str]] = defaultdict(set)
    for recording in unranked:
        by_folder[os.path.dirname(recording.path)].add(recording.host)
    if any(len(hosts) > 1 for hosts in by_folder.values()):
        hosts = sorted({it.host for it in unranked}, key=lambda host: (len(host), host))
        for recording in unranked:
            recording.rank = hosts.index(recording.host)
