"""From paths to a linked trace, by way of the cache.

The readers are imported when a file needs one: that takes longer than reopening a run does.
"""

import gc
import os
import re
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from opclock.io import storage
from opclock.io.source import ReadOptions
from opclock.model.diagnostics import Diagnostic, Diagnostics
from opclock.model.errors import InputError
from opclock.model.trace import SourceFile, Trace
from opclock.store.cache import Cache, TraceResultCache, key_of
from opclock.store.inputs import Inputs, canonical, respeller
from opclock.store.listing import cached_search
from opclock.store.progress import current_progress

_DEFAULTS = ReadOptions()

_loads: set[object] = set()
"""The loads that keep the garbage collector paused. The last to end turns it on again."""
_loads_lock = threading.Lock()


@dataclass
class _Linked:
    trace: Trace
    inputs: Inputs
    problems: dict[str, list[str]]
    """The error messages of each file that could not be read whole."""


def load_paths(
    paths: Sequence[str], run: str | None = None, options: ReadOptions = _DEFAULTS
) -> Trace:
    """Load files and folders as one run. ``run`` picks among the runs of a folder."""
    folders = [path for path in paths if is_folder(path)]
    recordings = [path for path in paths if path not in folders and names_recording(path)]
    named = [path for path in paths if path not in folders and path not in recordings]
    found = [file for folder in folders for file in _files_of(folder, run, alone=len(paths) == 1)]
    found += (file for path in recordings for file in files_of_recording(path))
    return load_files([*named, *found], options, required=named)


def is_folder(path: str) -> bool:
    try:
        return storage.is_folder(path)
    except OSError as error:
        raise InputError(path, str(error)) from error


def names_recording(path: str) -> bool:
    """Whether the path, like ``FOLDER/recording-2``, picks a folder's recording and is no file."""
    return bool(re.fullmatch(r"recording-\d+", os.path.basename(path))) and not os.path.exists(path)


def files_of_recording(path: str) -> list[str]:
    folder, name = os.path.split(path)
    return _files_of(folder or ".", name, alone=True)


def _files_of(folder: str, run: str | None, *, alone: bool) -> list[str]:
    runs, faults, _ = cached_search(folder)
    if run is not None and all(entry.name != run for entry in runs):
        from opclock.store.recordings import recordings_as_runs

        recordings = [recording for entry in runs for recording in recordings_as_runs(entry)]
        runs += recordings if alone else []
    chosen = [entry for entry in runs if run in (None, entry.name)] or (runs if not alone else [])
    if len(chosen) == 1:
        return [file.path for file in chosen[0].files]
    names = "".join(f"\n  {entry.name}" for entry in runs)
    if runs and run is None:
        raise InputError(
            folder, f"it holds {len(runs)} runs. Pick one with --run (in Python, run=):{names}"
        )
    if runs:
        raise InputError(folder, f"it holds no run named {run!r}. Its runs are:{names}")
    from opclock.store.decoding import is_graph

    files = (storage.join(folder, name) for name in storage.file_names(folder))
    if graphs := [] if alone else [path for path in files if is_graph(path)]:
        return graphs
    raise InputError(
        folder, "\n  ".join(["no profile was found in this folder or below it", *faults])
    )


def load_files(
    paths: Sequence[str],
    options: ReadOptions = _DEFAULTS,
    required: Collection[str] = (),
    cache: Cache | None = None,
) -> Trace:
    """Load files as one run, from the cache if possible.

    A damaged capture, graph or rank loses only itself, unless it is ``required``.
    """
    cache = cache or Cache.of_user()
    files, needed, respell = files_of_run(paths), set(map(canonical, required)), respeller(paths)
    try:
        with collector_paused():
            trace = _reopen(files, options, needed, cache) or _read(files, options, needed, cache)
    except InputError as error:
        error.args = error.path, error.cause = respell(error.path), respell(error.cause)
        raise
    trace.sources = [SourceFile(respell(source.path), source.format) for source in trace.sources]
    trace.diagnostics = Diagnostics(
        Diagnostic(note.code, note.count, respell(note.message)) for note in trace.diagnostics
    )
    return trace


def files_of_run(paths: Sequence[str]) -> list[str]:
    """Each file once, as the cache spells it."""
    return list({storage.real(path): canonical(path) for path in paths}.values())


def run_key(files: list[str], options: ReadOptions) -> str:
    return key_of("run", files, options)


def is_cached(files: list[str], options: ReadOptions, cache: Cache) -> bool:
    with collector_paused():
        return _reopen(files, options, set(), cache) is not None


def _reopen(
    files: list[str], options: ReadOptions, required: set[str], cache: Cache
) -> Trace | None:
    key = run_key(files, options)
    linked: _Linked | None = cache.get(key)
    if not linked or required & linked.problems.keys() or not linked.inputs.unchanged():
        return None
    for path, problems in linked.problems.items():
        from opclock.store.decoding import decode_files

        if next(decode_files([path], options, cache)).problems != problems:
            return None
    return _with_result_cache(linked, key, cache)


def _read(files: list[str], options: ReadOptions, required: set[str], cache: Cache) -> Trace:
    from opclock.store.decoding import decode_files, link_files
    from opclock.store.recordings import note_blend

    progress = current_progress()
    progress.begin([stamp.size if (stamp := storage.stamp_of(path)) else 0 for path in files])
    decoded, inputs = [], Inputs()
    # One file that was named alone will gain no others, so its trace is enough to keep.
    for file in decode_files(files, options, cache, keep=len(files) > 1 or not required):
        if file.error and file.path in required:
            raise file.error
        decoded.append(file)
        inputs.update(file.inputs)
        progress.finish_file()
    problems = {file.path: file.problems for file in decoded if file.problems}
    progress.stage = "linking"
    linked = _Linked(link_files(decoded), inputs, problems)
    note_blend(linked.trace, files)
    progress.stage = "caching"
    key = run_key(files, options)
    is_kept = cache.wants(inputs) and cache.put(key, linked)
    return _with_result_cache(linked, key, cache) if is_kept else linked.trace


def _with_result_cache(linked: _Linked, key: str, cache: Cache) -> Trace:
    trace_key = key_of(key, linked.inputs, linked.problems)
    linked.trace.results.cache = TraceResultCache(cache, trace_key)
    return linked.trace


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pause the garbage collector during a load.

    A large graph is millions of objects that all stay, and each collection would visit them.
    """
    load = object()
    with _loads_lock:
        if _loads or gc.isenabled():
            _loads.add(load)
            gc.disable()
    try:
        yield
    finally:
        with _loads_lock:
            if _loads == {load}:
                gc.enable()
            _loads.discard(load)
