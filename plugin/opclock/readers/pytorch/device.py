"""What the events on a device's streams are, on any of Kineto's back ends."""

import re

from opclock.columns.arrays import NONE
from opclock.model.events import COPIES, Kind
from opclock.model.operators import Lane
from opclock.readers.chrome.decoding import whole_number
from opclock.readers.chrome.table import Sort, Table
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


def is_on_device(sort: Sort) -> bool:
    return bool(_WORK.fullmatch(sort.category) or _NOTES.fullmatch(sort.category))


def is_work(sort: Sort) -> bool:
    return bool(_WORK.fullmatch(sort.category)) and sort.name not in _MTIA_NOTES


def device_label(sort: Sort) -> Label:
    if not is_work(sort):
        return Label(Kind.DEVICE_NOTE, sort.name)
    work = work_of(sort.traits)
    if work.direction:
        kind = gpu_work.copy_kind(work.direction.replace("_", ""))
    elif sort.category.lower().endswith(("memcpy", "memset")):
        kind = gpu_work.copy_kind(sort.name)
    else:
        kind = gpu_work.kind_of(sort.name)
    if kind in COPIES:
        return Label(kind, sort.name, flags=gpu_work.memory_flags(sort.name), value=work.copied)
    return Label(kind, sort.name, detail=work.geometry, arguments=work.arguments)


def device_lane(table: Table, sort: Sort) -> Lane:
    name = table.threads.get(sort.track) or sort.track.tid
    if stream := _STREAM.fullmatch(name):
        name = f"Stream {stream[1]}"
    # Annotations span the kernels, and would push them down a row.
    title = name if is_work(sort) else f"{name} annotations"
    return Lane(title, _device(table, sort), nests=False)


def _device(table: Table, sort: Sort) -> str:
    pid = sort.track.pid
    for name in (table.process_labels.get(pid, ""), table.processes.get(pid, "")):
        if found := _DEVICE.fullmatch(name):
            return f"{found[1].upper()}:{found[2]}"
    index = whole_number(work_of(sort.traits).device)
    family = "MTIA" if sort.category.startswith("mtia") else "GPU"
    return f"{family}:{pid if index == NONE else index}"
