"""Finds the runs under a folder, without reading more than the head of any file."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from pathlib import PurePath
from typing import NamedTuple

from opclock.io import storage
from opclock.io.source import Source
from opclock.model.errors import InputError
from opclock.readers.neuron.formats import COMPANIONS, SYSTEM_TRACES
from opclock.readers.neuron.profile_folder import node_of
from opclock.readers.reader import Reader, Role
from opclock.readers.registry import find_reader, is_named_as_profile
from opclock.schemas import MANIFEST_NAME
from opclock.store.captures import is_manifest
from opclock.store.catalog import RunEntry, RunFile

_REQUESTS_AT_ONCE = 16
_PLUGINS = ("opclock", "profile")
_CAPTURED_TOGETHER = ("ntrace", "system_profile", "trace")
"""Neuron's system trace, its export, and the framework's trace that is saved with them."""
# Tenstorrent's profiler writes into `.logs`.
_SKIPPED_FOLDERS = re.compile(r"\.(?!logs$).*|node_modules|__pycache__|site-packages")
# The dot in `lr0.01` or `Qwen1.5` begins no suffix, but one before a time stamp does.
_STEM = re.compile(r"(?:[^.]|(?<=\d)\.(?=\d{1,8}(?!\d)))*")
_NAMED_BY_PROCESS = re.compile(r".+_\d+\.\d+\.pt\.trace\.json(\.gz)?")
_WORLD_SIZE = re.compile(r'"world_size"\s*:\s*(\d{1,9})')
# What tells apart the files of one run: `rank3`, `step_10`, the time in `w.16231.pt.trace.json`.
_COUNTER = re.compile(
    r"(rank|step|worker|iter(?:ation)?|epoch)[-_ ]?\d+|\d+(?=\.pt\.trace\.json)", re.IGNORECASE
)


class _Found(NamedTuple):
    file: RunFile
    role: Role
    is_logged: bool
    """An event file or a plugin's file. All such files of a TensorBoard run are one run."""


def find_runs(folder: str) -> list[RunEntry]:
    """The runs at any depth, by name. Calling it again looks only at files that have changed."""
    by_folder: dict[tuple[str, ...], list[_Found]] = defaultdict(list)
    for parts, files in _walk(folder):
        plugins = [
            index
            for index in range(len(parts) - 1)
            if parts[index] == "plugins" and parts[index + 1] in _PLUGINS
        ]
        manifests = [it for it in files if os.path.basename(it.path) == MANIFEST_NAME]
        is_capture = bool(plugins) and parts[plugins[-1] + 1] == "opclock"
        if is_capture or any(_is_manifest(it) for it in manifests):
            # A capture's folder with no manifest is still being written, or was cut off.
            found = [_Found(it, Role.PROFILE, True) for it in manifests]
        else:
            in_plugin = bool(plugins) or PurePath(folder, *parts).parent.name == "profile"
            found = [
                _Found(it, role, in_plugin or "tfevents" in os.path.basename(it.path))
                for it in files
                if (role := _role(it)) and not _is_second_rendering(it, files)
            ]
        by_folder[parts[: plugins[-1]] if plugins else _run_folder(folder, parts)] += found
    _lend_graphs(by_folder)
    runs = [run for parts, found in by_folder.items() for run in _runs_of(parts, found)]
    return sorted(runs, key=lambda run: run.name)


def runs_among(files: Iterable[RunFile], *, separate: bool = False) -> list[RunEntry]:
    """The runs that these files of one folder make. ``separate``: each but a graph is one."""
    found = [_Found(it, role, False) for it in files if (role := _role(it))]
    if not separate:
        return _runs_of((), found)
    return [
        RunEntry(os.path.basename(it.file.path), (it.file,))
        for it in found
        if it.role != Role.GRAPH
    ]


def _run_folder(root: str, parts: tuple[str, ...]) -> tuple[str, ...]:
    """Searching from inside a run's ``plugins`` folder still finds one run."""
    inside = PurePath(storage.absolute(root), *parts[:1]).parts[-3:]
    is_inside = any(inside[at : at + 2] == ("plugins", it) for it in _PLUGINS for at in (0, 1))
    return () if is_inside else parts


def _walk(root: str) -> list[tuple[tuple[str, ...], list[RunFile]]]:
    try:
        folders = list(storage.walk(root, _SKIPPED_FOLDERS.fullmatch))
    except OSError as error:
        raise InputError(root, str(error)) from error
    found = []
    for parts, files in folders:
        folder = storage.join(root, *parts)
        shown = ((name, it) for name, it in files.items() if not name.startswith("."))
        found.append(
            (parts, [RunFile(storage.join(folder, name), *stamp) for name, stamp in shown])
        )
    if storage.is_remote(root):
        _look_ahead([file for parts, files in found if "opclock" not in parts for file in files])
    return found


def _look_ahead(files: list[RunFile]) -> None:
    """Each head is a request, which mostly waits."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        pool.map(_role, files)


def _reader(file: RunFile) -> Reader | None:
    """A failure to open it may pass, so it is not remembered."""
    try:
        return _recognise(file)
    except InputError:
        return None


@lru_cache(maxsize=1 << 17)
def _recognise(file: RunFile) -> Reader | None:
    return find_reader(Source(file.path))


def _role(file: RunFile) -> Role | None:
    if (reader := _reader(file)) is None:
        return Role.PROFILE if is_named_as_profile(os.path.basename(file.path)) else None
    return reader.role


@lru_cache(maxsize=1 << 14)
def _is_manifest(file: RunFile) -> bool:
    try:
        return is_manifest(Source(file.path))
    except InputError:
        return False


def _is_second_rendering(file: RunFile, beside: list[RunFile]) -> bool:
    """TensorFlow and JAX write a lossy ``trace.json.gz`` beside each XPlane."""
    return file.path.endswith(("trace.json.gz", "trace.json")) and any(
        it.path.endswith(".xplane.pb")
        and (_stem(it) == _stem(file) or _stem(file) == "perfetto_trace")
        for it in beside
    )


def _stem(file: RunFile) -> str:
    return _stem_of(os.path.basename(file.path))


def _stem_of(name: str) -> str:
    return str(_STEM.findall(name)[0])


def _job(file: RunFile) -> str:
    """PyTorch names a trace after its host and process, so only its content shows a job's ranks."""
    if not _NAMED_BY_PROCESS.fullmatch(os.path.basename(file.path)) or not _reader(file):
        return ""
    try:
        ranks = _world_size(file)
    except InputError:
        return ""
    return f"{ranks} ranks" if ranks > 1 else ""


@lru_cache(maxsize=1 << 14)
def _world_size(file: RunFile) -> int:
    found = _WORLD_SIZE.search(Source(file.path).head_text)
    return int(found[1]) if found else 1


def _lend_graphs(by_folder: dict[tuple[str, ...], list[_Found]]) -> None:
    """A folder with only graphs, such as a SavedModel, serves the runs above and beside it."""
    lent: dict[tuple[str, ...], list[_Found]] = defaultdict(list)
    for parts, found in by_folder.items():
        if parts and all(it.role == Role.GRAPH and not it.is_logged for it in found):
            lent[parts[:-1]] += (it for it in found if _reader(it.file) not in COMPANIONS)
    for parts, found in by_folder.items():
        if all(it.is_logged for it in found):
            continue
        roles = {it.role for it in found if _reader(it.file) not in COMPANIONS}
        if roles and Role.GRAPH not in roles:
            found += lent.get(parts) or lent.get(parts[:-1], [])


def _split(stem: str, members: list[_Found]) -> dict[str, list[_Found]]:
    """`trace.before.json` and `trace.after.json` share a stem, but are two runs."""
    if len(members) < 2 or not stem or _job(members[0].file):
        return {stem: members}
    parts: dict[str, list[_Found]] = defaultdict(list)
    for it in members:
        name = os.path.splitext(os.path.basename(it.file.path).removesuffix(".gz"))[0]
        words = _COUNTER.sub("", name).split(".")[1:]
        parts[".".join([stem, *filter(str.isalpha, words)])].append(it)
    formats = {(reader := _reader(it.file)) and reader.format for it in members}
    return parts if len(parts) > 1 and len(formats) == 1 else {stem: members}


def _runs_of(parts: tuple[str, ...], found: list[_Found]) -> list[RunEntry]:
    """Split one folder's files into runs. A graph or a device's file can serve several."""
    leading = [it for it in found if it.role == Role.PROFILE]
    leading = leading or [it for it in found if it.role == Role.DEVICE]
    groups: dict[str, list[_Found]] = defaultdict(list)
    has_system_trace = any(not it.is_logged and _reader(it.file) in SYSTEM_TRACES for it in leading)
    for it in leading:
        name = _COUNTER.sub(lambda counter: counter[1] or "", os.path.basename(it.file.path))
        of_one_model = it.role == Role.DEVICE and node_of(it.file.path)
        captured = has_system_trace and _stem(it.file) in _CAPTURED_TOGETHER
        is_shared = it.is_logged or of_one_model or captured
        groups["" if is_shared else _job(it.file) or _stem_of(name) or name].append(it)
    groups = {name: part for key, it in groups.items() for name, part in _split(key, it).items()}
    stems = {_stem(it.file) for it in leading}
    others = [it for it in found if it not in leading]
    runs = []
    for key, members in groups.items():
        own_stems = {_stem(it.file) for it in members}
        members += [
            it for it in others if _stem(it.file) in own_stems or _stem(it.file) not in stems
        ]
        label = (
            ()
            if len(groups) == 1 or not key
            else (_stem(members[0].file) if len(own_stems) == 1 and key == _stem_of(key) else key,)
        )
        files = tuple(sorted((it.file for it in members), key=lambda file: file.path))
        runs.append(RunEntry("/".join((*parts, *label)) or ".", files))
    return runs
