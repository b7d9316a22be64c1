"""What the benchmarks return, and how it is stored."""

import logging
import time

import msgspec

from opclock.bench.display import as_html, as_text, warnings_of
from opclock.bench.options import Options
from opclock.capture.files import Capture, File, LogDirectory
from opclock.model.benchmark import Benchmark, Caveat, Layer, Timing, paired_ratio
from opclock.query.benchmarks import records, report
from opclock.query.table import Column
from opclock.render.rows import Rows

_log = logging.getLogger("opclock")
_COLUMNS = [
    *(Column(field, field.title(), "text") for field in ("part", "name", "phase", "case", "type")),
    *(
        Column(f"{title.lower()}_ns", title, "ns")
        for title in ("Mean", "Std", "Min", "p50", "p90", "Max")
    ),
    Column("repeats", "Repeats", "count"),
]


def store(benchmark: Benchmark, options: Options) -> None:
    benchmark.created_unix_ns = time.time_ns()
    if options.logdir is not None:
        capture = Capture([File("benchmark.json", msgspec.json.encode(benchmark))])
        LogDirectory(options.logdir).write_capture(capture, benchmark.framework)


def publish(benchmark: Benchmark, options: Options) -> Benchmark:
    """Store the benchmark and log its warnings. A full disk does not lose the caller's result."""
    try:
        store(benchmark, options)
    except OSError as error:
        message = f"The result could not be saved to {options.logdir}: {error}."
        benchmark.warnings.append(Caveat("not_saved", message))
    if benchmark.warnings or any(timing.warnings for timing in benchmark.timings):
        for caveat in warnings_of(report(benchmark)):
            _log.warning("opclock: %s: %s", benchmark.name, caveat.message)
    return benchmark


class _Result:
    def __init__(self, benchmark: Benchmark) -> None:
        self._benchmark = benchmark

    @property
    def warnings(self) -> list[Caveat]:
        return warnings_of(report(self._benchmark))

    def rows(self) -> Rows:
        """The result as one table. Times are in nanoseconds, as in ``opclock bench``'s JSON."""
        return Rows(records(report(self._benchmark)), _COLUMNS)

    def __repr__(self) -> str:
        return as_text(report(self._benchmark))

    def _repr_html_(self) -> str:
        return as_html(report(self._benchmark))


class Comparison(_Result):
    """Two functions, timed in turn."""

    def __init__(self, benchmark: Benchmark) -> None:
        super().__init__(benchmark)
        self.base, self.new = benchmark.timings
        ratio = paired_ratio(self.base, self.new)
        self.ratio = ratio.value
        """The new time over the base's: under 1, the new function is faster."""
        self.ci = ratio.ci
        """The ratio's 95% confidence interval; None for one repeat."""
        self.significant = ratio.significant


class ModelProfile(_Result):
    """A model's layers or nodes, each timed alone, and its whole passes."""

    def __init__(self, benchmark: Benchmark) -> None:
        super().__init__(benchmark)
        whole = {timing.name: timing for timing in benchmark.timings}
        self.layers: list[Layer] = benchmark.layers
        self.forward = whole["forward"]
        self.backward = whole.get("backward")
        self.step = whole.get("step")


class Sweep(_Result):
    """One function or model on several inputs."""

    def __init__(self, benchmark: Benchmark, cases: dict[str, Timing | ModelProfile]) -> None:
        super().__init__(benchmark)
        self.cases = cases
