"""What a trace holds and answers, in a form that compares exactly."""

import msgspec
import numpy as np

from opclock.memo import Results
from opclock.query.registry import QUERIES
from opclock.server.parameters import parse_filter, run_parameters


def spelled_out(value):
    """With every type named, so that 1 is not 1.0 and a tuple is not a list."""
    if isinstance(value, np.ndarray):
        return (
            value.dtype.str,
            value.shape,
            value.size > 1 and value.strides == (0,),
            value.tobytes(),
        )
    if isinstance(value, msgspec.Struct):
        return repr(value)
    if isinstance(value, dict):
        return type(value), [(repr(key), spelled_out(held)) for key, held in value.items()]
    if isinstance(value, list | tuple):
        return type(value), list(map(spelled_out, value))
    if isinstance(value, Results):
        return None
    if type(value).__module__.startswith("opclock") and hasattr(value, "__dict__"):
        return type(value), spelled_out(dict(sorted(vars(value).items())))
    return repr(value)


def answers(trace):
    """Every query that needs no parameter, and some that do."""
    pixel = max((window.end for window in trace.windows), default=0) // 100 + 1
    asked = [
        *((route, {}) for route in QUERIES),
        *(("ops", {"by": by, "critical": "true"}) for by in ("type", "shape", "phase")),
        ("ops", {"by": "scope", "tree": "true", "per_step": "true"}),
        ("summary", {"rank": str(trace.ranks[-1])}),
        ("details", {"by": "node", "key": next(iter(trace.operator_keys), "")}),
        ("timeline_window", {"start": "0", "pixel_ns": str(pixel), "pixels": "100", "rows": "0"}),
    ]
    found = {}
    for route, given in asked:
        try:
            query = parse_filter(QUERIES[route], {name: [it] for name, it in given.items()})
        except ValueError:
            assert not given
            continue
        others = {
            k: [trace] if many else trace for k, many in run_parameters(QUERIES[route]).items()
        }
        try:
            found[route, str(given)] = msgspec.json.encode(QUERIES[route](trace, query, **others))
        except ValueError as error:
            found[route, str(given)] = str(error)
    return found
