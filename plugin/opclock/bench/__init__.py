"""Repeated timings that can be trusted: of a function, of two, or of each layer of a model."""

from opclock.bench.cache import flush_cache
from opclock.bench.decorators import profiled, timed
from opclock.bench.functions import compare, measure
from opclock.bench.models import profile_model
from opclock.bench.operators import OperatorProfile
from opclock.bench.results import Comparison, ModelProfile, Sweep
from opclock.bench.sensors import CpuFrequency, CpuTemperature, NvidiaGpu, SensorError
from opclock.bench.sweeps import sweep
from opclock.model.benchmark import Timing

__all__ = [
    "Comparison",
    "CpuFrequency",
    "CpuTemperature",
    "ModelProfile",
    "NvidiaGpu",
    "OperatorProfile",
    "SensorError",
    "Sweep",
    "Timing",
    "compare",
    "flush_cache",
    "measure",
    "profile_model",
    "profiled",
    "sweep",
    "timed",
]
