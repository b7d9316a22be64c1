"""What each column of the operator table means."""

from opclock.query.efficiency_columns import COUNTED, EFFICIENCY_COLUMNS
from opclock.query.table import Column

COLUMNS = [
    Column("name", "Name", "text", "The node, or the group that this row stands for."),
    Column("type", "Type", "text", "The type that ran. A fused node shows the fused type."),
    Column("device", "Device", "text", "Where its kernels ran, or else where it was placed."),
    Column(
        "calls",
        "Calls",
        "count",
        "How often it ran, or a region was entered. One call may launch many kernels.",
    ),
    Column(
        "defined",
        "Defined",
        "count",
        "How many different nodes the row holds. By type, also the graph's nodes of that type "
        "that were never timed.",
    ),
    Column(
        "host_ns",
        "Host sum",
        "ns",
        "Sum of its calls on the host, with launches, waits and nested operators. By scope, "
        "device or phase, a call nested in another of the same row counts once. For a region, "
        "the time from entering it to leaving it.",
    ),
    Column(
        "host_self_ns",
        "Host self",
        "ns",
        "Self time on the host: the sum, less nested operators and time spent waiting for the "
        "device. Launching kernels is host time.",
    ),
    Column(
        "outside_ns",
        "Outside ops",
        "ns",
        "A region's time on the host in which no operator, launch or wait ran, as in plain Python. "
        "It is part of the region's total.",
    ),
    Column(
        "device_ns",
        "Device sum",
        "ns",
        "Sum of the kernels that it launched directly. Kernels that overlap each count in full. "
        "Empty where none was recorded.",
    ),
    Column(
        "device_busy_ns",
        "Device busy",
        "ns",
        "Busy time: how long at least one of its kernels was running.",
    ),
    Column("copy_ns", "Copies", "ns", "Sum of its copies and memsets, in every direction."),
    Column(
        "total_ns",
        "Total",
        "ns",
        "Host self + device busy + copies; for a report that names no device, the printed time. "
        "Operators run side by side, so totals can add up to more than wall time.",
    ),
    Column("share", "Share", "share", "Its total, as a share of all rows' totals."),
    Column(
        "cumulative_share",
        "Cumulative",
        "share",
        "Its share plus the shares of all rows with a larger total.",
    ),
    Column(
        "critical_ns",
        "Critical",
        "ns",
        "Its time on the critical path: the chain of work that the end of the run waited for. "
        "Dependencies that were not recorded are inferred.",
    ),
    Column(
        "slack_ns",
        "Slack",
        "ns",
        "How much longer any one of its calls could take before the run does. For a call that "
        "launches work, that is the slack of its kernels and copies.",
    ),
    Column("forward_ns", "Forward", "ns", "The total of its operators in the forward pass."),
    Column("backward_ns", "Backward", "ns", "The total of its operators in the backward pass."),
    Column(
        "recompute_ns",
        "Recomputed",
        "ns",
        "The part of the backward pass in which checkpoints ran forward operators again.",
    ),
    Column("mean_ns", "Mean", "ns", "The mean total of one call."),
    Column("min_ns", "Min", "ns", "The total of its shortest call."),
    Column("p50_ns", "p50", "ns", "The median total of one call."),
    Column("p90_ns", "p90", "ns", "Nine calls in ten took at most this long."),
    Column("p99_ns", "p99", "ns", "99 calls in 100 took at most this long."),
    Column("max_ns", "Max", "ns", "The total of its longest call."),
    Column("memory_bytes", "Memory", "bytes", "The most memory that one call allocated."),
    *EFFICIENCY_COLUMNS,
    COUNTED,
]
_MAIN = (
    "name",
    "calls",
    "host_self_ns",
    "device_busy_ns",
    "copy_ns",
    "total_ns",
    "share",
    "critical_ns",
    "slack_ns",
)
EFFICIENCY = ("flops", "flops_per_s", "peak_share", "bound", "counted_share")
_ALSO_MAIN = {
    "kind": EFFICIENCY,
    "region": ("host_ns", "outside_ns"),
    "class": ("forward_ns", "backward_ns", "recompute_ns"),
    "node": ("type", "device"),
    "scope": ("forward_ns", "backward_ns", "recompute_ns"),
    "phase": ("mean_ns", "recompute_ns"),
}


def main_columns(by: str, *more: str) -> list[Column]:
    """Those that fit in a terminal or a notebook."""
    fields = (*_MAIN, *_ALSO_MAIN.get(by, ("mean_ns",)), *more)
    return [column for column in COLUMNS if column.field in fields]
