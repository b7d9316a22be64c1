"""Gives each instruction a layer and a pass, from its name or else from the flow of data."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from opclock.model.graph import Node
from opclock.model.operators import Phase
from opclock.readers.xplane.xla.dataflow import Instruction
from opclock.readers.xplane.xla.origins import Origin, is_from_jax, origin_of

_MOVES_DATA = {"copy", "copy-start", "copy-done", "transpose", "reshape", "broadcast", "reverse"}
_PRODUCTS = {"convolution", "dot"}


class Placement:
    def __init__(self, instructions: Mapping[str, Instruction]) -> None:
        self._instructions = instructions
        self.origins: dict[str, Origin] = {}
        self.inferred: set[str] = set()
        """The instructions whose layer is taken from their neighbours."""
        self._after_gradients: set[str] = set()
        self._from_names()
        self._place_products()
        self._place_copies()

    def _from_names(self) -> None:
        trains = any(
            origin_of(instruction.op_name).phase == "backward"
            for instruction in self._instructions.values()
        )
        for name, (node, op_name) in self._instructions.items():
            scope, phase = origin_of(op_name)
            if phase == "backward" or any(
                source.node in self._after_gradients for source in node.inputs
            ):
                self._after_gradients.add(name)
            # JAX marks both passes, so what else it makes of gradients is the update.
            if phase is None and name in self._after_gradients and is_from_jax(op_name):
                phase = "optimizer"
            is_unplaced = not op_name or (trains and not scope)
            self.origins[name] = Origin(scope, phase or ("other" if is_unplaced else None))

    def _place_products(self) -> None:
        """Give each unnamed product for a gradient the layer of its forward product.

        The two are matched by an operand: it reads the forward product's input or weights.
        """
        sources: dict[str, str] = {}
        forward: dict[str, list[Origin]] = defaultdict(list)
        rewritten: dict[str, list[str]] = {}
        for name, (node, op_name) in self._instructions.items():
            operands = [sources.get(source.node, source.node) for source in node.inputs]
            if len(operands) == 1 and _opcodes(node) <= _MOVES_DATA:
                sources[name] = operands[0]
            elif _opcodes(node) & _PRODUCTS and name not in self._after_gradients:
                for operand in operands:
                    forward[operand].append(self.origins[name])
            elif _opcodes(node) & _PRODUCTS and not op_name:
                rewritten[name] = operands
        for name, operands in rewritten.items():
            scope = common(origin for operand in operands for origin in forward[operand]).scope
            self.origins[name] = Origin(scope, "backward")
            if scope:
                self.inferred.add(name)

    def _place_copies(self) -> None:
        readers: dict[str, list[Origin]] = defaultdict(list)
        for name, (node, op_name) in reversed(list(self._instructions.items())):
            # Such an instruction has no name, or that of the argument which it rearranges.
            only_moves = "/" not in op_name and _opcodes(node) <= {*_MOVES_DATA, "parameter"}
            if only_moves and (shared := common(readers[name])).scope:
                self.origins[name] = shared
                self.inferred.add(name)
            for source in node.inputs:
                readers[source.node].append(self.origins[name])


def _opcodes(node: Node) -> set[str]:
    return set(node.fused or [node.type])


def common(origins: Iterable[Origin]) -> Origin:
    """The innermost scope that holds them all, and their phase if they agree."""
    distinct = set(origins)
    levels = zip(*(origin.scope.split("/") for origin in distinct), strict=False)
    shared = []
    for names in levels:
        if len(set(names)) > 1:
            break
        shared.append(names[0])
    phases: set[Phase | None] = {origin.phase for origin in distinct}
    return Origin("/".join(shared), phases.pop() if len(phases) == 1 else "other")
