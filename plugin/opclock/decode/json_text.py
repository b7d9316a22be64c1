"""A moving window on a file's text, whatever its encoding."""

import codecs
import json
import re
from typing import IO

from opclock.io.limits import VALUE_SIZE
from opclock.io.source import Source

CHUNK_SIZE = 1 << 18
_NO_BLANKS = str.maketrans("", "", " \t\r\n\0")
_UNDECODED = re.compile("[\udc80-\udcff]")


class TextWindow:
    """``text[at:]`` has been read from the file but not yet used."""

    def __init__(self, file: IO[bytes], source: Source) -> None:
        encoding = json.detect_encoding(source.head)
        errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
        self._decoder = codecs.getincrementaldecoder(encoding)(errors)
        self._file = file
        self._path = source.path
        self._has_ended = False
        self.text = ""
        self.at = 0
        self.bad_bytes = 0

    def read_more(self) -> bool:
        """Drop what was used and at least double the rest. False at the end of the file."""
        size = max(CHUNK_SIZE, len(self.text) - self.at)
        if size > CHUNK_SIZE:
            VALUE_SIZE.check(self._path, size)
            size = max(CHUNK_SIZE, min(size, VALUE_SIZE.value + 1 - size))
        if self._has_ended or not (data := self._file.read(size)):
            self._has_ended = True
            return False
        more = self._decoder.decode(data)
        if not more.isascii():
            more, count = _UNDECODED.subn(_as_windows_character, more)
            self.bad_bytes += count
        self.text, self.at = self.text[self.at :] + more, 0
        return True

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
