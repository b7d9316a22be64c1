"""An XSpace file, as TensorFlow 2 and JAX write it: one plane for the host and one per device."""

import re
from collections.abc import Sequence

import numpy as np

from opclock.columns.arrays import NONE, max_by, min_by, number_groups
from opclock.decode import wire
from opclock.io.source import ReadOptions, Source
from opclock.model.devices import Device
from opclock.model.events import Kind
from opclock.model.operators import Lane
from opclock.model.recording import Recording
from opclock.readers.reader import Reader
from opclock.readers.tensorflow.devices import device_name
from opclock.readers.xplane.devices import device_of
from opclock.readers.xplane.encoded import EncodedPlane
from opclock.readers.xplane.gpu import add_gpu, decode_gpu
from opclock.readers.xplane.host import Launches, decode_host, label_host
from opclock.readers.xplane.memory import add_memory
from opclock.readers.xplane.plane import Plane
from opclock.readers.xplane.xla.reading import add_xla
from opclock.readers.xplane.xla.tpu import add_tpu_steps, decode_tpu

FORMAT = "xplane"

_PLANES, _ERRORS, _WARNINGS, _HOSTS = 1, 2, 3, 4
_PLANE_NAME = re.compile(rb"/host:|/device:|Task Environment|Host Threads")
_HOST_PLANE = re.compile(r"/host:(CPU|\d)|Host Threads")
_EPOCH_LIKE_NS = 10**18


def _sniff(source: Source) -> bool:
    plane = next(wire.nested(source.head, _PLANES), b"") if source.head[:1] == b"\n" else b""
    return not wire.first(plane, 1) and bool(_PLANE_NAME.match(wire.first(plane, 2)))


def _read(source: Source, options: ReadOptions) -> list[Recording]:
    data = memoryview(source.read_bytes())
    source.cut_short |= not wire.is_whole(data)
    recording = Recording(source.path, FORMAT, fidelity=2)
    recording.host = (
        wire.first(data, _HOSTS).decode(errors="replace") or source.name.partition(".")[0]
    )
    for problem in (*wire.nested(data, _ERRORS), *wire.nested(data, _WARNINGS)):
        text = bytes(problem).decode(errors="replace")
        recording.diagnostics.add(
            "profiler_warning", f"{source.path}: the profiler reported: {text}"
        )
    planes = [EncodedPlane(plane, recording) for plane in wire.nested(data, _PLANES)]
    # Each plane lets go of its part of the file as it is decoded.
    del data
    add_planes(recording, planes)
    return [recording]


def add_planes(recording: Recording, planes: Sequence[Plane]) -> None:
    hosts = [plane for plane in planes if _HOST_PLANE.match(plane.name)] or [
        EncodedPlane(b"", recording)
    ]
    gpus = [plane for plane in planes if plane.name.startswith("/device:GPU")]
    tpus = [plane for plane in planes if plane.name.startswith("/device:TPU:")]
    for plane in hosts:
        decode_host(plane)
    for plane in gpus:
        decode_gpu(plane)
    for plane in tpus:
        decode_tpu(plane)
    devices = (device_of(plane) for plane in (*gpus, *tpus))
    recording.devices = [device for device in devices if device != Device(device.name)]
    _report_unread(recording, [plane for plane in planes if plane not in (*gpus, *tpus)])

    hosts.sort(key=len, reverse=True)
    launched = np.concatenate([[NONE], *(plane.number("correlation_id") for plane in gpus)])
    events, found = zip(
        *(label_host(plane, recording, launched[launched != NONE]) for plane in hosts), strict=True
    )
    launches = Launches(*map(np.concatenate, zip(*found, strict=True)))
    metadata = [plane for plane in planes if plane.name == "/host:metadata"]
    compiled = add_xla(events[0], gpus, tpus, metadata, recording)
    positions = [host.add() for host in events]
    kernels = {
        device_name(plane.name): add_gpu(plane, recording, hosts[0], launches, from_xla)
        for plane, from_xla in zip(gpus, compiled, strict=True)
    }
    has_marks = any(plane.has("step_num").any() for plane in hosts)
    if not has_marks and not any(add_tpu_steps(plane, recording) for plane in tpus):
        _add_group_steps(recording, [*hosts, *gpus])
    for plane, position in zip(hosts, positions, strict=True):
        add_memory(plane, recording, position, kernels if plane is hosts[0] else {})
    _set_origin(recording, planes)


def _report_unread(recording: Recording, planes: list[Plane]) -> None:
    for plane in planes:
        if plane.name.startswith("/device:"):
            plane.decode_events(())
            recording.diagnostics.add(
                "unknown_device",
                f"{recording.path}: the events of {plane.name} are left out, because only the "
                "host, GPUs and TPUs are read from an XPlane. Use that device's own profiler.",
                len(plane),
            )


def _add_group_steps(recording: Recording, planes: list[Plane]) -> None:
    """Older TensorFlow has no step marks, but groups each step's events under one id."""
    grouped = [(plane, np.flatnonzero(plane.has("group_id"))) for plane in planes]
    if not any(len(rows) for _, rows in grouped):
        return
    columns = [
        [
            column[rows]
            for column in (
                plane.number("group_id"),
                plane.number("step_name"),
                plane.start,
                plane.end,
            )
        ]
        for plane, rows in grouped
    ]
    ids, numbers, start, end = np.concatenate(columns, axis=1)
    group, first = number_groups(ids)
    opens = min_by(group, start, len(first))
    recording.extend(
        opens,
        duration=max_by(group, end, len(first)) - opens,
        lane=recording.lanes[Lane("Steps", nests=False)],
        kind=Kind.STEP,
        name=recording.strings["Step"],
        arguments=recording.step_arguments(max_by(group, numbers, len(first))),
    )


def _set_origin(recording: Recording, planes: Sequence[Plane]) -> None:
    anchors = (plane.stats.get("profile_start_time") for plane in planes)
    anchor = next(
        (stated for stated in anchors if isinstance(stated, int) and 0 < stated < 2**62), None
    )
    is_unix_time = any(len(plane) and plane.start.min() > _EPOCH_LIKE_NS for plane in planes)
    recording.origin_ns = 0 if is_unix_time else anchor


READER = Reader(FORMAT, _sniff, _read, names=("*.xplane.pb",))
