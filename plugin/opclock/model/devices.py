"""What a trace says about an accelerator."""

from msgspec import Struct


class Device(Struct, frozen=True):
    """Named fields only: the rest of a trace's description of its machine may hold secrets."""

    name: str
    """As its lanes name it, such as ``GPU:0``."""
    model: str = ""
    """As recorded, such as ``NVIDIA H100 80GB HBM3``."""
    memory_bytes: int | None = None
    cores: int | None = None
    """Multiprocessors or compute units."""
    compute_capability: tuple[int, int] | None = None
    peak_flops_per_s: float | None = None
    peak_bytes_per_s: float | None = None
    """Of its main memory. Both peaks are set only where the trace records them."""
    rank: int = 0
