"""Maps the operators of PyTorch that mostly move data onto the formulas."""

import math
import re
from collections.abc import Sequence

from msgspec.structs import replace

from opclock.model import work
from opclock.model.arguments import Tensor, Value
from opclock.model.operators import OperatorKind
from opclock.model.work import NO_WORK, Work, as_int, as_ints, as_tensor, tensors_in
from opclock.readers.pytorch.tensors import dtype_of

_COMPARISONS = {
    "eq", "ne", "gt", "ge", "lt", "le", "isnan", "isinf", "isneginf", "logical_and", "logical_or",
    "logical_not",
}  # fmt: skip
_ONLY_WRITES = {"fill_", "zero_", "uniform_", "normal_", "bernoulli_", "random_", "exponential_"}
_TWO_OPERANDS = {"add", "sub", "mul", "div", "pow", "maximum", "minimum"} | _COMPARISONS
_ONE_OPERAND = {
    "neg", "abs", "exp", "log", "sqrt", "rsqrt", "sigmoid", "tanh", "gelu", "silu", "clamp_min",
}  # fmt: skip
_ALONG_AXES = {
    "sum", "nansum", "mean", "prod", "amax", "amin", "argmax", "argmin", "max", "min", "all", "any",
}  # fmt: skip
_STATES = {"_fused_adam_": 2, "_fused_adamw_": 2, "_fused_adagrad_": 1}
_LIST_KERNEL = re.compile(
    r"(CatArray\w+|Functor)<([\w:() ]*OpaqueType<(?P<width>\d)u>|(?P<type>[\w:]+),)"
)
_POOLING = re.compile(r"(max|avg)_pool([123])d(_with_indices)?")
_ADAPTIVE_POOLING = re.compile(r"_?adaptive_(max|avg)_pool[123]d")


def memory_work(name: str, kind: OperatorKind, inputs: Sequence[Value]) -> Work | None:
    """``name`` is without its ``aten::``."""
    tensors = list(tensors_in(inputs))
    if not tensors:
        return NO_WORK if name == "arange" else None
    if name in _STATES or name == "_fused_sgd_":
        states = _STATES.get(name, int(any(tensors_in(inputs[2:3]))))
        return work.optimizer_step(list(tensors_in(inputs[:1])), states)
    if name.startswith("_foreach_"):
        return _for_each(name.removeprefix("_foreach_"), kind, inputs)
    if name == "arange":
        start, end, step = map(as_int, inputs[:3])
        return work.copy(Tensor(tensors[0].dtype, (len(range(start, end, step)),)))
    if name in _ONLY_WRITES:
        return work.copy(tensors[0])
    if kind == "normalization":
        # Scales and statistics are small beside the data.
        return work.normalization(max(tensors, key=work.elements), backward="backward" in name)
    if kind == "reduction":
        return _reduction(name, inputs, tensors)
    if kind in ("elementwise", "optimizer"):
        return _elementwise(name, inputs)
    return _movement(name, inputs, tensors)


def fused_work(inputs: Sequence[Value]) -> Work | None:
    """A kernel of Inductor's is given its outputs too, and touches each tensor at least once."""
    tensors = list(tensors_in(inputs))
    return replace(work.elementwise([], tensors), fusable_elements=0) if tensors else None


def with_list_dtypes(inputs: Sequence[Value], kernel: str) -> Sequence[Value]:
    """Kineto records no dtype for a list of tensors, but the kernel's template names one."""
    found = _LIST_KERNEL.search(kernel)
    if not found:
        return inputs
    dtype = f"int{8 * int(found['width'])}" if found["width"] else dtype_of(found["type"])

    def typed(value: Value) -> Value:
        return Tensor(value.dtype or dtype, value.shape) if isinstance(value, Tensor) else value

    return [tuple(map(typed, value)) if isinstance(value, tuple) else value for value in inputs]


def _for_each(name: str, kind: OperatorKind, inputs: Sequence[Value]) -> Work | None:
    lists = [value for value in inputs if isinstance(value, tuple) and any(tensors_in(value))]
    parts = [memory_work(name, kind, members) for members in zip(*lists, strict=True)]
    known = [part for part in parts if part]
    return work.total(known) if known else None


def _elementwise(name: str, inputs: Sequence[Value]) -> Work | None:
    if name.startswith("upsample"):
        data, sizes = as_tensor(inputs[0]), as_ints(inputs[2 if "backward" in name else 1])
        shape = (*data.shape[: -len(sizes)], *sizes)
        return work.elementwise([data], [Tensor(data.dtype, shape)])
    # A tensor after the operands is the `out` argument.
    operands = 1 if name in _ONE_OPERAND else 2 if name in _TWO_OPERANDS else None
    tensors = list(tensors_in(inputs[:operands]))
    if name in _COMPARISONS:
        shape = work.broadcast(*(tensor.shape for tensor in tensors))
        return work.elementwise(tensors, [Tensor("bool", shape)])
    if name == "native_dropout":
        return work.elementwise(tensors, [tensors[0], Tensor("bool", tensors[0].shape)])
    return work.elementwise(tensors)


def _reduction(name: str, inputs: Sequence[Value], tensors: list[Tensor]) -> Work:
    data = tensors[0]
    if name.startswith("nll_loss"):
        # It picks one score for each target; its gradient is written whole.
        if "backward" in name:
            return work.copy(tensors[2], tensors[1])
        return work.lookup(tensors[1], Tensor(data.dtype, tensors[1].shape))
    if "backward" in name:
        # The second tensor is the forward pass's input. Pooling needs only its shape.
        return work.reduction(tensors, [] if "pool" in name else tensors[1:2])
    if name.startswith(("cum", "sort")):
        return work.reduction([data], [data])
    shape = _reduced_shape(name, data.shape, inputs)
    if shape is None:
        return work.reduction(tensors)
    indices = [Tensor("int64", shape)] if name.endswith("with_indices") else []
    return work.reduction([data], [Tensor(data.dtype, shape), *indices])


def _reduced_shape(
    name: str, shape: tuple[int, ...], inputs: Sequence[Value]
) -> tuple[int, ...] | None:
    """None where it is not known, and the output is left out of the traffic."""
    if len(inputs) < 2 or not isinstance(inputs[1], int | tuple) or inputs[1] == ():
        return None
    given = as_ints(inputs[1])
    if name in _ALONG_AXES and shape:
        axes = {axis % len(shape) for axis in given}
        return tuple(size for axis, size in enumerate(shape) if axis not in axes)
    if _ADAPTIVE_POOLING.fullmatch(name):
        return (*shape[: -len(given)], *given)
    if pooling := _POOLING.fullmatch(name):
        count = int(pooling[2])
        window, stride, padding = (
            (values * count)[:count] for values in (given, *map(as_ints, inputs[2:4]))
        )
        both_sides = [2 * side for side in padding]
        windows = zip(shape[-count:], window, stride or window, both_sides, strict=True)
        return (*shape[:-count], *(work.window_count(*axis) for axis in windows))
    return None


def _movement(name: str, inputs: Sequence[Value], tensors: list[Tensor]) -> Work | None:
    data = tensors[0]
    match name:
        case "copy_":
            return work.copy(tensors[1], data)
        case "cat" | "_cat":
            return work.copy(inputs[0], inputs[0])
        case "flip" | "roll":
            return work.copy(data, data)
        case "embedding":
            rows = Tensor(data.dtype, (*tensors[1].shape, *data.shape[1:]))
            return work.lookup(tensors[1], rows)
        case "_embedding_bag" | "_embedding_bag_forward_only":
            indices, bags = tensors[1:3]
            rows, sums = (Tensor(data.dtype, (*of.shape, data.shape[1])) for of in (indices, bags))
            return work.reduction([indices, rows], [sums])
        case "embedding_dense_backward":
            table = Tensor(data.dtype, (as_int(inputs[2]), data.shape[-1]))
            return work.copy(*tensors[:2], table)
        case "index_select":
            shape = list(data.shape)
            shape[as_int(inputs[1])] = math.prod(tensors[1].shape)
            return work.lookup(tensors[1], Tensor(data.dtype, tuple(shape)))
        case "gather" | "scatter_" | "scatter_add_":
            return work.lookup(tensors[1], Tensor(data.dtype, tensors[1].shape))
    return None
