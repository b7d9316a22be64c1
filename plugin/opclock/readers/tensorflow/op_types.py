"""What TensorFlow's operator types mean for the accounting."""

import re

from opclock.model.events import Flag, Kind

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
_BLOCKING_OFFLOADS = ("NeuronOp",)
_LAUNCHING_OFFLOADS = ("TRTEngineOp", "XlaLaunch", "XlaLaunchV2", "_XlaLaunch", "_XlaRun")


def host_kind(op_type: str, *, on_gpu: bool = False) -> tuple[Kind, int]:
    """The kind and flags of an operator's host event. ``on_gpu``: it only launches kernels."""
    if _CALLS.fullmatch(op_type):
        return Kind.CONTAINER, 0
    if _INPUT.fullmatch(op_type):
        return Kind.INPUT, 0
    if op_type in _RECEIVES:
        return Kind.WAIT, 0
    if op_type in _BLOCKING_OFFLOADS:
        return Kind.WAIT, Flag.OFFLOAD
    flags = Flag.OFFLOAD if op_type in _LAUNCHING_OFFLOADS else 0
    return Kind.LAUNCH if on_gpu else Kind.OPERATOR, flags


def is_in_graph(name: str, op_type: str) -> bool:
    """False for the nodes that the runtime adds, which the user's graph does not hold."""
    return name not in ("_SOURCE", "_SINK") and op_type not in (*_ADDED_BY_RUNTIME, *_RECEIVES)
