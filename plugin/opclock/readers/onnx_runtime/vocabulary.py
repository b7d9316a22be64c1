"""What ONNX's operators, and those that ONNX Runtime adds, compute."""

from typing import Literal

from msgspec.structs import replace

from opclock.model import work
from opclock.model.arguments import Arguments, Tensor
from opclock.model.graph import Node
from opclock.model.operators import OperatorKind
from opclock.model.work import NO_WORK, Work, as_tensor, known_tensors
from opclock.readers.common.kinds import kinds_of_types

_KINDS = kinds_of_types(
    {
        "elementwise": "Sum Mean Max Min Not And Or Xor",
        "layout": "ReorderInput ReorderOutput MemcpyFromHost MemcpyToHost ConstantOfShape",
    }
)
_NO_WORK = {
    "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity", "Dropout", "Shape", "Size",
    "Constant", "If", "Loop", "Scan",
}  # fmt: skip
_READS_WHAT_IT_RETURNS = (
    "Gather",
    "GatherElements",
    "GatherND",
    "Slice",
    "EmbedLayerNormalization",
)
_QUANTIZED = ("QLinearConv", "QLinearMatMul")
"""Their weight follows the input's scale and zero point."""


def kind_of(op_type: str, node: Node | None) -> OperatorKind | None:
    return _KINDS.get(op_type)


def work_of(op_type: str, kind: OperatorKind, arguments: Arguments, kernel: str) -> Work | None:
    if op_type in _NO_WORK:
        return NO_WORK
    inputs, outputs = known_tensors(arguments.inputs), known_tensors(arguments.outputs)
    if op_type == "Einsum":
        return work.einsum(str(dict(arguments.attributes)["equation"]), inputs)
    if kind == "matmul":
        return _matmul(op_type, arguments)
    if kind == "convolution":
        return _convolution(op_type, arguments)
    if kind == "attention":
        return _attention(op_type, arguments)
    if op_type in _READS_WHAT_IT_RETURNS:
        return work.copy(outputs[0], outputs[0])
    return work.by_kind(kind, inputs, outputs)


def _matmul(op_type: str, arguments: Arguments) -> Work:
    """The profile leaves out weights that were packed, so the output gives their size."""
    left, output = as_tensor(arguments.inputs[0]), as_tensor(arguments.outputs[0])
    others = known_tensors(arguments.inputs[1:])
    if "Gemm" in op_type and len(left.shape) == 2:
        depth = work.elements(left) // output.shape[0]
    else:
        depth = left.shape[-2 if dict(arguments.attributes).get("transA") else -1]
    if not any(len(tensor.shape) > 1 for tensor in others) and len(output.shape) == len(left.shape):
        is_plain = op_type.removeprefix("Fused") in ("MatMul", "Gemm")
        others.append(Tensor(left.dtype if is_plain else "", (depth, output.shape[-1])))
    return work.contraction(output, depth, [left, *others])


def _convolution(op_type: str, arguments: Arguments) -> Work | None:
    data, output = as_tensor(arguments.inputs[0]), as_tensor(arguments.outputs[0])
    weight = as_tensor(arguments.inputs[3 if op_type in _QUANTIZED else 1])
    if len(weight.shape) != len(data.shape):
        return None
    # A weight's first axis has the channels of the output, or if transposed those of the input.
    positions = work.elements(data if "Transpose" in op_type else output) // weight.shape[0]
    return work.convolution(positions, weight, [*known_tensors(arguments.inputs), output])


def _attention(op_type: str, arguments: Arguments) -> Work | None:
    """Without the model there are no attributes, and so no way to tell whether it is causal."""
    attributes, output = dict(arguments.attributes), as_tensor(arguments.outputs[0])
    data, second = map(as_tensor, arguments.inputs[:2])
    # With a cache of earlier keys, how much of it is filled is data.
    has_cache = any(
        len(tensor.shape) > 3 and work.elements(tensor) > work.elements(second)
        for tensor in arguments.outputs[1:]
    )
    if has_cache or not (attributes or len(data.shape) == 4):
        return None
    is_causal = op_type == "GroupQueryAttention" or any(
        attributes.get(name) for name in ("unidirectional", "is_causal")
    )
    causal: Literal["top_left"] | None = "top_left" if is_causal else None
    if len(second.shape) == 2:  # It projects its input to queries, keys and values itself.
        attending = work.attention(output, output, output, causal)
        return work.total([attending, work.matmul(data, second)])
    value = as_tensor(arguments.inputs[2])
    attending = work.attention(data, second, Tensor(value.dtype, output.shape), causal)
    return replace(attending, bytes_accessed=work.traffic([data, second, value, output]))
