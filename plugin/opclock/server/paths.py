"""The runs in the files and folders that a command line names."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath

from opclock.io import storage
from opclock.model.errors import InputError
from opclock.server.runs import Listing, RunIndex, printable_name
from opclock.store.catalog import RunEntry, RunFile
from opclock.store.discovery import runs_among
from opclock.store.loading import files_of_recording, is_folder, names_recording


class PathIndex(RunIndex):
    """An index of the runs in the given files, folders and recordings of folders.

    Files are grouped into the runs that they would make if they were alone in their folder.
    """

    def __init__(self, paths: Sequence[str], together: bool | None = None) -> None:
        """``together``: True makes one run of it all, and False a run of each file."""
        spelled = {storage.absolute(path): path for path in paths}
        folders = [path for path in spelled if is_folder(path)]
        others = {path: given for path, given in spelled.items() if path not in folders}
        self.recordings = [path for path in others if names_recording(path)]
        self.files = {path: given for path, given in others.items() if path not in self.recordings}
        """Maps each file's absolute path to the spelling that it was given in."""
        self._together = together
        places = [*folders, *dict.fromkeys(map(os.path.dirname, others))]
        self._labels = _labels(places)
        super().__init__([(self._labels[folder], folder) for folder in folders])

    def _list(self) -> Listing:
        listing = super()._list()
        runs = [
            RunEntry(name.removesuffix("/."), run.files, run.alias.removesuffix("/."))
            for name, run in listing.runs.items()
        ]
        for path in self.recordings:
            try:
                held = tuple(map(_stamped, files_of_recording(path)))
            except InputError as error:
                listing.problems.append(printable_name(str(error)))
                continue
            folder, name = os.path.split(path)
            if all(run.files != held for run in runs):
                runs.append(RunEntry(f"{self._labels[folder]}/{name}", held))
        by_folder: dict[str, list[RunFile]] = defaultdict(list)
        for path in self.files:
            by_folder[os.path.dirname(path)].append(_stamped(path))
        for folder, files in by_folder.items():
            prefix = f"{self._labels[folder]}/" if len(self._labels) > 1 else ""
            found = runs_among(files, separate=self._together is False)
            runs += (RunEntry(prefix + _name(run, folder), run.files) for run in found)
        used = {file for run in runs for file in run.files}
        # What makes no run of its own, such as a graph, serves them all.
        spare = tuple(file for files in by_folder.values() for file in files if file not in used)
        if self._together and len(runs) > 1:
            files = list(dict.fromkeys(file for run in runs for file in run.files))
            runs = [RunEntry(f"{runs[0].name} and {len(runs) - 1} more", tuple(files))]
        if spare and not runs:
            runs = [RunEntry(os.path.basename(spare[0].path), ())]
        listing.runs = {}
        for run in runs:
            name = printable_name(run.name)
            while name in listing.runs:
                name += "'"
            listing.runs[name] = RunEntry(name, run.files + spare, run.alias)
        return listing


def _stamped(path: str) -> RunFile:
    return RunFile(path, *storage.stamp_of(path) or (0, 0))


def _name(run: RunEntry, folder: str) -> str:
    if len(run.files) == 1:
        return os.path.basename(run.files[0].path)
    return os.path.basename(folder) if run.name == "." else run.name


def _labels(folders: list[str]) -> dict[str, str]:
    """Label each folder with as few of its last path components as tell them all apart."""
    parts = {folder: PurePath(folder).parts for folder in folders}
    for depth in range(1, max(map(len, parts.values())) + 1):
        labels = {folder: "/".join(names[-depth:]) for folder, names in parts.items()}
        if len(set(labels.values())) == len(labels):
            break
    return labels
