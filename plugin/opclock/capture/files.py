"""Everything that is written to a log directory goes through here."""

import os
import shutil
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path

from google.protobuf import json_format

from opclock import __version__
from opclock.schemas import CAPTURE_MAGIC, CAPTURE_VERSION, MANIFEST_NAME, message_class


@dataclass(frozen=True)
class File:
    """A producer's bytes, and what the manifest says about them."""

    suffix: str
    data: bytes
    step: int | None = None
    call: str = ""
    inputs: Sequence[str] = ()
    outputs: Sequence[str] = ()


@dataclass
class Capture:
    files: list[File] = field(default_factory=list)
    notes: list[tuple[str, str]] = field(default_factory=list)
    """Code and message."""

    def extend(self, other: "Capture") -> None:
        self.files += other.files
        self.notes += other.notes


class LogDirectory:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        if "://" in os.fspath(path):
            raise ValueError(f"{path}: opclock records into local folders only")
        self.path = Path(path).expanduser().absolute()

    def append(self, name: str, data: bytes) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        with (self.path / name).open("ab") as file:
            file.write(data)

    def write_capture(self, capture: Capture, framework: str) -> None:
        """The manifest appears last and all at once, so a capture that has one is whole."""
        manifest = message_class("Manifest")(
            magic=CAPTURE_MAGIC,
            format_version=CAPTURE_VERSION,
            writer=f"opclock {__version__}",
            framework=framework,
            created_unix_ns=time.time_ns(),
            notes=[{"code": code, "message": text} for code, text in dict.fromkeys(capture.notes)],
        )
        folder = self.path / "plugins" / "opclock" / unique_name()
        folder.mkdir(parents=True)
        try:
            for number, file in enumerate(capture.files):
                name = f"{number:03}.{file.suffix}"
                _write_durably(folder / name, file.data)
                manifest.files.add(
                    name=name,
                    size=len(file.data),
                    step=file.step,
                    call=file.call,
                    inputs=file.inputs,
                    outputs=file.outputs,
                )
            draft = folder / f".{MANIFEST_NAME}.tmp"
            text = json_format.MessageToJson(manifest, preserving_proto_field_name=True)
            _write_durably(draft, text.encode())
            draft.replace(folder / MANIFEST_NAME)
        except BaseException:
            # The training run may need the space for its checkpoints.
            shutil.rmtree(folder, ignore_errors=True)
            raise


def unique_name() -> str:
    """Sorts by time, and differs between processes that share a folder."""
    return f"{datetime.now(timezone.utc):%Y%m%dT%H%M%S.%f}Z-{uuid.uuid4().hex[:8]}"


def _write_durably(path: Path, data: bytes) -> None:
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
