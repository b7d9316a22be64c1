"""The options that every kind of benchmark takes."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any, Protocol

from opclock.bench.sensors import Sensor
from opclock.capture.files import LogDirectory

Predicate = Callable[[], object]


class Clock(Protocol):
    """The functions of the ``time`` module that a benchmark uses."""

    def perf_counter(self) -> float: ...

    def sleep(self, seconds: float, /) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Options:
    number: int = 1
    repeat: int = 20
    warmup: int = 2
    min_repeat_ms: float = 0
    max_seconds: float | None = None
    cooldown_interval_ms: float = 0
    repeats_to_cooldown: int = 1
    cooldown_until: Predicate | Sequence[Predicate] | None = None
    cooldown_timeout_s: float = 60
    sensors: Sequence[Sensor] = ()
    before_repeat: Callable[[], object] | None = None
    sync: Callable[[], object] | None = None
    fetch: bool = False
    name: str | None = None
    logdir: str | os.PathLike[str] | None = None
    progress: bool = False
    clock: Clock = time

    @classmethod
    def of(
        cls, given: dict[str, Any], *, repeat: int = 20, long_enough_ms: float = 20
    ) -> "Options":
        """Builds options from keyword arguments, in which None stands for the default.

        Without ``number``, the calls per repeat are raised until one lasts ``long_enough_ms``.
        """
        known = [field.name for field in fields(cls)]
        if unknown := given.keys() - set(known):
            raise TypeError(f"no such option: {min(unknown)}. The options are {', '.join(known)}")
        given = {name: value for name, value in given.items() if value is not None}
        defaults: dict[str, Any] = {"repeat": repeat}
        if "number" not in given:
            defaults["min_repeat_ms"] = long_enough_ms
        return cls(**(defaults | given))

    def __post_init__(self) -> None:
        for name, least in (
            ("number", 1),
            ("repeat", 1),
            ("warmup", 0),
            ("repeats_to_cooldown", 1),
        ):
            if not isinstance(value := getattr(self, name), Integral) or int(value) < least:
                raise ValueError(f"{name} must be a whole number from {least}, not {value!r}")
            object.__setattr__(self, name, int(value))
        for name in ("min_repeat_ms", "max_seconds", "cooldown_interval_ms", "cooldown_timeout_s"):
            if (value := getattr(self, name)) is not None and not 0 <= value < float("inf"):
                raise ValueError(f"{name} must be a finite number from 0, not {value!r}")
        if not all(map(callable, self.predicates)):
            raise TypeError("cooldown_until must be a function, or a list of functions")
        if not all(isinstance(sensor, Sensor) for sensor in self.sensors):
            raise TypeError("each of sensors must have a method read()")
        if self.logdir is not None:
            # Finding out afterwards would waste the measurement.
            LogDirectory(self.logdir).check()

    @property
    def predicates(self) -> Sequence[Predicate]:
        until = self.cooldown_until
        return until if isinstance(until, Sequence) else [] if until is None else [until]

    @property
    def recorded_sensors(self) -> list[Sensor]:
        return [
            source for source in (*self.sensors, *self.predicates) if isinstance(source, Sensor)
        ]
