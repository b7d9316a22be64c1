"""Hooks each framework at the moment when the program imports it."""

import logging
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

import wrapt

from opclock.capture.automatic.steps import StepFinder

_log = logging.getLogger("opclock")

_HOOKS = {
    "torch": "pytorch",
    "keras": "keras",
    "tf_keras": "keras",
    "jax": "jax",
    "tensorflow": "tensorflow",
    "onnxruntime": "onnx_runtime",
}
"""By package: the module here whose ``hook`` reports its steps."""


def install(logdir: str, workspace: str, options: dict[str, Any]) -> None:
    finder = StepFinder(logdir, workspace, options)
    finder.report()
    for package in _HOOKS:
        wrapt.register_post_import_hook(partial(_hook, finder), package)


def _hook(finder: StepFinder, package: ModuleType) -> None:
    name = package.__name__
    finder.frameworks.append(name)
    try:
        import_module(f"{__package__}.{_HOOKS[name]}").hook(package, finder)
    except Exception as error:
        finder.problem = f"The steps of this version of {name} cannot be found ({error!r})."
        _log.warning("opclock: %s The program is not affected.", finder.problem)
    finder.report()
