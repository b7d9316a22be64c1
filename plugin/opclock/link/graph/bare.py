"""The graph of a run that came with none: a node for each operator, in its scope, and no edges."""

import numpy as np

from opclock.columns.records import Coded, Lists, Records
from opclock.link.graph.names import path_of
from opclock.link.graph.work import Work
from opclock.model.graph import MergedGraph, MergedNode, Node
from opclock.model.operators import HOST
from opclock.model.trace import Trace


def bare_graph(trace: Trace, work: Work) -> MergedGraph:
    """Made as columns, since an eager run can have very many operators and never show them."""
    programs = Coded.of([operator.program for operator in trace.operators])
    ops = np.argsort(programs.codes, kind="stable").tolist()
    operators = list(map(trace.operators.__getitem__, ops))
    nodes = Records.like(
        Node("", ""),
        len(ops),
        name=[operator.name for operator in operators],
        type=[operator.type for operator in operators],
        role=Coded.of([operator.role for operator in operators]),
    )
    merged = Records.like(
        MergedNode("", (), Node("", "")),
        len(ops),
        key=list(map(trace.operator_keys.__getitem__, ops)),
        path=[path_of(operator.name, operator.scope) for operator in operators],
        node=nodes,
        ops=Lists(np.array(ops, np.int64), np.arange(len(ops) + 1)),
        on_device=[
            operator.device != HOST if operator.device else work.has_kernels[op]
            for op, operator in zip(ops, operators, strict=True)
        ],
    )
    return MergedGraph(merged)
