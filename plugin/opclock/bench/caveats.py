"""Reasons to doubt a timing, in words that say what to do."""

from collections.abc import Iterator

from opclock.analysis.steps.drift import Shift, find_shifts
from opclock.bench.cache import flush_cache
from opclock.bench.options import Options
from opclock.bench.sensors import THROTTLED
from opclock.model.benchmark import Caveat, Timing
from opclock.model.units import format_time

_SHORTEST_REPEAT_S = 1e-5
"""In a repeat shorter than this, reading the clock takes a few percent of the time."""


def caveats_of(timing: Timing, options: Options) -> list[Caveat]:
    return [*_shifts(timing), *_conditions(timing), *_settings(timing, options)]


def _shifts(timing: Timing) -> Iterator[Caveat]:
    shifts = find_shifts(timing.results)
    for code in dict.fromkeys(map(_code, shifts)):
        first, *later = (shift for shift in shifts if _code(shift) == code)
        again = f" It happened {len(later) + 1} times." if later else ""
        yield Caveat(code, _describe(first) + again, first.start)


def _code(shift: Shift) -> str:
    if shift.kind == "change":
        return "throttling" if shift.ratio > 1 else "speedup"
    return shift.kind


def _describe(shift: Shift) -> str:
    change = (
        f"from {format_time(shift.before * 1e9)} to {format_time(shift.after * 1e9)} "
        f"({shift.ratio - 1:+.0%})"
    )
    return {
        "warmup": f"Warm-up was unfinished: the time fell {change}, and settled only at repeat "
        f"{shift.end}. Raise warmup.",
        "throttling": f"At repeat {shift.start} the time rose {change}: the device throttled, or "
        "other work began. Cool down more, on an idle machine.",
        "speedup": f"At repeat {shift.start} the time fell {change}: the device recovered, or "
        "other work ended. Measure again on an idle machine.",
        "drift": f"From repeat {shift.start} the time drifted {change}. Cool down more, and look "
        "for state that grows from call to call.",
    }[_code(shift)]


def _conditions(timing: Timing) -> Iterator[Caveat]:
    for name, values in timing.readings.items():
        held_back = [repeat for repeat, value in enumerate(values) if value]
        if name.endswith(THROTTLED) and held_back:
            yield Caveat(
                "device_throttled",
                f"{name} in {len(held_back)} of {timing.repeats} repeats, by its own report, first "
                f"in repeat {held_back[0]}. Cool down more, or lock its clocks.",
                held_back[0],
            )
    if missed := [cooldown for cooldown in timing.cooldowns if cooldown.verified is False]:
        yield Caveat(
            "cooldown_timeout",
            f"{len(missed)} of {len(timing.cooldowns)} cooldowns ended before cooldown_until came "
            f"true, first before repeat {missed[0].before}, after {missed[0].seconds:.1f} s. "
            "Raise cooldown_timeout_s, or ease the condition.",
            missed[0].before,
        )


def _settings(timing: Timing, options: Options) -> Iterator[Caveat]:
    if timing.repeats < timing.repeats_asked:
        yield Caveat(
            "max_seconds",
            f"Only {timing.repeats} of {timing.repeats_asked} repeats ran within max_seconds. "
            "Raise it for the rest.",
        )
    if timing.p50 * timing.number < _SHORTEST_REPEAT_S:
        yield Caveat(
            "short_repeats",
            f"A repeat lasts only {format_time(timing.p50 * timing.number * 1e9)}, so reading the "
            "clock is part of the result. Set min_repeat_ms, or raise number.",
        )
    if options.before_repeat is flush_cache and timing.number > 1:
        yield Caveat(
            "warm_cache",
            f"The cache was flushed for only the first of each {timing.number:,} calls. "
            "Set number=1 to time cold calls.",
        )
