"""The dense peaks of common accelerators, for what a trace shows as one device."""

import re
from typing import NamedTuple

from opclock.model.devices import Device


class Chip(NamedTuple):
    name: str
    pattern: str
    """Matches the model as a trace records it."""
    gigabytes_per_s: float
    teraflops: dict[str, float]
    """By precision, without sparsity."""
    source: str
    signature: tuple[tuple[int, int], int, int] | None = None
    """Compute capability, cores and GiB of memory, by which a chip without a name is known."""
    per_core: bool = False
    """Its figures are of one core, and a device has as many as ran."""


def _peaks(
    fp64: float = 0, fp32: float = 0, tf32: float = 0, fp16: float = 0, fp8: float = 0,
    int8: float = 0, fp4: float = 0, bf16: bool = True,
) -> dict[str, float]:  # fmt: skip
    listed = {
        "float64": fp64, "float32": fp32, "tf32": tf32, "float16": fp16, "bfloat16": fp16 * bf16,
        "float8": fp8, "int8": int8 or fp8, "float4": fp4,
    }  # fmt: skip
    return {precision: peak for precision, peak in listed.items() if peak}


def _nvidia(product: str) -> str:
    return f"NVIDIA's {product} datasheet"


_HOPPER = _peaks(67, 67, 494.7, 989.4, 1978.9)
_AMPERE = _peaks(19.5, 19.5, 156, 312, int8=624)
_CDNA3 = _peaks(163.4, 163.4, 653.7, 1307.4, 2614.9)
_CDNA2 = "ROCm's page on the MI250's architecture"
_JAX = "JAX's table of TPUs"
_NEURON = "AWS Neuron's architecture guide, divided by the chip's cores"

# The first that matches wins.
CHIPS = (
    Chip("GB200", "GB200", 8000, _peaks(40, 80, 1250, 2500, 5000, fp4=10000), _nvidia("Blackwell")),
    Chip("B200", "B200", 7700, _peaks(37, 75, 1100, 2250, 4500, fp4=9000), _nvidia("Blackwell"),
         ((10, 0), 148, 179)),
    Chip("H200 SXM", "H200(?! NVL)", 4800, _HOPPER, _nvidia("H200"), ((9, 0), 132, 140)),
    Chip("H100 PCIe", "H100 PCIe", 2000, _peaks(51.2, 51.2, 378, 756, 1513), _nvidia("H100"),
         ((9, 0), 114, 80)),
    Chip("H100 SXM", "H100.*(HBM3|SXM)", 3350, _HOPPER, _nvidia("H100"), ((9, 0), 132, 80)),
    Chip("A100 80GB PCIe", "A100 80GB PCIe", 1935, _AMPERE, _nvidia("A100")),
    Chip("A100 80GB", "A100(?!.*40GB)", 2039, _AMPERE, _nvidia("A100"), ((8, 0), 108, 80)),
    Chip("A100 40GB", "A100", 1555, _AMPERE, _nvidia("A100"), ((8, 0), 108, 40)),
    Chip("L40S", "L40S", 864, _peaks(0, 91.6, 183, 362, 733), _nvidia("L40S")),
    Chip("L4", "L4", 300, _peaks(0, 30.3, 60, 121, 242.5), _nvidia("L4"), ((8, 9), 58, 22)),
    Chip("A40", "A40", 696, _peaks(0, 37.4, 74.8, 149.7, int8=299.3), _nvidia("A40")),
    Chip("A10", "A10", 600, _peaks(0, 31.2, 62.5, 125, int8=250), _nvidia("A10")),
    Chip("T4", "T4", 320, _peaks(0, 8.1, 0, 65, int8=130, bf16=False), _nvidia("T4"),
         ((7, 5), 40, 15)),
    Chip("V100 PCIe", "V100-PCIE", 900, _peaks(7, 14, 0, 112, bf16=False), _nvidia("V100")),
    Chip("V100 SXM2", "V100-(SXM2|DGXS)", 900, _peaks(7.8, 15.7, 0, 125, bf16=False),
         _nvidia("V100")),
    Chip("MI350X", "MI350X", 8000, _peaks(72.1, 144.2, 0, 2309.6, 4614), "AMD's MI350X brochure"),
    Chip("MI325X", "MI325X", 6000, _CDNA3, "AMD's MI325X data sheet", ((9, 4), 304, 256)),
    Chip("MI300X", "MI300X", 5300, _CDNA3, "AMD's MI300X data sheet", ((9, 4), 304, 192)),
    Chip("MI300A", "MI300A", 5300, _peaks(122.6, 122.6, 490.3, 980.6, 1961.2),
         "AMD's MI300A data sheet"),
    Chip("MI210 or MI250 die", "MI2[15]0", 1600, _peaks(45.3, 45.3, 0, 181, int8=181), _CDNA2,
         ((9, 0), 104, 64)),
    Chip("MI250X die", "MI250X", 1600, _peaks(47.9, 47.9, 0, 191.5, int8=191.5), _CDNA2,
         ((9, 0), 110, 64)),
    Chip("TPU v6e", "TPU v6( lite|e)", 1640, _peaks(fp16=920, fp8=920, int8=1840), _JAX),
    Chip("TPU v5e", "TPU v5( lite|e)", 820, _peaks(fp16=197, int8=394), _JAX),
    Chip("TPU v5p", "TPU v5p?", 2460, _peaks(fp16=459, int8=918), _JAX),
    Chip("TPU v4", "TPU v4(?! lite)", 1230, _peaks(fp16=275), _JAX),
    Chip("Trainium2", "trn2|Trainium2", 2900 / 8,
         _peaks(0, 181 / 8, 667 / 8, 667 / 8, 1299 / 8), _NEURON, per_core=True),
    Chip("Trainium", "trn1n?|Trainium", 880 / 2,
         _peaks(0, 47.5 / 2, 190 / 2, 190 / 2, 190 / 2, 380 / 2), _NEURON, per_core=True),
)  # fmt: skip

NAMELESS = ("", "AMD Radeon Graphics")
_MEMORY_TOLERANCE = 0.08


def find_chip(device: Device) -> Chip | None:
    """None also for a part of a chip, such as a MIG slice or a partition of an MI300X."""
    if "MIG" in device.model:
        return None
    if device.model in NAMELESS:
        if None in (device.compute_capability, device.cores, device.memory_bytes):
            return None
        candidates = [chip for chip in CHIPS if _has_capability(chip, device)]
    else:
        candidates = [
            chip for chip in CHIPS if re.search(rf"\b({chip.pattern})\b", device.model, re.I)
        ]
    return next((chip for chip in candidates if _has_size(chip, device)), None)


def _has_capability(chip: Chip, device: Device) -> bool:
    return chip.signature is not None and chip.signature[0] == device.compute_capability


def _has_size(chip: Chip, device: Device) -> bool:
    if chip.signature is None:
        return True
    _, cores, gibibytes = chip.signature
    memory = (device.memory_bytes or gibibytes * 2**30) / 2**30
    return device.cores in (None, cores) and abs(memory / gibibytes - 1) < _MEMORY_TOLERANCE
