"""A run, as found on disk and before it is read."""

from typing import NamedTuple

from msgspec import Struct


class RunFile(Struct, frozen=True):
    path: str
    size: int
    modified_ns: int
    version: int = 0


class RunEntry(Struct, frozen=True):
    """Two entries are equal only if none of their files has changed."""

    name: str
    """As TensorBoard names it; for a loose profile, its path under the searched folder."""
    files: tuple[RunFile, ...]
    alias: str = ""
    """The name that it has when its folder holds only it, or else when it holds several runs."""


class Search(NamedTuple):
    runs: list[RunEntry]
    faults: list[str]
    """A message for each file that seems to be a broken trace, and is in no run."""
    is_sound: bool
    """Every file could be opened, and none seems to be a broken trace."""
