"""One value in one file: a header, the pickled value, then its arrays as they lie in memory."""

import math
import mmap
import os
import struct
import time
import zlib
from typing import Any, BinaryIO

import msgspec
import numpy as np

from opclock.store.packing import Array, pack, unpack

_HEADER = struct.Struct("<8sQIIq")
"""The magic, the metadata's length and checksum, the arrays' checksum, and the file's mtime."""
_MAGIC = b"opclock\0"
_ALIGNMENT = 64
_SUMMED_AT_ONCE = 1 << 16
_MAPPED_FROM_BYTES = 1 << 22
"""Every mapping holds a file descriptor, so small files are read."""


class Entry:
    """A value that is ready to be written."""

    def __init__(self, value: object) -> None:
        pickled, arrays = pack(value)
        # A column that is one value repeated stays so.
        stored = [values[:1] if values.strides == (0,) else values for values in arrays]
        shapes = [(a.dtype.str, a.shape, b.shape) for a, b in zip(arrays, stored, strict=True)]
        self._metadata = msgspec.msgpack.encode((pickled, shapes))
        self._arrays = stored
        self.size = len(self._metadata) + sum(values.nbytes for values in stored)

    def write(self, path: str) -> None:
        """Write the file, and set its mtime to the one that its header states.

        Any later write changes the mtime, so while the two agree the arrays need no checksum.
        """
        mtime_s = int(time.time()) // 2 * 2 - 2  # Some file systems keep even seconds only.
        checksum = 0
        with open(path, "xb") as file:
            file.write(bytes(_HEADER.size) + self._metadata)
            for values in self._arrays:
                data = _bytes_of(np.ascontiguousarray(values))
                file.write(bytes(-file.tell() % _ALIGNMENT))
                file.write(data.data)
                checksum = _checksum(data, checksum)
            is_mapped = file.tell() >= _MAPPED_FROM_BYTES
            file.seek(0)
            metadata = len(self._metadata), zlib.crc32(self._metadata)
            file.write(_HEADER.pack(_MAGIC, *metadata, checksum, mtime_s))
            if is_mapped:
                # A power cut must not leave holes in a file that is trusted.
                file.flush()
                os.fsync(file.fileno())
        os.utime(path, (time.time(), mtime_s))


def read_entry(path: str, *, mapped: bool) -> Any:
    """Raises if the file is damaged. Mapped arrays cost nothing until they are used."""
    with open(path, "rb") as file:
        status = os.fstat(file.fileno())
        magic, length, metadata_sum, arrays_sum, mtime_s = _HEADER.unpack(file.read(_HEADER.size))
        metadata = file.read(min(length, status.st_size))
        if magic != _MAGIC or zlib.crc32(metadata) != metadata_sum:
            raise ValueError("the metadata is damaged")
        pickled, shapes = msgspec.msgpack.decode(metadata)
        mapping = None
        if mapped and status.st_size >= _MAPPED_FROM_BYTES:
            mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        is_trusted = mapping is not None and status.st_mtime_ns == mtime_s * 10**9
        arrays, checksum = [], 0
        for dtype, shape, stored in shapes:
            data = _next_bytes(file, mapping, np.dtype(dtype).itemsize * math.prod(stored))
            checksum = arrays_sum if is_trusted else _checksum(data, checksum)
            values = data.view(dtype).reshape(stored)
            arrays.append(values if shape == stored else np.broadcast_to(values, shape))
        if checksum != arrays_sum or file.tell() != status.st_size:
            raise ValueError("the arrays are damaged")
    return unpack(pickled, arrays)


def _next_bytes(file: BinaryIO, mapping: mmap.mmap | None, size: int) -> Array:
    start = file.seek(-file.tell() % _ALIGNMENT, os.SEEK_CUR)
    if mapping is None:
        return np.fromfile(file, np.uint8, size)
    file.seek(size, os.SEEK_CUR)
    return np.frombuffer(mapping, np.uint8, size, start)


def _bytes_of(values: Array) -> Array:
    return values.reshape(-1).view(np.uint8)


def _checksum(data: Array, before: int) -> int:
    """A CRC of the sums of blocks, which is several times faster than one of the bytes."""
    whole = len(data) - len(data) % _SUMMED_AT_ONCE
    sums = data[:whole].view(np.uint64).reshape(-1, _SUMMED_AT_ONCE // 8).sum(axis=1)
    return zlib.crc32(data[whole:].data, zlib.crc32(sums.data, before))
