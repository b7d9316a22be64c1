"""Profiles from the vendors' own tools."""

from opclock.readers.reader import Reader

READERS: tuple[Reader, ...] = ()
