"""Profiles from the vendors' own tools."""

from opclock.readers.accelerators import qnn
from opclock.readers.accelerators.neuron import (
    device_json,
    neff,
    ntff,
    parquet,
    profile_folder,
    system_json,
    system_raw,
)
from opclock.readers.accelerators.tenstorrent import device_log, op_report
from opclock.readers.reader import Reader

COMPANIONS = (neff.READER, system_raw.INFO_READER, parquet.TABLE_READER, profile_folder.READER)
"""Files that serve only the profile in their own folder."""

SYSTEM_TRACES = (system_raw.READER, system_json.READER)

READERS: tuple[Reader, ...] = (
    *SYSTEM_TRACES,
    ntff.READER,
    device_json.READER,
    *parquet.READERS,
    *COMPANIONS,
    device_log.READER,
    op_report.READER,
    qnn.READER,
)
