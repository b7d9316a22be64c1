"""Tells apart the recordings in one run's folder, such as those before and after a fix."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timezone
from functools import lru_cache
from typing import NamedTuple

from opclock.io import storage
from opclock.io.source import Source
from opclock.model.errors import InputError
from opclock.model.trace import Trace
from opclock.schemas import MANIFEST_NAME
from opclock.store.captures import parse_manifest
from opclock.store.catalog import RunEntry, RunFile


class _Origin(NamedTuple):
    created_unix_ns: int
    writer_id: str
    rank: int
    world_size: int
    steps: tuple[int, ...]
    """Those that the manifest lists, as it does for files that were added by hand."""


class SeparateRecording(NamedTuple):
    name: str
    created_unix_ns: int
    files: list[RunFile]


def separate_recordings(files: Iterable[RunFile]) -> list[SeparateRecording]:
    """Oldest first; empty unless there are several. A recording has one writer for each rank."""
    by_writer: dict[object, list[tuple[_Origin, RunFile]]] = defaultdict(list)
    manifests = [file for file in files if file.path.endswith(MANIFEST_NAME)]
    for file in manifests if len(manifests) > 1 else ():
        if origin := _origin(file):
            by_writer[origin.writer_id].append((origin, file))
    found: list[SeparateRecording] = []
    steps_by_rank: dict[int, set[int]] = {}
    world_size = None
    for captures in sorted(by_writer.values(), key=_first_origin):
        origin = _first_origin(captures)
        steps = {step for own, _ in captures for step in own.steps}
        earlier = steps_by_rank.get(origin.rank)
        # A program may open a writer anew for each step that it adds.
        goes_on = earlier is None or (earlier and steps and min(steps) > max(earlier))
        if not goes_on or origin.world_size != world_size:
            found.append(
                SeparateRecording(f"recording-{len(found) + 1}", origin.created_unix_ns, [])
            )
            steps_by_rank, world_size = {}, origin.world_size
        steps_by_rank[origin.rank] = steps
        found[-1].files.extend(file for _, file in captures)
    return found if len(found) > 1 else []


def recordings_as_runs(run: RunEntry) -> list[RunEntry]:
    prefix = "" if run.name == "." else f"{run.name}/"
    return [
        RunEntry(prefix + recording.name, tuple(sorted(recording.files, key=lambda f: f.path)))
        for recording in separate_recordings(run.files)
    ]


def recordings_among(paths: Iterable[str]) -> list[SeparateRecording]:
    stamps = {path: storage.stamp_of(path) for path in paths if path.endswith(MANIFEST_NAME)}
    return separate_recordings(RunFile(path, *stamp) for path, stamp in stamps.items() if stamp)


def note_blend(trace: Trace, paths: list[str]) -> None:
    """Say so, if the files that ``trace`` was read from hold several recordings."""
    if recordings := recordings_among(paths):
        trace.diagnostics.add("several_recordings", _describe_blend(recordings))


def _describe_blend(recordings: list[SeparateRecording]) -> str:
    def named(recording: SeparateRecording) -> str:
        time = datetime.fromtimestamp(recording.created_unix_ns // 10**9, timezone.utc)
        return f"{recording.name} ({time:%Y-%m-%d %H:%M:%S} UTC)"

    first, before, last = recordings[0], recordings[-2], recordings[-1]
    return (
        f"The folder holds {len(recordings)} separate recordings, from {named(first)} to "
        f"{named(last)}, and these figures mix them. Read one as FOLDER/{last.name}, or compare "
        f"two: opclock compare FOLDER/{before.name} FOLDER/{last.name}. The dashboard lists each."
    )


def _first_origin(captures: list[tuple[_Origin, RunFile]]) -> _Origin:
    return min(origin for origin, _ in captures)


@lru_cache(maxsize=1 << 14)
def _origin(file: RunFile) -> _Origin | None:
    """None for a benchmark's result, and for a damaged manifest, which loading reports."""
    try:
        manifest = parse_manifest(Source(file.path))
    except InputError:
        return None
    if all(listed.name.endswith("benchmark.json") for listed in manifest.files):
        return None
    return _Origin(
        manifest.created_unix_ns,
        manifest.writer_id,
        manifest.rank,
        max(manifest.world_size, 1),
        tuple(listed.step for listed in manifest.files if listed.HasField("step")),
    )
