"""The types, shapes and sizes of a TensorFlow node's outputs.

A GraphDef does not state output types. They follow from each operator's definition, which only
TensorFlow has, so they are worked out from the attributes, and left unknown when in doubt.
"""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from opclock.model.arguments import Value
from opclock.model.graph import Tensor

_FLOAT, _INT32, _STRING, _INT64, _BOOL, _RESOURCE, _VARIANT = 1, 3, 7, 9, 10, 20, 21
_REFERENCE = 100
"""Added to a type's number for a reference to a variable of that type."""

_DTYPES: dict[int, tuple[str, int | None]] = {
    1: ("float32", 4), 2: ("float64", 8), 3: ("int32", 4), 4: ("uint8", 1), 5: ("int16", 2),
    6: ("int8", 1), 7: ("string", None), 8: ("complex64", 8), 9: ("int64", 8), 10: ("bool", 1),
    11: ("qint8", 1), 12: ("quint8", 1), 13: ("qint32", 4), 14: ("bfloat16", 2),
    15: ("qint16", 2), 16: ("quint16", 2), 17: ("uint16", 2), 18: ("complex128", 16),
    19: ("float16", 2), 20: ("resource", None), 21: ("variant", None), 22: ("uint32", 4),
    23: ("uint64", 8), 24: ("float8_e5m2", 1), 25: ("float8_e4m3fn", 1),
}  # fmt: skip

_TYPE_LISTS = ("Tout", "output_dtypes", "output_types", "component_types", "dtypes", "Tresults")
_TYPE_ATTRIBUTES = (
    "DstT", "out_type", "output_type", "Tout", "Toutput", "tensor_type", "dtype", "Tparams",
    "type", "element_dtype", "T", "Tidx",
)  # fmt: skip


def _each(dtype: int, types: str) -> dict[str, int]:
    return dict.fromkeys(types.split(), dtype)


_FIXED_TYPES = {
    **_each(_BOOL, "Equal NotEqual Less LessEqual Greater GreaterEqual LogicalAnd LogicalOr"),
    **_each(_BOOL, "LogicalNot IsNan IsInf IsFinite All Any InTopK InTopKV2 LoopCond"),
    **_each(_BOOL, "ApproximateEqual IsVariableInitialized"),
    **_each(_INT32, "Rank Bucketize NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4"),
    **_each(_INT32, "NonMaxSuppressionV5"),
    **_each(_INT64, "Where"),
    **_each(_FLOAT, "ResizeBilinear ResizeBicubic ResizeArea CropAndResize ScaleAndTranslate"),
    **_each(_STRING, "AsString ScalarSummary HistogramSummary ImageSummary SerializeTensor"),
    **_each(_RESOURCE, "VarHandleOp TensorArrayV3 IteratorV2 Iterator OneShotIterator StackV2"),
    **_each(_RESOURCE, "AnonymousIteratorV3 FIFOQueueV2 RandomShuffleQueueV2 PaddingFIFOQueueV2"),
    **_each(_VARIANT, "EmptyTensorList TensorListReserve TensorListSetItem TensorListFromTensor"),
    **_each(_VARIANT, "TensorListPushBack TensorListPopBack IteratorGetNextAsOptional"),
}
_DEFAULT_TYPES = {
    **_each(_INT32, "Shape ShapeN Size VariableShape LowerBound UpperBound"),
    **_each(_INT64, "ArgMax ArgMin"),
    **_each(_FLOAT, "Real Imag Angle ComplexAbs"),
}
"""For nodes saved without the attributes that have their default value."""
_ALIKE_OUTPUTS = frozenset(
    {"Split", "SplitV", "Unpack", "Switch", "ShapeN", "BroadcastGradientArgs", "ConcatOffset"}
    | {"SoftmaxCrossEntropyWithLogits", "SparseSoftmaxCrossEntropyWithLogits", "DynamicPartition"}
)
_SHAPE_ATTRIBUTE = frozenset({"Placeholder", "PlaceholderWithDefault", "Variable", "VariableV2"})
_PRINTED_TENSOR = re.compile(r"(\w+?)(?:_ref)?\[(\d{1,18}(?:,\d{1,18})*|)\]")
_PRINTED_DTYPES = {"float": "float32", "double": "float64", "half": "float16"}


def printed_inputs(text: str) -> tuple[Value, ...]:
    """Read the profiler's ``(float[256,256];int32[2])``, which leaves a resource's place empty."""
    if not text.startswith("(") or text == "()":
        return ()
    return tuple(
        Tensor(
            _PRINTED_DTYPES.get(found[1], found[1]), tuple(map(int, re.findall(r"\d+", found[2])))
        ).as_argument()
        if (found := _PRINTED_TENSOR.fullmatch(printed))
        else None
        for printed in text.strip("()").split(";")
    )


def shape_of(shape: Any) -> tuple[int, ...] | None:
    """Read a TensorShapeProto."""
    return None if shape.unknown_rank else tuple(max(dim.size, -1) for dim in shape.dim)


def tensor_of(dtype: int, shape: Any) -> Tensor:
    """Describe a tensor, given its DataType number and a TensorShapeProto, dimensions or None."""
    name, item_size = _DTYPES.get(dtype % _REFERENCE, ("", None))
    if shape is None:
        return Tensor(name)
    dims = tuple(shape) if isinstance(shape, Sequence) else shape_of(shape)
    if dims is None or item_size is None or min(dims, default=0) < 0:
        return Tensor(name, dims)
    return Tensor(name, dims, item_size * math.prod(dims))


def outputs_of(op: str, attributes: Mapping[str, Any]) -> list[Tensor]:
    """What a NodeDef's attributes tell of its outputs."""
    shapes = _output_shapes(op, attributes)
    dtypes = _output_types(op, attributes, len(shapes))
    return [
        tensor_of(
            dtypes[port] if port < len(dtypes) else 0, shapes[port] if port < len(shapes) else None
        )
        for port in range(max(len(shapes), len(dtypes)))
    ]


def _output_shapes(op: str, attributes: Mapping[str, Any]) -> list[tuple[int, ...] | None]:
    if op in ("Const", "HostConst") and "value" in attributes:
        return [shape_of(attributes["value"].tensor.tensor_shape)]
    if "_output_shapes" in attributes:
        return [shape_of(shape) for shape in attributes["_output_shapes"].list.shape]
    if op in _SHAPE_ATTRIBUTE and "shape" in attributes:
        # Old graphs write an unknown shape just as they write a scalar's.
        return [shape_of(attributes["shape"].shape) or None]
    if "output_shapes" in attributes and op not in _FIXED_TYPES and "Dataset" not in op:
        shapes = [shape_of(shape) for shape in attributes["output_shapes"].list.shape]
        axes = attributes["output_batch_axis"].list.i if "output_batch_axis" in attributes else ()
        for port, (shape, axis) in enumerate(zip(shapes, axes, strict=False)):
            if shape and 0 <= axis < len(shape):  # Compiled for one batch size, but takes any.
                shapes[port] = (*shape[:axis], -1, *shape[axis + 1 :])
        return shapes
    return []


def _output_types(op: str, attributes: Mapping[str, Any], count: int) -> list[int]:
    if op in _FIXED_TYPES:
        return [_FIXED_TYPES[op]]
    if "Dataset" in op:
        return [_VARIANT]
    for name in (*_TYPE_LISTS, "T"):
        if name in attributes and attributes[name].list.type:
            return list(attributes[name].list.type)
    names = _TYPE_ATTRIBUTES[:4] if op in _DEFAULT_TYPES else _TYPE_ATTRIBUTES
    stated = (attributes[name].type for name in names if name in attributes)
    dtype = next(filter(None, stated), _DEFAULT_TYPES.get(op, 0))
    if not dtype:
        return []
    return [dtype] * (max(count, 1) if op in _ALIKE_OUTPUTS else 1)
