"""What the text of an NVTX or ROCTx range stands for: an operator, a step or a region."""

import re

import numpy as np

from opclock.columns.arrays import NONE, Ints
from opclock.model.arguments import Arguments
from opclock.model.events import Kind
from opclock.model.operators import Operator
from opclock.readers.common.labels import Label
from opclock.readers.pytorch.args import Call
from opclock.readers.pytorch.host import STEP_MARK, range_label
from opclock.readers.tensorflow.op_types import host_kind, role_of
from opclock.readers.xplane.xla.modules import opcode_by_name
from opclock.readers.xplane.xla.origins import Origin, origin_of

XLA_MODULE = "XlaModule:#"
"""Begins the range around one run of a compiled program."""

_FROM_PYTORCH = ", op_id"
_NUMBERED_BY_AUTOGRAD = ", seq"
_OP_ID = re.compile(r", op_id = \d+")
_INPUT_IDS = re.compile(r", input_op_ids = [^\0]*")
_SEQUENCE = re.compile(r", (?:stashed )?seq = (-?\d{1,18})")
_PYTORCH_OPERATOR = re.compile(
    r"[a-z_]\w*::\S+$|autograd::engine::|triton_|record_param_comms$|detach_?$|\w+Backward\d*$"
)
_STEP = re.compile(r"(?:train(?:ing)?[ _])?(?:step|iter|iteration)[ _#:=-]{0,3}(\d{1,18})", re.I)
_XLA_RANGE = re.compile(r"(\w+):#(.*)#", re.DOTALL)
_XLA_FIELD = re.compile(r"(?:^|,)(name|prefix|hlo_op|hlo_module|program_id|unique_hlo_op_id)=")
_TENSORFLOW_OPERATORS = {
    "TSL": re.compile(r"(?P<name>[^\s:#]+):(?P<type>_*[A-Z]\w*)(#.*#)?"),
    "tensorflow-core": re.compile(r"(?P<type>_*[A-Z]\w*): (?P<name>\S+)"),
}
"""By NVTX domain. The second is that of NVIDIA's builds."""


def without_ids(joined: str) -> tuple[list[str], Ints | int]:
    """Split texts that NUL separates, and take out the ids that make each of PyTorch's unique.

    Also returns autograd's sequence numbers.
    """
    joined = _OP_ID.sub(_FROM_PYTORCH, _INPUT_IDS.sub("", joined))
    if "seq = " not in joined:
        return joined.split("\0"), NONE
    found = map(_SEQUENCE.search, joined.split("\0"))
    sequence = np.array([int(number[1]) if number else NONE for number in found], np.int64)
    joined = _SEQUENCE.sub(_NUMBERED_BY_AUTOGRAD, joined.replace(", seq = -1", _FROM_PYTORCH))
    return joined.split("\0"), sequence


def marker_label(text: str, domain: str = "", module: str = "") -> Label:
    """``text`` is without ids. ``module`` is the text of the XLA program's range around it."""
    if xla := _XLA_RANGE.fullmatch(text):
        return _xla_label(xla[1], _xla_fields(text), _xla_fields(module))
    if domain in _TENSORFLOW_OPERATORS:
        return _tensorflow_label(text, domain)
    if domain == "NCCL":
        return Label(Kind.RUNTIME, text)
    head, _, sizes = text.partition(", sizes = ")
    name = head.replace(_FROM_PYTORCH, "").replace(_NUMBERED_BY_AUTOGRAD, "")
    if step := STEP_MARK.fullmatch(name) or _STEP.fullmatch(name):
        return Label(Kind.STEP, name, arguments=Arguments(step_number=int(step[1])))
    # `record_function` writes its ranges as operators do, so only the name tells them apart.
    is_operator = name.startswith("aten::") or _NUMBERED_BY_AUTOGRAD in head
    is_operator |= name != text and bool(_PYTORCH_OPERATOR.match(name))
    call = Call(sizes.encode())
    label = range_label(name, "cpu_op" if is_operator else "user_annotation", call)
    return label._replace(arguments=call.arguments) if label.operator else label


def _xla_fields(text: str) -> dict[str, str]:
    """Split at the known keys only, since a name may hold commas."""
    parts = _XLA_FIELD.split(text.partition(":#")[2].removesuffix("#"))
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def _xla_label(title: str, fields: dict[str, str], module: dict[str, str]) -> Label:
    if title != "Thunk" or not (name := fields.get("hlo_op")):
        return Label(Kind.CONTAINER, fields.get("hlo_module") or title)
    # The start that all of a program's names share is written once, on the program's range.
    op_name = "/".join(filter(None, (module.get("prefix"), fields.get("name"))))
    origin = origin_of(op_name) if op_name else Origin("", "other")
    program = module.get("hlo_module", "")
    if program_id := module.get("program_id"):
        program = f"{program}({program_id})"
    operator = Operator(name, opcode_by_name(name), program, "", *origin, in_graph=False)
    return Label(Kind.OPERATOR, name, operator, detail=op_name)


def _tensorflow_label(text: str, domain: str) -> Label:
    if not (found := _TENSORFLOW_OPERATORS[domain].fullmatch(text)):
        return Label(Kind.CONTAINER, text)
    name, op_type = found["name"], found["type"]
    kind, _ = host_kind(op_type)
    operator = Operator(name, op_type, in_graph=False, role=role_of(op_type))
    return Label(kind, name, None if kind == Kind.CONTAINER else operator)
