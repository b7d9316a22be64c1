"""Tells prefill from decode in a language model's generation, by the tokens that a step embeds."""

from collections import defaultdict
from statistics import median
from typing import Literal

import numpy as np
from msgspec import Struct

from opclock.analysis.subset import Subset
from opclock.columns.arrays import NONE, Ints
from opclock.link.generation import ATTENTION, EMBEDDING, calls_of, embedded_tokens
from opclock.memo import memoized
from opclock.model.events import Flag, Kind
from opclock.model.trace import Trace

Stage = Literal["prefill", "decode"]

_CHOOSES_TOKEN = ("argmax", "multinomial", "topk")


class Generation(Struct):
    """Inferred from shapes. Times are medians of the steps' periods, under the profiler."""

    prefill_steps: int
    decode_steps: int
    time_to_first_token_ns: int | None
    """Of a prefill that is a single step, chooses a token, and is followed by decoding."""
    time_per_token_ns: int | None
    """Of a decode step, which gives one token for each sequence of the batch."""


@memoized
def step_stages(trace: Trace) -> list[Stage | None]:
    """For each of the trace's steps. All are None unless some step decodes."""
    stages: list[Stage | None] = [None] * len(trace.steps)
    if not any(operator.type in EMBEDDING for operator in trace.operators):
        return stages
    events, calls = trace.events, _host_calls(trace)
    # A recommender embeds one id for each row too, but does not attend.
    candidates = _steps_calling(trace, ATTENTION, calls)
    candidates -= set(np.unique(events.step[events.flagged(Flag.BACKWARD)]).tolist())
    # Tokens are embedded before positions.
    embeddings = calls[calls_of(trace, EMBEDDING, calls)]
    embeddings = embeddings[np.argsort(events.start[embeddings], kind="stable")]
    lookups = defaultdict(list)
    for step, row in zip(events.step[embeddings].tolist(), embeddings.tolist(), strict=True):
        if step in candidates and (lookup := embedded_tokens(trace, row)):
            lookups[step].append(lookup)
    for step, (first, *later) in lookups.items():
        if first[1] > 1:
            stages[step] = "prefill"
        elif first not in later:
            # A step that decodes several tokens gives no time for one.
            stages[step] = "decode"
    return stages if "decode" in stages else [None] * len(stages)


def generation(trace: Trace, subset: Subset) -> Generation | None:
    stages, steps = step_stages(trace), trace.steps
    chosen = [index for index, held in enumerate(subset.holds(trace)) if held and stages[index]]
    if not chosen:
        return None
    stage_of = {(step.rank, step.number): stage for step, stage in zip(steps, stages, strict=True)}
    choosing = _steps_calling(trace, _CHOOSES_TOKEN, _host_calls(trace))

    def is_whole_prefill(index: int) -> bool:
        rank, number = steps[index].rank, steps[index].number
        before, after = stage_of.get((rank, number - 1)), stage_of.get((rank, number + 1))
        return before != "prefill" and after == "decode" and index in choosing

    def median_period(indexes: list[int]) -> int | None:
        return round(median(steps[index].time_ns for index in indexes)) if indexes else None

    prefill = [index for index in chosen if stages[index] == "prefill"]
    decode = [index for index in chosen if stages[index] == "decode"]
    return Generation(
        prefill_steps=len({steps[index].number for index in prefill}),
        decode_steps=len({steps[index].number for index in decode}),
        time_to_first_token_ns=median_period(list(filter(is_whole_prefill, prefill))),
        time_per_token_ns=median_period(decode),
    )


def _steps_calling(trace: Trace, words: tuple[str, ...], rows: Ints) -> set[int]:
    return set(np.unique(trace.events.step[rows[calls_of(trace, words, rows)]]).tolist())


def _host_calls(trace: Trace) -> Ints:
    return np.flatnonzero((trace.events.kind == Kind.OPERATOR) & (trace.events.step != NONE))
