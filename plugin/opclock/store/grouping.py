"""Splits the files of one folder into runs, by their names and their readers' rules."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from opclock.readers.reader import Grouping, Reader, Role, StatedRank
from opclock.store.catalog import RunEntry, RunFile
from opclock.store.recognition import is_remnant, stated_rank

# The dot in `lr0.01` or `Qwen1.5` begins no suffix, but one before a time stamp does.
_STEM = re.compile(r"(?:[^.]|(?<=\d)\.(?=\d{1,8}(?!\d)))*")
# What tells apart the files of one run, as `rank3` or `step_10`.
_COUNTER = re.compile(r"(rank|step|worker|iter(?:ation)?|epoch)[-_ ]?\d+", re.IGNORECASE)
_NUMBER = re.compile(r"\d+")
_NO_RULES = Grouping()


class FoundFile(NamedTuple):
    file: RunFile
    reader: Reader | None
    """None for a capture's manifest, and for a file in no known format."""
    is_logged: bool
    """An event file or a plugin's file. All such files of a TensorBoard run are one run."""

    @property
    def name(self) -> str:
        return os.path.basename(self.file.path)

    @property
    def stem(self) -> str:
        return _stem_of(self.name)

    @property
    def role(self) -> Role:
        return self.reader.role if self.reader else Role.PROFILE

    @property
    def rules(self) -> Grouping:
        return self.reader.grouping if self.reader else _NO_RULES

    @property
    def rank(self) -> StatedRank | None:
        return stated_rank(self.file, self.reader) if self.reader else None

    def uncounted_name(self, *, keep_words: bool) -> str:
        """The name without the numbers of its rank, step or time."""
        name = self.rules.counter.sub("", self.name) if self.rules.counter else self.name
        return _COUNTER.sub(r"\1" if keep_words else "", name)


_Groups = dict[str, list[FoundFile]]
"""The files of each run, by a label. The empty label stands for the folder's own run."""


def runs_in_folder(
    parts: tuple[str, ...], found: list[FoundFile], unknown: Iterable[RunFile] = ()
) -> list[RunEntry]:
    """A graph or a device's file can serve several runs.

    ``parts`` is the folder's path, and ``unknown`` its files in no known format.
    """
    has_profile = any(file.role == Role.PROFILE for file in found)
    leading_role = Role.PROFILE if has_profile else Role.DEVICE
    leading = [file for file in found if file.role == leading_role]
    others = [file for file in found if file.role != leading_role]
    groups = _with_lost_ranks(_join_ranks(_group_by_name(leading)), unknown)
    stems = {file.stem for file in leading}
    runs = []
    for key, members in groups.items():
        own_stems = {file.stem for file in members}
        label = members[0].stem if len(own_stems) == 1 and key == _stem_of(key) else key
        shared = [file for file in others if file.stem in own_stems or file.stem not in stems]
        files = sorted((found.file for found in members + shared), key=lambda file: file.path)
        is_folders_own = len(groups) == 1 or not key
        folder, labelled = "/".join(parts) or ".", "/".join((*parts, label))
        name, alias = (folder, labelled if key else "") if is_folders_own else (labelled, folder)
        runs.append(RunEntry(name, tuple(files), alias))
    return runs


def without_numbers(name: str) -> str:
    """What the names of a series of files have in common."""
    return _NUMBER.sub("0", name)


def _stem_of(name: str) -> str:
    return str(_STEM.findall(name)[0])


def _group_by_name(files: list[FoundFile]) -> _Groups:
    together = {stem for file in files if not file.is_logged for stem in file.rules.saved_together}
    by_stem: _Groups = defaultdict(list)
    groups: _Groups = defaultdict(list)
    for file in files:
        if file.is_logged or file.stem in together or file.rules.is_part_of_folder(file.name):
            groups[""].append(file)
        elif file.rules.is_named_by_process(file.name) and (size := _world_size(file)) > 1:
            groups[f"{size} ranks"].append(file)
        else:
            name = file.uncounted_name(keep_words=True)
            by_stem[_stem_of(name) or name].append(file)
    for stem, members in by_stem.items():
        groups.update(_split_by_inner_words(stem, members))
    return groups


def _world_size(file: FoundFile) -> int:
    return (file.rank and file.rank.world_size) or 0


def _split_by_inner_words(stem: str, members: list[FoundFile]) -> _Groups:
    """`trace.before.json` and `trace.after.json` share a stem, but are two runs."""
    groups: _Groups = defaultdict(list)
    for file in members:
        name = os.path.splitext(file.uncounted_name(keep_words=False).removesuffix(".gz"))[0]
        groups[".".join([stem, *filter(str.isalpha, name.split(".")[1:])])].append(file)
    formats = {file.reader and file.reader.format for file in members}
    return groups if len(groups) > 1 and len(formats) == 1 else {stem: members}


def _join_ranks(groups: _Groups) -> _Groups:
    """Groups whose files state different ranks of one world size are one job."""
    if len(groups) < 2:
        return groups
    ranks_by_size: dict[int | None, dict[str, frozenset[int]]] = defaultdict(dict)
    for label, members in groups.items():
        stated = [rank for file in members if (rank := file.rank)]
        if label and stated and len({rank.world_size for rank in stated}) == 1:
            ranks_by_size[stated[0].world_size][label] = frozenset(rank.rank for rank in stated)
    joined = dict(groups)
    for size, ranks in ranks_by_size.items():
        jobs = _jobs_among(ranks)
        for labels in (job for job in jobs if len(job) > 1):
            name = f"{size or len(labels)} ranks"
            if len(jobs) > 1 or (name in joined and name not in labels):
                name = f"{min(labels)} ({name})"
            joined[name] = [file for label in labels for file in joined.pop(label)]
    return joined


def _with_lost_ranks(groups: _Groups, unknown: Iterable[RunFile]) -> _Groups:
    """A file that ends before it states its rank joins the one job whose files are named like it.

    It adds no events, but the run then says that it is missing.
    """
    loose = [file for members in groups.values() for file in members if not file.is_logged]
    tests = {file.rules.is_named_by_process for file in loose}

    def series_of(file: FoundFile) -> str:
        name = file.name
        return "" if any(is_by_process(name) for is_by_process in tests) else without_numbers(name)

    series: dict[str, dict[str | None, list[FoundFile]]] = defaultdict(lambda: defaultdict(list))
    for label, members in groups.items():
        for file in members if label else ():
            series[series_of(file)][label].append(file)
    for file in (FoundFile(file, None, False) for file in (unknown if loose else ())):
        if (name := series_of(file)) in series:
            series[name][None].append(file)
    for by_label in (by_label for by_label in series.values() if len(by_label) > 1):
        jobs = [label for label, files in by_label.items() if label and any(map(_is_rank, files))]
        if len(jobs) != 1:
            continue
        for other, files in by_label.items():
            if lost := [file for file in files if other not in jobs and is_remnant(file.file)]:
                groups[jobs[0]] += lost
                if other:
                    groups[other] = [file for file in groups[other] if file not in lost]
    return {label: members for label, members in groups.items() if members}


def _is_rank(file: FoundFile) -> bool:
    return (rank := file.rank) is not None and rank.world_size != 1


def _jobs_among(ranks: dict[str, frozenset[int]]) -> list[list[str]]:
    """The labels of each job, given the ranks under each label.

    A rank that comes twice shows several jobs. Then only labels that differ in nothing but numbers
    are joined, the first of each rank together, and so on. What does not pair up stays apart.
    """
    if _are_distinct(list(ranks.values())):
        return [list(ranks)]
    series: dict[str, dict[frozenset[int], list[str]]] = defaultdict(lambda: defaultdict(list))
    for label in sorted(ranks):
        series[without_numbers(label)][ranks[label]].append(label)
    jobs: list[list[str]] = []
    for by_rank in series.values():
        if _are_distinct(list(by_rank)) and len(set(map(len, by_rank.values()))) == 1:
            jobs += map(list, zip(*by_rank.values(), strict=True))
        else:
            jobs += ([label] for labels in by_rank.values() for label in labels)
    return jobs


def _are_distinct(rank_sets: list[frozenset[int]]) -> bool:
    return sum(map(len, rank_sets)) == len(frozenset().union(*rank_sets))
