"""Tells apart the launches of a program, where a vendor's ids repeat."""

import numpy as np

from opclock.columns.arrays import Ints


def nth_in_group(group: Ints) -> Ints:
    """How many earlier rows are of the same group."""
    order = np.argsort(group, kind="stable")
    nth = np.empty(len(group), np.int64)
    nth[order] = np.arange(len(group)) - np.searchsorted(group[order], group[order])
    return nth
