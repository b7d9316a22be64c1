"""Says what each operator computes, in the terms that all producers share."""

from functools import cache

from msgspec.structs import replace

from opclock.link.communication import mark_communication
from opclock.model.graph import Node
from opclock.model.operators import NO_OPERATOR, Operator, OperatorKind
from opclock.model.trace import Trace
from opclock.readers.common.kinds import kind_by_words
from opclock.readers.vocabulary import vocabularies


def assign_kinds(trace: Trace) -> None:
    mark_communication(trace)
    known = vocabularies(source.format for source in trace.sources)
    nodes = {op: merged.node for merged in trace.graph.nodes for op in merged.ops}
    by_words = cache(kind_by_words)

    def kind_of(operator: Operator, node: Node | None) -> OperatorKind:
        if operator.type == NO_OPERATOR:
            return "other"
        stated = (vocabulary.kind_of(operator.type, node) for vocabulary in known)
        kind = next(filter(None, stated), None) or by_words(operator.type)
        # Most optimizers are written as plain arithmetic.
        return "optimizer" if (kind, operator.phase) == ("elementwise", "optimizer") else kind

    trace.operators = [
        replace(operator, kind=kind_of(operator, nodes.get(op)))
        for op, operator in enumerate(trace.operators)
    ]
