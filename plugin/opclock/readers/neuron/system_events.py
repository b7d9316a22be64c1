"""Turns a system trace into calls, executions and copies."""

import posixpath

import numpy as np

from opclock.columns.arrays import (
    NONE,
    Ints,
    Mask,
    latest_before,
    look_up,
    max_by,
    min_by,
    number_groups,
)
from opclock.io.source import Source
from opclock.model.arguments import Arguments
from opclock.model.events import Flag, Kind
from opclock.model.operators import Lane, Operator
from opclock.model.recording import Recording
from opclock.readers.common.labels import Label, classify
from opclock.readers.common.numbering import nth_in_group
from opclock.readers.neuron.caveats import report_untimed
from opclock.readers.neuron.instructions import device_name, known
from opclock.readers.neuron.neff import uuid_of
from opclock.readers.neuron.system_spans import FRAMEWORK, HARDWARE, Spans, enclosing

_CALLS = ("nrt_execute", "nrt_execute_repeat", "nrta_execute_schedule")
_RUNNING = "nc_exec_running"
_BLOCKED = "tensor_block_while_exec"
_ON_DEVICE = (_RUNNING, "nc_model_switch", "cc_running", "timestamp_sync_point")
# The dmem_buf_* copies are the lower half of these and of loading, so they do not count again.
_COPIES = {
    "nrt_tensor_write": Kind.H2D,
    "nrt_tensor_write_batch": Kind.H2D,
    "nrt_tensor_read": Kind.D2H,
    "nrt_tensor_read_batch": Kind.D2H,
    "nrt_tensor_copy": Kind.D2D,
}
_SET_UP = ("nrt_load", "nrt_load_collectives", "nrt_unload")
_KINDS = (
    _COPIES
    | dict.fromkeys(_SET_UP, Kind.OPERATOR)
    | dict.fromkeys((*_CALLS, _BLOCKED), Kind.WAIT)
    | {_RUNNING: Kind.KERNEL}
)


def to_recordings(
    first: Recording, source: Source, spans: Spans, texts: list[str]
) -> list[Recording]:
    """One recording for each process, as a rank. ``first`` holds what decoding has to report."""
    timed = (spans.start > 0) & (spans.duration != NONE)
    report_untimed(first, int((~timed).sum()))
    spans = spans.at(np.flatnonzero(timed))
    spans = spans.at(np.argsort(spans.start, kind="stable"))
    processes = sorted(
        np.unique(spans.process[spans.writer != FRAMEWORK]).tolist(),
        key=lambda text_id: (len(texts[text_id]), texts[text_id]),
    )
    recordings = [first, *(Recording(first.path, first.format) for _ in processes[1:])]
    # A framework in a container knows its process by another number than the runtime does.
    owner = np.where(np.isin(spans.process, processes), spans.process, (processes or [NONE])[0])
    for rank, (recording, process) in enumerate(zip(recordings, processes, strict=False)):
        recording.rank = rank if len(processes) > 1 else None
        _Process(recording, source, spans.at(np.flatnonzero(owner == process)), texts).add_events()
    return recordings


class _Process:
    def __init__(
        self, recording: Recording, source: Source, spans: Spans, texts: list[str]
    ) -> None:
        self._recording, self._source, self._texts = recording, source, [*texts, ""]
        recording.origin_ns = origin = int(spans.start[spans.writer != FRAMEWORK][0])
        recording.fingerprint = f"neuron-system:{origin}"
        self._spans = spans._replace(start=spans.start - origin)
        self._uuids: dict[tuple[int, int], str] = {}

    def add_events(self) -> None:
        spans, texts, recording = self._spans, self._texts, self._recording
        self._leave_waits_out_of_copies()
        kind = np.array([_KINDS.get(name, Kind.RUNTIME) for name in texts], np.uint8)[spans.name]
        on_device = self._named(*_ON_DEVICE) | (spans.writer == HARDWARE)
        kind[on_device & (kind != Kind.KERNEL)] = Kind.DEVICE_NOTE
        kind[spans.writer == FRAMEWORK] = Kind.CONTAINER
        correlation = np.full(len(kind), NONE)
        self._add_executions(kind, correlation)
        is_copy = self._named(*_COPIES)
        has_model = self._named(*_CALLS) | (kind == Kind.KERNEL)
        model, path = (
            np.where(has_model, column, NONE) for column in (spans.model, spans.model_path)
        )
        tensor = np.where(is_copy, spans.tensor, NONE)
        columns = classify(recording, self._label, spans.name, kind, model, path, tensor)
        recording.extend(
            spans.start,
            duration=spans.duration,
            lane=self._lanes(on_device),
            correlation=correlation,
            **columns | {"value": np.where(is_copy, spans.size, NONE)},
        )

    def _named(self, *names: str) -> Mask:
        marked: Mask = np.array([text in names for text in self._texts])[self._spans.name]
        marked &= self._spans.writer != FRAMEWORK
        return marked

    def _leave_waits_out_of_copies(self) -> None:
        """Start each copy after its wait: it first waits for the execution using its tensor."""
        spans = self._spans
        waits = np.flatnonzero(self._named(_BLOCKED))
        copy = enclosing(spans, np.flatnonzero(self._named(*_COPIES)), waits)
        waits, copy = waits[copy != NONE], copy[copy != NONE]
        end = spans.start + spans.duration
        np.maximum.at(spans.start, copy, np.minimum(end[waits], end[copy]))
        spans.duration[copy] = end[copy] - spans.start[copy]

    def _add_executions(self, kind: Ints, correlation: Ints) -> None:
        """Add an event for each execution, spanning all that its physical cores report."""
        spans, recording = self._spans, self._recording
        rows = np.flatnonzero(kind == Kind.KERNEL)
        if not len(rows):
            return
        run = number_groups(spans.logical_core[rows], spans.execution[rows])[0]
        # An id can come again, or be missing: a core's nth report is of the nth execution.
        run, first = number_groups(
            run, nth_in_group(number_groups(run, spans.physical_core[rows])[0])
        )
        heads = rows[first]
        start = min_by(run, spans.start[rows], len(heads))
        end = max_by(run, (spans.start + spans.duration)[rows], len(heads))
        call = self._calls_of(heads)
        ids = np.where(call == NONE, len(kind) + np.arange(len(heads)), call)
        correlation[rows], correlation[call[call != NONE]] = ids[run], call[call != NONE]
        for column in (spans.model, spans.model_path):
            column[rows] = np.where(column[heads] == NONE, look_up(column, call), column[heads])[
                run
            ]
        returns_early = (call != NONE) & (look_up(spans.start + spans.duration, call) < end)
        kind[call[returns_early]] = Kind.LAUNCH

        def label_of(model: int, path: int) -> Label:
            file = self._file(model, path)
            return Label(Kind.EXECUTION, self._uuid(model, path) or file, detail=file)

        columns = classify(recording, label_of, spans.model[heads], spans.model_path[heads])
        clocks = (None if began == NONE else began for began in spans.device_time[heads].tolist())
        columns["arguments"] = np.array(
            [recording.arguments[Arguments(device_clock_ns=began)] for began in clocks]
        )
        recording.extend(
            start,
            duration=end - start,
            lane=self._device_lanes(heads, by_core=False),
            correlation=ids,
            **columns,
        )

    def _calls_of(self, executions: Ints) -> Ints:
        """Find the call that started each execution.

        They are matched by the id that some event inside the call gives, or else in order on each
        core.
        """
        spans = self._spans
        calls = np.flatnonzero(self._named(*_CALLS))
        on_host = ~self._named(*_ON_DEVICE) & (spans.writer != HARDWARE)
        witnesses = np.flatnonzero(on_host & (spans.execution != NONE))
        around = enclosing(spans, calls, witnesses)
        witnesses, around = witnesses[around != NONE], around[around != NONE]
        rows = np.concatenate([witnesses, executions])
        key = number_groups(spans.logical_core[rows], spans.execution[rows])[0]
        latest = latest_before(
            key[: len(around)], spans.start[around], key[len(around) :], spans.start[executions]
        )
        found = look_up(around, latest)
        free = np.setdiff1d(calls, found)
        for core in np.unique(spans.logical_core[executions[found == NONE]]):
            waiting = np.flatnonzero((found == NONE) & (spans.logical_core[executions] == core))
            waiting = waiting[np.argsort(spans.start[executions[waiting]], kind="stable")]
            own = free[spans.logical_core[free] == core]
            before = (
                np.searchsorted(spans.start[own], spans.start[executions[waiting]], "right") - 1
            )
            in_order = np.arange(len(waiting))
            is_queue = len(own) == len(waiting) and (before >= in_order).all()
            found[waiting] = look_up(own, in_order if is_queue else before)
        return found

    def _lanes(self, on_device: Mask) -> Ints:
        lane = np.zeros(len(on_device), np.int32)
        threads, thread = np.unique(self._spans.thread[~on_device], return_inverse=True)
        names = ["Runtime" if thread_id == NONE else f"Thread {thread_id}" for thread_id in threads]
        lane[~on_device] = np.array([self._recording.lanes[Lane(name)] for name in names], int)[
            thread
        ]
        lane[on_device] = self._device_lanes(np.flatnonzero(on_device), by_core=True)
        return lane

    def _device_lanes(self, rows: Ints, *, by_core: bool) -> Ints:
        logical, physical = self._spans.logical_core[rows], self._spans.physical_core[rows]
        group, first = number_groups(logical, physical)
        lanes = []
        for row in first:
            name = "NeuronCore" if physical[row] == NONE else f"Physical core {physical[row]}"
            lane = Lane(name if by_core else "Executions", device_name(logical[row]), nests=False)
            lanes.append(self._recording.lanes[lane])
        return np.array(lanes, np.int32)[group]

    def _label(self, name: int, kind: int, model: int, path: int, tensor: int) -> Label:
        text = self._texts[name]
        if kind == Kind.KERNEL:
            return Label(
                Kind.KERNEL, self._file(model, path), detail="The whole program, with waits"
            )
        if kind in (Kind.RUNTIME, Kind.DEVICE_NOTE, Kind.CONTAINER) or text == _BLOCKED:
            return Label(Kind(kind), text)
        if text in _CALLS:
            call = Operator(text, text, self._file(model, path), scope="", in_graph=False)
            uuid = self._uuid(model, path)
            arguments = Arguments(program_id=uuid)
            return Label(Kind(kind), text, call, Flag.OFFLOAD, detail=uuid, arguments=arguments)
        operator = Operator(text, text, scope="", phase="other", in_graph=False)
        return Label(Kind(kind), known(self._texts[tensor]) or text, operator)

    def _file(self, model: int, path: int) -> str:
        """The name of the model's NEFF."""
        return posixpath.basename(self._texts[path]) or f"model {self._texts[model]}".strip()

    def _uuid(self, model: int, path: int) -> str:
        """A model's UUID, read from its NEFF.

        The trace does not hold the UUID, but the runtime copies each NEFF into the capture.
        """
        if (model, path) not in self._uuids:
            names = (f"neff_{self._texts[model]}.neff", self._file(model, path))
            copies = [sibling for sibling in self._source.siblings() if sibling.name in names]
            self._uuids[model, path] = next(filter(None, map(uuid_of, copies)), "")
        return self._uuids[model, path]
