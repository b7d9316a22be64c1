"""One interface to Keras 3 and to tf-keras, which is Keras 2."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from opclock.bench.subject import Call, Request, bind_loss, flat_call
from opclock.model.benchmark import Caveat


class KerasPackage:
    def __init__(self, model: Any) -> None:
        """Find the Keras package that the model comes from."""
        legacy: Any = sys.modules.get("tf_keras")
        self._is_legacy = legacy is not None and isinstance(model, legacy.layers.Layer)
        self._keras: Any = legacy if self._is_legacy else sys.modules["keras"]
        self.backend: str = self._keras.backend.backend()
        if self.backend not in ("tensorflow", "torch", "jax"):
            raise ValueError(f"layers cannot be timed on Keras's {self.backend} back end")
        framework: Any = sys.modules[self.backend]
        self.tree: Any = framework.nest if self._is_legacy else self._keras.tree
        self._ops: Any = framework if self._is_legacy else self._keras.ops
        self._sum = self._ops.reduce_sum if self._is_legacy else self._ops.sum
        self.description = (
            f"{self._keras.__name__} {self._keras.__version__} on "
            f"{self.backend} {framework.__version__}"
        )

    def tensors(self, values: Any) -> Any:
        def converted(value: Any) -> Any:
            # Keras would cast it in every call, which no real pipeline pays for.
            if isinstance(value, np.ndarray) and value.dtype == np.float64:
                value = value.astype(self._keras.backend.floatx())
            return None if value is None else self._ops.convert_to_tensor(value)

        return self.tree.map_structure(converted, values)

    def is_layer(self, operation: Any) -> bool:
        return isinstance(operation, self._keras.layers.Layer)

    def is_indivisible(self, layer: Any) -> bool:
        """Whether a layer is timed whole.

        Keras's own layers, such as attention, do much of their work between their sublayers.
        """
        own = f"{self._keras.__name__}.src.layers."
        bases = type(layer).__mro__
        return not isinstance(layer, self._keras.Model) and any(
            base.__module__.startswith(own) and base.__name__ != "Layer" for base in bases
        )

    def children(self, layer: Any) -> list[Any]:
        if not self.is_layer(layer) or self.is_indivisible(layer):
            return []
        inner = [*layer._flatten_layers(False, False), *getattr(layer, "operations", ())]
        unique = {id(child): child for child in inner}.values()
        return [child for child in unique if not isinstance(child, self._keras.layers.InputLayer)]

    def walk(self, layer: Any, above: str = "") -> Iterator[tuple[Any, str]]:
        """The layer and all within it, each with its path."""
        yield layer, above + layer.name
        for child in self.children(layer):
            yield from self.walk(child, f"{above}{layer.name}/")

    def all_variables(self, model: Any) -> list[Any]:
        """The model's weights, statistics, seeds and metrics."""
        variables = [*model.variables, *getattr(model, "metrics_variables", ())]
        if not self._is_legacy:
            seeds = sys.modules["keras.src.random.seed_generator"].global_seed_generator()
            variables.append(seeds.state)
        return variables

    def call_of(self, layer: Any, args: Any, kwargs: Any, training: bool) -> Call:
        arguments = (args, kwargs)
        rebuild = partial(self.tree.pack_sequence_as, arguments)
        call = flat_call(layer, self.tree.flatten(arguments), rebuild, self._ops.is_tensor)
        if self.is_layer(layer):
            call.weights = list(layer.trainable_weights) if training else []
            trained = set(map(id, call.weights))
            call.state = [variable for variable in layer.variables if id(variable) not in trained]
        return call

    def inference(self, model: Any, pack: Callable[[Any], Any]) -> Any:
        """The model as a function of tensors, compiled as ``predict`` would compile it."""
        framework: Any = sys.modules[self.backend]

        def run(*tensors: Any) -> Any:
            return model(pack(tensors), training=False)

        if self.backend == "tensorflow":
            with_xla = getattr(model, "jit_compile", None)
            return framework.function(run, autograph=False, jit_compile=with_xla)
        return framework.jit(run) if self.backend == "jax" else framework.no_grad()(run)

    def fresh_optimizer(self, optimizer: Any, weights: list[Any]) -> Any:
        """Copy an optimizer with state of its own, so that the user's is never touched."""
        optimizer = self._keras.optimizers.get(optimizer)
        fresh = type(optimizer).from_config(optimizer.get_config())
        if hasattr(fresh, "build"):
            fresh.build(weights)
        return fresh

    def loss(
        self, model: Any, request: Request, outputs: Any, warnings: list[Caveat]
    ) -> Callable[[Any], Any]:
        """Build the function from the model's outputs to its total loss, regularizers included."""
        given = request.loss or getattr(model, "loss", None)
        of_outputs = self._bound(given, request.targets, outputs, warnings) if given else None

        def total(outputs: Any) -> Any:
            terms = self.tree.flatten(
                [of_outputs(outputs) if of_outputs else outputs, model.losses]
            )
            floats = [term for term in terms if "float" in str(getattr(term, "dtype", ""))]
            return sum(self._ops.cast(self._sum(term), "float32") for term in floats)

        return total

    def _bound(
        self, given: Any, targets: Any, outputs: Any, warnings: list[Caveat]
    ) -> Callable[[Any], Any]:
        flatten, zeros_like = self.tree.flatten, self._ops.zeros_like
        losses = [loss and self._keras.losses.get(loss) for loss in flatten(given)]

        def against(outputs: Any, targets: Any) -> list[Any]:
            each = losses * len(flatten(outputs)) if len(losses) == 1 else losses
            triples = zip(each, flatten(targets), flatten(outputs), strict=True)
            return [loss(target, output) for loss, target, output in triples if loss]

        stand_ins = (
            lambda: [zeros_like(output) for output in flatten(outputs)],
            lambda: [zeros_like(output[..., 0], dtype="int32") for output in flatten(outputs)],
        )
        return bind_loss(losses[0], against, outputs, self.tensors(targets), stand_ins, warnings)
