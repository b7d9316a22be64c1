"""What the columns of FLOPs, bytes and roofs mean, in the operator table and the roofline."""

from opclock.analysis.efficiency.roofs import GivenPeaks
from opclock.model.units import parse_bandwidth, parse_flop_rate
from opclock.query.filters import Filter
from opclock.query.table import Column

EFFICIENCY_COLUMNS = [
    Column(
        "flops",
        "FLOPs",
        "flops",
        "From its shapes, or as its compiler recorded them. A multiply-add is two. Empty if any "
        "of its operators has no figure. Kernels without an operator are left out.",
    ),
    Column("bytes_accessed", "Traffic", "bytes", "The least it must move: each tensor once."),
    Column(
        "flops_per_s",
        "FLOP/s",
        "flops/s",
        "Achieved by its calls that have a figure, while their kernels ran.",
    ),
    Column("bytes_per_s", "Bytes/s", "bytes/s", "Its least traffic, over the same time."),
    Column("peak_share", "Of peak", "share", "Its FLOP/s, of the device's peak for its precision."),
    Column(
        "bandwidth_share",
        "Of bandwidth",
        "share",
        "Its bytes per second, of the memory's bandwidth. Above 100%, a cache served it.",
    ),
    Column("roof_share", "Of roof", "share", "Its time at the roof, as a share of its time."),
    Column(
        "bound",
        "Bound",
        "text",
        "Which roof limits it. Latency: a call is too little work to reach either.",
    ),
    Column(
        "saving_ns",
        "Est. saving",
        "ns",
        "An estimate: how much shorter its calls would be at their roof, which no kernel reaches.",
    ),
]
COUNTED = Column(
    "counted_share", "Has a figure", "share", "The share of its time whose FLOPs are known."
)


class PeaksFilter(Filter, frozen=True, kw_only=True):
    peak_flops: str | None = None
    """Such as ``989TFLOP/s``, for every precision. It replaces the device's."""
    peak_bandwidth: str | None = None
    """Such as ``3.35TB/s``."""

    @property
    def peaks(self) -> GivenPeaks:
        return GivenPeaks(
            parse_flop_rate(self.peak_flops) if self.peak_flops else None,
            parse_bandwidth(self.peak_bandwidth) if self.peak_bandwidth else None,
        )
