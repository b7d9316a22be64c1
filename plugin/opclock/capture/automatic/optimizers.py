"""Steps that end when an optimizer has stepped, so that accumulated gradients are one step."""

import weakref
from typing import Any

from opclock.capture.automatic.steps import Source, StepFinder

_MOST_STEPS_IN_ROUND = 20
"""An optimizer that steps more often than this, while the last one does not, has replaced it."""


class OptimizerSteps:
    """Where several optimizers take turns, a step ends with the one that joined last."""

    def __init__(self, finder: StepFinder, framework: str) -> None:
        description = "all that runs from one optimizer step to the next"
        self._finder, self._source = finder, Source(description, framework, is_training=True)
        self._seen: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
        """Each optimizer's steps in this round."""
        self._last: weakref.ref[Any] | None = None

    def begin(self) -> None:
        """Begin the first step, which no optimizer step precedes."""
        if self._finder.source is None or not self._finder.source.is_training:
            self._finder.begin(self._source)

    def stepped(self, optimizer: Any) -> None:
        last = self._last and self._last()
        count = self._seen.get(optimizer)
        self._seen[optimizer] = (count or 0) + 1
        ends_round = last is None or last is optimizer or (count or 0) >= _MOST_STEPS_IN_ROUND
        if ends_round or count is None:
            self._last = weakref.ref(optimizer)
        if ends_round:
            for other in self._seen:
                self._seen[other] = 0
            if self._finder.source == self._source:
                self._finder.end()
            self._finder.begin(self._source)
