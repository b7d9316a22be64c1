"""Which TensorFlow function an event ran in. Operator events do not say so themselves."""

import re

import numpy as np

from opclock.columns.arrays import NONE, Ints, look_up, match
from opclock.model.operators import Operator
from opclock.model.recording import Recording
from opclock.readers.tensorflow.op_types import is_in_graph, role_of
from opclock.readers.xplane.plane import Plane
from opclock.readers.xplane.spans import enclosing

EAGER, DATA = "eager", "tf.data"
"""The program names for operators that ran in none of the model's functions."""

ASYNC_START, ASYNC_DONE = (f"ExecutorState::ProcessAsync::{edge}" for edge in ("Start", "Done"))
EAGER_CALL = "EagerLocalExecute: "
NODE_AND_TYPE = re.compile(r"([^\s:#]+):([A-Z_]\w*)(?:#.*)?", re.DOTALL)


def is_function(name: str) -> bool:
    return name.startswith(("__inference_", "__forward_", "__backward_"))


def is_background(thread: str) -> bool:
    """Whether this is a background thread of tf.data.

    All its threads are, except the one on which a consumer waits for its batch.
    """
    return thread.startswith("tf_data_") and not thread.startswith("tf_data_iterator_get_next")


def operator_in(program: str, name: str, op_type: str) -> Operator:
    if program == DATA:
        return Operator(
            name, op_type, DATA, scope=DATA, phase="input", in_graph=False, role=role_of(op_type)
        )
    in_graph = program != EAGER and is_in_graph(name, op_type)
    return Operator(name, op_type, program, in_graph=in_graph, role=role_of(op_type))


def programs_of(plane: Plane, recording: Recording, rows: Ints) -> Ints:
    """For each of these host events in order, the string of its function, EAGER or DATA."""
    texts = recording.strings
    calls = np.flatnonzero(plane.named(lambda name: name.startswith(EAGER_CALL)))
    called = [event_type.name.removeprefix(EAGER_CALL) for event_type in plane.types]
    of_type = np.array([texts[name if is_function(name) else EAGER] for name in called])
    functions = calls[of_type[plane.type[calls]] != texts[EAGER]]

    # An executor shares an id with the run that started it, which lies inside its call.
    ids = plane.number("id")
    executors = np.flatnonzero(plane.named(lambda name: name == "ExecutorState::Process"))
    runs = np.flatnonzero(plane.named(lambda name: name == "FunctionRun") & (ids != NONE))
    executor = enclosing(plane, executors, rows)
    executor_id = look_up(ids, executor)
    call = look_up(enclosing(plane, calls, runs), match(ids[runs], executor_id))
    for spans, on_same_line in ((calls, True), (functions, False), (calls, False)):
        unknown = np.flatnonzero(call == NONE)
        call[unknown] = enclosing(plane, spans, rows[unknown], on_same_line=on_same_line)
    program = np.where(call == NONE, 0, of_type[plane.type[call]])

    captured = plane.named(lambda name: name.startswith("InstantiatedCapturedFunction::"))
    on_data_thread = np.array([is_background(line) for line in plane.lines], np.bool_)[
        plane.line[rows]
    ]
    program[on_data_thread | np.isin(executor_id, ids[captured & (ids != NONE)])] = texts[DATA]
    return program
