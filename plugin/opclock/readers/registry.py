"""Every format that opclock reads. The first reader to recognise a file gets it."""

import fnmatch
import re
import struct
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from importlib import import_module
from itertools import chain, repeat

from opclock.io.limits import NESTING, VALUE_SIZE
from opclock.io.source import ReadOptions, Source
from opclock.model.errors import InputError
from opclock.model.recording import Recording
from opclock.readers.reader import Grouping, Reader, Role
from opclock.readers.tensorflow import event_file
from opclock.readers.unreadable import is_archive, is_picture, was_saved_as_text, why_unreadable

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
    "nsight",
    "rocprof",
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
"""The reader modules of this package. Each has a tuple of ``READERS``."""

_SIGNS_OF_DAMAGE = (ArithmeticError, LookupError, ValueError, struct.error)


def readers() -> Iterator[Reader]:
    """Yield every reader, in order.

    Modules are imported as they are reached, so a file costs only those up to its own.
    """
    for module in _MODULES:
        yield from _readers_in(module)


@cache
def _readers_in(module: str) -> tuple[Reader, ...]:
    return tuple(import_module(f"opclock.readers.{module}").READERS)


def find_reader(source: Source) -> Reader | None:
    if not source.head or is_archive(source) or is_picture(source):
        return None
    # A log directory is mostly event files that hold only charts, which no other reader need see.
    for reader in event_file.READERS if event_file.is_event_file(source) else readers():
        if reader.sniff(source):
            return reader
    return None


def reader_by_name(name: str) -> Reader | None:
    """A stand-in for the reader whose files usually have this name.

    It is used to find the run that a damaged file belongs to.
    """
    named, pattern = _usual_names()
    found = pattern.match(name.lower().removesuffix(".gz"))
    return named[found.lastgroup] if found and found.lastgroup else None


@cache
def _usual_names() -> tuple[dict[str, Reader], re.Pattern[str]]:
    named = {
        f"reader{at}": _stand_in(reader) for at, reader in enumerate(readers()) if reader.names
    }
    groups = (
        f"(?P<{group}>{'|'.join(map(fnmatch.translate, reader.names))})"
        for group, reader in named.items()
    )
    return named, re.compile("|".join(groups))


def _stand_in(reader: Reader) -> Reader:
    """A copy of a reader that groups files into runs only by their names.

    A damaged file joins a run in no other way, so that it cannot keep others from opening.
    """
    by_name = Grouping(counter=reader.grouping.counter, lossy_copies=reader.grouping.lossy_copies)
    return replace(reader, format="", role=Role.PROFILE, grouping=by_name)


def read_source(source: Source, options: ReadOptions) -> list[Recording]:
    """Decode a file of any format. A file that yields nothing is an error, not an empty profile."""
    reader = None if was_saved_as_text(source) else find_reader(source)
    if reader is None:
        raise source.error(why_unreadable(source))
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
    if not any(
        len(recording.events) or recording.reported or recording.graphs for recording in recordings
    ):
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


def _check_names(source: Source, recording: Recording) -> None:
    """Refuse names that are too long or too deeply nested.

    Each scope of a name becomes a row and a box that repeats all the scopes before it.
    """
    paths = [operator.name for operator in recording.operators]
    paths += (node.name for graph in recording.graphs for node in graph.nodes)
    VALUE_SIZE.check(source.path, max(map(len, chain(paths, recording.strings)), default=0))
    NESTING.check(source.path, max(map(str.count, paths, repeat("/")), default=0))
