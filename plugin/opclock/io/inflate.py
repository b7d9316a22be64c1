"""Gzip with zlib-ng. Decompressing keeps all that comes before any damage."""

from collections.abc import Iterator
from contextlib import suppress
from typing import IO, TYPE_CHECKING

# The two have one interface, and the types that zlib-ng ships are wrong.
if TYPE_CHECKING:
    import zlib as zlib_ng
else:
    from zlib_ng import zlib_ng

_BLOCK = 1 << 14
"""Of compressed bytes. It expands to 17 MB at most."""
_WITH_GZIP_HEADER = 31
_LEVEL = 5
"""The default takes a third longer on JSON, to save a hundredth."""


def deflate(content: bytes) -> bytes:
    """Equal content gives equal bytes."""
    member = zlib_ng.compressobj(_LEVEL, wbits=_WITH_GZIP_HEADER)
    return member.compress(content) + member.flush()


def inflate(file: IO[bytes]) -> Iterator[bytes]:
    """Yield the content in blocks. Raises EOFError after the last if the stream is not whole.

    The library's own file class drops the block in which it meets damage or the end of a cut file.
    """
    data = file.read(_BLOCK)
    while data:
        member = zlib_ng.decompressobj(_WITH_GZIP_HEADER)
        while not member.eof:
            if not (data := data or file.read(_BLOCK)):
                raise EOFError
            before = member.copy()
            try:
                content = member.decompress(data)
            except zlib_ng.error:
                with suppress(zlib_ng.error):
                    for index in range(len(data)):
                        yield before.decompress(data[index : index + 1])
                raise EOFError from None
            yield content
            data = member.unused_data
        # Zeros may pad a member, and another may follow.
        while not (data := data.lstrip(b"\0")) and (data := file.read(_BLOCK)):
            pass
