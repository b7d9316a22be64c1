"""Reads a NEFF, which is a compiled program.

Its debug information leads from each instruction, level by level, to the framework's layer.
"""

import re
import tarfile
import zlib
from functools import cached_property
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from opclock.io.limits import expanded_size
from opclock.io.source import Source
from opclock.model.errors import InputError
from opclock.readers.common.companions import companion
from opclock.schemas import message_class

INSTRUCTION_SIZE = 64
ENGINE_FILES = ("PE", "Activation", "Pool", "DVE", "SP")
"""The names of the engines' files, in the order of the engines' numbers."""

_HEADER_SIZE = 1024
_UUID = slice(204, 220)
_WANTED = re.compile(rf"(?:.*/)?(?:debug_info_[^/]*|(?:{'|'.join(ENGINE_FILES)})\.bin)")
_TENSORIZER_FILE = "debug_info_penguin"
_SIGNS_OF_DAMAGE = (tarfile.TarError, EOFError, OSError, zlib.error)


class Names(NamedTuple):
    """What each level of the compiler calls an instruction."""

    layer: str = ""
    hlo: str = ""
    backend: str = ""


def uuid_of(source: Source) -> str:
    """A NEFF's UUID, in hex. Empty if the file is not a NEFF."""
    try:
        head = source.head
    except InputError:
        return ""
    version, size = (int.from_bytes(head[at : at + 8], "little") for at in (0, 8))
    is_neff = len(head) > _HEADER_SIZE and size == _HEADER_SIZE and version < 256
    is_archive = head[_HEADER_SIZE:].startswith(b"\x1f\x8b") or b"ustar" in head[: 2 * _HEADER_SIZE]
    return head[_UUID].hex() if is_neff and is_archive else ""


def find_beside(profile: Source, uuid: str) -> "Neff | None":
    """Find a profile's NEFF among the files beside it, by UUID. Its name does not matter."""
    likely_first = sorted(
        profile.siblings(), key=lambda sibling: ".neff" not in sibling.name.lower()
    )
    # A fresh Source for each, so that the heads of a large folder's files are not all kept.
    return next(
        (Neff(sibling) for sibling in likely_first if uuid_of(Source(sibling.path)) == uuid), None
    )


class Neff:
    """A NEFF's code and debug information. Its methods raise ``InputError`` if it is damaged."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.is_ambiguous = False
        """Set when modules that share ids were found, and their layers could not be told apart."""
        self._layers: dict[str, dict[int, tuple[str, str]]] = {}

    def opcodes(self, subgraph: str, engine: int) -> bytes:
        """An engine's opcodes: one byte for each instruction as compiled."""
        return self._members.get(f"{subgraph}/{ENGINE_FILES[engine]}.bin", b"")[::INSTRUCTION_SIZE]

    def names(self, subgraph: str, engine: int) -> list[Names]:
        """The names of each of an engine's instructions as compiled.

        Empty if the compiler left no debug information.
        """
        if subgraph not in self._layers:
            self._layers[subgraph] = self._find_layers(subgraph)
        layers, file = self._layers[subgraph], f"{ENGINE_FILES[engine]}.dbg"
        backend = {
            entry.id: Names._make((*_inherited(entry, layers, ("", "")), _name(entry)))
            for entry in self._entries(f"{subgraph}/debug_info_backend_{file}")
        }
        assembly = self._entries(f"{subgraph}/debug_info_asm_{file}")
        return [_inherited(entry, backend, Names()) for entry in assembly]

    def _find_layers(self, subgraph: str) -> dict[int, tuple[str, str]]:
        """The layer and the HLO instruction, by the tensorizer's id."""
        files = [name for name in self._members if _TENSORIZER_FILE in name]
        own = [name for name in files if name.startswith(f"{subgraph}/")]
        found: dict[int, tuple[str, str]] = {}
        for file in own or [name for name in files if name.startswith("debug_info")]:
            framework, hlo = (
                self._entries(file.replace(_TENSORIZER_FILE, f"debug_info_{level}"))
                for level in ("pttf", "hlo")
            )
            layers = {record.id: _name(record) for record in framework}
            by_hlo = {record.id: (_inherited(record, layers, ""), _name(record)) for record in hlo}
            for entry in self._entries(file):
                names = _inherited(entry, by_hlo, ("", ""))
                if found.setdefault(entry.id, names) != names:
                    found[entry.id], self.is_ambiguous = ("", ""), True
        return found

    def _entries(self, member: str) -> Any:
        try:
            return message_class("NeffDebugInfo").FromString(self._members.get(member, b"")).entries
        except DecodeError as error:
            raise self.source.error(f"its {member} is damaged") from error

    @cached_property
    def _members(self) -> dict[str, bytes]:
        """The archive's code and debug files, by name.

        The weights are skipped: they can be gigabytes.
        """
        members, size, path = {}, 0, self.source.path
        try:
            with self.source.open() as file:
                file.read(_HEADER_SIZE)
                with tarfile.open(fileobj=file, mode="r|*") as archive:
                    for member in archive:
                        if not (member.isfile() and _WANTED.fullmatch(member.name)):
                            continue
                        size += member.size
                        expanded_size(file.tell() if file.seekable() else 0).check(path, size)
                        if content := archive.extractfile(member):
                            members[member.name.removeprefix("./")] = content.read()
        except _SIGNS_OF_DAMAGE as error:
            raise self.source.error("it is damaged or cut short") from error
        return members


def _name(entry: Any) -> str:
    return str(entry.name.decode(errors="replace"))


def _inherited(entry: Any, parents: dict[int, Any], default: Any) -> Any:
    """Look up an entry's first parent, in the compiler's level above.

    An instruction fused from several counts under the first, so that it counts once.
    """
    return parents.get(entry.parents[0], default) if entry.parents else default


READER = companion("neuron-neff", lambda source: bool(uuid_of(source)))
