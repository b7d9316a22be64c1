"""What a change would save: the run replayed with it."""

from collections.abc import Iterable

from msgspec import Struct

from opclock.analysis.ledger.accounts import Ledger, ledger
from opclock.analysis.replay.caveats import caveats_of_change, caveats_of_run
from opclock.analysis.replay.changes import Change, Scenario, parse_changes
from opclock.analysis.replay.graph import dependency_graph
from opclock.analysis.replay.limits import Limit, ledger_of, limit_of, unexplained_share
from opclock.analysis.replay.picture import Picture, picture_of
from opclock.analysis.replay.prediction import Periods, Prediction, predict, with_effects
from opclock.analysis.replay.ranking import Outcome, halving, named_outcomes
from opclock.analysis.replay.schedule import unchanged
from opclock.analysis.subset import Subset
from opclock.model.errors import QueryError
from opclock.model.trace import Trace
from opclock.query.efficiency_columns import PeaksFilter
from opclock.query.table import Column, TableAnswer
from opclock.query.view import View, each_choice

COLUMNS = [
    Column("name", "What", "text", "As --scale or --change takes it."),
    Column("factor", "Factor", "ratio", "Its durations are multiplied by this."),
    Column(
        "time_ns", "Time", "ns", "Sum of the work that is changed, as measured. A wait is no work."
    ),
    Column("suggested_ns", "Table suggests", "ns", "How much less that work then takes."),
    Column("saving_ns", "Would save", "ns", "How much less wall time the replay then takes."),
    Column("saving_share", "Of wall time", "share", "The saving, as a share of wall time."),
]


class WhatIfQuery(PeaksFilter, frozen=True, kw_only=True):
    scale: tuple[str, ...] = ()
    """Each is ``WHAT=FACTOR``."""
    change: tuple[str, ...] = ()
    """Named changes."""
    picture: bool = False
    """Also draw one step."""


class WhatIfRow(Struct):
    """One change by itself. Its saving is an estimate, and negative if the run gets longer."""

    name: str
    factor: float | None
    """None for a named change."""
    time_ns: float
    suggested_ns: float
    saving_ns: float
    saving_share: float


class WhatIf(TableAnswer[WhatIfRow], kw_only=True):
    """Times are of what the query covers; for several ranks, their mean."""

    measured_ns: float
    replayed_ns: float
    """With no change."""
    replay_error: float
    predicted_ns: float
    saving_ns: float
    measured_step_ns: float | None
    """The mean period of the steps."""
    predicted_step_ns: float | None
    measured_ledger: Ledger
    predicted_ledger: Ledger
    """Both are totals, also where the other times are per step."""
    limit: Limit | None
    inferred_share: float | None
    unexplained_share: float
    named_changes: list[WhatIfRow]
    """With no change given: those that would save something."""
    picture: Picture | None = None


def whatif(trace: Trace, query: WhatIfQuery) -> WhatIf:
    subset = query.subset
    subset.check(trace)
    if (measured := ledger(trace, subset)) is None or not measured[0]:
        raise QueryError("this run has no timestamps, so it cannot be replayed")
    wall, divisor = measured[0], subset.divisor(trace)
    changes = parse_changes(query.scale, query.change)
    prediction = (
        predict(trace, Scenario(changes, query.peaks)) if changes else with_effects(trace, ())
    )
    before, after = (Periods.of(trace, one) for one in (unchanged(trace), prediction.schedule))
    replayed, predicted = before.wall_ns(trace, subset), after.wall_ns(trace, subset)

    def rows(outcomes: Iterable[tuple[Change, Outcome]]) -> list[WhatIfRow]:
        found = []
        for change, outcome in outcomes:
            saving = replayed - outcome.periods.wall_ns(trace, subset)
            whole, less = outcome.changed_ns(trace, subset)
            time, suggested, saved = (_divided(ns, divisor) for ns in (whole, less, saving))
            found.append(WhatIfRow(*change, time, suggested, saved, saving / wall))
        return sorted(found, key=lambda row: (-row.saving_ns, -row.suggested_ns))

    each = _each_alone(trace, Scenario(changes, query.peaks), prediction) if changes else []
    named = [] if changes else rows(named_outcomes(trace, query.peaks))
    step_ns = _step_time(trace, subset)
    of_steps = subset._replace(per_step=True)
    return WhatIf(
        rows=rows(each or halving(trace)),
        columns=COLUMNS,
        notes=[
            *(
                f"{change.what} changes nothing in this run."
                for change, one in each
                if one.is_empty
            ),
            *caveats_of_change(trace, prediction, [change.what for change in changes]),
            *caveats_of_run(trace),
        ],
        measured_ns=_divided(wall, divisor),
        replayed_ns=_divided(replayed, divisor),
        replay_error=replayed / wall - 1,
        predicted_ns=_divided(predicted, divisor),
        saving_ns=_divided(replayed - predicted, divisor),
        measured_step_ns=step_ns,
        predicted_step_ns=step_ns
        and step_ns * after.wall_ns(trace, of_steps) / max(before.wall_ns(trace, of_steps), 1),
        measured_ledger=measured[1],
        predicted_ledger=ledger_of(trace, prediction.schedule, subset) if changes else measured[1],
        limit=limit_of(trace, prediction.schedule, subset),
        inferred_share=dependency_graph(trace).inferred_share,
        unexplained_share=unexplained_share(trace),
        named_changes=[row for row in named if row.saving_ns > 0],
        picture=picture_of(trace, prediction, subset) if query.picture else None,
    )


def _each_alone(
    trace: Trace, scenario: Scenario, together: Prediction
) -> list[tuple[Change, Outcome]]:
    if len(scenario.changes) == 1:
        return [(scenario.changes[0], Outcome.of(trace, together))]
    return [
        (change, Outcome.of(trace, predict(trace, scenario._replace(changes=(change,)))))
        for change in scenario.changes
    ]


def _divided(time_ns: int, divisor: int) -> float:
    return time_ns if divisor == 1 else time_ns / divisor


def _step_time(trace: Trace, subset: Subset) -> float | None:
    steps = subset.steps(trace)
    count = sum(step.count for step in steps)
    return sum(step.time_ns * step.count for step in steps) / count if count else None


QUERIES = {"whatif": whatif}
VIEWS = {"whatif": View(lambda trace: bool(trace.windows), each_choice("whatif"))}
