"""Reads an export's NVTX ranges."""

from functools import cache

import numpy as np

from opclock.columns.arrays import NONE, Ints, latest_before, look_up
from opclock.model.operators import Lane
from opclock.model.recording import Interner, string_table
from opclock.readers.common.labels import Label, classify
from opclock.readers.markers import XLA_MODULE, marker_label, without_ids
from opclock.readers.nsight.processes import ID_BITS, Batch, Processes

_TABLE = "NVTX_EVENTS"
_IS_RANGE = "eventType in (59, 60)"
"""Pushed and popped, or started and ended."""
_IS_DOMAIN = "eventType = 75"
_ACROSS_THREADS = Lane("Ranges across threads", nests=False)


def add_ranges(processes: Processes) -> int:
    """Returns how many were left out because they have no end."""
    database, texts = processes.database, string_table()
    text = database.column(_TABLE, "text")
    if "textId" in database.columns(_TABLE) and "StringIds" in database.tables:
        text = f"ifnull({text}, (select value from StringIds where id = textId))"
    numbers = {"start": "start", "end": "end", "owner": "globalTid"}
    numbers["domain"] = database.column(_TABLE, "domainId")
    numbers["ended_by"] = database.column(_TABLE, "endGlobalTid")
    domains = {
        (owner >> ID_BITS, domain): name
        for batch, joined in database.batches(_TABLE, numbers, _IS_DOMAIN, text)
        for owner, domain, name in zip(
            batch["owner"].tolist(), batch["domain"].tolist(), joined.split("\0"), strict=True
        )
    }
    modules: list[Batch] = []
    if "TSL" in domains.values():
        where = f"{_IS_RANGE} and {text} like '{XLA_MODULE}%'"
        for batch, joined in database.batches(_TABLE, numbers, where, text):
            modules.append(batch | {"text": _indexes(texts, joined.split("\0"))})

    names: list[str] = []

    @cache
    def label(process: int, domain: int, own: int, module: int) -> Label:
        name = names[own] or "(unnamed)"
        return marker_label(name, domains.get((process, domain), ""), names[module])

    unclosed_count = 0
    for batch, joined in database.batches(_TABLE, numbers, _IS_RANGE, text):
        plain, sequence = without_ids(joined)
        batch["text"], batch["module"] = _indexes(texts, plain), _module_around(batch, modules)
        batch["sequence"] = np.broadcast_to(sequence, len(plain))
        names = list(texts)
        is_closed = batch["end"] != NONE
        unclosed_count += int((~is_closed).sum())
        closed = {name: column[is_closed] for name, column in batch.items()}
        for recording, rows in processes.split(closed):
            lane = processes.thread_lanes(recording, rows["owner"])
            if (crosses := (rows["ended_by"] > 0) & (rows["ended_by"] != rows["owner"])).any():
                lane[crosses] = recording.lanes[_ACROSS_THREADS]
            keys = (rows["owner"] >> ID_BITS, rows["domain"], rows["text"], rows["module"])
            recording.extend(
                rows["start"],
                duration=rows["end"] - rows["start"],
                lane=lane,
                sequence=sequence if isinstance(sequence, int) else rows["sequence"],
                **classify(recording, label, *keys),
            )
    return unclosed_count


def _indexes(texts: Interner[str], values: list[str]) -> Ints:
    return np.fromiter(map(texts.__getitem__, values), np.int32, len(values))


def _module_around(ranges: Batch, batches: list[Batch]) -> Ints:
    """The text of the XLA program's range that each range lies in, or the empty text."""
    if not batches:
        return np.zeros(len(ranges["start"]), np.int32)
    owner, start, end, text = (
        np.concatenate([batch[name] for batch in batches])
        for name in ("owner", "start", "end", "text")
    )
    found = latest_before(owner, start, ranges["owner"], ranges["start"])
    return np.where(look_up(end, found) >= ranges["end"], look_up(text, found, 0), 0)
