"""What ONNX's operators, and those that ONNX Runtime adds, compute."""

from opclock.model.graph import Node
from opclock.model.operators import OperatorKind
from opclock.readers.common.kinds import kinds_of_types

_KINDS = kinds_of_types(
    {
        "elementwise": "Sum Mean Max Min Not And Or Xor",
        "layout": "ReorderInput ReorderOutput MemcpyFromHost MemcpyToHost ConstantOfShape",
    }
)


def kind_of(op_type: str, node: Node | None) -> OperatorKind | None:
    return _KINDS.get(op_type)
