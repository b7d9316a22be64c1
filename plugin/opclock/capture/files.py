"""Everything that is written to a log directory goes through here."""

import os
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import NamedTuple

from google.protobuf import json_format

from opclock import __version__
from opclock.capture.disks import Disk, LocalDisk, RemoteDisk
from opclock.io import storage
from opclock.schemas import CAPTURE_MAGIC, CAPTURE_VERSION, MANIFEST_NAME, message_class

_PROBE_NAME = ".opclock-probe"


@dataclass(frozen=True)
class File:
    """A producer's bytes, and what the manifest says about them."""

    suffix: str
    data: bytes
    step: int | None = None
    call: str = ""
    inputs: Sequence[str] = ()
    outputs: Sequence[str] = ()


class Place(NamedTuple):
    """A process's place in a distributed job."""

    rank: int
    world_size: int


@dataclass
class Capture:
    files: list[File] = field(default_factory=list)
    notes: list[tuple[str, str]] = field(default_factory=list)
    """Code and message."""
    place: Place | None = None
    last_step_correction_ns: int = 0

    def extend(self, other: "Capture") -> None:
        self.files += other.files
        self.notes += other.notes


class LogDirectory:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = storage.absolute(os.fspath(path))
        self.is_remote = storage.is_remote(self.path)
        self._disk: Disk = RemoteDisk() if self.is_remote else LocalDisk()
        self._writer_id = uuid.uuid4().hex
        self._appended: set[str] = set()
        self._captures: list[str] = []

    def check(self) -> None:
        """Raise OSError now if nothing can be saved later."""
        self._disk.make_folder(self.path)
        if self.is_remote:
            # Only writing shows whether an object store takes writes. Deleting may be forbidden.
            self._disk.write(self.path, _PROBE_NAME, b"")
            with suppress(OSError):
                self._disk.remove(self.path, _PROBE_NAME)

    def append(self, name: str, data: bytes) -> int:
        """Returns the file's size."""
        size = self._disk.append(self.path, name, data)
        self._appended.add(name)
        return size

    def write(self, name: str, data: bytes) -> None:
        self._disk.make_folder(self.path)
        self._disk.write(self.path, name, data)

    def remove(self, name: str) -> None:
        self._disk.remove(self.path, name)

    def remove_written(self) -> None:
        """Remove what was written through this object, and nothing else."""
        while self._appended:
            self.remove(self._appended.pop())
        while self._captures:
            self._disk.remove_folder(self._captures.pop())

    def copy_captures(self, logdir: Path) -> None:
        """Of a local folder."""
        for folder in sorted(logdir.glob("plugins/opclock/*")):
            files = {path.name: path.read_bytes() for path in folder.iterdir()}
            self._write_folder(files, files.pop(MANIFEST_NAME))

    def write_capture(self, capture: Capture, framework: str) -> None:
        manifest = message_class("Manifest")(
            magic=CAPTURE_MAGIC,
            format_version=CAPTURE_VERSION,
            writer=f"opclock {__version__}",
            writer_id=self._writer_id,
            framework=framework,
            created_unix_ns=time.time_ns(),
            notes=[{"code": code, "message": text} for code, text in dict.fromkeys(capture.notes)],
            last_step_correction_ns=capture.last_step_correction_ns,
        )
        if capture.place is not None:
            manifest.rank, manifest.world_size = capture.place
        files = {f"{number:03}.{file.suffix}": file for number, file in enumerate(capture.files)}
        for name, file in files.items():
            manifest.files.add(
                name=name,
                size=len(file.data),
                step=file.step,
                call=file.call,
                inputs=file.inputs,
                outputs=file.outputs,
            )
        text = json_format.MessageToJson(manifest, preserving_proto_field_name=True)
        self._write_folder({name: file.data for name, file in files.items()}, text.encode())

    def _write_folder(self, files: dict[str, bytes], manifest: bytes) -> None:
        """The manifest appears last and all at once, so a capture that has one is whole."""
        folder = storage.join(self.path, "plugins", "opclock", unique_name())
        self._disk.make_folder(folder)
        try:
            for name, data in (*files.items(), (MANIFEST_NAME, manifest)):
                self._disk.write(folder, name, data)
        except BaseException:
            # The training run may need the space for its checkpoints.
            with suppress(OSError):
                self._disk.remove_folder(folder)
            raise
        self._captures.append(folder)


def manifests_in(logdir: str) -> set[str]:
    """The manifest of each capture that is in a run's folder."""
    folder = storage.join(storage.absolute(logdir), "plugins", "opclock")
    if not storage.is_folder(folder):
        return set()
    return {
        storage.join(folder, *parts, MANIFEST_NAME)
        for parts, files in storage.walk(folder, lambda name: False)
        if MANIFEST_NAME in files
    }


def unique_name() -> str:
    """Sorts by time, and differs between processes that share a folder."""
    return f"{datetime.now(timezone.utc):%Y%m%dT%H%M%S.%f}Z-{uuid.uuid4().hex[:8]}"
