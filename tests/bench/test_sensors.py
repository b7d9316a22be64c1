"""No test machine is sure to have these sensors, so psutil's and NVML's answers are stand-ins."""

import sys
from types import SimpleNamespace

import psutil
import pytest

from opclock import bench
from simulated_device import Device

THERMAL_SLOWDOWN, IDLE = 0x20, 0x1


class NvmlError(Exception):
    pass


@pytest.fixture
def device():
    return Device()


@pytest.fixture
def nvml(monkeypatch, device):
    """An older driver, which knows the reasons only by their former name."""

    def not_found(handle):
        raise NvmlError("Function Not Found")

    module = SimpleNamespace(
        NVMLError=NvmlError,
        NVML_TEMPERATURE_GPU=0,
        NVML_CLOCK_SM=1,
        nvmlInit=lambda: None,
        nvmlDeviceGetHandleByIndex=lambda index: [device][index],
        nvmlDeviceGetTemperature=lambda handle, sensor: handle.temperature,
        nvmlDeviceGetClockInfo=lambda handle, clock: 1410,
        nvmlDeviceGetCurrentClocksEventReasons=not_found,
        nvmlDeviceGetCurrentClocksThrottleReasons=lambda handle: (
            THERMAL_SLOWDOWN if handle.temperature > handle.throttles_at else IDLE
        ),
    )
    monkeypatch.setitem(sys.modules, "pynvml", module)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return module


def heat(device, **options):
    return bench.measure(device.work, number=1, repeat=40, warmup=0, clock=device, **options)


def test_a_gpu_that_says_it_throttled_is_flagged(nvml, device):
    timing = heat(device, sensors=[bench.NvidiaGpu()])
    assert {it.code: it.repeat for it in timing.warnings} == {
        "throttling": 25,
        "device_throttled": 25,
    }
    assert timing.readings["GPU 0 temperature (°C)"][:2] == [41, 42]


def test_waiting_for_the_gpu_prevents_it(nvml, device):
    timing = heat(device, cooldown_until=bench.NvidiaGpu(below=55))
    assert timing.warnings == []
    assert max(timing.readings["GPU 0 temperature (°C)"]) <= 56


def test_a_sensor_that_fails_midway_keeps_the_result_and_is_no_pass(nvml, device):
    def clock(handle, kind):
        if device.calls >= 10:
            raise NvmlError("GPU is lost")
        return 1410

    nvml.nvmlDeviceGetClockInfo = clock
    timing = heat(device, cooldown_until=bench.NvidiaGpu())
    assert timing.readings["GPU 0 clock (MHz)"][8:11] == [1410, None, None]
    assert timing.cooldowns[-1].verified is False
    assert "GPU is lost" in timing.warnings[-1].message


@pytest.fixture
def three_gpus(nvml):
    gpus = [SimpleNamespace(temperature=40 + index, throttles_at=90) for index in range(3)]
    nvml.nvmlDeviceGetCount = lambda: len(gpus)
    nvml.nvmlDeviceGetHandleByIndex = gpus.__getitem__
    nvml.nvmlDeviceGetIndex = gpus.index
    nvml.nvmlDeviceGetUUID = lambda handle: f"GPU-{gpus.index(handle)}abc-def"
    nvml.nvmlDeviceGetHandleByUUID = {"MIG-77": "a part of GPU 2"}.get
    nvml.nvmlDeviceGetDeviceHandleFromMigDeviceHandle = {"a part of GPU 2": gpus[2]}.get


@pytest.mark.parametrize(("visible", "index"), [("2,0", 2), ("GPU-1a", 1), ("MIG-77", 2)])
def test_the_gpu_is_the_one_that_the_program_sees_first(three_gpus, monkeypatch, visible, index):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert bench.NvidiaGpu().read()[f"GPU {index} temperature (°C)"] == 40 + index
    assert bench.NvidiaGpu(index=0).read()["GPU 0 temperature (°C)"] == 40


@pytest.mark.parametrize("visible", ["", "-1", "GPU-9"])
def test_no_gpu_is_watched_if_the_program_sees_none(three_gpus, monkeypatch, visible):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    with pytest.raises(bench.SensorError, match="names no GPU"):
        bench.NvidiaGpu()


def test_without_nvml_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pynvml", None)
    with pytest.raises(bench.SensorError, match="pip install nvidia-ml-py"):
        bench.NvidiaGpu()


def chips(monkeypatch, **temperatures):
    found = {
        name: [SimpleNamespace(current=it) for it in all] for name, all in temperatures.items()
    }
    monkeypatch.setattr(psutil, "sensors_temperatures", lambda: found, raising=False)


def test_the_cpu_is_as_hot_as_its_hottest_core(monkeypatch):
    chips(monkeypatch, coretemp=[50, 61], nvme=[80])
    assert list(bench.CpuTemperature().read().values()) == [61]
    assert (bench.CpuTemperature(below=70)(), bench.CpuTemperature(below=60)()) == (True, False)
    with pytest.raises(ValueError, match="give it a limit"):
        bench.CpuTemperature()()


def test_a_disk_is_not_taken_for_the_cpu(monkeypatch):
    chips(monkeypatch, nvme=[30])
    with pytest.raises(bench.SensorError, match="no CPU temperature"):
        bench.CpuTemperature(below=60)


def test_cpu_frequency(monkeypatch):
    monkeypatch.setattr(psutil, "cpu_freq", lambda: SimpleNamespace(current=1200), raising=False)
    assert (bench.CpuFrequency(at_least=1000)(), bench.CpuFrequency(at_least=2000)()) == (
        True,
        False,
    )
    monkeypatch.setattr(psutil, "cpu_freq", lambda: None)
    with pytest.raises(bench.SensorError, match="no CPU frequency"):
        bench.CpuFrequency()
