"""opclock: where a model's time goes, operator by operator, on the CPU and the accelerator."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opclock import bench as bench
    from opclock import huggingface as huggingface
    from opclock import keras as keras
    from opclock import lightning as lightning
    from opclock.capture.notifications import Notification as Notification
    from opclock.capture.notifications import SyncPoint as SyncPoint
    from opclock.capture.onnx_runtime import profile_onnx as profile_onnx
    from opclock.capture.regions import region as region
    from opclock.capture.writer import Writer as Writer
    from opclock.model.errors import InputError as InputError
    from opclock.run import Run as Run
    from opclock.run import load as load

__version__ = "0.2.0"
__all__ = [
    "InputError",
    "Notification",
    "Run",
    "SyncPoint",
    "Writer",
    "load",
    "profile_onnx",
    "region",
]

# Names are imported on first use: TensorBoard imports this package at start-up, and
# `opclock.keras` imports a framework.
_SUBMODULES = ("bench", "huggingface", "keras", "lightning")
_HOMES = {
    "InputError": "model.errors",
    "Notification": "capture.notifications",
    "Run": "run",
    "SyncPoint": "capture.notifications",
    "Writer": "capture.writer",
    "load": "run",
    "profile_onnx": "capture.onnx_runtime",
    "region": "capture.regions",
}


def __getattr__(name: str) -> object:
    if name in _SUBMODULES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        # Kept, so that `opclock.region` costs a loop no import.
        found = globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
