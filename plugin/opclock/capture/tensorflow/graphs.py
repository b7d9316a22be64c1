"""The graphs of the functions that ran in a profile, with their output shapes."""

import gc
from typing import Any

import tensorflow as tf
from tensorflow.python.eager.polymorphic_function.atomic_function import AtomicFunction

from opclock.capture.files import Capture, File
from opclock.capture.tensorflow import collector
from opclock.decode.wire import nested

# XSpace.planes, XPlane.event_metadata, the map's value, XEventMetadata.name
_EVENT_NAMES = (1, 4, 2, 2)
_CALL_PREFIX = b"EagerLocalExecute: "
_FUNCTION_PREFIXES = ("__inference_", "__forward_")
# Their shapes cannot be inferred, and are known only where the user's code stated them.
_OPAQUE_OPS = ("PyFunc", "PyFuncStateless", "EagerPyFunc")
_SHAPES = "_output_shapes"
_LARGE_CONSTANT_BYTES = 1024


class FunctionGraphs:
    def __init__(self) -> None:
        self._known: dict[str, Capture] = {}

    def of(self, xplane: bytes) -> Capture:
        names = _called_functions(xplane)
        self._known = {name: known for name, known in self._known.items() if name in names}
        if new := names - self._known.keys():
            for name, function in _live_functions(new).items():
                self._known[name] = _describe(name, function)
        capture = Capture()
        for name in sorted(names):
            if name in self._known:
                capture.extend(self._known[name])
            else:
                message = (
                    f"{name} was deleted before the profile ended, so it has no graph. "
                    "Create each tf.function once, outside the loop."
                )
                capture.notes.append(("graph_not_recorded", message))
        return capture


def _called_functions(xplane: bytes) -> set[str]:
    events = (bytes(name) for name in nested(memoryview(xplane), *_EVENT_NAMES))
    calls = (name.removeprefix(_CALL_PREFIX) for name in events if name.startswith(_CALL_PREFIX))
    return {name for name in map(bytes.decode, calls) if name.startswith(_FUNCTION_PREFIXES)}


def _live_functions(names: set[str]) -> dict[str, Any]:
    """TensorFlow has no index of its traced functions, and only they know their shapes."""
    functions = (item for item in gc.get_objects() if type(item) is AtomicFunction)
    by_name = {tf.compat.as_str(function.name): function for function in functions}
    return {name: by_name[name] for name in names & by_name.keys()}


def _describe(name: str, function: Any) -> Capture:
    definition = function.definition
    if "_XlaMustCompile" in definition.attr and definition.attr["_XlaMustCompile"].b:
        # What ran is the compiled program, which the XPlane holds.
        return Capture()
    defined = (
        function.graph.as_graph_def(add_shapes=True) if function.graph else tf.compat.v1.GraphDef()
    )
    executed = collector.executed_graphs(definition)
    capture = Capture()
    if executed is None:
        message = (
            f"The executed graph of {name} was not recorded, because the function first ran before "
            "opclock was set up, or under tf.summary.trace_on. The graph as written is used, and "
            "fused operators may not match it. Create the Writer or Callback before the first call."
        )
        capture.notes.append(("graph_not_recorded", message))
        shaped = defined
    else:
        metadata = tf.compat.v1.RunMetadata(function_graphs=[executed])
        capture.files.append(File("function_graphs.pb", metadata.SerializeToString()))
        shaped = _with_shapes(executed.post_optimization_graph, defined)
    if shaped.node:
        _drop_weights(shaped)
        capture.files.append(File("shapes.graph.pb", shaped.SerializeToString()))
    return capture


def _with_shapes(optimized: Any, defined: Any) -> Any:
    """Infer shapes under the names that ran, which inlining and loops have changed."""
    stated = {node.name: node for node in defined.node if node.op in _OPAQUE_OPS}
    for node in optimized.node:
        if node.name in stated and node.op == stated[node.name].op:
            node.attr[_SHAPES].CopyFrom(stated[node.name].attr[_SHAPES])
        # Colocation may name nodes that were optimised away.
        node.attr.pop("_class", None)
    try:
        with tf.Graph().as_default() as graph:
            tf.graph_util.import_graph_def(optimized, name="")
        return graph.as_graph_def(add_shapes=True)
    except (ValueError, tf.errors.OpError):
        return defined


def _drop_weights(graph: Any) -> None:
    for node in graph.node:
        if node.op == "Const" and node.ByteSize() > _LARGE_CONSTANT_BYTES:
            node.attr["value"].tensor.ClearField("tensor_content")
