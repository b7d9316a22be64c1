"""Finds the module that knows a format's operators. Linking applies it."""

from collections.abc import Iterable
from importlib import import_module
from typing import Protocol, cast

from opclock.model.arguments import Arguments
from opclock.model.graph import Node
from opclock.model.operators import OperatorKind
from opclock.model.work import Work

_MODULES = {
    "kineto": ("pytorch",),
    "nsight": ("pytorch",),
    "onnxruntime": ("onnx_runtime",),
    "rocprof": ("pytorch",),
    "tf-": ("xplane.xla", "tensorflow"),
    "tfprof": ("tensorflow",),
    "xplane": ("xplane.xla", "tensorflow"),
}
"""By the start of a format's name: the folders whose ``vocabulary`` module applies."""


class Vocabulary(Protocol):
    def kind_of(self, op_type: str, node: Node | None) -> OperatorKind | None:
        """The kind of a type whose words would mislead or say nothing. None for any other.

        ``node`` is the operator's, if that has attributes or fused types.
        """

    def work_of(
        self, op_type: str, kind: OperatorKind, arguments: Arguments, kernel: str
    ) -> Work | None:
        """None if there is no formula. It may raise where the arguments do not fit the formula.

        ``kernel`` names one that the call launched, if any.
        """


def vocabularies(formats: Iterable[str]) -> list[Vocabulary]:
    folders = dict.fromkeys(
        folder
        for name in formats
        for start, listed in _MODULES.items()
        if name.startswith(start)
        for folder in listed
    )
    return [
        cast(Vocabulary, import_module(f"opclock.readers.{folder}.vocabulary"))
        for folder in folders
    ]
