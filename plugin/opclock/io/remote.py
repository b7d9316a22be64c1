"""S3, GCS and the like, through fsspec, which takes its credentials from the environment."""

import io
import os
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from typing import Any

from opclock.io.stamp import Stamp

_TIMES = ("LastModified", "mtime", "last_modified", "created")
_VERSIONS = ("ETag", "etag", "generation")
_FIRST_REQUEST, _LARGEST_REQUEST = 1 << 16, 1 << 25


@contextmanager
def file_system(url: str) -> Iterator[Any]:
    """Yield the URL's fsspec file system, and raise its client's own errors as OSError."""
    try:
        protocol, _, rest = url.partition("://")
        yield _connect(f"{protocol}://{rest.partition('/')[0]}", os.getpid())
    except FileNotFoundError as error:
        raise FileNotFoundError("No such file or directory") from error
    except OSError:
        raise
    except Exception as error:
        raise OSError(str(error) or type(error).__name__) from error


@cache
def _connect(root: str, process: int) -> Any:
    """Make one client per store and process.

    fsspec would make a client for each thread, and a forked process cannot use its parent's.
    """
    from fsspec.core import url_to_fs

    # As TensorBoard's own tabs do, so that all read the same store.
    if root.startswith("s3://") and "://" in (endpoint := os.environ.get("S3_ENDPOINT", "")):
        return url_to_fs(root, endpoint_url=endpoint)[0]
    return url_to_fs(root)[0]


@contextmanager
def _afresh(url: str) -> Iterator[Any]:
    with file_system(url) as store:
        store.invalidate_cache()
        yield store


def is_folder(url: str) -> bool:
    try:
        with _afresh(url) as store:
            return bool(store.info(url)["type"] == "directory")
    except FileNotFoundError:
        return False


def stamp_of(url: str) -> Stamp:
    with _afresh(url) as store:
        return _stamp(store.info(url))


def file_names(url: str) -> list[str]:
    with _afresh(url) as store:
        files = (entry for entry in store.ls(url, detail=True) if entry["type"] == "file")
        return [name for entry in files if (name := entry["name"].rpartition("/")[2])]


def files_below(url: str) -> dict[tuple[str, ...], dict[str, Stamp]]:
    """Stamp every file below a URL, by folder and name.

    An object store lists all depths in one request.
    """
    from fsspec.core import strip_protocol

    folders: dict[tuple[str, ...], dict[str, Stamp]] = defaultdict(dict)
    with _afresh(url) as store:
        root = strip_protocol(url).rstrip("/") + "/"
        for path, info in sorted(store.find(url, detail=True).items()):
            *parts, name = path.removeprefix(root).split("/")
            if name and path.startswith(root):
                folders[tuple(parts)][name] = _stamp(info)
    return folders


def _stamp(info: dict[str, Any]) -> Stamp:
    time = next(filter(None, map(info.get, _TIMES)), 0)
    seconds = time.timestamp() if isinstance(time, datetime) else time
    version = str(next(filter(None, map(info.get, _VERSIONS)), ""))
    modified_ns = int(seconds * 1e9) if isinstance(seconds, int | float) else 0
    return Stamp(info.get("size") or 0, modified_ns, zlib.crc32(version.encode()))


def open_file(url: str) -> io.BufferedReader:
    with _afresh(url) as store:
        return io.BufferedReader(_ReadAhead(url, store.open(url, "rb", cache_type="none")))


class _ReadAhead(io.RawIOBase):
    """A read-ahead file. Requests grow, so that reading its head is cheap and all of it fast."""

    def __init__(self, url: str, file: Any) -> None:
        self._url = url
        self._file = file
        self._fetched = memoryview(b"")
        self._position = 0
        self._request = _FIRST_REQUEST

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_CUR:
            offset, whence = self._position + offset, os.SEEK_SET
        self._position, self._fetched = int(self._file.seek(offset, whence)), memoryview(b"")
        return self._position

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        if not self._fetched:
            with file_system(self._url):
                self._fetched = memoryview(self._file.read(self._request))
            self._request = min(4 * self._request, _LARGEST_REQUEST)
        size = min(len(buffer), len(self._fetched))
        buffer[:size], self._fetched = self._fetched[:size], self._fetched[size:]
        self._position += size
        return size

    def close(self) -> None:
        self._file.close()
        super().close()
