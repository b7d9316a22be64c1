"""Tells an operator's kind from the field's ordinary words in its type."""

import re
from functools import lru_cache
from string import digits

from opclock.model.operators import OperatorKind

# The first kind that has one of a type's words wins, so a fused type takes its heaviest part's.
_WORDS: dict[OperatorKind, str] = {
    "communication": """all_?reduce all_?gather reduce_scatter all_?(to)?_?all collective
        [a-z]{1,3}ccl gloo horovod""",
    "embedding": "(?<!rotary_)embeddings?",
    "optimizer": """adam[wx]? adamax nadam adagrad adadelta adafactor rms_?prop sgd ftrl lamb
        gradient_descent momentum""",
    "attention": "attention attn sdpa f?mha",
    "convolution": "conv convolution deconv deconvolution",
    "matmul": """mat_?mul [sdh]?gem[mv] mm bmm addmm addbmm baddbmm mv addmv v?dot tensordot einsum
        (?<!to_)(?<!flatten_)dense fully_?connected affine""",
    "normalization": "norm normalization (batch|layer|group|instance|rms)norm lrn (log)?softmax",
    "reduction": """reduce reduction sum nansum mean prod cumsum cumprod arg_?(max|min|sort) amax
        amin aminmax all any std logsumexp (max|avg)?pool pooling top_?k sort loss entropy""",
    "layout": """copy clone contiguous transpose permute reshape view squeeze unsqueeze flatten
        unflatten expand concat concatenate cat stack pack unpack unbind split chunk slice narrow
        pad padding tile repeat roll flip reverse gather scatter index cast typecast convert bitcast
        fill zeros? ones full empty identity im_col col_im""",
    "elementwise": """elementwise eltwise pointwise unary binary add addcmul addcdiv r?sub subtract
        mul multiply div divide neg negate abs sign exp expm log logit pow power square r?sqrt
        reciprocal sin cos tan tanh erf sigmoid p?re_?lu gelu silu swish mish [sc]?elu softplus
        hardtanh hardswish hardsigmoid activation threshold clamp clip maximum minimum floor ceil
        round mod remainder lerp where select compare equal greater less eq ne gt ge lt le logical
        bitwise dropout bias (de)?quantize quant rotary rope upsample""",
}
_PATTERNS = {kind: re.compile(f"_({'|'.join(words.split())})_") for kind, words in _WORDS.items()}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def kind_by_words(op_type: str) -> OperatorKind:
    """``_FusedConv2D`` is a convolution, and ``aten::native_layer_norm`` a normalization."""
    return _kind_by_letters(op_type.rstrip(digits))


@lru_cache(maxsize=4096)
def _kind_by_letters(op_type: str) -> OperatorKind:
    """Compilers number what they generate, and the number says nothing."""
    words = f"_{'_'.join(_WORD.findall(op_type)).lower()}_"
    return next((kind for kind, pattern in _PATTERNS.items() if pattern.search(words)), "other")


def kinds_of_types(types: dict[OperatorKind, str]) -> dict[str, OperatorKind]:
    """Turn lists of types, separated by white space, into a table by type."""
    return {op_type: kind for kind, listed in types.items() for op_type in listed.split()}
