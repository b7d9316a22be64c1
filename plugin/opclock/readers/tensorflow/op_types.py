"""What TensorFlow's operator types mean for the accounting, and in a graph."""

import re
from functools import lru_cache

from opclock.model.events import Flag, Kind
from opclock.model.roles import NodeRole

_CALLS = re.compile(
    r"(Stateful|TPU)?PartitionedCall|(Stateless)?(While|If|Case)|RemoteCall|SymbolicGradient"
    r"|__(inference|forward|backward|wrapped)_.*"
)
_INPUT = re.compile(
    r"IteratorGetNext(AsOptional|Sync)?|MultiDeviceIteratorGetNextFromShard"
    r"|QueueDequeue(Many|UpTo)?(V2)?|(Map|OrderedMap)?Unstage(NoKey)?"
)
_RECEIVES = ("_Recv", "_HostRecv", "Recv", "RecvTensor")
_ADDED_BY_RUNTIME = ("_Arg", "_DeviceArg", "_Retval", "_DeviceRetval", "_Send", "_HostSend")
_OUTSIDE_THE_GRAPH = frozenset({*_ADDED_BY_RUNTIME, *_RECEIVES})
_BLOCKING_OFFLOADS = ("NeuronOp",)
_LAUNCHING_OFFLOADS = ("TRTEngineOp", "XlaLaunch", "XlaLaunchV2", "_XlaLaunch", "_XlaRun")
_ROLES = {
    NodeRole.INPUT: "Placeholder(V2)?|_Arg|_DeviceArg",
    NodeRole.OUTPUT: "_Retval|_DeviceRetval",
    NodeRole.TRANSFER: "_(Host)?(Send|Recv)",
    NodeRole.CONSTANT: "(Host)?Const",
    NodeRole.VARIABLE: "VarHandleOp|Variable(V2)?",
    NodeRole.IDENTITY: "Identity",
    NodeRole.COPY: "Snapshot",
    NodeRole.ALIAS: "IdentityN|ReadVariableOp",
    NodeRole.RESHAPE: "Reshape",
    NodeRole.BARRIER: "NoOp",
    NodeRole.ASSERTION: "Assert",
    NodeRole.LOOP_ENTER: "(Ref)?Enter",
    NodeRole.LOOP_EXIT: "(Ref)?Exit",
    NodeRole.NEXT_ITERATION: "(Ref)?NextIteration",
    NodeRole.BRANCH: "(Ref)?(Merge|Switch)|SwitchN|LoopCond",
    NodeRole.OFFLOAD: "|".join(_BLOCKING_OFFLOADS),
    NodeRole.HOST_ONLY: (
        # Input, output and Python.
        ".*(Iterator|Dataset|Queue|Reader|Summary|PyFunc|Checkpoint).*|Optional.*|Decode.*"
        "|Encode.*|Parse.*|(Read|Write)File|(Save|Restore|Print)(V2)?"
        # Strings and tables.
        "|.*(String|Regex|HashTable|LookupTable).*"
        # Results whose size depends on the data.
        "|.*NonMaxSuppression.*|Where|Unique.*|ListDiff|DynamicPartition"
    ),
}
_VARIANT = re.compile(r"^_(Mkl)?(Native)?(Fused(?!BatchNorm))?(?=[A-Z])")


def plain_type(executed: str) -> str:
    """``_MklNativeFusedConv2D`` is the CPU's way to run ``Conv2D``."""
    return _VARIANT.sub("", executed)


@lru_cache(maxsize=4096)
def role_of(op_type: str) -> NodeRole:
    for role, types in _ROLES.items():
        if re.fullmatch(types, op_type) or re.fullmatch(types, plain_type(op_type)):
            return role
    return NodeRole.COMPUTE


@lru_cache(maxsize=4096)
def host_kind(op_type: str, *, on_gpu: bool = False) -> tuple[Kind, int]:
    """The kind and flags of an operator's host event. ``on_gpu``: it only launches kernels."""
    if _CALLS.fullmatch(op_type):
        return Kind.CONTAINER, 0
    if _INPUT.fullmatch(op_type):
        return Kind.INPUT, 0
    if op_type in _RECEIVES or op_type == "SyncDevice":
        return Kind.WAIT, 0
    if op_type in _BLOCKING_OFFLOADS:
        return Kind.WAIT, Flag.OFFLOAD
    flags = Flag.OFFLOAD if op_type in _LAUNCHING_OFFLOADS else 0
    return Kind.LAUNCH if on_gpu else Kind.OPERATOR, flags


def is_in_graph(name: str, op_type: str) -> bool:
    """False for the nodes that the runtime adds, which the user's graph does not hold."""
    return name not in ("_SOURCE", "_SINK") and op_type not in _OUTSIDE_THE_GRAPH
