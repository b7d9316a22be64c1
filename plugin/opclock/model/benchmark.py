"""The result of a benchmark, as it is stored. Times are in seconds, at full precision."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from msgspec import Struct

from opclock.markup import html_paragraph, html_table
from opclock.model.units import format_time

MAGIC = "opclock.benchmark"
VERSION = 1
CONFIDENCE = 0.95


class Caveat(Struct, frozen=True):
    """A reason to doubt a measurement."""

    code: str
    message: str
    repeat: int | None = None
    """The repeat at which the problem began, as an index into ``results``."""


class Cooldown(Struct, frozen=True):
    before: int
    """The repeat that followed it."""
    seconds: float
    verified: bool | None = None
    """Whether ``cooldown_until`` came true in time. None if it was not given."""


class Timing(Struct, kw_only=True, omit_defaults=True):
    """Repeated timings of one thing."""

    name: str
    results: list[float]
    """Seconds per call, one per repeat, in the order run."""
    number: int
    """Calls per repeat."""
    repeats_asked: int
    case: str = ""
    """In a sweep, the inputs that it belongs to."""
    waited_for: list[str] = []
    """The asynchronous work that each repeat waited for."""
    fetched: bool = False
    """Whether the times include copying each result to the host."""
    cooldowns: list[Cooldown] = []
    readings: dict[str, list[float | None]] = {}
    """Each sensor's reading just after each repeat."""
    warnings: list[Caveat] = []

    def __post_init__(self) -> None:
        if not self.results or not all(0 <= seconds < 1e9 for seconds in self.results):
            raise ValueError("results must be one or more times in seconds")

    @property
    def repeats(self) -> int:
        """The number of repeats that ran."""
        return len(self.results)

    @property
    def mean(self) -> float:
        return float(np.mean(self.results))

    @property
    def std(self) -> float:
        """The sample standard deviation; NaN for one repeat."""
        return float(np.std(self.results, ddof=1)) if self.repeats > 1 else math.nan

    @property
    def min(self) -> float:
        return min(self.results)

    @property
    def max(self) -> float:
        return max(self.results)

    @property
    def p50(self) -> float:
        return float(np.percentile(self.results, 50))

    @property
    def p90(self) -> float:
        return float(np.percentile(self.results, 90))

    @property
    def p99(self) -> float:
        return float(np.percentile(self.results, 99))

    @property
    def ci(self) -> tuple[float, float] | None:
        """The 95% confidence interval of the mean; None for one repeat."""
        interval = _mean_interval(self.results)
        return interval and (max(interval[0], 0.0), interval[1])

    def __repr__(self) -> str:
        mean, median, least, most = (
            format_time(seconds * 1e9) for seconds in (self.mean, self.p50, self.min, self.max)
        )
        margin = f" ± {format_time((ci[1] - self.mean) * 1e9)}" if (ci := self.ci) else ""
        line = (
            f"{self.name}: mean {mean}{margin}, median {median}, from {least} to {most} "
            f"({self.repeats} × {self.number:,} calls)"
        )
        return "\n  ".join([line, *(caveat.message for caveat in self.warnings)])

    def _repr_html_(self) -> str:
        times = {"Mean": self.mean, "Min": self.min, "p50": self.p50, "p90": self.p90}
        times |= {"p99": self.p99, "Max": self.max}
        figures = {title: format_time(seconds * 1e9) for title, seconds in times.items()}
        if ci := self.ci:
            figures["95% interval of the mean"] = " to ".join(
                format_time(seconds * 1e9) for seconds in ci
            )
        figures["Repeats × calls"] = f"{self.repeats} × {self.number:,}"
        table = html_table(
            [(("Name", self.name), False), *((figure, True) for figure in figures.items())]
        )
        return table + "".join(html_paragraph(caveat.message) for caveat in self.warnings)


class Layer(Struct, kw_only=True, omit_defaults=True):
    """One call of a layer, or one node, run alone."""

    name: str
    scope: str
    type: str
    device: str = ""
    shapes: str = ""
    """The shapes of its inputs."""
    arguments: str = ""
    case: str = ""
    forward: Timing | None = None
    backward: Timing | None = None
    """None if not timed, which includes layers that no gradient passes through."""
    reason: str = ""
    """Why it, or its backward pass, could not run alone."""


class Benchmark(Struct, kw_only=True):
    magic: str = MAGIC
    """Identifies the file format, so it comes first."""
    format_version: int = VERSION
    name: str
    kind: Literal["function", "comparison", "layers", "nodes"]
    framework: str = ""
    created_unix_ns: int = 0
    timings: list[Timing]
    """One timing per function; for a model, its whole ``forward``, ``backward`` and ``step``."""
    layers: list[Layer] = []
    overhead: float | None = None
    """What running an empty layer alone costs. Every forward time includes as much."""
    backward_overhead: float | None = None
    """The same for a backward pass."""
    warnings: list[Caveat] = []

    @property
    def is_model(self) -> bool:
        return self.kind in ("layers", "nodes")


class Ratio(Struct, frozen=True):
    value: float
    ci: tuple[float, float] | None
    significant: bool
    """Whether the interval leaves out 1."""


def paired_ratio(base: Timing, new: Timing) -> Ratio:
    """The geometric mean of new over base, repeat by repeat, so that shared noise cancels."""
    tiny = 1e-12
    logs = [
        math.log(max(b, tiny) / max(a, tiny))
        for a, b in zip(base.results, new.results, strict=False)
    ]
    interval = _mean_interval(logs)
    ci = interval and (math.exp(max(interval[0], -50)), math.exp(min(interval[1], 50)))
    return Ratio(math.exp(np.mean(logs)), ci, ci is not None and not ci[0] <= 1 <= ci[1])


def _mean_interval(samples: Sequence[float]) -> tuple[float, float] | None:
    """Return Student's t interval of the mean. Correlated neighbours count as fewer samples."""
    if len(samples) < 2:
        return None
    from scipy.special import stdtrit

    mean = float(np.mean(samples))
    centred = np.array(samples) - mean
    squares = float(centred @ centred)
    correlation = max(float(centred[1:] @ centred[:-1]) / squares, 0) if squares else 0
    independent = max(len(samples) * (1 - correlation) / (1 + correlation), 2)
    error = math.sqrt(squares / (len(samples) - 1) / independent)
    margin = float(stdtrit(independent - 1, (1 + CONFIDENCE) / 2)) * error
    return mean - margin, mean + margin
