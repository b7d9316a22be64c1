"""What a run can be narrowed to: the choices of the pickers."""

from msgspec import Struct

from opclock.analysis.subset import Subset
from opclock.model.graph import Stage
from opclock.model.trace import Trace
from opclock.query.filters import Filter


class StepChoice(Struct):
    number: int
    count: int
    """How many training steps it covers."""
    span_ns: int
    """On the slowest rank."""
    inferred: bool


class RunInfo(Struct):
    steps: list[StepChoice]
    ranks: list[int]
    events: int
    graph_rebuilt: bool
    """The graph was made from the timings, so all of them match it."""


def run_info(trace: Trace, query: Filter) -> RunInfo:
    # A number comes twice on one rank when a run is restarted, and then stands for both.
    on_ranks: dict[tuple[int, int], StepChoice] = {}
    for step in Subset(rank=query.rank).steps(trace):
        choice = on_ranks.setdefault((step.number, step.rank), StepChoice(step.number, 0, 0, False))
        choice.count += step.count
        choice.span_ns += step.end - step.start
        choice.inferred |= step.inferred
    in_order = sorted(on_ranks.values(), key=lambda choice: (choice.number, choice.span_ns))
    slowest = {choice.number: choice for choice in in_order}
    rebuilt = trace.graph.stage == Stage.REBUILT
    return RunInfo(list(slowest.values()), trace.ranks, len(trace.events), rebuilt)


QUERIES = {"run_info": run_info}
