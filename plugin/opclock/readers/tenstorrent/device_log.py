"""``profile_log_device.csv``: the zones that each RISC-V processor of each core went through."""

import re
from array import array

import numpy as np

from opclock.columns.arrays import NONE, Ints, Mask, latest_before, max_by, min_by, number_groups
from opclock.decode.csv_columns import count_in, has_columns, whole_rows
from opclock.decode.delimited import DelimitedTable
from opclock.decode.numbers import parse_number
from opclock.io.source import ReadOptions, Source
from opclock.model.events import Kind
from opclock.model.operators import Lane, Operator
from opclock.model.recording import Interner, Recording
from opclock.readers.common.chips import cycles_to_ns, given_clock_hz, nominal_clock_hz
from opclock.readers.common.labels import Label, classify
from opclock.readers.common.numbering import nth_in_group
from opclock.readers.common.pairing import pair_nested
from opclock.readers.reader import Grouping, Reader

FORMAT = "tenstorrent-device-log"
_CYCLE = "time[cycles since reset]"
_REQUIRED = ("PCIe slot", "core_x", "core_y", "RISC processor type", _CYCLE)
_OPTIONAL = (
    "zone name",
    "timer_id",
    ("type", "zone phase"),
    ("run host ID", "run ID"),
    "trace id counter",
)
_START, _END, _INSTANT = range(3)
_PHASES = {"ZONE_START": _START, "BEGIN": _START, "ZONE_END": _END, "END": _END}
_TIMERS = {
    "1": ("FW", "BEGIN"),
    "2": ("KERNEL", "BEGIN"),
    "3": ("KERNEL", "END"),
    "4": ("FW", "END"),
}
"""The zone and phase of each timer id.

Logs from before named zones mark the firmware and the kernel by these ids.
"""
_FREQUENCY = re.compile(r"CHIP_FREQ\[MHz\]\s*:\s*(\d+(?:\.\d+)?)", re.IGNORECASE)


def device_name(slot: str) -> str:
    return f"tenstorrent:{slot.removesuffix('.0') or 0}"


def fingerprint(first_cycle: int) -> str:
    """The fingerprint that matches a device log with its op report.

    An op report is made from a device log, so both begin at the same cycle.
    """
    return f"tenstorrent:{first_cycle}"


def _read(source: Source, options: ReadOptions) -> list[Recording]:
    recording = Recording(source.path, FORMAT)
    table = DelimitedTable(source, _REQUIRED)
    clock_hz = given_clock_hz(source, options) or _stated_clock_hz(table, source, recording)
    runs: Interner[tuple[str, str]] = Interner()
    rows = array("q")
    has_zones = table.column("zone name") is not None
    for cells in whole_rows(table, source, *_REQUIRED, *_OPTIONAL):
        slot, x, y, processor, cycle, zone, timer, phase, run, replay = cells
        if not has_zones:
            zone, phase = _numbered_zone(processor, timer)
        phase = phase.upper()
        if phase not in _PHASES and not phase.startswith("TS_"):
            recording.diagnostics.add(
                "rows_skipped",
                f"{source.path}: rows that neither start nor end a zone, such as the totals of "
                "accumulated zones, are not shown. Use plain zones to see that time.",
            )
            continue
        if (count := count_in(table, cycle, _CYCLE)) == NONE:
            raise table.error("it has no time")
        lane = recording.lanes[Lane(f"{processor} (core {x},{y})", device_name(slot), nests=False)]
        name = recording.strings[zone or phase]
        rows.extend((lane, count, name, _PHASES.get(phase, _INSTANT), runs[run, replay]))
    if rows:
        programs = ["" if run in ("", "0") else f"program {run}" for run, _ in runs]
        _add_zones(recording, np.frombuffer(rows, np.int64).reshape(-1, 5), programs, clock_hz)
    return [recording]


def _numbered_zone(processor: str, timer: str) -> tuple[str, str]:
    if timer not in _TIMERS:
        return f"Marker {timer}", "TS_EVENT"
    level, phase = _TIMERS[timer]
    return f"{processor.partition('_')[0]}-{level}", phase


def _stated_clock_hz(table: DelimitedTable, source: Source, recording: Recording) -> float:
    preamble = " ".join(table.preamble)
    stated = _FREQUENCY.search(preamble)
    if stated and (megahertz := parse_number(stated[1])):
        return float(megahertz) * 1e6
    if (nominal := nominal_clock_hz(preamble)) is None:
        raise source.error(
            "its first line gives no CHIP_FREQ[MHz], so cycles cannot be turned into time. "
            "Pass --clock-hz."
        )
    recording.diagnostics.add(
        "clock_assumed",
        f"{source.path} gives no clock rate, so its times are estimates at the chip's usual "
        f"{nominal / 1e6:.0f} MHz. Pass --clock-hz if it ran at another.",
    )
    return nominal


def _add_zones(recording: Recording, rows: Ints, programs: list[str], clock_hz: float) -> None:
    lane, cycle, zone, phase, run = rows[np.argsort(rows[:, 1], kind="stable")].T
    recording.fingerprint = fingerprint(int(cycle[0]))
    devices: Interner[str] = Interner()
    chip = np.array([devices[lane.device] for lane in recording.lanes])[lane]
    time = cycles_to_ns(cycle - min_by(chip, cycle, len(devices))[chip], clock_hz)
    recording.diagnostics.add(
        "clocks_unrelated",
        f"{recording.path}: each chip counts from its own reset, so each is shown from 0. "
        "Compare durations across chips, not positions.",
        len(devices) > 1,
    )
    edges, instants = np.flatnonzero(phase != _INSTANT), np.flatnonzero(phase == _INSTANT)
    key = number_groups(lane[edges], zone[edges], run[edges])[0]
    starts, ends = (edges[side] for side in pair_nested(key, phase[edges] == _END))
    recording.diagnostics.add(
        "unpaired_events",
        f"{recording.path}: zones with no start or no end were left out, so device time is too "
        "low. The profiler's buffer was probably full; read it out more often.",
        len(edges) - 2 * len(starts),
    )
    if not len(starts):
        return
    recording.extend(
        time[instants], lane=lane[instants], kind=Kind.DEVICE_NOTE, name=zone[instants]
    )
    order = np.lexsort((-time[ends], time[starts], lane[starts]))
    starts, ends = starts[order], ends[order]
    lane, zone, run, chip, start = (column[starts] for column in (lane, zone, run, chip, time))
    end = time[ends]
    texts = list(recording.strings)
    firmware = np.array([text.endswith("-FW") for text in texts])[zone]
    # Firmware encloses the kernel, and the kernel the user's zones: only one level can count.
    counts = _outermost(lane, start, end, firmware if firmware.all() else ~firmware)

    def label_of(zone: int, run: int, counts: int) -> Label:
        name = texts[zone]
        if not counts:
            return Label(Kind.DEVICE_NOTE, name)
        operator = Operator(name, name, programs[run], scope=programs[run], in_graph=False)
        return Label(Kind.KERNEL, name, operator)

    launch = _launch_numbers(number_groups(lane, run)[0], start, firmware)
    execution, first = number_groups(chip, run, launch)
    columns = classify(recording, label_of, zone, run, counts.astype(np.int8))
    recording.extend(start, duration=end - start, lane=lane, correlation=execution, **columns)
    opens = min_by(execution, start, len(first))
    lanes = np.array(
        [recording.lanes[Lane("Executions", device, nests=False)] for device in devices]
    )
    recording.extend(
        opens,
        duration=max_by(execution, end, len(first)) - opens,
        lane=lanes[chip[first]],
        kind=Kind.EXECUTION,
        name=np.array([recording.strings[program or "program"] for program in programs])[
            run[first]
        ],
        correlation=np.arange(len(first)),
    )


def _outermost(lane: Ints, start: Ints, end: Ints, among: Mask) -> Mask:
    """Mark the zones that no other of ``among`` encloses. They are sorted by lane and start."""
    rows = np.flatnonzero(among)
    # Ranking the ends within their lanes lets one running maximum serve all lanes.
    rank = number_groups(lane[rows], end[rows])[0]
    outermost = np.zeros(len(start), np.bool_)
    outermost[rows] = rank > np.append(NONE, np.maximum.accumulate(rank)[:-1])
    return outermost


def _launch_numbers(group: Ints, start: Ints, firmware: Mask) -> Ints:
    """For each zone, which launch of its program it belongs to.

    Programs can share a run id. A processor's nth firmware zone is then its nth launch.
    """
    rows = np.flatnonzero(firmware)
    nth = nth_in_group(group[rows])
    return np.append(nth, 0)[latest_before(group[rows], start[rows], group, start)]


READERS = (
    Reader(
        FORMAT,
        has_columns(_REQUIRED),
        _read,
        names=("profile_log_device*.csv",),
        grouping=Grouping(hidden_folder=".logs"),
    ),
)
