"""What PyTorch's operators compute."""

import re

from opclock.model.graph import Node
from opclock.model.operators import OperatorKind
from opclock.readers.common.kinds import kind_by_words, kinds_of_types

_KINDS = kinds_of_types(
    {
        "matmul": "linear bilinear mkldnn_linear linear_backward addr",
        "reduction": "max min var norm linalg_norm linalg_vector_norm foreach_norm median nonzero",
        "elementwise": """masked_fill nan_to_num isnan isinf isfinite uniform normal bernoulli rand
            randn random exponential arange tril triu glu glu_backward""",
        "layout": """t to type_as as_strided detach alias resize resize_as set movedim unfold
            select select_backward broadcast_tensors lift_fresh resolve_conj resolve_neg""",
        "other": "has_compatible_shallow_copy_type local_scalar_dense",
    }
)
_TRITON = re.compile(r"triton_(poi|red|per|tem|for)_")
_COMMUNICATES = ("c10d::", "_c10d_functional::", "record_param_comms")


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


def _triton_kind(template: str, named: OperatorKind) -> OperatorKind:
    """Inductor names a kernel after every operator that it takes a piece of, such as a bias."""
    if template == "tem":
        return named if named in ("attention", "convolution") else "matmul"
    if template in ("red", "per"):
        return "normalization" if named == "normalization" else "reduction"
    return "elementwise"
