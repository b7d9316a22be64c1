"""What ONNX Runtime's events say about its nodes."""

from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from opclock.columns.arrays import NONE
from opclock.model.graph import Tensor
from opclock.model.operators import HOST
from opclock.readers.chrome.layout import Args, Id, Layout
from opclock.readers.chrome.table import EventType
from opclock.readers.onnx_runtime.graph import tensor_of

_TIMED = "_kernel_time"
_FENCES = ("_fence_before", "_fence_after")
_ON_HOST = ("", "CPU", "Dnnl", "Xnnpack", "ACL", "ArmNN", "MKLDNN", "Nuphar")
_LAUNCHING = ("CUDA", "CudaPlugin", "ROCM", "Dml", "WebGpu", "Js", "CANN")
_ON_GPU = (*_LAUNCHING[:-1], "Tensorrt", "NvTensorRTRTX", "MIGraphX")
_COMPILED = ("EPContext", "DmlFusedNode")
_DTYPES = {"float": "float32", "double": "float64"}
_SHAPES = msgspec.json.Decoder(list[dict[str, tuple[int, ...]]], strict=False)


class _Args(Args, frozen=True, gc=False):
    op_name: Id = None
    provider: Id = None
    node_index: Id = None
    graph_index: Id = None
    input_type_shape: Raw = Raw()
    output_type_shape: Raw = Raw()
    parent_name: Id = None
    stream: Id = None
    output_size: int = NONE
    mem_in_use_peak: int = NONE


class Attributes(NamedTuple):
    type: str
    provider: str
    node_index: str
    inputs: bytes
    outputs: bytes
    parent: str
    """For a kernel: the event of the node that launched it."""
    stream: str

    @property
    def device(self) -> str:
        if self.provider in _ON_HOST:
            return HOST
        return "GPU:0" if self.provider in _ON_GPU else f"{self.provider}:0"

    @property
    def is_offload(self) -> bool:
        """The remaining providers compile whole subgraphs, and run each as one node."""
        return self.type.startswith(_COMPILED) or self.provider not in (*_ON_HOST, *_LAUNCHING)


def attributes_of(event_type: EventType) -> Attributes:
    values: list[Any] = ["" if value is None else value for value in event_type.attributes]
    op_type, provider, index, inputs, outputs, parent, stream = values
    provider = str(provider).removesuffix("ExecutionProvider")
    return Attributes(str(op_type), provider, str(index), inputs, outputs, str(parent), str(stream))


def is_node(event_type: EventType) -> bool:
    is_plain_node = event_type.category == "Node" and not event_type.name.endswith(_FENCES)
    return is_plain_node or event_type.name.endswith(_TIMED)


def is_kernel(event_type: EventType) -> bool:
    return event_type.category == "Kernel"


def node_name(event_type: EventType) -> str:
    """For a node without a name, later versions make one up like this, and early ones do not."""
    attributes = attributes_of(event_type)
    return event_type.name.removesuffix(
        _TIMED
    ) or f"{attributes.type}_{attributes.node_index}".rstrip("_")


def tensors(shapes: bytes) -> list[Tensor]:
    try:
        listed = _SHAPES.decode(shapes)
    except msgspec.DecodeError:
        return []
    return [
        tensor_of(_DTYPES.get(kind, kind), dims) for shape in listed for kind, dims in shape.items()
    ]


def _attributes(batch: list[_Args]) -> list[tuple[Any, ...]]:
    return [
        (
            args.op_name,
            args.provider,
            args.graph_index if args.node_index is None else args.node_index,
            bytes(args.input_type_shape),
            bytes(args.output_type_shape),
            args.parent_name,
            args.stream,
        )
        for args in batch
    ]


def _numbers(batch: list[_Args]) -> dict[str, list[int]]:
    return {
        "output_size": [args.output_size for args in batch],
        "peak": [args.mem_in_use_peak for args in batch],
    }


LAYOUT = Layout(_Args, _attributes, _numbers)
