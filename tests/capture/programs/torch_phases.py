"""Training loops as people write them: with a loader, a closure, clipping and checkpoints."""

import threading
import time
from functools import partial
from unittest.mock import patch

import torch
from scenarios import scenario
from torch import nn
from torch.utils.checkpoint import checkpoint

import opclock

torch.set_num_threads(1)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Linear(8, 16), nn.Linear(16, 8)

    def forward(self, x):
        return x + self.down(nn.functional.gelu(self.up(x)))


class Net(nn.Module):
    def __init__(self, call=lambda block, x: block(x)):
        super().__init__()
        self.stem, self.head = nn.Linear(8, 8), nn.Linear(8, 1)
        self.blocks = nn.ModuleList([Block(), Block()])
        self.call = call

    def forward(self, x):
        x = self.stem(x)
        for block in self.blocks:
            x = self.call(block, x)
        return self.head(x)


class SlowData(torch.utils.data.Dataset):
    def __len__(self):
        return 6

    def __getitem__(self, index):
        time.sleep(0.02)
        return torch.ones(8)


def record(logdir, step):
    """Two steps with the writer, and two with PyTorch's profiler alone, which marks no module."""
    with opclock.Writer(logdir / "writer", (1, 2)) as writer:
        for number in range(4):
            with writer.step(number):
                step()
    with torch.profiler.profile() as profiler:
        step(), step()
    profiler.export_chrome_trace(str(logdir / "plain.json"))


def loss_of(model):
    return model(torch.ones(4, 8)).square().mean()


@scenario
def loader(logdir):
    model = Net()
    for name, steps in (("one", 2), ("first", 0), ("three", (1, 3)), ("to_the_end", (3, 5))):
        with opclock.Writer(logdir / name, steps) as writer:
            for number, batch in enumerate(torch.utils.data.DataLoader(SlowData())):
                with writer.step(number):
                    model(batch).sum().backward()
    with opclock.Writer(logdir / "then_more", 0) as writer:
        with writer.step(0):
            loss_of(model)
        time.sleep(0.2)
        torch.ones(3).cumsum(0)


@scenario
def waits(logdir):
    """Two of three stand-in GPUs are in use."""
    seen, model = [], Net()

    def synchronize(index):
        with torch.profiler.record_function("synchronize"):
            seen.append(f"wait {index}")

    with (
        patch("opclock.capture.pytorch.backend._activities", lambda: None),
        patch.multiple(
            torch.cuda,
            is_initialized=lambda: True,
            device_count=lambda: 3,
            memory_reserved=lambda index: index,
            synchronize=synchronize,
        ),
        opclock.Writer(logdir, (1, 2)) as writer,
    ):
        for number in range(4):
            with writer.step(number):
                seen.append(number)
                loss_of(model)
    return seen


def with_closure(logdir, make_optimizer):
    model = Net()
    optimizer = make_optimizer(model.parameters())

    def closure():
        loss = loss_of(model)
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        return loss

    record(logdir, lambda: optimizer.step(closure))


@scenario
def closure(logdir):
    with_closure(logdir, torch.optim.Adam)


@scenario
def lbfgs(logdir):
    with_closure(logdir, partial(torch.optim.LBFGS, lr=1e-3, max_iter=3))


def train(logdir, model, before_update=lambda parameters: None, backward=torch.Tensor.backward):
    optimizer = torch.optim.SGD(model.parameters(), 0.01)

    def step():
        backward(loss_of(model))
        before_update(model.parameters())
        optimizer.step()
        optimizer.zero_grad()

    record(logdir, step)


@scenario
def clip_norm(logdir):
    train(logdir, Net(), partial(nn.utils.clip_grad_norm_, max_norm=1.0))


@scenario
def clip_value(logdir):
    train(logdir, Net(), partial(nn.utils.clip_grad_value_, clip_value=1.0))


@scenario
def gradient_penalty(logdir):
    model = Net()

    def backward(loss):
        (gradient,) = torch.autograd.grad(loss, model.stem.weight, create_graph=True)
        (loss + gradient.norm()).backward()

    train(logdir, model, backward=backward)


@scenario
def reentrant(logdir):
    train(logdir, Net(partial(checkpoint, use_reentrant=True)))


@scenario
def not_reentrant(logdir):
    train(logdir, Net(partial(checkpoint, use_reentrant=False)))


@scenario
def on_another_thread(logdir):
    """With a GPU, the backward pass runs on a thread of its own."""

    def backward(loss):
        thread = threading.Thread(target=loss.backward)
        thread.start()
        thread.join()

    config = torch.profiler._ExperimentalConfig(profile_all_threads=True)
    profile = partial(torch.profiler.profile, experimental_config=config)
    with patch.object(torch.profiler, "profile", profile):
        train(logdir, Net(partial(checkpoint, use_reentrant=False)), backward=backward)
