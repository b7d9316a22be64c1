"""What Python leaves on the host's plane: frames, and the regions that a program marks."""

import re

import numpy as np

from opclock.columns.arrays import Ints, Mask
from opclock.model.arguments import Arguments
from opclock.model.events import Flag, Kind
from opclock.model.frames import USERS_FUNCTIONS
from opclock.model.recording import Recording
from opclock.readers.common.labels import Label
from opclock.readers.xplane.plane import Plane
from opclock.readers.xplane.tf_context import EAGER_CALL, NODE_AND_TYPE, is_function

FRAME = "$"
"""How the name of a frame begins."""
REGION = "opclock_region"
"""The stat by which ``opclock.region`` is known, whatever its name looks like."""
STATS = (REGION, USERS_FUNCTIONS)

_RUNTIME = re.compile(r"\S*::|SessionRun$|RunGraph$")


def users_functions(plane: Plane, recording: Recording) -> frozenset[str] | None:
    """Each as ``file:line``. None if the profile does not say."""
    rows = np.flatnonzero(plane.has(USERS_FUNCTIONS))
    if not len(rows):
        return None
    listed = plane.text(USERS_FUNCTIONS)[rows[0]]
    return frozenset(list(recording.strings)[listed].split("/"))


def frame_label(name: str, functions: frozenset[str] | None) -> Label:
    frame = name.removeprefix(FRAME)
    in_library = functions is not None and frame.rpartition(" ")[0] not in functions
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
