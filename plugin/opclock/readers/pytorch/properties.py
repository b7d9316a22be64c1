"""The accelerators that a Kineto trace describes."""

from typing import Any

from msgspec import Struct

from opclock.decode.json_document import JsonDocument
from opclock.model.devices import Device
from opclock.model.operators import HOST
from opclock.model.recording import Recording
from opclock.readers.pytorch.args import count_or_none


class _Properties(Struct, rename="camel"):
    id: Any = None
    name: str = ""
    total_global_mem: Any = None
    num_sms: Any = None
    compute_major: int | None = None
    compute_minor: int = 0


def describe_devices(document: JsonDocument, recording: Recording) -> list[Device]:
    """Describe each device that has a lane."""
    listed = document.field("deviceProperties", list[_Properties]) or []
    by_index = {str(properties.id): properties for properties in listed}
    # ROCm numbers the processors before the GPUs in its events, but not in this list.
    alike = len({(properties.name, properties.num_sms) for properties in listed}) == 1
    devices = []
    for name in dict.fromkeys(lane.device for lane in recording.lanes if lane.device != HOST):
        if found := by_index.get(name.rpartition(":")[2], listed[0] if alike else None):
            major = found.compute_major
            devices.append(
                Device(
                    name,
                    found.name,
                    count_or_none(found.total_global_mem),
                    count_or_none(found.num_sms),
                    None if major is None else (major, found.compute_minor),
                )
            )
    return devices
