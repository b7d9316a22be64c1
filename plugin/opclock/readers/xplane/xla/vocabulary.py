"""What XLA's instructions compute."""

import re

from opclock.model.arguments import Arguments
from opclock.model.graph import Node
from opclock.model.operators import OperatorKind
from opclock.model.work import NO_WORK, Work
from opclock.readers.common.kinds import kind_by_words, kinds_of_types
from opclock.readers.xplane.xla.costs import instruction_work

_KINDS = kinds_of_types(
    {
        "reduction": "input select-and-scatter",
        "elementwise": "loop exponential logistic sine cosine and or not xor iota rng",
        "layout": "broadcast",
    }
)
_RUNTIME = ("XlaLaunch", "XlaCompile", "TransferToDevice", "TransferFromDevice")
_WRITTEN_AS_MATMUL = re.compile(r"(dot_general|MatMul(V\d)?|Einsum)(_\d+)?(\[.*)?$")


def kind_of(op_type: str, node: Node | None) -> OperatorKind | None:
    opcode = op_type.removesuffix(" fusion")
    # A TPU runs every matmul as a convolution.
    if opcode == "convolution" and node and _WRITTEN_AS_MATMUL.search(_op_name(node)):
        return "matmul"
    parts = node.fused if node and opcode == "loop" else ()
    if {_KINDS.get(part) or kind_by_words(part) for part in parts} == {"layout"}:
        return "layout"
    return _KINDS.get(opcode)


def work_of(op_type: str, kind: OperatorKind, arguments: Arguments, kernel: str) -> Work | None:
    if op_type in _RUNTIME:
        return NO_WORK
    return instruction_work(kind, arguments) if "opcode" in dict(arguments.attributes) else None


def _op_name(node: Node) -> str:
    return node.attributes.get("op_name", "")
