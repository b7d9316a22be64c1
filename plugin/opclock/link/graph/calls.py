"""Tells the operators that ran inside an offload call from those around it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from opclock.columns.arrays import NONE
from opclock.link.graph.matching import Candidates
from opclock.link.graph.work import Work
from opclock.model.graph import Graph
from opclock.model.operators import Operator
from opclock.readers.tensorflow.names import unwrapped


@dataclass
class Call:
    program: str
    """What its operators call it: the name of the host node, or of the compiled program."""
    launcher: int
    """The host's operator, or NONE where the host was not recorded."""
    ops: list[int]


def find_calls(
    operators: Sequence[Operator], work: Work, inner_graphs: Sequence[Graph], outer: Candidates
) -> list[Call]:
    declared = {graph.call for graph in inner_graphs}
    if not declared and all(work.on_host):
        return []
    compiled = {node.program for graph in outer.graphs for node in graph.nodes if node.program}
    by_name = {
        name: op
        for spell in (unwrapped, str)
        for op, operator in enumerate(operators)
        if work.on_host[op] and (name := spell(operator.name))
    }
    members: dict[tuple[str, int], list[int]] = defaultdict(list)
    adrift: dict[str, list[int]] = defaultdict(list)
    for op, operator in enumerate(operators):
        program, launcher = operator.program, work.launcher[op]
        if work.on_host[op] and program not in declared:
            continue
        if launcher != NONE and (work.offloaded[op] or program in declared):
            members[program, launcher].append(op)
        elif program:
            adrift[program].append(op)
    launchers = dict(members.keys())
    for program, ops in adrift.items():
        launcher = launchers.get(program, by_name.get(program, NONE))
        if launcher != NONE or program in declared | compiled or outer.holds(program):
            members[program, launcher] += (op for op in ops if op != launcher)
    return [Call(program, launcher, ops) for (program, launcher), ops in members.items() if ops]
