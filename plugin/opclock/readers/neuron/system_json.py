"""A system trace as JSON: the tool's export, and what ``nrt_sys_trace_fetch_events`` returns."""

import re
from decimal import Decimal

import numpy as np
from msgspec import Struct

from opclock.columns.arrays import NONE
from opclock.decode.json_document import JsonDocument, json_head
from opclock.io.source import ReadOptions, Source
from opclock.model.recording import Interner, Recording, string_table
from opclock.readers.neuron import system_spans
from opclock.readers.neuron.caveats import report_documentation_only, report_vendor_warning
from opclock.readers.neuron.system_events import to_recordings
from opclock.readers.neuron.system_spans import FRAMEWORK, HARDWARE, RUNTIME, WHOLE
from opclock.readers.reader import Reader

FORMAT = "neuron-system-json"
_EXPORT = re.compile(r'"(?:trace_events?|cpu_util|mem_usage|device_mem_usage)"\s*:\s*\[')
_EXPORTED_FIELD = re.compile(r'"(?:instance_id|lnc_idx|nc_idx)"\s*:|"(?:nrt_|nc_exec)')
_FETCHED = (re.compile(r'"events"\s*:\s*\['), re.compile('"event_type"'), re.compile('"nc_idx"'))
_PHASES = {"start": system_spans.START, "stop": system_spans.STOP}
_NS_PER_UNIT = {"us": 10**3, "ms": 10**6}


class Attributes(Struct, gc=False):
    nc_idx: int = NONE
    lnc_idx: int = NONE
    device_core_idx: int = NONE
    exec_id: int = NONE
    size: int = NONE
    nc_timestamp_ns: int = NONE
    nc_start_timestamp_ns: int = NONE
    model_id: int | str = ""
    model_name: str = ""
    tensor_name: str = ""


class Event(Attributes, gc=False):
    """One record of a system trace.

    The export has whole spans with their attributes; fetching gives starts and stops.
    """

    name: str = ""
    event_type: str = ""
    timestamp: int | Decimal = NONE
    """Not a float, which would lose the last digits of a Unix time."""
    timestamp_ns: int | Decimal = NONE
    timestamp_unit: str = ""
    duration: int | Decimal = NONE
    phase: str = ""
    tracking_id: int = NONE
    group: str = ""
    trace_event_source: str = ""
    instance_id: str = ""
    process_id: int | str = ""
    thread_id: int = NONE
    data: Attributes | None = None

    def __post_init__(self) -> None:
        self.phase = self.phase.strip().lower()


class _Warning(Struct):
    message: str = ""


def _sniff(source: Source) -> bool:
    head = json_head(source)
    is_export = _EXPORT.search(head) and _EXPORTED_FIELD.search(head)
    return '"traceEvents"' not in head and bool(
        is_export or all(pattern.search(head) for pattern in _FETCHED)
    )


def _read(source: Source, options: ReadOptions) -> list[Recording]:
    recording = Recording(source.path, FORMAT)
    document = JsonDocument(source, recording.diagnostics)
    lists = dict.fromkeys(("trace_event", "trace_events", "events"), Event)
    collector = Collector()
    for _, events in document.batches(lists, ("warnings",)):
        collector.add(events)
    for warning in document.field("warnings", list[_Warning]) or ():
        report_vendor_warning(recording, warning.message)
    return collector.finish(recording, source)


class Collector:
    """Gathers batches of events as columns."""

    def __init__(self) -> None:
        self._texts: Interner[str] = string_table()
        self._batches: list[system_spans.Spans] = []
        self._pairing = [np.zeros((0, 2), np.int64)]

    def add(self, events: list[Event]) -> None:
        self._batches.append(system_spans.from_rows(map(self._row, events)))
        pairing = [(_PHASES.get(event.phase, WHOLE), event.tracking_id % 2**63) for event in events]
        self._pairing.append(np.array(pairing, np.int64).reshape(-1, 2))

    def finish(self, recording: Recording, source: Source) -> list[Recording]:
        report_documentation_only(recording)
        phase, pair_id = np.concatenate(self._pairing).T
        records = system_spans.joined(self._batches)
        spans = system_spans.paired(records, phase, pair_id, source.path, recording.diagnostics)
        return to_recordings(recording, source, spans, list(self._texts))

    def _row(self, event: Event) -> tuple[int, ...]:
        texts, data = self._texts, event.data or event
        is_framework = "framework" in (event.trace_event_source, event.group.partition("-")[0])
        is_hardware = event.trace_event_source == "neuron_hw"
        scale = _NS_PER_UNIT.get(event.timestamp_unit, 1)
        return (
            texts[event.name or event.event_type],
            max(_nanoseconds(event.timestamp_ns), _nanoseconds(event.timestamp, scale)),
            0 if event.phase in (*_PHASES, "instant") else _nanoseconds(event.duration, scale),
            FRAMEWORK if is_framework else HARDWARE if is_hardware else RUNTIME,
            texts[f"{event.instance_id} {event.process_id}"],
            NONE if event.thread_id == NONE else event.thread_id % 2**63,
            max(event.nc_idx, event.lnc_idx, data.nc_idx),
            max(event.device_core_idx, data.device_core_idx),
            data.exec_id,
            data.size,
            max(data.nc_timestamp_ns, data.nc_start_timestamp_ns),
            *(
                texts[str(value)] if value else NONE
                for value in (data.model_id, data.model_name, data.tensor_name)
            ),
        )


def _nanoseconds(time: int | Decimal, scale: int = 1) -> int:
    is_number = isinstance(time, int) or time.is_finite()
    return round(time * scale) if is_number and 0 <= time < 2**62 // scale else NONE


READER = Reader(FORMAT, _sniff, _read, names=("system_profile.json",))
