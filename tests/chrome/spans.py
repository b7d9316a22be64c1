"""Chrome trace events, written briefly, and the rows that they become."""

from opclock.run import Run
from opclock.store.loading import load_paths


def placed_rows(path):
    """The operator table, with each row's scope and phase."""
    trace = load_paths([str(path)])
    operators = dict(zip(trace.operator_keys, trace.operators, strict=True))
    rows = [(row, operators[row["key"]]) for row in Run(trace).ops()]
    return [{**row, "scope": it.scope, "phase": it.phase} for row, it in rows]


def span(category, name, start, duration, pid=100, tid=100, /, **args):
    """An underscore in a capitalised argument stands for a space, as in ``Input_Dims``."""
    args = {key.replace("_", " ") if key[0].isupper() else key: it for key, it in args.items()}
    where = {"pid": pid, "tid": tid, "ts": start, "dur": duration}
    return {"ph": "X", "cat": category, "name": name, **where, "args": args}


def half(phase, name, time, pid=1, tid=1, **more):
    return {"ph": phase, "name": name, "pid": pid, "tid": tid, "ts": time, **more}


def process(pid, name):
    return {"ph": "M", "name": "process_name", "pid": pid, "args": {"name": name}}


def thread(pid, tid, name):
    return {"ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": {"name": name}}
