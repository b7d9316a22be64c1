"""What ONNX's operator types do in a graph."""

import re

from opclock.model.roles import NodeRole

_ROLES = {"Constant": NodeRole.CONSTANT, "Identity": NodeRole.IDENTITY, "Reshape": NodeRole.RESHAPE}
_HOST_ONLY = re.compile(r"NonMaxSuppression|Unique|Optional.*|String.*|RegexFullMatch")


def role_of(op_type: str) -> NodeRole:
    return (
        NodeRole.HOST_ONLY
        if _HOST_ONLY.fullmatch(op_type)
        else _ROLES.get(op_type, NodeRole.COMPUTE)
    )
