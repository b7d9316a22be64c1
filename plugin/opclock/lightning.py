"""``opclock.lightning.Callback``: recording from Lightning's ``Trainer.fit``."""

import os
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from opclock.capture.schedule import Steps
from opclock.capture.trainers import TrainerSteps

__all__ = ["Callback"]

# Lightning is published under two names, and each refuses the other's callbacks.
_IS_STANDALONE = "lightning" not in sys.modules and (
    "pytorch_lightning" in sys.modules or not find_spec("lightning")
)
_lightning: Any = import_module("pytorch_lightning" if _IS_STANDALONE else "lightning.pytorch")


class Callback(_lightning.Callback):  # type: ignore[misc]
    """Records the optimizer steps of ``fit``, each with all of its accumulated batches.

    The arguments are those of ``opclock.Writer``. Steps are numbered on from the ``global_step``
    at which ``fit`` begins. Validation belongs to no step.
    """

    def __init__(
        self, logdir: str | os.PathLike[str], steps: Steps | None = None, **options: Any
    ) -> None:
        self._steps = TrainerSteps(logdir, steps, options)
        self._number = self._global_step = 0

    def on_train_start(self, trainer: Any, module: Any) -> None:
        self._number = trainer.global_step
        self._steps.open()

    def on_train_batch_start(self, trainer: Any, *_: Any) -> None:
        if not self._steps.is_in_step:
            self._global_step = trainer.global_step
            self._steps.begin(self._number)
            self._number += 1

    def on_train_batch_end(self, trainer: Any, *_: Any) -> None:
        if trainer.global_step != self._global_step:
            self._steps.end()

    def on_validation_start(self, trainer: Any, module: Any) -> None:
        self._steps.pause()

    def on_train_epoch_end(self, trainer: Any, module: Any) -> None:
        self._steps.pause()

    def on_train_end(self, trainer: Any, module: Any) -> None:
        self._steps.close()

    def on_exception(self, trainer: Any, module: Any, exception: BaseException) -> None:
        self._steps.end(failed=True)
        self._steps.close()
