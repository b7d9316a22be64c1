"""Standard output and error that outlive a closed pipe or a full disk.

The command runs to its end, so that it still writes its files and gives its own exit code.
"""

import errno
import io
import os
import sys
from typing import Any, TextIO, cast

_READER_LEFT = (errno.EPIPE, errno.EINVAL) if sys.platform == "win32" else (errno.EPIPE,)


class _GuardedOutput(io.RawIOBase):
    """Discards what is written from the first failure on."""

    def __init__(self, stream: io.TextIOWrapper) -> None:
        self.name = stream.name
        self.failure: OSError | None = None
        self._raw: Any = getattr(stream.buffer, "raw", stream.buffer)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return int(self._raw.fileno())

    def isatty(self) -> bool:
        return bool(self._raw.isatty())

    def write(self, data: Any) -> int:
        if self.failure is None:
            try:
                return cast(int, self._raw.write(data))
            except OSError as error:
                self.failure = error
        return len(data)


def guard_streams() -> None:
    """Streams that a host program has redirected are left as they are."""
    if sys.stdout is sys.__stdout__:
        sys.stdout = _guarded(sys.stdout)
    if sys.stderr is sys.__stderr__:
        sys.stderr = _guarded(sys.stderr)


def output_failure() -> OSError | None:
    """Flush standard output, and say why it is incomplete. A reader that left is no failure."""
    sys.stdout.flush()
    raw = getattr(getattr(sys.stdout, "buffer", None), "raw", None)
    failure = raw.failure if isinstance(raw, _GuardedOutput) else None
    return None if failure is None or failure.errno in _READER_LEFT else failure


def _guarded(stream: TextIO | None) -> TextIO:
    if not isinstance(stream, io.TextIOWrapper):
        # The process was started with this stream closed.
        return open(os.devnull, "w", encoding="utf-8", errors="replace")
    stream.flush()
    return io.TextIOWrapper(
        io.BufferedWriter(_GuardedOutput(stream)),
        stream.encoding,
        # A name or a unit that the terminal's encoding lacks must not end the command.
        "backslashreplace",
        line_buffering=stream.line_buffering or stream.write_through,
    )
