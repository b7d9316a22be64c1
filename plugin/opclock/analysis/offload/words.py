"""Says in words where an offload call's time went."""

from opclock.analysis.offload.breakdown import CallRow
from opclock.model.units import format_time

_OVERLAPPING = 1.1


def remainder_name(row: CallRow) -> str:
    if not row.blocking:
        return "preparing and enqueueing the program"
    if row.inner_cpu_ns is not None and not row.engines:
        return "dispatch in the framework and the runtime"
    if row.h2d_ns is None and row.d2h_ns is None:
        return "unattributed: copies, which were not recorded, and runtime overhead"
    return "runtime overhead: dispatch, queueing and waking the caller"


def explain(row: CallRow) -> str:
    """Times are those of the mean call."""

    def each(total: int) -> str:
        return format_time(total / row.calls)

    subject = (
        "The call takes" if row.calls == 1 else f"On average, each of {row.calls:,} calls takes"
    )
    sentences = [f"{subject} {each(row.host_ns)} on the host."]
    if row.execution_ns is None or row.executions is None:
        sentences.append(
            "No device profile was found for it, so it cannot be split. "
            "Put the device's profile beside this one."
        )
        return " ".join(sentences)
    sentences.append(_executions(row, row.executions / row.calls, row.execution_ns))
    if not row.blocking:
        sentences.append("The call only enqueues the program, which runs on after it returns.")
    elif row.parts:
        pieces = {
            "copying in": row.parts.h2d_ns,
            "executing on the device" if row.engines or not row.inner_cpu_ns
            else "between the program's operators": row.parts.device_ns,
            "CPU work inside the compiled program": row.parts.inner_cpu_ns,
            "copying out": row.parts.d2h_ns,
        }  # fmt: skip
        listed = ", ".join(f"{each(ns)} is {what}" for what, ns in pieces.items() if ns)
        rest = f"{each(row.parts.remainder_ns)} is {remainder_name(row)}"
        sentences.append(
            f"Of the call, {listed}, and the other {rest}." if listed else f"All {rest}."
        )
    else:
        total = each(row.executions * row.execution_ns)
        sentences.append(
            f"Together that is {total}, more than the call, so the executions must have "
            "overlapped, and no remainder can be stated."
            if row.overlapped
            else "That does not fit inside the call, so no remainder can be stated. Check the "
            "clock rate, and that both profiles are of one run."
        )
    beside = {"copying in": row.h2d_outside_busy_ns, "copying out": row.d2h_outside_busy_ns}
    if listed := " and ".join(f"{what} takes {each(ns)}" for what, ns in beside.items() if ns):
        sentences.append(f"Outside the call, {listed}.")
    summed = (row.h2d_ns or 0) + (row.d2h_ns or 0)
    if summed > _OVERLAPPING * ((row.h2d_busy_ns or 0) + (row.d2h_busy_ns or 0)):
        sentences.append(f"The copies overlap one another: their durations sum to {each(summed)}.")
    return " ".join(sentences)


def _executions(row: CallRow, per_call: float, execution_ns: int) -> str:
    count = f"{per_call:.3g} {'overlapping ' if row.overlapped else ''}"
    runs = f"{count}execution{'' if per_call == 1 else 's'} of {format_time(execution_ns)}"
    if not row.estimated:
        return f"It runs {runs}."
    profiled = f"{row.executions_profiled:,} of {row.executions:,} profiled"
    if row.fed_batch and row.compiled_batch and row.fed_batch > row.compiled_batch:
        batches = f"batch {row.fed_batch} on a program compiled for {row.compiled_batch}"
        return f"It was fed {batches}, so it runs {runs} (inferred; {profiled})."
    return f"It runs {runs} (inferred; {profiled})."
