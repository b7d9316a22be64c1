"""The few ways in which captures are written, on this machine and through fsspec."""

import os
import shutil
from pathlib import Path
from typing import Protocol

from opclock.io.remote import file_system
from opclock.io.storage import join

_OBJECT_STORES = ("s3", "s3a", "gs", "gcs", "az", "abfs", "abfss")


class Disk(Protocol):
    def make_folder(self, folder: str) -> None: ...

    def remove_folder(self, folder: str) -> None: ...

    def remove(self, folder: str, name: str) -> None: ...

    def write(self, folder: str, name: str, data: bytes) -> None:
        """The file appears whole or not at all."""

    def append(self, folder: str, name: str, data: bytes) -> int:
        """Returns the file's size."""


class LocalDisk:
    def make_folder(self, folder: str) -> None:
        os.makedirs(folder, exist_ok=True)

    def remove_folder(self, folder: str) -> None:
        shutil.rmtree(folder)

    def remove(self, folder: str, name: str) -> None:
        Path(folder, name).unlink()

    def write(self, folder: str, name: str, data: bytes) -> None:
        draft = Path(folder, f".{name}.tmp")
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(Path(folder, name))

    def append(self, folder: str, name: str, data: bytes) -> int:
        self.make_folder(folder)
        with Path(folder, name).open("ab") as file:
            file.write(data)
            return file.tell()


class RemoteDisk:
    def __init__(self) -> None:
        self._growing = "", b""
        """The name and the content of the file that was last appended to."""

    def make_folder(self, folder: str) -> None:
        # An object store has no folders. Its client would ask about the bucket, which a role
        # that is limited to a prefix may not, and would create a bucket whose name is mistyped.
        if folder.partition("://")[0] not in _OBJECT_STORES:
            with file_system(folder) as store:
                store.makedirs(folder, exist_ok=True)

    def remove_folder(self, folder: str) -> None:
        with file_system(folder) as store:
            store.rm(folder, recursive=True)

    def remove(self, folder: str, name: str) -> None:
        with file_system(folder) as store:
            store.rm_file(join(folder, name))

    def write(self, folder: str, name: str, data: bytes) -> None:
        try:
            with file_system(folder) as store:
                store.pipe_file(join(folder, name), data)
        except FileNotFoundError as error:
            protocol, _, path = folder.partition("://")
            raise OSError(f"{protocol}://{path.partition('/')[0]} does not exist") from error

    def append(self, folder: str, name: str, data: bytes) -> int:
        if name == self._growing[0]:
            data = self._growing[1] + data
        else:
            self.make_folder(folder)
        self.write(folder, name, data)
        self._growing = name, data
        return len(data)
