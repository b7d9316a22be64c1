"""Raw NTFF: the notifications that a NeuronCore's engines wrote. AWS does not document it."""

from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from opclock.columns.arrays import NONE, Ints, Mask, max_by
from opclock.decode import wire
from opclock.io.source import ReadOptions, Source
from opclock.model.errors import InputError
from opclock.model.recording import Recording
from opclock.readers.common.pairing import pair_in_order
from opclock.readers.neuron import loaded_code
from opclock.readers.neuron.instructions import (
    ENGINES,
    DeviceProfile,
    Execution,
    Instructions,
    core_number,
    to_recording,
)
from opclock.readers.neuron.neff import INSTRUCTION_SIZE, Names, Neff, find_beside
from opclock.readers.reader import Reader, Role
from opclock.schemas import message_class

FORMAT = "neuron-ntff"
_VERSION = 6
_HEADER_SIZE = 128
_RECORD = np.dtype([("word", "<u4"), ("wait", "<u4"), ("ps", "<i8")])
_INDEX_BITS = 21
_INDEX_MASK = (1 << _INDEX_BITS) - 1
_END, _NOT_AN_EDGE = 1 << 24, 1 << 25
_ENGINE_SHIFT = 26


def _sniff(source: Source) -> bool:
    head = source.head
    if len(head) <= _HEADER_SIZE or not 0 < head[0] < 32 or any(head[5:8]) or not any(head[1:5]):
        return False
    metadata = head[_HEADER_SIZE:][: int.from_bytes(head[1:8], "little")]
    return ".ntff" in source.name.lower() or wire.first(metadata, 4, 4, 1, 1).startswith(b"sg")


def _read(source: Source, options: ReadOptions) -> list[Recording]:
    metadata = _metadata(source)
    data = memoryview(source.read_bytes())
    body = data[_HEADER_SIZE + int.from_bytes(data[1:8], "little") :]
    source.cut_short |= any(buffer.offset + buffer.size > len(body) for buffer in metadata.buffers)
    profile = DeviceProfile(Recording(source.path, FORMAT), source.path)
    profile.instance_type = metadata.instance_type.decode(errors="replace")
    profile.executions = _executions(metadata)
    if not profile.executions:
        raise source.error(f"it does not say when the program ran. {_how_to_export(source)}")
    for uuid in dict.fromkeys(execution.uuid for execution in metadata.executions):
        _Decoder(source, metadata, body, uuid, profile).add_instructions()
    profile.recording.diagnostics.add(
        "format_experimental",
        f"{source.path} holds several executions. opclock's decoding of NTFF was checked only on "
        f"files that hold one. To check it: {_how_to_export(source)}",
        len(profile.executions) > 1,
    )
    return [to_recording(profile)]


def _how_to_export(source: Source) -> str:
    return (
        "Export it with AWS's tool and open the JSON: neuron-profile view -n MODEL.neff "
        f"-s {source.name} --output-format json --output-file {source.name.partition('.')[0]}.json "
        "(from Neuron 2.30 on, the tool is neuron-explorer)"
    )


def _metadata(source: Source) -> Any:
    if (version := source.head[0]) != _VERSION:
        raise source.error(
            f"it is an NTFF of version {version}, and only version {_VERSION} can be read "
            f"directly. {_how_to_export(source)}"
        )
    with source.open() as file:
        size = int.from_bytes(file.read(_HEADER_SIZE)[1:8], "little")
        data = file.read(min(size, 1 << 30))
    if len(data) < size:
        raise source.error("this NTFF is cut short before its notifications. Copy it again.")
    try:
        return message_class("NtffMetadata").FromString(data)
    except DecodeError as error:
        raise source.error("the metadata of this NTFF is damaged. Copy it again.") from error


def _executions(metadata: Any) -> list[Execution]:
    """The executions, sorted.

    Times count from the first one's start, as in the vendor's exports.
    """
    zero = min((execution.start_ps for execution in metadata.executions), default=0)
    if any(not execution.start_ps <= execution.end_ps < 2**63 for execution in metadata.executions):
        raise ValueError("an execution ends before it starts")
    return sorted(
        Execution(
            (execution.start_ps - zero) // 1000,
            (execution.end_ps - zero) // 1000,
            execution.uuid.hex(),
            execution.start_ps // 1000,
        )
        for execution in metadata.executions
    )


def with_device_times(export: Source, executions: list[Execution]) -> list[Execution]:
    """Give an export's executions the device's clock readings, which exporting drops.

    They are taken from the NTFF that the export was made from, if that lies beside it.
    """

    def outline(runs: list[Execution]) -> list[tuple[str, int]]:
        return [(execution.uuid, execution.end - execution.start) for execution in runs]

    for source in export.siblings():
        try:
            is_ntff = ".ntff" in source.name.lower() and _sniff(fresh := Source(source.path))
            raw = _executions(_metadata(fresh)) if is_ntff else []
        except (InputError, ValueError):
            continue
        if outline(raw) == outline(executions):
            pairs = zip(executions, raw, strict=True)
            return [own._replace(device_time=its.device_time) for own, its in pairs]
    return executions


class _Decoder:
    """Decodes the executions of one program."""

    def __init__(
        self, source: Source, metadata: Any, body: memoryview, uuid: bytes, profile: DeviceProfile
    ) -> None:
        self._source, self._metadata, self._body, self._profile = source, metadata, body, profile
        self._zero = min(execution.start_ps for execution in metadata.executions)
        windows = [
            (execution.start_ps, execution.end_ps)
            for execution in metadata.executions
            if execution.uuid == uuid
        ]
        self._opens, self._closes = np.array(sorted(windows), np.int64).T
        programs = [
            program for program in metadata.programs if program.uuid == uuid
        ] or metadata.programs[:1]
        self._cores = {core.index: core for program in programs for core in program.placement.cores}
        self._neff: Neff | None = find_beside(source, uuid.hex())
        if self._neff is None:
            self._report_unnamed("no NEFF with its id lies beside it. Put it there.")

    def add_instructions(self) -> None:
        for index, core in self._cores.items():
            buffers = [
                self._body[buffer.offset : buffer.offset + buffer.size]
                for buffer in self._metadata.buffers
                if (buffer.kind, buffer.block, buffer.core) == (0, 0, index)
            ]
            whole = [
                np.frombuffer(buffer, _RECORD, len(buffer) // _RECORD.itemsize)
                for buffer in buffers
            ]
            if whole:
                self._add_core(core, np.concatenate(whole))
        if self._neff is not None and self._neff.is_ambiguous:
            self._report_unnamed(
                "the modules of its NEFF share ids, so some instructions have no layer. "
                + _how_to_export(self._source),
            )

    def _add_core(self, core: Any, records: Any) -> None:
        word, time = records["word"].astype(np.int64), records["ps"]
        engine = (word >> _ENGINE_SHIFT & 7) - 1
        is_edge = (engine >= 0) & (engine < len(ENGINES)) & (word & _NOT_AN_EDGE == 0)
        word, time, engine = word[is_edge], time[is_edge], engine[is_edge]
        index = word & _INDEX_MASK
        starts, ends = pair_in_order(engine << _INDEX_BITS | index, word & _END != 0)
        alone = np.ones(len(word), np.bool_)
        alone[starts] = alone[ends] = False
        # Recording stops while an engine's last instruction is still running.
        last = max_by(engine, np.arange(len(engine)), len(ENGINES))
        alone[last[last != NONE]] = False
        self._profile.recording.diagnostics.add(
            "unpaired_events",
            f"{self._source.path}: instructions with no start or no end were left out, so device "
            "time is too low. Notifications were lost; capture it again.",
            int((alone & self._during(time, time)).sum()),
        )
        kept = self._during(time[starts], time[ends])
        starts, ends = starts[kept], ends[kept]
        texts = self._profile.texts
        self._profile.instructions.append(
            Instructions(
                (time[starts] - self._zero) // 1000,
                (time[ends] - time[starts]) // 1000,
                np.full(len(starts), core_number(core.subgraph.decode(errors="replace"))),
                np.array([texts[name] for name in ENGINES], np.int32)[engine[starts]],
                *self._describe(core, engine[starts], index[starts]).T,
            )
        )

    def _during(self, start: Ints, end: Ints) -> Mask:
        """Mark the intervals that lie within an execution.

        The buffers also hold what the runtime did before and after an execution.
        """
        window = np.searchsorted(self._opens, start, "right") - 1
        inside: Mask = (window >= 0) & (end <= self._closes[window])
        return inside

    def _describe(self, core: Any, engine: Ints, index: Ints) -> Ints:
        described = np.zeros((len(index), 1 + len(Names._fields)), np.int32)
        for code in core.code:
            if code.engine >= len(ENGINES):
                continue
            table = self._table(core, code)
            # A notification names an instruction by its address.
            position = (index - (code.address // INSTRUCTION_SIZE & _INDEX_MASK)) & _INDEX_MASK
            rows = np.flatnonzero((engine == code.engine) & (position < len(table)))
            described[rows] = table[position[rows]]
        return described

    def _table(self, core: Any, code: Any) -> Ints:
        loaded, texts = self._body[code.offset : code.offset + code.size], self._profile.texts
        try:
            return loaded_code.describe(core, code.engine, loaded, self._neff, texts)
        except InputError as error:
            self._neff = None
            self._report_unnamed(f"{error}. {_how_to_export(self._source)}")
            return loaded_code.describe(core, code.engine, loaded, None, texts)

    def _report_unnamed(self, cause: str) -> None:
        self._profile.recording.diagnostics.add(
            "names_missing", f"{self._source.path} lacks the names of layers and operators: {cause}"
        )


READER = Reader(FORMAT, _sniff, _read, Role.DEVICE, names=("*.ntff",))
