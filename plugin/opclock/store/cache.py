"""The cache's folder. Nothing that goes wrong here is an error: the work is just done again.

Files appear whole, by renaming, and never change, so processes need no locks to share them.
"""

import hashlib
import logging
import os
import re
import shutil
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import opclock
from opclock.io.environment import size_setting
from opclock.store.entry import Entry, read_entry
from opclock.store.inputs import Inputs

R = TypeVar("R")

_log = logging.getLogger(__name__)

_DEFAULT_BYTES = 20 * 10**9
_OUR_FILE = re.compile(r"[0-9a-f]{40}\.opclock(?:\.[0-9a-f]+)?(?:\.(partial|mark))?")
"""The folder is the user's choice, and may hold other things."""
_ABANDONED_S = {"partial": 3600, "mark": 7 * 86400}
_DISK_LEFT_FREE = 256 << 20
_TRIMS_PER_FILL = 50
_WORTH_KEEPING_BYTES = 1 << 15
_WORTH_KEEPING_S = 0.01
_WORTH_MAPPING_BYTES = 32 << 20

_room: Counter[tuple[str, int]] = Counter()
"""For each cache, how much this process may write before it must measure the folder again."""


def _code_version() -> bytes:
    """Of the sources' content, so an edit changes it and two machines with one release agree."""
    digest = hashlib.sha256(opclock.__version__.encode())
    for folder, inner, names in os.walk(os.path.dirname(opclock.__file__)):
        inner[:] = sorted(set(inner) - {"__pycache__", "bench", "capture", "cli", "server"})
        for name in sorted(names):
            if name.endswith((".py", ".binpb")):
                with suppress(OSError):
                    digest.update(Path(folder, name).read_bytes())
    return digest.digest()


# Taken now: by the first use, the files may no longer be the code that is running.
_CODE_VERSION = _code_version()


def key_of(*parts: object) -> str:
    """The parts must have a ``repr`` that states their whole value."""
    return hashlib.sha256(_CODE_VERSION + ascii(parts).encode()).hexdigest()[:40]


@dataclass(frozen=True)
class Cache:
    folder: str
    limit_bytes: int
    """0 turns it off."""
    keeps_all: bool = False
    """Also keep what is so quickly made again that it is not usually worth a file."""

    @classmethod
    def of_user(cls) -> "Cache":
        folder = os.environ.get("OPCLOCK_CACHE")
        if not folder:
            import platformdirs

            folder = platformdirs.user_cache_dir("opclock", appauthor=False)
        size = size_setting("OPCLOCK_CACHE_SIZE")
        limit = _DEFAULT_BYTES if size is None else size
        return cls(os.path.abspath(os.path.expanduser(folder)), limit)

    def wants(self, inputs: Inputs) -> bool:
        """Whether to keep what was read from these."""
        is_large = inputs.size >= _WORTH_KEEPING_BYTES
        return all(inputs.files.values()) and (is_large or self.keeps_all)

    def holds(self, key: str) -> bool:
        return os.path.isfile(self._path(key))

    def size_of(self, key: str) -> int:
        """0 if it is not there."""
        with suppress(OSError):
            return os.path.getsize(self._path(key))
        return 0

    def get(self, key: str, *, mapped: bool = True) -> Any:
        """None if it is not there, or is damaged."""
        if not self.limit_bytes:
            return None
        path = self._path(key)
        try:
            stored_key, value = read_entry(path, mapped=mapped)
        except FileNotFoundError:
            return None
        except Exception as error:
            _log.debug("%s cannot be used: %r", path, error)
            return None
        with suppress(OSError):
            os.utime(path, ns=(time.time_ns(), os.stat(path).st_mtime_ns))
        return value if stored_key == key else None

    def put(self, key: str, value: object) -> bool:
        """Returns whether it was kept."""
        if not self.limit_bytes:
            return False
        partial = f"{self._path(key)}.{os.urandom(8).hex()}.partial"
        try:
            self._make_folder()
            entry = Entry((key, value))
            if not self._make_room(entry.size):
                return False
            entry.write(partial)
            os.replace(partial, self._path(key))
        except (OSError, TypeError, ValueError, OverflowError, RecursionError) as error:
            _log.debug("%s was not written: %r", partial, error)
            return False
        finally:
            _remove(partial)
        return True

    def leave_mark(self, token: str) -> bool:
        """Only a process with this folder and this code will see it. Returns whether it could."""
        with suppress(OSError):
            self._make_folder()
            if self._make_room(0):
                Path(self._mark(token)).touch()
        return self.sees_mark(token)

    def sees_mark(self, token: str) -> bool:
        return os.path.isfile(self._mark(token))

    def remove_mark(self, token: str) -> None:
        _remove(self._mark(token))

    def _mark(self, token: str) -> str:
        return f"{self._path(key_of(token))}.mark"

    def _make_folder(self) -> None:
        # Profiles name a user's files and models. A folder to share is made beforehand.
        os.makedirs(self.folder, 0o700, exist_ok=True)

    def _path(self, key: str) -> str:
        return os.path.join(self.folder, f"{key}.opclock")

    def _make_room(self, size: int) -> bool:
        size += 4096
        if size > min(self.limit_bytes, shutil.disk_usage(self.folder).free - _DISK_LEFT_FREE):
            return False
        cache = self.folder, self.limit_bytes
        if size > _room[cache]:
            # Other processes write too, so look again after every little while.
            allowance = max(size, self.limit_bytes // _TRIMS_PER_FILL)
            self._trim(self.limit_bytes - allowance)
            _room[cache] = allowance
        _room[cache] -= size
        return True

    def _trim(self, most_bytes: int) -> None:
        """Remove what has gone unused for longest, and what killed processes left behind."""
        files = []
        with os.scandir(self.folder) as entries:
            for entry in entries:
                with suppress(OSError):
                    if not (name := _OUR_FILE.fullmatch(entry.name)):
                        continue
                    status = entry.stat()
                    if not name[1]:
                        files.append((status.st_atime_ns, status.st_size, entry.path))
                    elif time.time() - status.st_mtime > _ABANDONED_S[name[1]]:
                        _remove(entry.path)
        held = sum(size for _, size, _ in files)
        for _, size, path in sorted(files):
            if held > most_bytes and _remove(path):
                held -= size


def _remove(path: str) -> bool:
    """Whether it is gone. Windows keeps a file that is mapped."""
    try:
        os.remove(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return True


@dataclass(frozen=True)
class TraceResultCache:
    """Where the results of one cached trace are kept."""

    cache: Cache
    trace_key: str

    def get(self, question: str) -> Any:
        return self.cache.get(key_of(self.trace_key, question))

    def put(self, question: str, result: R, cost_s: float) -> R:
        """A large result is read back mapped, so that only the parts in use take memory."""
        key = key_of(self.trace_key, question)
        is_worth_keeping = cost_s >= _WORTH_KEEPING_S or self.cache.keeps_all
        is_kept = is_worth_keeping and self.cache.put(key, result)
        is_large = is_kept and self.cache.size_of(key) >= _WORTH_MAPPING_BYTES
        mapped: R | None = self.cache.get(key) if is_large else None
        return result if mapped is None else mapped
