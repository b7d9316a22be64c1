"""The operators, layers or types of both sides, with what changed in each."""

import re
from collections.abc import Sequence
from itertools import compress
from typing import Literal

import numpy as np
from msgspec.structs import asdict

from opclock.analysis.compare.difference import Change, Changes
from opclock.analysis.compare.entries import PASSES, Entries, Entry
from opclock.analysis.compare.matching import Rule, match_runs
from opclock.analysis.compare.series import Series
from opclock.columns.arrays import Ints

Status = Literal["kept", "added", "removed", "moved"]

_DEVICE_INDEX = re.compile(r"[: ]?\d+$")


class ChangeRow(Change, kw_only=True):
    """The change in one row of the table. On a side where it did not run, its time is 0."""

    name: str
    type: str | None
    status: Status
    device: str | None
    key: str | None
    """The row's key in the operator table of the first new run that has it."""
    base_key: str | None
    base_type: str | None
    base_device: str | None
    matched_by: Rule | None
    estimated: bool
    forward: Change | None = None
    backward: Change | None = None
    short_name: str | None = None
    """For a kernel, a short name that tells it from the other kernels of both sides."""


def change_rows(
    base: Sequence[Entries], new: Sequence[Entries], changes: Changes, *, timed_only: bool = False
) -> tuple[list[ChangeRow], int]:
    """The rows, largest change first, and the number of differences that were tested.

    ``timed_only`` leaves out the rows that took no time on either side.
    """
    runs, split = [*base, *new], len(base)
    places, rules = match_runs(runs)
    count = len(rules)

    def placed(series: Sequence[Series]) -> list[Series]:
        return [run.placed(place, count) for run, place in zip(series, places, strict=True)]

    parts = {"total": placed([run.total for run in runs])}
    parts |= {name: placed([run.passes[name] for run in runs]) for name in runs[0].passes}
    ran = {name: np.any([run.mean for run in series], axis=0) for name, series in parts.items()}
    passes = PASSES if "backward" in ran and ran["backward"].any() else ()
    kept = ran["total"] if timed_only else np.ones(count, np.bool_)
    tests = int(kept.sum()) + sum(int(ran[name].sum()) for name in passes)
    found = {
        name: changes(parts[name][:split], parts[name][split:], tests)
        for name in ("total", *passes)
    }
    olds, news = _members(base, places[:split], count), _members(new, places[split:], count)
    rows = list(map(_row, olds, news, rules, found["total"]))
    for name in passes:
        for index in np.flatnonzero(ran[name]).tolist():
            setattr(rows[index], name, found[name][index])
    rows = list(compress(rows, kept))
    rows.sort(key=_order)
    return rows, tests


def _order(row: ChangeRow) -> tuple[int, int, float, str]:
    """Largest change first. A layer comes before those around it that changed only through it."""
    change = round(abs(row.change_ns))
    return -change, -row.name.count("/") if change else 0, -row.new_ns, row.name


def _members(side: Sequence[Entries], places: Sequence[Ints], count: int) -> list[list[Entry]]:
    members: list[list[Entry]] = [[] for _ in range(count)]
    for run, place in zip(side, places, strict=True):
        for entry, row in zip(run.rows, place.tolist(), strict=True):
            members[row].append(entry)
    return members


def _row(olds: list[Entry], news: list[Entry], rule: Rule, change: Change) -> ChangeRow:
    before, after = (
        ", ".join(sorted({device for entry in side for device in entry.devices})) or None
        for side in (olds, news)
    )
    status: Status = "added" if not olds else "removed" if not news else "kept"
    if before and after and _has_moved(olds, news):
        status = "moved"
    return ChangeRow(
        **asdict(change),
        name=(news or olds)[0].name,
        type=(news or olds)[0].type or None,
        status=status,
        device=after,
        key=news[0].key if news else None,
        base_key=olds[0].key if olds else None,
        base_type=(olds[0].type or None) if olds else None,
        base_device=before,
        matched_by=rule if olds and news else None,
        estimated=any(entry.estimated for entry in (*olds, *news)),
    )


def _has_moved(olds: list[Entry], news: list[Entry]) -> bool:
    """Whether a row went to another kind of device. ``GPU:0`` and ``GPU:3`` are the same kind."""
    before, after = (
        {frozenset(_DEVICE_INDEX.sub("", device) for device in entry.devices) for entry in side}
        for side in (olds, news)
    )
    return before.isdisjoint(after)
