"""A moving window on a file's text, whatever its encoding."""

import codecs
import copy
import json
import re
from dataclasses import dataclass
from typing import IO

from opclock.io.limits import VALUE_SIZE
from opclock.io.source import Source

CHUNK_SIZE = 1 << 18
_NO_BLANKS = str.maketrans("", "", " \t\r\n\0")
_UNDECODED = re.compile("[\udc80-\udcff]")


@dataclass
class _Chunk:
    """Decoded text, linked to the chunk after it if a fork has read that far."""

    text: str = ""
    bad_bytes: int = 0
    is_end: bool = False
    found_cut: bool = False
    next: "_Chunk | None" = None


class TextWindow:
    """``text[at:]`` has been read from the file but not yet used."""

    def __init__(self, file: IO[bytes], source: Source) -> None:
        encoding = json.detect_encoding(source.head)
        errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
        self._decoder = codecs.getincrementaldecoder(encoding)(errors)
        self._file = file
        self._source = source
        self._last = _Chunk()
        self._is_fork = False
        self.chunk_size = CHUNK_SIZE
        self.text = ""
        self.at = 0
        self.bad_bytes = 0

    def fork(self) -> "TextWindow":
        """A window that can read ahead of this one, and leaves it and the source as they are."""
        fork = copy.copy(self)
        fork._is_fork = True
        return fork

    def read_more(self) -> bool:
        """Drop what was used and at least double the rest. False at the end of the file."""
        size = max(self.chunk_size, len(self.text) - self.at)
        if size > self.chunk_size:
            VALUE_SIZE.check(self._source.path, size)
            size = min(size, VALUE_SIZE.value + 1 - size)
        more: list[str] = []
        while len(more) * self.chunk_size < size and not self._last.is_end:
            chunk = self._advance()
            self.bad_bytes += chunk.bad_bytes
            if not chunk.is_end:
                more.append(chunk.text)
        if more:
            self.text, self.at = "".join([self.text[self.at :], *more]), 0
        return bool(more)

    def _advance(self) -> _Chunk:
        passed = self._last
        self._last = passed.next = passed.next or self._read_chunk()
        if not self._is_fork:
            self._source.cut_short |= self._last.found_cut
            # A fork that is left behind ends here, and does not keep the rest of the file alive.
            passed.is_end, passed.next = True, None
        return self._last

    def _read_chunk(self) -> _Chunk:
        was_cut = self._source.cut_short
        data = self._file.read(self.chunk_size)
        chunk = _Chunk(self._decoder.decode(data), 0, not data, self._source.cut_short)
        # A cut in a compressed stream counts once the main window gets there.
        self._source.cut_short = was_cut
        if not chunk.text.isascii():
            chunk.text, chunk.bad_bytes = _UNDECODED.subn(_as_windows_character, chunk.text)
        return chunk

    def look_ahead(self, size: int) -> None:
        """Have this many unused characters, or all that are left."""
        while len(self.text) - self.at < size and self.read_more():
            pass

    def skip(self, pattern: re.Pattern[str]) -> str:
        """Move past a run of characters, however long, and return its first few but blanks."""
        skipped = ""
        while True:
            if found := pattern.match(self.text, self.at):
                skipped, self.at = (skipped + found[0].translate(_NO_BLANKS))[:256], found.end()
            if self.at < len(self.text) or not self.read_more():
                return skipped

    def skip_to(self, pattern: re.Pattern[str]) -> bool:
        """Move to the end of the next short match, or else to the end of the file."""
        while not (found := pattern.search(self.text, self.at)):
            self.at = max(self.at, len(self.text) - 256)
            if not self.read_more():
                self.at = len(self.text)
                return False
        self.at = found.end()
        return True

    def peek(self) -> str:
        return self.text[self.at : self.at + 1]


def _as_windows_character(found: re.Match[str]) -> str:
    return bytes([ord(found[0]) & 0xFF]).decode("cp1252", "replace")
