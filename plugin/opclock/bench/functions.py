"""Timing plain functions."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from opclock.bench.options import Options
from opclock.bench.results import Comparison, publish
from opclock.bench.task import Task
from opclock.bench.timer import Series, Timer
from opclock.bench.values import to_host
from opclock.model.benchmark import Benchmark, Timing

Named = tuple[str, Callable[[], object]]


def measure(fn: Callable[..., object], /, *args: Any, **options: Any) -> Timing:
    """Time ``fn(*args)``. Nothing but the calls, and the wait for their work, is in the timer.

    Options, which every function of ``opclock.bench`` takes:
        number: Calls per repeat. By default, as many as make a repeat last 20 ms.
        repeat: How many repeats: 20 by default.
        warmup: Calls before the first repeat: 2 by default.
        min_repeat_ms: Raise ``number`` until a repeat lasts this long.
        max_seconds: Start no repeat that would end later than this. One always runs.
        cooldown_interval_ms: Pause this long after every ``repeats_to_cooldown`` repeats.
        repeats_to_cooldown: 1 by default.
        cooldown_until: A predicate, or several, to wait for at the start and in each cooldown.
        cooldown_timeout_s: The longest such wait: 60 by default. Reaching it is a warning.
        sensors: Read after each repeat, as are the sensors in ``cooldown_until``.
        before_repeat: Called before each repeat, such as ``flush_cache``.
        sync: Waits for asynchronous work, in place of the frameworks' own means.
        fetch: Copy each call's result to the host, inside the timer.
        name: What to call the result.
        logdir: Also store the result in this TensorBoard run.
        progress: Show a progress bar.
        clock: In place of the ``time`` module: has ``perf_counter()`` and ``sleep(seconds)``.
    """
    settings = Options.of(options)
    function = (settings.name or name_of(fn), bound(fn, args))
    return publish(benchmark_functions([function], settings), settings).timings[0]


def compare(
    base: Callable[..., object],
    new: Callable[..., object],
    /,
    *args: Any,
    names: tuple[str, str] | None = None,
    **options: Any,
) -> Comparison:
    """Time ``base(*args)`` and ``new(*args)`` in turn. The options are those of ``measure``."""
    settings = Options.of(options)
    first, second = names or (name_of(base), name_of(new))
    functions = [(first, bound(base, args)), (second, bound(new, args))]
    return Comparison(publish(benchmark_functions(functions, settings), settings))


def benchmark_functions(functions: Sequence[Named], options: Options) -> Benchmark:
    """Benchmark one function, or compare two."""
    timings = time_functions(functions, options)
    if len(timings) == 1:
        return Benchmark(name=options.name or timings[0].name, kind="function", timings=timings)
    base, new = timings
    if base.name == new.name:
        base.name, new.name = f"{base.name} (base)", f"{new.name} (new)"
    name = options.name or f"{new.name} against {base.name}"
    return Benchmark(name=name, kind="comparison", timings=timings)


def time_functions(functions: Sequence[Named], options: Options) -> list[Timing]:
    series = [
        Series(name, Task.calling(partial(_fetching, function) if options.fetch else function))
        for name, function in functions
    ]
    Timer(options).run(series)
    return [measured.timing for measured in series if measured.timing]


def _fetching(function: Callable[[], object]) -> object:
    return to_host(function())


def bound(function: Callable[..., object], args: Sequence[object]) -> Callable[[], object]:
    if not callable(function):
        raise TypeError(f"expected a function to time, not {type(function).__name__}")
    return partial(function, *args) if args else function


def name_of(function: object) -> str:
    while isinstance(function, partial):
        function = function.func
    names = (getattr(function, attribute, None) for attribute in ("__name__", "name"))
    return next((name for name in names if isinstance(name, str)), type(function).__name__)
