"""How much an operator computes and moves: the formulas that every reader maps its operators onto.

A multiply-add is two FLOPs. Bytes are the least traffic: each input and each output once.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import zip_longest
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from opclock.model.arguments import Tensor, Value
from opclock.model.operators import OperatorKind

Formula = Literal[
    "none", "copy", "elementwise", "reduction", "normalization", "matmul", "convolution",
    "attention",
]  # fmt: skip
MATRIX_FORMULAS: tuple[Formula, ...] = ("matmul", "convolution", "attention")

# Nominal FLOPs per element. These operators wait for memory, so the exact count decides nothing.
_NORMALIZE, _NORMALIZE_BACKWARD = 5, 10
_PER_OPTIMIZER_STATE = 5


class Work(Struct, frozen=True):
    """The work of one call."""

    formula: Formula
    flops: int
    bytes_accessed: int | None
    """None where a tensor's dtype was not recorded."""
    dtype: str = ""
    """What it computes in, which decides the peak."""
    sizes: tuple[int, ...] = ()
    """Those that matrix units tile: M, N and K, or a convolution's channels in and out."""
    fusable_elements: int = 0
    """The size of its largest tensor, if a compiler could fuse it with its neighbours."""


NO_WORK = Work("none", 0, 0)
"""A view, an allocation, or a wrapper that leaves all its work to other operators."""


class NotRecorded(ValueError):
    """A formula needs something that the trace does not hold."""


def as_tensor(value: Value) -> Tensor:
    if not isinstance(value, Tensor) or value.elements is None:
        raise NotRecorded
    return value


def as_int(value: Value) -> int:
    """A whole number, or a switch."""
    if not isinstance(value, int):
        raise NotRecorded
    return int(value)


def as_ints(value: Value) -> tuple[int, ...]:
    return tuple(map(as_int, value)) if isinstance(value, tuple) else (as_int(value),)


def known_tensors(values: Iterable[Value]) -> list[Tensor]:
    """The tensors among some values whose sizes are known."""
    return [value for value in values if isinstance(value, Tensor) and value.elements is not None]


def tensors_in(values: Iterable[Value]) -> Iterator[Tensor]:
    """The tensors among some values, with those in lists."""
    for value in values:
        if isinstance(value, Tensor):
            yield as_tensor(value)
        elif isinstance(value, tuple):
            yield from tensors_in(value)


def elements(tensor: Tensor) -> int:
    return math.prod(as_tensor(tensor).shape)


def broadcast(*shapes: Sequence[int]) -> tuple[int, ...]:
    """The shape to which numpy's rules stretch these."""
    stretched = []
    for sizes in zip_longest(*map(reversed, shapes), fillvalue=1):
        (size,) = set(sizes) - {1} or {1}
        stretched.append(size)
    return tuple(reversed(stretched))


def traffic(tensors: Iterable[Value]) -> int | None:
    sizes = [tensor.size_bytes for tensor in tensors_in(tensors)]
    return None if None in sizes else sum(filter(None, sizes))


def matmul(
    left: Tensor, right: Tensor, also_read: Iterable[Value] = (), output: Tensor | None = None
) -> Work:
    """``left @ right``, by numpy's rules for vectors and batches. A bias adds only its bytes."""
    *left_batch, m, k = (1, *left.shape) if len(left.shape) == 1 else left.shape
    *right_batch, inner, n = (*right.shape, 1) if len(right.shape) == 1 else right.shape
    if inner != k:
        raise NotRecorded
    result = Tensor(left.dtype, (*broadcast(left_batch, right_batch), m, n))
    moved = traffic([left, right, output or result, *also_read])
    return Work("matmul", 2 * elements(result) * k, moved, left.dtype, (m, n, k))


def contraction(output: Tensor, depth: int, inputs: Sequence[Tensor]) -> Work:
    """A matmul of any layout, in which each element of the output sums ``depth`` products."""
    moved = traffic([*inputs, output])
    return Work("matmul", 2 * elements(output) * depth, moved, inputs[0].dtype)


def einsum(equation: str, inputs: Sequence[Tensor]) -> Work:
    """Of two operands, with the output's axes stated, as in ``...ij,jk->...ik``."""
    operands, result = equation.replace(" ", "").split("->")
    sizes: dict[str, int] = {}
    batches = []
    left, right = inputs
    for letters, tensor in zip(operands.split(","), (left, right), strict=True):
        before, _, after = letters.partition("...")
        end = len(tensor.shape) - len(after)
        batches.append(tensor.shape[len(before) : end])
        named = (*tensor.shape[: len(before)], *tensor.shape[end:])
        for letter, size in zip(before + after, named, strict=True):
            sizes[letter] = max(size, sizes.get(letter, 0))
    kept = [sizes.pop(letter) for letter in result.replace("...", "")]
    output = Tensor(left.dtype, (*broadcast(*batches), *kept))
    return contraction(output, math.prod(sizes.values()), inputs)


def transposed(matrix: Tensor) -> Tensor:
    *batch, rows, columns = matrix.shape
    return Tensor(matrix.dtype, (*batch, columns, rows))


def convolution(
    positions: int | Fraction,
    weight: Tensor,
    moved: Iterable[Value],
    channels: tuple[int, ...] = (),
    passes: int = 1,
) -> Work:
    """Every weight is used once at each position, padding included, whatever the groups.

    ``positions`` counts, over the whole batch, the output's pixels, or the input's if the
    convolution is transposed. The gradients of the input and of the weight are one pass each.
    """
    flops = int(2 * positions * elements(weight) * passes)
    return Work("convolution", flops, traffic(moved), weight.dtype, channels)


def window_count(size: int, window: int, stride: int, padding: int, dilation: int = 1) -> int:
    """The length of a convolution's or a pooling's output. ``padding`` is of both sides."""
    return (size + padding - dilation * (window - 1) - 1) // stride + 1


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    causal: Literal["top_left", "bottom_right"] | None = None,
    *,
    backward: bool = False,
) -> Work:
    """Tensors are [..., heads, length, size]. Keys and values may have fewer heads.

    ``causal`` names the corner that the mask's diagonal meets. A fused backward pass computes the
    scores again, so it has five matmuls to the forward pass's two.
    """
    *heads, queries, size = query.shape
    keys, value_size = key.shape[-2], value.shape[-1]
    twice_scores = 2 * queries * keys
    if causal:
        corner = min(queries, keys) ** 2
        keeps_corner = (queries <= keys) == (causal == "top_left")
        twice_scores = corner if keeps_corner else twice_scores - corner
    per_score = 3 * size + 2 * value_size if backward else size + value_size
    tensors = [query, key, value, Tensor(query.dtype, (*heads, queries, value_size))]
    moved = traffic(tensors * (2 if backward else 1))
    return Work("attention", math.prod(heads) * twice_scores * per_score, moved, query.dtype)


def normalization(data: Tensor, backward: bool = False) -> Work:
    """Also a softmax. The backward pass reads the data and a gradient, and writes a gradient."""
    flops = elements(data) * (_NORMALIZE_BACKWARD if backward else _NORMALIZE)
    moved = traffic([data] * (3 if backward else 2))
    return Work("normalization", flops, moved, data.dtype, fusable_elements=elements(data))


def elementwise(inputs: Sequence[Tensor], outputs: Sequence[Tensor] = ()) -> Work:
    """One FLOP for each element of the output, which by default is the inputs' broadcast."""
    if not outputs:
        # A scalar does not widen the result.
        widest = max(inputs, key=lambda tensor: (bool(tensor.shape), _element_bytes(tensor)))
        outputs = [Tensor(widest.dtype, broadcast(*(tensor.shape for tensor in inputs)))]
    largest = max(outputs, key=elements)
    size, moved = elements(largest), traffic([*inputs, *outputs])
    return Work("elementwise", size, moved, largest.dtype, fusable_elements=size)


def reduction(inputs: Sequence[Tensor], outputs: Sequence[Tensor] = ()) -> Work:
    """One FLOP for each element that is reduced. Also pooling, and losses."""
    largest = max([*inputs, *outputs], key=elements)
    size, moved = elements(largest), traffic([*inputs, *outputs])
    return Work("reduction", size, moved, largest.dtype, fusable_elements=size)


def copy(*moved: Value) -> Work:
    """Data that is read or written, and no arithmetic."""
    tensors = list(tensors_in(moved))
    size = max(map(elements, tensors))
    return Work("copy", 0, traffic(tensors), tensors[-1].dtype, fusable_elements=size)


def lookup(indices: Tensor, output: Tensor) -> Work:
    """An embedding or a gather, which reads only the rows that it returns."""
    return copy(indices, output, output)


def optimizer_step(parameters: Sequence[Tensor], states: int) -> Work:
    """Reads a gradient, and reads and writes the parameter and each of its states."""
    flops = sum(map(elements, parameters)) * (2 + _PER_OPTIMIZER_STATE * states)
    moved = traffic(list(parameters) * (3 + 2 * states))
    return Work("elementwise", flops, moved, parameters[0].dtype)


def by_kind(kind: OperatorKind, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Work | None:
    """For an operator that reads each of its inputs whole, and whose outputs are known."""
    if not outputs:
        return None
    moved = traffic([*inputs, *outputs])
    if kind == "normalization":
        return replace(normalization(max(inputs, key=elements)), bytes_accessed=moved)
    if kind == "reduction":
        return reduction(inputs, outputs)
    if kind == "layout":
        return copy(*inputs, *outputs)
    return elementwise(inputs, outputs) if kind in ("elementwise", "optimizer") else None


def total(parts: Sequence[Work]) -> Work:
    """The work of a call that does several things of one kind."""
    sizes = [part.bytes_accessed for part in parts]
    moved = None if None in sizes else sum(filter(None, sizes))
    flops, size = sum(part.flops for part in parts), sum(part.fusable_elements for part in parts)
    return Work(parts[0].formula, flops, moved, parts[0].dtype, fusable_elements=size)


def _element_bytes(tensor: Tensor) -> int:
    return Tensor(tensor.dtype, ()).size_bytes or 0
