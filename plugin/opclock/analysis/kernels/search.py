"""Lets a search of the operator table find rows by the kernels that they launched."""

from collections import defaultdict

from opclock.analysis.kernels.launches import all_kernels
from opclock.analysis.operators.grouping import GroupBy, group_calls
from opclock.columns.arrays import number_groups
from opclock.memo import memoized
from opclock.model.kernel_names import parse_kernel_name
from opclock.model.trace import Trace

SEARCHED_BY_KERNEL: tuple[GroupBy, ...] = ("node", "type", "shape")
"""The groupings whose rows are operators. A layer or a device runs kernels of every sort."""


@memoized
def kernel_texts(trace: Trace) -> list[str]:
    """What is searched of each name. Its parameters would match words such as ``float``."""
    kernels = all_kernels(trace)
    return [
        f"{parsed.namespace}::{parsed.function} {short}".casefold()
        for parsed, short in zip(
            map(parse_kernel_name, kernels.names), kernels.short_names, strict=True
        )
    ]


@memoized
def kernels_of_rows(trace: Trace, by: GroupBy, fold: bool = False) -> dict[str, list[int]]:
    """From a row's key to the indexes of its ``kernel_texts``."""
    if by not in SEARCHED_BY_KERNEL:
        return {}
    kernels, (keys, of_call) = all_kernels(trace), group_calls(trace, by, fold)
    row = of_call[kernels.call]
    first = number_groups(row, kernels.name)[1]
    found = defaultdict(list)
    for index, name in zip(row[first].tolist(), kernels.name[first].tolist(), strict=True):
        found[keys[index]].append(name)
    return dict(found)


def rows_with_kernel(trace: Trace, by: GroupBy, fold: bool, word: str) -> set[str]:
    """The keys of the rows that launched a kernel whose name holds this casefolded word."""
    names = {index for index, text in enumerate(kernel_texts(trace)) if word in text}
    rows = kernels_of_rows(trace, by, fold) if names else {}
    return {key for key, own in rows.items() if not names.isdisjoint(own)}
