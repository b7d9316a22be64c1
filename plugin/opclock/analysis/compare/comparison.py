"""Compares the runs of a new program with those of a base."""

from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict

from opclock.analysis.compare import words
from opclock.analysis.compare.difference import (
    Basis,
    Change,
    Changes,
    basis_of,
    changes,
    relative_change,
)
from opclock.analysis.compare.entries import entries
from opclock.analysis.compare.kernels import kernel_entries
from opclock.analysis.compare.layers import nested_entries
from opclock.analysis.compare.matching import shared_share
from opclock.analysis.compare.memory import MemoryChange, compare_memory
from opclock.analysis.compare.pairs import paired_changes, paired_step
from opclock.analysis.compare.rows import ChangeRow, change_rows
from opclock.analysis.compare.series import (
    Series,
    Time,
    device_series,
    ledger_series,
    samples,
    step_series,
    unrest,
)
from opclock.analysis.compare.work import WorkChange, work_changes
from opclock.analysis.ledger.accounts import Ledger
from opclock.analysis.operators.calls import operator_calls
from opclock.analysis.operators.grouping import GroupBy
from opclock.analysis.operators.names import short_keys
from opclock.analysis.subset import Subset
from opclock.columns.arrays import NONE
from opclock.model.diagnostics import Diagnostic, Diagnostics
from opclock.model.errors import QueryError
from opclock.model.kernel_names import short_names
from opclock.model.trace import Trace

CompareBy = Literal[GroupBy, "kernel"]
COMPARED_BY: tuple[CompareBy, ...] = get_args(CompareBy)

_SAME_PROGRAM = 0.75
"""The share of time in common operators below which two runs are not repeats."""
_WORTH_A_NOTE = 0.1
_RESTLESS = 0.3


class Side(Struct):
    runs: int
    steps: int
    """The training steps that were counted, in all its runs."""
    step_ns: list[float]
    """The mean of each run."""


class LedgerChange(Change, kw_only=True):
    part: str
    """A field of the ledger, or ``wall_ns`` for their sum."""


class Comparison(Struct, kw_only=True):
    step: Change
    step_is: Literal["step", "run", "rows", "device"]
    """``run``: a run with no steps counts as one. ``rows``: the sum of the operators' times.
    ``device``: the time during which kernels ran, which is then all that the rows hold too."""
    like_for_like: bool
    """False where steps are set against a whole run."""
    basis: Basis
    coverage: str
    """What the intervals cover, in words."""
    base: Side
    new: Side
    rows: list[ChangeRow]
    ledger: list[LedgerChange]
    work: list[WorkChange]
    memory: MemoryChange | None
    diagnostics: list[Diagnostic]


def compare(
    base: Sequence[Trace],
    new: Sequence[Trace],
    subset: Subset,
    by: CompareBy,
    depth: int | None,
    *,
    device_time: bool = False,
    paired: bool = False,
    nested: bool = False,
) -> Comparison:
    """Compare the step time, rows, ledger, work and memory of the new runs with the base's.

    ``paired``: each base run was recorded together with the new run at the same index.
    """
    if paired and len(base) != len(new):
        raise QueryError("runs can be compared in pairs only if both sides have equally many")
    subset, traces, notes = subset._replace(per_step=True), [*base, *new], Diagnostics()
    for name, side in (("base", base), ("new", new)):
        _check(name, side, subset)
        for trace in side:
            _note_left_out(name, trace, subset, notes)
    from_rows = not all(trace.windows for trace in traces)
    time: Time = "device_busy_ns" if device_time else "total_ns"
    steps = [
        [_headline(name, trace, subset, device_time, from_rows) for trace in side]
        for name, side in (("base", base), ("new", new))
    ]
    changes_of = paired_changes if paired else changes
    olds, news = (
        [
            kernel_entries(run, subset, time)
            if by == "kernel"
            else nested_entries(run, subset, depth, time)
            if nested and by == "scope"
            else entries(run, subset, by, depth, time)
            for run in side
        ]
        for side in (base, new)
    )
    rows, tests = change_rows(olds, news, changes_of, timed_only=device_time)
    if by == "kernel":
        short = short_names(row.name for row in rows)
        for row in rows:
            row.short_name = short[row.name]
    elif by == "node":
        shortened = {key: name for run in traces for key, name in short_keys(run).items()}
        for row in rows:
            row.short_name = shortened.get(row.key or row.base_key or "")
    stepped = [bool(trace.steps) for trace in traces]
    basis: Basis = "pairs" if paired else basis_of(*steps)
    result = Comparison(
        step=(paired_step if paired else relative_change)(*steps),
        step_is="device"
        if device_time
        else "rows"
        if from_rows
        else "step"
        if any(stepped)
        else "run",
        like_for_like=all(stepped) or not any(stepped),
        basis=basis,
        coverage=words.coverage(
            basis, tests, rows_tested=all(row.low_ns is not None for row in rows)
        ),
        base=_side(base, steps[0], subset),
        new=_side(new, steps[1], subset),
        rows=rows,
        ledger=[] if from_rows else _ledger(base, new, subset, changes_of),
        work=work_changes(base, new, subset),
        memory=compare_memory(base, new, subset, depth),
        diagnostics=[],
    )
    _note_doubts(result, traces, subset, time, notes)
    result.diagnostics = list(notes)
    return result


def headline_time(name: str, trace: Trace, subset: Subset, *, device_time: bool) -> Series:
    """What ``compare`` would take from one run of the side ``name`` for its ``step``."""
    subset = subset._replace(per_step=True)
    _check(name, [trace], subset)
    return _headline(name, trace, subset, device_time, not trace.windows)


def _headline(
    name: str, trace: Trace, subset: Subset, device_time: bool, from_rows: bool
) -> Series:
    if not device_time:
        return step_series(trace, subset, from_rows=from_rows)
    if not device_series(trace, subset).mean.any():
        raise QueryError(
            f"{_describe(name, trace)} has no kernels in the chosen steps, so there is no "
            "device time to compare"
        )
    return device_series(trace, subset)


def _check(name: str, side: Sequence[Trace], subset: Subset) -> None:
    if not side:
        raise QueryError(f"there is no {name} run to compare")
    for trace in side:
        try:
            subset.check(trace)
        except QueryError as error:
            raise QueryError(f"{_describe(name, trace)}: {error}") from None
        if not trace.windows and not trace.reported:
            raise QueryError(f"{_describe(name, trace)} holds no times. Give a profile of it.")
        if not len(samples(trace, subset).weight):
            raise QueryError(f"{_describe(name, trace)} has none of the chosen steps")
    for trace in side[1:]:
        share = shared_share(entries(side[0], subset, "node"), entries(trace, subset, "node"))
        if share < _SAME_PROGRAM:
            raise QueryError(
                f"{_describe(name, side[0])} and {_describe(name, trace)} are not repeats of one "
                f"program: {1 - share:.0%} of the time of one is in operators that the other "
                "lacks. Choose only runs of one program for each side (with --run, in a folder)."
            )


def _describe(name: str, trace: Trace) -> str:
    return f"the {name} run of {trace.sources[0].path}" if trace.sources else f"a {name} run"


def _side(traces: Sequence[Trace], steps: Sequence[Series], subset: Subset) -> Side:
    counted = sum(subset.step_count(trace) for trace in traces)
    return Side(len(traces), counted, [float(series.mean[0]) for series in steps])


def _ledger(
    base: Sequence[Trace], new: Sequence[Trace], subset: Subset, changes_of: Changes
) -> list[LedgerChange]:
    """The change in each part of the ledger that took any time.

    A part that one of the runs did not record cannot be compared.
    """
    sides = [[ledger_series(trace, subset) for trace in side] for side in (base, new)]
    means = np.array([series.mean for side in sides for series in side])
    used = np.flatnonzero(~np.isnan(means).any(axis=0) & means.any(axis=0))
    kept = ([series.only(used) for series in side] for side in sides)
    parts = ("wall_ns", *Ledger.__struct_fields__)
    found = changes_of(next(kept), next(kept), len(used))
    return [
        LedgerChange(part=parts[at], **asdict(change))
        for at, change in zip(used, found, strict=True)
    ]


def _note_left_out(name: str, trace: Trace, subset: Subset, notes: Diagnostics) -> None:
    warm_up = subset._replace(warm_up=True).step_count(trace) - subset.step_count(trace)
    notes.add("warm_up_left_out", words.WARM_UP.format(side=name), warm_up)
    inferred = any(step.inferred for step in trace.steps)
    notes.add("steps_inferred", words.INFERRED.format(side=name), inferred)
    calls = operator_calls(trace)
    outside = calls.total_ns[calls.step == NONE].sum() if trace.steps else 0
    if outside > _WORTH_A_NOTE * calls.total_ns.sum():
        notes.add("work_outside_steps", words.OUTSIDE.format(side=name))


def _note_doubts(
    result: Comparison, traces: Sequence[Trace], subset: Subset, time: Time, notes: Diagnostics
) -> None:
    doubts = {
        "restless_run": result.basis == "steps"
        and sum(unrest(trace, subset, time) > _RESTLESS for trace in traces),
        "step_is_sum_of_rows": result.step_is == "rows",
        "no_steps": not any(trace.steps for trace in traces),
        "steps_against_whole_run": not result.like_for_like,
        "ranks_averaged": any(len(subset.ranks(trace)) > 1 for trace in traces),
        "device_not_traced": len({trace.kernels_recorded for trace in traces if trace.windows}) > 1,
        "last_gap_estimated": result.step_is == "step"
        and sum(step.unrecorded_ns > 0 for trace in traces for step in subset.steps(trace)),
        "matched_by_numbering": sum(row.matched_by == "numbering" for row in result.rows),
    }
    for code, count in doubts.items():
        notes.add(code, words.DOUBTS[code], count)
