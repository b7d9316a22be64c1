"""Decodes a run's files, each at most once, and links them."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath

from opclock.io.source import ReadOptions, Source
from opclock.link.pipeline import link
from opclock.model.errors import InputError
from opclock.model.recording import Recording
from opclock.model.trace import Trace
from opclock.readers.reader import Role
from opclock.readers.registry import find_reader, read_source
from opclock.schemas import MANIFEST_NAME
from opclock.store.cache import Cache, key_of
from opclock.store.captures import is_manifest, read_capture
from opclock.store.grouping import without_numbers
from opclock.store.inputs import Inputs, watching


@dataclass
class Decoded:
    """One file, or one capture."""

    path: str
    inputs: Inputs
    recordings: list[Recording] = field(default_factory=list)
    graphs_seen: set[bytes] = field(default_factory=set)
    """Digests of the graphs in the run's captures, up to and including this one."""
    error: InputError | None = None
    was_cached: bool = False

    @property
    def problems(self) -> list[str]:
        """The messages about what could not be read.

        Their cause, such as a missing package, may go away while the file stays the same.
        """
        notes = (note for recording in self.recordings for note in recording.diagnostics)
        lost = [note.message for note in notes if note.code == "unreadable_file"]
        return [str(self.error)] if self.error else lost


def decode_files(
    paths: Sequence[str], options: ReadOptions, cache: Cache, *, keep: bool = True
) -> Iterator[Decoded]:
    graphs_seen: set[bytes] = set()
    for path in paths:
        # A capture leaves out the graphs that earlier ones held.
        key = key_of("file", path, options, sorted(graphs_seen))
        # Not mapped: linking uses the columns up, and a job may have thousands of files.
        decoded: Decoded | None = cache.get(key, mapped=False)
        if decoded and decoded.inputs.unchanged():
            decoded.was_cached = True
        else:
            decoded = _decode(path, options, graphs_seen)
            if keep and not decoded.problems and cache.wants(decoded.inputs):
                cache.put(key, decoded)
        graphs_seen |= decoded.graphs_seen
        yield decoded


def _decode(path: str, options: ReadOptions, graphs_seen: set[bytes]) -> Decoded:
    with watching() as inputs:
        decoded, source = Decoded(path, inputs), Source(path)
        try:
            if is_manifest(source):
                decoded.graphs_seen = set(graphs_seen)
                decoded.recordings = read_capture(source, options, decoded.graphs_seen)
            else:
                decoded.recordings = read_source(source, options)
        except InputError as error:
            return Decoded(path, inputs, error=error)
    return decoded


def link_files(files: Sequence[Decoded]) -> Trace:
    """Link decoded files into one trace. A damaged capture, graph or rank loses only itself."""
    recordings = [recording for file in files for recording in file.recordings]
    _number_hosts(recordings)
    for file in files:
        if file.error and not (_is_of_job(file.path, recordings) or _is_dispensable(file.path)):
            raise file.error
    failures = [file.error for file in files if file.error]
    has_times = any(len(recording.events) or recording.reported for recording in recordings)
    if failures and not has_times:
        raise failures[0]
    if not has_times and not any(recording.graphs for recording in recordings):
        reasons = [note.message for recording in recordings for note in recording.diagnostics]
        raise InputError(files[0].path, " ".join(["the capture holds no events.", *reasons[:1]]))
    trace = link(recordings)
    for failure in failures:
        cause = str(failure).removesuffix(".")
        trace.diagnostics.add("unreadable_file", f"{cause}. The run is shown without it.")
    trace.diagnostics.add(
        "no_timings", "Only a graph was given. Add the profile of its run.", not has_times
    )
    return trace


def _is_of_job(path: str, recordings: list[Recording]) -> bool:
    """Whether the recordings are of a job's ranks, or one is of a worker with a name like this."""
    name = without_numbers(os.path.basename(path))
    return len({recording.rank or 0 for recording in recordings}) > 1 or any(
        (recording.world_size or 0) > 1
        or (
            (recording.rank is not None or recording.host)
            and without_numbers(os.path.basename(recording.path)) == name
        )
        for recording in recordings
    )


def _is_dispensable(path: str) -> bool:
    parts = PurePath(path).parts
    return "plugins" in parts[-5:] or parts[-1] == MANIFEST_NAME or is_graph(path)


def is_graph(path: str) -> bool:
    try:
        reader = find_reader(Source(path))
    except InputError:
        return False
    return reader is not None and reader.role == Role.GRAPH


def _number_hosts(recordings: list[Recording]) -> None:
    """Give each host a rank.

    Machines profiled together are the ranks of a job, even where no file says so.
    """
    unranked = [recording for recording in recordings if recording.rank is None and recording.host]
    by_folder: dict[str, set[str]] = defaultdict(set)
    for recording in unranked:
        by_folder[os.path.dirname(recording.path)].add(recording.host)
    if any(len(hosts) > 1 for hosts in by_folder.values()):
        hosts = sorted(
            {recording.host for recording in unranked}, key=lambda host: (len(host), host)
        )
        for recording in unranked:
            recording.rank = hosts.index(recording.host)
