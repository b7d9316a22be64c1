"""Sensors. Their readings are recorded with each repeat, and each can end a cooldown."""

import os
from importlib import import_module
from typing import Any, Protocol, runtime_checkable

THROTTLED = "throttled"
"""A reading whose name ends so is 1 while the device says that it is holding back."""

# The Linux drivers that report a processor's temperature, not a disk's or a battery's.
_CPU_DRIVERS = ("coretemp", "k10temp", "k8temp", "zenpower", "cpu", "soc", "x86_pkg_temp")
# NVML's clock event reasons: power cap, hardware slowdown, both thermal ones, and power brake.
_NVML_SLOWDOWNS = 0x4 | 0x8 | 0x20 | 0x40 | 0x80


class SensorError(RuntimeError):
    """A sensor is missing, or cannot be read."""


@runtime_checkable
class Sensor(Protocol):
    def read(self) -> dict[str, float]:
        """Readings by name. A name includes the unit."""


class CpuTemperature:
    """The hottest core. As a predicate: whether it is under ``below`` degrees Celsius."""

    _NAME = "CPU temperature (°C)"

    def __init__(self, below: float | None = None) -> None:
        self._below = below
        self.read()

    def read(self) -> dict[str, float]:
        chips = _ask_psutil("sensors_temperatures") or {}
        found = [
            entry.current
            for driver, entries in chips.items()
            for entry in entries
            if driver.lower().startswith(_CPU_DRIVERS) and entry.current
        ]
        if not found:
            raise SensorError(
                "this system reports no CPU temperature (virtual machines, macOS and Windows do "
                "not). Cool down for a fixed time instead."
            )
        return {self._NAME: float(max(found))}

    def __call__(self) -> bool:
        return self.read()[self._NAME] < _needed(self._below, "CpuTemperature(below=...)")


class CpuFrequency:
    """The cores' mean clock. As a predicate: whether it has reached ``at_least`` MHz."""

    _NAME = "CPU frequency (MHz)"

    def __init__(self, at_least: float | None = None) -> None:
        self._at_least = at_least
        self.read()

    def read(self) -> dict[str, float]:
        frequency = _ask_psutil("cpu_freq")
        if not frequency or not frequency.current:
            raise SensorError(
                "this system reports no CPU frequency. Cool down for a fixed time instead."
            )
        return {self._NAME: float(frequency.current)}

    def __call__(self) -> bool:
        return self.read()[self._NAME] >= _needed(self._at_least, "CpuFrequency(at_least=...)")


class NvidiaGpu:
    """Temperature, clock and throttling, from NVML.

    ``index`` is the GPU's in ``nvidia-smi``. By default it is the first GPU of
    ``CUDA_VISIBLE_DEVICES``, which a program knows as ``cuda:0``.

    As a predicate: whether it is not throttled, and under ``below`` degrees Celsius if given.
    Built from NVML's documentation and tested against a stand-in, not on a GPU.
    """

    def __init__(self, below: float | None = None, *, index: int | None = None) -> None:
        self._below = below
        self._name = "the GPU"
        self._nvml = _imported("pynvml", "nvidia-ml-py")
        self._ask("nvmlInit")
        if index is None:
            index = self._first_visible()
        self._name = f"GPU {index}"
        self._handle = self._ask("nvmlDeviceGetHandleByIndex", index)
        self.read()

    def read(self) -> dict[str, float]:
        nvml, handle = self._nvml, self._handle
        temperature = self._ask(
            "nvmlDeviceGetTemperature nvmlDeviceGetTemperatureV", handle, nvml.NVML_TEMPERATURE_GPU
        )
        clock = self._ask("nvmlDeviceGetClockInfo", handle, nvml.NVML_CLOCK_SM)
        reasons = self._ask(
            "nvmlDeviceGetCurrentClocksEventReasons nvmlDeviceGetCurrentClocksThrottleReasons",
            handle,
        )
        return {
            f"{self._name} temperature (°C)": float(temperature),
            f"{self._name} clock (MHz)": float(clock),
            f"{self._name} {THROTTLED}": float(bool(reasons & _NVML_SLOWDOWNS)),
        }

    def __call__(self) -> bool:
        temperature, _, throttled = self.read().values()
        return not throttled and (self._below is None or temperature < self._below)

    def _first_visible(self) -> int:
        """NVML itself ignores the variable, whose entries are indexes or the starts of UUIDs."""
        visible = os.environ.get("CUDA_VISIBLE_DEVICES", "0")
        first = visible.partition(",")[0].strip()
        if first.isdecimal():
            return int(first)
        if first.startswith("MIG-"):
            instance = self._ask("nvmlDeviceGetHandleByUUID", first)
            parent = self._ask("nvmlDeviceGetDeviceHandleFromMigDeviceHandle", instance)
            return int(self._ask("nvmlDeviceGetIndex", parent))
        if first.startswith("GPU-"):
            for index in range(self._ask("nvmlDeviceGetCount")):
                handle = self._ask("nvmlDeviceGetHandleByIndex", index)
                if os.fsdecode(self._ask("nvmlDeviceGetUUID", handle)).startswith(first):
                    return index
        raise SensorError(f"CUDA_VISIBLE_DEVICES={visible!r} names no GPU that nvidia-smi lists")

    def _ask(self, names: str, *arguments: object) -> Any:
        """Drivers of different ages know a function by different names."""
        failure = None
        for name in names.split():
            try:
                return getattr(self._nvml, name)(*arguments)
            except (AttributeError, self._nvml.NVMLError) as error:
                failure = failure or error
        raise SensorError(
            f"NVML cannot read {self._name} ({failure}). Check that nvidia-smi lists it."
        ) from failure


def _ask_psutil(function: str) -> Any:
    """None where the platform lacks the function or its source."""
    psutil = _imported("psutil", "psutil")
    try:
        return getattr(psutil, function)()
    except (AttributeError, NotImplementedError, OSError):
        return None


def _imported(module: str, package: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise SensorError(f"this sensor needs a package: pip install {package}") from error


def _needed(limit: float | None, usage: str) -> float:
    if limit is None:
        raise ValueError(f"to wait for this sensor, give it a limit: {usage}")
    return limit
