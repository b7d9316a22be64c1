"""Time the planner on constructed graphs: ``python benchmarks/plan_speed.py [NODES]``.

Each is planned through the path that the command takes, from the loaded run to the whole answer.
"""

import argparse
import random
import time
from collections.abc import Callable

import scipy.sparse.csgraph  # noqa: F401  Its import is not part of planning.

from opclock.link.pipeline import link
from opclock.model.events import Kind
from opclock.model.graph import Graph, Input, Node, Tensor
from opclock.model.operators import Lane, Operator
from opclock.model.recording import Recording
from opclock.model.trace import Trace
from opclock.query.plan import PlanQuery, whole_plan

TARGET_S = 5
Wiring = Callable[[random.Random, int], list[int]]
SHAPES: dict[str, Wiring] = {
    "chain": lambda draw, node: [node - 1],
    "residual": lambda draw, node: [node - 1, max(node - draw.randint(1, 8), 0)],
    "tangled": lambda draw, node: [draw.randrange(node) for _ in range(3)],
}


def constructed(count: int, wiring: Wiring, unsupported: float) -> Trace:
    """Times and copies are of the same order, which is what makes a cut hard."""
    draw = random.Random(0)
    recording, nodes, now = Recording("constructed", "constructed"), list[Node](), 0
    lane = recording.lanes[Lane("main")]
    for index in range(count):
        name = f"stage{index // 500}/block{index // 20}/op{index}"
        kind = "Where" if not index or draw.random() < unsupported else "MatMul"
        inputs = [Input(nodes[it].name) for it in wiring(draw, index)] if index else []
        nodes.append(Node(name, kind, "", inputs, [Tensor(bytes=int(10 ** draw.uniform(3, 7.5)))]))
        length = int(10 ** draw.uniform(3, 6))
        op = recording.operators[Operator(name, kind, device="CPU")]
        recording.add(lane, now, length, Kind.OPERATOR, name, op=op)
        now += length
    recording.graphs.append(Graph(nodes))
    return link([recording])


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the planner on constructed graphs.")
    parser.add_argument("nodes", type=int, nargs="?", default=10_000)
    count = parser.parse_args().nodes
    print(f"{count:,} nodes; the target for 10,000 is {TARGET_S} s")
    for shape, wiring in SHAPES.items():
        for unsupported in (0, 0.02):
            trace = constructed(count, wiring, unsupported)
            wall, cpu = time.perf_counter(), time.process_time()
            plan = whole_plan(trace, PlanQuery())
            print(
                f"{shape:9} {unsupported:3.0%} unsupported: {time.perf_counter() - wall:5.2f} s, "
                f"{time.process_time() - cpu:5.2f} s of CPU, {plan.proposed.calls:3} calls, "
                f"{plan.gap:.1%} above the bound"
            )


if __name__ == "__main__":
    main()
