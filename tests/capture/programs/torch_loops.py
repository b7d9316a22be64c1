import os
import warnings

import torch
from scenarios import scenario
from torch import nn
from torch.utils.checkpoint import checkpoint

import opclock
from opclock.capture.recorder import Recorder
from opclock.capture.schedule import Schedule

torch.set_num_threads(1)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(8, 8, 3, padding=1)
        self.act = nn.ReLU(inplace=True)

    def forward(self, x):
        return x + self.act(self.conv(x))


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 8, 3, padding=1)
        self.encoder = nn.ModuleDict({"layers": nn.ModuleList([Block(), Block()])})
        self.flatten = nn.Flatten()
        self.drop = nn.Dropout(0.1)
        self.head = nn.Linear(8 * 16 * 16, 10)

    def forward(self, x):
        x = self.stem(x)
        for layer in self.encoder["layers"]:
            x = layer(x)
        return self.head(self.drop(self.flatten(torch.tanh(x))))


def trainer(wrap=lambda model: model):
    torch.manual_seed(0)
    model = Net()
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    call, x, y = wrap(model), torch.randn(4, 3, 16, 16), torch.arange(4)

    def step():
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(call(x), y)
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def run(logdir, step, numbers=range(3), **schedule):
    results = []
    with opclock.Writer(logdir, **{"steps": 1} | schedule) as writer:
        for number in numbers:
            with writer.step(number):
                results.append(step())
    return results


def installed():
    """All that opclock changes while it profiles."""
    return [
        bool(nn.modules.module._has_any_global_hook()),
        torch.autograd._profiler_enabled(),
        torch.autograd.profiler._prepare_profiler is not torch.autograd._prepare_profiler,
        any("global" in str(it[1]) for it in warnings.filters),
    ]


@scenario
def training(logdir):
    plain = trainer()
    expected = [plain() for _ in range(7)]
    step = trainer()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        seen = run(
            logdir, lambda: (step(), installed()), range(100, 107), steps=(101, 102), every=3
        )
    return {"expected": expected, "seen": seen, "after": installed()}


@scenario
def inference(logdir):
    model, x = Net().eval(), torch.randn(4, 3, 16, 16)
    with torch.inference_mode():
        run(logdir, lambda: model(x))


@scenario
def transformer(logdir):
    model = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True).eval()
    x = torch.randn(2, 5, 16)
    with torch.no_grad():
        return run(logdir, lambda: model(x).sum().item())


@scenario
def repeated_calls(logdir):
    model, x = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True), torch.randn(2, 5, 16)
    run(logdir, lambda: model(x))


@scenario
def two_models(logdir):
    first, second = (nn.Sequential(nn.Linear(4, 4), nn.Tanh()) for _ in range(2))
    x = torch.randn(2, 4)
    run(logdir, lambda: nn.MSELoss()(second(first(x)), x).backward(), steps=(1, 2))


@scenario
def checkpointed(logdir):
    class Outer(nn.Module):
        def __init__(self):
            super().__init__()
            self.a, self.b = nn.Linear(4, 4), nn.Linear(4, 4)

        def forward(self, x):
            return checkpoint(self.b, self.a(x), use_reentrant=True)

    model, x = Outer(), torch.randn(2, 4)
    run(logdir, lambda: model(x).sum().backward())


@scenario
def raising(logdir):
    model = Net()
    try:
        run(logdir, lambda: model(torch.randn(4, 3, 8, 8)), steps=0)
    except RuntimeError as error:
        return {"error": str(error), "after": installed()}


def beside(logdir, profiler):
    step = trainer()
    with profiler:
        losses = run(logdir, lambda: (step(), profiler.step())[0], range(5), steps=(1, 3))
    counts = {it.key: it.count for it in profiler.key_averages()}
    return {"losses": losses, "convolutions": counts["aten::conv2d"], "after": installed()}


@scenario
def other_is_active(logdir):
    return beside(logdir, torch.profiler.profile())


@scenario
def other_is_warming_up(logdir):
    schedule = torch.profiler.schedule(wait=0, warmup=3, active=2, repeat=1)
    return beside(logdir, torch.profiler.profile(schedule=schedule))


@scenario
def other_starts_later(logdir):
    schedule = torch.profiler.schedule(wait=2, warmup=1, active=2, repeat=1)
    return beside(logdir, torch.profiler.profile(schedule=schedule))


@scenario
def self_times(logdir):
    """What PyTorch itself makes of the session that opclock records."""
    sessions, start = [], torch.profiler.profile.start
    torch.profiler.profile.start = lambda session: (sessions.append(session), start(session))
    run(logdir, trainer())
    torch.profiler.profile.start = start
    return {it.key: it.self_cpu_time_total for it in sessions[0].key_averages()}


@scenario
def compiled(logdir):
    results = {}
    for name, steps in (("never", 9), ("first", 0), ("later", 1)):
        torch.compiler.reset()
        graphs = []

        def backend(graph, inputs, graphs=graphs):
            graphs.append(graph)
            return graph.forward

        step = trainer(lambda model: torch.compile(model, backend=backend, fullgraph=True))
        with warnings.catch_warnings(record=True) as caught:
            losses = run(logdir / name, step, steps=steps)
        results[name] = [losses, len(graphs), [it for it in map(str, caught) if "hooks" in it]]
    return results


@scenario
def keras_fit(logdir):
    os.environ["KERAS_BACKEND"] = "torch"
    import keras

    def losses(callbacks):
        keras.utils.set_random_seed(0)
        inputs = keras.Input((8,))
        hidden = keras.layers.Dense(8, activation="relu", name="first")(inputs)
        block = keras.Sequential([keras.layers.Dense(8, name="inner")], name="block")
        added = keras.layers.Add(name="skip")([hidden, block(hidden)])
        model = keras.Model(inputs, keras.layers.Dense(1, name="last")(added))
        model.compile(keras.optimizers.Adam(), "mse")
        x = torch.linspace(0, 1, 128).reshape(16, 8).numpy()
        history = model.fit(x, x[:, :1], batch_size=4, epochs=2, verbose=0, callbacks=callbacks)
        return history.history["loss"]

    apply = keras.optimizers.Adam.apply
    both = [losses([]), losses([opclock.keras.Callback(logdir, batches=(1, 2))])]
    return {"losses": both, "restored": keras.optimizers.Adam.apply is apply}


@scenario
def beside_tensorflow(logdir):
    import tensorflow  # noqa: F401

    run(logdir, trainer())


@scenario
def marks(logdir):
    """A mark for several steps, then one that an exception in Keras's `fit` would leave open."""
    recorder, step = Recorder(logdir, Schedule.of((0, 9), None), "torch"), trainer()
    recorder.begin_step("fit", 0, 0, count=4)
    step()
    recorder.end_step()
    recorder.begin_step("fit", 4, 4, count=4)
    recorder.close()
