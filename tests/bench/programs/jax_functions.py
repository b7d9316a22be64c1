import jax
import keras_models  # noqa: F401  Its scenarios run here on JAX.
from scenarios import scenario
from summaries import QUICK

from opclock import bench


@scenario
def waiting(logdir):
    """The clock notes whether the latest result was ready each time that it is read."""

    class Watching:
        def perf_counter(self):
            ready.append(all(it.is_ready() for it in results))
            return len(ready)

    ready, results = [], []
    x = jax.numpy.ones((700, 700))
    power = jax.jit(lambda x: x @ x @ x)

    def returning():
        results.append(power(x))
        return {"y": results[-1]}

    def keeping():
        results.append(power(x))

    waited = [
        bench.measure(it, clock=Watching(), **QUICK).waited_for for it in (returning, keeping)
    ]
    return {"waited": waited, "always_ready": all(ready)}
