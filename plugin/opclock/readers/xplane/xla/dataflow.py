"""An HLO module as a flat graph: loops and calls are opened, and tuples are looked through."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from opclock.model.graph import Input, Node
from opclock.readers.xplane.xla.origins import origin_of
from opclock.readers.xplane.xla.shapes import is_in_host_memory, outputs_of

CONTROL_FLOW = ("while", "call", "conditional")
PLUMBING = ("parameter", "constant", "tuple", "get-tuple-element", "bitcast")
_HEAVIEST_FIRST = (
    "convolution", "dot", "ragged-dot", "custom-call", "all-reduce", "reduce-scatter", "all-gather",
    "sort", "scatter", "gather", "select-and-scatter", "reduce-window", "reduce",
)  # fmt: skip
_STARTS = ("copy-start", "async-start", "all-gather-start", "collective-permute-start")
"""Each yields a tuple of the buffers at both ends. The second stands for what is moved: the source
of a copy, and the result of the others."""
_DEEPEST = 64

# What an instruction yields: a tensor, nothing worth drawing, or a tuple of these.
_Value = Input | None | list["_Value"]


class Instruction(NamedTuple):
    node: Node
    op_name: str
    """Its own, or for a fusion that of the member that speaks for it."""


class Flat(NamedTuple):
    instructions: dict[str, Instruction]
    """By name: all that can run by themselves, each after those that it reads."""
    outputs: list[Input]


def flatten(module: Any) -> Flat:
    flow = _Flow(module)
    result = flow.run(module.entry_computation_id, None, 0)
    results = result if isinstance(result, list) else [result]
    # A constant has no node, but keeps the outputs after it in their places.
    return Flat(flow.found, [next(_tensors(value), Input("")) for value in results])


class _Flow:
    def __init__(self, module: Any) -> None:
        self._computations = {body.id: body for body in module.computations}
        self._results: dict[int, _Value] = {}
        self.found: dict[str, Instruction] = {}

    def run(self, computation_id: int, arguments: list[_Value] | None, depth: int) -> _Value:
        computation = self._computations.get(computation_id)
        if computation is None or computation_id in self._results or depth > _DEEPEST:
            return self._results.get(computation_id)
        self._results[computation_id] = None
        values: dict[int, _Value] = {}
        for instruction in computation.instructions:
            operands = [values.get(operand) for operand in instruction.operand_ids]
            if instruction.opcode == "parameter" and arguments is not None:
                values[instruction.id] = _element(arguments, instruction.parameter_number)
            elif instruction.opcode == "tuple":
                values[instruction.id] = operands
            elif instruction.opcode == "get-tuple-element":
                values[instruction.id] = _element(_element(operands, 0), instruction.tuple_index)
            elif instruction.opcode in ("bitcast", "constant"):
                values[instruction.id] = _element(operands, 0)
            else:
                values[instruction.id] = self._add(
                    instruction, self._through_bodies(instruction, operands, depth)
                )
        self._results[computation_id] = values.get(computation.root_id)
        return self._results[computation_id]

    def _through_bodies(self, instruction: Any, operands: list[_Value], depth: int) -> list[_Value]:
        """A loop or call is drawn after its body, where it hands on the body's results."""
        if instruction.opcode not in CONTROL_FLOW:
            return operands
        if instruction.opcode != "conditional":
            return [
                self.run(body, operands, depth + 1) for body in instruction.called_computation_ids
            ]
        branches = zip(instruction.called_computation_ids, operands[1:], strict=False)
        return operands[:1] + [self.run(body, [given], depth + 1) for body, given in branches]

    def _add(self, instruction: Any, operands: list[_Value]) -> _Value:
        members = list(self._members(instruction, set()))
        heaviest = min(
            (member for member in members if member.opcode in _HEAVIEST_FIRST),
            key=lambda member: _HEAVIEST_FIRST.index(member.opcode),
            default=None,
        )
        op_name = _speaker(instruction, members, heaviest)
        shape = instruction.shape
        if instruction.opcode in _STARTS and len(shape.tuple_shapes) > 1:
            shape = shape.tuple_shapes[1]
        node = Node(
            instruction.name,
            _type_of(instruction, members, heaviest),
            inputs=list(_tensors(operands)),
            outputs=outputs_of(shape),
            fused=list(dict.fromkeys(member.opcode for member in members)),
            attributes={"opcode": instruction.opcode} | ({"op_name": op_name} if op_name else {}),
            in_host_memory=is_in_host_memory(shape),
        )
        self.found[instruction.name] = Instruction(node, op_name)
        if shape.tuple_shapes:
            return [Input(instruction.name, port) for port in range(len(node.outputs))]
        return Input(instruction.name)

    def _members(self, instruction: Any, seen: set[int]) -> Iterator[Any]:
        """What a fusion computes, or an asynchronous instruction wraps."""
        for body in (
            instruction.called_computation_ids
            if instruction.opcode in ("fusion", "async-start")
            else ()
        ):
            if body in self._computations and body not in seen and len(seen) < _DEEPEST:
                seen.add(body)
                for member in self._computations[body].instructions:
                    if member.opcode == "fusion":
                        yield from self._members(member, seen)
                    elif member.opcode not in PLUMBING:
                        yield member


def _element(value: _Value, index: int) -> _Value:
    if not isinstance(value, list):
        return value
    return value[index] if 0 <= index < len(value) else None


def _tensors(value: _Value) -> Iterator[Input]:
    if isinstance(value, list):
        for element in value:
            yield from _tensors(element)
    elif value is not None:
        yield value


def _type_of(instruction: Any, members: list[Any], heaviest: Any) -> str:
    if instruction.opcode != "fusion":
        return str(instruction.custom_call_target or instruction.opcode)
    if len(members) == 1:
        return str(members[0].opcode)
    kind = heaviest.opcode if heaviest else instruction.fusion_kind.removeprefix("k").lower()
    return f"{kind} fusion".strip()


def _speaker(instruction: Any, members: list[Any], heaviest: Any) -> str:
    """XLA names a fusion after its last member. The heaviest, or else the majority, says more."""
    if heaviest and heaviest.metadata.op_name:
        return str(heaviest.metadata.op_name)
    # Constants are shared between layers, and so are the broadcasts of them.
    voters = [instruction, *(member for member in members if member.opcode != "broadcast")]
    names: list[str] = [voter.metadata.op_name for voter in voters if voter.metadata.op_name]
    votes = Counter(map(origin_of, names))
    return max(names, key=lambda name: votes[origin_of(name)], default="")
