import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from opclock.model.errors import InputError
from opclock.model.events import Events
from opclock.model.trace import Trace
from opclock.store.background import BackgroundLoader
from opclock.store.catalog import RunEntry, RunFile

PATIENCE_S = 30


def entry(name, *paths):
    return RunEntry(name, tuple(RunFile(path, 1, 1) for path in paths))


class Loads:
    """Stands in for reading files, and can be held up."""

    def __init__(self):
        self.asked = []
        self.allowed = threading.Event()
        self.allowed.set()

    def __call__(self, paths):
        self.asked.append(paths)
        self.allowed.wait(PATIENCE_S)
        if "damaged" in paths:
            raise InputError("damaged", "it is cut short")
        if "fault" in paths:
            raise KeyError("oops")
        return Trace(Events.of(1000, start=np.arange(1000)), paths, [], [])


def once(loader, run, condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition(state := loader.get(run, 0)):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return state


def test_requests_for_one_run_share_one_load():
    loads = Loads()
    loader = BackgroundLoader(loads)
    loads.allowed.clear()
    waiting = loader.get(entry("a", "1"), 0)
    assert waiting.trace is None and waiting.loading_s is not None
    with ThreadPoolExecutor(8) as clients:
        answers = [clients.submit(loader.get, entry("a", "1"), PATIENCE_S) for _ in range(8)]
        loads.allowed.set()
    assert [answer.result().trace.strings for answer in answers] == [["1"]] * 8
    assert loads.asked == [["1"]]


def test_the_old_trace_is_served_while_a_changed_run_loads():
    loads = Loads()
    loader = BackgroundLoader(loads)
    loader.get(entry("a", "1"), PATIENCE_S)
    loads.allowed.clear()
    grown = entry("a", "1", "2")
    assert once(loader, grown, lambda it: it.loading_s is not None).trace.strings == ["1"]
    loads.allowed.set()
    assert once(loader, grown, lambda it: it.loaded == grown).trace.strings == ["1", "2"]


def test_a_failed_run_says_why_and_is_read_again_only_when_it_changes():
    loads = Loads()
    loader = BackgroundLoader(loads)
    for _ in range(2):
        assert loader.get(entry("a", "damaged"), PATIENCE_S).error == "damaged: it is cut short"
    assert loads.asked == [["damaged"]]
    assert "KeyError" in loader.get(entry("b", "fault"), PATIENCE_S).error
    assert once(loader, entry("a", "mended"), lambda it: it.trace).error is None


def test_a_failed_reload_keeps_what_was_loaded():
    loader = BackgroundLoader(Loads())
    loader.get(entry("a", "1"), PATIENCE_S)
    assert once(loader, entry("a", "1", "damaged"), lambda it: it.error).trace.strings == ["1"]


def test_the_least_recently_used_run_is_evicted():
    loads = Loads()
    loader = BackgroundLoader(loads, budget_bytes=20_000)  # Room for two of 8,000 bytes.
    for name in "abacab":
        assert loader.get(entry(name, name), PATIENCE_S).trace.strings == [name]
    assert loads.asked == [["a"], ["b"], ["c"], ["b"]]


def test_a_run_larger_than_the_budget_is_still_served():
    loads = Loads()
    loader = BackgroundLoader(loads, budget_bytes=1)
    for _ in range(2):
        assert loader.get(entry("a", "1"), PATIENCE_S).trace
    assert len(loads.asked) == 1
