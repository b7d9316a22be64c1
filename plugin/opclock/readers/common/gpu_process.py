"""What the readers of GPU vendors' tools share: one recording for each process."""

import re
from collections.abc import Callable

import numpy as np

from opclock.columns.arrays import NONE, Ints, match, number_groups
from opclock.io.source import Source
from opclock.model.arguments import Arguments
from opclock.model.events import COPIES, LAUNCHED_WORK, Kind
from opclock.model.operators import Lane
from opclock.model.recording import Recording
from opclock.readers.common import gpu_work
from opclock.readers.common.labels import Label

_RANK = re.compile(r"(?<![a-z])rank[-_ ]?(\d{1,9})", re.IGNORECASE)
_WINDOW = re.compile(r"(step|iter(ation)?|epoch)[-_ ]?\d+", re.IGNORECASE)


def kernel_label(
    name: str,
    grid: tuple[int, ...],
    block: tuple[int, ...],
    registers: int,
    shared_memory_bytes: int,
) -> Label:
    """``grid`` counts blocks. A number that was not recorded is NONE."""
    kind = gpu_work.kind_of(name)
    if kind in COPIES:
        return Label(kind, name)
    arguments = Arguments(
        grid=() if NONE in grid else grid,
        block=() if NONE in block else block,
        registers=None if registers == NONE else registers,
        shared_memory_bytes=None if shared_memory_bytes == NONE else shared_memory_bytes,
    )
    sizes = (("grid", arguments.grid), ("block", arguments.block))
    detail = ", ".join(f"{title} [{','.join(map(str, size))}]" for title, size in sizes if size)
    return Label(kind, name, detail=detail, arguments=arguments)


def lane_column(recording: Recording, lane_of: Callable[..., Lane], *keys: Ints) -> Ints:
    """Each event's lane, from calling ``lane_of`` on each distinct row of the key columns."""
    of_event, first = number_groups(*keys)
    distinct = zip(*(key[first].tolist() for key in keys), strict=True)
    return np.array([recording.lanes[lane_of(*row)] for row in distinct], np.int32)[of_event]


def known_ids(correlation: Ints) -> Ints:
    """Both vendors write 0 for no correlation id."""
    return np.where(correlation == 0, NONE, correlation)


def has_device_work(recording: Recording) -> bool:
    return bool(recording.events.of_kind(*LAUNCHED_WORK).any())


def as_ranks(source: Source, processes: dict[int, Recording]) -> list[Recording]:
    """The recordings of a file's processes, given by pid, each marked as the rank that it is."""
    found = {pid: recording for pid, recording in processes.items() if recording.event_count}
    # A launcher, or a worker that loads data, is no rank of the job.
    kept = {pid: recording for pid, recording in found.items() if has_device_work(recording)}
    kept = dict(sorted((kept or found).items()))
    named = _RANK.search(source.name)
    for pid, recording in kept.items():
        if named and len(kept) == 1:
            recording.rank = int(named[1])
        else:
            # Loading numbers these across files, whose machines may have used the same pids.
            recording.host = f"{_WINDOW.sub('', source.name.partition('.')[0])} {pid:020}"
        _mark_launches(recording)
    recordings = list(kept.values())
    for first in recordings[:1]:
        first.diagnostics.add(
            "merged_processes",
            f"{source.path} holds {len(kept)} processes, which are shown as ranks in the order of "
            "their pids. The file does not state their ranks in the job.",
            len(kept) > 1,
        )
        first.diagnostics.add(
            "processes_left_out",
            f"{source.path} has processes that ran nothing on a GPU, such as a launcher or a "
            "loader's workers. They are left out; the vendor's own viewer shows them.",
            len(found) - len(kept),
        )
    return recordings


def _mark_launches(recording: Recording) -> None:
    """Any runtime call that device work points back to is a launch, whatever its name."""
    events = recording.events
    calls = np.flatnonzero((events.kind == Kind.RUNTIME) & (events.correlation != NONE))
    launched = events.correlation[events.of_kind(*LAUNCHED_WORK)]
    if len(launches := calls[match(launched, events.correlation[calls]) != NONE]):
        events.kind = np.array(events.kind)
        events.kind[launches] = Kind.LAUNCH
    recording.diagnostics.add(
        "device_time_missing",
        f"{recording.path}: work was launched, but none was recorded on a GPU, so only host time "
        "is shown. Record with the tool's tracing of kernels turned on.",
        not len(launched) and bool((events.kind == Kind.LAUNCH).any()),
    )
