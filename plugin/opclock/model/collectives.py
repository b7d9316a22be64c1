"""Tells collectives by the names that frameworks and communication libraries give them."""

import re
from functools import lru_cache
from typing import Literal

from opclock.model.kernel_names import without_serial
from opclock.model.operators import Operator

CollectiveType = Literal[
    "all_reduce", "all_gather", "reduce_scatter", "all_to_all", "broadcast", "send_recv", "other"
]

# The first that fits wins.
_TYPE_WORDS: dict[CollectiveType, str] = {
    "other": r"barrier",
    "reduce_scatter": r"reduce[-_]?scatter",
    "all_reduce": r"all[-_]?reduce|cross_device_reduce|CollectiveReduce",
    "all_gather": r"all[-_]?gather|CollectiveGather",
    "all_to_all": r"all[-_]?(to|2)[-_]?all|deep_ep.*(dispatch|combine)|Ep(Dispatch|Combine)",
    "broadcast": r"broadcast|bcast",
    "send_recv": r"send|recv|collective[-_]?permute",
}
_TYPES = {name: re.compile(words, re.IGNORECASE) for name, words in _TYPE_WORDS.items()}

_EXCHANGE = r"all_?reduce|all_?gather|reduce_?scatter|all_?(to|2)_?all"
_LIBRARY = re.compile(r"(void )?(_Z\d+)?(nccl|rccl|msccl|hccl|oneccl|cncl)", re.IGNORECASE)
_KERNEL = re.compile(
    rf"{_EXCHANGE}|cross_device_reduce|deep_ep|nvshmem|rocshmem|userbuffers"
    r"|symmetric_memory.*(barrier|signal)|Ep(Dispatch|Combine)\w*Node",
    re.IGNORECASE,
)
# Inductor names a kernel after the graph nodes around it, collectives included. The others pack
# a collective's buffers, or fuse it with a matmul, which is computation that hides it.
_COMPUTES = re.compile(
    r"^triton_|copy_(in|out)|get_dispatch_layout|gemm|matmul|scaled_mm|(warp|block)_?all_?reduce",
    re.IGNORECASE,
)
_BEFORE_PARAMETERS = re.compile(r"[^<(]{0,500}")  # Bounded, since the patterns above backtrack.

_BACKEND_CALL = re.compile(r"(\w{1,3}ccl|gloo|mpi|ucc):\w+( .*)?")
_HOST_BACKENDS = ("gloo:", "mpi:", "ucc:")
_PYTORCH_CALL = re.compile(
    rf"record_param_comms|_?c10d\w*::\w+|symm_mem::barrier|\w+::\w{{0,99}}({_EXCHANGE})\w*",
    re.IGNORECASE,
)
_TENSORFLOW_NODE = re.compile(
    r"_?Nccl|Collective(Reduce|Gather|Bcast|AllToAll|Permute)"
    r"|Horovod(Grouped)?(All|Broadcast|Reducescatter)"
)
_XLA_INSTRUCTION = re.compile(
    r"((ragged-)?all-(reduce|gather|to-all)|reduce-scatter|collective-(permute|broadcast))\b"
)


def collective_type(name: str) -> CollectiveType | None:
    """The type that an operator's or kernel's name states, if any."""
    name = _function_name(name)
    return next((found for found, words in _TYPES.items() if words.search(name)), None)


def is_collective_kernel(name: str) -> bool:
    if _LIBRARY.match(name):
        return True
    function = _function_name(name)
    return bool(_KERNEL.search(function)) and not _COMPUTES.search(function)


def is_backend_call(name: str) -> bool:
    """Whether this is PyTorch's mark around one collective, such as ``nccl:all_reduce``."""
    return bool(_BACKEND_CALL.fullmatch(name))


def is_collective_operator(operator: Operator) -> bool:
    """Whether it runs or launches a collective."""
    if operator.type.startswith("async-") and _is_collective_node(operator.name):
        return True
    return _is_collective_type(without_serial(operator.type))


@lru_cache(maxsize=4096)
def _is_collective_type(op_type: str) -> bool:
    if is_backend_call(op_type) or _is_collective_node(op_type):
        return True
    return bool(_PYTORCH_CALL.fullmatch(op_type)) and not _COMPUTES.search(op_type)


def lasts_for_its_collective(operator: Operator) -> bool:
    """Whether a call of it on the host lasts while the data moves, unlike a launch."""
    return operator.type.startswith(_HOST_BACKENDS) or _is_collective_node(stated_name(operator))


def stated_name(operator: Operator) -> str:
    """XLA wraps some collectives in ``async-start``, and keeps their opcode in the name."""
    return operator.name if operator.type.startswith("async-") else operator.type


def _is_collective_node(name: str) -> bool:
    return bool(_TENSORFLOW_NODE.match(name) or _XLA_INSTRUCTION.match(name))


def _function_name(kernel: str) -> str:
    """Template arguments and parameters may name anything, so they say nothing here."""
    found = _BEFORE_PARAMETERS.match(kernel.replace("(anonymous namespace)", ""))
    return found[0] if found else kernel
