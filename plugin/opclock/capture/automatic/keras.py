"""Keras's steps: its batches, or in a loop of the program's own, its optimizer steps or calls."""

import functools
import sys
from typing import Any

from opclock.capture.automatic.optimizers import OptimizerSteps
from opclock.capture.automatic.steps import Source, StepFinder

_METHODS = {"train": "fit", "test": "evaluate", "predict": "predict"}


def hook(keras: Any, finder: StepFinder) -> None:
    framework = keras.backend.backend()
    # One more callback would change how Keras dispatches the program's own.
    callbacks = keras.callbacks.CallbackList
    sources = {
        mode: Source(f"a batch of Keras's {method}", framework, is_training=mode == "train")
        for mode, method in _METHODS.items()
    }
    for mode, source in sources.items():
        _hook_batches(callbacks, mode, source, finder)
    for name in ("on_test_begin", "on_epoch_end", "on_train_end"):
        _pause_training_at(callbacks, name, sources["train"], finder)
    if framework == "tensorflow":
        _hook_eager_loop(keras, finder)


def _hook_batches(callbacks: Any, mode: str, source: Source, finder: StepFinder) -> None:
    names = f"on_{mode}_batch_begin", f"on_{mode}_batch_end"
    on_begin, on_end = (getattr(callbacks, name) for name in names)
    is_outermost = False

    @functools.wraps(on_begin)
    def begin(self: Any, batch: int, *args: Any, **kwargs: Any) -> Any:
        nonlocal is_outermost
        result = on_begin(self, batch, *args, **kwargs)
        # A batch that raised an exception was never ended.
        if is_outermost := is_outermost or not finder.thread.is_in_call:
            count = int(getattr(self.model, "steps_per_execution", None) or 1)
            in_epoch = (getattr(self, "params", None) or {}).get("steps")
            finder.begin(source, max(1, min(count, in_epoch - batch)) if in_epoch else count)
            finder.thread.is_in_call = True
        return result

    @functools.wraps(on_end)
    def end(self: Any, *args: Any, **kwargs: Any) -> Any:
        nonlocal is_outermost
        try:
            return on_end(self, *args, **kwargs)
        finally:
            if is_outermost:
                is_outermost = finder.thread.is_in_call = False
                if finder.source == source:
                    finder.end()

    for name, wrapper in zip(names, (begin, end), strict=True):
        setattr(callbacks, name, wrapper)


def _pause_training_at(callbacks: Any, name: str, fit: Source, finder: StepFinder) -> None:
    """Keep validation and the work between epochs out of the profile."""
    notify = getattr(callbacks, name)

    @functools.wraps(notify)
    def pause(*args: Any, **kwargs: Any) -> Any:
        if finder.source == fit:
            finder.pause()
        return notify(*args, **kwargs)

    setattr(callbacks, name, pause)


def _hook_eager_loop(keras: Any, finder: StepFinder) -> None:
    """On PyTorch a model is a module, and on JAX a loop calls a ``jit`` function."""
    training = OptimizerSteps(finder, "tensorflow")
    call_model, apply = keras.Model.__call__, keras.optimizers.Optimizer.apply_gradients

    def is_outermost() -> bool:
        return not finder.thread.is_in_call and sys.modules["tensorflow"].executing_eagerly()

    @functools.wraps(call_model)
    def call(model: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not is_outermost():
            return call_model(model, *args, **kwargs)
        source = Source(f"a call of the model {model.name}", "tensorflow", key=id(model))
        return finder.call(source, call_model, model, *args, **kwargs)

    @functools.wraps(apply)
    def apply_gradients(optimizer: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not is_outermost():
            return apply(optimizer, *args, **kwargs)
        training.begin()
        finder.thread.is_in_call = True
        try:
            result = apply(optimizer, *args, **kwargs)
        finally:
            finder.thread.is_in_call = False
        training.stepped(optimizer)
        return result

    keras.Model.__call__ = call
    keras.optimizers.Optimizer.apply_gradients = apply_gradients
