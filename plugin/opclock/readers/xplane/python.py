"""What Python leaves on the host's plane: frames, and the regions that a program marks."""

import re

import numpy as np

from opclock.columns.arrays import Ints, Mask
from opclock.model.arguments import Arguments
from opclock.model.events import Flag, Kind
from opclock.model.frames import file_of
from opclock.model.recording import Recording
from opclock.readers.common.labels import Label
from opclock.readers.xplane.plane import Plane
from opclock.readers.xplane.tf_context import EAGER_CALL, NODE_AND_TYPE, is_function

FRAME = "$"
"""How the name of a frame begins."""
REGION = "opclock_region"
"""The stat by which ``opclock.region`` is known, whatever its name looks like."""
USERS_FILES = "opclock_files"
"""The tracer names a file without its folder, so the writer lists those that are no library's."""
STATS = (REGION, USERS_FILES)

_RUNTIME = re.compile(r"\S*::|SessionRun$|RunGraph$")


def users_files(plane: Plane, recording: Recording) -> frozenset[str] | None:
    """None if the profile does not say."""
    rows = np.flatnonzero(plane.has(USERS_FILES))
    if not len(rows):
        return None
    listed = plane.text(USERS_FILES)[rows[0]]
    return frozenset(list(recording.strings)[listed].split("/"))


def frame_label(name: str, files: frozenset[str] | None) -> Label:
    frame = name.removeprefix(FRAME)
    in_library = files is not None and file_of(frame) not in files
    arguments = Arguments(in_library=in_library)
    return Label(Kind.BOOKKEEPING, frame, flags=Flag.FRAME, arguments=arguments)


def annotations(plane: Plane, columns: dict[str, Ints]) -> Mask:
    """Mark the containers that the program opened, and not the runtime."""
    is_runtimes = plane.named(
        lambda name: (
            _RUNTIME.match(name)
            or NODE_AND_TYPE.fullmatch(name)
            or is_function(name.removeprefix(EAGER_CALL))
        )
    )
    is_runtimes |= plane.has("tf_function_call") | plane.has("step_num")
    is_runtimes |= np.array([line.startswith("tf_") for line in plane.lines], np.bool_)[plane.line]
    marked: Mask = (columns["kind"] == Kind.CONTAINER) & ~is_runtimes
    return marked
