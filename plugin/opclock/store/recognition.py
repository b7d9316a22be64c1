"""Which reader each file of a folder belongs to. A file is opened again only if it has changed."""

import os
import re
from collections.abc import Sequence
from functools import lru_cache

from opclock.decode.json_document import json_head
from opclock.io import storage
from opclock.io.source import HEAD_SIZE, ReadOptions, Source
from opclock.model.errors import InputError
from opclock.readers.reader import Reader, StatedRank
from opclock.readers.registry import find_reader, read_source, reader_by_name
from opclock.readers.unreadable import damage_of, why_unreadable
from opclock.store.cache import Cache, key_of
from opclock.store.catalog import RunFile

_REQUESTS_AT_ONCE = 16
_FILES_WORTH_CACHING = 100
_LIKELY_TRACE = re.compile(r".*\.json\.gz|.*(?:trace|profile|timeline).*\.json", re.IGNORECASE)


def relevant_files(root: str, files: Sequence[RunFile]) -> dict[RunFile, Reader | str]:
    """What ``recognise`` says of each file that is not unrelated.

    The unrelated files are noted in the cache under ``root``, so that later processes skip them.
    """
    cache, key = Cache.of_user(), key_of("unrelated files", storage.absolute(root))
    is_cached = len(files) >= _FILES_WORTH_CACHING
    skipped: set[tuple[str, int, int, int]] = (is_cached and cache.get(key)) or set()
    identities = {
        file: (file.path.removeprefix(root), file.size, file.modified_ns, file.version)
        for file in files
    }
    unknown = [file for file in files if identities[file] not in skipped]
    if storage.is_remote(root):
        from concurrent.futures import ThreadPoolExecutor

        # Each head is a request, which mostly waits.
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
            verdicts = list(pool.map(recognise, unknown))
    else:
        verdicts = list(map(recognise, unknown))
    relevant = {
        file: verdict
        for file, verdict in zip(unknown, verdicts, strict=True)
        if verdict is not None
    }
    unrelated = {identity for file, identity in identities.items() if file not in relevant}
    # A log that grows is always new, and must not cause a write on every search.
    if len(unrelated - skipped) >= _FILES_WORTH_CACHING:
        cache.put(key, unrelated)
    return relevant


def recognise(file: RunFile) -> Reader | str | None:
    """Its reader, else its fault if it seems a broken trace. None if it is unrelated.

    A file that cannot be opened gives a text, perhaps empty, and is tried again the next time.
    """
    try:
        return _recognise(file)
    except InputError as error:
        name = os.path.basename(file.path)
        return reader_by_name(name) or (error.cause if _LIKELY_TRACE.fullmatch(name) else "")


@lru_cache(maxsize=1 << 17)
def _recognise(file: RunFile) -> Reader | str | None:
    source = Source(file.path)
    if reader := find_reader(source) or reader_by_name(source.name):
        return reader
    if not _LIKELY_TRACE.fullmatch(source.name):
        return None
    # Sound JSON of another kind, such as a dataset, is nobody's fault.
    is_sound = not damage_of(source) and (json_head(source) or source.head[:1] in b"[{")
    is_called_trace = source.name.removesuffix(".gz") == "trace.json"
    return why_unreadable(source) if is_called_trace or not is_sound else None


@lru_cache(maxsize=1 << 14)
def is_remnant(file: RunFile) -> bool:
    """Whether the file is empty, or so damaged or short that it holds no event."""
    source = Source(file.path)
    try:
        if find_reader(source) is None:
            text = source.head_text.strip()
            is_cut = len(source.head) < HEAD_SIZE and text[:1] == "{" and text[-1:] != "}"
            return bool(is_cut or damage_of(source) or reader_by_name(source.name))
        if len(source.head) < HEAD_SIZE:
            read_source(source, ReadOptions())
    except InputError:
        return True
    return False


def stated_rank(file: RunFile, reader: Reader) -> StatedRank | None:
    try:
        return _stated_rank(file, reader)
    except InputError:
        return None


@lru_cache(maxsize=1 << 14)
def _stated_rank(file: RunFile, reader: Reader) -> StatedRank | None:
    return reader.grouping.stated_rank(Source(file.path))
