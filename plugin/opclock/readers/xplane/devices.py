"""What a device's plane says about its hardware."""

from opclock.model.devices import Device
from opclock.readers.tensorflow.devices import device_name
from opclock.readers.xplane.plane import Plane


def device_of(plane: Plane) -> Device:
    def number(stat: str, scale: float = 1) -> float | None:
        value = plane.stats.get(stat)
        return value * scale if isinstance(value, int | float) and 0 < value < 2**63 else None

    def count(stat: str) -> int | None:
        return int(number(stat) or 0) or None

    model = plane.stats.get("device_type_string") or plane.stats.get("gpu_device_name")
    major, minor = count("compute_cap_major"), count("compute_cap_minor")
    # ROCm's tracer assumes two transfers per clock, and so records half of an MI300X's bandwidth.
    is_amd = plane.stats.get("device_vendor") == "AMD"
    gpu_bandwidth = None if is_amd else number("memory_bandwidth", 1.0)
    return Device(
        device_name(plane.name),
        model if isinstance(model, str) else "",
        memory_bytes=count("memory_size"),
        cores=count("core_count"),
        compute_capability=(major, minor or 0) if major else None,
        peak_flops_per_s=number("peak_teraflops_per_second", 1e12),
        peak_bytes_per_s=number("peak_hbm_bw_gigabytes_per_second", 1e9) or gpu_bandwidth,
    )
