"""What TensorFlow's operators compute."""

from opclock.model.graph import Node
from opclock.model.operators import OperatorKind
from opclock.readers.common.kinds import kinds_of_types

_KINDS = kinds_of_types(
    {
        "embedding": "ResourceGather",
        "reduction": "Max Min BiasAddGrad",
        "elementwise": """SquaredDifference RandomUniform RandomStandardNormal TruncatedNormal
            StatelessRandomUniformV2 StatelessRandomNormalV2 IsFinite IsNan Erfc Inv Softsign""",
        "layout": """BroadcastTo DynamicStitch Snapshot OneHot SpaceToBatchND BatchToSpaceND
            SpaceToDepth DepthToSpace AssignVariableOp ReadVariableOp Assign""",
    }
)


def kind_of(op_type: str, node: Node | None) -> OperatorKind | None:
    return _KINDS.get(op_type)
