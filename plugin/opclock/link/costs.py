"""Applies the readers' vocabularies to calls, to say how much each computes and moves."""

from collections.abc import Iterable
from functools import cache

from opclock.model.operators import OperatorKind
from opclock.model.trace import Trace
from opclock.model.work import Work
from opclock.readers.vocabulary import vocabularies

_MOST = 2**63


def describe_work(trace: Trace, calls: Iterable[tuple[int, int, int]]) -> list[Work | None]:
    """The work of calls, each an operator, a set of arguments and a kernel's name. None if unknown.

    Analysis asks for it when a figure is first wanted, so opening a trace does not pay for it.
    """
    known = vocabularies(source.format for source in trace.sources)

    @cache
    def work_of(op_type: str, kind: OperatorKind, argument_set: int, kernel: int) -> Work | None:
        arguments, name = trace.arguments[argument_set], trace.strings[kernel]
        stated = (vocabulary.work_of(op_type, kind, arguments, name) for vocabulary in known)
        try:
            work = next(filter(None, stated), None)
        except (ArithmeticError, LookupError, ValueError):
            return None  # An input is missing, or the shapes are not those of the signature.
        is_possible = work and all(
            0 <= amount < _MOST
            for amount in (work.flops, work.bytes_accessed or 0, work.fusable_elements)
        )
        return work if is_possible else None

    operators = trace.operators
    return [work_of(operators[op].type, operators[op].kind, *rest) for op, *rest in calls]
