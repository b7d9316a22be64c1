"""What a cached value was read from, to tell whether it still holds."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from opclock.io.source import WATCHER, Watcher
from opclock.io.stamp import Stamp
from opclock.io.storage import file_names, is_remote, stamp_of
from opclock.store.progress import current_progress


def canonical(path: str) -> str:
    """The path with its folder resolved, so that every command spells it alike.

    The file's own name stays, since readers go by it.
    """
    if is_remote(path):
        return path
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)


def respeller(paths: Iterable[str]) -> Callable[[str], str]:
    """Make a function that rewrites the canonical paths in a text as the user spelled them."""
    given = {}
    for path in paths:
        name = len(os.path.basename(path))
        given[canonical(path)[: -name or None]] = path[: -name or None]
    if all(ours == theirs for ours, theirs in given.items()):
        return str
    folders = "|".join(map(re.escape, sorted(given, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![^\s(])(?:{folders})")
    return lambda text: pattern.sub(lambda found: given[found[0]], text)


@dataclass
class Inputs:
    """Every file that was opened, and every folder in which a reader looked for more."""

    files: dict[str, Stamp | None] = field(default_factory=dict)
    folders: dict[str, str] = field(default_factory=dict)
    """For each folder, a digest of the names of its files."""

    @property
    def size(self) -> int:
        return sum(stamp.size for stamp in self.files.values() if stamp)

    def unchanged(self) -> bool:
        if not all(stamp and stamp == stamp_of(path) for path, stamp in self.files.items()):
            return False
        try:
            return all(
                digest == _digest(file_names(folder)) for folder, digest in self.folders.items()
            )
        except OSError:
            return False

    def update(self, later: "Inputs") -> None:
        """Add later inputs. Known ones keep their first state, so a change in between is found."""
        self.files.update({k: v for k, v in later.files.items() if k not in self.files})
        self.folders.update({k: v for k, v in later.folders.items() if k not in self.folders})


@contextmanager
def watching() -> Iterator[Inputs]:
    """Note all that is read through ``Source`` in this thread."""
    inputs, progress = Inputs(), current_progress()

    def opening(path: str) -> None:
        if path not in inputs.files:
            inputs.files[path] = stamp_of(path)

    def opened(path: str, position: Callable[[], int]) -> None:
        if stamp := inputs.files[path]:
            progress.follow(position, stamp.size)

    def listed(folder: str, names: list[str]) -> None:
        inputs.folders.setdefault(folder, _digest(names))

    token = WATCHER.set(Watcher(opening, opened, listed))
    try:
        yield inputs
    finally:
        WATCHER.reset(token)


def _digest(names: list[str]) -> str:
    return hashlib.sha256(ascii(names).encode()).hexdigest()
