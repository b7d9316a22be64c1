"""Every kernel that ran, with its name and kind: what the kernel table is added up from."""

from typing import NamedTuple, get_args

import numpy as np

from opclock.analysis.operators.calls import operator_calls
from opclock.analysis.operators.grouping import DEVICE_WAITS
from opclock.columns.arrays import Ints, number_groups
from opclock.memo import memoized
from opclock.model.events import KERNELS, Kind
from opclock.model.kernel_names import short_names
from opclock.model.operators import OperatorKind
from opclock.model.trace import Trace
from opclock.readers.common.kernel_kinds import kind_by_kernel_name

KINDS: tuple[str, ...] = (*get_args(OperatorKind), DEVICE_WAITS)


class Kernels(NamedTuple):
    """Parallel columns, and the distinct names."""

    event: Ints
    call: Ints
    """Index into ``operator_calls``."""
    name: Ints
    """Index into ``names`` and ``short_names``."""
    names: list[str]
    short_names: list[str]


@memoized
def all_kernels(trace: Trace) -> Kernels:
    rows = np.flatnonzero(trace.events.of_kind(*KERNELS))
    name, first = number_groups(trace.events.name[rows])
    names = [trace.strings[string] for string in trace.events.name[rows[first]].tolist()]
    short = short_kernel_names(trace)
    call = operator_calls(trace).of_events(trace, rows)
    return Kernels(rows, call, name, names, [short[whole] for whole in names])


@memoized
def short_kernel_names(trace: Trace) -> dict[str, str]:
    """From each kernel's recorded name to the one that the kernel table shows."""
    names = np.unique(trace.events.name[trace.events.of_kind(*KERNELS)])
    return short_names(trace.strings[name] for name in names.tolist())


def operator_kinds(trace: Trace) -> Ints:
    """For each of ``all_kernels``, its operator's kind, as an index into ``KINDS``."""
    kinds = np.array([KINDS.index(operator.kind) for operator in trace.operators], np.int32)
    return kinds[trace.events.op[all_kernels(trace).event]]


@memoized
def kernel_kinds(trace: Trace) -> Ints:
    """Like ``operator_kinds``, but the kernel's name decides where its operator's kind is other."""
    kernels, kinds = all_kernels(trace), operator_kinds(trace)
    unknown = np.flatnonzero(kinds == KINDS.index("other"))
    by_name = np.zeros(len(kernels.names), np.int32)
    for name in np.unique(kernels.name[unknown]).tolist():
        by_name[name] = KINDS.index(kind_by_kernel_name(kernels.names[name]))
    kinds[unknown] = by_name[kernels.name[unknown]]
    event_kind = trace.events.kind[kernels.event]
    kinds[event_kind == Kind.COLLECTIVE] = KINDS.index("communication")
    kinds[event_kind == Kind.STALL] = KINDS.index(DEVICE_WAITS)
    return kinds
