"""What the callbacks for training libraries have in common."""

import inspect
import os
from typing import Any

from opclock.capture.schedule import Schedule, Steps
from opclock.capture.writer import Writer


class TrainerSteps:
    """A writer for each call of training. Between calls it can be pickled, for a spawned rank."""

    def __init__(
        self, logdir: str | os.PathLike[str], steps: Steps | None, options: dict[str, Any]
    ) -> None:
        # Wrong arguments raise now, and not when training begins.
        inspect.signature(Writer).bind(logdir, steps, **options)
        Schedule.of_options(steps, options.get("every"))
        self._logdir, self._steps, self._options = logdir, steps, options
        self._writer: Writer | None = None
        self.is_in_step = False

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_writer": None, "is_in_step": False}

    def open(self) -> None:
        # A library may give no word when training ends with an exception.
        self.close()
        self._writer = Writer(self._logdir, self._steps, **self._options)

    def begin(self, number: int) -> None:
        if self._writer is not None:
            self._writer.step(number).__enter__()
            self.is_in_step = True

    def end(self, failed: bool = False) -> None:
        if self._writer is not None:
            self._writer._recorder.end_step(failed)
        self.is_in_step = False

    def pause(self) -> None:
        """What runs from here to the next step belongs to no step."""
        if self._writer is not None:
            self._writer._recorder.pause()

    def close(self) -> None:
        writer, self._writer, self.is_in_step = self._writer, None, False
        if writer is not None:
            writer.close()
