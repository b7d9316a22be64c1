"""What PyTorch's operators compute."""

import re

from opclock.model.arguments import Arguments
from opclock.model.graph import Node
from opclock.model.operators import OperatorKind
from opclock.model.work import NO_WORK, Work
from opclock.readers.common.kinds import kind_by_words, kinds_of_types
from opclock.readers.pytorch.matrix_work import matrix_work
from opclock.readers.pytorch.memory_work import fused_work, memory_work, with_list_dtypes

_KINDS = kinds_of_types(
    {
        "matmul": "linear bilinear mkldnn_linear linear_backward addr",
        "reduction": "max min var norm linalg_norm linalg_vector_norm foreach_norm median nonzero",
        "elementwise": """masked_fill nan_to_num isnan isinf isneginf isfinite uniform normal
            bernoulli rand randn random exponential arange tril triu glu glu_backward""",
        "layout": """t to type_as as_strided detach alias resize resize_as set movedim unfold
            select select_backward broadcast_tensors lift_fresh resolve_conj resolve_neg""",
        "other": "has_compatible_shallow_copy_type local_scalar_dense",
    }
)
_TRITON = re.compile(r"triton_(poi|red|per|tem|for)_")
_READS_PART = re.compile(r"embedding|index|gather|scatter|slice|select|nll_loss")
_COMMUNICATES = ("c10d::", "_c10d_functional::", "record_param_comms")
_NO_WORK = re.compile(
    r"""aten::_?(
        view(_as\w*)?|unsafe_view|reshape(_alias|_as)?|t|numpy_T|mT|transpose_?|permute|movedim
        |swapaxes|(un)?squeeze_?|(un)?flatten|expand(_as)?|as_strided_?|alias|detach_?|unfold
        |select|slice|narrow|(unsafe_)?(split|chunk)(_with_sizes)?|unbind|diagonal|real|conj
        |resolve_\w+|broadcast_\w+|(new_)?empty\w*|resize_(as_)?|set_|lift_fresh|result_type
        |item|local_scalar_dense|is_\w+|has_\w+|size|stride|scalar_tensor|record_stream
        |to|to_copy|type_as|contiguous|clone|(feature_|alpha_)?dropout_?|nnpack_available
        |(new_)?(zeros|ones|full)(_like)?|randn?(_like)?
    )|autograd::engine::.*|torch::autograd::(AccumulateGrad|GraphRoot)|\w+Backward\d+|detach_?""",
    re.VERBOSE,
)
"""Views, allocations, and operators that call others for whatever there is to do."""


def kind_of(op_type: str, node: Node | None) -> OperatorKind | None:
    if op_type.startswith("aten::"):
        return _KINDS.get(op_type.removeprefix("aten::").strip("_"))
    if op_type.startswith(_COMMUNICATES):
        return "communication"
    if op_type.startswith("autograd::engine::"):
        return "other"
    if triton := _TRITON.match(op_type):
        return _triton_kind(triton[1], kind_by_words(op_type))
    return None


def work_of(op_type: str, kind: OperatorKind, arguments: Arguments, kernel: str) -> Work | None:
    if _NO_WORK.fullmatch(op_type):
        return NO_WORK
    if (triton := _TRITON.match(op_type)) and triton[1] != "tem":
        return None if _READS_PART.search(op_type) else fused_work(arguments.inputs)
    library, _, name = op_type.partition("::")
    if library != "aten":
        return None
    if kind in ("matmul", "convolution", "attention"):
        return matrix_work(name, arguments.inputs)
    return memory_work(name, kind, with_list_dtypes(arguments.inputs, kernel))


def _triton_kind(template: str, named: OperatorKind) -> OperatorKind:
    """Inductor names a kernel after every operator that it takes a piece of, such as a bias."""
    if template == "tem":
        return named if named in ("attention", "convolution") else "matmul"
    if template in ("red", "per"):
        return "normalization" if named == "normalization" else "reduction"
    return "elementwise"
