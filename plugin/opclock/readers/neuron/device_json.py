"""The device profile that ``neuron-profile view --output-format json`` writes."""

import re
from typing import Any

import numpy as np
from msgspec import Struct

from opclock.columns.arrays import NONE, Ints
from opclock.decode.json_document import JsonDocument, json_head
from opclock.io.source import ReadOptions, Source
from opclock.model.recording import Recording
from opclock.readers.neuron.caveats import report_untimed, report_vendor_warning
from opclock.readers.neuron.instructions import (
    DeviceProfile,
    Execution,
    Instructions,
    Packets,
    core_number,
    to_recording,
)
from opclock.readers.neuron.ntff import with_device_times
from opclock.readers.reader import Reader, Role

FORMAT = "neuron-json"
# The tables come in any order, and one of them can fill all that a sniffer sees.
_FIRST_TABLE = re.compile(r'\{\s*"\w+"\s*:\s*(?:\[|null)')
_TELLTALE = re.compile(
    r'"(?:raw_bir_id|evt_wait_time|neff_header|neff_node|ntff_version|ntff_filename|nc_mem_usage'
    r'|tensor_engine_active_time|summary_group_order)"\s*:|"(?:subgraph|sg_name)"\s*:\s*"sg\d'
    r'|"label"\s*:\s*"TensorMatrix"'
)


class _Instruction(Struct, gc=False):
    timestamp: int = NONE
    duration: int = NONE
    subgraph: str = ""
    subgroup: str = ""
    label: str = ""
    opcode: str = ""
    layer: str = ""
    hlo_name: str = ""
    bir_instruction_name: str = ""


class _Packet(Struct, gc=False):
    timestamp: int = NONE
    duration: int = NONE
    subgraph: str = ""
    queue_type: str = ""
    variable: str = ""
    transfer_size: int = NONE
    aggregated: str = ""


class _Facts(Struct):
    """The fields that are read from the small tables."""

    uuid: str = ""
    instance_type: str = ""
    first_hw_timestamp: int = 0
    last_hw_timestamp: int = 0
    is_simulation: bool = False
    message: str = ""


_TABLES: dict[str, type[Any]] = {"instruction": _Instruction, "dma": _Packet} | dict.fromkeys(
    ("neff_header", "summary", "metadata", "warnings"), _Facts
)


def _sniff(source: Source) -> bool:
    head = json_head(source)
    return bool(_FIRST_TABLE.match(head) and _TELLTALE.search(head)) and '"traceEvents"' not in head


def _read(source: Source, options: ReadOptions) -> list[Recording]:
    profile = DeviceProfile(Recording(source.path, FORMAT, fidelity=1), source.path)
    facts: dict[str, _Facts] = {}
    for table, rows in JsonDocument(source, profile.recording.diagnostics).batches(_TABLES):
        if table == "instruction":
            _add_instructions(profile, rows)
        elif table == "dma":
            _add_packets(profile, rows)
        else:
            facts.setdefault(table, rows[0])
            for row in rows:
                report_vendor_warning(profile.recording, row.message)
    header, summary, metadata = (
        facts.get(name, _Facts()) for name in ("neff_header", "summary", "metadata")
    )
    profile.instance_type = summary.instance_type
    window = (metadata.first_hw_timestamp, metadata.last_hw_timestamp)
    return [
        finish_export(profile, source, [Execution(*window, header.uuid)], metadata.is_simulation)
    ]


def finish_export(
    profile: DeviceProfile, beside: Source, stated: list[Execution], is_simulation: bool
) -> Recording:
    """Add an export's executions to its profile, and turn the profile into a recording.

    ``stated`` holds at least one execution; a lone one is widened to hold all the work.
    """
    batches = [batch for batch in profile.instructions if len(batch.start)]
    if not batches:
        return profile.recording
    if len(stated) == 1:
        start, end, uuid, _ = stated[0]
        first = min(int(batch.start.min()) for batch in batches)
        last = max(int((batch.start + batch.duration).max()) for batch in batches)
        if not start <= first <= end or start == end:
            start, end = first, last
        stated = [Execution(start, max(end, last), uuid)]
    uuids = [
        execution._replace(uuid=execution.uuid.replace("-", "").lower()) for execution in stated
    ]
    profile.executions = with_device_times(beside, uuids)
    profile.recording.diagnostics.add(
        "emulated_device",
        f"{profile.recording.path} is from AWS's simulator: its times were not measured on a chip.",
        is_simulation,
    )
    return to_recording(profile)


def _timed(profile: DeviceProfile, rows: list[Any]) -> list[Any]:
    timed = [row for row in rows if row.timestamp != NONE and row.duration != NONE]
    report_untimed(profile.recording, len(rows) - len(timed))
    return timed


def _columns(profile: DeviceProfile, rows: list[Any], *texts: str) -> list[Ints]:
    """Turn rows into columns: start, duration and core, then the named fields."""
    cores = {subgraph: core_number(subgraph) for subgraph in {row.subgraph for row in rows}}
    return [
        np.array([row.timestamp for row in rows], np.int64),
        np.array([row.duration for row in rows], np.int64),
        np.array([cores[row.subgraph] for row in rows], np.int32),
        *(
            np.array([profile.texts[getattr(row, name)] for row in rows], np.int32)
            for name in texts
        ),
    ]


def _add_instructions(profile: DeviceProfile, rows: list[_Instruction]) -> None:
    rows = _timed(profile, rows)
    for row in rows:
        row.subgroup = row.subgroup or row.label
    names = ("subgroup", "opcode", "layer", "hlo_name", "bir_instruction_name")
    profile.instructions.append(Instructions(*_columns(profile, rows, *names)))


def _add_packets(profile: DeviceProfile, rows: list[_Packet]) -> None:
    # An aggregated row repeats the packets that it sums up.
    rows = _timed(profile, [row for row in rows if row.aggregated != "yes"])
    sizes = np.array([row.transfer_size for row in rows], np.int64)
    columns = [*_columns(profile, rows, "queue_type", "variable"), sizes]
    profile.packets.append(Packets(*columns))


READER = Reader(FORMAT, _sniff, _read, Role.DEVICE, names=("device_profile_model_*.json",))
