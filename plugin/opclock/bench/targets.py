"""Loads the functions and models that ``opclock bench`` can time, and makes their inputs."""

import os
import re
import runpy
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial, reduce
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from opclock.bench.models import is_model
from opclock.bench.subject import reason_of
from opclock.model.errors import InputError, QueryError

_SHAPE = re.compile(r"(\d+(?:x\d+)*)?(?::(\w+))?")
_NUMPY_TYPES = {None: "float32", "float": "float32", "string": "str"}


class Spec(NamedTuple):
    """An input's shape and type. None stands for a size, or a whole shape, that is not fixed."""

    shape: tuple[int | None, ...] | None
    dtype: str | None


@dataclass
class Target:
    source: str
    name: str
    run: Callable[..., Any]
    """Runs the whole target once, for inference."""
    model: Any = None
    """What can be timed layer by layer, if anything."""
    specs: list[Spec] = field(default_factory=list)
    convert: Callable[[np.ndarray], Any] = np.asarray
    pack: Callable[[tuple[Any, ...]], Any] = tuple
    """Makes the ``inputs`` of ``profile_model`` from the arguments of ``run``."""
    for_inference: Callable[[], object] = object
    """To be called before ``run``."""

    def inputs(self, shapes: str | None, batch: int) -> tuple[Any, ...]:
        """Makes seeded random inputs in [0, 1). Integers are 0, a valid index anywhere."""
        specs = self.specs
        if shapes is not None:
            given = [_parse_spec(text) for text in shapes.split(",")]
            if specs and len(given) != len(specs):
                raise InputError(self.source, f"it has {len(specs)} inputs, not {len(given)}")
            own = [spec.dtype for spec in specs] or [None] * len(given)
            specs = [
                Spec(spec.shape, spec.dtype or dtype)
                for spec, dtype in zip(given, own, strict=True)
            ]
        random = np.random.default_rng(0)
        arrays = []
        for shape, dtype in specs or ([Spec(None, None)] if self.model is not None else []):
            if shape is None or None in shape[1:]:
                raise InputError(self.source, "its input shapes are not fixed. Give --shape.")
            values = np.asarray(random.random([batch if size is None else size for size in shape]))
            arrays.append(self.convert(values.astype(_NUMPY_TYPES.get(dtype, dtype))))
        return tuple(arrays)


def _parse_spec(text: str) -> Spec:
    found = _SHAPE.fullmatch(text.strip())
    if not found or not text.strip() or (found[2] and found[2] not in np.sctypeDict):
        raise QueryError(f"{text!r} is not a shape: write it as 8x224x224x3, or 8x128:int32")
    return Spec(tuple(map(int, found[1].split("x"))) if found[1] else (), found[2])


def load_target(source: str) -> Target:
    path = Path(source)
    if path.name == "saved_model.pb" or (path / "saved_model.pb").is_file():
        load = _saved_model
    elif path.is_file() and path.suffix.lower() in _BY_SUFFIX:
        load = _BY_SUFFIX[path.suffix.lower()]
    elif not path.exists() and re.search(r".:[\w.]+$", source):
        load = _attribute
    else:
        problem = "it cannot be benchmarked" if path.exists() else "there is no such file"
        kinds = "module:function, file.py:function, a .keras or .onnx file, or a SavedModel"
        raise InputError(source, f"{problem}. Give {kinds}.")
    try:
        return load(source)
    except InputError:
        raise
    except ModuleNotFoundError as error:
        raise InputError(source, f"it needs the module {error.name}, which is not found") from error
    except Exception as error:
        raise InputError(source, f"it cannot be loaded ({reason_of(error)})") from error


def _attribute(source: str) -> Target:
    home, _, name = source.rpartition(":")
    first, *rest = name.split(".")
    if home.endswith(".py"):
        sys.path.insert(0, os.path.dirname(os.path.abspath(home)))
        names = runpy.run_path(home, run_name=Path(home).stem)
    else:
        sys.path.insert(0, os.getcwd())
        names = vars(import_module(home))
    if first not in names:
        raise InputError(source, f"{home} has nothing named {first!r}")
    found = reduce(getattr, rest, names[first])
    if not callable(found):
        raise InputError(source, f"it is a {type(found).__name__}, not a function or a model")
    if not is_model(found):
        return Target(source, name, found)
    if hasattr(found, "trainable_weights"):
        return _of_keras(source, found)
    if hasattr(found, "named_modules"):
        torch = sys.modules["torch"]
        device = next((parameter.device for parameter in found.parameters()), None)
        run = torch.no_grad()(lambda *tensors: found(*tensors))
        convert = partial(torch.tensor, device=device)
        return Target(source, name, run, found, convert=convert, for_inference=found.eval)
    tf = sys.modules["tensorflow"]
    specs = _specs(tf.nest.flatten(getattr(found, "input_signature", None) or []))
    return Target(source, name, found, found if specs else None, specs, tf.constant)


def _keras_file(source: str) -> Target:
    import keras

    return _of_keras(source, keras.saving.load_model(source))


def _of_keras(source: str, model: Any) -> Target:
    from opclock.bench.frameworks.keras_package import KerasPackage

    keras = KerasPackage(model)
    structure = getattr(model, "_inputs_struct", None)

    def pack(tensors: tuple[Any, ...]) -> Any:
        if structure is not None:
            return keras.tree.pack_sequence_as(structure, list(tensors))
        return tensors[0] if len(tensors) == 1 else list(tensors)

    specs = _specs(keras.tree.flatten(getattr(model, "inputs", None) or []))
    run = keras.inference(model, pack)
    return Target(source, model.name, run, model, specs, keras.tensors, pack)


def _saved_model(source: str) -> Target:
    import tensorflow as tf

    folder = Path(source) if Path(source).is_dir() else Path(source).parent
    loaded = tf.saved_model.load(str(folder))
    if not loaded.signatures:
        raise InputError(source, "it has no signature to run. Export it with one.")
    function = loaded.signatures.get("serving_default", next(iter(loaded.signatures.values())))
    by_name = dict(sorted(function.structured_input_signature[1].items()))

    def pack(tensors: tuple[Any, ...]) -> dict[str, Any]:
        return dict(zip(by_name, tensors, strict=True))

    def run(*tensors: Any, _owner: object = loaded) -> Any:
        """Calls the signature. ``_owner`` keeps the model, and so its variables, alive."""
        return function(**pack(tensors))

    specs = _specs(list(by_name.values()))
    return Target(source, folder.resolve().name, run, function, specs, tf.constant, pack)


def _onnx(source: str) -> Target:
    import onnxruntime

    local = [
        provider
        for provider in onnxruntime.get_available_providers()
        if not provider.startswith("Azure")
    ]
    session = onnxruntime.InferenceSession(source, providers=local)
    names, specs = [], []
    for model_input in session.get_inputs():
        dtype = model_input.type.removeprefix("tensor(").removesuffix(")")
        shape = tuple(
            size if isinstance(size, int) and size >= 0 else None for size in model_input.shape
        )
        names.append(model_input.name)
        specs.append(Spec(shape, dtype))

    def run(*arrays: np.ndarray) -> Any:
        return session.run(None, dict(zip(names, arrays, strict=True)))

    return Target(source, Path(source).stem, run, specs=specs)


def _specs(tensors: list[Any]) -> list[Spec]:
    return [
        Spec(
            None if getattr(tensor.shape, "rank", 0) is None else tuple(tensor.shape),
            getattr(tensor.dtype, "name", tensor.dtype),
        )
        for tensor in tensors
    ]


_BY_SUFFIX = {".keras": _keras_file, ".h5": _keras_file, ".onnx": _onnx}
