"""What TensorFlow's operators compute."""

import re
from itertools import product

from opclock.model import work
from opclock.model.arguments import Arguments, Tensor
from opclock.model.graph import Node
from opclock.model.operators import OperatorKind
from opclock.model.work import NO_WORK, Work, as_tensor, known_tensors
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
_NO_WORK = re.compile(
    r"Identity(N)?|Reshape|Squeeze|ExpandDims|Bitcast|ShapeN?|Size|Rank|Const|HostConst|NoOp"
    r"|StopGradient|PreventGradient|EnsureShape|(Read|Assign)VariableOp|Variable(V2|Shape)?"
    r"|Var(HandleOp|IsInitializedOp)|Broadcast(Gradient)?Args|ConcatOffset|Optional\w+|Placeholder"
    r"|(Ref)?(Switch|Merge|Enter|Exit|NextIteration)|LoopCond|_(Device)?(Arg|Retval)|_(Host)?Send"
)
_OPTIMIZER_STATES = {
    "GradientDescent": 0, "Momentum": 1, "KerasMomentum": 1, "Adagrad": 1, "AdagradV2": 1,
    "Adam": 2, "AdaMax": 2, "Adadelta": 2, "RMSProp": 2, "AdamWithAmsgrad": 3, "CenteredRMSProp": 3,
}  # fmt: skip
_READS_WHAT_IT_RETURNS = (
    "Gather",
    "GatherV2",
    "GatherNd",
    "ResourceGather",
    "Slice",
    "StridedSlice",
)
_TRANSPOSES = (("transpose_a", "adj_x"), ("transpose_b", "adj_y"))


def kind_of(op_type: str, node: Node | None) -> OperatorKind | None:
    return _KINDS.get(op_type)


def work_of(op_type: str, kind: OperatorKind, arguments: Arguments, kernel: str) -> Work | None:
    if _NO_WORK.fullmatch(op_type):
        return NO_WORK
    if "opcode" in dict(arguments.attributes):  # An instruction of XLA's.
        return None
    inputs, outputs = known_tensors(arguments.inputs), known_tensors(arguments.outputs)
    if op_type.endswith("Einsum"):
        return work.einsum(str(dict(arguments.attributes)["equation"]), inputs)
    if kind == "matmul":
        return _matmul(arguments) if "MatMul" in op_type and "Sparse" not in op_type else None
    if kind == "convolution":
        return _convolution(op_type, arguments)
    if op_type in _READS_WHAT_IT_RETURNS:
        return work.copy(outputs[0], outputs[0])
    if op_type in ("ZerosLike", "OnesLike"):
        return work.copy((outputs or inputs)[0])
    # A variable is a handle, so what is added to it tells its size.
    if op_type in ("AssignAddVariableOp", "AssignSubVariableOp"):
        return work.elementwise([as_tensor(arguments.inputs[1])] * 2)
    states = _OPTIMIZER_STATES.get(op_type.partition("Apply")[2])
    if states is not None and "Sparse" not in op_type:
        return work.optimizer_step([max(inputs, key=work.elements)], states)
    if len(inputs) < len(arguments.inputs) or not (inputs or outputs):
        return None
    if kind == "normalization" and (not outputs or "Grad" in op_type):
        return work.normalization(inputs[0], backward="Grad" in op_type)
    if kind == "elementwise" and not outputs and "Random" not in op_type:
        return work.elementwise(inputs)
    return work.by_kind(kind, inputs, outputs) if inputs else None


def _matmul(arguments: Arguments) -> Work | None:
    """An eager call or a fused node does not say what it transposes, but its shapes mostly do."""
    left, right = map(as_tensor, arguments.inputs[:2])
    attributes, outputs = dict(arguments.attributes), known_tensors(arguments.outputs)
    choices = []
    for matrix, names in zip((left, right), _TRANSPOSES, strict=True):
        stated = [bool(attributes[name]) for name in names if name in attributes]
        choices.append([work.transposed(matrix) if flip else matrix for flip in stated or (0, 1)])
    possible = [
        work.matmul(rows, columns, known_tensors(arguments.inputs[2:]))
        for rows, columns in product(*choices)
        if rows.shape[-1] == columns.shape[-2]
        if not outputs or outputs[0].shape[-2:] == (rows.shape[-2], columns.shape[-1])
    ]
    return possible[0] if len({option.flops for option in possible}) == 1 else None


def _convolution(op_type: str, arguments: Arguments) -> Work:
    inputs, result = arguments.inputs, arguments.outputs[0]
    if "BackpropFilter" in op_type:
        data, weight, output = as_tensor(inputs[0]), as_tensor(result), as_tensor(inputs[2])
    elif "BackpropInput" in op_type:
        weight, output = as_tensor(inputs[1]), as_tensor(inputs[2])
        data = _with_batch_of(output, result)
    else:
        data, weight = as_tensor(inputs[0]), as_tensor(inputs[1])
        output = _with_batch_of(data, result)
    *_, channels_in, channels_out = weight.shape
    if "Depthwise" in op_type:
        channels_out *= channels_in
    positions = work.elements(output) // channels_out
    return work.convolution(positions, weight, [data, weight, output], (channels_in, channels_out))


def _with_batch_of(known: Tensor, tensor: Tensor) -> Tensor:
    """A graph often leaves the batch size open, and a call records only its inputs."""
    return as_tensor(Tensor(tensor.dtype, (known.shape[0], *tensor.shape[1:])))
