"""Every format that opclock reads. The first reader to recognise a file gets it."""

import fnmatch
import re
import struct
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from itertools import chain

from opclock.io.limits import NESTING, VALUE_SIZE
from opclock.io.source import ReadOptions, Source
from opclock.model.errors import InputError
from opclock.model.recording import Recording
from opclock.readers.reader import Reader
from opclock.readers.tensorflow import event_file

_MODULES = (
    "tensorflow.event_file",
    "benchmark",
    "notifications",
    "xplane",
    "neuron.formats",
    "tenstorrent.device_log",
    "tenstorrent.op_report",
    "qnn",
    "chrome.dialects",
    "tensorflow.step_stats",
    "tensorflow.graph_def",
    "pytorch.module_graph",
    "tvm.graph",
    "tvm.report",
    "mxnet.dumps",
    "tvm.debug_table",
    "nnabla",
    "tfprof.report",
)
"""In this package. Each has a tuple of ``READERS``."""

_SIGNS_OF_DAMAGE = (ArithmeticError, LookupError, ValueError, struct.error)


def readers() -> Iterator[Reader]:
    """Modules are imported as they are reached, so a file costs only those up to its own."""
    for module in _MODULES:
        yield from import_module(f"opclock.readers.{module}").READERS


def find_reader(source: Source) -> Reader | None:
    # A log directory is mostly event files that hold only charts, which no other reader need see.
    asked = event_file.READERS if event_file.is_event_file(source) else readers()
    return next((reader for reader in asked if source.head and reader.sniff(source)), None)


def is_named_as_profile(name: str) -> bool:
    return bool(_usual_names().match(name.lower().removesuffix(".gz")))


@cache
def _usual_names() -> re.Pattern[str]:
    return re.compile("|".join(fnmatch.translate(it) for one in readers() for it in one.names))


def read_source(source: Source, options: ReadOptions) -> list[Recording]:
    """Decode a file of any format. A file that yields nothing is an error, not an empty profile."""
    if _was_saved_as_text(source):
        raise source.error(
            "it is a binary file that was saved as text, which destroyed its numbers. "
            "Copy the original again, in binary mode."
        )
    reader = find_reader(source)
    if reader is None:
        raise source.error(_why_unreadable(source))
    try:
        recordings = reader.read(source, options)
    except OSError as error:
        raise InputError(source.path, error.strerror or str(error)) from error
    except MemoryError:
        raise source.error("there is not enough memory to read it") from None
    except RecursionError:
        raise source.error("it is past the limit on nesting that Python can follow") from None
    except _SIGNS_OF_DAMAGE as error:
        cause = f"it starts like {reader.format}, but is damaged ({type(error).__name__}: {error})"
        raise source.error(cause[:300]) from error
    if not any(len(it.events) or it.reported or it.graphs for it in recordings):
        state = "is cut short before its first event" if source.cut_short else "holds no events"
        raise source.error(f"it is a {reader.format} file, but {state}")
    for recording in recordings:
        _check_names(source, recording)
    if source.cut_short:
        recordings[0].diagnostics.add(
            "cut_short",
            f"{source.path} is cut short: what it lacks is missing from the totals. "
            "If it is not still being written, copy or record it again.",
        )
    return recordings


def _was_saved_as_text(source: Source) -> bool:
    """Every byte that was not UTF-8 is then a replacement character, among protobuf's tags."""
    head, replaced = source.head, "\ufffd".encode()
    if head.startswith(b"\x1f" + replaced):
        return True
    if not head.startswith(b"\n") or b"\x12" not in head[:256] or replaced not in head:
        return False
    # The head may end within a character.
    return len(head) - len(head.decode(errors="ignore").encode()) < len(replaced)


def _check_names(source: Source, recording: Recording) -> None:
    """Each scope of a name becomes a row and a box that repeats all before it."""
    paths = [it.name for it in recording.operators]
    paths += (node.name for graph in recording.graphs for node in graph.nodes)
    VALUE_SIZE.check(source.path, max(map(len, chain(paths, recording.strings)), default=0))
    NESTING.check(source.path, max((it.count("/") for it in paths), default=0))


def _why_unreadable(source: Source) -> str:
    start = source.head_text[:512].lstrip().lower()
    if not source.head.strip():
        return "its gzip stream is damaged" if source.cut_short else "the file is empty"
    if start.startswith("version https://git-lfs"):
        return "it is a Git LFS pointer, not the profile. Fetch the file with 'git lfs pull'."
    if start.startswith(("<!doctype html", "<html")):
        return "it is a saved web page, not the profile. Download the raw file."
    if source.head.startswith((b"PK\x03\x04", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")) or (
        source.head[257:262] == b"ustar"
    ):
        return "it is an archive. Unpack it first; only gzip is read as it is."
    if event_file.is_event_file(source):
        return "this event file holds no step stats and no graph. Give its folder instead."
    formats = ", ".join(dict.fromkeys(reader.format for reader in readers()))
    return f"its content is in no format that opclock reads ({formats})"
