"""The compiled modules of a profile: their names, their operators and their graphs."""

import re
from collections import defaultdict
from collections.abc import Collection
from functools import cached_property
from typing import Any

from google.protobuf.message import DecodeError

from opclock.decode import wire
from opclock.model.arguments import NO_ARGUMENTS, Arguments
from opclock.model.counters import ProgramMemory
from opclock.model.graph import Graph, Node, Stage
from opclock.model.operators import Operator
from opclock.model.recording import Recording
from opclock.readers.xplane.plane import Plane
from opclock.readers.xplane.xla.arguments import Describer
from opclock.readers.xplane.xla.buffers import program_memory
from opclock.readers.xplane.xla.dataflow import Flat, Instruction, flatten
from opclock.readers.xplane.xla.origins import Origin, origin_of
from opclock.readers.xplane.xla.placement import Placement, common
from opclock.schemas import message_class

_NAME_AND_ID = re.compile(r"(.*)\((-?\d{1,20})\)", re.DOTALL)
_TENSORFLOW_FUNCTION = re.compile(r"[a_]_(?:inference_|(?=forward_|backward_))(.+?)_\d+(?:__.*)?")


def split_id(name: str) -> tuple[str, int | None]:
    """Split a name such as ``jit_step(14)`` into the module's name and its program id."""
    found = _NAME_AND_ID.fullmatch(name)
    return (found[1], int(found[2])) if found else (name, None)


def plain_name(name: str) -> str:
    """Strip the numbers and hashes that TensorFlow adds, which differ from run to run."""
    found = _TENSORFLOW_FUNCTION.fullmatch(name)
    return found[1] if found else name


class Module:
    def __init__(self, name: str, program: str, encoded: bytes) -> None:
        self.name = name
        self.program = program
        """Its name among the profile's programs."""
        self._encoded = encoded
        self._ran: set[str] = set()

    def opcode(self, name: str, stated: str = "") -> str:
        if found := self._instructions.get(name):
            return found.node.attributes["opcode"]
        return stated or opcode_by_name(name)

    def operator(
        self, name: str, op_type: str = "", op_name: str = "", shape: str = ""
    ) -> Operator:
        """The operator for an instruction.

        The type, ``op_name`` and shape that the events state are used only where the profile does
        not hold the module.
        """
        if found := self._instructions.get(name):
            self._ran.add(name)
            origin = self._placement.origins[name]
            return Operator(name, found.node.type, self.program, "", *origin)
        origin = origin_of(op_name) if op_name else Origin("", "other")
        op_type = op_type or self.opcode(name)
        return Operator(name, op_type, self.program, "", *origin, shape, in_graph=False)

    def arguments(self, name: str) -> Arguments:
        found = self._instructions.get(name)
        return self._describer.arguments(name, found.op_name) if found else NO_ARGUMENTS

    def operator_of_kernel(self, kernel: str, kernels: Collection[str]) -> Operator | None:
        """The fusion that a GPU kernel is named after. ``kernels`` are all that the module ran."""
        node = self._by_kernel.get(kernel)
        if node is None:
            return None
        # Identical fusions share the first one's kernel, whose time is then that of them all.
        twins = [
            self._placement.origins[twin.name]
            for twin in self._twins[self._signature(node)]
            if twin is node or _kernel_name(twin.name) not in kernels
        ]
        return Operator(node.name, node.type, self.program, "", *common(twins))

    @property
    def inferred_count(self) -> int:
        """How many of its operators have a layer that their names do not state."""
        return len(self._ran & self._placement.inferred)

    def graph(self) -> Graph | None:
        if not self._instructions:
            return None
        for name, origin in self._placement.origins.items():
            self._instructions[name].node.scope = origin.scope
        nodes = [instruction.node for instruction in self._instructions.values()]
        return Graph(nodes, Stage.EXECUTED, self.program, self.program, outputs=self._flat.outputs)

    def memory(self) -> ProgramMemory | None:
        return program_memory(self.program, self._compiled.buffer_assignment)

    @cached_property
    def _compiled(self) -> Any:
        try:
            return message_class("HloProgram").FromString(self._encoded)
        except DecodeError:
            return message_class("HloProgram")()

    @property
    def _message(self) -> Any:
        return self._compiled.module

    @cached_property
    def _describer(self) -> Describer:
        return Describer(self._message)

    @cached_property
    def _flat(self) -> Flat:
        try:
            return flatten(self._message)
        except RecursionError:
            return Flat({}, [])

    @property
    def _instructions(self) -> dict[str, Instruction]:
        return self._flat.instructions

    @cached_property
    def _placement(self) -> Placement:
        return Placement(self._instructions)

    @cached_property
    def _by_kernel(self) -> dict[str, Node]:
        return {
            _kernel_name(name): instruction.node for name, instruction in self._instructions.items()
        }

    @cached_property
    def _twins(self) -> dict[object, list[Node]]:
        twins = defaultdict(list)
        for node, _ in self._instructions.values():
            twins[self._signature(node)].append(node)
        return twins

    def _signature(self, node: Node) -> object:
        read = (
            self._instructions[source.node].node.outputs[source.port :][:1]
            for source in node.inputs
        )
        return node.type, tuple(node.fused), tuple(node.outputs), tuple(map(tuple, read))


def _kernel_name(instruction: str) -> str:
    return re.sub(r"\W", "_", instruction)


class Modules:
    """A profile's XLA modules. It lists all that were compiled; only those that ran are decoded."""

    def __init__(self, planes: list[Plane], recording: Recording) -> None:
        self._recording = recording
        self._encoded: dict[str, dict[int | None, bytes]] = defaultdict(dict)
        self._ran: dict[tuple[str, int | None], Module] = {}
        for event_type in (event_type for plane in planes for event_type in plane.types):
            if isinstance(encoded := event_type.stats.get("Hlo Proto"), bytes):
                name, program_id = split_id(event_type.name)
                name = wire.first(encoded, 1, 1).decode(errors="replace") or name
                self._encoded[name][_unsigned(program_id)] = encoded
        self._programs: dict[str, list[tuple[str, int | None]]] = defaultdict(list)
        keys = ((name, version) for name, versions in self._encoded.items() for version in versions)
        for key in sorted(keys, key=lambda key: key[1] or 0):
            self._programs[plain_name(key[0])].append(key)

    def find(self, name: str, program_id: int | None) -> Module:
        """Find a module by its name and program id, either of which may be unknown."""
        program_id = _unsigned(program_id)
        if not name:
            known = (key for keys in self._programs.values() for key in keys)
            name = next((module for module, its_id in known if its_id == program_id), "")
        versions = self._encoded.get(name, {})
        if len(versions) == 1 and (program_id is None or None in versions):
            program_id = next(iter(versions))
        key = (name, program_id)
        if key not in self._ran:
            # A function is compiled once for each shape, and its modules share their names.
            program = plain_name(name) or "(unknown module)"
            namesakes = self._programs[program]
            if key not in namesakes:
                namesakes.append(key)
            if number := namesakes.index(key):
                program += f" #{number + 1}"
            self._ran[key] = Module(name, program, versions.get(program_id, b""))
        return self._ran[key]

    def add_graphs(self) -> None:
        graphs = [module.graph() for module in self._ran.values()]
        self._recording.graphs += filter(None, graphs)
        self._recording.program_memory += filter(None, map(Module.memory, self._ran.values()))
        self._recording.diagnostics.add(
            "hlo_missing",
            f"{self._recording.path}: XLA modules ran whose HLO is not in the profile, or is "
            "damaged. Their times are right, but they have no graph and may lack layers. "
            "Record with the profiler option enable_hlo_proto.",
            sum(graph is None for graph in graphs),
        )
        self._recording.diagnostics.add(
            "scope_inferred",
            "Instructions that XLA added or rewrote name no layer. A copy counts under the layer "
            "that reads it, and a gradient's product under the layer whose operand it shares. "
            "Check a surprising layer against the graph.",
            sum(module.inferred_count for module in self._ran.values()),
        )


def _unsigned(program_id: int | None) -> int | None:
    return None if program_id is None else program_id % 2**64


def opcode_by_name(name: str) -> str:
    """Guess an instruction's opcode from its name.

    XLA names an instruction after its opcode, unless it has a better name for it.
    """
    stem = re.sub(r"(\.(\d+|clone|remat\d*))+$", "", name)
    return "fusion" if stem.endswith("fusion") else stem
