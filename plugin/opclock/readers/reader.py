"""What a format's module provides."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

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


class StatedRank(NamedTuple):
    rank: int
    world_size: int | None


@dataclass(frozen=True)
class Grouping:
    """How a format's files make up runs, beyond the usual rule that files with one stem do."""

    stated_rank: Callable[[Source], StatedRank | None] = lambda source: None
    """From ``Source.head``. Files of different ranks are one job, whatever their names."""
    is_named_by_process: Callable[[str], bool] = lambda name: False
    """Such a name says nothing of the job, so all files of one world size are one run."""
    counter: re.Pattern[str] | None = None
    """The part of a name that differs among the files of one run."""
    is_part_of_folder: Callable[[str], bool] = lambda name: False
    """All files of a folder with such names are one run."""
    saved_together: tuple[str, ...] = ()
    """Beside a file of this format, the files with these stems are one run."""
    lossy_copies: Callable[[str], Collection[str]] = lambda name: ()
    """The names of files that repeat a part of the named one, and are ignored beside it."""
    serves_other_folders: bool = True
    """Whether a file of the role ``GRAPH`` also describes the runs in neighbouring folders."""
    hidden_folder: str | None = None
    """A folder that the producer writes to, and that is searched despite its leading dot."""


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
    grouping: Grouping = field(default_factory=Grouping)
