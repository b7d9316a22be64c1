"""TensorFlow's steps: calls of the outermost ``tf.function``, or runs of a session."""

import functools
from typing import Any

from opclock.capture.automatic.steps import Source, StepFinder


def hook(tf: Any, finder: StepFinder) -> None:
    from tensorflow.python.client.session import BaseSession
    from tensorflow.python.eager.polymorphic_function import concrete_function, polymorphic_function

    # A SavedModel's signatures are concrete functions.
    for function_class in (polymorphic_function.Function, concrete_function.ConcreteFunction):
        _hook_calls(tf, function_class, finder)
    _hook_runs(tf, BaseSession, finder)


def _hook_calls(tf: Any, function_class: Any, finder: StepFinder) -> None:
    call_function = function_class.__call__

    @functools.wraps(call_function)
    def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if finder.thread.is_in_call or not tf.executing_eagerly():
            return call_function(function, *args, **kwargs)
        name = tf.compat.as_text(function.name)
        source = Source(f"a call of the tf.function {name}", "tensorflow", key=id(function))
        return finder.call(source, call_function, function, *args, **kwargs)

    function_class.__call__ = call


def _hook_runs(tf: Any, session_class: Any, finder: StepFinder) -> None:
    run_session = session_class.run

    @functools.wraps(run_session)
    def run(
        self: Any,
        fetches: Any,
        feed_dict: Any = None,
        options: Any = None,
        run_metadata: Any = None,
    ) -> Any:
        if finder.thread.is_in_call:
            return run_session(self, fetches, feed_dict, options, run_metadata)
        # A loop may fetch a summary now and then, so its first fetch alone names it.
        first = next(iter(tf.nest.flatten(fetches)), None)
        name = getattr(first, "name", first)
        source = Source(f"a Session.run of {name}", "tensorflow")

        def traced() -> Any:
            is_ours = finder.source == source and options is None and run_metadata is None
            if is_ours and (tracing := finder.session_kwargs()):
                return run_session(self, fetches, feed_dict, **tracing)
            return run_session(self, fetches, feed_dict, options, run_metadata)

        return finder.call(source, traced)

    session_class.run = run
