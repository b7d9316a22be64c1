"""The graphs that TensorFlow executes, which it gives out only on a function's first call.

Its collector is global and reading empties it, so graphs are kept for the whole process.
"""

from collections.abc import Hashable, Iterable
from typing import Any
from weakref import WeakSet

import tensorflow as tf
from tensorflow.python.eager import context
from tensorflow.python.ops import summary_ops_v2

_KEPT_BYTES = 512 << 20
_BOUNDARY_OPS = ("_Arg", "_Retval")

_users: WeakSet[object] = WeakSet()
_graphs: dict[Hashable, bytes] = {}
"""Serialized ``FunctionGraphs``, oldest first."""


def is_ready() -> bool:
    """Collecting starts TensorFlow's runtime, after which the user cannot configure it."""
    return context.context_safe() is not None and bool(context.context()._initialized)


def enable(user: object) -> None:
    _users.add(user)
    _drain()
    context.enable_graph_collection()


def disable(user: object) -> None:
    if user not in _users:
        return
    _users.remove(user)
    _drain()
    if not _users and not _user_is_tracing():
        # Not `disable_run_metadata`, which leaves the collector running.
        context.disable_graph_collection()


def executed_graphs(definition: Any) -> Any | None:
    """The ``RunMetadata.FunctionGraphs`` of this ``FunctionDef``, if its first call was seen."""
    _drain()
    arguments = {index: argument.attr for index, argument in definition.arg_attr.items()}
    data = _graphs.get(_identity(definition.node_def, arguments))
    return None if data is None else tf.compat.v1.RunMetadata.FunctionGraphs.FromString(data)


def _user_is_tracing() -> bool:
    """``tf.summary.trace_on`` uses the same collector, and its graphs are not ours to take."""
    return summary_ops_v2._current_trace_context is not None


def _drain() -> None:
    metadata = None if _user_is_tracing() else context.export_run_metadata()
    if metadata is None:
        return
    for graphs in metadata.function_graphs:
        nodes = graphs.pre_optimization_graph.node
        arguments = {node.attr["index"].i: node.attr for node in nodes if node.op == "_Arg"}
        key = _identity(nodes, arguments)
        _graphs.pop(key, None)
        _graphs[key] = graphs.SerializeToString()
    while len(_graphs) > 1 and sum(map(len, _graphs.values())) > _KEPT_BYTES:
        del _graphs[next(iter(_graphs))]


def _identity(nodes: Iterable[Any], arguments: dict[int, Any]) -> Hashable:
    """Collected graphs have no name. Their nodes and input shapes tell which function they are."""
    body = frozenset(
        (node.name, node.op, _called_functions(node))
        for node in nodes
        if node.op not in _BOUNDARY_OPS
    )
    shapes = frozenset(
        (index, attributes["_output_shapes"].SerializeToString())
        for index, attributes in arguments.items()
        if "_output_shapes" in attributes
    )
    return body, shapes


def _called_functions(node: Any) -> frozenset[str]:
    return frozenset(value.func.name for value in node.attr.values() if value.HasField("func"))
