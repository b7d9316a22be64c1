"""Tells a kernel's kind from its name, for kernels whose operator does not say."""

import re
from functools import lru_cache

from opclock.model.kernel_names import parse_kernel_name, without_serial
from opclock.model.operators import OperatorKind
from opclock.readers.common.kinds import kind_by_words

# The words of kernel libraries, which come before the ordinary ones. The first match wins.
_LIBRARY_WORDS: dict[OperatorKind, str] = {
    "communication": r"^[nr]ccl|^mscc|cross_device_reduce|all_?reduce|nvshmem|deep_ep",
    "layout": r"(reshape|concat)_and_cache|nchw(to|2)nhwc|nhwc(to|2)nchw",
    "attention": r"flash_?(fwd|bwd|attn)|fmha|sdpa|(prefill|decode)with\w*kvcache|(^|_)mla_",
    "convolution": r"fprop|[dw]grad|winograd|[sh]\d*cudnn|convolve|convolution|im\d?d?2col|col2im"
    r"|^miopen\w*conv|^igemm_(fwd|bwd|wrw)",
    "matmul": r"(?<!fb)gem[mv]|^cijk_|^nvjet|marlin|machete|splitkreduce"
    r"|^fused_moe_kernel|^wvsplitk",
    "normalization": r"^bn_(fw|bw)|batchnorm|soft_?max|rowwisemoments|gammabeta",
}
_PATTERNS = {kind: re.compile(words, re.IGNORECASE) for kind, words in _LIBRARY_WORDS.items()}
_INDUCTOR = re.compile(r"triton_(poi|red|per|tem|for)_")
_SHAPE_OF_LOOP: dict[str, tuple[OperatorKind, ...]] = {
    "poi": ("elementwise",),
    "for": ("elementwise",),
    "red": ("reduction", "normalization"),
    "per": ("reduction", "normalization"),
    "tem": ("matmul", "convolution", "attention"),
}
"""The kinds that each of Inductor's kernels can be, the usual one first. Their names also list
neighbouring operators: ``triton_poi_fused_convolution_relu`` only adds the bias and activates."""


def kind_by_kernel_name(name: str) -> OperatorKind:
    return _kind_by_name(without_serial(name))


@lru_cache(maxsize=4096)
def _kind_by_name(name: str) -> OperatorKind:
    parsed = parse_kernel_name(name)
    if "/" in parsed.function:  # A node's path, whose words are those of its layers.
        return "other"
    if inductor := _INDUCTOR.match(parsed.function):
        possible = _SHAPE_OF_LOOP[inductor[1]]
        kinds = map(_kind_of, [parsed.function, *parsed.function.split("_")])
        return next((kind for kind in kinds if kind in possible), possible[0])
    if parsed.function == "reduce_kernel":
        return "reduction"
    kinds = map(_kind_of, (parsed.functor, parsed.function, parsed.namespace))
    return next((kind for kind in kinds if kind != "other"), "other")


@lru_cache(maxsize=4096)
def _kind_of(text: str) -> OperatorKind:
    known = (kind for kind, pattern in _PATTERNS.items() if pattern.search(text))
    return next(known, None) or kind_by_words(text)
