"""Decides which benchmarks give the operator table its rows, so that its per-step times hold."""

from opclock.model.operators import Operator
from opclock.model.recording import Recording
from opclock.model.trace import Trace

_SEE_ALL = "The Benchmarks view shows everything; to compare them, give each a folder of its own."


def gather_benchmarks(trace: Trace, recordings: list[Recording]) -> None:
    """Collect the benchmarks, and drop the reported rows that the operator table must not count.

    Call this before the recordings' reported rows are taken.
    """
    measured = [recording for recording in recordings if recording.benchmarks]
    measured.sort(key=lambda recording: recording.benchmarks[0].created_unix_ns)
    trace.benchmarks = [benchmark for recording in measured for benchmark in recording.benchmarks]
    if measured and any(
        len(recording.events) or recording.reported
        for recording in recordings
        if not recording.benchmarks
    ):
        for recording in measured:
            recording.reported = []
        trace.diagnostics.add(
            "benchmark_beside_profile",
            f"This run holds a profile, so its benchmarks are not added to it. {_SEE_ALL}",
        )
        return
    seen: set[Operator] = set()
    for recording in reversed(measured):
        if seen.isdisjoint(recording.operators):
            seen.update(recording.operators)
        else:
            recording.reported = []
            trace.diagnostics.add(
                "benchmark_superseded",
                f"Of benchmarks of the same thing, only the latest is counted. {_SEE_ALL}",
            )
    counted = [
        benchmark
        for recording in measured
        if recording.reported
        for benchmark in recording.benchmarks
    ]
    repeats = {timing.repeats for benchmark in counted for timing in benchmark.timings}
    if len(repeats) > 1:
        shared = min(repeats)
        for recording in measured:
            recording.reported = [row for row in recording.reported if (row.step or 0) < shared]
        trace.diagnostics.add(
            "benchmark_repeats_differ",
            f"The benchmarks differ in their repeats, so the first {shared} of each are counted. "
            + _SEE_ALL,
        )
