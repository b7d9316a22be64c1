"""The work of XLA's instructions: as the compiler recorded it, or else by its own conventions."""

import math
from fractions import Fraction
from typing import cast

import numpy as np

from opclock.model import work
from opclock.model.arguments import Arguments, Tensor, Value
from opclock.model.operators import OperatorKind
from opclock.model.work import NO_WORK, Formula, NotRecorded, Work, as_ints, as_tensor, tensors_in

_MOVES = {
    "broadcast", "concatenate", "copy", "dynamic-slice", "dynamic-update-slice", "gather", "iota",
    "pad", "reshape", "reverse", "slice", "transpose", "bitcast-convert",
}  # fmt: skip
_READS_PART = ("slice", "dynamic-slice", "gather")
_OPAQUE = ("fusion", "custom-call", "while", "call", "conditional", "fft", "ragged-dot")
_MOST_TAPS = 10**7


def instruction_work(kind: OperatorKind, arguments: Arguments) -> Work | None:
    # The transfer runs between the two halves of an asynchronous pair, and in neither's time.
    if _opcode(arguments).endswith(("-start", "-done")):
        return NO_WORK
    dtype = _largest_dtype(arguments)
    formula = cast(Formula, kind) if kind in work.MATRIX_FORMULAS else "elementwise"
    if arguments.flops is not None:
        return Work(formula, arguments.flops, arguments.bytes_accessed, dtype)
    parts = [_arithmetic(member) for member in arguments.members or [arguments]]
    heaviest = max(parts, key=lambda part: (part.formula in work.MATRIX_FORMULAS, part.flops))
    flops = sum(part.flops for part in parts)
    return Work(heaviest.formula, flops, _traffic(arguments), heaviest.dtype or dtype)


def _opcode(arguments: Arguments) -> str:
    return str(dict(arguments.attributes)["opcode"])


def _largest_dtype(arguments: Arguments) -> str:
    tensors = work.known_tensors(arguments.inputs or arguments.outputs)
    return max(tensors, key=work.elements).dtype if tensors else ""


def _arithmetic(instruction: Arguments) -> Work:
    opcode, attributes = _opcode(instruction), dict(instruction.attributes)
    inputs, outputs = list(tensors_in(instruction.inputs)), instruction.outputs
    if "lhs_contracting_dims" in attributes and opcode != "ragged-dot":
        axes = as_ints(attributes["lhs_contracting_dims"])
        depth = math.prod(inputs[0].shape[axis] for axis in axes)
        return work.contraction(outputs[0], depth, inputs[:2])
    if "dim_labels" in attributes:
        return _convolution(attributes, inputs, outputs[0])
    if opcode in _OPAQUE or opcode == "dot":
        raise NotRecorded
    if opcode in _MOVES:
        return work.copy(*outputs)
    if opcode == "reduce-window":
        window = math.prod(as_ints(attributes.get("size", 1)))
        return Work("reduction", work.elements(outputs[0]) * (window - 1), None, inputs[0].dtype)
    if opcode in ("reduce", "select-and-scatter", "sort"):
        return work.reduction(inputs, outputs)
    if opcode == "scatter":
        return work.elementwise(inputs[-1:])
    return work.elementwise(inputs, outputs)


def _convolution(attributes: dict[str, Value], inputs: list[Tensor], result: Tensor) -> Work:
    """XLA counts no products with padding, or with the holes of a dilated input."""
    # A library's backward call is described by its forward convolution.
    target = str(attributes.get("custom_call_target", ""))
    if "BackwardInput" in target:
        data, weight, output = result, inputs[1], inputs[0]
    elif "BackwardFilter" in target:
        data, weight, output = inputs[0], result, inputs[1]
    else:
        data, weight, output = inputs[0], inputs[1], result
    data_axes, _, output_axes = str(attributes["dim_labels"]).replace("->", "_").split("_")
    names = ("size", "stride", "pad_low", "lhs_dilate", "rhs_dilate")
    positions = Fraction(as_tensor(output).shape[output_axes.index("b")])
    windows = zip(*(as_ints(attributes.get(name, ())) for name in names), strict=True)
    for axis, (window, stride, padding, holes, dilation) in enumerate(windows):
        size = data.shape[data_axes.index(str(axis))]
        count = output.shape[output_axes.index(str(axis))]
        if window * count > _MOST_TAPS:
            raise NotRecorded
        read = np.add.outer(np.arange(count) * stride - padding, np.arange(window) * dilation)
        holes = max(holes, 1)
        taps = int(((read >= 0) & (read < size * holes) & (read % holes == 0)).sum())
        positions *= Fraction(taps, window)
    return work.convolution(positions, weight, [])


def _traffic(arguments: Arguments) -> int | None:
    """A slice of an operand, or an update of one in place, touches only that part."""
    inputs, outputs = list(tensors_in(arguments.inputs)), list(arguments.outputs)
    if _opcode(arguments) == "custom-call":
        del outputs[1:]  # The library's scratch space.
    parts = []
    for member in arguments.members or [arguments]:
        opcode = _opcode(member)
        if opcode not in (*_READS_PART, "dynamic-update-slice", "scatter"):
            continue
        whole = as_tensor(member.inputs[0])
        if whole not in inputs:
            continue
        inputs.remove(whole)
        if opcode in _READS_PART:
            parts.append(member.outputs[0])
        elif whole in outputs:
            outputs.remove(whole)
            parts.append(as_tensor(member.inputs[-1 if opcode == "scatter" else 1]))
    return work.traffic([*inputs, *outputs, *parts])
