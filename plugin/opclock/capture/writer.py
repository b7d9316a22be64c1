"""``opclock.Writer``: recording from a loop of your own."""

import os
import weakref
from collections.abc import Iterable, Sequence
from types import TracebackType
from typing import Any

from opclock.capture.files import File
from opclock.capture.notifications import Notification, SyncPoint, encode
from opclock.capture.recorder import Recorder
from opclock.capture.schedule import Schedule, Steps


class Step:
    """The context of one step, from ``Writer.step``."""

    __slots__ = ("_number", "_position", "_writer", "profiled")

    def __init__(self, writer: "Writer", number: int, position: int) -> None:
        self._writer = writer
        self._number = number
        self._position = position
        self.profiled = False
        """Whether operators are being recorded."""

    def __enter__(self) -> "Step":
        self.profiled = self._writer._recorder.begin_step("step", self._number, self._position)
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._writer._recorder.end_step(failed=kind is not None)

    def session_kwargs(self) -> dict[str, Any]:
        """``options`` and ``run_metadata`` for one ``Session.run``; empty unless profiled."""
        return self._writer._recorder.session_kwargs()


class Writer:
    """Records operator times, graphs and step times into one TensorBoard run.

    Args:
        logdir: The run's folder.
        steps: The steps to profile, as numbered in ``step``: one step, ``(first, last)`` with both
            included, or a ``range``. By default, six steps after ten of warm-up, whatever their
            numbers.
        every: Repeat the profile at this interval, in steps.
        stacks: Also time every Python call in the profiled steps, which slows them.
        on_demand: Profile when ``opclock trigger`` asks, and otherwise only the ``steps`` given.

    Wrong arguments raise. Anything else that goes wrong is logged once, to the ``opclock`` logger.
    """

    def __init__(
        self,
        logdir: str | os.PathLike[str],
        steps: Steps | None = None,
        *,
        every: int | None = None,
        stacks: bool = False,
        on_demand: bool = False,
    ) -> None:
        schedule = Schedule.of_options(steps, every, on_demand)
        self._recorder = Recorder(logdir, schedule, stacks=stacks, on_demand=on_demand)
        self._by_number = steps is not None
        self._steps_seen = 0
        weakref.finalize(self, self._recorder.close_or_warn)

    def __enter__(self) -> "Writer":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def step(self, step: int) -> Step:
        """Return a context that times one step, and profiles it if it is scheduled."""
        step = int(step)
        position = step if self._by_number else self._steps_seen
        self._steps_seen += 1
        return Step(self, step, position)

    def add_run_metadata(self, run_metadata: Any, step: int, *, graph: Any = None) -> None:
        """Save a ``RunMetadata`` that you recorded, and the ``Graph`` or ``GraphDef`` that ran.

        Either may be given as serialized bytes. The schedule does not apply.
        """
        step = int(step)
        files = [File("run_metadata.pb", _serialized(run_metadata), step)]
        if graph is not None:
            files.append(File("graph.pb", _serialized(graph)))
        self._recorder.add(step, files)

    def add_notifications(
        self,
        notifications: Iterable[Notification | SyncPoint],
        step: int,
        *,
        clock_hz: float,
        device: str = "accelerator:0",
        counter_bits: int = 64,
        emulated: bool = False,
    ) -> None:
        """Save what a device reported during one step. The schedule does not apply.

        Args:
            notifications: In the order emitted, with any sync points in their places among them.
            clock_hz: The nominal rate of the device's counter.
            counter_bits: The width at which the counter wraps.
            emulated: No real hardware produced these.
        """
        step = int(step)
        data = encode(
            notifications,
            step,
            clock_hz=clock_hz,
            device=device,
            counter_bits=counter_bits,
            emulated=emulated,
        )
        if data is not None:
            self._recorder.add(step, [File("notifications.pb", data, step)])

    def add_inner_graph(
        self, call: str, graph: Any, *, inputs: Sequence[str], outputs: Sequence[str]
    ) -> None:
        """Say which graph the host node ``call`` runs on a device. Every later capture holds it.

        Args:
            graph: A ``Graph``, a ``GraphDef`` or its bytes.
            inputs: The graph's tensors that stand for the call's inputs, in port order.
            outputs: The graph's tensors that are the call's outputs, in port order.
        """
        if not call or not isinstance(call, str):
            raise ValueError(f"call must be the name of a host node, not {call!r}")
        data = _serialized(graph)
        self._recorder.add_inner_graph(
            File("inner_graph.pb", data, call=call, inputs=_names(inputs), outputs=_names(outputs))
        )

    def close(self) -> None:
        """Stop profiling and write all that is left."""
        self._recorder.close_or_warn()


def _serialized(value: Any) -> bytes:
    if hasattr(value, "as_graph_def"):
        value = value.as_graph_def(add_shapes=True)
    if hasattr(value, "SerializeToString"):
        value = value.SerializeToString()
    if not isinstance(value, bytes):
        raise TypeError(f"expected a protobuf message or its bytes, not {type(value).__name__}")
    return value


def _names(tensors: Sequence[str]) -> list[str]:
    if isinstance(tensors, str) or not all(isinstance(name, str) for name in tensors):
        raise TypeError(f"expected a list of tensor names, not {tensors!r}")
    return list(tensors)
