"""One input file, however it was saved."""

import codecs
import io
import json
import os
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from typing import IO, NamedTuple, cast

from opclock.io import limits, storage
from opclock.io.inflate import inflate
from opclock.model.errors import InputError

HEAD_SIZE = 1 << 16
_GZIP_MAGIC = b"\x1f\x8b"
_TABLE_BLOCK = 1 << 20
_USUAL_COMPRESSION = 15


@dataclass(frozen=True)
class ReadOptions:
    clock_hz: float | None = None
    """The device's clock rate. It overrides the one in the file."""


class Watcher(NamedTuple):
    """Is told of all that is read: the cache depends on it, and progress follows it."""

    opening: Callable[[str], None]
    opened: Callable[[str, Callable[[], int]], None]
    """Gets the path, and a function that gives the position in the file to any thread."""
    listed: Callable[[str, list[str]], None]
    """Gets a folder, and the names of its files."""


WATCHER: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


class Source:
    """Readers get every byte through this class, so gzip and remote storage need no thought."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.cut_short = False
        """Set when reading finds that the file, or its compressed stream, ends early."""
        self._always_expanded = limits.ALWAYS_EXPANDED
        self._is_compressed = False

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    def siblings(self) -> list["Source"]:
        """The other files in its folder."""
        folder = os.path.dirname(self.path)
        names = storage.file_names(folder)
        if watcher := WATCHER.get():
            watcher.listed(folder, names)
        return [Source(storage.join(folder, name)) for name in names if name != self.name]

    def open(self) -> IO[bytes]:
        """The content, decompressed. A damaged gzip stream ends where the damage begins."""
        if watcher := WATCHER.get():
            watcher.opening(self.path)
        try:
            file = storage.open_file(self.path)
            self._is_compressed = file.peek(2)[:2] == _GZIP_MAGIC
        except OSError as error:
            raise InputError(self.path, error.strerror or str(error)) from error
        if watcher:
            watcher.opened(self.path, file.raw.tell)
        if not self._is_compressed:
            return file

        def limit() -> limits.Limit:
            return limits.expanded_size(file.tell(), self._always_expanded)

        content = io.BufferedReader(_TolerantGzip(file, self, limit), HEAD_SIZE)
        # A server or a script may compress a file that was compressed already.
        if content.peek(2)[:2] == _GZIP_MAGIC:
            content = io.BufferedReader(_TolerantGzip(content, self, limit), HEAD_SIZE)
        return cast(IO[bytes], content)

    def estimated_size(self) -> int:
        """Roughly how many bytes the content has, once the file has been opened. 0 if unknown."""
        stamp = storage.stamp_of(self.path)
        return stamp.size * (_USUAL_COMPRESSION if self._is_compressed else 1) if stamp else 0

    @cached_property
    def head(self) -> bytes:
        """The first bytes of the content, to recognise a format by."""
        with self.open() as file:
            return file.read(HEAD_SIZE)

    @cached_property
    def head_text(self) -> str:
        return decode_text(self.head)

    @cached_property
    def head_lowercase(self) -> str:
        """To rule a format out quickly, by a word that the head lacks."""
        return self.head_text.lower()

    def read_bytes(self) -> bytes:
        with self.open() as file:
            if not file.seekable():
                return file.read()
            # With its size known, the content is not copied after it is read.
            size = file.seek(0, os.SEEK_END)
            file.seek(0)
            return file.read(size)

    def read_text(self) -> str:
        return decode_text(self.read_bytes())

    def read_table_text(self) -> str:
        """Like ``read_text``, with tighter limits: each cell and line will become an object."""
        blocks, line_length = [], 0
        self._always_expanded = limits.ALWAYS_EXPANDED_TABLE
        with self.open() as file:
            while block := file.read(_TABLE_BLOCK):
                lengths = list(map(len, (block + b"\0").splitlines()))
                lengths[0] += line_length
                line_length = lengths[-1] = lengths[-1] - 1
                limits.LINE_SIZE.check(self.path, max(lengths))
                blocks.append(block)
        return decode_text(b"".join(blocks))

    def error(self, cause: str) -> InputError:
        return InputError(self.path, cause)


class _TolerantGzip(io.RawIOBase):
    def __init__(self, file: IO[bytes], source: Source, limit: Callable[[], limits.Limit]) -> None:
        self._file = file
        self._limit = limit
        self._blocks = filter(None, inflate(file))
        self._unread = memoryview(b"")
        self._source = source
        self._expanded = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        try:
            unread = self._unread or memoryview(next(self._blocks, b""))
        except EOFError:
            self._source.cut_short = True
            return 0
        data, self._unread = unread[: len(buffer)], unread[len(buffer) :]
        before, self._expanded = self._expanded, self._expanded + len(data)
        if not before or before // HEAD_SIZE != self._expanded // HEAD_SIZE:
            self._limit().check(self._source.path, self._expanded)
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._file.close()
        super().close()


def decode_text(data: bytes) -> str:
    """Decode as the file was saved, with every line ending made a newline."""
    encoding = json.detect_encoding(data)
    try:
        text = codecs.getincrementaldecoder(encoding)().decode(data)
    except UnicodeDecodeError:
        # What is not UTF-8 and has no mark was most likely saved by a Windows program.
        text = data.decode("cp1252" if encoding == "utf-8" else encoding, "replace")
    # Looking for one character is many times faster than for two.
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
