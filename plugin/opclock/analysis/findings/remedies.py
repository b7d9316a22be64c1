"""The change that would remove each finding's cause, and what a replay says it would save."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec import Struct

from opclock.analysis.replay.changes import Effect, effect_of, parse_changes
from opclock.analysis.replay.limits import limit_of
from opclock.analysis.replay.prediction import Periods, with_effects
from opclock.analysis.replay.schedule import unchanged
from opclock.analysis.subset import Subset
from opclock.model.trace import Trace


class Remedy(NamedTuple):
    assumes: str
    """Goes on from a saving, as in "saves 3 ms if ..."."""
    scale: tuple[str, ...] = ()
    change: tuple[str, ...] = ()
    effect: Callable[[], Effect] | None = None
    """For a change to particular events, which ``whatif`` has no words for."""


class Forecast(Struct):
    """What a finding's predicted saving rests on."""

    assumes: str
    limit: str | None
    """What the run would then wait for."""
    scale: list[str]
    change: list[str]
    """The same prediction as arguments of ``whatif``. Both are empty if there are none."""


_HIDDEN_COPIES = Remedy("if the copies ran behind the kernels", change=("hide-copies",))
REMEDIES = {
    "input_bound": Remedy("if the input were prefetched", change=("prefetch",)),
    "launch_bound": Remedy("as a CUDA graph", change=("cuda-graph",)),
    "host_bound": Remedy("if the host were twice as fast", ("host=0.5", "launch=0.5")),
    "blocking_sync": Remedy("without the waits in mid-step", change=("no-sync",)),
    "exposed_copies": _HIDDEN_COPIES,
    "pageable_copies": _HIDDEN_COPIES,
    "exposed_communication": Remedy("if the transfers were hidden", ("communication=0",)),
    "straggler": Remedy("if it were as fast as the others", change=("no-straggler",)),
}
"""By the finding's code. A check that knows which events to change gives its own."""


def forecast(trace: Trace, subset: Subset, remedy: Remedy) -> tuple[int, Forecast] | None:
    """The saving, and its basis. None if the change touches nothing that the replay holds."""
    effects = [effect_of(trace, change) for change in parse_changes(remedy.scale, remedy.change)]
    prediction = with_effects(trace, [remedy.effect()] if remedy.effect else effects)
    if not prediction.changed.any():
        return None
    before, after = (
        Periods.of(trace, schedule).wall_ns(trace, subset)
        for schedule in (unchanged(trace), prediction.schedule)
    )
    limit = limit_of(trace, prediction.schedule, subset)
    words = limit.words if limit else None
    return before - after, Forecast(remedy.assumes, words, [*remedy.scale], [*remedy.change])
