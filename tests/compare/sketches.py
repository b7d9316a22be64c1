"""Runs with chosen times, for comparing."""

import numpy as np

from built import Built
from opclock.model.events import Kind
from opclock.model.operators import Operator
from small_runs import MODEL, write_step

TIMES = {"net/a/MatMul": 400_000, "net/b/MatMul": 200_000, "net/b/Relu": 50_000}


def sketch(times=TIMES, steps=8, noise=0.0, seed=0, gap=0, scales=None, marks=True, **settings):
    """Operators, given as names or as ``Operator``, run one after another in every step."""
    built, now, random = Built(**settings), 0, np.random.default_rng(seed)
    for number in range(steps):
        start = now
        for operator, time in times.items():
            scale = (scales[number] if scales else 1) * random.lognormal(0, noise)
            end = now + round(time * scale)
            if isinstance(operator, Operator):
                built.event(operator.name, now, end, Kind.OPERATOR, op=operator)
            else:
                built.op(operator, now, end)
            now = end
        if marks:
            built.step(number, start, now)
        now += gap
    return built


def run_of(*arguments, **settings):
    return sketch(*arguments, **settings).run()


def scaled(factor, times=TIMES):
    return {name: time * factor for name, time in times.items()}


def write_pair(base, new):
    """The convolution doubles, Relu is fused away, TopK moves to the GPU and a Cast is added."""
    decode, conv, _, head, top = MODEL
    changed = (
        decode,
        (*conv[:4], 2 * conv[4]),
        (*head[:2], (conv[0],), *head[3:]),
        (*top[:3], 10, 30),
        ("post/a|b`<i>\x1b", "Cast", (top[0],), 25, None),
    )
    for step in range(4):
        write_step(base, step)
        write_step(new, step, changed)
