"""Neuron's readers, in the order in which they are asked, and how their files make up runs."""

from dataclasses import replace

from opclock.readers.neuron import (
    device_json,
    neff,
    ntff,
    parquet,
    profile_folder,
    system_json,
    system_raw,
)
from opclock.readers.reader import Grouping, Reader

# A system trace, its export, and the framework's trace that is saved with them.
_SYSTEM_TRACE = Grouping(saved_together=("ntrace", "system_profile", "trace"))
# `NEURON_PROFILE` writes a profile for each NeuronOp of one model.
_DEVICE = Grouping(is_part_of_folder=lambda name: bool(profile_folder.node_of(name)))
_COMPANION = Grouping(serves_other_folders=False)


def _grouped(grouping: Grouping, *readers: Reader) -> list[Reader]:
    return [replace(reader, grouping=grouping) for reader in readers]


_DEVICE_PARQUET, _SYSTEM_PARQUET = parquet.READERS

READERS = (
    *_grouped(_SYSTEM_TRACE, system_raw.READER, system_json.READER),
    *_grouped(_DEVICE, ntff.READER, device_json.READER, _DEVICE_PARQUET),
    _SYSTEM_PARQUET,
    *_grouped(_COMPANION, neff.READER, system_raw.INFO_READER),
    *_grouped(_COMPANION, parquet.TABLE_READER, profile_folder.READER),
)
