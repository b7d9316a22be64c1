"""Runs calls as TensorFlow graphs.

Calling a graph from Python costs more than most operators do, so a repeat is one call of a graph
that loops.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, partial
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import context
from tensorflow.python.ops import stateful_random_ops

from opclock.bench.subject import Call
from opclock.bench.task import Calls, NothingToTimeError, Task
from opclock.model.operators import HOST


def forward(call: Call) -> Task:
    return _looping(lambda: (concrete(call), call.tensors))


def backward(call: Call) -> Task:
    def gradient_function() -> tuple[Any, list[Any]]:
        # The tape keeps what the backward pass needs of the forward one, outside the timer.
        gradients, seeds = taped(call, concrete(call), persistent=False)
        function = traced(gradients, seeds)
        if not function.outputs:
            raise NothingToTimeError
        return function, seeds

    return _looping(gradient_function)


def step(loss: Call, optimizer: Any) -> Task:
    function = tf.function(partial(train, loss, optimizer), autograph=False)
    return Task.calling(partial(function, *loss.tensors))


def train(loss: Call, optimizer: Any, *tensors: Any) -> Any:
    with tf.GradientTape() as tape:
        value = loss.function(*tensors)
    optimizer.apply_gradients(zip(tape.gradient(value, loss.weights), loss.weights, strict=True))
    return value


def taped(call: Call, function: Callable[..., Any], persistent: bool) -> tuple[Any, list[Any]]:
    """Run forward. Returns the backward pass as a function, and its arguments."""
    inputs = zip(call.tensors, call.needs_gradient, strict=True)
    sources = [tensor for tensor, wanted in inputs if wanted and _is_differentiable(tensor)]
    if not sources and not call.weights:
        raise NothingToTimeError
    with tf.GradientTape(persistent=persistent) as tape:
        tape.watch(sources)
        outputs = list(filter(_is_differentiable, flat_tensors(function(*call.tensors))))
    if not outputs:
        raise NothingToTimeError

    def gradients(*seeds: Any) -> Any:
        return tape.gradient(outputs, [*sources, *call.weights], list(seeds))

    return gradients, [tf.ones_like(output) for output in outputs]


def concrete(call: Call) -> Any:
    """The call's concrete function, traced once and shared by the forward and backward passes."""
    if call.compiled is None:
        call.compiled = traced(call.function, call.tensors)
    return call.compiled


def traced(function: Callable[..., Any], tensors: list[Any]) -> Any:
    """A concrete function with a flat list of results."""
    flat = tf.function(lambda *given: flat_tensors(function(*given)), autograph=False)
    return flat.get_concrete_function(*tensors)


def flat_tensors(value: Any) -> list[Any]:
    return [
        leaf
        for leaf in tf.nest.flatten(value, expand_composites=True)
        if isinstance(leaf, tf.Tensor)
    ]


def evaluate(function: Callable[..., Any], tensors: list[Any]) -> Any:
    return tf.function(function, autograph=False)(*tensors)


def scope_of(path: str) -> str | None:
    """What a profile calls the scope of the running layer; None if its inputs cannot be had."""
    in_inner_graph = tf.compat.v1.get_default_graph().outer_graph.building_function
    return None if in_inner_graph else tf.get_current_name_scope()


def device_of(tensors: list[Any]) -> str:
    devices = (tf.DeviceSpec.from_string(tensor.device) for tensor in flat_tensors(tensors))
    names = (
        f"{device.device_type}:{device.device_index}"
        for device in devices
        if device.device_type != "CPU"
    )
    return next(names, HOST)


@contextmanager
def keeping_random_state() -> Iterator[None]:
    generator = stateful_random_ops.global_generator
    state = None if generator is None else generator.state.numpy()
    # After `tf.random.set_seed`, eager operators draw their own seeds from this.
    seeds = getattr(context.context(), "_rng", None)
    seeds_state = seeds and seeds.getstate()
    try:
        yield
    finally:
        if generator is not None:
            generator.reset(state)
        if seeds is not None:
            seeds.setstate(seeds_state)


def _is_differentiable(tensor: Any) -> bool:
    return isinstance(tensor, tf.Tensor) and (tensor.dtype.is_floating or tensor.dtype.is_complex)


def _looping(build: Callable[[], tuple[Any, list[Any]]]) -> Task:
    """Make a task that calls a function in a ``tf.while_loop``.

    ``build`` gives the concrete function and its arguments. It runs at the first call.
    """

    @cache
    def loop() -> Callable[[Any], Any]:
        function, tensors = build()
        # The results are carried out of the loop, or else the optimizer would drop their work.
        dtypes = [output.dtype for output in function.outputs]
        has_zeros = not {tf.resource, tf.variant}.intersection(dtypes)
        first = [tf.zeros((), dtype) for dtype in dtypes] if has_zeros else function(*tensors)
        unknown = [tf.TensorShape(None)] * len(first)

        def run(number: Any, *given: Any) -> Any:
            return tf.while_loop(
                lambda done, _: done < number,
                lambda done, _: (done + 1, function(*given)),
                (0, first),
                shape_invariants=(tf.TensorShape(()), unknown),
                parallel_iterations=1,
            )

        looped = traced(run, [tf.constant(1), *tensors])
        return lambda number: looped(number, *tensors)

    def prepare(number: int) -> AbstractContextManager[Calls]:
        return nullcontext(partial(loop(), tf.constant(number)))

    return Task(prepare)
