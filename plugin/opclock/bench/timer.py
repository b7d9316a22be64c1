"""Times tasks in turn, one repeat of each at a time, so that all meet the same conditions."""

import gc
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from opclock.bench.caveats import caveats_of
from opclock.bench.options import Options
from opclock.bench.progress import progress_bar
from opclock.bench.sensors import SensorError
from opclock.bench.task import NothingToTimeError, Task
from opclock.bench.waiting import Wait, find_waits
from opclock.model.benchmark import Caveat, Cooldown, Timing

_POLL_S = 0.1
_TRUSTED_S = 0.25
"""A trial shorter than this may have been long enough by accident, and is run again."""


@dataclass
class Series:
    """A task, and what has been measured of it."""

    name: str
    task: Task
    is_part: bool = False
    """True for one of many parts: its failure is not fatal, and it has no readings or warnings."""
    timing: Timing | None = None
    failure: Exception | None = None
    number: int = 1
    results: list[float] = field(default_factory=list)
    readings: list[dict[str, float]] = field(default_factory=list)
    waits: dict[str, Wait] | None = None


class Timer:
    """Warms up and times tasks. ``max_seconds`` counts from when the timer is created."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._now = options.clock.perf_counter
        limit = options.max_seconds
        self._deadline = math.inf if limit is None else self._now() + limit
        self._cooldowns: list[Cooldown] = []
        self._sensor_failure: Caveat | None = None

    def run(self, everything: Sequence[Series]) -> None:
        """Gives each series its ``timing``, or else its ``failure``."""
        options = self._options
        with progress_bar(options.progress) as report:
            for done, series in enumerate(everything):
                report("Warming up", done, len(everything))
                self._attempt(series, None)
            last_round = 0.0
            for repeat in range(options.repeat):
                if not self._make_ready(repeat, last_round):
                    break
                began = self._now()
                # Alternating the order cancels any gain from going first, or second.
                for done, series in enumerate(everything[:: -1 if repeat % 2 else 1]):
                    total = len(everything)
                    report("Timing", repeat * total + done, options.repeat * total)
                    self._attempt(series, repeat)
                last_round = self._now() - began
        for series in everything:
            series.timing = None if series.failure else self._timing(series)

    def _attempt(self, series: Series, repeat: int | None) -> None:
        if series.failure:
            return
        try:
            if repeat is None:
                self._warm_up(series)
            else:
                self._repeat(series, repeat)
        except Exception as error:
            if not series.is_part and not isinstance(error, NothingToTimeError):
                raise
            series.failure = error.with_traceback(None)

    def _warm_up(self, series: Series) -> None:
        options = self._options
        for _ in range(options.warmup):
            self._time(series, 1)
            if self._now() >= self._deadline:
                break
        series.number, wanted, confirmed = options.number, options.min_repeat_ms / 1e3, False
        while wanted and series.number < series.task.most_calls and self._now() < self._deadline:
            elapsed = self._time(series, series.number)
            if elapsed >= wanted and (confirmed or elapsed >= _TRUSTED_S):
                break
            confirmed = elapsed >= wanted
            if not confirmed:
                growth = min(1.25 * wanted / elapsed, 100) if elapsed else 10
                # The trial and one repeat should both fit into the time that is left.
                if 2 * growth * elapsed > self._deadline - self._now():
                    break
                series.number = min(math.ceil(series.number * growth), series.task.most_calls)

    def _repeat(self, series: Series, repeat: int) -> None:
        series.results.append(self._time(series, series.number, is_repeat=True) / series.number)
        readings: dict[str, float] = {}
        for sensor in () if series.is_part else self._options.recorded_sensors:
            try:
                readings |= {name: float(value) for name, value in sensor.read().items()}
            except SensorError as error:
                self._note_failure(error, repeat)
        series.readings.append(readings)

    def _time(self, series: Series, number: int, is_repeat: bool = False) -> float:
        now, options = self._now, self._options
        with series.task.prepare(number) as calls:
            if is_repeat and options.before_repeat is not None:
                options.before_repeat()
            waits = None if series.waits is None else tuple(series.waits.values())
            for wait in waits or ():
                wait(None)
            collecting = gc.isenabled()
            gc.disable()
            try:
                began = now()
                result = calls()
                if waits is None:
                    series.waits = find_waits(result, options.sync)
                    waits = tuple(series.waits.values())
                for wait in waits:
                    wait(result)
                return now() - began
            finally:
                if collecting:
                    gc.enable()

    def _make_ready(self, repeat: int, last_round: float) -> bool:
        """Cools down if that is due, and returns whether the repeat should run.

        The first repeat always runs. A later one does not if it would end after the deadline.
        """
        options, began = self._options, self._now()
        is_due = repeat % options.repeats_to_cooldown == 0
        pause = options.cooldown_interval_ms / 1e3 if is_due and repeat else 0
        latest_start = self._deadline - last_round
        if repeat and began + pause > latest_start:
            return False
        if pause:
            options.clock.sleep(pause)
        verified = None
        if is_due and options.predicates:
            timeout = self._now() + options.cooldown_timeout_s
            verified = self._wait_until(min(timeout, latest_start), repeat)
            if repeat and not verified and self._now() >= latest_start:
                return False
        if pause or verified is not None:
            self._cooldowns.append(Cooldown(repeat, self._now() - began, verified))
        return True

    def _wait_until(self, limit: float, repeat: int) -> bool:
        try:
            while not all(predicate() for predicate in self._options.predicates):
                if (left := limit - self._now()) <= 0:
                    return False
                self._options.clock.sleep(min(_POLL_S, max(left, 1e-6)))
        except SensorError as error:
            self._note_failure(error, repeat)
            return False
        return True

    def _note_failure(self, error: SensorError, repeat: int) -> None:
        message = f"A sensor failed at repeat {repeat}: {error}"
        self._sensor_failure = self._sensor_failure or Caveat("sensor_failed", message, repeat)

    def _timing(self, series: Series) -> Timing:
        timing = Timing(
            name=series.name,
            results=series.results,
            number=series.number,
            repeats_asked=self._options.repeat,
            waited_for=list(series.waits or ()),
            fetched=self._options.fetch,
        )
        if not series.is_part:
            names = dict.fromkeys(name for reading in series.readings for name in reading)
            timing.readings = {
                name: [reading.get(name) for reading in series.readings] for name in names
            }
            timing.cooldowns = list(self._cooldowns)
            timing.warnings = caveats_of(timing, self._options)
            timing.warnings += filter(None, [self._sensor_failure])
        return timing
