"""The names under which operators are shown, where their keys are too long to read."""

from opclock.analysis.kernels.launches import short_kernel_names
from opclock.memo import memoized
from opclock.model.operators import NO_OPERATOR
from opclock.model.trace import Trace


@memoized
def short_keys(trace: Trace) -> dict[str, str]:
    """By key, for the kernels that have no operator and so are rows under their own names."""
    shortened = {}
    for key, operator in zip(trace.operator_keys, trace.operators, strict=True):
        if operator.type == NO_OPERATOR:
            short = short_kernel_names(trace).get(operator.name, operator.name)
            if short != operator.name:
                shortened[key] = key.replace(operator.name, short, 1)
    return shortened
