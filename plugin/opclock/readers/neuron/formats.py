"""Neuron's readers, in the order in which they are asked."""

from opclock.readers.neuron import (
    device_json,
    neff,
    ntff,
    parquet,
    profile_folder,
    system_json,
    system_raw,
)

COMPANIONS = (neff.READER, system_raw.INFO_READER, parquet.TABLE_READER, profile_folder.READER)
"""Files that serve only the profile in their own folder."""

SYSTEM_TRACES = (system_raw.READER, system_json.READER)

READERS = (*SYSTEM_TRACES, ntff.READER, device_json.READER, *parquet.READERS, *COMPANIONS)
