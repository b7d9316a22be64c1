"""Finds the forward passes of a language model's generation, in a trace with no step marks."""

import numpy as np

from opclock.columns.arrays import Ints, Mask
from opclock.model.arguments import Tensor
from opclock.model.events import Flag
from opclock.model.trace import Trace

EMBEDDING = ("aten::embedding",)
ATTENTION = ("attention", "softmax")


def calls_of(trace: Trace, words: tuple[str, ...], rows: Ints) -> Mask:
    """Which of these events call an operator whose type holds one of the words."""
    types = [operator.type.lower() for operator in trace.operators]
    matches = np.zeros(len(types) + 1, np.bool_)
    for word in words:
        matches[:-1] |= np.array([word in op_type for op_type in types], np.bool_)
    return matches[trace.events.op[rows]]


def embedded_tokens(trace: Trace, row: int) -> tuple[Tensor, int] | None:
    """The table of an embedding, and how many tokens of each sequence it looks up."""
    table, tokens, *_ = (*trace.arguments_of(row).inputs, None, None)
    if isinstance(table, Tensor) and isinstance(tokens, Tensor) and len(tokens.shape) == 2:
        return table, tokens.shape[1]
    return None


def generation_cuts(trace: Trace, calls: Ints) -> list[int]:
    """Where each pass begins among ``calls``, and where the last ends. Empty if none decodes."""
    positions = np.flatnonzero(calls_of(trace, EMBEDDING, calls)).tolist()
    lookups = {at: found for at in positions if (found := embedded_tokens(trace, calls[at]))}
    # Tokens are embedded before positions.
    table = next((table for table, length in lookups.values() if length == 1), None)
    if table is None or trace.events.flagged(Flag.BACKWARD).any():
        return []
    attended = np.cumsum(calls_of(trace, ATTENTION, calls))
    cuts: list[int] = []
    for position, (own_table, _) in lookups.items():
        # Several tables of one shape may be read before a single pass.
        if own_table == table and (not cuts or attended[position] > attended[cuts[-1]]):
            cuts.append(position)
    if len(cuts) < 2:
        return []
    return [*cuts, min(len(calls), 2 * cuts[-1] - cuts[-2])]
