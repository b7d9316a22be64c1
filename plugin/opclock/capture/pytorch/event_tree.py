"""The profiler's tree of events, as it would be without Python's frames."""

from collections.abc import Iterable
from typing import Any

from torch._C._profiler import _EventType

_PYTHON = (_EventType.PyCall, _EventType.PyCCall)


class _Event:
    """One of the profiler's events, with other children."""

    def __init__(self, event: Any) -> None:
        self._event = event
        self.children: list[_Event] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._event, name)


def without_frames(roots: Iterable[Any]) -> list[Any]:
    """Nest by time: the profiler takes a mark to end with the frame that opened it."""
    events, waiting = [], list(roots)[::-1]
    while waiting:
        event = waiting.pop()
        waiting += event.children[::-1]
        if event.tag not in _PYTHON:
            events.append(event)
    events.sort(key=lambda event: event.start_time_ns)
    tops: list[_Event] = []
    open_on_thread: dict[int, list[_Event]] = {}
    for event in map(_Event, events):
        around = open_on_thread.setdefault(event.start_tid, [])
        while around and around[-1].end_time_ns < event.start_time_ns:
            around.pop()
        (around[-1].children if around else tops).append(event)
        if event.tag == _EventType.TorchOp:
            around.append(event)
    return tops
