"""What tells that a file has changed."""

from typing import NamedTuple


class Stamp(NamedTuple):
    size: int
    modified_ns: int
    version: int
    """Changes with the content, also when a copy keeps the old time."""
