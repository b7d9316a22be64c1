"""Printed tables and reports, which have totals but no timestamps."""

from opclock.readers.reader import Reader

READERS: tuple[Reader, ...] = ()
