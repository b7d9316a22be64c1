"""What the events on a device's streams are, on any of Kineto's back ends."""

import re
from functools import lru_cache
from typing import Any

from opclock.columns.arrays import NONE
from opclock.model.arguments import Arguments
from opclock.model.events import COPIES, Kind
from opclock.model.operators import Lane
from opclock.readers.chrome.layout import whole_number
from opclock.readers.chrome.table import EventTable, EventType
from opclock.readers.common import gpu_work
from opclock.readers.common.labels import Label
from opclock.readers.pytorch.args import work_of

_WORK = re.compile(r"(\w+_)?(kernel|memcpy|memset)|mtia_ccp_events", re.IGNORECASE)
_NOTES = re.compile(
    r"\w+_(user_annotation|sync|profiler_range|scope_profiler|notifier|insight)|cuda_event",
    re.IGNORECASE,
)
_MTIA_NOTES = ("event_wait", "event_record")
_DEVICE = re.compile(r"(?!CPU)([A-Za-z]+)[ :](\d+)")
_STREAM = re.compile(r"(?:stream )?(-?\d+)", re.IGNORECASE)


def is_on_device(event_type: EventType) -> bool:
    return _is_of_a_device(event_type.category)


def is_work(event_type: EventType) -> bool:
    return _is_of_work(event_type.category) and event_type.name not in _MTIA_NOTES


@lru_cache(maxsize=256)
def _is_of_a_device(category: str) -> bool:
    return _is_of_work(category) or bool(_NOTES.fullmatch(category))


@lru_cache(maxsize=256)
def _is_of_work(category: str) -> bool:
    return bool(_WORK.fullmatch(category))


def device_label(event_type: EventType) -> Label:
    if not is_work(event_type):
        return Label(Kind.DEVICE_NOTE, event_type.name)
    work = work_of(event_type.attributes)
    if work.direction:
        kind = gpu_work.copy_kind(work.direction.replace("_", ""))
    elif event_type.category.lower().endswith(("memcpy", "memset")):
        kind = gpu_work.copy_kind(event_type.name)
    else:
        kind = gpu_work.kind_of(event_type.name)
    if kind in COPIES:
        return Label(
            kind, event_type.name, flags=gpu_work.memory_flags(event_type.name), value=work.copied
        )
    geometry, arguments = _launched_with(event_type.attributes)
    return Label(kind, event_type.name, detail=geometry, arguments=arguments)


@lru_cache(maxsize=4096)
def _launched_with(attributes: tuple[Any, ...]) -> tuple[str, Arguments]:
    work = work_of(attributes)
    return work.geometry, work.arguments


def device_lane(table: EventTable, event_type: EventType) -> Lane:
    name = table.threads.get(event_type.track) or event_type.track.tid
    if stream := _STREAM.fullmatch(name):
        name = f"Stream {stream[1]}"
    # Annotations span the kernels, and would push them down a row.
    title = name if is_work(event_type) else f"{name} annotations"
    return Lane(title, _device(table, event_type), nests=False)


def _device(table: EventTable, event_type: EventType) -> str:
    pid = event_type.track.pid
    for name in (table.process_labels.get(pid, ""), table.processes.get(pid, "")):
        if found := _DEVICE.fullmatch(name):
            return f"{found[1].upper()}:{found[2]}"
    index = whole_number(work_of(event_type.attributes).device)
    family = "MTIA" if event_type.category.startswith("mtia") else "GPU"
    return f"{family}:{pid if index == NONE else index}"
