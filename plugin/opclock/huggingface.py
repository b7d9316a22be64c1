"""Recording from Hugging Face's ``Trainer``, and from ``generate``."""

import functools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any
from unittest.mock import patch

from transformers import GenerationMixin, TrainerCallback

from opclock.capture.schedule import Steps
from opclock.capture.trainers import TrainerSteps

__all__ = ["Callback", "profile_generate"]


class Callback(TrainerCallback):  # type: ignore[misc]
    """Records a ``Trainer``'s optimizer steps, each with all of its accumulated batches.

    The arguments are those of ``opclock.Writer``. A step's number is the ``global_step`` at its
    start. Evaluation and checkpoints belong to no step.
    """

    def __init__(
        self, logdir: str | os.PathLike[str], steps: Steps | None = None, **options: Any
    ) -> None:
        self._steps = TrainerSteps(logdir, steps, options)

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._steps.open()

    def on_step_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._steps.begin(state.global_step)

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._steps.end()
        if control.should_evaluate or control.should_save:
            self._steps.pause()

    def on_epoch_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._steps.pause()

    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._steps.close()


@contextmanager
def profile_generate(
    logdir: str | os.PathLike[str], model: Any, steps: Steps = (0, 15), **options: Any
) -> Iterator[None]:
    """Record the calls of ``model.generate`` in this block, with each forward pass as a step.

    Args:
        steps: The passes to profile, counted from 0 across the calls. By default, the first
            prompt and 15 further tokens.
        options: Those of ``opclock.Writer``.
    """
    recording, numbers = TrainerSteps(logdir, steps, options), count()
    # An adapter, such as PEFT's, passes `generate` on to the model inside it.
    model = next((inner for inner in model.modules() if isinstance(inner, GenerationMixin)), None)
    if model is None:
        raise TypeError("expected a model of transformers that has `generate`")
    generate, prepare = model.generate, model.prepare_inputs_for_generation
    is_first_pass = False

    @functools.wraps(generate)
    def recorded_generate(*args: Any, **kwargs: Any) -> Any:
        nonlocal is_first_pass
        # The first step begins here, so that it holds the set-up and any encoder.
        recording.begin(next(numbers))
        is_first_pass = failed = True
        try:
            result = generate(*args, **kwargs)
            failed = False
            return result
        finally:
            recording.end(failed)
            recording.pause()

    # Unlike the forward pass itself, this is never compiled.
    @functools.wraps(prepare)
    def recorded_prepare(*args: Any, **kwargs: Any) -> Any:
        nonlocal is_first_pass
        if recording.is_in_step and not is_first_pass:
            recording.end()
            recording.begin(next(numbers))
        is_first_pass = False
        return prepare(*args, **kwargs)

    recording.open()
    try:
        with (
            patch.object(model, "generate", recorded_generate),
            patch.object(model, "prepare_inputs_for_generation", recorded_prepare),
        ):
            yield
    finally:
        recording.close()
