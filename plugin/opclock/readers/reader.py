"""What a format's module provides."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from opclock.io.source import ReadOptions, Source
from opclock.model.recording import Recording


class Role(Enum):
    """What a file means for finding runs."""

    PROFILE = auto()
    """It holds timings, and makes a run."""
    DEVICE = auto()
    """A device's side of a run. It joins the profile beside it, or else makes a run of its own."""
    GRAPH = auto()
    """It only describes the profiles beside it."""


@dataclass(frozen=True)
class Reader:
    format: str
    """As shown in ``sources``, such as ``tf-xplane``."""
    sniff: Callable[[Source], bool]
    """Recognises the format from ``Source.head``. It must be cheap, and never raise."""
    read: Callable[[Source, ReadOptions], list[Recording]]
    """Decodes the file, or raises ``InputError``."""
    role: Role = Role.PROFILE
    names: tuple[str, ...] = ()
    """Patterns of its usual file names. Such a file is reported, not skipped, if it is damaged."""
