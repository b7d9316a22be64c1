"""``ops_perf_results*.csv``: one row per operation, with its host time and its device time."""

import re
from array import array
from typing import NamedTuple

import numpy as np

from opclock.columns.arrays import NONE, Ints, max_by, min_by, number_groups
from opclock.decode.csv_columns import count_in, has_columns, whole_rows
from opclock.decode.delimited import DelimitedTable
from opclock.io.source import ReadOptions, Source
from opclock.model.events import Flag, Kind
from opclock.model.operators import Lane, Operator
from opclock.model.recording import Recording
from opclock.readers.common.chips import cycles_to_ns, given_clock_hz
from opclock.readers.common.labels import Label, classify
from opclock.readers.reader import Reader
from opclock.readers.tenstorrent.device_log import device_name, fingerprint

FORMAT = "tenstorrent-ops"
_REQUIRED = ("OP CODE", "OP TYPE", "DEVICE KERNEL DURATION [ns]")
_TEXTS = ("OP CODE", "OP TYPE", "DEVICE ID", "METAL TRACE REPLAY SESSION ID")
_NUMBERS = (
    "HOST START TS",
    "HOST END TS",
    "HOST DURATION [ns]",
    "DEVICE FW START CYCLE",
    "DEVICE FW END CYCLE",
    "DEVICE FW DURATION [ns]",
    "DEVICE KERNEL DURATION [ns]",
)
_HOST_KINDS = {"signpost": Kind.CONTAINER, "tt_dnn_device": Kind.LAUNCH}
_COLLECTIVE = re.compile(r"All_?(?:Gather|Reduce|To_?All|Broadcast)|Reduce_?Scatter", re.IGNORECASE)
_LOGICAL_SIZE = re.compile(r".*\[(\d+)\]")
_TOTAL = re.compile(r"(?:(?:grand |sub)?totals?|sum|average|mean)?:?", re.IGNORECASE)
"""Matches a row of totals that someone added in a spreadsheet."""
_REPLAYED = "trace replay"


class _Ops(NamedTuple):
    """Parallel columns. Text is given as indexes into the recording's strings."""

    code: Ints
    host_kind: Ints
    device: Ints
    replayed: Ints
    shape: Ints
    host_start: Ints
    host_ns: Ints
    first_cycle: Ints
    last_cycle: Ints
    firmware_ns: Ints
    kernel_ns: Ints
    host_rounded: Ints


def _read(source: Source, options: ReadOptions) -> list[Recording]:
    recording = Recording(source.path, FORMAT, fidelity=1)
    ops = _decode(source, recording)
    launch = _add_host_side(recording, ops)
    ran = ops.kernel_ns != NONE
    recording.diagnostics.add(
        "device_time_missing",
        f"{source.path}: some device operations have no DEVICE KERNEL DURATION, so device time is "
        "too low. The profiler's buffer was probably full; read it out more often.",
        int((~ran & (ops.host_kind == Kind.LAUNCH)).sum()),
    )
    if ran.any():
        on_device = _Ops(*(column[ran] for column in ops))
        clock_hz = given_clock_hz(source, options) or _measured_clock_hz(on_device)
        _add_device_side(recording, on_device, launch[ran], clock_hz)
    return [recording]


def _decode(source: Source, recording: Recording) -> _Ops:
    table = DelimitedTable(source, _REQUIRED)
    sizes: list[tuple[str, str]] = []
    while table.column(*_size_titles(len(sizes) // 4, "W")) is not None:
        sizes += [_size_titles(len(sizes) // 4, axis) for axis in "WZYX"]
    texts, rows = recording.strings, array("q")
    for code, type, device, replay, *cells in whole_rows(table, source, *_TEXTS, *_NUMBERS, *sizes):
        if not type and _TOTAL.fullmatch(code):
            continue
        numbers = _numbers(table, cells, recording)
        kind = _HOST_KINDS.get(type.lower(), Kind.OPERATOR)
        name, shape = code or "(unnamed operation)", _shape(cells[len(_NUMBERS) :])
        rows.extend(
            (texts[name], kind, texts[device_name(device)], bool(replay), texts[shape], *numbers)
        )
    return _Ops(*np.array(rows, np.int64).reshape(-1, len(_Ops._fields)).T)


def _numbers(table: DelimitedTable, cells: list[str], recording: Recording) -> tuple[int, ...]:
    """Parse a row's time stamps and durations, and whether its host stamps were rounded.

    A spreadsheet rounds the long time stamps, but leaves the durations, which suffice.
    """
    start, end, host, *firmware, kernel = zip(cells, _NUMBERS, strict=False)
    rounded = [cell for cell in (start, end, *firmware) if table.is_rounded(*cell)]
    if rounded:
        recording.diagnostics.add(
            "times_rounded",
            f"{recording.path}: a spreadsheet has rounded its time stamps. Durations are intact, "
            "but positions, wall time and overlaps are estimates. Use the original file for those.",
        )
    host_rounded = start in rounded or end in rounded
    if start in rounded:
        start = f"{table.number(*start):f}", start[1]
    start_ns = count_in(table, *start)
    if host_rounded and host[0]:
        host_ns = max(count_in(table, *host), 0)
    else:
        end_ns = count_in(table, *end)
        host_ns = 0 if end_ns == NONE else end_ns - start_ns
    stamps = (NONE if cell in rounded else count_in(table, *cell) for cell in firmware)
    return start_ns, host_ns, *stamps, count_in(table, *kernel), host_rounded


def _size_titles(number: int, axis: str) -> tuple[str, str]:
    return f"INPUT_{number}_{axis}_PAD[LOGICAL]", f"INPUT_{number}_{axis}"


def _shape(cells: list[str]) -> str:
    sizes = [_LOGICAL_SIZE.sub(r"\1", cell).removesuffix(".0") for cell in cells]
    inputs = (sizes[at : at + 4] for at in range(0, len(sizes), 4))
    return ", ".join(f"[{','.join(dims)}]" for dims in inputs if all(dims))


def _operator(code: str, program: str = "") -> Operator:
    return Operator(code, code, program, scope="", in_graph=False)


def _add_host_side(recording: Recording, ops: _Ops) -> Ints:
    """Add the host's calls. Returns the id of each row's host event, or NONE."""
    rows = np.flatnonzero(ops.host_start != NONE)
    # An operation has a row for each chip and for each replay, but the host ran it once.
    group, first = number_groups(ops.host_start[rows], ops.code[rows], ops.host_ns[rows])
    launch = np.full(len(ops.code), NONE)
    launch[rows] = group
    rows = rows[first]
    if not len(rows):
        return launch
    if ops.host_rounded.any():
        _spread_host_calls(ops, rows, launch)
    texts = list(recording.strings)

    def label_of(code: int, kind: int, shape: int) -> Label:
        operator = None if kind == Kind.CONTAINER else _operator(texts[code])
        return Label(Kind(kind), texts[code], operator, shape=texts[shape])

    recording.extend(
        ops.host_start[rows],
        duration=ops.host_ns[rows],
        lane=recording.lanes[Lane("Host")],
        correlation=launch[rows],
        **classify(recording, label_of, ops.code[rows], ops.host_kind[rows], ops.shape[rows]),
    )
    return launch


def _spread_host_calls(ops: _Ops, calls: Ints, launch: Ints) -> None:
    """Delay each host call until the one before it has ended.

    Calls whose starts were rounded to the same time would otherwise nest.
    """
    order = np.lexsort((calls, ops.host_start[calls]))
    start, duration = ops.host_start[calls[order]], ops.host_ns[calls[order]].clip(0)
    before = np.cumsum(duration) - duration
    spread = np.empty_like(start)
    spread[order] = np.maximum.accumulate(start - before) + before
    ops.host_start[launch != NONE] = spread[launch[launch != NONE]]


def _measured_clock_hz(ops: _Ops) -> float | None:
    """Derive the chip's clock rate, or None if no row allows it.

    The report has no clock rate, but gives the firmware's time in cycles and in nanoseconds.
    """
    known = (ops.first_cycle != NONE) & (ops.last_cycle > ops.first_cycle) & (ops.firmware_ns > 0)
    if not known.any():
        return None
    ratios = (ops.last_cycle - ops.first_cycle)[known] / ops.firmware_ns[known]
    # Chips run at a whole number of megahertz, which a long span shows best.
    longest = np.argsort(ops.firmware_ns[known])[len(ratios) // 2 :]
    return round(1000 * float(np.median(ratios[longest]))) * 1e6 or None


def _add_device_side(recording: Recording, ops: _Ops, launch: Ints, clock_hz: float | None) -> None:
    chip, first = number_groups(ops.device)
    texts = list(recording.strings)

    def lanes(name: str) -> Ints:
        own = [
            recording.lanes[Lane(name, texts[device], nests=False)] for device in ops.device[first]
        ]
        return np.array(own)[chip]

    stamped = (ops.first_cycle != NONE) & (ops.last_cycle >= ops.first_cycle) & bool(clock_hz)
    start = np.zeros(len(chip), np.int64)
    if clock_hz and stamped.any():
        recording.fingerprint = fingerprint(int(ops.first_cycle[stamped].min()))
        base = min_by(chip[stamped], ops.first_cycle[stamped], len(first))[chip]
        opens, closes = (
            cycles_to_ns(np.where(stamped, cycle - base, 0), clock_hz)
            for cycle in (ops.first_cycle, ops.last_cycle)
        )
        # Firmware begins by waiting for the operation before, and ends when the kernel does.
        start = closes - ops.kernel_ns
        # The earliest position at which no work precedes the host call that asked for it.
        lag = (np.maximum(ops.host_start, 0) - np.minimum(opens, start))[stamped]
        shift = max_by(chip[stamped], lag, len(first), -(2**62))[chip]
        start += shift
        recording.extend(
            (opens + shift)[stamped],
            duration=(closes - opens)[stamped],
            lane=lanes("Firmware")[stamped],
            kind=Kind.DEVICE_NOTE,
            name=ops.code[stamped],
            flags=Flag.ESTIMATED_START,
        )
    _queue_unstamped(ops, chip, start, np.flatnonzero(~stamped))

    def label_of(code: int, replayed: int, shape: int) -> Label:
        name = texts[code]
        kind = Kind.COLLECTIVE if _COLLECTIVE.search(name) else Kind.KERNEL
        operator = _operator(name, _REPLAYED if replayed else "")
        return Label(kind, name, operator, Flag.ESTIMATED_START, shape=texts[shape])

    recording.extend(
        start,
        duration=ops.kernel_ns,
        lane=lanes("Kernels"),
        correlation=np.where(ops.replayed, NONE, launch),
        **classify(recording, label_of, ops.code, ops.replayed, ops.shape),
    )
    recording.diagnostics.add(
        "clocks_unrelated",
        f"{recording.path}: the host's clock and each chip's have different origins. Device work "
        "is shown as early as its launches allow, so positions and the ledger's overlaps are "
        "estimates. Durations are measured.",
    )


def _queue_unstamped(ops: _Ops, chip: Ints, start: Ints, rows: Ints) -> None:
    """Start work that has no cycle stamps after its launch, and after the chip's previous row."""
    order = np.argsort(chip, kind="stable")
    previous = np.full(len(chip), NONE)
    previous[order[1:]] = np.where(np.diff(chip[order]) == 0, order[:-1], NONE)
    for row, before in zip(rows.tolist(), previous[rows].tolist(), strict=True):
        free = 0 if before == NONE else start[before] + ops.kernel_ns[before]
        start[row] = max(free, ops.host_start[row])


READERS = (Reader(FORMAT, has_columns(_REQUIRED), _read, names=("ops_perf_results*.csv",)),)
