"""Operators that cost more to launch than to run."""

import numpy as np
from msgspec import Struct

from opclock.analysis.operators.calls import operator_calls
from opclock.analysis.operators.table import chosen_calls
from opclock.analysis.operators.times import group_times
from opclock.analysis.subset import Subset
from opclock.columns.arrays import NONE, max_by
from opclock.model.events import KERNELS
from opclock.model.trace import Trace
from opclock.model.units import format_time

_SHORT_KERNEL_NS = 20_000


class CostlyLaunch(Struct):
    key: str
    name: str
    calls: int
    """Those that launched a kernel."""
    kernels: int
    host_self_ns: int
    device_busy_ns: int
    reason: str = ""


def costly_launches(trace: Trace, subset: Subset, most: int) -> list[CostlyLaunch]:
    """Those with the largest excess first."""
    calls, count = operator_calls(trace), len(trace.operators)
    launched = chosen_calls(trace, subset) & (calls.device_ns != NONE) & (calls.event != NONE)
    group = np.where(launched, calls.op, NONE)
    times = group_times(trace, group, count)
    owner = group[calls.of_events(trace, np.flatnonzero(trace.events.of_kind(*KERNELS)))]
    kernels = np.bincount(owner[owner != NONE], minlength=count)
    longest = max_by(calls.op[launched], calls.host_self_ns[launched], count)
    excess = np.where(times.calls > 0, times.host_self_ns - times.device_busy_ns, 0)
    rows = []
    for op in np.argsort(-excess, kind="stable")[: min(most, (excess > 0).sum())].tolist():
        row = CostlyLaunch(
            key=trace.operator_keys[op],
            name=trace.operators[op].name,
            calls=int(times.calls[op]),
            kernels=int(kernels[op]),
            host_self_ns=int(times.host_self_ns[op]),
            device_busy_ns=int(times.device_busy_ns[op]),
        )
        row.reason = _reason(row, int(longest[op]))
        rows.append(row)
    return rows


def _reason(row: CostlyLaunch, longest_ns: int) -> str:
    per_call, kernel_ns = row.kernels / row.calls, row.device_busy_ns / row.kernels
    if row.calls > 2 and row.host_self_ns - longest_ns < row.device_busy_ns:
        return (
            f"One call took {format_time(longest_ns)} on the host, probably to set up or tune its "
            "kernel. The others launch faster than they run."
        )
    kernels = "one kernel" if per_call == 1 else f"{per_call:.3g} kernels"
    facts = (
        f"A call spends {format_time(row.host_self_ns / row.calls)} on the host to start "
        f"{kernels} of {format_time(kernel_ns)}"
    )
    if kernel_ns < _SHORT_KERNEL_NS:
        return f"{facts}: too little work to pay for a launch. Fuse it, or use a larger batch."
    return f"{facts}: its own work on the host, such as choosing a kernel, outweighs the device's."
