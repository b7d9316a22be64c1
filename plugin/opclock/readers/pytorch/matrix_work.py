"""Maps PyTorch's matmuls, convolutions and attention onto the formulas."""

import math
from collections.abc import Callable, Sequence
from typing import Literal

from opclock.model import work
from opclock.model.arguments import Tensor, Value
from opclock.model.work import NotRecorded, Work, as_int, as_ints, as_tensor

Named = dict[str, Value]
"""A call's inputs, by their names in its signature."""


def _matmul(given: Named) -> Work:
    return work.matmul(as_tensor(given["left"]), as_tensor(given["right"]), [given.get("bias")])


def _linear(given: Named) -> Work:
    weight = work.transposed(as_tensor(given["weight"]))
    return work.matmul(as_tensor(given["left"]), weight, [given.get("bias")])


def _packed_linear(given: Named) -> Work:
    """Weights of 4 bits, in a layout of the library's own. The scales have one column each."""
    left, scales = as_tensor(given["left"]), as_tensor(given["scales"])
    return work.matmul(left, Tensor("int4", (left.shape[-1], scales.shape[1])), [scales])


def _narrow_matmul(output_dtype: str) -> Callable[[Named], Work]:
    """Inputs of 8 bits give a wider result."""

    def formula(given: Named) -> Work:
        left, right = as_tensor(given["left"]), as_tensor(given["right"])
        if left.dtype == "uint8":  # Two 4-bit numbers in each element.
            left = Tensor("float4", (left.shape[0], 2 * left.shape[1]))
            right = Tensor("float4", (2 * right.shape[0], right.shape[1]))
        output = Tensor(output_dtype, (left.shape[0], right.shape[1]))
        return work.matmul(left, right, output=output)

    return formula


def _grouped_matmul(given: Named) -> Work:
    """An operand with two axes is cut into the groups, so each of its parts meets one matrix."""
    left, right = as_tensor(given["left"]), as_tensor(given["right"])
    if len(left.shape) == len(right.shape) == 3:
        return work.matmul(left, right)
    output = Tensor(left.dtype, (left.shape[-2], right.shape[-1]))
    return work.contraction(output, left.shape[-1], [left, right])


def _convolution(given: Named, transposed: bool = False) -> Work:
    data, weight = as_tensor(given["input"]), as_tensor(given["weight"])
    axes = len(weight.shape) - 2
    batch, sizes = data.shape[: -axes - 1], data.shape[-axes:]

    def each_axis(name: str, default: int) -> tuple[int, ...]:
        values = as_ints(given.get(name, default))
        return values * axes if len(values) == 1 else values

    paddings = [2 * side for side in each_axis("padding", 0)]
    strides, dilations = each_axis("stride", 1), each_axis("dilation", 1)
    windows = zip(sizes, weight.shape[2:], strides, paddings, dilations, strict=True)
    if as_int(given.get("transposed", transposed)):
        channels = weight.shape[1] * as_int(given.get("groups", 1))
        extras = each_axis("output_padding", 0)
        lengths = [
            (size - 1) * stride - padding + dilation * (window - 1) + extra + 1
            for (size, window, stride, padding, dilation), extra in zip(
                windows, extras, strict=True
            )
        ]
        positions = math.prod([*batch, *sizes])
    else:
        channels, lengths = weight.shape[0], [work.window_count(*axis) for axis in windows]
        positions = math.prod([*batch, *lengths])
    output = as_tensor(Tensor(data.dtype, (*batch, channels, *lengths)))
    moved = [data, weight, given.get("bias"), output]
    return work.convolution(positions, weight, moved, (data.shape[-axes - 1], channels))


def _transposed_convolution(given: Named) -> Work:
    return _convolution(given, transposed=True)


def _convolution_backward(given: Named) -> Work:
    gradient, data, weight = (as_tensor(given[name]) for name in ("gradient", "input", "weight"))
    of_input, of_weight, *_ = as_ints(given["output_mask"])
    narrow = data if as_int(given["transposed"]) else gradient
    # Each gradient reads one of the two, and has the size of the other.
    moved = [gradient, *[data, weight] * (of_input + of_weight)]
    positions = work.elements(narrow) // narrow.shape[1]
    channels = (data.shape[1], gradient.shape[1])
    return work.convolution(positions, weight, moved, channels, of_input + of_weight)


def _attention(
    corner: Literal["top_left", "bottom_right"] = "top_left", length_first: bool = False
) -> Callable[[Named], Work]:
    def formula(given: Named) -> Work:
        tensors = [as_tensor(given[name]) for name in ("query", "key", "value")]
        # The lengths of packed sequences are data, which no trace holds.
        offsets, window = given.get("offsets"), given.get("window")
        if isinstance(offsets, Tensor) and offsets.shape and offsets.elements:
            raise NotRecorded
        if isinstance(window, int) and 0 < window < tensors[1].shape[1]:
            raise NotRecorded
        if length_first:
            tensors = [_heads_first(tensor) for tensor in tensors]
        causal = (None, corner, "bottom_right")[as_int(given["causal"])]
        query, key, value = tensors
        return work.attention(query, key, value, causal, backward="gradient" in given)

    return formula


def _heads_first(tensor: Tensor) -> Tensor:
    batch, length, heads, size = tensor.shape
    return Tensor(tensor.dtype, (batch, heads, length, size))


_QKV = "query key value"
_SDPA = "_scaled_dot_product_"
_LISTED: list[tuple[str, str, Callable[[Named], Work]]] = [
    ("mm bmm mv dot vdot", "left right", _matmul),
    ("addmm _addmm_activation baddbmm addbmm addmv", "bias left right", _matmul),
    ("mkldnn_linear _weight_int8pack_mm", "left weight bias", _linear),
    ("_weight_int4pack_mm _weight_int4pack_mm_for_cpu", "left _ _ scales", _packed_linear),
    ("_int_mm", "left right", _narrow_matmul("int32")),
    ("_scaled_mm _scaled_mm_v2", "left right", _narrow_matmul("bfloat16")),
    ("_grouped_mm _scaled_grouped_mm", "left right", _grouped_matmul),
    (
        "convolution _convolution convolution_overrideable",
        "input weight bias stride padding dilation transposed output_padding groups",
        _convolution,
    ),
    ("cudnn_convolution", "input weight padding stride dilation", _convolution),
    (
        "mkldnn_convolution miopen_convolution miopen_depthwise_convolution _mps_convolution",
        "input weight bias padding stride dilation",
        _convolution,
    ),
    (
        "cudnn_convolution_relu miopen_convolution_relu",
        "input weight bias stride padding dilation",
        _convolution,
    ),
    (
        "cudnn_convolution_add_relu miopen_convolution_add_relu",
        "input weight bias _ _ stride padding dilation",
        _convolution,
    ),
    ("_nnpack_spatial_convolution", "input weight bias padding stride", _convolution),
    (
        "_slow_conv2d_forward slow_conv3d_forward",
        "input weight _ bias stride padding",
        _convolution,
    ),
    (
        "_conv_depthwise2d conv_depthwise3d slow_conv_dilated2d slow_conv_dilated3d",
        "input weight _ bias stride padding dilation",
        _convolution,
    ),
    (
        "cudnn_convolution_transpose",
        "input weight padding output_padding stride dilation groups",
        _transposed_convolution,
    ),
    (
        "miopen_convolution_transpose",
        "input weight bias padding output_padding stride dilation groups",
        _transposed_convolution,
    ),
    (
        "slow_conv_transpose2d slow_conv_transpose3d",
        "input weight _ bias stride padding output_padding dilation",
        _transposed_convolution,
    ),
    (
        "convolution_backward",
        "gradient input weight _ _ _ _ transposed _ _ output_mask",
        _convolution_backward,
    ),
    (f"{_SDPA}flash_attention", f"{_QKV} _ causal", _attention()),
    (f"{_SDPA}flash_attention_for_cpu", f"{_QKV} _ causal", _attention()),
    (
        f"{_SDPA}efficient_attention {_SDPA}cudnn_attention",
        f"{_QKV} _ _ _ causal",
        _attention(),
    ),
    (f"{_SDPA}fused_attention_overrideable", f"{_QKV} _ _ causal", _attention()),
    ("_cudnn_attention_forward", f"{_QKV} _ offsets _ _ _ _ _ causal", _attention()),
    (
        "_flash_attention_forward",
        f"{_QKV} offsets _ _ _ _ causal _ _ window",
        _attention("bottom_right", length_first=True),
    ),
    (
        "_efficient_attention_forward",
        f"{_QKV} _ offsets _ _ _ _ causal _ _ _ window",
        _attention(length_first=True),
    ),
    (
        f"{_SDPA}flash_attention_backward",
        f"gradient {_QKV} _ _ offsets _ _ _ _ causal",
        _attention(),
    ),
    (
        f"{_SDPA}flash_attention_for_cpu_backward",
        f"gradient {_QKV} _ _ _ causal",
        _attention(),
    ),
    (
        f"{_SDPA}efficient_attention_backward",
        f"gradient {_QKV} _ _ _ _ _ _ _ causal",
        _attention(),
    ),
    (
        f"{_SDPA}cudnn_attention_backward _cudnn_attention_backward",
        f"gradient {_QKV} _ _ _ _ _ offsets _ _ _ _ causal",
        _attention(),
    ),
    (
        "_flash_attention_backward",
        f"gradient {_QKV} _ _ offsets _ _ _ _ causal _ _ _ window",
        _attention("bottom_right", length_first=True),
    ),
    (
        "_efficient_attention_backward",
        f"gradient {_QKV} _ _ offsets _ _ _ _ _ _ _ causal _ _ _ window",
        _attention(length_first=True),
    ),
]
"""Operators, the names of their first inputs (``_`` is one that plays no part), and the formula."""
SIGNATURES = {
    name: (signature.split(), formula)
    for names, signature, formula in _LISTED
    for name in names.split()
}


def matrix_work(name: str, inputs: Sequence[Value]) -> Work | None:
    """``name`` is without its ``aten::``."""
    if name not in SIGNATURES:
        return None
    names, formula = SIGNATURES[name]
    return formula(dict(zip(names, inputs, strict=False)))
