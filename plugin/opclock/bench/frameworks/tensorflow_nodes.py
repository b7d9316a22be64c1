"""Takes a ``tf.function`` or a ``GraphDef`` apart into its nodes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from opclock.bench.frameworks import tensorflow_engine as engine
from opclock.bench.frameworks.tensorflow_walk import Value, Walk
from opclock.bench.subject import Call, Request, Subject, bind_loss, keeping_variables
from opclock.bench.task import Task, restoring
from opclock.bench.values import as_arguments
from opclock.model.benchmark import Caveat

_VARIABLES = ("VarHandleOp", "VariableV2", "Variable")


@contextmanager
def opened(model: Any, inputs: Any, request: Request) -> Iterator[Subject]:
    if not tf.executing_eagerly():
        raise ValueError("nodes can only be timed while eager execution is on")
    if isinstance(model, tf.Graph | tf.compat.v1.GraphDef):
        name, (function, tensors) = "graph", _imported(model, inputs)
    else:
        name, (function, tensors) = getattr(model, "__name__", "function"), _traced(model, inputs)
    variables = list(function.variables)
    weights = [variable for variable in variables if variable.trainable]
    training = request.training
    if training is None:
        asked = (request.loss, request.optimizer) != (None, None)
        training = asked or (bool(weights) and not _has_gradients(function.graph))
    warnings: list[Caveat] = []
    with engine.keeping_random_state(), keeping_variables(variables) as reset:
        # With no weights to train, the gradient that is left to take is the inputs'.
        wanted = [training and not weights] * len(tensors)
        root = Call(_flat(function), tensors, wanted, weights if training else [])
        whole = {"forward": engine.forward(root)}
        if training:
            whole |= _training(root, request, warnings)
        whole = {phase: restoring(task, reset) for phase, task in whole.items()}
        walk = Walk(
            function, [Value(*pair) for pair in zip(tensors, wanted, strict=True)], training
        )
        empty = engine.forward(Call(lambda tensor: tensor, [tf.zeros(1)], [False]))
        empty_backward = engine.backward(Call(tf.negative, [tf.zeros(1)], [True]))
        framework = f"tensorflow {tf.__version__}"
        yield Subject(name, "nodes", framework, walk.parts, whole, empty, warnings, empty_backward)


def _training(root: Call, request: Request, warnings: list[Caveat]) -> dict[str, Task]:
    def loss(outputs: Any) -> Any:
        return sum(
            tf.reduce_sum(output)
            for output in engine.flat_tensors(outputs)
            if output.dtype.is_floating
        )

    given = request.loss
    if given is not None:
        outputs = engine.evaluate(root.function, root.tensors)
        stand_ins = (lambda: tf.zeros_like(outputs), lambda: tf.zeros(outputs.shape[:-1], "int32"))
        loss = bind_loss(  # type: ignore[assignment]
            given, lambda y, to: given(to, y), outputs, request.targets, stand_ins, warnings
        )
    to_loss = replace(root, function=lambda *tensors: loss(root.function(*tensors)))
    tasks = {"backward": engine.backward(to_loss)}
    if request.optimizer is not None and root.weights:
        fresh = type(request.optimizer).from_config(request.optimizer.get_config())
        fresh.build(root.weights)
        tasks["step"] = engine.step(to_loss, fresh)
    return tasks


def _flat(function: Any) -> Any:
    """Wrap a concrete function so that it takes its tensors as flat positional arguments."""
    return lambda *tensors: function._call_flat(list(tensors), function.captured_inputs)


def _as_tensors(inputs: Any) -> Any:
    return tf.nest.map_structure(
        lambda value: tf.constant(value) if isinstance(value, np.ndarray | np.generic) else value,
        inputs,
    )


def _traced(model: Any, inputs: Any) -> tuple[Any, list[Any]]:
    inputs = _as_tensors(inputs)
    args, kwargs = ((), inputs) if isinstance(inputs, Mapping) else (as_arguments(inputs), {})
    function = model
    if hasattr(model, "get_concrete_function"):
        function = model.get_concrete_function(*args, **kwargs)
    elif function.structured_input_signature and not function.structured_input_signature[0]:
        # A SavedModel's signature takes keywords only.
        names = sorted(function.structured_input_signature[1])
        args, kwargs = (), {**dict(zip(names, args, strict=False)), **kwargs}
    signature = function.function_type
    bound = signature.bind_with_defaults(args, kwargs, {})
    return function, signature.unpack_inputs(bound)


def _imported(graph: Any, inputs: Any) -> tuple[Any, list[Any]]:
    """Import the graph as a function from the fed tensors to the outputs that nothing consumes."""
    definition = graph.as_graph_def() if isinstance(graph, tf.Graph) else graph
    if any(node.op in _VARIABLES for node in definition.node):
        raise ValueError("the graph has variables but not their values: freeze it first")
    whole = tf.compat.v1.wrap_function(lambda: tf.import_graph_def(definition, name=""), [])
    operations = whole.graph.get_operations()
    placeholders = [operation.name for operation in operations if operation.type == "Placeholder"]
    if not isinstance(inputs, Mapping):
        given = tuple(inputs) if isinstance(inputs, list) else as_arguments(inputs)
        in_order = [node.name for node in definition.node if node.op == "Placeholder"]
        inputs = dict(zip(in_order, given, strict=False))
    fed = {name if ":" in name else f"{name}:0": value for name, value in inputs.items()}
    if missing := [name for name in placeholders if f"{name}:0" not in fed]:
        raise ValueError(f"the graph needs inputs for {', '.join(missing)}")
    feeds = [whole.graph.as_graph_element(name) for name in fed]
    ends = [operation.outputs[0] for operation in operations if _is_end(operation)]
    tensors = [
        tf.convert_to_tensor(np.asarray(fed[feed.name], feed.dtype.as_numpy_dtype))
        for feed in feeds
    ]
    return whole.prune(feeds, ends), tensors


def _is_end(operation: Any) -> bool:
    """Whether an operation is an output of the graph.

    The loose ends of an old-style branch or loop may have no value, so they are not outputs.
    """
    if not operation.inputs or not operation.outputs or operation._control_outputs:
        return False
    is_loose = operation.type == "Identity" and operation.inputs[0].op.type == "Switch"
    return not is_loose and not any(output.consumers() for output in operation.outputs)


def _has_gradients(graph: Any) -> bool:
    definition = graph.as_graph_def()
    inner = (node for function in definition.library.function for node in function.node_def)
    return any(
        "gradient_tape/" in node.name or "gradients/" in node.name
        for node in (*definition.node, *inner)
    )
