"""What ONNX Runtime's events say about its nodes."""

from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from opclock.columns.arrays import NONE
from opclock.model.graph import Tensor
from opclock.model.operators import HOST
from opclock.readers.chrome.decoding import Args, Id, Layout
from opclock.readers.chrome.table import Sort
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


class Traits(NamedTuple):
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


def traits_of(sort: Sort) -> Traits:
    values: list[Any] = ["" if it is None else it for it in sort.traits]
    op_type, provider, index, inputs, outputs, parent, stream = values
    provider = str(provider).removesuffix("ExecutionProvider")
    return Traits(str(op_type), provider, str(index), inputs, outputs, str(parent), str(stream))


def is_node(sort: Sort) -> bool:
    is_plain_node = sort.category == "Node" and not sort.name.endswith(_FENCES)
    return is_plain_node or sort.name.endswith(_TIMED)


def is_kernel(sort: Sort) -> bool:
    return sort.category == "Kernel"


def node_name(sort: Sort) -> str:
    """For a node without a name, later versions make one up like this, and early ones do not."""
    traits = traits_of(sort)
    return sort.name.removesuffix(_TIMED) or f"{traits.type}_{traits.node_index}".rstrip("_")


def tensors(shapes: bytes) -> list[Tensor]:
    try:
        listed = _SHAPES.decode(shapes)
    except msgspec.DecodeError:
        return []
    return [tensor_of(_DTYPES.get(kind, kind), dims) for it in listed for kind, dims in it.items()]


def _traits(batch: list[_Args]) -> list[tuple[Any, ...]]:
    return [
        (it.op_name, it.provider, it.graph_index if it.node_index is None else it.node_index,
         bytes(it.input_type_shape), bytes(it.output_type_shape), it.parent_name, it.stream)
        for it in batch
    ]  # fmt: skip


LAYOUT = Layout(
    _Args,
    _traits,
    {
        "output_size": lambda batch: [it.output_size for it in batch],
        "peak": lambda batch: [it.mem_in_use_peak for it in batch],
    },
)
