"""Files and folders, on this machine or at a URL such as ``s3://bucket/logs``.

Whatever fails here raises OSError.
"""

import io
import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from opclock.io import remote
from opclock.io.stamp import Stamp

_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]+://")
_MISSING = Stamp(0, 0, 0)


class Folder(NamedTuple):
    parts: tuple[str, ...]
    """The folder's path relative to the root that was searched."""
    files: dict[str, Stamp]
    """The stamp of each file, by name."""


def is_remote(path: str) -> bool:
    return bool(_URL.match(path))


def join(folder: str, *names: str) -> str:
    if is_remote(folder):
        return "/".join((folder.removesuffix("/"), *names))
    return os.path.join(folder, *names)


def absolute(path: str) -> str:
    return path if is_remote(path) else os.path.abspath(os.path.expanduser(path))


def real(path: str) -> str:
    """Resolve symbolic links, to tell whether two paths are one file."""
    return path if is_remote(path) else os.path.realpath(path)


def is_folder(path: str) -> bool:
    return remote.is_folder(path) if is_remote(path) else os.path.isdir(path)


def open_file(path: str) -> io.BufferedReader:
    return remote.open_file(path) if is_remote(path) else open(path, "rb")


def file_names(folder: str) -> list[str]:
    if is_remote(folder):
        return sorted(remote.file_names(folder))
    with os.scandir(folder or ".") as entries:
        return sorted(entry.name for entry in entries if entry.is_file())


def stamp_of(path: str) -> Stamp | None:
    """Return a file's stamp, or None where changes cannot be detected, as with a pipe.

    What is read from a file without a stamp is not cached.
    """
    try:
        if is_remote(path):
            stamp = remote.stamp_of(path)
            return stamp if stamp.modified_ns or stamp.version else None
        status = os.stat(path)
    except FileNotFoundError:
        return _MISSING
    except (OSError, ValueError):
        return None
    return _stamp(status) if stat.S_ISREG(status.st_mode) else None


def walk(root: str, is_skipped: Callable[[str], object]) -> Iterator[Folder]:
    """Yield the folder and those below it, except any with a skipped name and their contents."""
    if is_remote(root):
        found = remote.files_below(root).items()
        yield from (
            Folder(*parts_and_files)
            for parts_and_files in found
            if not any(map(is_skipped, parts_and_files[0]))
        )
        return
    waiting: list[tuple[str, ...]] = [()]
    visited = set()
    while waiting:
        parts = waiting.pop()
        folder, files = os.path.join(root, *parts), {}
        try:
            status = os.stat(folder)
            # Some file systems have no inode numbers.
            identity = (status.st_dev, status.st_ino) if status.st_ino else real(folder)
            if identity in visited:
                continue
            visited.add(identity)
            with os.scandir(folder) as entries:
                listed = sorted(entries, key=lambda entry: entry.name)
        except OSError:
            continue
        for entry in listed:
            with suppress(OSError):
                if entry.is_dir() and not is_skipped(entry.name):
                    waiting.append((*parts, entry.name))
                elif entry.is_file():
                    files[entry.name] = _stamp(entry.stat())
        yield Folder(parts, files)


def _stamp(status: os.stat_result) -> Stamp:
    return Stamp(status.st_size, status.st_mtime_ns, status.st_ctime_ns)
