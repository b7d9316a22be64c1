"""What each device can do at most: as given, as recorded, or from the table of chips."""

from typing import NamedTuple

from msgspec import Struct

from opclock.analysis.efficiency.chips import NAMELESS, find_chip
from opclock.model.devices import Device
from opclock.model.operators import HOST
from opclock.model.trace import Trace

ANY = "any"
"""Stands for the precision of a peak that holds for all."""

_PRECISIONS = ("float64", "float32", "float16", "bfloat16", "float8", "int8", "float4")


class GivenPeaks(NamedTuple):
    """From the user. They hold for the accelerators, or for the CPU in a run without one."""

    flops_per_s: float | None = None
    bytes_per_s: float | None = None


NOT_GIVEN = GivenPeaks()


class Roof(Struct):
    device: str
    model: str
    """Empty if the trace does not tell."""
    flops_per_s: dict[str, float]
    """By precision. Empty if not known."""
    bytes_per_s: float | None
    sources: list[str]
    """Where the figures are from."""

    def peak_for(self, precision: str) -> float | None:
        peaks = self.flops_per_s
        # A chip without TF32 computes in float32.
        fallback = peaks.get("float32") if precision == "tf32" else None
        return peaks.get(precision) or fallback or peaks.get(ANY)


def precision_of(dtype: str) -> str:
    """The peak that applies to a dtype. Other whole numbers run on float32's units."""
    dtype = dtype.replace("uint8", "int8")
    return dtype if dtype in _PRECISIONS or not dtype else "float32"


def roof_of(trace: Trace, device: str, rank: int, given: GivenPeaks = NOT_GIVEN) -> Roof:
    described = next(
        (found for found in trace.devices if (found.name, found.rank) == (device, rank)),
        Device(device),
    )
    roof = Roof(device, described.model, {}, None, [])
    if chip := find_chip(described):
        units = (described.cores or 1) if chip.per_core else 1
        roof.flops_per_s = {name: peak * units * 1e12 for name, peak in chip.teraflops.items()}
        roof.bytes_per_s = chip.gigabytes_per_s * units * 1e9
        roof.sources.append(chip.source)
        if described.model in NAMELESS:
            roof.model = f"{chip.name} (by its cores and memory)"
        if chip.name.startswith("TPU"):
            # By default a TPU multiplies float32 as bfloat16.
            roof.flops_per_s["float32"] = roof.flops_per_s["bfloat16"]
    if recorded := described.peak_flops_per_s:
        # A recorded peak is that of 16 bits.
        scale = recorded / roof.flops_per_s.get("float16", recorded)
        scaled = {name: peak * scale for name, peak in roof.flops_per_s.items()}
        roof.flops_per_s = scaled or dict.fromkeys(("float32", "float16", "bfloat16"), recorded)
    roof.bytes_per_s = described.peak_bytes_per_s or roof.bytes_per_s
    if described.peak_flops_per_s or described.peak_bytes_per_s:
        roof.sources.insert(0, "the trace")
    if any(given) and (device != HOST or not trace.kernels_recorded):
        roof.flops_per_s = {ANY: given.flops_per_s} if given.flops_per_s else roof.flops_per_s
        roof.bytes_per_s = given.bytes_per_s or roof.bytes_per_s
        roof.sources = ["what you gave", *([] if all(given) else roof.sources)]
    return roof
